//! The journal's format, and its replay. docs/state.md describes both.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use purlin_core::journal::{Effect, Entry, OperationId, RecordId};
use purlin_core::json::{Cipher, Secrets};
use purlin_core::record::Activity;
use purlin_core::secret_texts::SecretTexts;
use purlin_core::{Error, Result, Snapshot, err};
use purlin_planner::Ledger;
use purlin_store::check_version;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::Update;
use crate::record::{StoredOperation, StoredRecord, is_default};

const VERSION: u64 = 1;
pub const REPAIR_HINT: &str = "nothing has been discarded; docs/recovery.md says how to repair a journal";

#[derive(Clone, Serialize, Deserialize)]
pub struct Header {
    pub version: u64,
    /// The digest of the checkpoint that the entries extend.
    #[serde(default)]
    pub extends: String,
    #[serde(default)]
    pub id: String,
    /// In a rescued end of a journal, how many entries come before it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub after: usize,
    /// What the history is to say if the run is cut off.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub update: Option<Update>,
}

impl Header {
    pub fn new(extends: &str, update: Option<Update>) -> Self {
        let id = uuid::Uuid::new_v4().simple().to_string();
        Self { version: VERSION, extends: extends.to_owned(), id, after: 0, update }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Line {
    Entry(Vec<StoredEffect>),
    /// The digest of a checkpoint that is about to be written, and holds all the entries.
    FoldedInto(String),
    /// Takes the place of its writer's next batch. The id tells one successor from another.
    Sealed(String),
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

pub fn seal_line() -> Result<Vec<u8>> {
    frame(&Line::Sealed(uuid::Uuid::new_v4().simple().to_string()))
}

pub fn is_seal(batch: &[u8]) -> bool {
    unframe(batch).is_some_and(|json| matches!(serde_json::from_slice(json), Ok(Line::Sealed(_))))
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

/// A journal with these secrets encrypted, or `None` if it has none in clear. Damaged lines stay as they are.
pub fn encrypt_secrets(
    journal: &[u8],
    texts: &SecretTexts,
    open_key: impl Fn() -> Result<Arc<dyn Cipher>>,
) -> Result<Option<Vec<u8>>> {
    let mut rewritten = Vec::new();
    for line in lines(journal) {
        let mut entry = match unframe(line).map(serde_json::from_slice) {
            Some(Ok(Line::Entry(effects))) => effects.into_iter().map(decode).collect::<Result<Entry>>()?,
            _ if texts.occur_in(&String::from_utf8_lossy(line)) => {
                let header = unframe(line).and_then(|json| serde_json::from_slice::<Header>(json).ok());
                let header = header.ok_or_else(|| Error::new("a line is damaged"))?;
                rewritten.extend(frame(&Header { update: None, ..header })?);
                continue;
            }
            _ => Entry::new(),
        };
        let mut is_marked = false;
        for effect in &mut entry {
            let record = match effect {
                Effect::Begin(operation) => &mut operation.record,
                Effect::Add(record) | Effect::Put(_, record) | Effect::Revise(_, record) => record,
                Effect::End(_) | Effect::Confirm(_) | Effect::Remove(_) => continue,
            };
            is_marked |= texts.is_in_clear_in(record);
            texts.mark_record(Arc::make_mut(record));
        }
        if is_marked {
            rewritten.extend(entry_line(&entry, Secrets::Encrypted(open_key()?.as_ref()))?);
        } else {
            rewritten.extend(line);
        }
    }
    Ok((rewritten != journal).then_some(rewritten))
}

pub fn frame(content: &impl Serialize) -> Result<Vec<u8>> {
    let json = serde_json::to_vec(content).map_err(|error| Error::new(error.to_string()))?;
    Ok([format!("{:08x} ", crc32fast::hash(&json)).as_bytes(), &json, b"\n"].concat())
}

fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split_inclusive(|byte| *byte == b'\n')
}

/// The JSON of a line that is whole and has the right checksum.
fn unframe(line: &[u8]) -> Option<&[u8]> {
    let (checksum, json) = line.strip_suffix(b"\n")?.split_at_checked(9)?;
    (checksum == format!("{:08x} ", crc32fast::hash(json)).as_bytes()).then_some(json)
}

/// Refuses a journal that a newer purlin began. `start` has at least its first line.
pub fn check_header(start: &[u8], place: &str) -> Result<()> {
    let header = lines(start).next().and_then(unframe);
    header.map_or(Ok(()), |json| check_version(json, VERSION, &format!("the journal {place}")))
}

/// Whether a sound line ends here, also behind damage that has taken the line break before it.
fn ends_soundly(line: &[u8]) -> bool {
    let starts = line.windows(3).enumerate().filter(|(_, bytes)| *bytes == b" {\"");
    starts.filter_map(|(space, _)| space.checked_sub(8)).any(|start| unframe(&line[start..]).is_some())
}

/// The length of a journal without its torn end.
pub fn sound_length(bytes: &[u8]) -> usize {
    lines(bytes).take_while(|line| unframe(line).is_some()).map(<[u8]>::len).sum()
}

/// A journal that has been read and checked, but not yet applied.
pub struct Journal {
    place: String,
    pub header: Header,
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
    pub fn parse(bytes: &[u8], place: &str, may_be_torn: bool) -> Result<Self> {
        let damaged = |number: usize, problem: &str| {
            err!("line {number} of the journal {place} {problem}").hint(REPAIR_HINT)
        };
        let lines: Vec<_> = lines(bytes).collect();
        let sound: Vec<_> = lines.iter().map_while(|line| unframe(line)).collect();
        if sound.is_empty() || lines[sound.len()..].iter().any(|line| !may_be_torn || ends_soundly(line)) {
            return Err(damaged(sound.len() + 1, "is damaged"));
        }
        check_header(lines[0], place)?;
        let header =
            serde_json::from_slice::<Header>(sound[0]).ok().filter(|header| header.version == VERSION);
        let header = header.ok_or_else(|| damaged(1, "is not a header"))?;
        let mut journal =
            Self { place: place.to_owned(), header, folded_into: Vec::new(), entries: Vec::new() };
        for (index, json) in sound.iter().enumerate().skip(1) {
            match serde_json::from_slice(json).map_err(|_| damaged(index + 1, "is not an entry"))? {
                Line::Entry(effects) => {
                    let entry = effects.into_iter().map(decode).collect::<Result<_>>();
                    let malformed = |error: Error| damaged(index + 1, &format!("is malformed: {error}"));
                    journal.entries.push(entry.map_err(malformed)?);
                }
                Line::FoldedInto(digest) => journal.folded_into.push(digest),
                Line::Sealed(_) => {}
            }
        }
        Ok(journal)
    }

    /// Adds the rescued entries that it lacks, if they are its own.
    pub fn continue_with(&mut self, rescued: Option<&Self>) {
        let Some(rescued) = rescued.filter(|rescued| rescued.header.id == self.header.id) else { return };
        if let Some(overlap) = self.entries.len().checked_sub(rescued.header.after) {
            self.entries.extend(rescued.entries.iter().skip(overlap).cloned());
        }
    }

    pub fn replay(&self, digest: &str, base: &Snapshot) -> Result<Replay> {
        if self.header.extends != digest {
            let holds_nothing =
                self.entries.is_empty() || self.folded_into.iter().any(|folded| folded == digest);
            return Ok(if holds_nothing { Replay::Folded } else { Replay::Orphaned });
        }
        let mut ledger = Ledger::new(base);
        self.entries.iter().flatten().try_for_each(|effect| ledger.apply(effect)).map_err(|error| {
            error.context(format!("the journal {} does not fit its state", self.place)).hint(REPAIR_HINT)
        })?;
        Ok(Replay::Extends(ledger.snapshot()))
    }

    pub fn objects(&self) -> Vec<String> {
        self.objects_missing_from(&Snapshot::default())
    }

    /// One line for each object that it has a record of, or had begun to create.
    pub fn objects_missing_from(&self, snapshot: &Snapshot) -> Vec<String> {
        let known: HashSet<_> = snapshot.records.iter().map(|record| (&record.urn, &record.id)).collect();
        let listed: HashSet<_> = snapshot.pending.iter().map(|operation| &operation.record.urn).collect();
        let mut objects = BTreeMap::new();
        for effect in self.entries.iter().flatten() {
            match effect {
                Effect::Begin(begun)
                    if begun.activity == Activity::Creating && !listed.contains(&begun.record.urn) =>
                {
                    objects.insert(&begun.record.urn, Some("begun, and may exist".to_owned()));
                }
                Effect::Add(record) | Effect::Put(_, record) if record.has_object() => {
                    let is_missing = !known.contains(&(&record.urn, &record.id));
                    objects.insert(&record.urn, is_missing.then(|| format!("id {}", record.id_or_empty())));
                }
                _ => {}
            }
        }
        objects.into_iter().filter_map(|(urn, note)| Some(format!("{urn} ({})", note?))).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    #[test]
    fn the_samples_of_sealed_batches_and_of_their_rescued_end_open() {
        let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/samples");
        let read = |name: &str| fs_err::read(samples.join(name)).unwrap();
        let batches =
            [0, 1, 2].map(|number| read(&format!("batches-v1/5f0c6c1e2a7d4b0f9c3e8a1d2b4c6e80-{number:08}")));
        assert!(is_seal(&batches[2]));
        let mut journal = Journal::parse(&batches.concat(), "", false).unwrap();
        assert_eq!(journal.entries.len(), 1);
        journal.continue_with(Some(&Journal::parse(&read("rescued-v1.journal"), "", true).unwrap()));
        let whole = Journal::parse(&read("killed-v1/.purlin/journals/demo/dev.journal"), "", true).unwrap();
        assert_eq!(journal.entries, whole.entries);
    }
}
