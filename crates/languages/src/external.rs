//! A program in another process, from its start until the engine has no more use for it.

use std::process::ExitStatus;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use purlin_core::program::{AliasSyntax, Fault, Monitor, Program, ProgramContext};
use purlin_core::{Diagnostic, Error, Events, Result, err, lock};
use purlin_launch::{Codebase, Language, Setup, go, node, python, rust, with_config};
use purlin_monitor::unopened::PlaceholderGuard;
use purlin_monitor::{MonitorServer, Progress};
use purlin_proto::process::{Launch, Pipes, Relay};
use purlin_proto::standby::{Service, Standby, Standbys};
use tokio::io::AsyncWriteExt;
use tokio::task::JoinHandle;

use crate::remote;

/// How long a program gets to clean up when it is interrupted or let go.
pub const STOP_GRACE: Duration = Duration::from_secs(5);
/// The exit code by which an SDK says that it has logged its error.
const EXIT_REPORTED: i32 = 32;

pub type RunResult = Result<(), Fault>;

pub struct External {
    setup: Setup,
    standbys: Standbys,
    events: Events,
    /// A program that is done, and stays to serve its hooks.
    awaiting_release: Mutex<Option<(Arc<Progress>, JoinHandle<RunResult>)>>,
}

impl External {
    pub fn new(setup: Setup, standbys: Standbys, events: Events) -> Self {
        Self { setup, standbys, events, awaiting_release: Mutex::default() }
    }

    /// Whether purlin patches the program's SDK to fail where it uses a secret that could not be decrypted.
    fn refuses_placeholders(&self) -> bool {
        let Setup { codebase, client, .. } = &self.setup;
        let language = codebase.language();
        client.is_none()
            && (language == Language::Python || language == Language::Node && node::takes_preloads(codebase))
    }
}

#[async_trait]
impl Program for External {
    async fn run(&self, monitor: Arc<dyn Monitor>) -> RunResult {
        let guard = PlaceholderGuard::new(monitor.clone(), self.refuses_placeholders());
        let server = MonitorServer::open(
            self.standbys.current.take_port(Service::Monitor)?,
            guard.clone(),
            self.events.clone(),
        )?;
        let progress = server.progress.clone();
        let (standbys, events) = (self.standbys.clone(), self.events.clone());
        let run = ProgramRun { context: monitor.context(), server, monitor, events, standbys };
        let setup = self.setup.clone();
        let mut task = tokio::spawn(async move { run.execute(&setup).await });
        tokio::select! {
            ended = &mut task => ended.map_err(|error| err!("internal error: {error}"))??,
            () = progress.awaits_release.cancelled() => *lock(&self.awaiting_release) = Some((progress.clone(), task)),
        }
        Ok(guard.check_complete(&self.setup.at_stake)?)
    }

    fn alias_syntax(&self) -> AliasSyntax {
        match self.setup.codebase.project.runtime.as_str() {
            "python" => AliasSyntax::Python,
            "nodejs" | "bun" => AliasSyntax::JavaScript,
            "rust" => AliasSyntax::Rust,
            "go" => AliasSyntax::Go,
            _ => AliasSyntax::Unknown,
        }
    }

    async fn release(&self) -> RunResult {
        let Some((progress, mut task)) = lock(&self.awaiting_release).take() else { return Ok(()) };
        progress.released.cancel();
        let ended = tokio::time::timeout(2 * STOP_GRACE, &mut task).await;
        task.abort();
        match ended {
            Ok(Ok(Err(Fault::Error(error)))) => Err(error.into()),
            _ => Ok(()),
        }
    }
}

/// One run of one program.
pub struct ProgramRun {
    pub context: ProgramContext,
    pub server: MonitorServer,
    pub monitor: Arc<dyn Monitor>,
    pub events: Events,
    standbys: Standbys,
}

impl ProgramRun {
    async fn execute(&self, Setup { codebase, client, runner, .. }: &Setup) -> RunResult {
        if let Some(address) = client {
            return remote::run_inline(address, codebase, self).await;
        }
        match codebase.language() {
            Language::Yaml => Err(Error::new("a YAML program has no command").into()),
            Language::Python => {
                let finding = runner.get_or_try_init(|| python::checked_interpreter(codebase));
                self.run_python(codebase, self.unless_halted(finding).await?).await
            }
            Language::Node => {
                let launch = node::program(codebase, &self.context, self.server.address());
                let launch = self.unless_halted(launch).await?;
                let next = match self.next_run()?.filter(|_| node::can_stand_by(codebase)) {
                    Some((context, address)) => Some(node::program(codebase, &context, &address).await?),
                    None => None,
                };
                self.check_exit(self.supervise(codebase, launch, next).await?)
            }
            Language::Go => {
                self.run_binary(codebase, runner.get_or_try_init(|| go::executable(codebase))).await
            }
            Language::Rust => {
                let build = || rust::executable(codebase, &self.events);
                self.run_binary(codebase, runner.get_or_try_init(build)).await
            }
            Language::Plugin => remote::run_in_plugin(codebase, self).await,
        }
    }

