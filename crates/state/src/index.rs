//! A small file for each stack that tells which objects it manages and whose outputs it reads.
//!
//! An entry names the revision of the checkpoint that it was made from, and counts for no other. So whoever writes
//! a state without writing its entry, such as Pulumi, only makes the next reader load that one state.

use std::collections::BTreeSet;
use std::sync::Arc;

use purlin_core::identity::{Facts, Nature, ObjectKey};
use purlin_core::version::VERSION;
use purlin_core::{Context, Error, ErrorClass, Kind, Record, Result, StackRef, Value};
use purlin_planner::identity::inputs_key;
use purlin_planner::sharing::is_managed;
use purlin_store::{Blob, check_version, concurrently, from_versioned, to_versioned};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{Backend, Compression, Stack, State, Uses, Writer};

pub(crate) const FORMAT: u64 = 1;

pub type Identify<'a> = &'a (dyn Fn(&Record) -> Facts + Sync);

/// A short digest of something by which an object is known. Two objects may have the same one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fingerprint([u8; 4]);

/// The entries of a backend's stacks, as they were when it was read.
#[derive(Default)]
pub struct Index {
    entries: Vec<(Stack, Arc<Entry>)>,
    /// The states that are damaged, for each of which its last entry stands in.
    pub damaged: Vec<Error>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    /// The revision of the checkpoint.
    revision: String,
    /// Another version of purlin may know other names for an object.
    written_by: String,
    /// The full names of the stacks whose outputs it reads.
    reads: BTreeSet<String>,
    /// Sorted fingerprints, one after another.
    #[serde(with = "packed")]
    objects: Vec<[u8; 4]>,
}

impl Fingerprint {
    /// The entry of a stack that manages the object has at least one of the fingerprints returned.
    /// The caller's own records of it help where the projects declare different names for the type.
    pub fn to_find<'r>(
        key: &ObjectKey,
        records: impl IntoIterator<Item = (&'r Record, &'r Facts)>,
    ) -> Vec<Self> {
        let mut all = vec![Self::of_key(key), Self::of_any(&key.family)];
        for (record, facts) in records {
            all.push(Self::of_id(record));
            if facts.nature != Nature::Unknown {
                all.push(Self::of_unknown_type(record));
            }
        }
        all
    }

    /// No secret goes into them, since a weak one could be guessed from its digest.
    fn of_record(record: &Record, identify: Identify<'_>) -> Vec<Self> {
        let sealed = record.values().any(Value::contains_secret).then(|| with_secrets_sealed(record));
        let record = sealed.as_ref().unwrap_or(record);
        let (facts, mut all) = (identify(record), Vec::new());
        match facts.nature {
            Nature::Part | Nature::Virtual => return all,
            Nature::Named(None) | Nature::Scripted(_) if sealed.is_some() => {
                all.push(Self::of_any(&facts.family))
            }
            Nature::Unknown => all.push(Self::of_unknown_type(record)),
            Nature::Named(_) | Nature::Minted | Nature::Scripted(_) => {}
        }
        all.extend(record.has_secret_id().then(|| Self::of_any(&facts.family)));
        all.extend(facts.key(record).as_ref().map(Self::of_key));
        all.extend(inputs_key(record, &facts).as_ref().map(Self::of_key));
        all.extend(facts.containers.iter().map(|container| Self::of_key(&container.contents())));
        all.push(Self::of_id(record));
        all
    }

    fn of_key(key: &ObjectKey) -> Self {
        Self::of(["name", &key.family, &key.name])
    }

    /// It equals that of the key, for a type that no adapter knows.
    fn of_id(record: &Record) -> Self {
        Self::of(["name", record.type_token.as_str(), record.id_or_empty()])
    }

    fn of_any(family: &str) -> Self {
        Self::of(["any", family, ""])
    }

    fn of_unknown_type(record: &Record) -> Self {
        Self::of(["unknown", record.type_token.as_str(), ""])
    }

    fn of(parts: [&str; 3]) -> Self {
        let digest = Sha256::digest(parts.join("\0"));
        Self([digest[0], digest[1], digest[2], digest[3]])
    }
}

fn with_secrets_sealed(record: &Record) -> Record {
    let mut sealed = Record { id: record.stored_id(), ..record.clone() };
    for value in sealed.values_mut() {
        value.walk_mut(&mut |part| {
            if part.secret {
                part.kind = Kind::Sealed(String::new());
            }
        });
    }
    sealed
}

