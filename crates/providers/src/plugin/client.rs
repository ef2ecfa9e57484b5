//! The `Provider` trait in terms of Pulumi's calls.

use std::sync::Arc;

use async_trait::async_trait;
use purlin_core::identity::Location;
use purlin_core::json::{self, Secrets};
use purlin_core::program::{Extension, Fault, Monitor, Registration};
use purlin_core::provider::{Check, Diff, Failure, Intent, Lookup, Naming, Object, Plan, Proposal, Provider};
use purlin_core::value::carry_secrets;
use purlin_core::{Error, Properties, ProviderRef, Record, Result, Urn, Value, lock};
use purlin_launch::{ReadQuery, is_dynamic_package};
use purlin_proto::rpc;
use purlin_proto::rpc::check_request::AutonamingOptions;
use purlin_proto::rpc::check_request::autonaming_options::Mode;
use purlin_proto::wire::{self, Accepts};
use purlin_terraform::{aws, refused_create};
use tonic::{Code, Status};

use super::{CallError, Plugin, old_assets, replies, views};

#[async_trait]
impl Provider for Plugin {
    async fn check_config(&self, check: Check<'_>) -> Result<Properties> {
        // What the plugin accepts is not known for certain until it is configured.
        let request = check_request(check, Accepts::default());
        match self.call(self.client().check_config(request)).await {
            Err(call_error) if self.lacks_config_call(&call_error) => Ok(check.inputs.clone()),
            reply => checked_inputs(reply?, check),
        }
    }

    async fn diff_config(&self, proposal: Proposal<'_>) -> Result<Diff> {
        let Some(prior) = proposal.prior else { return Ok(Diff::default()) };
        let request = diff_request(prior, proposal.wanted, Accepts::default());
        match self.call(self.client().diff_config(request)).await {
            Err(call_error) if self.lacks_config_call(&call_error) => Ok(Diff::default()),
            reply => Ok(replies::diff_of(reply?, [&prior.inputs, &proposal.wanted.inputs])),
        }
    }

    async fn configure(&self, reference: &ProviderRef, config: &Properties) -> Result<()> {
        // Older providers read their configuration from these, as text.
        let variable = |(key, value): (&String, &Value)| {
            let text = match value.as_str() {
                Some(text) => text.to_owned(),
                None => json::encode(value, Secrets::Shown)?.to_string(),
            };
            Ok((format!("{}:config:{key}", self.package), text))
        };
        let accepts = Accepts { secrets: true, references: true, ..Accepts::default() };
        let request = rpc::ConfigureRequest {
            variables: config
                .iter()
                .filter(|(key, _)| *key != "version")
                .map(variable)
                .collect::<Result<_>>()?,
            args: Some(wire::encode(config, accepts)),
            accept_secrets: true,
            accept_resources: true,
            sends_old_inputs: true,
            sends_old_inputs_to_delete: true,
            id: Some(reference.id.clone()),
            urn: Some(reference.urn.to_string()),
            name: Some(reference.urn.name().into()),
            r#type: Some(reference.urn.type_name().into()),
        };
        let reply = self.call(self.client().configure(request)).await?;
        _ = self.config.set(config.clone());
        let mut abilities = lock(&self.abilities);
        abilities.accepts.secrets |= reply.accept_secrets;
        abilities.accepts.references |= reply.accept_resources;
        abilities.takes_outputs |= reply.accept_outputs;
        abilities.previews = reply.supports_preview;
        Ok(())
    }

    async fn extend(&self, extension: &Arc<Extension>) -> Result<()> {
        self.add_extension(extension).await
    }

    async fn check(&self, check: Check<'_>) -> Result<Properties> {
        let request = check_request(check, self.abilities().accepts);
        checked_inputs(self.call(self.client().check(request)).await?, check)
    }

