//! Transforms and hooks, which are functions in the program that the engine calls back.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use prost::Message;
use purlin_core::hook::{Hook, HookCall, HookPoint};
use purlin_core::program::{Invocation, InvokeTransform, Options, Registration, Role, Transform};
use purlin_core::{Context, Error, Record, Result, lock};
use purlin_proto::rpc::callbacks_client::CallbacksClient;
use purlin_proto::wire::{self, Accepts};
use purlin_proto::{options, rpc, transport};
use tokio::sync::OnceCell;
use tonic::transport::Channel;

/// One connection for each server that a program has named.
#[derive(Default)]
pub struct Callbacks(Mutex<HashMap<String, Arc<OnceCell<Channel>>>>);

impl Callbacks {
    pub fn function(&self, callback: rpc::Callback) -> Arc<Function> {
        let channel = lock(&self.0).entry(callback.target.clone()).or_default().clone();
        Arc::new(Function { callback, channel })
    }
}

pub struct Function {
    callback: rpc::Callback,
    channel: Arc<OnceCell<Channel>>,
}

#[async_trait]
impl Transform for Function {
    async fn apply(&self, registration: &mut Registration) -> Result<()> {
        // As in Pulumi, inputs show their dependencies only if the resource has transforms of its own.
        // Other transforms get plain values, and code that was written for those breaks on outputs.
        if !registration.transforms.is_empty() {
            for (key, urns) in std::mem::take(&mut registration.property_dependencies) {
                if let Some(value) = registration.inputs.get_mut(&key) {
                    value.dependencies.extend(urns);
                }
            }
        }
        let accepts = Accepts { bytes: self.callback.accepts_byte_string, ..Accepts::ALL };
        let request = rpc::TransformRequest {
            r#type: registration.type_token.to_string(),
            name: registration.name.clone(),
            custom: !matches!(registration.role, Role::Component | Role::Remote),
            parent: options::text(&registration.parent),
            properties: Some(wire::encode(&registration.inputs, accepts)),
            options: Some(options::to_wire(&registration.options, accepts)),
        };
        let failed = || format!("a transform of `{}` failed", registration.name);
        let response: rpc::TransformResponse = self.call(&request).await.with_context(failed)?;
        if response.properties.is_some() {
            registration.inputs = wire::decode(response.properties)?;
        }
        if let Some(given) = response.options {
            // A transform never sees the variable mappings or the plugin's parameters, so both are kept.
            let old = std::mem::replace(&mut registration.options, options::from_wire(given)?);
            registration.options.env_var_mappings = old.env_var_mappings;
            registration.options.plugin.parameters = old.plugin.parameters;
        }
        Ok(())
    }
}

#[async_trait]
impl InvokeTransform for Function {
    async fn apply(&self, invocation: &mut Invocation) -> Result<()> {
        let Invocation { token, arguments, provider, plugin, .. } = invocation;
        let request = rpc::TransformInvokeRequest {
            token: token.clone(),
            args: Some(wire::encode(arguments, self.accepts_plain())),
            options: Some(rpc::TransformInvokeOptions {
                provider: options::text(provider),
                plugin_download_url: options::text(&plugin.download_url),
                version: options::text(&plugin.version),
            }),
        };
        let response: rpc::TransformInvokeResponse =
            self.call(&request).await.context("an invoke transform failed")?;
        if response.args.is_some() {
            *arguments = wire::decode(response.args)?;
        }
        if let Some(given) = response.options {
            *provider = options::optional_provider(&given.provider)?;
            (plugin.version, plugin.download_url) =
                (options::filled(given.version), options::filled(given.plugin_download_url));
        }
        Ok(())
    }
}

#[async_trait]
impl Hook for Function {
    async fn run(&self, occasion: HookCall<'_>) -> Result<bool> {
        let HookCall { point, old, new, errors } = occasion;
        let Some(record) = new.or(old) else { return Ok(false) };
        let (urn, name) = (record.urn.to_string(), record.urn.name().into());
        let (r#type, id) = (record.type_token.to_string(), record.id_or_empty().into());
        let (sides, accepts) = ([new, old], self.accepts_plain());
        let [new_inputs, old_inputs] = sides.map(|side| Some(wire::encode(&side?.inputs, accepts)));
        let [new_outputs, old_outputs] = sides.map(|side| Some(wire::encode(&side?.outputs, accepts)));
        let [new_options, old_options] =
            sides.map(|side| Some(options::to_wire(&options_of(side?), accepts)));
        let response: rpc::ErrorHookResponse = if point == HookPoint::OnError {
            let (failed_operation, errors) = (occasion.operation().into(), errors.to_vec());
            self.call(&rpc::ErrorHookRequest {
                urn,
                id,
                name,
                r#type,
                new_inputs,
                old_inputs,
                old_outputs,
                failed_operation,
                errors,
                old_options,
                new_options,
            })
            .await?
        } else {
            let has_outputs = matches!(point, HookPoint::AfterCreate | HookPoint::AfterUpdate);
            let new_outputs = if has_outputs { new_outputs } else { None };
            self.call(&rpc::ResourceHookRequest {
                urn,
                id,
                name,
                r#type,
                new_inputs,
                old_inputs,
                new_outputs,
                old_outputs,
                old_options,
                new_options,
            })
            .await?
        };
        if response.error.is_empty() { Ok(response.retry) } else { Err(Error::new(response.error)) }
    }
}

/// The options that a record keeps.
fn options_of(record: &Record) -> Options {
    Options {
        depends_on: record.dependencies.clone(),
        provider: record.provider.clone(),
        import_id: record.import_text().map(String::from),
        protect: Some(record.protect),
        retain_on_delete: Some(record.retain_on_delete),
        deleted_with: record.deleted_with.clone(),
        ignore_changes: record.ignore_changes.clone(),
        replace_on_changes: record.replace_on_changes.clone(),
        replace_with: record.replace_with.clone(),
        additional_secret_outputs: record.additional_secret_outputs.clone(),
        timeouts: record.timeouts,
        ..Options::default()
    }
}

impl Function {
    fn accepts_plain(&self) -> Accepts {
        Accepts { bytes: self.callback.accepts_byte_string, outputs: false, ..Accepts::ALL }
    }

    async fn call<Response: Message + Default>(&self, request: &impl Message) -> Result<Response> {
        let channel = self.channel.get_or_try_init(|| transport::connect(&self.callback.target)).await?;
        let mut client =
            CallbacksClient::new(channel.clone()).max_decoding_message_size(transport::MAX_MESSAGE);
        let token = self.callback.token.clone();
        let request = rpc::CallbackInvokeRequest { token, request: request.encode_to_vec().into() };
        let reply = client.invoke(request).await.map_err(|status| Error::new(status.message()))?;
        Response::decode(reply.into_inner().response).map_err(|error| Error::new(error.to_string()))
    }
}
