//! Guards what Landlock cannot: addresses, who may call a run's plugins, files' modes, and on most kernels Unix sockets.
//!
//! seccomp holds up each such call, and a thread of the run makes it instead. It uses its own copy of the arguments,
//! which the caller cannot change after the check. It is in the same sandbox, so Landlock judges the rest.

mod accept;
mod call;
mod chmod;
mod connect;

use std::io::{Error, ErrorKind, Result};
use std::os::fd::OwnedFd;
use std::sync::{Arc, mpsc};

use rustix::process::{DumpableBehavior, getpid, set_child_subreaper, set_dumpable_behavior};

use self::call::{Answer, Call};
use super::{Guards, on_new_thread, system_calls};

const YAMA: &str = "/proc/sys/kernel/yama/ptrace_scope";
/// At this level a process may look into its descendants only, and above it into none.
const DESCENDANTS_ONLY: u8 = 1;
const FCHMODAT2: i64 = 452;

type Handler = fn(&Call, &Guards) -> Result<Answer>;
const HANDLERS: &[(i64, Handler)] = &[
    (libc::SYS_connect, connect::connect),
    (libc::SYS_accept, |call, _| accept::accept(call, 0)),
    (libc::SYS_accept4, |call, _| accept::accept(call, call.arguments[3] as i32)),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_chmod, chmod::chmod),
    (libc::SYS_fchmod, chmod::fchmod),
    (libc::SYS_fchmodat, |call, guards| chmod::fchmodat(call, guards, 0)),
    (FCHMODAT2, |call, guards| chmod::fchmodat(call, guards, call.arguments[3] as i32)),
];

pub fn is_available() -> bool {
    on_new_thread(hold_up_calls).is_ok_and(|listener| listener.is_some())
}

/// Covers the calling thread and all that it starts. Where the system does not allow it, nothing is done.
pub(in crate::sandbox) fn start(guards: Guards) -> Result<()> {
    // It starts first so that its own calls are not held up.
    let (sender, receiver) = mpsc::channel();
    std::thread::Builder::new().spawn(move || receiver.recv().map(|listener| serve(listener, guards)))?;
    let Some(listener) = hold_up_calls()? else { return Ok(()) };
    system_calls::refuse_ways_around_supervisor()?;
    // Otherwise a program could take the listener, and answer its own calls.
    set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    if yama_level()? == DESCENDANTS_ONLY {
        // What a command leaves in the background must stay a descendant.
        set_child_subreaper(Some(getpid()))?;
    }
    sender.send(listener).map_err(Error::other)
}

fn yama_level() -> Result<u8> {
    match fs_err::read_to_string(YAMA) {
        Ok(level) => level.trim().parse().map_err(Error::other),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(0),
        Err(error) => Err(error),
    }
}

/// `None` under Yama's higher levels, in a container that blocks the calls, and under another supervisor.
fn hold_up_calls() -> Result<Option<OwnedFd>> {
    if yama_level()? > DESCENDANTS_ONLY {
        return Ok(None);
    }
    match call::hold_up(HANDLERS.iter().map(|(number, _)| *number)) {
        Ok(listener) => Ok(Some(listener)),
        Err(error) if matches!(error.raw_os_error(), Some(libc::EPERM | libc::ENOSYS | libc::EBUSY)) => {
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

fn serve(listener: OwnedFd, guards: Guards) {
    let (listener, guards) = (Arc::new(listener), Arc::new(guards));
    loop {
        let call = match Call::receive(&listener) {
            Ok(call) => call,
            // The caller was interrupted, or this thread was.
            Err(error) if matches!(error.raw_os_error(), Some(libc::ENOENT | libc::EINTR)) => continue,
            // Once the listener is closed, every call fails.
            Err(_) => return,
        };
        let (shared, guards) = (listener.clone(), guards.clone());
        let work = move || {
            let handler = HANDLERS.iter().find(|(number, _)| *number == call.number);
            let unknown = || Err(ErrorKind::Unsupported.into());
            call.answer(&shared, handler.map_or_else(unknown, |(_, handle)| handle(&call, &guards)));
        };
        // A call may block for minutes.
        if let Err(error) = std::thread::Builder::new().spawn(work) {
            call.answer(&listener, Err(error));
        }
    }
}
