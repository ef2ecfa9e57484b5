//! A program's requests in the engine's terms.

use std::sync::{Arc, Mutex};

use purlin_core::program::{Extension, Invocation, Options, Parameters, PluginChoice, Registration, Role};
use purlin_core::{Context, Result, TypeToken, err, lock, signed};
use purlin_proto::options::{self, filled, optional_provider, optional_urn, plugin_choice, urns};
use purlin_proto::{rpc, wire};

use super::callbacks::Callbacks;

#[derive(Default)]
pub struct RequestDecoder {
    pub callbacks: Callbacks,
    /// The registered packages. A request refers to one by its position here.
    packages: Mutex<Vec<PluginChoice>>,
}

impl RequestDecoder {
    /// Returns the reference by which later requests name the package.
    pub fn add_package(&self, request: rpc::RegisterPackageRequest) -> String {
        let extension = request.extension.map(|given| {
            Arc::new(Extension { name: given.name, version: given.version, value: given.value.into() })
        });
        let base = extension.is_some().then(|| request.name.clone());
        let parameters = request.parameterization.map(|given| Parameters {
            plugin: request.name,
            version: given.version,
            value: given.value.into(),
        });
        let plugin = plugin_choice(request.version, request.download_url, request.checksums);
        let mut packages = lock(&self.packages);
        packages.push(PluginChoice { parameters, extension, base, ..plugin });
        (packages.len() - 1).to_string()
    }

    fn plugin(&self, package_ref: &str, otherwise: PluginChoice) -> Result<PluginChoice> {
        if package_ref.is_empty() {
            return Ok(otherwise);
        }
        let known =
            package_ref.parse().ok().and_then(|position: usize| lock(&self.packages).get(position).cloned());
        known.ok_or_else(|| err!("the package `{package_ref}` has not been registered"))
    }

    pub fn registration(&self, request: rpc::RegisterResourceRequest) -> Result<Registration> {
        let name = request.name.clone();
        self.read_registration(request).with_context(|| format!("cannot register `{name}`"))
    }

    fn read_registration(&self, request: rpc::RegisterResourceRequest) -> Result<Registration> {
        let role = match (request.remote, request.custom) {
            (true, _) => Role::Remote,
            (false, true) => Role::Managed,
            (false, false) => Role::Component,
        };
        let mut registration = Registration::new(TypeToken::parse(&request.r#type)?, request.name, role);
        registration.parent = optional_urn(&request.parent)?;
        registration.inputs = wire::decode(request.object)?;
        for callback in request.transforms {
            registration.transforms.push(self.callbacks.function(callback));
        }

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
            plugin_checksums: request.plugin_checksums,
            hooks: request.hooks,
            import: request.import_id,
            hide_diff: request.hide_diffs,
            replace_with: request.replace_with,
            replacement_trigger: request.replacement_trigger,
        })?;
        registration.options.plugin = self.plugin(&request.package_ref, registration.options.plugin)?;
        registration.options.env_var_mappings = request.env_var_mappings;

        // From an SDK that does not say which input needs what, any input may need anything.
        registration.property_dependencies = if request.property_dependencies.is_empty() && !request.remote {
            let keys = registration.inputs.keys();
            keys.map(|key| (key.clone(), registration.options.depends_on.clone())).collect()
        } else {
            let listed = request.property_dependencies.into_iter();
            listed.map(|(key, list)| Ok((key, urns(&list.urns)?))).collect::<Result<_>>()?
        };
        Ok(registration)
    }

    pub fn read(&self, request: rpc::ReadResourceRequest) -> Result<Registration> {
        let role = Role::Read(known_id(request.id));
        let mut registration = Registration::new(TypeToken::parse(&request.r#type)?, request.name, role);
        registration.parent = optional_urn(&request.parent)?;
        registration.inputs = wire::decode(request.properties)?;
        let plugin = plugin_choice(request.version, request.plugin_download_url, request.plugin_checksums);
        registration.options = Options {
            depends_on: urns(&request.dependencies)?,
            provider: optional_provider(&request.provider)?,
            plugin: self.plugin(&request.package_ref, plugin)?,
            additional_secret_outputs: request.additional_secret_outputs,
            ..Options::default()
        };
        Ok(registration)
    }

    pub fn invocation(&self, request: rpc::ResourceInvokeRequest) -> Result<Invocation> {
        let plugin = plugin_choice(request.version, request.plugin_download_url, request.plugin_checksums);
        Ok(Invocation {
            token: request.tok,
            arguments: wire::decode(request.args)?,
            provider: optional_provider(&request.provider)?,
            parent: optional_urn(&request.parent)?,
            plugin: self.plugin(&request.package_ref, plugin)?,
            depends_on: urns(&request.depends_on)?,
        })
    }

    pub fn call(&self, request: rpc::ResourceCallRequest) -> Result<Invocation> {
        let mut invocation = self.invocation(rpc::ResourceInvokeRequest {
            tok: request.tok,
            args: request.args,
            provider: request.provider,
            version: request.version,
            plugin_download_url: request.plugin_download_url,
            plugin_checksums: request.plugin_checksums,
            package_ref: request.package_ref,
            ..Default::default()
        })?;
        options::attach_dependencies(&mut invocation.arguments, request.arg_dependencies)?;
        Ok(invocation)
    }

    /// Returns the lookup and the id to look for, which is `None` while it is unknown.
    pub fn lookup(&self, request: rpc::ExistsResourceRequest) -> Result<(Invocation, Option<String>)> {
        let invocation = self.invocation(rpc::ResourceInvokeRequest {
            tok: request.r#type,
            args: request.properties,
            parent: request.parent,
            provider: request.provider,
            version: request.version,
            plugin_download_url: request.plugin_download_url,
            plugin_checksums: request.plugin_checksums,
            package_ref: request.package_ref,
            ..Default::default()
        })?;
        Ok((invocation, known_id(request.id)))
    }
}

fn known_id(id: String) -> Option<String> {
    filled(id).filter(|id| id != signed::UNKNOWN)
}
