//! Lets only a run's own processes call what it has listening. Pulumi's protocol has no credentials, so another run
//! could otherwise drive its engine, or use its plugins with their access to the cloud.

use std::io::{ErrorKind, Result};
use std::net::SocketAddr;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::Mutex;
use std::time::Instant;

use purlin_core::lock;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{OFlags, fcntl_getfl};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::sockopt::{Timeout, socket_timeout};
use rustix::net::{AddressFamily, SocketAddrAny, SocketFlags, acceptfrom_with, getsockname};

use super::call::{Answer, Call};
use crate::unix::connections::caller_of;

/// How often a call that waits looks for a signal to its caller.
const PATIENCE: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };

pub fn accept(call: &Call, flags: i32) -> Result<Answer> {
    let [number, address, length, ..] = call.arguments;
    let listener = match call.file(number) {
        // It hides its files, as `ssh-agent` does. Only the caller loses by an unguarded call.
        Err(error) if error.kind() == ErrorKind::PermissionDenied => return Ok(Answer::Continue),
        listener => listener?,
    };
    if ![AddressFamily::INET, AddressFamily::INET6].contains(&getsockname(&listener)?.address_family()) {
        return Ok(Answer::Continue);
    }
    let flags = SocketFlags::from_bits_retain(flags as u32);
    let blocks = !fcntl_getfl(&listener)?.contains(OFlags::NONBLOCK);
    let deadline = socket_timeout(&listener, Timeout::Recv)?.map(|timeout| Instant::now() + timeout);
    loop {
        match take(&listener, flags, blocks)? {
            Some((file, Some(peer))) if is_in_sandbox(&peer, &file) => {
                if address != 0 {
                    report(call, &peer, address, length)?;
                }
                return Ok(Answer::File { file, close_on_exec: flags.contains(SocketFlags::CLOEXEC) });
            }
            Some(_) => {}
            None if deadline.is_some_and(|deadline| deadline < Instant::now()) => {
                return Err(Errno::AGAIN.into());
            }
            None if call.is_signalled()? => return Err(Errno::INTR.into()),
            None => _ = is_ready(&listener, &PATIENCE)?,
        }
    }
}

/// It never waits, even if another caller is after the same connection.
fn take(
    listener: &OwnedFd,
    flags: SocketFlags,
    blocks: bool,
) -> Result<Option<(OwnedFd, Option<SocketAddrAny>)>> {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = lock(&TURN);
    if blocks && !is_ready(listener, &Timespec::default())? {
        return Ok(None);
    }
    Ok(Some(acceptfrom_with(listener, flags | SocketFlags::CLOEXEC)?))
}

fn is_ready(listener: &OwnedFd, timeout: &Timespec) -> Result<bool> {
    Ok(retry_on_intr(|| poll(&mut [PollFd::new(listener, PollFlags::IN)], Some(timeout)))? > 0)
}

#[allow(unsafe_code)]
fn report(call: &Call, peer: &SocketAddrAny, address: u64, length: u64) -> Result<()> {
    let room = u32::from_ne_bytes(call.read(length, 4)?.try_into().unwrap_or_default());
    // SAFETY: the address has as many bytes as it says.
    let bytes =
        unsafe { std::slice::from_raw_parts(peer.as_ptr().cast(), peer.addr_len().min(room) as usize) };
    call.write(address, bytes)?;
    call.write(length, &peer.addr_len().to_ne_bytes())
}

/// Landlock shows a process the open files of those in its own sandbox, and of no others.
fn is_in_sandbox(peer: &SocketAddrAny, connection: &OwnedFd) -> bool {
    let listener = getsockname(connection).and_then(SocketAddr::try_from);
    let ends = SocketAddr::try_from(peer.clone()).ok().zip(listener.ok());
    let Some(caller) = ends.and_then(|(peer, listener)| caller_of(peer, listener)) else { return false };
    let socket = format!("socket:[{}]", caller.inode);
    let entries = |folder: &Path| folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let holds_socket = |process: &Path| {
        entries(&process.join("fd"))
            .any(|file| file.read_link().is_ok_and(|target| target == Path::new(&socket)))
    };
    // A process outside the sandbox hides its `cwd` too, so that is tried before each of its open files.
    entries(Path::new("/proc"))
        .any(|process| process.join("cwd").read_link().is_ok() && holds_socket(&process))
}