impl Index {
    /// The stacks that may manage an object with one of these fingerprints.
    pub fn managing(&self, wanted: &[Fingerprint]) -> Vec<&Stack> {
        let has_any =
            |entry: &Entry| wanted.iter().any(|print| entry.objects.binary_search(&print.0).is_ok());
        self.entries.iter().filter(|(_, entry)| has_any(entry)).map(|(stack, _)| stack).collect()
    }

    /// The stacks that have resources and read the outputs of this one.
    pub fn reading(&self, stack: &Stack) -> Vec<&Stack> {
        let readers = self.entries.iter().filter(|(_, entry)| entry.reads.contains(&stack.keys.full_name));
        readers.map(|(reader, _)| reader).collect()
    }

    pub(crate) fn without(&self, stack: &Stack) -> Self {
        let others = self.entries.iter().filter(|(other, _)| other.keys.full_name != stack.keys.full_name);
        Self { entries: others.cloned().collect(), damaged: self.damaged.clone() }
    }
}

impl Backend {
    /// Loads only the states whose entries are missing or outdated. With `may_mend`, it then writes those.
    pub fn index(&self, except: &StackRef, identify: Identify<'_>, may_mend: bool) -> Result<Index> {
        let except = self.at(except.clone()).keys.full_name;
        let stacks = self.revisions(None, |stack| stack.keys.full_name != except)?;
        let mut index = Index::default();
        self.read_into(&mut index, stacks, identify, may_mend)?;
        Ok(index)
    }

    /// Replaces what the index has of these stacks. The state of one without a revision is always loaded.
    pub(crate) fn read_into(
        &self,
        index: &mut Index,
        stacks: Vec<(Stack, Option<String>)>,
        identify: Identify<'_>,
        may_mend: bool,
    ) -> Result<()> {
        let names = BTreeSet::from_iter(stacks.iter().map(|(stack, _)| &stack.keys.full_name));
        index.entries.retain(|(stack, _)| !names.contains(&stack.keys.full_name));
        let blobs =
            self.store().get_all(&Vec::from_iter(stacks.iter().map(|(stack, _)| stack.keys.index())))?;
        let stored = Vec::from_iter(stacks.into_iter().zip(blobs));
        let found = concurrently(&stored, |((stack, revision), blob)| {
            self.entry(stack, revision.as_deref(), blob.as_ref(), identify, may_mend)
        });
        for (((stack, _), _), found) in stored.into_iter().zip(found) {
            let (entry, damage) =
                found.with_context(|| format!("cannot tell what {} has", stack.name.label()))?;
            index.entries.push((stack, Arc::new(entry)));
            index.damaged.extend(damage);
        }
        Ok(())
    }

    /// If the state is damaged, this returns the stack's last entry together with the error.
    fn entry(
        &self,
        stack: &Stack,
        revision: Option<&str>,
        blob: Option<&Blob>,
        identify: Identify<'_>,
        may_mend: bool,
    ) -> Result<(Entry, Option<Error>)> {
        let mut last: Option<Entry> = blob.and_then(|blob| from_versioned(&blob.bytes, FORMAT, "").ok());
        let is_current =
            |entry: &mut Entry| revision == Some(entry.revision.as_str()) && entry.written_by == VERSION;
        if let Some(entry) = last.take_if(is_current) {
            return Ok((entry, None));
        }
        let state = match stack.load() {
            Ok(state) => state,
            Err(error) if error.class == ErrorClass::NoSuchStack => return Ok((Entry::default(), None)),
            Err(error) if !stack.is_damaged()? => return Err(error),
            Err(error) if last.is_none() && stack.was_ever_changed()? => return Err(error),
            Err(error) => return Ok((last.unwrap_or_default(), Some(error))),
        };
        let entry = self.describe(stack, &state, &stack.uses()?, identify);
        let is_newer = blob.is_some_and(|blob| check_version(&blob.bytes, FORMAT, "").is_err());
        if let Some(revision) = revision
            && may_mend
            && !is_newer
        {
            // A user who may only read the stack cannot write the entry, and does not need to.
            _ = stack.write_entry(Entry { revision: revision.to_owned(), ..entry.clone() });
        }
        Ok((entry, None))
    }

    fn describe(&self, stack: &Stack, state: &State, uses: &Uses, identify: Identify<'_>) -> Entry {
        let records = state.snapshot.records.iter();
        let managed = records.filter(|record| is_managed(record) && !record.pending_replacement);
        let prints = managed.flat_map(|record| Fingerprint::of_record(record, identify));
        let mut objects = Vec::from_iter(prints.map(|print| print.0));
        objects.sort_unstable();
        objects.dedup();
        let reads = uses.outputs_read(state, &stack.name.project).into_iter();
        let reads = reads.map(|name| self.at(name).keys.full_name).collect();
        Entry { revision: String::new(), written_by: VERSION.into(), reads, objects }
    }
}

