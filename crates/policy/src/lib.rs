//! Policy packs: Pulumi's, rules in CEL, and their place in the backend.
//!
//! This crate is internal to purlin.

pub mod analysis;
mod analyzer;
mod bundle;
pub mod configuration;
pub mod examples;
pub mod governance;
pub mod literal;
mod pack;
mod registry;
pub mod rules;

pub use bundle::Bundle;
pub use pack::{Description, PackContext, Running, Source};
pub use registry::{Published, Registry};
