//! Transforms, which are functions in the program that the engine calls back.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use prost::Message;
use purlin_core::program::{Registration, Role, Transform};
use purlin_core::{Error, Result, lock};
use purlin_proto::rpc::callbacks_client::CallbacksClient;
use purlin_proto::wire::{self, Accepts};
use purlin_proto::{rpc, transport};
use tokio::sync::OnceCell;
use tonic::transport::Channel;

use super::options;

/// One connection for each server that a program has named.
#[derive(Default)]
pub struct Callbacks(Mutex<HashMap<String, Arc<OnceCell<Channel>>>>);

impl Callbacks {
    pub fn transform(&self, callback: rpc::Callback) -> Arc<dyn Transform> {
        let channel = lock(&self.0).entry(callback.target.clone()).or_default().clone();
        Arc::new(RemoteTransform { callback, channel })
    }
}

struct RemoteTransform {
    callback: rpc::Callback,
    channel: Arc<OnceCell<Channel>>,
}

#[async_trait]
impl Transform for RemoteTransform {
    async fn apply(&self, registration: &mut Registration) -> Result<()> {
        // As in Pulumi, inputs show their dependencies only if the resource has transforms of its own.
        // Other transforms get plain values, and code that was written for those breaks on outputs.
        if !registration.transforms.is_empty() {
            for (key, urns) in std::mem::take(&mut registration.property_dependencies) {
                registration
                    .inputs
                    .get_mut(&key)
                    .into_iter()
                    .for_each(|value| value.dependencies.extend(urns.clone()));
            }
        }
        let accepts = Accepts { bytes: self.callback.accepts_byte_string, ..Accepts::ALL };
        let request = rpc::TransformRequest {
            r#type: registration.type_token.to_string(),
            name: registration.name.clone(),
            custom: registration.role != Role::Component,
            parent: options::text(&registration.parent),
            properties: Some(wire::encode(&registration.inputs, accepts)),
            options: Some(options::to_wire(&registration.options, accepts)),
        };
        let response = self
            .call(&request)
            .await
            .map_err(|error| error.context(format!("a transform of `{}` failed", registration.name)))?;
        if response.properties.is_some() {
            registration.inputs = wire::decode(response.properties)?;
        }
        if let Some(given) = response.options {
            let env_var_mappings = std::mem::take(&mut registration.options.env_var_mappings);
            registration.options = options::from_wire(given)?;
            registration.options.env_var_mappings = env_var_mappings;
        }
        Ok(())
    }
}

impl RemoteTransform {
    async fn call(&self, request: &rpc::TransformRequest) -> Result<rpc::TransformResponse> {
        let channel = self.channel.get_or_try_init(|| transport::connect(&self.callback.target)).await?;
        let mut client =
            CallbacksClient::new(channel.clone()).max_decoding_message_size(transport::MAX_MESSAGE);
        let request = rpc::CallbackInvokeRequest {
            token: self.callback.token.clone(),
            request: request.encode_to_vec().into(),
        };
        let reply = client.invoke(request).await.map_err(|status| Error::new(status.message()))?;
        rpc::TransformResponse::decode(reply.into_inner().response)
            .map_err(|error| Error::new(error.to_string()))
    }
}
