use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use super::programs::SHELL;

/// A shell that runs a command if purlin dies while this is held. A machine with no shell goes without.
pub struct CleanupShell(Option<Child>);

impl CleanupShell {
    /// The command finds `argument` in `$0`.
    pub fn new(command: &str, argument: &OsStr) -> Self {
        let mut shell = Command::new(SHELL);
        shell.arg("-c").arg(format!("trap '' INT TERM HUP; read -r _ || {command}")).arg(argument);
        shell.env_clear().env("PATH", "/usr/bin:/bin").current_dir("/").process_group(0);
        Self(shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok())
    }
}

impl Drop for CleanupShell {
    fn drop(&mut self) {
        if let Some(shell) = &mut self.0 {
            _ = shell.kill().and_then(|()| shell.wait());
        }
    }
}
