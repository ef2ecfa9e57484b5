//! Signing in to the clouds, and the clients of Vault and of a purlin server. This crate is internal to purlin.

pub mod aws;
pub mod azure;
pub mod bearer;
pub mod google;
pub mod server;
pub mod vault;
