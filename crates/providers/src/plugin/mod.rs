//! A provider in another process, spoken to in Pulumi's protocol.

mod client;
mod components;
mod old_assets;
mod reading;
mod replies;
mod views;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use purlin_core::program::{Extension, Parameters};
use purlin_core::{Context, Diagnostic, Error, Events, Properties, Result, err, lock};
use purlin_monitor::MonitorServer;
use purlin_proto::call::{self, NoReply};
use purlin_proto::plugin::Served;
use purlin_proto::process::Launch;
use purlin_proto::rpc::parameterize_request::{self, ParametersArgs};
use purlin_proto::rpc::resource_provider_client::ResourceProviderClient;
use purlin_proto::standby::Standby;
use purlin_proto::wire::Accepts;
use purlin_proto::{rpc, transport};
use tonic::transport::Channel;
use tonic::{Code, Status};

pub use self::views::Callbacks;

type Client = ResourceProviderClient<Channel>;

pub enum Origin {
    /// `home` is the folder that the plugin's own files are in.
    Started { launch: Launch, home: PathBuf },
    /// On this port. It is left running.
    Running(u16),
}

pub struct Plugin {
    package: String,
    client: Client,
    served: Option<Served>,
    abilities: Mutex<Abilities>,
    /// Whether it reads real objects, by type or by the digest of a dynamic provider's code.
    readers: Mutex<HashMap<String, bool>>,
    /// Set when it is configured.
    config: OnceLock<Properties>,
    /// What the plugin has made of its parameters.
    subpackage: OnceLock<rpc::ParameterizeResponse>,
    /// The extensions that it has been given.
    extensions: tokio::sync::Mutex<Vec<Arc<Extension>>>,
    callbacks: Arc<Callbacks>,
    /// Where its components register. Opened for the first of them.
    gateway: tokio::sync::Mutex<Option<MonitorServer>>,
    events: Events,
}

#[derive(Clone, Copy, Default)]
struct Abilities {
    accepts: Accepts,
    /// Whether the inputs of its components and methods may carry their dependencies.
    takes_outputs: bool,
    /// Without this, a preview's Create or Update would really happen.
    previews: bool,
    /// Whether purlin's own launcher started the plugin. That launcher keeps the secrets in its methods' results.
    runs_from_source: bool,
}

impl Plugin {
    pub async fn start(
        package: &str,
        origin: Origin,
        callbacks: &Arc<Callbacks>,
        standby: &Standby,
        timeout: Duration,
        events: &Events,
    ) -> Result<Self> {
        let engine = callbacks.address();
        let (served, (client, abilities)) = match origin {
            Origin::Started { launch, home } => {
                let (launch, listener, name) = (launch.args([engine]), events.clone(), package.to_owned());
                let on_line = move |line| listener.say(Diagnostic::info(format!("{name}: {line}")));
                let handshake = |channel| greet(channel, Some(&home), engine);
                let starting = async {
                    Served::start(standby.take_or_spawn_plugin(&launch)?, timeout, on_line, handshake).await
                };
                let (served, greeting) = starting.await.map_err(|error| {
                    error
                        .context(format!("the `{package}` plugin ({}) failed to start", launch.program.display()))
                        .hint("see what it printed above, if anything, and reinstall it; for one in source code, run `purlin install`")
                })?;
                (Some(served), greeting)
            }
            Origin::Running(port) => {
                let hint = "start it first, and put the port that it prints in PULUMI_DEBUG_PROVIDERS";
                let attached = attach(port, engine).await.map_err(|error| error.hint(hint));
                (None, attached.with_context(|| format!("cannot attach to the `{package}` plugin"))?)
            }
        };
        Ok(Self {
            package: package.to_owned(),
            client,
            served,
            abilities: Mutex::new(abilities),
            readers: Mutex::default(),
            config: OnceLock::new(),
            subpackage: OnceLock::new(),
            extensions: Default::default(),
            callbacks: callbacks.clone(),
            gateway: Default::default(),
            events: events.clone(),
        })
    }

    /// `stored` is what an earlier parameterisation came to, and wins over the project's `arguments`.
    pub async fn parameterize(&self, stored: Option<&Parameters>, arguments: &[String]) -> Result<()> {
        let parameters = match stored {
            Some(Parameters { version, value, .. }) => {
                parameterize_request::Parameters::Value(rpc::Parameterization {
                    name: self.package.clone(),
                    version: version.clone(),
                    value: value.clone().into(),
                })
            }
            None if arguments.is_empty() => return Ok(()),
            None => parameterize_request::Parameters::Args(ParametersArgs { args: arguments.to_vec() }),
        };
        let request = rpc::ParameterizeRequest { parameters: Some(parameters) };
        let reply = self.call(self.client().parameterize(request)).await;
        _ = self.subpackage.set(reply.with_context(|| format!("cannot parameterise `{}`", self.package))?);
        Ok(())
    }