impl Writer {
    /// Writes the stack's entry. `state` must be what the checkpoint now has.
    pub fn index(&self, backend: &Backend, state: &State, uses: &Uses, identify: Identify<'_>) -> Result<()> {
        let stack = &self.stack;
        let Some(revision) = stack.checkpoint_revision()? else { return Ok(()) };
        stack.write_entry(Entry { revision, ..backend.describe(stack, state, uses, identify) })
    }
}

impl Stack {
    fn write_entry(&self, entry: Entry) -> Result<()> {
        self.store.put(&self.keys.index(), &to_versioned(FORMAT, &entry)?)
    }

    /// Whether the checkpoint is not even JSON. A store that is away, or a newer format, is no damage.
    fn is_damaged(&self) -> Result<bool> {
        let forms = self.store.get_all(&Compression::ALL.map(|form| self.checkpoint_key(form)))?;
        let is_json = |blob: Blob| {
            Compression::unpack(blob.bytes)
                .is_ok_and(|plain| serde_json::from_slice::<serde::de::IgnoredAny>(&plain).is_ok())
        };
        Ok(!forms.into_iter().flatten().any(is_json))
    }

    /// Each write to a checkpoint but the first leaves the one before beside it.
    fn was_ever_changed(&self) -> Result<bool> {
        let earlier = self.store.get_all(&Compression::ALL.map(|form| self.checkpoint_key(form) + ".bak"))?;
        Ok(earlier.iter().any(Option::is_some) || !self.history_keys()?.is_empty())
    }
}

mod packed {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(prints: &[[u8; 4]], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&hex::encode(prints.as_flattened()))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<[u8; 4]>, D::Error> {
        let bytes = hex::decode(String::deserialize(deserializer)?).map_err(D::Error::custom)?;
        match bytes.as_chunks() {
            (prints, []) if prints.is_sorted() => Ok(prints.to_vec()),
            _ => Err(D::Error::custom("the fingerprints are cut short or out of order")),
        }
    }
}

#[cfg(test)]
mod tests {
    use purlin_core::{TypeToken, Urn};

    use super::*;

    fn login(name: Value) -> Record {
        let urn = Urn::from_parts("dev", "demo", "db:index:Login", "login");
        let mut record = Record::new(urn, TypeToken::parse("db:index:Login").unwrap(), true);
        record.inputs.insert("name".into(), name);
        Record { id: Some("7".into()), ..record }
    }

    fn by_name(record: &Record) -> Facts {
        let nature = Nature::Named(record.inputs["name"].as_str().map(str::to_owned));
        Facts { family: "login".into(), nature, ..Facts::default() }
    }

    fn is_found(stored: &[Fingerprint], record: &Record, identify: Identify<'_>) -> bool {
        let facts = identify(record);
        let wanted = Fingerprint::to_find(&facts.key(record).unwrap(), [(record, &facts)]);
        wanted.iter().any(|print| stored.contains(print))
    }

    #[test]
    fn a_secret_name_leaves_no_trace_and_is_still_found() {
        let [first, second] = ["alice", "bob"].map(|name| login(Value::from(name).secret_if(true)));
        let stored = Fingerprint::of_record(&first, &by_name);
        assert_eq!(stored, Fingerprint::of_record(&second, &by_name));
        assert!(is_found(&stored, &Record { id: Some("8".into()), ..first }, &by_name));
    }

    #[test]
    fn projects_need_not_agree_on_what_names_a_type() {
        let (alice, bob) = (login("alice".into()), Record { id: Some("8".into()), ..login("bob".into()) });
        let (named, unknown) =
            (Fingerprint::of_record(&alice, &by_name), Fingerprint::of_record(&alice, &Facts::unknown));
        assert!(is_found(&named, &alice, &Facts::unknown));
        assert!(is_found(&unknown, &Record { id: Some("9".into()), ..alice }, &by_name));
        assert!(!is_found(&named, &bob, &by_name) && !is_found(&unknown, &bob, &Facts::unknown));
    }

    #[test]
    fn the_sample_of_version_1_opens() {
        let sample = include_bytes!("../tests/samples/index-v1/.purlin/index/demo/dev.json");
        let entry: Entry = from_versioned(sample, FORMAT, "").unwrap();
        let stored = Vec::from_iter(entry.objects.into_iter().map(Fingerprint));
        assert!(is_found(&stored, &login("alice".into()), &by_name));
        assert_eq!(entry.reads, BTreeSet::from(["organization/net/dev".to_owned()]));
    }
}
