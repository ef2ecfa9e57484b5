//! Tells whether a connection on loopback comes from within this process's sandbox.
//!
//! Landlock shows a process the open files of those in its own sandbox, and of no others.

use std::net::SocketAddrV4;
use std::path::Path;

/// A client that uses IPv6 to reach an IPv4 address is listed in `tcp6`.
const TABLES: [&str; 2] = ["/proc/net/tcp", "/proc/net/tcp6"];
/// A table can leave out a row while other connections come and go.
const ATTEMPTS: usize = 5;

pub fn is_in_sandbox(caller: SocketAddrV4, listener: SocketAddrV4) -> bool {
    let Some(inode) = (0..ATTEMPTS).find_map(|_| socket_inode(caller, listener)) else { return false };
    let socket = format!("socket:[{inode}]");
    let entries = |folder: &Path| folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let holds_socket = |process: &Path| {
        entries(&process.join("fd"))
            .any(|file| file.read_link().is_ok_and(|target| target == Path::new(&socket)))
    };
    // A process outside the sandbox hides its `cwd` too, so that is tried before each of its open files.
    entries(Path::new("/proc"))
        .any(|process| process.join("cwd").read_link().is_ok() && holds_socket(&process))
}

fn socket_inode(local: SocketAddrV4, remote: SocketAddrV4) -> Option<String> {
    let [local, remote] = [local, remote]
        .map(|address| format!("{:08X}:{:04X}", u32::from_ne_bytes(address.ip().octets()), address.port()));
    for (table, prefix) in TABLES.into_iter().zip([String::new(), format!("{:024X}", 0xFFFF_u32.to_be())]) {
        let ends = [format!("{prefix}{local}"), format!("{prefix}{remote}")];
        for row in std::fs::read_to_string(table).unwrap_or_default().lines() {
            if let [_, from, to, _, _, _, _, _, _, inode, ..] = Vec::from_iter(row.split_whitespace())[..]
                && ends == [from, to]
                && inode != "0"
            {
                return Some(inode.to_owned());
            }
        }
    }
    None
}
