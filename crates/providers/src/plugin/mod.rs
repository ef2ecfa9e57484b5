//! A provider in another process, spoken to in Pulumi's protocol.

mod client;
mod replies;

use std::sync::Mutex;
use std::time::Duration;

use purlin_core::{Diagnostic, Error, Events, Result, lock};
use purlin_proto::call::{self, EXIT_WAIT, NoReply};
use purlin_proto::process::{Launch, Pipes, Process, Relay};
use purlin_proto::rpc::resource_provider_client::ResourceProviderClient;
use purlin_proto::wire::Accepts;
use purlin_proto::{rpc, transport};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::ChildStdout;
use tonic::transport::Channel;
use tonic::{Code, Status};

type Client = ResourceProviderClient<Channel>;

pub struct Plugin {
    package: String,
    client: Client,
    process: Process,
    relay: Mutex<Relay>,
    abilities: Mutex<Abilities>,
}

#[derive(Clone, Copy, Default)]
struct Abilities {
    accepts: Accepts,
    /// Without this, a preview's Create or Update would really happen.
    previews: bool,
}

impl Plugin {
    pub async fn start(
        package: &str,
        launch: Launch,
        engine: &str,
        timeout: Duration,
        events: &Events,
    ) -> Result<Self> {
        let launch = launch.args([engine]);
        let (process, Pipes { stdout, stderr, .. }) = launch.spawn()?;
        let pass_on = |events: Events, package: String| {
            move |line| events.say(Diagnostic::info(format!("{package}: {line}")))
        };
        let mut relay = Relay::default();
        relay.add(stderr, pass_on(events.clone(), package.to_owned()));
        let mut stdout = BufReader::new(stdout);

        let greeting = tokio::select! {
            greeting = tokio::time::timeout(timeout, greet(&mut stdout, &launch, engine)) => greeting.unwrap_or_else(|_| {
                Err(Error::new(format!("it did not answer its handshake within {} s", timeout.as_secs_f64()))
                    .hint("if it is only slow, raise PURLIN_PLUGIN_START_TIMEOUT; otherwise reinstall it"))
            }),
            _ = process.exit() => Err(Error::new("it ended")),
        };
        match greeting {
            Ok((client, abilities)) => {
                relay.add(stdout, pass_on(events.clone(), package.to_owned()));
                Ok(Self {
                    package: package.to_owned(),
                    client,
                    process,
                    relay: Mutex::new(relay),
                    abilities: Mutex::new(abilities),
                })
            }
            Err(mut error) => {
                if let Ok(Ok(status)) = tokio::time::timeout(EXIT_WAIT, process.exit()).await {
                    error = Error::new(format!("it ended before its handshake, with {status}"));
                }
                process.kill().await;
                relay.drain().await;
                Err(error
                    .context(format!("the `{package}` plugin ({}) failed to start", launch.program.display()))
                    .hint("see what it printed above, if anything, and reinstall it"))
            }
        }
    }

    pub async fn shut_down(&self) {
        self.process.kill().await;
        let relay = std::mem::take(&mut *lock(&self.relay));
        relay.drain().await;
    }

    pub async fn schema(&self) -> Result<Option<String>> {
        match self.call(self.client().get_schema(rpc::GetSchemaRequest {})).await {
            Ok(reply) => Ok(Some(reply.schema).filter(|schema| !schema.trim().is_empty())),
            Err(Trouble::Answered(status)) if status.code() == Code::Unimplemented => Ok(None),
            Err(trouble) => {
                Err(Error::from(trouble).context(format!("cannot get the schema of `{}`", self.package)))
            }
        }
    }

    fn client(&self) -> Client {
        self.client.clone()
    }

    fn abilities(&self) -> Abilities {
        *lock(&self.abilities)
    }

    async fn call<T>(
        &self,
        call: impl Future<Output = Result<tonic::Response<T>, Status>>,
    ) -> Result<T, Trouble> {
        let what = match call::reply(&self.process, call).await {
            Ok(reply) => return Ok(reply),
            Err(NoReply::Status(status)) => return Err(Trouble::Answered(status)),
            Err(NoReply::Crashed(status)) => format!("crashed, with {status}"),
            Err(NoReply::Unreadable(cause)) => format!("gave no readable answer: {cause}"),
        };
        let hint = "see what it printed above, if anything; run again, or try another version of the plugin";
        Err(Trouble::Lost(Error::new(format!("the `{}` plugin {what}", self.package)).hint(hint)))
    }
}

enum Trouble {
    Answered(Status),
    Lost(Error),
}

impl From<Trouble> for Error {
    fn from(trouble: Trouble) -> Self {
        match trouble {
            Trouble::Answered(status) => replies::error_of(&status),
            Trouble::Lost(error) => error,
        }
    }
}

/// Reads the port that the plugin prints, connects, and shakes hands.
async fn greet(
    stdout: &mut BufReader<ChildStdout>,
    launch: &Launch,
    engine: &str,
) -> Result<(Client, Abilities)> {
    let mut line = Vec::new();
    stdout.take(1024).read_until(b'\n', &mut line).await?;
    let line = String::from_utf8_lossy(&line);
    let port: u16 = line
        .trim()
        .parse()
        .map_err(|_| Error::new(format!("it printed {:?} where its port should be", line.trim())))?;
    let channel = transport::connect(&format!("127.0.0.1:{port}")).await?;
    let mut client = Client::new(channel).max_decoding_message_size(transport::MAX_MESSAGE);
    let folder = launch.program.parent().map(|folder| folder.to_string_lossy().into_owned());
    let request = rpc::ProviderHandshakeRequest {
        engine_address: engine.to_owned(),
        root_directory: folder.clone(),
        program_directory: folder,
        configure_with_urn: true,
        supports_refresh_before_update: true,
        invoke_with_preview: true,
        accepts_byte_string: true,
    };
    let abilities = match client.handshake(request).await.map(tonic::Response::into_inner) {
        Ok(reply) => Abilities {
            accepts: Accepts {
                secrets: reply.accept_secrets,
                references: reply.accept_resources,
                bytes: reply.accepts_byte_string,
                outputs: false,
            },
            // Only Configure's word is taken for this, since a wrong guess would create something.
            previews: false,
        },
        Err(status) if status.code() == Code::Unimplemented => Abilities::default(),
        Err(status) => return Err(Error::new(format!("its handshake failed: {}", status.message()))),
    };
    Ok((client, abilities))
}
