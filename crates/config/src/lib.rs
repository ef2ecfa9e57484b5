//! The files that users write: YAML with spans, `Pulumi.yaml`, `Purlin.yaml`, stack config and their secrets.
//!
//! This crate is internal to purlin.

pub mod application;
pub mod approval;
pub mod cipher;
pub mod data;
pub mod declaration;
mod defaults;
pub mod edit;
pub mod form;
pub mod identity;
pub mod interpolation;
pub mod packages;
pub mod passphrase;
mod problems;
pub mod project;
pub mod publication;
pub mod purlin_file;
pub mod purlin_file_form;
pub mod resolve;
pub mod shared;
mod spelling;
pub mod stack_file;
mod staging;
pub mod text;
pub mod yaml;

pub use data::Data;
pub use problems::gather_all;
pub use project::Project;
pub use purlin_file::PurlinFile;
pub use stack_file::{StackFile, StoredKey};
