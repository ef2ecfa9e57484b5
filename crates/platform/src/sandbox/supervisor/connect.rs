//! Keeps a run from the machine's credentials, from a database without a password, and from others' Unix sockets.

use std::io::Result;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::{AsRawFd, OwnedFd};

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

use super::Guards;
use super::call::{Answer, Call, checked, path_to};

const UNIX_FAMILY: [u8; 2] = (libc::AF_UNIX as u16).to_ne_bytes();
/// The clouds' metadata services, apart from those on a link-local address.
const METADATA: [IpAddr; 6] = [
    IpAddr::V4(Ipv4Addr::new(168, 63, 129, 16)),
    IpAddr::V4(Ipv4Addr::new(100, 100, 100, 200)),
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254)),
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x23)),
    IpAddr::V6(Ipv6Addr::new(0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254)),
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xc1, 0, 0, 0, 0, 0xa9fe, 0xa9fe)),
];
/// The same addresses resolve names for the machine.
const DNS: u16 = 53;

pub(super) fn connect(call: &Call, guards: &Guards) -> Result<Answer> {
    let [number, pointer, length, ..] = call.arguments;
    let length = length as libc::socklen_t as usize;
    if length > size_of::<libc::sockaddr_storage>() {
        return Err(Errno::INVAL.into());
    }
    let (socket, address) = (call.file(number)?, call.read(pointer, length)?);
    match address.strip_prefix(&UNIX_FAMILY) {
        Some([0, ..]) if !guards.allows_abstract_sockets => Err(Errno::PERM.into()),
        Some(path @ [1..=u8::MAX, ..]) => {
            let path = path.split(|byte| *byte == 0).next().unwrap_or_default();
            connect_to_file(&socket, &call.resolve(libc::AT_FDCWD, path, OFlags::empty())?)
        }
        _ if internet_address(&address).is_some_and(|peer| is_closed(peer, guards)) => {
            Err(Errno::PERM.into())
        }
        _ => connect_to(&socket, &address),
    }
}

fn internet_address(bytes: &[u8]) -> Option<SocketAddr> {
    let (family, rest) = bytes.split_first_chunk()?;
    let (port, rest) = rest.split_first_chunk()?;
    let host = match u16::from_ne_bytes(*family).into() {
        libc::AF_INET => IpAddr::from(*rest.first_chunk::<4>()?),
        // The flow label comes first.
        libc::AF_INET6 => IpAddr::from(*rest.get(4..)?.first_chunk::<16>()?),
        _ => return None,
    };
    Some(SocketAddr::new(host.to_canonical(), u16::from_be_bytes(*port)))
}

fn is_closed(peer: SocketAddr, guards: &Guards) -> bool {
    let is_metadata = match peer.ip() {
        host if METADATA.contains(&host) => true,
        IpAddr::V4(host) => host.is_link_local(),
        IpAddr::V6(host) => host.is_unicast_link_local(),
    };
    guards.closed_port == Some(peer.port()) || is_metadata && peer.port() != DNS && !guards.allows_metadata
}

fn connect_to_file(socket: &OwnedFd, file: &OwnedFd) -> Result<Answer> {
    let path = path_to(file);
    // No socket can be opened, but Landlock first says whether it may be written.
    match rustix::fs::open(&path, OFlags::WRONLY | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty()) {
        Ok(_) | Err(Errno::NXIO) => connect_to(socket, &[&UNIX_FAMILY, path.as_bytes()].concat()),
        Err(error) => Err(error.into()),
    }
}

#[allow(unsafe_code)]
fn connect_to(socket: &OwnedFd, address: &[u8]) -> Result<Answer> {
    // SAFETY: the kernel copies no more than the length that it is given.
    let result = unsafe { libc::connect(socket.as_raw_fd(), address.as_ptr().cast(), address.len() as _) };
    checked(result.into()).map(|_| Answer::Done)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// It only judges the bytes of an address. Nothing is sent there.
    fn closes(address: &str, guards: &Guards) -> bool {
        let peer: SocketAddr = address.parse().unwrap();
        let (family, host) = match peer.ip() {
            IpAddr::V4(host) => (libc::AF_INET, [&host.octets()[..], &[0; 8]].concat()),
            IpAddr::V6(host) => (libc::AF_INET6, [&[0; 4][..], &host.octets()].concat()),
        };
        let bytes = [&(family as u16).to_ne_bytes()[..], &peer.port().to_be_bytes(), &host].concat();
        is_closed(internet_address(&bytes).unwrap(), guards)
    }

    #[test]
    fn metadata_services_are_closed_in_every_spelling_unless_allowed() {
        let allowing = Guards { allows_metadata: true, ..Guards::default() };
        for address in [
            "169.254.169.254:80",
            "[::ffff:169.254.169.254]:80",
            "169.254.170.23:80",
            "[fd00:ec2::254]:80",
            "[fe80::a9fe:a9fe]:80",
            "168.63.129.16:32526",
        ] {
            assert!(closes(address, &Guards::default()) && !closes(address, &allowing), "{address}");
        }
        for address in ["169.254.169.254:53", "127.0.0.1:80", "10.0.0.1:443", "[::1]:80"] {
            assert!(!closes(address, &Guards::default()), "{address}");
        }
    }
}
