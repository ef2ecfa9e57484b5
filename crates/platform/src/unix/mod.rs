//! Linux and macOS.

pub mod access;
mod cleanup_shell;
pub mod connections;
pub mod files;
pub mod group;
pub mod interrupts;
pub mod programs;
pub mod prompt;
pub mod sockets;
pub mod stand_in;
pub mod system;
mod watchdog;
