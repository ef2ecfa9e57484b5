//! Python programs and their dynamic providers, with none of Pulumi's own binaries.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use purlin_core::program::{Fault, Monitor, Program};
use purlin_core::stack::ORGANIZATION;
use purlin_core::{Diagnostic, Error, Events, Result};
use purlin_proto::process::{Launch, Pipes, Relay};
use serde_json::json;

use crate::Setup;
use crate::monitor::Gateway;

pub const DYNAMIC_PACKAGE: &str = "pulumi-python";

const BOOTSTRAP: &str = include_str!("bootstrap.py");
const EXIT_REPORTED: i32 = 32;
const EXIT_NO_SDK: i32 = 97;
const EXIT_COMPLETE: i32 = 98;

/// How long an interrupted program gets to clean up.
const STOP_GRACE: Duration = Duration::from_secs(5);

pub struct Python {
    pub setup: Setup,
    pub preview: bool,
    pub events: Events,
}

impl Python {
    async fn check_types(&self, interpreter: Launch) -> Result<()> {
        let Some(checker) = self.setup.project.runtime_text("typechecker")? else { return Ok(()) };
        if !["mypy", "pyright"].contains(&checker) {
            return Err(Error::new(format!("`{checker}` is not a type checker")).hint("use mypy or pyright"));
        }
        let output = interpreter.args(["-m", checker, "."]).output(&[]).await?;
        if !output.status.success() {
            let printed =
                String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).trim_end().to_owned();
            return Err(Error::new(format!("{checker} failed:\n{printed}"))
                .hint("correct the program, or remove the `typechecker` option"));
        }
        Ok(())
    }

    fn command(&self, interpreter: Launch, address: &str) -> Launch {
        let Setup { project, stack, parallel, entry, .. } = &self.setup;
        let request = json!({
            "entry": entry.as_ref().map_or(".".into(), |entry| entry.to_string_lossy()),
            "settings": {
                "monitor": address,
                "engine": address,
                "organization": ORGANIZATION,
                "project": stack.project,
                "stack": stack.name,
                "root_directory": project.root().to_string_lossy(),
                "parallel": parallel,
                "dry_run": self.preview,
            },
        });
        interpreter.args(["-u", "-c", BOOTSTRAP, &request.to_string()])
    }
}

#[async_trait]
impl Program for Python {
    async fn run(&self, monitor: Arc<dyn Monitor>) -> Result<(), Fault> {
        if self.setup.entry.is_none() && !self.setup.folder.join("__main__.py").is_file() {
            let error = Error::new(format!("there is no __main__.py in {}", self.setup.folder.display()));
            return Err(error.hint("write the program there, or point `main` in Pulumi.yaml at it").into());
        }
        let interpreter = interpreter(&self.setup)?;
        tokio::select! {
            checked = self.check_types(interpreter.clone()) => checked?,
            () = monitor.halted() => return Err(Fault::Stopped),
        }
        let gateway = Gateway::open(&self.setup, self.preview, monitor.clone(), self.events.clone()).await?;
        let (process, Pipes { stdout, stderr, .. }) =
            self.command(interpreter.clone(), gateway.address()).spawn()?;
        let mut relay = Relay::default();
        let (events, conduct) = (self.events.clone(), gateway.conduct.clone());
        relay.add(stdout, move |line| events.say(Diagnostic::info(line)));
        let events = self.events.clone();
        // What a program complains of once it is being stopped is only the echo of that.
        relay.add(stderr, move |line| {
            if !conduct.is_cut_off() {
                events.say(Diagnostic::info(line));
            }
        });

        let status = tokio::select! {
            status = process.exit() => status?,
            () = monitor.halted() => {
                gateway.conduct.cut_off();
                process.stop(STOP_GRACE).await;
                relay.drain().await;
                return Err(Fault::Stopped);
            }
        };
        relay.drain().await;
        // A tunnel that the program opened may still be needed for the deletes.
        process.release();
        match status.code() {
            _ if gateway.conduct.is_cut_off() => Err(Fault::Stopped),
            Some(EXIT_COMPLETE) => Ok(()),
            Some(EXIT_REPORTED) if gateway.conduct.has_logged_error() => Err(Fault::Stopped),
            Some(EXIT_NO_SDK) => {
                let python = interpreter.program.display();
                let error = Error::new(format!("{python} does not have the `pulumi` package"));
                Err(error.hint(format!("run `{python} -m pip install pulumi`, or name a `virtualenv` in the runtime's options")).into())
            }
            _ => Err(Error::new(format!("the program ended before it was done, with {status}"))
                .hint("see what it printed above, if anything")
                .into()),
        }
    }
}

pub fn dynamic_provider(setup: &Setup) -> Result<Launch> {
    Ok(interpreter(setup)?.args(["-u", "-m", "pulumi.dynamic"]))
}

/// The project's interpreter, with the variables that the SDK reads.
fn interpreter(setup: &Setup) -> Result<Launch> {
    let Setup { project, stack, config, environment, .. } = setup;
    let search_path =
        || std::env::split_paths(environment.get("PATH").map_or("".as_ref(), |path| path.as_os_str()));
    let mut launch = match (project.runtime_text("virtualenv")?, project.runtime_text("toolchain")?) {
        (Some(folder), _) => {
            let folder = project.root().join(folder);
            let python = folder.join("bin/python");
            if !python.is_file() {
                let folder = folder.display();
                return Err(Error::new(format!(
                    "the virtual environment {folder} does not exist, or has no bin/python"
                ))
                .hint(format!(
                    "run `python3 -m venv {folder} && {folder}/bin/pip install -r requirements.txt`"
                )));
            }
            let path = std::env::join_paths([folder.join("bin")].into_iter().chain(search_path()))
                .map_err(|error| Error::new(error.to_string()))?;
            Launch::new(python, &setup.folder).env("VIRTUAL_ENV", folder).env("PATH", path)
        }
        (None, None | Some("pip" | "auto")) => {
            let chosen = environment.get("PULUMI_PYTHON_CMD").filter(|command| !command.is_empty());
            let names = chosen
                .map_or(vec!["python3".into(), "python".into()], |command| vec![PathBuf::from(command)]);
            let mut places = names.iter().flat_map(|name| match name.components().count() {
                1 => search_path().map(|folder| folder.join(name)).collect(),
                _ => vec![setup.folder.join(name)],
            });
            let python = places.find(|path| path.is_file()).ok_or_else(|| {
                Error::new(format!("the Python runtime is missing: {} was not found", names[0].display()))
                    .hint("install Python 3, or set PULUMI_PYTHON_CMD to an interpreter")
            })?;
            Launch::new(python, &setup.folder)
        }
        (None, Some(toolchain)) => {
            return Err(Error::new(format!("purlin does not drive the `{toolchain}` toolchain")).hint(
                "let it make its environment, and name that folder in the runtime's `virtualenv` option",
            ));
        }
    };
    let texts: serde_json::Map<_, _> =
        config.iter().map(|(key, setting)| (key.clone(), setting.text.as_str().into())).collect();
    let secret_keys: Vec<_> =
        config.iter().filter(|(_, setting)| setting.secret).map(|(key, _)| key).collect();
    launch = launch
        .env("PULUMI_CONFIG", json!(texts).to_string())
        .env("PULUMI_CONFIG_SECRET_KEYS", json!(secret_keys).to_string());
    Ok(launch
        .env("PULUMI_PROJECT", &stack.project)
        .env("PULUMI_STACK", &stack.name)
        .env("PULUMI_ORGANIZATION", ORGANIZATION))
}
