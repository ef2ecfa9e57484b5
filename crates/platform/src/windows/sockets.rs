use std::io::Result;
use std::net::SocketAddr;
use std::path::Path;

use tokio::net::TcpStream;

pub use super::access::private_folder as folder;
use super::unsupported;

pub async fn connect(_: &Path) -> Result<TcpStream> {
    Err(unsupported("on Windows a plugin must listen on a port, and not on a Unix socket"))
}

pub fn user_of(_: SocketAddr, _: SocketAddr) -> Option<u32> {
    None
}
