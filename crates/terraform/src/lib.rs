//! Drives Terraform and OpenTofu providers, under the names and shapes that Pulumi programs use.
//!
//! Terraform's own values never leave this crate, which is internal to purlin.

pub mod aws;
mod catalog;
mod cty;
mod describe;
mod install;
mod memo;
mod names;
mod package;
mod plugin;
mod provider;
mod runner;
mod shape;
mod taken;
mod values;

pub use cty::survives_the_wire;
pub use install::{Installed, Installer, Lock, PluginPin, Search, Source};
pub use memo::Memo;
pub use provider::{PROVENANCE, WriteAsset, has_terraform_state, stored_identity};
pub use runner::{Identify, Options, Runner};
pub use taken::refused_create;
