use std::io::Result;
use std::os::windows::io::AsRawHandle;
use std::process::{Child, Command, ExitStatus};

use super::group::Group;
use super::interrupts::Listener;
use crate::processes::Orphans;

pub struct Signal;

pub struct StandIn(Group);

impl StandIn {
    /// `on_signal` is called on another thread. Drop the result once the child has ended.
    pub fn spawn(
        command: &mut Command,
        on_signal: impl Fn(Signal) + Send + 'static,
    ) -> Result<(Child, Self)> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let mut listener = runtime.block_on(async { Listener::new() })?;
        let mut child = command.spawn()?;
        let group = Group::around(child.as_raw_handle(), child.id(), Orphans::Killed);
        let group = group.inspect_err(|_| _ = child.kill())?;
        std::thread::spawn(move || {
            loop {
                runtime.block_on(listener.next());
                on_signal(Signal);
            }
        });
        Ok((child, Self(group)))
    }

    /// The console has sent it to the command too.
    pub fn pass_on(&self, _: Signal) {}
}

impl Drop for StandIn {
    fn drop(&mut self) {
        self.0.release();
    }
}

/// Cutting a code down to a byte could turn a failure into a success.
pub fn exit_code(status: ExitStatus) -> u8 {
    status.code().and_then(|code| code.try_into().ok()).unwrap_or(1)
}
