//! Finds and starts `pulumi-language-NAME`, and makes the requests of Pulumi's language protocol.

use std::io::Write;
use std::path::{Path, PathBuf};

use purlin_config::Data;
use purlin_core::program::Briefing;
use purlin_core::provider::PluginSpec;
use purlin_core::stack::ORGANIZATION;
use purlin_core::{Diagnostic, Error, Events, Result, json};
use purlin_platform::programs;
use purlin_proto::plugin::Served;
use purlin_proto::process::Launch;
use purlin_proto::rpc::language_runtime_client::LanguageRuntimeClient;
use purlin_proto::rpc::run_plugin_response::Output;
use purlin_proto::wire::{self, Accepts};
use purlin_proto::{engine_service, options, rpc, transport};
use tonic::transport::Channel;
use tonic::{Code, Status};

use crate::{Machine, Workspace};

pub type Client = LanguageRuntimeClient<Channel>;

/// Starts `purlin run-plugin`, which has the language plugin run the source and looks like any other plugin.
pub fn plugin(workspace: &Workspace) -> Result<Launch> {
    Ok(workspace
        .machine
        .launch(std::env::current_exe()?, &workspace.folder)
        .args(["run-plugin".as_ref(), workspace.folder.as_path()]))
}

pub async fn install(workspace: &Workspace, events: &Events) -> Result<()> {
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
            for line in text.lines() {
                events.say(Diagnostic::info(line));
            }
        }
        Ok(())
    })
    .await
}

pub async fn required_plugins(workspace: &Workspace, events: &Events) -> Result<Vec<PluginSpec>> {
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
        let spec_of = |plugin: rpc::PluginDependency| {
            let choice = options::plugin_choice(plugin.version, plugin.server, plugin.checksums);
            PluginSpec::new(&plugin.name, choice)
        };
        Ok(providers.map(spec_of).collect())
    })
    .await
}

/// Runs a plugin from source through its language plugin, and passes on its output, which starts with its port.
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

pub async fn start(
    workspace: &Workspace,
    engine: &str,
    events: &Events,
    on_line: impl Fn(String) + Clone + Send + 'static,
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
    let handshake = move |channel| async move {
        let mut client = client(channel);
        match client.handshake(request).await {
            Err(status) if status.code() != Code::Unimplemented => {
                Err(error_of(status).context("its handshake failed"))
            }
            _ => Ok(client),
        }
    };
    Served::start(&launch, workspace.machine.start_timeout, on_line, handshake).await.map_err(|error| {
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
    let (log, sink) = (engine_service::serve(events.clone()).await?, events.clone());
    let (served, client) =
        start(workspace, &log.address, events, move |line| sink.say(Diagnostic::info(line))).await?;
    let result = work(client).await;
    served.shut_down().await;
    result.map_err(|error| error.context(format!("pulumi-language-{} failed", workspace.project.runtime)))
}

pub fn run_request(workspace: &Workspace, briefing: &Briefing, monitor: &str) -> Result<rpc::RunRequest> {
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
        monitor_address: monitor.into(),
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

pub fn client(channel: Channel) -> Client {
    Client::new(channel).max_decoding_message_size(transport::MAX_MESSAGE)
}

pub fn error_of(status: Status) -> Error {
    Error::new(if status.message().is_empty() { status.code().description() } else { status.message() })
}

fn text_of(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}
