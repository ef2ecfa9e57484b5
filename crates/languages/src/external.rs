//! A program in another process, from its start until the engine has no more use for it.

use std::process::ExitStatus;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use purlin_core::program::{Briefing, Fault, Monitor, Program};
use purlin_core::stack::ORGANIZATION;
use purlin_core::{Diagnostic, Error, Events, Record, lock};
use purlin_proto::process::{Launch, Pipes, Relay};
use serde_json::json;
use tokio::task::JoinHandle;

use crate::Workspace;
use crate::monitor::{Conduct, Gateway};
use crate::unopened::PlaceholderGuard;

/// How long a program gets to clean up when it is interrupted or let go.
pub const STOP_GRACE: Duration = Duration::from_secs(5);
/// With this, an SDK says that it has logged its error.
pub const EXIT_REPORTED: i32 = 32;

pub type Ending = Result<(), Fault>;

#[async_trait]
pub trait Runner: Send + Sync {
    async fn run(&self, workspace: &Workspace, session: &Session) -> Ending;

    /// Whether it makes a program fail where that uses a secret of another stack which could not be decrypted.
    fn refuses_placeholders(&self, _workspace: &Workspace) -> bool {
        false
    }
}

pub struct External {
    runner: Arc<dyn Runner>,
    workspace: Workspace,
    at_stake: Arc<[Arc<Record>]>,
    events: Events,
    /// A program that is done, and stays to serve its hooks.
    lingering: Mutex<Option<(Arc<Conduct>, JoinHandle<Ending>)>>,
}

impl External {
    pub fn new(
        runner: Arc<dyn Runner>,
        workspace: Workspace,
        at_stake: Arc<[Arc<Record>]>,
        events: Events,
    ) -> Self {
        Self { runner, workspace, at_stake, events, lingering: Mutex::default() }
    }
}

#[async_trait]
impl Program for External {
    async fn run(&self, monitor: Arc<dyn Monitor>) -> Ending {
        let guard = PlaceholderGuard::new(monitor.clone(), self.runner.refuses_placeholders(&self.workspace));
        let gateway = Gateway::open(guard.clone(), self.events.clone()).await?;
        let conduct = gateway.conduct.clone();
        let session = Session { briefing: monitor.briefing(), gateway, monitor, events: self.events.clone() };
        let (runner, workspace) = (self.runner.clone(), self.workspace.clone());
        let mut task = tokio::spawn(async move { runner.run(&workspace, &session).await });
        tokio::select! {
            ended = &mut task => ended.map_err(|error| Error::new(format!("internal error: {error}")))??,
            () = conduct.lingers.cancelled() => *lock(&self.lingering) = Some((conduct.clone(), task)),
        }
        Ok(guard.conclude(&self.at_stake)?)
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
    pub async fn supervise(&self, launch: Launch) -> Result<ExitStatus, Fault> {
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
    pub async fn run_binary(&self, workspace: &Workspace, launch: Launch) -> Ending {
        let (briefing, address) = (&self.briefing, self.gateway.address());
        let program = with_config(launch, briefing)
            .env("PULUMI_MONITOR", address)
            .env("PULUMI_ENGINE", address)
            .env("PULUMI_ROOT_DIRECTORY", workspace.project.root())
            .env("PULUMI_DRY_RUN", briefing.preview.to_string())
            .env("PULUMI_PARALLEL", briefing.parallel.to_string());
        self.judge(self.supervise(program).await?)
    }

    /// Exit code 0 alone is no proof that everything was registered, since any line can exit with it.
    pub fn judge(&self, status: ExitStatus) -> Ending {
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

/// The variables that every SDK reads.
pub fn with_config(launch: Launch, briefing: &Briefing) -> Launch {
    launch
        .env("PULUMI_CONFIG", json!(briefing.config_texts()).to_string())
        .env("PULUMI_CONFIG_SECRET_KEYS", json!(briefing.secret_keys()).to_string())
        .env("PULUMI_PROJECT", &briefing.stack.project)
        .env("PULUMI_STACK", &briefing.stack.name)
        .env("PULUMI_ORGANIZATION", ORGANIZATION)
}
