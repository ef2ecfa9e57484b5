//! Shorthands for the errors that commands raise.

use purlin_core::{Error, ErrorClass};

/// A mistake in the command line, which has an exit code of its own.
pub fn usage(message: impl Into<String>) -> Error {
    Error::new(message).class(ErrorClass::Usage)
}

/// Unlike [`Error::hint`], this overwrites a hint that the error already has.
pub fn replace_hint(error: Error, hint: &str) -> Error {
    error.each(|diagnostic| diagnostic.hint = Some(hint.into()))
}
