//! Pulumi's and Terraform's gRPC protocols, and the child processes that speak them.
//!
//! This crate is internal to purlin.

pub mod call;
pub mod engine_service;
pub mod event_stream;
pub mod options;
pub mod plugin;
pub mod process;
pub mod standby;
pub mod transport;
pub mod wire;

/// Generated from the files in `proto/`.
pub mod rpc {
    tonic::include_proto!("pulumirpc");
}

/// Generated from `proto/terraform.proto`.
pub mod terraform {
    tonic::include_proto!("terraform");
}
