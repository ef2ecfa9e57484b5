use std::io::{IsTerminal, Result, stdin};
use std::sync::Mutex;

use purlin_core::lock;
use rustix::termios::{LocalModes, OptionalActions, Termios, tcgetattr, tcsetattr};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

use super::stand_in::is_ignored;
use crate::prompt::{Interrupted, interrupt};

static IS_WATCHING: Mutex<bool> = Mutex::new(false);
/// The signals that another part of the process handles.
static HANDLED: Mutex<Vec<i32>> = Mutex::new(Vec::new());

/// Passes signals on to the question that is being asked. A handler cannot be taken back, so between
/// questions this ends the process as the signal would have.
pub struct Watch;

impl Watch {
    pub fn start() -> Result<Self> {
        let mut is_watching = lock(&IS_WATCHING);
        if !*is_watching {
            let wanted = [SIGINT, SIGQUIT, SIGTERM, SIGHUP].into_iter().filter(|signal| !is_ignored(*signal));
            let mut signals = Signals::new(wanted)?;
            std::thread::Builder::new().spawn(move || signals.forever().for_each(on_signal))?;
            *is_watching = true;
        }
        Ok(Self)
    }
}

fn on_signal(signal: i32) {
    let is_fatal = match interrupt() {
        Interrupted::Question => false,
        // A terminal that closes ends the input, and then both the system and the shell send a hang-up.
        Interrupted::Again => signal != SIGHUP,
        Interrupted::Work => true,
    };
    if is_fatal && !lock(&HANDLED).contains(&signal) {
        _ = emulate_default_handler(signal);
    }
}

/// The caller handles these signals from now on. One that comes before a question must still call that question off.
pub(super) fn leave_to_caller(signals: &[i32]) -> Result<()> {
    lock(&HANDLED).extend(signals);
    if stdin().is_terminal() {
        Watch::start()?;
    }
    Ok(())
}

/// Keeps the terminal from showing what is typed, until it is dropped.
pub struct HiddenInput(Termios);

impl HiddenInput {
    pub fn start() -> Result<Self> {
        let before = tcgetattr(stdin())?;
        let mut hidden = before.clone();
        hidden.local_modes.remove(LocalModes::ECHO);
        tcsetattr(stdin(), OptionalActions::Flush, &hidden)?;
        Ok(Self(before))
    }
}

impl Drop for HiddenInput {
    /// Flushing keeps half a secret from reaching the shell.
    fn drop(&mut self) {
        _ = tcsetattr(stdin(), OptionalActions::Flush, &self.0);
    }
}
