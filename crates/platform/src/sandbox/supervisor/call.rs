//! A system call that seccomp holds up, and the way into its caller.

use std::io::{Error, Result};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, getpid, pidfd_getfd, pidfd_open};

/// No page is smaller, so a read that ends at a multiple of this stays within one.
const PAGE: u64 = 4096;

#[derive(Clone, Copy)]
pub struct Call {
    id: u64,
    thread: i32,
    pub number: i64,
    pub arguments: [u64; 6],
}

pub enum Answer {
    Done,
    /// The kernel makes the call. Its caller can change the arguments first, so this must not be what confines it.
    Continue,
    /// The call returns this as a new descriptor.
    File {
        file: OwnedFd,
        close_on_exec: bool,
    },
}

/// Holds up these calls of this thread and of all that it starts. It fails first if no caller could be looked into.
#[allow(unsafe_code)]
pub fn hold_up(numbers: impl Iterator<Item = i64>) -> Result<OwnedFd> {
    // The calls of the x32 interface have numbers of their own, from here on.
    const X32: u32 = 0x4000_0000;
    let own = pidfd_open(getpid(), PidfdFlags::empty())?;
    pidfd_getfd(&own, own.as_raw_fd(), PidfdGetfdFlags::empty())?;
    Call { id: 0, thread: getpid().as_raw_pid(), number: 0, arguments: [0; 6] }
        .read(b"?".as_ptr() as u64, 1)?;
    rustix::thread::set_no_new_privs(true)?;

    // seccompiler has no action that notifies.
    let step =
        |code: u32, k: u32, skipped: u8| libc::sock_filter { code: code as u16, jt: 0, jf: skipped, k };
    let mut steps = vec![
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JGE, X32, 1),
        step(libc::BPF_RET, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32, 0),
    ];
    for number in numbers {
        steps.push(step(libc::BPF_JMP | libc::BPF_JEQ, number as u32, 1));
        steps.push(step(libc::BPF_RET, libc::SECCOMP_RET_USER_NOTIF, 0));
    }
    steps.push(step(libc::BPF_RET, libc::SECCOMP_RET_ALLOW, 0));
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

