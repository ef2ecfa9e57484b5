//! Child processes: programs, plugins and commands.
//!
//! Each gets a process group of its own, so that Ctrl-C reaches purlin alone and running steps can finish.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::sync::Mutex;
use std::time::Duration;

use purlin_core::{Error, Result, lock};
use purlin_platform::processes::{Group, Orphans};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::sync::watch;
use tokio::task::JoinHandle;

/// Longer lines are passed on in pieces.
const MAX_LINE: u64 = 16 << 20;
/// How long to wait for the rest of the output after an exit. A grandchild may hold the pipes for ever.
const DRAIN: Duration = Duration::from_millis(500);

/// How to start a process. The environment is added to purlin's own.
#[derive(Clone, Default, PartialEq)]
pub struct Launch {
    pub program: PathBuf,
    pub args: Vec<OsString>,
    pub env: Vec<(OsString, OsString)>,
    pub dir: PathBuf,
}

impl Launch {
    pub fn new(program: impl Into<PathBuf>, dir: impl Into<PathBuf>) -> Self {
        Self { program: program.into(), dir: dir.into(), ..Self::default() }
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    pub fn env(mut self, key: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.env.push((key.into(), value.into()));
        self
    }

    /// Standard input is a pipe, which is closed when the `Pipes` let go of it.
    pub fn spawn(&self) -> Result<(Process, Pipes)> {
        self.spawn_group(Orphans::Killed)
    }

    pub fn spawn_plugin(&self) -> Result<(Process, Pipes)> {
        self.spawn_group(Orphans::KilledSoon)
    }

    fn spawn_group(&self, orphans: Orphans) -> Result<(Process, Pipes)> {
        let mut command = Command::new(&self.program);
        command.args(&self.args).envs(self.env.iter().cloned()).current_dir(&self.dir);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let (mut child, group) = Group::spawn(&mut command, orphans).map_err(|error| {
            let hint = (error.kind() == std::io::ErrorKind::ArgumentListTooLong).then(|| {
                "the stack's settings, or other variables, are larger than the system allows; put large values in files".into()
            });
            Error::from(error).context(format!("cannot start {}", self.program.display())).maybe_hint(hint)
        })?;
        let (Some(stdin), Some(stdout), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(Error::new("a new process has no pipes"));
        };
        Ok((Process::watch(child, group), Pipes { stdin, stdout, stderr }))
    }

    /// Runs to the end with `input`, and returns all that it printed.
    pub async fn output(&self, input: &[u8]) -> Result<std::process::Output> {
        let (process, Pipes { mut stdin, mut stdout, mut stderr }) = self.spawn()?;
        let (mut out, mut err) = (Vec::new(), Vec::new());
        // A process need not read its input, so a broken pipe is no failure.
        let feed = async move { _ = stdin.write_all(input).await };
        let pump =
            async { _ = tokio::join!(feed, stdout.read_to_end(&mut out), stderr.read_to_end(&mut err)) };
        let overdue = async {
            _ = process.exit().await;
            tokio::time::sleep(DRAIN).await;
        };
        tokio::select! {
            () = pump => {}
            () = overdue => {}
        }
        let status = process.exit().await?;
        process.release();
        Ok(std::process::Output { status, stdout: out, stderr: err })
    }
}

pub struct Pipes {
    pub stdin: ChildStdin,
    pub stdout: ChildStdout,
    pub stderr: ChildStderr,
}

/// Dropping it kills its whole group.
pub struct Process {
    group: Mutex<Group>,
    status: watch::Receiver<Option<ExitStatus>>,
}

impl Process {
    fn watch(mut child: Child, group: Group) -> Self {
        let (report, status) = watch::channel(None);
        tokio::spawn(async move { report.send(child.wait().await.ok()) });
        Self { group: Mutex::new(group), status }
    }

    pub async fn exit(&self) -> Result<ExitStatus> {
        let status = self.status.clone().wait_for(Option::is_some).await.ok().and_then(|status| *status);
        status.ok_or_else(|| Error::new("cannot wait for a child process"))
    }

    pub fn has_ended(&self) -> bool {
        self.status.borrow().is_some()
    }

    /// Interrupts it, and kills it if it has not ended in time.
    pub async fn stop(&self, grace: Duration) {
        lock(&self.group).interrupt();
        if tokio::time::timeout(grace, self.exit()).await.is_err() {
            self.kill().await;
        }
    }

    pub async fn kill(&self) {
        lock(&self.group).kill();
        _ = self.exit().await;
    }

    /// Lets whatever it started in the background live on.
    pub fn release(&self) {
        lock(&self.group).release();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        lock(&self.group).kill();
    }
}

/// Passes on what processes print, line by line.
#[derive(Default)]
pub struct Relay(Vec<JoinHandle<()>>);

impl Relay {
    pub fn add(
        &mut self,
        pipe: impl AsyncRead + Send + Unpin + 'static,
        pass_on: impl Fn(String) + Send + 'static,
    ) {
        self.0.push(tokio::spawn(async move {
            let (mut reader, mut line) = (BufReader::new(pipe), Vec::new());
            while let Ok(1..) = (&mut reader).take(MAX_LINE).read_until(b'\n', &mut line).await {
                pass_on(String::from_utf8_lossy(&line).trim_end_matches(['\r', '\n']).to_owned());
                line.clear();
            }
        }));
    }

    /// Waits for the last lines of processes that have ended.
    pub async fn drain(self) {
        let deadline = tokio::time::Instant::now() + DRAIN;
        for mut task in self.0 {
            if tokio::time::timeout_at(deadline, &mut task).await.is_err() {
                task.abort();
            }
        }
    }
}
