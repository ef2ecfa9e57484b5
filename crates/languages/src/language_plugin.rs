//! Pulumi's language protocol, spoken to `pulumi-language-NAME` or to an Automation API process.

use std::io::Write;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use purlin_config::Data;
use purlin_core::program::Fault;
use purlin_core::provider::PluginSpec;
use purlin_core::stack::ORGANIZATION;
use purlin_core::{Diagnostic, Error, Events, Result, json};
use purlin_platform::programs;
use purlin_proto::call::{self, NoReply};
use purlin_proto::plugin::Served;
use purlin_proto::process::{Launch, Process};
use purlin_proto::rpc::language_runtime_client::LanguageRuntimeClient;
use purlin_proto::rpc::run_plugin_response::Output;
use purlin_proto::wire::{self, Accepts};
use purlin_proto::{engine_service, options, rpc, transport};
use tonic::transport::Channel;
use tonic::{Code, Status};

use crate::external::{Ending, Runner, STOP_GRACE, Session, ended_early};
use crate::workspace::Language;
use crate::{Machine, Workspace};

type Client = LanguageRuntimeClient<Channel>;

pub struct LanguagePlugin;

/// A program inside the process that started purlin.
pub struct Inline {
    pub address: String,
}

#[async_trait]
impl Runner for Inline {
    async fn run(&self, workspace: &Workspace, session: &Session) -> Ending {
        let channel = session.unless_halted(transport::connect(&self.address)).await?;
        let request = rpc::RunRequest {
            args: vec![session.gateway.address().into()],
            ..run_request(workspace, session)?
        };
        attend(client(channel), None, request, session).await
    }
}

#[async_trait]
impl Runner for LanguagePlugin {
    async fn run(&self, workspace: &Workspace, session: &Session) -> Ending {
        let starting = start(workspace, session.gateway.address(), &session.events, session.listener());
        let (served, client) = session.unless_halted(starting).await?;
        let ending = attend(client, Some(&served.process), run_request(workspace, session)?, session).await;
        served.shut_down().await;
        ending
    }
}

#[async_trait]
impl Language for LanguagePlugin {
    /// The language plugin runs it, and another purlin stands between, so that it is a process like any other.
    async fn plugin(&self, workspace: &Workspace) -> Result<Launch> {
        Ok(workspace
            .machine
            .launch(std::env::current_exe()?, &workspace.folder)
            .args(["run-plugin".as_ref(), workspace.folder.as_path()]))
    }

    async fn install(&self, workspace: &Workspace, events: &Events) -> Result<()> {
        with_plugin(workspace, events, |mut client| async move {
            let directory = text_of(&workspace.folder);
            let request = rpc::InstallDependenciesRequest {
                directory,
                info: program_info(workspace)?,
                is_plugin: workspace.is_plugin,
            };
            let mut progress = client.install_dependencies(request).await.map_err(error_of)?.into_inner();
            while let Some(printed) = progress.message().await.map_err(error_of)? {
                let text = String::from_utf8_lossy(&[printed.stdout, printed.stderr].concat()).into_owned();
                text.lines().for_each(|line| events.say(Diagnostic::info(line)));
            }
            Ok(())
        })
        .await
    }

    async fn required_plugins(&self, workspace: &Workspace, events: &Events) -> Result<Vec<PluginSpec>> {
        with_plugin(workspace, events, |mut client| async move {
            let info = program_info(workspace)?;
            let listed = match client
                .get_required_packages(rpc::GetRequiredPackagesRequest { info: info.clone() })
                .await
            {
                Err(status) if status.code() == Code::Unimplemented => {
                    let (project, pwd, program) =
                        (workspace.project.name.clone(), text_of(&workspace.folder), workspace.entry_text());
                    let request = rpc::GetRequiredPluginsRequest { project, pwd, program, info };
                    client.get_required_plugins(request).await.map(|reply| reply.into_inner().plugins)
                }
                reply => reply.map(|reply| reply.into_inner().packages),
            };
            let providers = listed.map_err(error_of)?.into_iter().filter(|plugin| plugin.kind == "resource");
            Ok(providers
                .map(|own| {
                    PluginSpec::new(&own.name, options::plugin_choice(own.version, own.server, own.checksums))
                })
                .collect())
        })
        .await
    }
}