    pub async fn add_extension(&self, extension: &Arc<Extension>) -> Result<()> {
        let mut given = self.extensions.lock().await;
        if !given.contains(extension) {
            let Extension { name, version, value } = Extension::clone(extension);
            let value = rpc::Parameterization { name, version, value: value.into() };
            let request =
                rpc::ParameterizeRequest { parameters: Some(parameterize_request::Parameters::Value(value)) };
            let reply = self.call(self.client().parameterize(request)).await;
            reply.with_context(|| format!("cannot extend `{}` with `{}`", self.package, extension.name))?;
            given.push(extension.clone());
        }
        Ok(())
    }

    pub fn note_source(&self) {
        lock(&self.abilities).runs_from_source = true;
    }

    pub async fn shut_down(&self, at_once: bool) {
        match &self.served {
            Some(served) if at_once => served.shut_down().await,
            Some(served) => served.dismiss().await,
            None => {}
        }
        // The gateway holds the engine, which holds this plugin.
        self.gateway.lock().await.take();
    }

    /// That of the extension, if there is one.
    pub async fn schema(&self, extension: Option<&Arc<Extension>>) -> Result<Option<String>> {
        let rpc::ParameterizeResponse { mut name, mut version } =
            self.subpackage.get().cloned().unwrap_or_default();
        if let Some(extension) = extension {
            self.add_extension(extension).await?;
            (name, version) = (extension.name.clone(), extension.version.clone());
        }
        let request = rpc::GetSchemaRequest { subpackage_name: name, subpackage_version: version };
        match self.call(self.client().get_schema(request)).await {
            Ok(reply) => Ok(Some(reply.schema).filter(|schema| !schema.trim().is_empty())),
            Err(call_error) if call_error.is_unimplemented() => Ok(None),
            Err(call_error) => {
                Err(call_error).context(format!("cannot get the schema of `{}`", self.package))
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
    ) -> Result<T, CallError> {
        let what = match call::reply(self.served.as_ref().map(|served| &served.process), call).await {
            Ok(reply) => return Ok(reply),
            Err(NoReply::Status(status)) => return Err(CallError::Answered(status)),
            Err(NoReply::Crashed(status)) => format!("crashed, with {status}"),
            Err(NoReply::Unreadable(cause)) => format!("gave no readable answer: {cause}"),
        };
        let hint = "see what it printed above, if anything; run again, or try another version of the plugin";
        Err(CallError::Lost(err!("the `{}` plugin {what}", self.package).hint(hint)))
    }
}

enum CallError {
    Answered(Status),
    Lost(Error),
}

impl CallError {
    fn is_unimplemented(&self) -> bool {
        matches!(self, Self::Answered(status) if status.code() == Code::Unimplemented)
    }
}

impl From<CallError> for Error {
    fn from(call_error: CallError) -> Self {
        match call_error {
            CallError::Answered(status) => replies::error_of(&status),
            CallError::Lost(error) => error,
        }
    }
}

/// There is no time limit, since the plugin may be at a breakpoint.
async fn attach(port: u16, engine: &str) -> Result<(Client, Abilities)> {
    let (mut client, abilities) =
        greet(transport::connect(&format!("127.0.0.1:{port}")).await?, None, engine).await?;
    match client.attach(rpc::PluginAttach { address: engine.to_owned() }).await {
        Err(status) if status.code() != Code::Unimplemented => Err(replies::error_of(&status)),
        _ => Ok((client, abilities)),
    }
}

async fn greet(channel: Channel, home: Option<&Path>, engine: &str) -> Result<(Client, Abilities)> {
    let mut client = Client::new(channel).max_decoding_message_size(transport::MAX_MESSAGE);
    let folder = home.map(|folder| folder.to_string_lossy().into_owned());
    let request = rpc::ProviderHandshakeRequest {
        engine_address: engine.to_owned(),
        root_directory: folder.clone(),
        program_directory: folder,
        configure_with_urn: true,
        supports_views: true,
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
                ..Accepts::default()
            },
            takes_outputs: reply.accept_outputs,
            // Only Configure's word is taken for this, since a wrong guess would create something.
            previews: false,
            runs_from_source: false,
        },
        Err(status) if status.code() == Code::Unimplemented => Abilities::default(),
        Err(status) => return Err(err!("its handshake failed: {}", status.message())),
    };
    Ok((client, abilities))
}
