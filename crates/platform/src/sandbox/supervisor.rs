//! Keeps a run from Unix sockets outside its sandbox where Landlock cannot, which is before its version 9.
//!
//! seccomp holds up each `connect`, and a thread of the run makes the call instead. It uses its own copy of the
//! address, which the caller cannot change after the check. It is in the same sandbox, so Landlock judges the rest.

use std::io::{Error, ErrorKind, Result};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::sync::{Arc, mpsc};

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::process::{
    DumpableBehavior, Pid, PidfdFlags, PidfdGetfdFlags, getpid, pidfd_getfd, pidfd_open, set_child_subreaper,
    set_dumpable_behavior,
};

use super::{on_new_thread, system_calls};

const UNIX_FAMILY: [u8; 2] = (libc::AF_UNIX as u16).to_ne_bytes();
const YAMA: &str = "/proc/sys/kernel/yama/ptrace_scope";
/// At this level a process may look into its descendants only, and above it into none.
const DESCENDANTS_ONLY: u8 = 1;

pub fn is_available() -> bool {
    on_new_thread(hold_up_connects).is_ok_and(|listener| listener.is_some())
}

/// Covers the calling thread and all that it starts. Where the system does not allow it, nothing is done.
pub fn start(allows_abstract: bool) -> Result<()> {
    // It starts first so that its own calls are not held up.
    let (sender, receiver) = mpsc::channel();
    std::thread::Builder::new()
        .spawn(move || receiver.recv().map(|listener| serve(listener, allows_abstract)))?;
    let Some(listener) = hold_up_connects()? else { return Ok(()) };
    system_calls::refuse_ways_around_connect()?;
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
fn hold_up_connects() -> Result<Option<OwnedFd>> {
    if yama_level()? > DESCENDANTS_ONLY {
        return Ok(None);
    }
    let attempt = || {
        let own = pidfd_open(getpid(), PidfdFlags::empty())?;
        pidfd_getfd(&own, own.as_raw_fd(), PidfdGetfdFlags::empty())?;
        read_memory(getpid().as_raw_pid(), UNIX_FAMILY.as_ptr() as u64, UNIX_FAMILY.len())?;
        rustix::thread::set_no_new_privs(true)?;
        install_filter()
    };
    match attempt() {
        Ok(listener) => Ok(Some(listener)),
        Err(error) if matches!(error.raw_os_error(), Some(libc::EPERM | libc::ENOSYS | libc::EBUSY)) => {
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

fn serve(listener: OwnedFd, allows_abstract: bool) {
    let listener = Arc::new(listener);
    loop {
        let call = match receive(&listener) {
            Ok(call) => call,
            // The caller was interrupted, or this thread was.
            Err(error) if matches!(error.raw_os_error(), Some(libc::ENOENT | libc::EINTR)) => continue,
            // Once the listener is closed, every call fails.
            Err(_) => return,
        };
        // A call may block for minutes.
        let shared = listener.clone();
        let work = move || answer(&shared, call.id, connect_for(&call, allows_abstract));
        if let Err(error) = std::thread::Builder::new().spawn(work) {
            answer(&listener, call.id, Err(error));
        }
    }
}

fn connect_for(call: &libc::seccomp_notif, allows_abstract: bool) -> Result<()> {
    let [number, pointer, length, ..] = call.data.args;
    let length = length as libc::socklen_t as usize;
    if length > size_of::<libc::sockaddr_storage>() {
        return Err(Errno::INVAL.into());
    }
    let process = pidfd_open(process_of(call.pid)?, PidfdFlags::empty())?;
    let socket = pidfd_getfd(process, number as i32, PidfdGetfdFlags::empty())?;
    let address = read_memory(call.pid as i32, pointer, length)?;
    match address.strip_prefix(&UNIX_FAMILY) {
        Some([0, ..]) if !allows_abstract => Err(Errno::PERM.into()),
        Some(path @ [1..=u8::MAX, ..]) => {
            let path = path.split(|byte| *byte == 0).next().unwrap_or_default();
            connect_to_file(&socket, call.pid, path)
        }
        _ => connect(&socket, &address),
    }
}

fn process_of(thread: u32) -> Result<Pid> {
    let status = std::fs::read(format!("/proc/{thread}/status"))?;
    let status = String::from_utf8_lossy(&status);
    let number = status.lines().find_map(|line| line.strip_prefix("Tgid:")?.trim().parse().ok());
    Ok(number.and_then(Pid::from_raw).ok_or(Errno::SRCH)?)
}

/// The path is resolved once, so a link that changes afterwards leads nowhere else.
fn connect_to_file(socket: &OwnedFd, thread: u32, path: &[u8]) -> Result<()> {
    let flags = OFlags::PATH | OFlags::CLOEXEC;
    let folder = rustix::fs::open(format!("/proc/{thread}/cwd"), flags, Mode::empty())?;
    let file = rustix::fs::openat(folder, path, flags, Mode::empty())?;
    let resolved = format!("/proc/self/fd/{}", file.as_raw_fd());
    // No socket can be opened, but Landlock first says whether it may be written.
    match rustix::fs::open(&resolved, OFlags::WRONLY | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty()) {
        Ok(_) | Err(Errno::NXIO) => connect(socket, &[&UNIX_FAMILY, resolved.as_bytes()].concat()),
        Err(error) => Err(error.into()),
    }
}

fn checked(result: i64) -> Result<i64> {
    if result < 0 { Err(Error::last_os_error()) } else { Ok(result) }
}

/// seccompiler has no action that notifies.
#[allow(unsafe_code)]
fn install_filter() -> Result<OwnedFd> {
    // The calls of the x32 interface have numbers of their own, from here on.
    const X32: u32 = 0x4000_0000;
    let step =
        |code: u32, k: u32, skipped: u8| libc::sock_filter { code: code as u16, jt: 0, jf: skipped, k };
    let mut steps = [
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JGE, X32, 1),
        step(libc::BPF_RET, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32, 0),
        step(libc::BPF_JMP | libc::BPF_JEQ, libc::SYS_connect as u32, 1),
        step(libc::BPF_RET, libc::SECCOMP_RET_USER_NOTIF, 0),
        step(libc::BPF_RET, libc::SECCOMP_RET_ALLOW, 0),
    ];
    let program = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    // A signal must not restart a call that is being made for its caller.
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    // SAFETY: the program outlives the call, which returns a descriptor that nothing else owns.
    unsafe {
        let listener =
            libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program);
        Ok(OwnedFd::from_raw_fd(checked(listener)? as i32))
    }
}

#[allow(unsafe_code)]
fn receive(listener: &OwnedFd) -> Result<libc::seccomp_notif> {
    // SAFETY: the structure has only numbers, and is the one that the request fills in.
    unsafe {
        let mut call: libc::seccomp_notif = std::mem::zeroed();
        checked(libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut call).into())?;
        Ok(call)
    }
}

#[allow(unsafe_code)]
fn answer(listener: &OwnedFd, id: u64, result: Result<()>) {
    let error = result.err().map_or(0, |error| -error.raw_os_error().unwrap_or(libc::EPERM));
    let mut response = libc::seccomp_notif_resp { id, val: 0, error, flags: 0 };
    // SAFETY: the structure is the one that the request reads. It fails only if the caller is gone.
    unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw mut response) };
}

#[allow(unsafe_code)]
fn read_memory(thread: i32, pointer: u64, length: usize) -> Result<Vec<u8>> {
    let mut bytes = vec![0_u8; length];
    let local = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: length };
    let remote = libc::iovec { iov_base: pointer as *mut _, iov_len: length };
    // SAFETY: the kernel writes at most `length` bytes, and checks the other pointer itself.
    let read = unsafe { libc::process_vm_readv(thread, &raw const local, 1, &raw const remote, 1, 0) };
    if checked(read as i64)? as usize == length { Ok(bytes) } else { Err(Errno::FAULT.into()) }
}

#[allow(unsafe_code)]
fn connect(socket: &OwnedFd, address: &[u8]) -> Result<()> {
    // SAFETY: the kernel copies no more than the length that it is given.
    let result = unsafe { libc::connect(socket.as_raw_fd(), address.as_ptr().cast(), address.len() as _) };
    checked(result.into()).map(drop)
}
