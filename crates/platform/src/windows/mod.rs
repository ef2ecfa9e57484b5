//! Windows 10 and later.

pub mod access;
pub mod files;
pub mod group;
pub mod interrupts;
pub mod programs;
pub mod prompt;
pub mod sockets;
pub mod stand_in;
pub mod system;

fn unsupported(message: impl Into<String>) -> std::io::Error {
    std::io::Error::new(std::io::ErrorKind::Unsupported, message.into())
}
