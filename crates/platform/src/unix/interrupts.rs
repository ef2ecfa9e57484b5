use std::io::Result;

use rustix::process::{Signal, getpid, kill_process};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use tokio::signal::unix::{self, SignalKind, signal};

use super::prompt::leave_to_caller;

pub struct Listener {
    interrupt: unix::Signal,
    terminate: unix::Signal,
    hang_up: Option<unix::Signal>,
}

impl Listener {
    pub fn new() -> Result<Self> {
        let (interrupt, terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        leave_to_caller(&[SIGINT, SIGTERM])?;
        Ok(Self { interrupt, terminate, hang_up: None })
    }

    /// The loss of the terminal counts too.
    pub fn with_hang_up(self) -> Result<Self> {
        let hang_up = Some(signal(SignalKind::hangup())?);
        leave_to_caller(&[SIGHUP])?;
        Ok(Self { hang_up, ..self })
    }

    pub async fn next(&mut self) {
        tokio::select! {
            _ = self.interrupt.recv() => {}
            _ = self.terminate.recv() => {}
            Some(()) = async { self.hang_up.as_mut()?.recv().await } => {}
        }
    }
}

pub fn raise_for_each(requests: impl Iterator<Item = ()>) {
    // Two signals of one kind in quick succession would arrive as one.
    for ((), kind) in requests.zip([Signal::TERM, Signal::HUP]) {
        _ = kill_process(getpid(), kind);
    }
}
