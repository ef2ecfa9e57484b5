//! Ends a process group when purlin dies, however it dies.
//!
//! The system's own signal for that reaches only a direct child, and only on Linux. A plugin behind a wrapper
//! script, or whatever a program has started, would live on.

use std::io::{PipeWriter, Write};
use std::process::Stdio;

use rustix::process::Pid;
use tokio::process::Command;

use super::programs::SHELL;

/// A line dismisses it. The pipe's end, with no line, means that purlin is gone.
const SCRIPT: &str = "trap '' INT TERM HUP; read -r _ || { [ $0 = 0 ] || sleep $0; kill -s KILL 0; }";
/// In seconds. A plugin that is killed in the middle of a write would leave a torn file.
const GRACE: &str = "0.3";

/// A shell in the group, which reads from a pipe that only purlin has open.
pub struct Watchdog {
    pipe: PipeWriter,
    pub group: Pid,
}

impl Watchdog {
    /// Joins a group, and ends it at once. `None` on a machine that has no shell.
    pub fn post(group: Pid) -> Option<Self> {
        Self::start(Some(group), "0")
    }

    /// Starts a group for a plugin to join, which gets a moment before its end.
    pub fn lead() -> Option<Self> {
        Self::start(None, GRACE)
    }

    fn start(group: Option<Pid>, grace: &str) -> Option<Self> {
        let (reader, writer) = std::io::pipe().ok()?;
        let mut command = Command::new(SHELL);
        command.args(["-c", SCRIPT, grace]).env_clear().current_dir("/").process_group(Pid::as_raw(group));
        let mut shell = command.stdin(reader).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok()?;
        let group = group.or(Pid::from_raw(shell.id()?.try_into().ok()?))?;
        tokio::spawn(async move { shell.wait().await });
        Some(Self { pipe: writer, group })
    }

    pub fn dismiss(mut self) {
        _ = self.pipe.write_all(b"\n");
    }
}
