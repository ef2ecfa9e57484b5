//! Stacks at rest: Pulumi's checkpoints, locks and history, and purlin's journal beside them.
//!
//! This crate is internal to purlin.

mod backend;
mod checkpoint;
mod compression;
mod erasure;
pub mod exposure;
mod extensions;
mod history;
mod index;
mod journal;
mod layout;
mod lock;
mod pruning;
mod record;
mod recovery;
mod relocation;
mod shared_index;
mod stack;
mod summary;
mod uses;
mod views;
mod writer;

pub use backend::{Backend, BackendOptions};
pub use checkpoint::{SecretsProvider, State};
pub use compression::Compression;
pub use erasure::Erased;
pub use history::Update;
pub use index::{Fingerprint, Identify, Index};
pub use journal::{Appender, Journal, Replay};
pub use lock::Claim;
pub use pruning::{Pruning, Retention};
pub use record::{null_as_default, to_json as record_to_json};
pub use recovery::{Recovery, SetAside};
pub use shared_index::SharedIndex;
pub use stack::Stack;
pub use summary::Summary;
pub use uses::{
    Part, STACK_REFERENCE, THROWAWAY_TAG, UsedRevision, UsedStack, Uses, digest, from_references, part_of,
    referenced_stack,
};
pub use writer::Writer;

/// Makes the names of files unique, and sorts them.
fn nanoseconds() -> i128 {
    jiff::Timestamp::now().as_nanosecond()
}
