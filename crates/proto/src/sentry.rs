//! Ends a process group when purlin dies, however it dies.
//!
//! The system's own signal for that reaches only a direct child, and only on Linux. A plugin behind a wrapper
//! script, or whatever a program has started, would live on.

use std::io::{PipeWriter, Write};
use std::process::Stdio;

use rustix::process::Pid;
use tokio::process::Command;

/// A line dismisses it. The pipe's end, with no line, means that purlin is gone.
const SCRIPT: &str = "trap '' INT TERM HUP; read -r _ || kill -s KILL 0";

/// A shell in the group, which reads from a pipe that only purlin has open.
pub struct Sentry(PipeWriter);

impl Sentry {
    /// `None` on a machine that has no shell.
    pub fn post(group: Pid) -> Option<Self> {
        let (reader, writer) = std::io::pipe().ok()?;
        let mut command = Command::new("/bin/sh");
        command.args(["-c", SCRIPT]).env_clear().current_dir("/").process_group(group.as_raw_nonzero().get());
        let mut shell = command.stdin(reader).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok()?;
        tokio::spawn(async move { shell.wait().await });
        Some(Self(writer))
    }

    pub fn dismiss(mut self) {
        _ = self.0.write_all(b"\n");
    }
}
