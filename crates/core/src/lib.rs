//! The vocabulary that every other crate shares, and the traits that the engine runs against.
//!
//! Nothing here touches I/O, a clock, randomness or a runtime. This crate is internal to purlin.

pub mod asset;
pub mod calls;
pub mod config;
pub mod defaults;
pub mod diagnostic;
pub mod event;
pub mod exposure;
pub mod graph;
pub mod hook;
pub mod identity;
pub mod journal;
pub mod json;
pub mod path;
pub mod policy;
pub mod program;
mod properties;
pub mod provider;
pub mod record;
pub mod redact;
pub mod schema;
pub mod secret_texts;
pub mod signed;
pub mod stack;
pub mod step;
pub mod suggest;
pub mod timings;
pub mod urn;
pub mod value;
pub mod version;
pub mod view;

pub use diagnostic::{Context, Diagnostic, Error, ErrorClass, Result, Severity, Site, SourceFile};
pub use event::{Event, Events};
pub use path::PropertyPath;
pub use properties::Properties;
pub use record::{Record, Snapshot};
pub use stack::StackRef;
pub use urn::{ProviderRef, TypeToken, Urn};
pub use value::{Kind, Value};

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks a mutex even after a panic elsewhere, so that what is known can still be saved.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Text as one word of a shell command.
pub fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// `1 resource`, `2 resources`.
pub fn count_of(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// `a`, `a and b`, `a, b and c`. Of a long list, the rest is only counted.
pub fn listed(names: &[impl AsRef<str>]) -> String {
    const MOST: usize = 20;
    let mut names = Vec::from_iter(names.iter().map(|name| name.as_ref().to_owned()));
    let last = if names.len() > MOST {
        format!("{} more", names.drain(MOST..).count())
    } else {
        names.pop().unwrap_or_default()
    };
    if names.is_empty() { last } else { format!("{} and {last}", names.join(", ")) }
}

/// A `*` in the pattern stands for any text.
pub fn fits(pattern: &str, text: &str) -> bool {
    let mut parts = pattern.split('*');
    let (first, last) = (parts.next().unwrap_or_default(), parts.next_back());
    let Some(rest) = text.strip_prefix(first) else { return false };
    let rest = parts.try_fold(rest, |rest, part| rest.split_once(part).map(|(_, after)| after));
    rest.is_some_and(|rest| last.map_or(rest.is_empty(), |last| rest.ends_with(last)))
}
