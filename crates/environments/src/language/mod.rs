//! ESC's language: reading a definition, and evaluating it with all that it imports.

mod builtins;
mod contracts;
mod definition;
mod expression;
mod merge;
mod pass;
mod scope;
#[cfg(test)]
mod tests;
pub mod written;

pub use definition::{Definition, RESERVED, import_name};
pub use expression::{FUNCTION_PREFIX, NOT_YET_KNOWN, escape, has_reference};
pub use pass::Pass;
