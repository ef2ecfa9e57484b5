//! A provider's process, and the calls to it.

mod diagnostics;
mod output;
mod start;

use std::sync::Arc;
use std::time::Duration;

pub use diagnostics::{Step, WARNING, locate, steps_of};
use prost::Message;
use purlin_core::{Error, Events, err};
use purlin_proto::call::{self, NoReply};
use purlin_proto::plugin::Served;
use purlin_proto::terraform::Empty;
use purlin_proto::transport;
use serde::{Deserialize, Serialize};
use tonic::client::Grpc;
use tonic::codegen::http::uri::PathAndQuery;
use tonic::transport::Channel;
use tonic::{Code, Request, Response, Status};
use tonic_prost::ProstCodec;

use self::output::Output;

/// How long a provider gets to end by itself, and so to remove its temporary files.
const SHUTDOWN_GRACE: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub enum Protocol {
    Five = 5,
    Six = 6,
}

#[derive(Clone, Copy)]
pub enum Call {
    Schema,
    IdentitySchemas,
    ValidateProvider,
    Configure,
    ValidateResource,
    ValidateDataSource,
    UpgradeState,
    UpgradeIdentity,
    Plan,
    Apply,
    Read,
    Import,
    ReadDataSource,
    Stop,
}

impl Call {
    fn name(self, protocol: Protocol) -> &'static str {
        let either = |five, six| if protocol == Protocol::Five { five } else { six };
        match self {
            Call::Schema => either("GetSchema", "GetProviderSchema"),
            Call::IdentitySchemas => "GetResourceIdentitySchemas",
            Call::ValidateProvider => either("PrepareProviderConfig", "ValidateProviderConfig"),
            Call::Configure => either("Configure", "ConfigureProvider"),
            Call::ValidateResource => either("ValidateResourceTypeConfig", "ValidateResourceConfig"),
            Call::ValidateDataSource => either("ValidateDataSourceConfig", "ValidateDataResourceConfig"),
            Call::UpgradeState => "UpgradeResourceState",
            Call::UpgradeIdentity => "UpgradeResourceIdentity",
            Call::Plan => "PlanResourceChange",
            Call::Apply => "ApplyResourceChange",
            Call::Read => "ReadResource",
            Call::Import => "ImportResourceState",
            Call::ReadDataSource => "ReadDataSource",
            Call::Stop => either("Stop", "StopProvider"),
        }
    }
}

/// A call that gave no reply. A provider's ordinary errors come inside replies.
pub enum CallError {
    Unimplemented(Error),
    Lost(Error),
}

impl From<CallError> for Error {
    fn from(call_error: CallError) -> Self {
        let (CallError::Unimplemented(error) | CallError::Lost(error)) = call_error;
        error
    }
}

pub struct Plugin {
    /// Such as `terraform-provider-aws 6.46.0`.
    label: String,
    pub protocol: Protocol,
    channel: Channel,
    served: Served,
    output: Arc<Output>,
    events: Events,
    /// Holds its socket, which has no other protection than this folder's permissions.
    _folder: Arc<tempfile::TempDir>,
}

impl Plugin {
    pub async fn call<Q, R>(&self, call: Call, request: Q) -> Result<R, CallError>
    where
        Q: Message + 'static,
        R: Message + Default + 'static,
    {
        let (label, name) = (&self.label, call.name(self.protocol));
        let path = format!("/tfplugin{}.Provider/{name}", self.protocol as u8);
        let what = match call::reply(Some(&self.served.process), self.send(path, request)).await {
            Ok(reply) => return Ok(reply),
            Err(NoReply::Status(status)) if status.code() == Code::Unimplemented => {
                return Err(CallError::Unimplemented(err!("{label} does not implement {name}")));
            }
            Err(NoReply::Status(status)) => format!("failed in {name}: {}", status.message()),
            Err(NoReply::Unreadable(cause)) => format!("gave no readable answer to {name}: {cause}"),
            Err(NoReply::Crashed(status)) => {
                format!("crashed in {name}, with {status}{}", self.output.last_words().await)
            }
        };
        let hint = "run again, or try another version of the provider; TF_LOG=debug shows its log";
        Err(CallError::Lost(err!("{label} {what}").hint(hint)))
    }

    async fn send<Q, R>(&self, path: String, request: Q) -> Result<Response<R>, Status>
    where
        Q: Message + 'static,
        R: Message + Default + 'static,
    {
        let path = PathAndQuery::try_from(path).map_err(|error| Status::from_error(error.into()))?;
        ready(&self.channel).await?.unary(Request::new(request), path, ProstCodec::default()).await
    }

    pub async fn shut_down(&self) {
        let politely = async {
            // The call fails when it works, since the server stops before it answers.
            _ = self.send::<_, Empty>("/plugin.GRPCController/Shutdown".into(), Empty {}).await;
            _ = self.served.process.exit().await;
        };
        _ = tokio::time::timeout(SHUTDOWN_GRACE, politely).await;
        self.served.shut_down().await;
    }
}

async fn ready(channel: &Channel) -> Result<Grpc<Channel>, Status> {
    let mut client = Grpc::new(channel.clone()).max_decoding_message_size(transport::MAX_MESSAGE);
    client.ready().await.map_err(|error| Status::from_error(error.into()))?;
    Ok(client)
}