    async fn plan(&self, proposal: Proposal<'_>) -> Result<Plan> {
        let Some(prior) = proposal.prior else { return Ok(Plan::default()) };
        let request = diff_request(prior, proposal.wanted, self.accepts_of_old());
        let reply = self.call(self.client().diff(request)).await?;
        Ok(Plan { diff: replies::diff_of(reply, [&prior.inputs, &proposal.wanted.inputs]), token: None })
    }

    async fn predict(&self, proposal: Proposal<'_>, _: &Plan) -> Result<Object> {
        if !self.abilities().previews {
            return Ok(Object::new(None, proposal.wanted.inputs.clone()));
        }
        self.write(proposal, true).await.map_err(Failure::into_error)
    }

    async fn apply(&self, proposal: Proposal<'_>, _: &Plan, _: &Intent) -> Result<Object, Failure> {
        self.write(proposal, false).await
    }

    async fn delete(&self, record: &Record, _: &Intent) -> Result<(), Failure> {
        let inbox = self.callbacks.inbox();
        let request = rpc::DeleteRequest {
            id: record.id_or_empty().into(),
            urn: record.urn.to_string(),
            name: record.urn.name().into(),
            r#type: record.type_token.to_string(),
            properties: self.encode_old(&record.outputs),
            old_inputs: self.encode_old(&record.inputs),
            timeout: record.timeouts.delete,
            resource_status_address: self.callbacks.address().into(),
            resource_status_token: inbox.token.clone(),
            old_views: views::encode(&record.views, self.abilities().accepts),
        };
        let reply = self.call(self.client().delete(request)).await;
        reply.map(drop).map_err(|call_error| failure_of(call_error, true))
    }

    async fn read(&self, lookup: Lookup<'_>) -> Result<Option<Object>> {
        let inbox = self.callbacks.inbox();
        let request = rpc::ReadRequest {
            id: lookup.id.into(),
            urn: lookup.urn.to_string(),
            name: lookup.urn.name().into(),
            r#type: lookup.urn.type_name().into(),
            properties: lookup.outputs.and_then(|outputs| self.encode_old(outputs)),
            inputs: lookup.inputs.and_then(|inputs| self.encode_old(inputs)),
            timeout: lookup.timeout,
            resource_status_address: self.callbacks.address().into(),
            resource_status_token: inbox.token.clone(),
            old_views: views::encode(lookup.views, self.abilities().accepts),
        };
        let mut object = match self.call(self.client().read(request)).await {
            Err(CallError::Answered(status)) if let Some(object) = replies::partial_object(&status) => object,
            Err(call_error) => {
                if call_error.is_unimplemented() {
                    self.note_reader(lookup.urn.type_name(), false);
                }
                return Err(call_error.into());
            }
            Ok(reply) if reply.id.is_empty() => return Ok(None),
            Ok(reply) => Object {
                id: Some(reply.id),
                inputs: reply.inputs.map(|inputs| wire::decode(Some(inputs))).transpose()?,
                outputs: wire::decode(reply.properties)?,
                refresh_before_update: reply.refresh_before_update,
                ..Object::default()
            },
        };
        object.view_steps = inbox.take();
        for reply in object.inputs.iter_mut().chain([&mut object.outputs]) {
            old_assets::restore(reply, [lookup.inputs, lookup.outputs]);
        }
        // A lookup in a preview may echo the unknowns that it was given.
        let has_unknown = |properties: &Properties| properties.values().any(Value::contains_unknown);
        if object.inputs.iter().chain([&object.outputs]).any(has_unknown)
            && !lookup.inputs.is_some_and(has_unknown)
        {
            return Err(Error::new("the provider read an unknown value"));
        }
        if let Some(old) = lookup.outputs {
            carry_secrets(old, &mut object.outputs);
        }
        Ok(Some(object))
    }

    async fn can_read(&self, record: &Record) -> Result<bool> {
        self.reads_objects(record).await
    }

