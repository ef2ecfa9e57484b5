//! The keys that a mapping may have, and what is said of a misspelt one.

use purlin_core::{Error, Result, suggest};
use schemars::JsonSchema;

use super::{Document, Entry, Node};
use crate::form;

impl Document {
    /// Fails unless the node is a mapping with no other keys than the fields of `Form`.
    pub fn allow<Form: JsonSchema>(&self, node: &Node, what: &str) -> Result<()> {
        self.allow_only(node, what, &Vec::from_iter(form::keys::<Form>().iter().map(String::as_str)))
    }

    pub fn allow_only(&self, node: &Node, what: &str, known: &[&str]) -> Result<()> {
        let unknown = self.entries(node, what)?.iter().filter(|entry| !known.contains(&entry.key.as_str()));
        Error::gather(unknown.map(|entry| self.unknown_key(entry, what, known)))
    }

    /// For a mapping to which other tools add keys. A slip is a key that is near a known one which is missing.
    pub fn refuse_slips(&self, node: &Node, what: &str, known: &[&str]) -> Result<()> {
        Error::gather(slips(node, known).map(|entry| self.unknown_key(entry, what, known)))
    }

    pub fn unknown_key(&self, entry: &Entry, what: &str, known: &[&str]) -> Error {
        self.error(&entry.key_range, format!("{what} has no `{}`", entry.key))
            .maybe_hint(suggest::near_or_all(&entry.key, known.iter().copied()))
    }
}

pub fn slips<'n>(node: &'n Node, known: &[&str]) -> impl Iterator<Item = &'n Entry> {
    let entries = node.entries();
    let missing =
        Vec::from_iter(known.iter().copied().filter(|key| entries.iter().all(|entry| entry.key != *key)));
    entries.iter().filter(move |entry| {
        !known.contains(&entry.key.as_str())
            && !suggest::nearest(&entry.key, missing.iter().copied()).is_empty()
    })
}
