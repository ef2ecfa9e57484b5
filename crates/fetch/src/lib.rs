//! Brings things onto this machine: Pulumi's plugins, and git repositories. Everything here blocks.
//!
//! This crate is internal to purlin.

mod cache;
mod checksum;
pub mod git;
pub mod http;
mod local;
mod packing;
mod plugin;
mod source;
mod staging;
mod tarball;

pub use cache::Cache;
pub use checksum::sha256_of;
pub use packing::pack;
pub use plugin::{KINDS, Plugin, os_and_arch, parse_version, platform};
pub use tarball::unpack_at_most;

/// Takes the bytes so far, and the total if it is known. It is called only when something is downloaded.
pub type Progress<'a> = &'a dyn Fn(u64, Option<u64>);

/// What any archive may unpack to: several times the largest provider.
pub const MAX_UNPACKED: u64 = 8 << 30;