impl Call {
    #[allow(unsafe_code)]
    pub fn receive(listener: &OwnedFd) -> Result<Self> {
        // SAFETY: the structure has only numbers, and is the one that the request fills in.
        let call = unsafe {
            let mut call: libc::seccomp_notif = std::mem::zeroed();
            checked(libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut call).into())?;
            call
        };
        Ok(Self {
            id: call.id,
            thread: call.pid as i32,
            number: call.data.nr.into(),
            arguments: call.data.args,
        })
    }

    #[allow(unsafe_code)]
    pub fn answer(&self, listener: &OwnedFd, answer: Result<Answer>) {
        let (error, flags) = match answer {
            Ok(Answer::Done) => (0, 0),
            Ok(Answer::Continue) => (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Ok(Answer::File { file, close_on_exec }) => match self.give(listener, &file, close_on_exec) {
                Ok(()) => return,
                Err(error) => return self.answer(listener, Err(error)),
            },
            Err(error) => (-error.raw_os_error().unwrap_or(libc::EPERM), 0),
        };
        let mut response = libc::seccomp_notif_resp { id: self.id, val: 0, error, flags };
        // SAFETY: the structure is the one that the request reads. It fails only if the caller is gone.
        unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw mut response) };
    }

    #[allow(unsafe_code)]
    fn give(&self, listener: &OwnedFd, file: &OwnedFd, close_on_exec: bool) -> Result<()> {
        let mut gift = libc::seccomp_notif_addfd {
            id: self.id,
            flags: libc::SECCOMP_ADDFD_FLAG_SEND as u32,
            srcfd: file.as_raw_fd() as u32,
            newfd: 0,
            newfd_flags: if close_on_exec { libc::O_CLOEXEC as u32 } else { 0 },
        };
        // SAFETY: the structure is the one that the request reads.
        let given =
            unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ADDFD, &raw mut gift) };
        checked(given.into()).map(drop)
    }

    /// A field of the calling thread's `/proc` status. It fails once that thread is gone.
    fn status(&self, field: &str) -> Result<String> {
        let status = std::fs::read(format!("/proc/{}/status", self.thread))?;
        let status = String::from_utf8_lossy(&status);
        let value = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
        Ok(value.ok_or(Errno::SRCH)?.trim().to_owned())
    }

    /// Whether a signal would have interrupted the call, had the kernel made it.
    pub fn is_signalled(&self) -> Result<bool> {
        let signals = |field| u64::from_str_radix(&self.status(field)?, 16).map_err(Error::other);
        Ok((signals("SigPnd")? | signals("ShdPnd")?) & !signals("SigBlk")? != 0)
    }

    /// The file that the caller has open under this number.
    pub fn file(&self, number: u64) -> Result<OwnedFd> {
        let process = self.status("Tgid")?.parse().ok().and_then(Pid::from_raw).ok_or(Errno::SRCH)?;
        Ok(pidfd_getfd(pidfd_open(process, PidfdFlags::empty())?, number as i32, PidfdGetfdFlags::empty())?)
    }

    /// Resolves a path as the caller would, and once, so that a link which changes afterwards leads nowhere else.
    pub fn resolve(&self, folder: i32, path: &[u8], flags: OFlags) -> Result<OwnedFd> {
        let (always, own) = (OFlags::PATH | OFlags::CLOEXEC, format!("/proc/{}/", self.thread));
        if let Some(rest) = path.strip_prefix(b"/proc/self/").or(path.strip_prefix(b"/proc/thread-self/")) {
            return Ok(rustix::fs::open([own.as_bytes(), rest].concat(), always | flags, Mode::empty())?);
        }
        let folder = match folder {
            _ if path.starts_with(b"/") => return Ok(rustix::fs::open(path, always | flags, Mode::empty())?),
            libc::AT_FDCWD => rustix::fs::open(own + "cwd", always, Mode::empty())?,
            number => self.file(number as u64)?,
        };
        Ok(rustix::fs::openat(folder, path, always | flags, Mode::empty())?)
    }

    pub fn read_path(&self, pointer: u64) -> Result<Vec<u8>> {
        let mut path = Vec::new();
        while !path.contains(&0) && path.len() < libc::PATH_MAX as usize {
            let next = pointer.wrapping_add(path.len() as u64);
            path.extend(self.read(next, (PAGE - next % PAGE) as usize)?);
        }
        path.truncate(path.iter().position(|byte| *byte == 0).ok_or(Errno::NAMETOOLONG)?);
        Ok(path)
    }

    #[allow(unsafe_code)]
    pub fn read(&self, pointer: u64, length: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0_u8; length];
        let local = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: length };
        let remote = libc::iovec { iov_base: pointer as *mut _, iov_len: length };
        // SAFETY: the kernel writes at most `length` bytes, and checks the other pointer itself.
        let read =
            unsafe { libc::process_vm_readv(self.thread, &raw const local, 1, &raw const remote, 1, 0) };
        if checked(read as i64)? as usize == length { Ok(bytes) } else { Err(Errno::FAULT.into()) }
    }

    #[allow(unsafe_code)]
    pub fn write(&self, pointer: u64, bytes: &[u8]) -> Result<()> {
        let local = libc::iovec { iov_base: bytes.as_ptr().cast_mut().cast(), iov_len: bytes.len() };
        let remote = libc::iovec { iov_base: pointer as *mut _, iov_len: bytes.len() };
        // SAFETY: the kernel only reads `bytes`. The caller waits, and has given that memory for the result.
        let written =
            unsafe { libc::process_vm_writev(self.thread, &raw const local, 1, &raw const remote, 1, 0) };
        checked(written as i64).map(drop)
    }
}

/// A path by which this process reaches a file that it has open.
pub fn path_to(file: &OwnedFd) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}

pub fn checked(result: i64) -> Result<i64> {
    if result < 0 { Err(Error::last_os_error()) } else { Ok(result) }
}