    /// The context and the monitor's address of the run that follows. One that is far off is a watch's next preview.
    fn next_run(&self) -> Result<Option<(ProgramContext, String)>> {
        let describe = |next: &Arc<Standby>| {
            let context = ProgramContext { preview: next.is_deferred(), ..self.context.clone() };
            Ok((context, next.address(Service::Monitor)?))
        };
        self.standbys.next.as_ref().map(describe).transpose()
    }

    async fn run_python(&self, codebase: &Codebase, interpreter: &Launch) -> RunResult {
        let launch = |context: &ProgramContext, address: &str| {
            python::program(codebase, interpreter.clone(), context, address)
        };
        let next = self.next_run()?.map(|(context, address)| launch(&context, &address));
        let status = self.supervise(codebase, launch(&self.context, self.server.address()), next).await?;
        let python = interpreter.program.display();
        match status.code() {
            Some(python::EXIT_COMPLETE) => Ok(()),
            Some(python::EXIT_NO_SDK) => Err(err!("{python} does not have the `pulumi` package")
                .hint(format!("list it among the project's requirements and run `purlin install`, or run `{python} -m pip install pulumi`"))
                .into()),
            _ => Err(ended_early(&format!(", with {status}")).into()),
        }
    }

    /// Does the work that comes before a program starts, such as compiling it, and gives up if the run halts.
    pub async fn unless_halted<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T, Fault> {
        tokio::select! {
            result = work => Ok(result?),
            () = self.monitor.halted() => Err(Fault::Stopped),
        }
    }

    /// Passes on what the program prints, until the engine stops it: its errors are then only noise.
    pub fn stderr_sink(&self) -> impl Fn(String) + Clone + use<> {
        let (events, progress) = (self.events.clone(), self.server.progress.clone());
        move |line| {
            if !progress.is_cut_off() {
                events.say(Diagnostic::info(line));
            }
        }
    }

    /// Runs the program to its end. An exit whose cause has been reported is `Fault::Stopped`.
    ///
    /// `next` is the same program's command for the run that follows.
    async fn supervise(
        &self,
        codebase: &Codebase,
        launch: Launch,
        next: Option<Launch>,
    ) -> Result<ExitStatus, Fault> {
        let launch = codebase.under_debugger(None, launch, &self.events)?;
        let (process, Pipes { stdout, stderr, stdin }) =
            match self.standbys.current.take(&standing_by(launch.clone(), self.context.preview)) {
                Some((process, mut pipes)) => {
                    _ = pipes.stdin.write_all(b"go").await;
                    (process, pipes)
                }
                None => launch.spawn()?,
            };
        drop(stdin);
        let (mut relay, events, progress) = (Relay::default(), self.events.clone(), &self.server.progress);
        relay.add(stdout, move |line| events.say(Diagnostic::info(line)));
        relay.add(stderr, self.stderr_sink());
        let preparing = async {
            if let Some((standby, launch)) = self.standbys.next.as_ref().zip(next) {
                if !standby.is_deferred() {
                    progress.has_loaded.cancelled().await;
                }
                standby.start(standing_by(launch, standby.is_deferred()), Launch::spawn);
            }
            std::future::pending().await
        };
        let status = tokio::select! {
            status = process.exit() => status?,
            never = preparing => never,
            () = self.monitor.halted() => {
                progress.cut_off();
                process.stop(STOP_GRACE).await;
                relay.drain().await;
                return Err(Fault::Stopped);
            }
        };
        relay.drain().await;
        // A tunnel that the program opened may still be needed for the deletes.
        process.release();
        let has_explained = status.code() == Some(EXIT_REPORTED) && progress.has_logged_error();
        if progress.is_cut_off() || has_explained { Err(Fault::Stopped) } else { Ok(status) }
    }

    /// Builds and runs a compiled program, which is told everything through variables.
    async fn run_binary(
        &self,
        codebase: &Codebase,
        build: impl Future<Output = Result<&Launch>>,
    ) -> RunResult {
        let (context, address) = (&self.context, self.server.address());
        let program = with_config(self.unless_halted(build).await?.clone(), context)
            .env("PULUMI_MONITOR", address)
            .env("PULUMI_ENGINE", address)
            .env("PULUMI_ROOT_DIRECTORY", codebase.project.root())
            .env("PULUMI_DRY_RUN", context.preview.to_string())
            .env("PULUMI_PARALLEL", context.parallel.to_string());
        self.check_exit(self.supervise(codebase, program, None).await?)
    }

    /// Exit code 0 alone is no proof that everything was registered, since any line can exit with it.
    fn check_exit(&self, status: ExitStatus) -> RunResult {
        let progress = &self.server.progress;
        match status.code() {
            Some(0) if progress.has_finished() => Ok(()),
            Some(1) if progress.has_logged_error() => Err(Fault::Stopped),
            _ => Err(ended_early(&format!(", with {status}")).into()),
        }
    }
}

/// Has a program's launcher load its libraries, and then wait until it reads something. A preview follows an edit.
fn standing_by(launch: Launch, is_preview: bool) -> Launch {
    launch.env("PURLIN_STANDBY", if is_preview { "edit" } else { "update" })
}

pub fn ended_early(how: &str) -> Error {
    err!("the program ended before it was done{how}")
        .hint("see what it printed above, if anything; a program must return, and not exit")
}
