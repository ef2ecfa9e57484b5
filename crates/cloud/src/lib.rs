//! What the clients of cloud services share. This crate is internal to purlin.

pub mod aws;
mod background;

pub use background::{block_on, runtime};
