use std::io::Result;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};

use rustix::process::{Pid, kill_process, kill_process_group};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;

use super::cleanup_shell::CleanupShell;
use super::prompt::leave_to_caller;

const PASSED_ON: [i32; 6] = [SIGINT, SIGQUIT, SIGHUP, SIGTERM, SIGUSR1, SIGUSR2];
/// What a terminal sends to a whole process group.
const FOR_THE_GROUP: [i32; 3] = [SIGINT, SIGQUIT, SIGHUP];

pub struct Signal {
    number: i32,
    is_from_terminal: bool,
}

pub struct StandIn {
    pid: Pid,
    has_own_group: bool,
    _cleanup: CleanupShell,
}

impl StandIn {
    /// `on_signal` is called on another thread. Drop the result once the child has ended.
    pub fn spawn(
        command: &mut Command,
        on_signal: impl Fn(Signal) + Send + 'static,
    ) -> Result<(Child, Self)> {
        // A hang-up that is ignored, as under `nohup`, must stay so for the command.
        let wanted = PASSED_ON.into_iter().filter(|number| *number != SIGHUP || !is_ignored(SIGHUP));
        let mut signals = SignalsInfo::<WithOrigin>::new(wanted)?;
        leave_to_caller(&PASSED_ON)?;
        // In purlin's group it can use the terminal. In its own, a signal to purlin's group does not reach it twice.
        let has_own_group = std::fs::File::open("/dev/tty").is_err();
        if has_own_group {
            command.process_group(0);
        }
        let child = command.spawn()?;
        let cleanup = CleanupShell::new(r#"kill -s TERM "$0""#, child.id().to_string().as_ref());
        std::thread::spawn(move || {
            for origin in signals.forever() {
                let is_from_terminal = origin.process.is_none() && origin.signal != SIGHUP;
                on_signal(Signal { number: origin.signal, is_from_terminal });
            }
        });
        let pid = Pid::from_child(&child);
        Ok((child, Self { pid, has_own_group, _cleanup: cleanup }))
    }

    pub fn pass_on(&self, Signal { number, is_from_terminal }: Signal) {
        // The terminal has sent it to the command too, and Terraform takes a second one as an order to abort.
        if is_from_terminal && !self.has_own_group {
            return;
        }
        let is_for_group = self.has_own_group && FOR_THE_GROUP.contains(&number);
        let send = if is_for_group { kill_process_group } else { kill_process };
        _ = rustix::process::Signal::from_named_raw(number).map(|signal| send(self.pid, signal));
    }
}

#[allow(unsafe_code)]
pub(super) fn is_ignored(signal: i32) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only fills in the present one.
    unsafe {
        let mut present: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut present) == 0 && present.sa_sigaction == libc::SIG_IGN
    }
}

pub fn exit_code(status: ExitStatus) -> u8 {
    status.code().or(status.signal().map(|signal| 128 + signal)).map_or(1, |code| code as u8)
}
