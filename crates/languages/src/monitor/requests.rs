//! A program's requests in the engine's terms.

use purlin_core::program::{Invocation, Options, Registration, Role};
use purlin_core::{Error, Result, TypeToken, signed};
use purlin_proto::{rpc, wire};

use super::options::{self, filled, optional_provider, optional_urn, plugin_choice, urns};
use super::transform::Callbacks;

pub fn registration(request: rpc::RegisterResourceRequest, callbacks: &Callbacks) -> Result<Registration> {
    let name = request.name.clone();
    read_registration(request, callbacks).map_err(|error| error.context(format!("cannot register `{name}`")))
}

fn read_registration(request: rpc::RegisterResourceRequest, callbacks: &Callbacks) -> Result<Registration> {
    if request.remote {
        return Err(Error::new(format!(
            "{} is a component from a plugin, and those are not supported",
            request.r#type
        )));
    }
    let role = if request.custom { Role::Managed } else { Role::Component };
    let mut registration = Registration::new(TypeToken::parse(&request.r#type)?, request.name, role);
    registration.parent = optional_urn(&request.parent)?;
    registration.inputs = wire::decode(request.object)?;
    registration.transforms =
        request.transforms.into_iter().map(|callback| callbacks.transform(callback)).collect();

    let by_urn =
        request.alias_urns.into_iter().map(|urn| rpc::Alias { alias: Some(rpc::alias::Alias::Urn(urn)) });
    registration.options = options::from_wire(rpc::TransformResourceOptions {
        depends_on: request.dependencies,
        protect: request.protect,
        ignore_changes: request.ignore_changes,
        replace_on_changes: request.replace_on_changes,
        version: request.version,
        aliases: by_urn.chain(request.aliases).collect(),
        provider: request.provider,
        custom_timeouts: request.custom_timeouts,
        plugin_download_url: request.plugin_download_url,
        retain_on_delete: request.retain_on_delete,
        deleted_with: request.deleted_with,
        delete_before_replace: (request.delete_before_replace_defined || request.delete_before_replace)
            .then_some(request.delete_before_replace),
        additional_secret_outputs: request.additional_secret_outputs,
        providers: request.providers,
        import: request.import_id,
        hide_diff: request.hide_diffs,
        replace_with: request.replace_with,
        replacement_trigger: request.replacement_trigger,
    })?;
    registration.options.env_var_mappings = request.env_var_mappings;

    // From an SDK that does not say which input needs what, any input may need anything.
    registration.property_dependencies = if request.property_dependencies.is_empty() {
        registration.inputs.keys().map(|key| (key.clone(), registration.options.depends_on.clone())).collect()
    } else {
        request
            .property_dependencies
            .into_iter()
            .map(|(key, list)| Ok((key, urns(&list.urns)?)))
            .collect::<Result<_>>()?
    };
    Ok(registration)
}

pub fn read(request: rpc::ReadResourceRequest) -> Result<Registration> {
    let id = filled(request.id).filter(|id| id != signed::UNKNOWN);
    let mut registration =
        Registration::new(TypeToken::parse(&request.r#type)?, request.name, Role::Read(id));
    registration.parent = optional_urn(&request.parent)?;
    registration.inputs = wire::decode(request.properties)?;
    registration.options = Options {
        depends_on: urns(&request.dependencies)?,
        provider: optional_provider(&request.provider)?,
        plugin: plugin_choice(request.version, request.plugin_download_url),
        additional_secret_outputs: request.additional_secret_outputs,
        ..Options::default()
    };
    Ok(registration)
}

pub fn invocation(request: rpc::ResourceInvokeRequest) -> Result<Invocation> {
    Ok(Invocation {
        token: request.tok,
        arguments: wire::decode(request.args)?,
        provider: optional_provider(&request.provider)?,
        parent: optional_urn(&request.parent)?,
        plugin: plugin_choice(request.version, request.plugin_download_url),
    })
}
