//! Pulumi's gRPC protocols, values on their wire, and the child processes that speak them.
//!
//! This crate is internal to purlin.

pub mod engine_service;
pub mod process;
pub mod transport;
pub mod wire;

/// Generated from the files in `proto/`.
pub mod rpc {
    tonic::include_proto!("pulumirpc");
}
