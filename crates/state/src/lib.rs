//! Stacks at rest: Pulumi's checkpoints, locks and history, and purlin's journal beside them.
//!
//! This crate is internal to purlin.

mod backend;
mod checkpoint;
mod compression;
mod history;
mod journal;
mod journal_writer;
mod layout;
mod lock;
mod record;
mod stack;
mod store;
mod writer;

pub use backend::Backend;
pub use checkpoint::{SecretsProvider, State};
pub use compression::Compression;
pub use history::Update;
pub use journal_writer::FileJournal;
pub use lock::Holder;
pub use record::{null_as_default, to_json as record_to_json};
pub use stack::{Stack, Summary};
pub use writer::Writer;
