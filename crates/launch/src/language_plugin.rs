//! Finds and starts `pulumi-language-NAME`, and makes the requests of Pulumi's language protocol.

use std::io::Write;
use std::path::{Path, PathBuf};

use purlin_config::Data;
use purlin_core::program::ProgramContext;
use purlin_core::provider::PluginSpec;
use purlin_core::stack::ORGANIZATION;
use purlin_core::{Context, Diagnostic, Error, Events, Result, err, json};
use purlin_platform::programs;
use purlin_proto::plugin::Served;
use purlin_proto::process::Launch;
use purlin_proto::rpc::language_runtime_client::LanguageRuntimeClient;
use purlin_proto::rpc::run_plugin_response::Output;
use purlin_proto::wire::{self, Accepts};
use purlin_proto::{engine_service, options, rpc, transport};
use tonic::transport::Channel;
use tonic::{Code, Status};

use crate::{Codebase, Machine};

pub type Client = LanguageRuntimeClient<Channel>;

/// Starts `purlin run-plugin`, which has the language plugin run the source and looks like any other plugin.
pub fn plugin(codebase: &Codebase) -> Result<Launch> {
    Ok(codebase.launch(std::env::current_exe()?).args(["run-plugin".as_ref(), codebase.folder.as_path()]))
}

pub async fn install(codebase: &Codebase, events: &Events) -> Result<()> {
    with_plugin(codebase, events, |mut client| async move {
        let (directory, info) = (text_of(&codebase.folder), program_info(codebase)?);
        let request = rpc::InstallDependenciesRequest { directory, info, is_plugin: codebase.is_plugin };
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

pub async fn required_plugins(codebase: &Codebase, events: &Events) -> Result<Vec<PluginSpec>> {
    with_plugin(codebase, events, |mut client| async move {
        let info = program_info(codebase)?;
        let request = rpc::GetRequiredPackagesRequest { info: info.clone() };
        let listed = match client.get_required_packages(request).await {
            Err(status) if status.code() == Code::Unimplemented => {
                let (project, pwd, program) =
                    (codebase.project.name.clone(), text_of(&codebase.folder), codebase.entry_text());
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
pub async fn serve_plugin(codebase: &Codebase, engine: &str) -> Result<()> {
    let to_stderr = |line: String| _ = writeln!(std::io::stderr(), "{line}");
    let (_served, mut client) = start(codebase, engine, &Events::new(drop), to_stderr).await?;
    let variables = codebase.machine.plugins.environment.iter();
    let request = rpc::RunPluginRequest {
        pwd: text_of(&std::env::current_dir()?),
        program: text_of(&codebase.folder),
        args: vec![engine.into()],
        env: variables.map(|(name, value)| format!("{name}={}", value.display())).collect(),
        info: program_info(codebase)?,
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
                return Err(err!("the plugin ended with exit code {code}"));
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

async fn find_or_download(Codebase { project, machine, .. }: &Codebase, events: &Events) -> Result<PathBuf> {
    if let Some(path) = find(&project.runtime, machine) {
        return Ok(path);
    }
    let (plugin, machine, events) = (plugin_for(&project.runtime), machine.clone(), events.clone());
    let hint = format!("put it on PATH, or run `purlin plugin install language {}`", plugin.name);
    if !machine.plugins.may_download() {
        return Err(err!("the language plugin {plugin} is missing").hint(hint));
    }
    let download =
        move || machine.download(&plugin, &events).map(|folder| folder.join(plugin.executable_name()));
    let downloaded = tokio::task::spawn_blocking(download).await.map_err(|error| err!("{error}"))?;
    downloaded.map_err(|error| error.hint(hint))
}

pub async fn start(
    codebase: &Codebase,
    engine: &str,
    events: &Events,
    on_line: impl Fn(String) + Clone + Send + 'static,
) -> Result<(Served, Client)> {
    let launch = codebase.launch(find_or_download(codebase, events).await?).args([engine]);
    let request = rpc::LanguageHandshakeRequest {
        engine_address: engine.into(),
        root_directory: Some(text_of(codebase.project.root())),
        program_directory: Some(text_of(&codebase.folder)),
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
    let timeout = codebase.machine.start_timeout;
    let starting = async { Served::start(launch.spawn_plugin()?, timeout, on_line, handshake).await };
    starting
        .await
        .with_context(|| format!("the language plugin {} failed to start", launch.program.display()))
        .map_err(|error| error.hint("see what it printed above, if anything, and reinstall it"))
}

/// Starts the language plugin for calls that need no deployment, and shuts it down afterwards.
async fn with_plugin<T, Work: Future<Output = Result<T>>>(
    codebase: &Codebase,
    events: &Events,
    work: impl FnOnce(Client) -> Work,
) -> Result<T> {
    let (log, sink) = (engine_service::serve(events.clone())?, events.clone());
    let (served, client) =
        start(codebase, &log.address, events, move |line| sink.say(Diagnostic::info(line))).await?;
    let result = work(client).await;
    served.shut_down().await;
    result.with_context(|| format!("pulumi-language-{} failed", codebase.project.runtime))
}

pub fn run_request(codebase: &Codebase, context: &ProgramContext, monitor: &str) -> Result<rpc::RunRequest> {
    Ok(rpc::RunRequest {
        project: context.stack.project.clone(),
        stack: context.stack.name.clone(),
        organization: ORGANIZATION.into(),
        pwd: text_of(&codebase.folder),
        program: codebase.entry_text(),
        args: Vec::new(),
        config: context.config_texts(),
        config_secret_keys: context.secret_keys(),
        dry_run: context.preview,
        parallel: context.parallel_as_i32(),
        monitor_address: monitor.into(),
        attach_debugger: codebase.machine.debugs(None),
        info: program_info(codebase)?,
    })
}

fn program_info(codebase: &Codebase) -> Result<Option<rpc::ProgramInfo>> {
    let written = codebase.project.document.root.get("runtime").and_then(|runtime| runtime.get("options"));
    let options = serde_json::from_str(&written.map_or("{}".into(), |node| Data::from(node).to_json()));
    let options = options.map_err(|_| Error::new("the runtime's `options` must be a mapping"))?;
    Ok(Some(rpc::ProgramInfo {
        root_directory: text_of(codebase.project.root()),
        program_directory: text_of(&codebase.folder),
        entry_point: codebase.entry_text(),
        options: Some(wire::encode(&json::decode_properties(options)?, Accepts::default())),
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
