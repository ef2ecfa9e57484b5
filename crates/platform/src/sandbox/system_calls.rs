//! The few system calls that would get round Landlock.

use std::collections::BTreeMap;
use std::io::{Error, Result};

use seccompiler::SeccompCmpArgLen::{Dword, Qword};
use seccompiler::SeccompCmpOp::{Eq, MaskedEq, Ne};
use seccompiler::{BackendError, BpfProgram, SeccompAction, SeccompCondition, SeccompFilter, SeccompRule};

use super::Sandbox;

const AF_SMC: u64 = 43;
const IPPROTO_SMC: u64 = 256;
/// The other bits of a socket's type are flags.
const SOCKET_KIND: u64 = 0xf;

pub fn filter(sandbox: &Sandbox) -> Result<BpfProgram> {
    compile(sandbox.closed_port.is_some()).map_err(Error::other)
}

fn compile(guards_ports: bool) -> std::result::Result<BpfProgram, BackendError> {
    // All of a user's processes share the kernel's keyrings. A call with no rule is always refused.
    let mut refused = BTreeMap::from(
        [libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key].map(|call| (call, vec![])),
    );
    // Lowering another process's limits ends it as surely as a signal.
    let sets_anothers =
        vec![SeccompCondition::new(0, Dword, Ne, 0)?, SeccompCondition::new(2, Qword, Ne, 0)?];
    refused.insert(libc::SYS_prlimit64, vec![SeccompRule::new(sets_anothers)?]);
    if guards_ports {
        // Landlock watches only `connect` on plain TCP. Each of these reaches a TCP port in another way.
        let when = |argument, test, value| {
            SeccompRule::new(vec![SeccompCondition::new(argument, Dword, test, value)?])
        };
        let (fast_open, multipath) = (libc::MSG_FASTOPEN as u64, libc::IPPROTO_MPTCP as u64);
        let protocols = vec![when(0, Eq, AF_SMC)?, when(2, Eq, IPPROTO_SMC)?, when(2, Eq, multipath)?];
        refused.extend([(libc::SYS_socket, protocols), (libc::SYS_io_uring_setup, vec![])]);
        for (call, flags) in [(libc::SYS_sendto, 3), (libc::SYS_sendmsg, 2), (libc::SYS_sendmmsg, 3)] {
            refused.insert(call, vec![when(flags, MaskedEq(fast_open), fast_open)?]);
        }
    }
    refusing(refused)
}

/// For the calling thread, once its `connect` goes to the supervisor.
pub fn refuse_ways_around_connect() -> Result<()> {
    seccompiler::apply_filter(&ways_around_connect().map_err(Error::other)?).map_err(Error::other)
}

fn ways_around_connect() -> std::result::Result<BpfProgram, BackendError> {
    // A datagram names its receiver as it is sent. Among Unix sockets, a raw one is the same.
    let mut datagrams = Vec::new();
    for kind in [libc::SOCK_DGRAM, libc::SOCK_RAW] {
        datagrams.push(SeccompRule::new(vec![
            SeccompCondition::new(0, Dword, Eq, libc::AF_UNIX as u64)?,
            SeccompCondition::new(1, Dword, MaskedEq(SOCKET_KIND), kind as u64)?,
        ])?);
    }
    // A process that outlives the supervisor could otherwise take its place.
    let listener = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
    let listens = SeccompRule::new(vec![SeccompCondition::new(1, Dword, MaskedEq(listener), listener)?])?;
    refusing(BTreeMap::from([
        (libc::SYS_socket, datagrams.clone()),
        (libc::SYS_socketpair, datagrams),
        (libc::SYS_io_uring_setup, vec![]),
        (libc::SYS_seccomp, vec![listens]),
    ]))
}

fn refusing(refused: BTreeMap<i64, Vec<SeccompRule>>) -> std::result::Result<BpfProgram, BackendError> {
    let refusal = SeccompAction::Errno(libc::EPERM as u32);
    SeccompFilter::new(refused, SeccompAction::Allow, refusal, std::env::consts::ARCH.try_into()?)?.try_into()
}
