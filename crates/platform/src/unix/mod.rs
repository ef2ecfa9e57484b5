//! Linux and macOS.

pub mod access;
pub mod files;
pub mod group;
pub mod interrupts;
mod last_will;
pub mod programs;
pub mod prompt;
mod sentry;
pub mod sockets;
pub mod stand_in;
pub mod system;
