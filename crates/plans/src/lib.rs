//! Saved plans, their signatures, and the artifacts that they deploy.
//!
//! This crate is internal to purlin.

pub mod artifacts;
pub mod digests;
mod document;
mod envelope;
mod file;
mod keys;
mod pulumi;
mod steps;

pub use document::{
    Digests, Operation, Options, Paths, Plan, Scope, StackPlan, StateVersion, UsedEnvironment, UsedPlugin,
};
pub use envelope::Envelope;
pub use file::PlanFile;
pub use keys::{PrivateKey, PublicKey};
pub use steps::{StoredChange, StoredStep};

/// The JSON Schema of a plan.
pub const SCHEMA: &str = include_str!("../plan.schema.json");