    async fn can_delete(&self, record: &Record) -> bool {
        self.ask_dynamic_host(record, ReadQuery::DELETE_ANSWER).await.unwrap_or(true)
    }

    async fn locate_account(&self) -> Result<Location> {
        match self.config.get() {
            Some(config) if self.package == aws::PACKAGE => aws::locate_account(self, config).await,
            _ => Ok(Location::default()),
        }
    }

    async fn invoke(&self, token: &str, arguments: &Properties, preview: bool) -> Result<Properties> {
        let request = rpc::InvokeRequest { tok: token.into(), args: self.encode(arguments), preview };
        let reply = self.call(self.client().invoke(request)).await?;
        replies::check_failures(reply.failures)?;
        let mut result = wire::decode(reply.r#return)?;
        if !self.abilities().accepts.secrets && arguments.values().any(Value::contains_secret) {
            for value in result.values_mut() {
                value.secret = true;
            }
        }
        Ok(result)
    }

    async fn construct(
        &self,
        component: Registration,
        monitor: Arc<dyn Monitor>,
    ) -> Result<(Urn, Properties), Fault> {
        Ok(self.construct_remotely(component, monitor).await?)
    }

    async fn call(
        &self,
        token: &str,
        arguments: &Properties,
        monitor: Arc<dyn Monitor>,
    ) -> Result<Properties> {
        self.call_method(token, arguments, monitor).await
    }

    async fn cancel(&self) {
        // A plugin that cannot cancel is simply given up on.
        _ = self.client().cancel(rpc::Empty {}).await;
    }
}

impl Plugin {
    /// Older Kubernetes plugins put the code for that into the text of another error.
    fn lacks_config_call(&self, call_error: &CallError) -> bool {
        let is_wrapped =
            |status: &Status| status.code() == Code::Unknown && status.message().contains("Unimplemented");
        call_error.is_unimplemented()
            || self.package == "kubernetes"
                && matches!(call_error, CallError::Answered(status) if is_wrapped(status))
    }

    fn encode(&self, properties: &Properties) -> Option<rpc::Struct> {
        Some(wire::encode(properties, self.abilities().accepts))
    }

    fn encode_old(&self, properties: &Properties) -> Option<rpc::Struct> {
        Some(wire::encode(properties, self.accepts_of_old()))
    }

    /// The SDKs that run dynamic providers cannot read an asset without its content.
    fn accepts_of_old(&self) -> Accepts {
        Accepts { hashes_only: !is_dynamic_package(&self.package), ..self.abilities().accepts }
    }

