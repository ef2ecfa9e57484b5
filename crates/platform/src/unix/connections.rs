//! Who is at the other end of a TCP connection within this machine. Only Linux tells.

use std::net::{IpAddr, SocketAddr};

/// A table can leave out a row while other connections come and go.
const ATTEMPTS: usize = 5;

pub struct Caller {
    user: u32,
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    pub inode: u64,
}

pub fn user_of(peer: SocketAddr, listener: SocketAddr) -> Option<u32> {
    caller_of(peer, listener).map(|caller| caller.user)
}

/// `None` also for a caller that has closed its end.
pub fn caller_of(peer: SocketAddr, listener: SocketAddr) -> Option<Caller> {
    let ends = [peer, listener].map(|end| (end.ip().to_canonical(), end.port()));
    // A client that uses IPv6 to reach an IPv4 address is listed in `tcp6`.
    let in_ipv6 = ends.map(|(host, port)| match host {
        IpAddr::V4(host) => (host.to_ipv6_mapped().into(), port),
        IpAddr::V6(_) => (host, port),
    });
    (0..ATTEMPTS).find_map(|_| find("/proc/net/tcp", ends).or_else(|| find("/proc/net/tcp6", in_ipv6)))
}

fn find(table: &str, ends: [(IpAddr, u16); 2]) -> Option<Caller> {
    let ends = ends.map(|(host, port)| {
        let bytes = match host {
            IpAddr::V4(host) => host.octets().to_vec(),
            IpAddr::V6(host) => host.octets().to_vec(),
        };
        let words = bytes.as_chunks().0.iter().map(|word| format!("{:08X}", u32::from_ne_bytes(*word)));
        format!("{}:{port:04X}", String::from_iter(words))
    });
    std::fs::read_to_string(table).ok()?.lines().find_map(|row| {
        match Vec::from_iter(row.split_whitespace())[..] {
            [_, from, to, _, _, _, _, user, _, inode, ..] if ends == [from, to] && inode != "0" => {
                Some(Caller { user: user.parse().ok()?, inode: inode.parse().ok()? })
            }
            _ => None,
        }
    })
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::net::{TcpListener, TcpStream};

    use super::*;

    #[test]
    fn the_user_at_the_other_end_is_known_while_it_is_there() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let client = TcpStream::connect(address).unwrap();
        let (_connection, peer) = listener.accept().unwrap();
        assert_eq!(user_of(peer, address), Some(rustix::process::geteuid().as_raw()));
        drop(client);
        assert_eq!(user_of(peer, address), None);
    }
}
