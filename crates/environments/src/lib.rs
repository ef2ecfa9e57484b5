//! Environments: config and secrets in the language of Pulumi's ESC, kept on any backend.
//!
//! This crate is internal to purlin.

mod catalog;
mod consumers;
mod draft;
mod erasure;
pub mod exports;
pub mod formats;
mod language;
mod name;
mod numbering;
pub mod producers;
mod reader;
mod schema;
pub mod secrets;
mod sources;
mod value;
mod write;

use std::sync::Arc;

use purlin_config::StoredKey;
use purlin_core::json::Cipher;
use purlin_core::{Properties, Result, StackRef};
use purlin_platform::Variables;

pub use catalog::{Catalog, Revision, Tag};
pub use consumers::{Dependent, StackConsumer};
pub use draft::{Draft, place_of};
pub use erasure::Revisions;
pub use language::written::Environment as Form;
pub use language::{Definition, import_name};
pub use name::{Name, Reference, Version};
pub use numbering::Numbering;
pub use reader::{Depth, DryRun, Evaluation, Reader, Used};
pub use value::{Kind, Value};
pub use write::{Existence, Written};

/// What lies outside environments: the user's keys, and the stacks of the same backend.
pub trait EnvironmentHost: Send + Sync {
    fn create_key(&self) -> Result<StoredKey>;

    fn open_key(&self, key: &StoredKey) -> Result<Arc<dyn Cipher>>;

    /// Asks the user nothing.
    fn open_key_quietly(&self, key: &StoredKey) -> Option<Arc<dyn Cipher>>;

    /// With their secrets decrypted.
    fn stack_outputs(&self, stack: &StackRef) -> Result<Properties>;

    fn stack_exists(&self, stack: &StackRef) -> Result<bool>;

    /// The stacks that are known to take an environment.
    fn stack_consumers(&self) -> Result<Vec<StackConsumer>>;
}

/// The environments of one backend, as one user sees them.
pub struct Environments {
    pub catalog: Catalog,
    pub surroundings: Box<dyn EnvironmentHost>,
    /// Where sources look for credentials.
    pub variables: Variables,
    pub user: String,
}
