//! The journal's format, and its replay. docs/state.md describes both.

use std::collections::BTreeMap;
use std::path::Path;

use purlin_core::journal::{Effect, Entry, OperationId, RecordId};
use purlin_core::json::Secrets;
use purlin_core::record::Activity;
use purlin_core::{Error, Result, Snapshot};
use purlin_planner::Ledger;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::record::{StoredOperation, StoredRecord};

const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
struct Header {
    version: u64,
    /// The digest of the checkpoint that the entries extend.
    #[serde(default)]
    extends: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Line {
    Entry(Vec<StoredEffect>),
    /// The digest of a checkpoint that is about to be written, and holds all the entries.
    FoldedInto(String),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum StoredEffect {
    Begin(StoredOperation),
    End(usize),
    Add(StoredRecord),
    Put(usize, StoredRecord),
    Confirm(usize),
    Revise(usize, StoredRecord),
    Remove(usize),
}

pub fn digest(checkpoint: &[u8]) -> String {
    hex::encode(Sha256::digest(checkpoint))
}

pub fn header_line(extends: &str) -> Result<Vec<u8>> {
    frame(&Header { version: VERSION, extends: extends.to_owned() })
}

pub fn folded_line(digest: &str) -> Result<Vec<u8>> {
    frame(&Line::FoldedInto(digest.to_owned()))
}

pub fn entry_line(entry: &Entry, secrets: Secrets<'_>) -> Result<Vec<u8>> {
    let encode = |effect: &Effect| {
        Ok(match effect {
            Effect::Begin(operation) => StoredEffect::Begin(StoredOperation::encode(operation, secrets)?),
            Effect::End(id) => StoredEffect::End(id.0),
            Effect::Add(record) => StoredEffect::Add(StoredRecord::encode(record, secrets)?),
            Effect::Put(id, record) => StoredEffect::Put(id.0, StoredRecord::encode(record, secrets)?),
            Effect::Confirm(id) => StoredEffect::Confirm(id.0),
            Effect::Revise(id, record) => StoredEffect::Revise(id.0, StoredRecord::encode(record, secrets)?),
            Effect::Remove(id) => StoredEffect::Remove(id.0),
        })
    };
    frame(&Line::Entry(entry.iter().map(encode).collect::<Result<_>>()?))
}

fn decode(effect: StoredEffect) -> Result<Effect> {
    Ok(match effect {
        StoredEffect::Begin(operation) => Effect::Begin(operation.decode()?),
        StoredEffect::End(id) => Effect::End(OperationId(id)),
        StoredEffect::Add(record) => Effect::Add(record.decode()?),
        StoredEffect::Put(id, record) => Effect::Put(RecordId(id), record.decode()?),
        StoredEffect::Confirm(id) => Effect::Confirm(RecordId(id)),
        StoredEffect::Revise(id, record) => Effect::Revise(RecordId(id), record.decode()?),
        StoredEffect::Remove(id) => Effect::Remove(RecordId(id)),
    })
}

fn frame(content: &impl Serialize) -> Result<Vec<u8>> {
    let json = serde_json::to_vec(content).map_err(|error| Error::new(error.to_string()))?;
    Ok([format!("{:08x} ", crc32fast::hash(&json)).as_bytes(), &json, b"\n"].concat())
}

/// The JSON of a line that is whole and has the right checksum.
fn unframe(line: &[u8]) -> Option<&[u8]> {
    let (checksum, json) = line.strip_suffix(b"\n")?.split_at_checked(9)?;
    (checksum == format!("{:08x} ", crc32fast::hash(json)).as_bytes()).then_some(json)
}

/// The length of a journal without its torn end.
pub fn sound_length(bytes: &[u8]) -> usize {
    bytes
        .split_inclusive(|byte| *byte == b'\n')
        .take_while(|line| unframe(line).is_some())
        .map(<[u8]>::len)
        .sum()
}

/// A journal that has been read and checked, but not yet applied.
pub struct Journal {
    extends: String,
    folded_into: Vec<String>,
    entries: Vec<Entry>,
}

pub enum Replay {
    /// The checkpoint holds all of it already.
    Folded,
    Extends(Snapshot),
    /// The checkpoint is neither the one that it extends nor one that it was folded into.
    Orphaned,
}

impl Journal {
    /// A torn end is what a kill leaves, and was never acknowledged. Damage before a sound line is not.
    pub fn parse(bytes: &[u8], path: &Path) -> Result<Self> {
        let damaged = |number: usize, problem: &str| {
            Error::new(format!("line {number} of the journal {} {problem}", path.display()))
                .hint("nothing has been discarded; docs/state.md says how to repair a journal")
        };
        let lines: Vec<_> = bytes.split_inclusive(|byte| *byte == b'\n').collect();
        let sound: Vec<_> = lines.iter().map_while(|line| unframe(line)).collect();
        if sound.is_empty() || lines[sound.len()..].iter().any(|line| unframe(line).is_some()) {
            return Err(damaged(sound.len() + 1, "is damaged"));
        }
        let header: Header = serde_json::from_slice(sound[0]).map_err(|_| damaged(1, "is not a header"))?;
        if header.version != VERSION {
            return Err(Error::new(format!("the journal {} has version {}", path.display(), header.version))
                .hint("use the purlin that wrote it, or a newer one"));
        }
        let mut journal = Self { extends: header.extends, folded_into: Vec::new(), entries: Vec::new() };
        for (index, json) in sound.iter().enumerate().skip(1) {
            match serde_json::from_slice(json).map_err(|_| damaged(index + 1, "is not an entry"))? {
                Line::Entry(effects) => {
                    journal.entries.push(effects.into_iter().map(decode).collect::<Result<_>>()?)
                }
                Line::FoldedInto(digest) => journal.folded_into.push(digest),
            }
        }
        Ok(journal)
    }

    pub fn replay(&self, digest: &str, base: &Snapshot) -> Result<Replay> {
        if self.extends != digest {
            let holds_nothing =
                self.entries.is_empty() || self.folded_into.iter().any(|folded| folded == digest);
            return Ok(if holds_nothing { Replay::Folded } else { Replay::Orphaned });
        }
        let mut ledger = Ledger::new(base);
        self.entries.iter().flatten().try_for_each(|effect| ledger.apply(effect))?;
        Ok(Replay::Extends(ledger.snapshot()))
    }

    /// One line for each object that it created, or had begun to.
    pub fn creations(&self) -> Vec<String> {
        let mut creations = BTreeMap::new();
        for effect in self.entries.iter().flatten() {
            match effect {
                Effect::Begin(operation) if operation.activity == Activity::Creating => {
                    creations.insert(&operation.record.urn, "begun, and may exist".to_owned());
                }
                Effect::Add(record) | Effect::Put(_, record) => {
                    creations
                        .entry(&record.urn)
                        .and_modify(|note| *note = format!("id {}", record.id_or_empty()));
                }
                _ => {}
            }
        }
        creations.iter().map(|(urn, note)| format!("{urn} ({note})")).collect()
    }
}
