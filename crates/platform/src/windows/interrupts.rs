use std::io::Result;
use std::sync::OnceLock;

use tokio::signal::windows::{CtrlBreak, CtrlC, CtrlClose, ctrl_break, ctrl_c, ctrl_close};
use tokio::sync::broadcast;

const MOST_RAISED: usize = 2;
/// What a shell on Unix reports of a process that was terminated.
const TERMINATED: i32 = 143;

/// Set by the first listener. A process cannot send a console event to itself alone.
static RAISED: OnceLock<broadcast::Sender<()>> = OnceLock::new();

pub struct Listener {
    interrupt: CtrlC,
    terminate: CtrlBreak,
    hang_up: Option<CtrlClose>,
    raised: broadcast::Receiver<()>,
}

impl Listener {
    pub fn new() -> Result<Self> {
        let raised = RAISED.get_or_init(|| broadcast::Sender::new(MOST_RAISED)).subscribe();
        Ok(Self { interrupt: ctrl_c()?, terminate: ctrl_break()?, hang_up: None, raised })
    }

    /// The closing of the console counts too. Windows ends the process a few seconds later.
    pub fn with_hang_up(self) -> Result<Self> {
        Ok(Self { hang_up: Some(ctrl_close()?), ..self })
    }

    pub async fn next(&mut self) {
        tokio::select! {
            _ = self.interrupt.recv() => {}
            _ = self.terminate.recv() => {}
            _ = self.raised.recv() => {}
            Some(()) = async { self.hang_up.as_mut()?.recv().await } => {}
        }
    }
}

pub(super) fn has_listener() -> bool {
    RAISED.get().is_some()
}

pub fn raise_for_each(requests: impl Iterator<Item = ()>) {
    for () in requests.take(MOST_RAISED) {
        match RAISED.get() {
            Some(listeners) => _ = listeners.send(()),
            None => std::process::exit(TERMINATED),
        }
    }
}
