use std::io::Result;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncRead;
use tokio::net::unix::pipe;
use tokio::process::{Child, Command};

use super::watchdog::Watchdog;
use crate::processes::Orphans;

pub struct Group {
    id: Option<Pid>,
    watchdog: Option<Watchdog>,
}

impl Group {
    pub fn spawn(command: &mut Command, orphans: Orphans) -> Result<(Child, Self)> {
        let leader = if orphans == Orphans::KilledSoon { Watchdog::lead() } else { None };
        let led = leader.as_ref().map(|watchdog| watchdog.group);
        let needs_watchdog = leader.is_none() && orphans != Orphans::LiveOn;
        command.process_group(Pid::as_raw(led));
        if needs_watchdog {
            die_with_parent(command);
        }
        let child = command.spawn()?;
        let child_id = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        // The watchdog joins before the child can be reaped, so that the group is sure to exist.
        let watchdog = if needs_watchdog { child_id.and_then(Watchdog::post) } else { leader };
        Ok((child, Self { id: led.or(child_id), watchdog }))
    }

    pub fn interrupt(&self) {
        self.signal(Signal::INT);
    }

    pub fn kill(&self) {
        self.signal(Signal::KILL);
    }

    /// Lets its members live on, whatever is called afterwards.
    pub fn release(&mut self) {
        self.id = None;
        if let Some(watchdog) = self.watchdog.take() {
            watchdog.dismiss();
        }
    }

    fn signal(&self, signal: Signal) {
        // The only failure is that nobody is left.
        if let Some(id) = self.id {
            _ = kill_process_group(id, signal);
        }
    }
}

#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn die_with_parent(command: &mut Command) {
    // SAFETY: the closure makes one system call, and neither allocates nor takes a lock.
    unsafe { command.pre_exec(|| Ok(rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?)) };
}

/// Without Linux's signal for the death of a parent, only the watchdog ends the child.
#[cfg(not(target_os = "linux"))]
fn die_with_parent(_: &mut Command) {}

/// The output does not end until the command has been dropped.
pub fn merge_output(command: &mut Command) -> Result<impl AsyncRead + Send + Unpin + use<>> {
    let (reader, writer) = std::io::pipe()?;
    command.stdout(writer.try_clone()?).stderr(writer);
    pipe::Receiver::from_owned_fd(reader.into())
}