    /// Create or Update.
    async fn write(
        &self,
        Proposal { prior, wanted }: Proposal<'_>,
        preview: bool,
    ) -> Result<Object, Failure> {
        let (urn, name, r#type) =
            (wanted.urn.to_string(), wanted.urn.name().to_owned(), wanted.type_token.to_string());
        let inputs = self.encode(&wanted.inputs);
        let inbox = self.callbacks.inbox();
        let (resource_status_address, resource_status_token) =
            (self.callbacks.address().into(), inbox.token.clone());
        let failed = |call_error: CallError| match failure_of(call_error, prior.is_some()) {
            Failure::Partial(error, object) => {
                Failure::Partial(error, Object { view_steps: inbox.take(), ..*object }.into())
            }
            failure => failure,
        };
        let (id, outputs, refresh_before_update) = match prior {
            None => {
                let timeout = wanted.timeouts.create;
                let request = rpc::CreateRequest {
                    urn,
                    name,
                    r#type,
                    properties: inputs,
                    timeout,
                    preview,
                    resource_status_address,
                    resource_status_token,
                };
                let reply = self.call(self.client().create(request)).await.map_err(failed)?;
                let id = String::from_utf8_lossy(&reply.id).into_owned();
                (id, reply.properties, reply.refresh_before_update)
            }
            Some(prior) => {
                let request = rpc::UpdateRequest {
                    id: prior.id_or_empty().into(),
                    urn,
                    name,
                    r#type,
                    olds: self.encode_old(&prior.outputs),
                    old_inputs: self.encode_old(&prior.inputs),
                    news: inputs,
                    timeout: wanted.timeouts.update,
                    ignore_changes: wanted.ignore_changes.clone(),
                    preview,
                    resource_status_address,
                    resource_status_token,
                    old_views: views::encode(&prior.views, self.abilities().accepts),
                };
                let reply = self.call(self.client().update(request)).await.map_err(failed)?;
                (prior.id_or_empty().to_owned(), reply.properties, reply.refresh_before_update)
            }
        };
        let (mut outputs, problem) = wire::decode_what_can_be(outputs);
        old_assets::restore(
            &mut outputs,
            [prior.map(|prior| &prior.inputs), prior.map(|prior| &prior.outputs)],
        );
        let view_steps = inbox.take();
        let object =
            Object { refresh_before_update, view_steps, ..Object::new(replies::known_id(id), outputs) };
        match problem {
            Some(error) if object.id.is_some() => Err(Failure::Partial(error, Box::new(object))),
            Some(error) => Err(Failure::Unanswered(error)),
            None => Ok(object),
        }
    }
}

/// A partial failure counts only if there is an id to record it under. Only a create has none beforehand.
fn failure_of(call_error: CallError, has_id: bool) -> Failure {
    let status = match call_error {
        CallError::Lost(error) => return Failure::Unanswered(error),
        CallError::Answered(status) => status,
    };
    let error = replies::error_of(&status);
    match replies::partial_object(&status).filter(|object| has_id || object.id.is_some()) {
        Some(object) if object.init_errors.is_empty() => Failure::Partial(error, Box::new(object)),
        Some(object) => Failure::Partial(Error::new(object.init_errors.join("; ")), Box::new(object)),
        None if has_id => Failure::Refused(error),
        None if status.code() == Code::AlreadyExists => Failure::NameTaken(error),
        None => refused_create(error),
    }
}

fn check_request(check: Check<'_>, accepts: Accepts) -> rpc::CheckRequest {
    rpc::CheckRequest {
        urn: check.urn.to_string(),
        name: check.urn.name().into(),
        r#type: check.urn.type_name().into(),
        olds: Some(check.old_inputs.map(|inputs| wire::encode(inputs, accepts)).unwrap_or_default()),
        news: Some(wire::encode(check.inputs, accepts)),
        random_seed: check.seed.to_vec().into(),
        autonaming: autonaming(check.naming),
    }
}

fn autonaming(naming: &Naming) -> Option<AutonamingOptions> {
    let (mode, name) = match naming {
        Naming::Default => return None,
        Naming::Propose(name) => (Mode::Propose, name.as_str()),
        Naming::Enforce(name) => (Mode::Enforce, name.as_str()),
        Naming::Disabled => (Mode::Disable, ""),
    };
    Some(AutonamingOptions { proposed_name: name.to_owned(), mode: mode.into() })
}

fn checked_inputs(reply: rpc::CheckResponse, check: Check<'_>) -> Result<Properties> {
    replies::check_failures(reply.failures)?;
    let mut inputs = wire::decode(reply.inputs)?;
    carry_secrets(check.inputs, &mut inputs);
    Ok(inputs)
}

fn diff_request(prior: &Record, wanted: &Record, accepts: Accepts) -> rpc::DiffRequest {
    rpc::DiffRequest {
        id: prior.id_or_empty().into(),
        urn: wanted.urn.to_string(),
        name: wanted.urn.name().into(),
        r#type: wanted.type_token.to_string(),
        olds: Some(wire::encode(&prior.outputs, accepts)),
        old_inputs: Some(wire::encode(&prior.inputs, accepts)),
        news: Some(wire::encode(&wanted.inputs, accepts)),
        ignore_changes: wanted.ignore_changes.clone(),
    }
}
