//! A program in another process, from its start until the engine has no more use for it.

use std::process::ExitStatus;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use purlin_core::program::{Briefing, Fault, Monitor, Program};
use purlin_core::{Diagnostic, Error, Events, lock};
use purlin_launch::{Language, Setup, Workspace, go, node, python, rust, with_config};
use purlin_monitor::unopened::PlaceholderGuard;
use purlin_monitor::{Conduct, Gateway};
use purlin_proto::process::{Launch, Pipes, Relay};
use tokio::task::JoinHandle;

use crate::remote;

/// How long a program gets to clean up when it is interrupted or let go.
pub const STOP_GRACE: Duration = Duration::from_secs(5);
/// With this, an SDK says that it has logged its error.
const EXIT_REPORTED: i32 = 32;

pub type Ending = Result<(), Fault>;

pub struct External {
    setup: Setup,
    events: Events,
    /// A program that is done, and stays to serve its hooks.
    lingering: Mutex<Option<(Arc<Conduct>, JoinHandle<Ending>)>>,
}

impl External {
    pub fn new(setup: Setup, events: Events) -> Self {
        Self { setup, events, lingering: Mutex::default() }
    }

    /// Whether purlin patches the program's SDK to fail where it uses a secret that could not be decrypted.
    fn refuses_placeholders(&self) -> bool {
        let Setup { workspace, client, .. } = &self.setup;
        let language = workspace.language();
        client.is_none()
            && (language == Language::Python || language == Language::Node && node::takes_preloads(workspace))
    }
}

#[async_trait]
impl Program for External {
    async fn run(&self, monitor: Arc<dyn Monitor>) -> Ending {
        let guard = PlaceholderGuard::new(monitor.clone(), self.refuses_placeholders());
        let gateway = Gateway::open(guard.clone(), self.events.clone()).await?;
        let conduct = gateway.conduct.clone();
        let session = Session { briefing: monitor.briefing(), gateway, monitor, events: self.events.clone() };
        let setup = self.setup.clone();
        let mut task = tokio::spawn(async move { session.run(&setup).await });
        tokio::select! {
            ended = &mut task => ended.map_err(|error| Error::new(format!("internal error: {error}")))??,
            () = conduct.lingers.cancelled() => *lock(&self.lingering) = Some((conduct.clone(), task)),
        }
        Ok(guard.conclude(&self.setup.at_stake)?)
    }

    async fn release(&self) -> Ending {
        let Some((conduct, mut task)) = lock(&self.lingering).take() else { return Ok(()) };
        conduct.released.cancel();
        let ended = tokio::time::timeout(2 * STOP_GRACE, &mut task).await;
        task.abort();
        match ended {
            Ok(Ok(Err(Fault::Error(error)))) => Err(error.into()),
            _ => Ok(()),
        }
    }
}

/// One run of one program.
pub struct Session {
    pub briefing: Briefing,
    pub gateway: Gateway,
    pub monitor: Arc<dyn Monitor>,
    pub events: Events,
}

impl Session {
    async fn run(&self, Setup { workspace, client, .. }: &Setup) -> Ending {
        if let Some(address) = client {
            return remote::run_inline(address, workspace, self).await;
        }
        match workspace.language() {
            Language::Yaml => Err(Error::new("a YAML program has no command").into()),
            Language::Python => self.run_python(workspace).await,
            Language::Node => {
                let starting = node::program(workspace, &self.briefing, self.gateway.address());
                let (launch, _preload) = self.unless_halted(starting).await?;
                self.judge(self.supervise(launch).await?)
            }
            Language::Go => self.run_binary(workspace, go::executable(workspace)).await,
            Language::Rust => self.run_binary(workspace, rust::executable(workspace, &self.events)).await,
            Language::Plugin => remote::run_in_plugin(workspace, self).await,
        }
    }

    async fn run_python(&self, workspace: &Workspace) -> Ending {
        let launch =
            self.unless_halted(python::program(workspace, &self.briefing, self.gateway.address())).await?;
        let python = launch.program.display().to_string();
        let status = self.supervise(launch).await?;
        match status.code() {
            Some(python::EXIT_COMPLETE) => Ok(()),
            Some(python::EXIT_NO_SDK) => Err(Error::new(format!("{python} does not have the `pulumi` package"))
                .hint(format!("list it among the project's requirements and run `purlin install`, or run `{python} -m pip install pulumi`"))
                .into()),
            _ => Err(ended_early(&format!(", with {status}")).into()),
        }
    }

    /// For the work before a program starts, such as compiling it.
    pub async fn unless_halted<T>(
        &self,
        work: impl Future<Output = purlin_core::Result<T>>,
    ) -> Result<T, Fault> {
        tokio::select! {
            result = work => Ok(result?),
            () = self.monitor.halted() => Err(Fault::Stopped),
        }
    }

    /// Passes on a line that the program printed, unless it is only the echo of being stopped.
    pub fn listener(&self) -> impl Fn(String) + Clone + use<> {
        let (events, conduct) = (self.events.clone(), self.gateway.conduct.clone());
        move |line| {
            if !conduct.is_cut_off() {
                events.say(Diagnostic::info(line));
            }
        }
    }

    /// Runs the program to its end. An exit that needs no further word is `Fault::Stopped`.
    async fn supervise(&self, launch: Launch) -> Result<ExitStatus, Fault> {
        let (process, Pipes { stdout, stderr, stdin }) = launch.spawn()?;
        drop(stdin);
        let (mut relay, events, conduct) = (Relay::default(), self.events.clone(), &self.gateway.conduct);
        relay.add(stdout, move |line| events.say(Diagnostic::info(line)));
        relay.add(stderr, self.listener());
        let status = tokio::select! {
            status = process.exit() => status?,
            () = self.monitor.halted() => {
                conduct.cut_off();
                process.stop(STOP_GRACE).await;
                relay.drain().await;
                return Err(Fault::Stopped);
            }
        };
        relay.drain().await;
        // A tunnel that the program opened may still be needed for the deletes.
        process.release();
        let has_explained = status.code() == Some(EXIT_REPORTED) && conduct.has_logged_error();
        if conduct.is_cut_off() || has_explained { Err(Fault::Stopped) } else { Ok(status) }
    }

    /// For a compiled program, which is told everything through variables.
    async fn run_binary(
        &self,
        workspace: &Workspace,
        build: impl Future<Output = purlin_core::Result<Launch>>,
    ) -> Ending {
        let (briefing, address) = (&self.briefing, self.gateway.address());
        let program = with_config(self.unless_halted(build).await?, briefing)
            .env("PULUMI_MONITOR", address)
            .env("PULUMI_ENGINE", address)
            .env("PULUMI_ROOT_DIRECTORY", workspace.project.root())
            .env("PULUMI_DRY_RUN", briefing.preview.to_string())
            .env("PULUMI_PARALLEL", briefing.parallel.to_string());
        self.judge(self.supervise(program).await?)
    }

    /// Exit code 0 alone is no proof that everything was registered, since any line can exit with it.
    fn judge(&self, status: ExitStatus) -> Ending {
        match status.success() {
            true if self.gateway.conduct.has_finished() => Ok(()),
            false if self.gateway.conduct.has_logged_error() && status.code() == Some(1) => {
                Err(Fault::Stopped)
            }
            _ => Err(ended_early(&format!(", with {status}")).into()),
        }
    }
}

pub fn ended_early(how: &str) -> Error {
    Error::new(format!("the program ended before it was done{how}"))
        .hint("see what it printed above, if anything; a program must return, and not exit")
}