/// Has its language plugin run a plugin from source, and prints what that prints, its port first of all.
pub async fn serve_plugin(workspace: &Workspace, engine: &str) -> Result<()> {
    let to_stderr = |line: String| _ = writeln!(std::io::stderr(), "{line}");
    let (_served, mut client) = start(workspace, engine, &Events::new(drop), to_stderr).await?;
    let variables = workspace.machine.plugins.environment.iter();
    let request = rpc::RunPluginRequest {
        pwd: text_of(&std::env::current_dir()?),
        program: text_of(&workspace.folder),
        args: vec![engine.into()],
        env: variables.map(|(name, value)| format!("{name}={}", value.display())).collect(),
        info: program_info(workspace)?,
        kind: "resource".into(),
    };
    let mut outputs = client.run_plugin(request).await.map_err(error_of)?.into_inner();
    while let Some(reply) = outputs.message().await.map_err(error_of)? {
        match reply.output {
            Some(Output::Stdout(bytes)) => {
                std::io::stdout().write_all(&bytes).and_then(|()| std::io::stdout().flush())?
            }
            Some(Output::Stderr(bytes)) => std::io::stderr().write_all(&bytes)?,
            Some(Output::Exitcode(code @ 1..)) => {
                return Err(Error::new(format!("the plugin ended with exit code {code}")));
            }
            _ => {}
        }
    }
    Ok(())
}

pub fn find(runtime: &str, machine: &Machine) -> Option<PathBuf> {
    let plugin = plugin_for(runtime);
    plugin.check().ok()?;
    let mut folders = machine.ambient.iter().cloned().chain(machine.plugins.find(&plugin));
    folders.find_map(|folder| programs::at(&folder.join(plugin.executable_name())))
}

fn plugin_for(runtime: &str) -> purlin_fetch::Plugin {
    purlin_fetch::Plugin { kind: "language".into(), name: runtime.into(), ..Default::default() }
}

async fn find_or_download(
    Workspace { project, machine, .. }: &Workspace,
    events: &Events,
) -> Result<PathBuf> {
    if let Some(path) = find(&project.runtime, machine) {
        return Ok(path);
    }
    let (plugin, machine, events) = (plugin_for(&project.runtime), machine.clone(), events.clone());
    let hint = format!("put it on PATH, or run `purlin plugin install language {}`", plugin.name);
    if !machine.plugins.may_download() {
        return Err(Error::new(format!("the language plugin {plugin} is missing")).hint(hint));
    }
    let download =
        move || machine.download(&plugin, &events).map(|folder| folder.join(plugin.executable_name()));
    tokio::task::spawn_blocking(download)
        .await
        .map_err(|error| Error::new(error.to_string()))?
        .map_err(|error| error.hint(hint))
}

async fn start(
    workspace: &Workspace,
    engine: &str,
    events: &Events,
    hear: impl Fn(String) + Clone + Send + 'static,
) -> Result<(Served, Client)> {
    let launch = workspace
        .machine
        .launch(find_or_download(workspace, events).await?, &workspace.folder)
        .args([engine]);
    let request = rpc::LanguageHandshakeRequest {
        engine_address: engine.into(),
        root_directory: Some(text_of(workspace.project.root())),
        program_directory: Some(text_of(&workspace.folder)),
    };
    let greet = move |channel| async move {
        let mut client = client(channel);
        match client.handshake(request).await {
            Err(status) if status.code() != Code::Unimplemented => {
                Err(error_of(status).context("its handshake failed"))
            }
            _ => Ok(client),
        }
    };
    Served::start(&launch, workspace.machine.start_timeout, hear, greet).await.map_err(|error| {
        error
            .context(format!("the language plugin {} failed to start", launch.program.display()))
            .hint("see what it printed above, if anything, and reinstall it")
    })
}

