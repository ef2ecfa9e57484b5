//! One HTTP client, one retry policy, and the runtime that they work on. This crate is internal to purlin.

mod address;
mod background;
mod call;
mod client;
pub mod retry;

pub use address::{address, is_loopback, is_private, segments, shown};
pub use background::{block_on, runtime};
pub use call::{Answer, Call, Tls, decode_base64};
pub use client::{CONNECT_TIMEOUT, Redirects, client};
pub use retry::Failure;
