//! The few system calls that would get round Landlock or the supervisor.

use std::collections::BTreeMap;
use std::io::{Error, Result};

use seccompiler::SeccompCmpArgLen::{Dword, Qword};
use seccompiler::SeccompCmpOp::{Eq, MaskedEq, Ne};
use seccompiler::{BackendError, BpfProgram, SeccompAction, SeccompCondition, SeccompFilter, SeccompRule};

/// The other bits of a socket's type are flags.
const SOCKET_KIND: u64 = 0xf;
const SETXATTRAT: i64 = 463;
const REMOVEXATTRAT: i64 = 466;
/// A file's access control list is one of its attributes, and does what its mode does.
const ATTRIBUTE_CALLS: [i64; 8] = [
    libc::SYS_setxattr,
    libc::SYS_lsetxattr,
    libc::SYS_fsetxattr,
    SETXATTRAT,
    libc::SYS_removexattr,
    libc::SYS_lremovexattr,
    libc::SYS_fremovexattr,
    REMOVEXATTRAT,
];

/// A call with no rule is always refused.
type Refused = BTreeMap<i64, Vec<SeccompRule>>;

pub fn filter() -> Result<BpfProgram> {
    compile(ways_around_landlock(), libc::EPERM)
}

fn ways_around_landlock() -> std::result::Result<Refused, BackendError> {
    // All of a user's processes share the kernel's keyrings.
    let mut refused = Refused::from(
        [libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key].map(|call| (call, vec![])),
    );
    // Lowering another process's limits ends it as surely as a signal.
    let sets_anothers =
        vec![SeccompCondition::new(0, Dword, Ne, 0)?, SeccompCondition::new(2, Qword, Ne, 0)?];
    refused.insert(libc::SYS_prlimit64, vec![SeccompRule::new(sets_anothers)?]);
    Ok(refused)
}

/// For the calling thread, once its calls go to the supervisor.
pub fn refuse_ways_around_supervisor() -> Result<()> {
    let attributes = Refused::from(ATTRIBUTE_CALLS.map(|call| (call, vec![])));
    // Programs that copy files go on without attributes only where those seem to be unsupported.
    for filter in [compile(Ok(attributes), libc::EOPNOTSUPP)?, compile(ways_around_connect(), libc::EPERM)?] {
        seccompiler::apply_filter(&filter).map_err(Error::other)?;
    }
    Ok(())
}

fn ways_around_connect() -> std::result::Result<Refused, BackendError> {
    let with_flag = |argument, flag| {
        SeccompRule::new(vec![SeccompCondition::new(argument, Dword, MaskedEq(flag), flag)?])
    };
    // A datagram names its receiver as it is sent. Among Unix sockets, a raw one is the same.
    let mut datagrams = Vec::new();
    for kind in [libc::SOCK_DGRAM, libc::SOCK_RAW] {
        datagrams.push(SeccompRule::new(vec![
            SeccompCondition::new(0, Dword, Eq, libc::AF_UNIX as u64)?,
            SeccompCondition::new(1, Dword, MaskedEq(SOCKET_KIND), kind as u64)?,
        ])?);
    }
    // Its peer could have it open further connections.
    let multipath = SeccompRule::new(vec![SeccompCondition::new(2, Dword, Eq, libc::IPPROTO_MPTCP as u64)?])?;
    let mut refused = Refused::from([
        (libc::SYS_socket, [datagrams.clone(), vec![multipath]].concat()),
        (libc::SYS_socketpair, datagrams),
        (libc::SYS_io_uring_setup, vec![]),
        // A process that outlives the supervisor could otherwise take its place.
        (libc::SYS_seccomp, vec![with_flag(1, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER)?]),
    ]);
    // With this flag, sending connects.
    for (call, flags) in [(libc::SYS_sendto, 3), (libc::SYS_sendmsg, 2), (libc::SYS_sendmmsg, 3)] {
        refused.insert(call, vec![with_flag(flags, libc::MSG_FASTOPEN as u64)?]);
    }
    Ok(refused)
}

fn compile(refused: std::result::Result<Refused, BackendError>, error: i32) -> Result<BpfProgram> {
    let build = || {
        let (refusal, machine) = (SeccompAction::Errno(error as u32), std::env::consts::ARCH.try_into()?);
        BpfProgram::try_from(SeccompFilter::new(refused?, SeccompAction::Allow, refusal, machine)?)
    };
    build().map_err(Error::other)
}