/// For the calls that need no deployment.
async fn with_plugin<T, Work: Future<Output = Result<T>>>(
    workspace: &Workspace,
    events: &Events,
    work: impl FnOnce(Client) -> Work,
) -> Result<T> {
    let (log, audience) = (engine_service::serve(events.clone()).await?, events.clone());
    let (served, client) =
        start(workspace, &log.address, events, move |line| audience.say(Diagnostic::info(line))).await?;
    let result = work(client).await;
    served.shut_down().await;
    result.map_err(|error| error.context(format!("pulumi-language-{} failed", workspace.project.runtime)))
}

async fn attend(
    mut client: Client,
    process: Option<&Process>,
    request: rpc::RunRequest,
    session: &Session,
) -> Ending {
    let conduct = &session.gateway.conduct;
    let mut running = std::pin::pin!(call::reply(process, client.run(request)));
    let reply = tokio::select! {
        reply = &mut running => reply,
        () = session.monitor.halted() => {
            conduct.cut_off();
            match process {
                Some(process) => process.stop(STOP_GRACE).await,
                // It ends by itself once its next call is refused.
                None => _ = tokio::time::timeout(STOP_GRACE, running).await,
            }
            return Err(Fault::Stopped);
        }
    };
    let error = match reply {
        _ if conduct.is_cut_off() => return Err(Fault::Stopped),
        Ok(reply) if reply.error.is_empty() && !reply.bail => {
            return if conduct.has_stack_outputs() { Ok(()) } else { Err(ended_early("").into()) };
        }
        Ok(_) | Err(NoReply::Status(_)) if conduct.has_logged_error() => return Err(Fault::Stopped),
        Ok(reply) if reply.bail => ended_early(""),
        Ok(reply) => Error::new(reply.error),
        Err(NoReply::Status(status)) => error_of(status),
        Err(NoReply::Crashed(status)) => Error::new(format!("the language plugin crashed, with {status}"))
            .hint("see what it printed above, if anything"),
        Err(NoReply::Unreadable(cause)) => {
            Error::new(format!("the connection to the program was lost: {cause}"))
        }
    };
    Err(error.into())
}

fn run_request(
    workspace: &Workspace,
    Session { briefing, gateway, .. }: &Session,
) -> Result<rpc::RunRequest> {
    Ok(rpc::RunRequest {
        project: briefing.stack.project.clone(),
        stack: briefing.stack.name.clone(),
        organization: ORGANIZATION.into(),
        pwd: text_of(&workspace.folder),
        program: workspace.entry_text(),
        args: Vec::new(),
        config: briefing.config_texts(),
        config_secret_keys: briefing.secret_keys(),
        dry_run: briefing.preview,
        parallel: briefing.parallel_as_i32(),
        monitor_address: gateway.address().into(),
        info: program_info(workspace)?,
    })
}

fn program_info(workspace: &Workspace) -> Result<Option<rpc::ProgramInfo>> {
    let written = workspace.project.document.root.get("runtime").and_then(|runtime| runtime.get("options"));
    let options = serde_json::from_str(&written.map_or("{}".into(), |node| Data::from(node).to_json()));
    let options = json::decode_properties(
        options.map_err(|_| Error::new("the runtime's `options` must be a mapping"))?,
    )?;
    Ok(Some(rpc::ProgramInfo {
        root_directory: text_of(workspace.project.root()),
        program_directory: text_of(&workspace.folder),
        entry_point: workspace.entry_text(),
        options: Some(wire::encode(&options, Accepts::default())),
    }))
}

fn client(channel: Channel) -> Client {
    Client::new(channel).max_decoding_message_size(transport::MAX_MESSAGE)
}

fn error_of(status: Status) -> Error {
    Error::new(
        Some(status.message()).filter(|message| !message.is_empty()).unwrap_or(status.code().description()),
    )
}

fn text_of(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}
