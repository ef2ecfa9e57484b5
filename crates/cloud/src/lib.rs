//! What the clients of cloud services share: a runtime, calls, and signing in. This crate is internal to purlin.

pub mod aws;
pub mod azure;
mod background;
pub mod bearer;
pub mod google;
pub mod http;
pub mod server;
mod variables;
pub mod vault;

pub use background::{block_on, runtime};
pub use variables::{Variables, boolean};
