//! Environments at rest. Each is a row of numbered files that are created once and never changed.
//!
//! A write claims the next number, so of two writers one is always told. Removing an environment is such a write too.

use std::collections::BTreeMap;

use jiff::Timestamp;
use purlin_config::yaml::Document;
use purlin_config::{StoredKey, edit};
use purlin_core::json::Cipher;
use purlin_core::redact::MASK;
use purlin_core::{Error, Result, err, suggest};
use purlin_store::{Store, check_version, concurrently, from_versioned, from_versions, to_versioned};
use serde::{Deserialize, Serialize};

use crate::secrets::{self, Secret};
use crate::{Name, Numbering, Reference, Version};

const ROOT: &str = ".purlin/environments";
const FORMAT: u64 = 1;
/// Only for the revisions of a name that was removed before, so that an older purlin can read all others.
const FORMAT_WITH_NUMBERING: u64 = 2;

#[derive(Clone)]
pub struct Catalog {
    store: Store,
}

#[derive(Clone)]
pub struct Revision {
    pub name: Name,
    /// Counts on if the environment is removed and made again.
    pub number: u64,
    pub numbering: Numbering,
    /// The number of its file, which never comes again.
    pub serial: u64,
    pub created: Timestamp,
    pub author: String,
    /// How it came about, if not by an edit.
    pub note: String,
    /// `None` until there is a secret.
    pub key: Option<StoredKey>,
    /// The paths that each producer has written, and removes when it no longer has them.
    pub produced: BTreeMap<String, Vec<String>>,
    /// YAML, with its secrets encrypted.
    pub definition: String,
}

pub struct Tag {
    pub name: String,
    pub number: u64,
    pub modified: Timestamp,
    pub author: String,
}

/// The end of an environment's row.
pub(crate) struct Head {
    pub serial: u64,
    /// `None` if it has been removed, or was never there.
    pub latest: Option<Revision>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct RevisionFile {
    /// 0 marks a removal.
    number: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    numbering: Option<Numbering>,
    created: i64,
    author: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    note: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<KeyFile>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    produced: BTreeMap<String, Vec<String>>,
    definition: String,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
enum KeyFile {
    Salt { salt: String },
    Wrapped { url: String, encrypted_key: String },
}

impl From<StoredKey> for KeyFile {
    fn from(key: StoredKey) -> Self {
        match key {
            StoredKey::Salt(salt) => Self::Salt { salt },
            StoredKey::Wrapped { url, encrypted_key } => Self::Wrapped { url, encrypted_key },
        }
    }
}

#[derive(Serialize, Deserialize)]
struct TagFile {
    serial: u64,
    modified: i64,
    author: String,
}

impl Revision {
    /// `place` is where a person would find the file.
    pub fn parse(name: &Name, serial: u64, bytes: &[u8], place: &str) -> Result<Self> {
        let file: RevisionFile = from_versions(bytes, FORMAT..=FORMAT_WITH_NUMBERING, place)?;
        Ok(Self {
            name: name.clone(),
            number: file.number,
            numbering: file.numbering.unwrap_or_else(|| Numbering::of_version_1(serial, file.number)),
            serial,
            created: Timestamp::from_second(file.created).unwrap_or_default(),
            author: file.author,
            note: file.note,
            key: file.key.map(|key| match key {
                KeyFile::Salt { salt } => StoredKey::Salt(salt),
                KeyFile::Wrapped { url, encrypted_key } => StoredKey::Wrapped { url, encrypted_key },
            }),
            produced: file.produced,
            definition: file.definition,
        })
    }

    pub fn document(&self) -> Result<Document> {
        Document::parse(self.name.to_string(), self.definition.clone())
    }

    /// The definition for a person to read, with each secret in clear if there is a key, and masked otherwise.
    pub fn shown(&self, cipher: Option<&dyn Cipher>) -> Result<String> {
        let document = self.document()?;
        let mut data = document.data();
        secrets::replace(&mut data, &mut Vec::new(), &mut |_, secret| {
            Ok(Some(Secret::Plain(match (secret, cipher) {
                (Secret::Sealed(ciphertext), Some(cipher)) => secrets::decrypt(cipher, &ciphertext)?,
                (Secret::Sealed(_), None) => MASK.into(),
                (Secret::Plain(reference), _) => reference,
            })))
        })?;
        edit::rewrite(&document, &data)
    }

    /// The number and the serial of this revision and of each one before it, newest first.
    pub fn numbers(&self) -> impl Iterator<Item = (u64, u64)> + use<> {
        let numbering = self.numbering;
        let serials = (numbering.first_serial()..=self.serial).rev();
        serials.filter_map(move |serial| Some((numbering.number_of(serial)?, serial)))
    }

    fn not_among_them(&self, number: u64) -> Error {
        let (name, last) = (&self.name, self.number);
        if (1..last).contains(&number) {
            let hint = format!(
                "a number is never used twice; `purlin env version history {name}` lists those that it has"
            );
            return err!("{name} has no revision {number}, since it was removed and made again").hint(hint);
        }
        let first = self.numbers().last().map_or(last, |(number, _)| number);
        err!("{name} has no revision {number}").hint(format!("its revisions are {first} to {last}"))
    }
}

impl Catalog {
    pub fn new(store: Store) -> Self {
        Self { store }
    }

    /// The latest revision of each, sorted by name.
    pub fn all(&self) -> Result<Vec<Revision>> {
        let latest = concurrently(&self.names()?, |name| self.find(name));
        latest.into_iter().filter_map(Result::transpose).collect()
    }

    /// Those that have been removed are among them.
    pub fn names(&self) -> Result<Vec<Name>> {
        let in_project = |project: &String| {
            let folders = self.store.list(&format!("{ROOT}/{project}"))?.folders;
            Ok(Vec::from_iter(folders.iter().filter_map(|name| Name::new(project, name).ok())))
        };
        let by_project = concurrently(&self.store.list(ROOT)?.folders, in_project);
        Ok(by_project.into_iter().collect::<Result<Vec<_>>>()?.concat())
    }

    pub(crate) fn head(&self, name: &Name) -> Result<Head> {
        let serial = self.last_serial(name)?;
        let latest = (serial > 0).then(|| self.at_serial(name, serial)).transpose()?;
        Ok(Head { serial, latest: latest.filter(|revision| revision.number > 0) })
    }

    /// 0 if there has never been a revision.
    pub fn last_serial(&self, name: &Name) -> Result<u64> {
        let files = self.store.list(&format!("{ROOT}/{name}"))?.files;
        Ok(files.iter().filter_map(|file| file.strip_suffix(".json")?.parse().ok()).max().unwrap_or(0))
    }

    /// A removal has the number 0.
    pub fn at_serial(&self, name: &Name, serial: u64) -> Result<Revision> {
        Ok(self.read(name, &[serial])?.remove(0))
    }

    /// Its latest revision, if it exists.
    pub fn find(&self, name: &Name) -> Result<Option<Revision>> {
        Ok(self.head(name)?.latest)
    }

    pub fn latest(&self, name: &Name) -> Result<Revision> {
        self.find(name)?.ok_or_else(|| self.missing(name))
    }

    pub(crate) fn missing(&self, name: &Name) -> Error {
        let others =
            Vec::from_iter(self.all().unwrap_or_default().iter().map(|other| other.name.to_string()));
        let near = suggest::did_you_mean(&name.to_string(), others.iter().map(String::as_str));
        not_found(name).hint(near.unwrap_or_else(|| format!("create it with `purlin env init {name}`")))
    }

    pub fn get(&self, Reference { name, version }: &Reference) -> Result<Revision> {
        let latest = self.latest(name)?;
        let number = match version {
            Version::Latest => return Ok(latest),
            Version::Number(number) => *number,
            Version::Tag(tag) => {
                let tags = self.tags(&latest)?;
                let near = || suggest::near_or_all(tag, tags.iter().map(|each| each.name.as_str()));
                let found = tags.iter().find(|each| each.name == *tag);
                found.ok_or_else(|| no_tag(name, tag).maybe_hint(near()))?.number
            }
        };
        // A tag may point at a revision that was written after `latest` was read. A typed number may not.
        match latest.numbering.serial_of(number) {
            Some(serial) if serial <= latest.serial || matches!(version, Version::Tag(_)) => {
                self.at_serial(name, serial)
            }
            _ => Err(latest.not_among_them(number)),
        }
    }

    /// This revision and those before it, newest first.
    pub fn history(&self, last: &Revision) -> Result<Vec<Revision>> {
        self.read(&last.name, &Vec::from_iter(last.numbers().map(|(_, serial)| serial)))
    }

    pub(crate) fn read(&self, name: &Name, serials: &[u64]) -> Result<Vec<Revision>> {
        let keys = Vec::from_iter(serials.iter().map(|serial| revision_key(name, *serial)));
        let read = |((key, serial), blob): ((&String, &u64), Option<purlin_store::Blob>)| {
            let place = self.store.locate(key);
            let blob = blob.ok_or_else(|| err!("{place} is missing").hint("restore it from a backup"))?;
            Revision::parse(name, *serial, &blob.bytes, &place)
        };
        keys.iter().zip(serials).zip(self.store.get_all(&keys)?).map(read).collect()
    }

    /// False if another writer has taken its serial.
    pub(crate) fn append(&self, revision: &Revision) -> Result<bool> {
        let Revision { name, number, numbering, serial, created, author, note, key, produced, definition } =
            revision.clone();
        let (key, created) = (key.map(KeyFile::from), created.as_second());
        let numbering = (numbering != Numbering::of_version_1(serial, number)).then_some(numbering);
        let file = RevisionFile { number, numbering, created, author, note, key, produced, definition };
        self.create(&name, serial, &file)
    }

    /// False if `latest` is no longer the latest.
    pub(crate) fn remove(&self, latest: &Revision, author: &str) -> Result<bool> {
        let created = Timestamp::now().as_second();
        let file = RevisionFile { created, author: author.to_owned(), ..RevisionFile::default() };
        self.create(&latest.name, latest.serial + 1, &file)
    }

    fn create(&self, name: &Name, serial: u64, file: &RevisionFile) -> Result<bool> {
        self.store.check_writable()?;
        let format = if file.numbering.is_some() { FORMAT_WITH_NUMBERING } else { FORMAT };
        self.store.create(&revision_key(name, serial), &to_versioned(format, file)?)
    }

    /// Replaces the definition and the key, and keeps the rest of the file as it is. Only erasing may do this.
    pub(crate) fn rewrite(&self, revision: &Revision) -> Result<()> {
        let key = revision_key(&revision.name, revision.serial);
        let changed = || err!("{} has just been changed", self.store.locate(&key)).hint("try again");
        let blob = self.store.get_all(std::slice::from_ref(&key))?.pop().flatten().ok_or_else(changed)?;
        let mut file: serde_json::Map<_, _> = serde_json::from_slice(&blob.bytes).map_err(|_| changed())?;
        file.insert("definition".into(), revision.definition.as_str().into());
        file.insert("key".into(), serde_json::json!(revision.key.clone().map(KeyFile::from)));
        let text = format!("{:#}\n", serde_json::Value::from(file));
        if self.store.replace(&key, text.as_bytes(), &blob.version)? { Ok(()) } else { Err(changed()) }
    }

    /// Where the revisions are, for a person to find.
    pub fn locate(&self, name: &Name) -> String {
        self.store.locate(&format!("{ROOT}/{name}"))
    }

    /// Without `latest`, which is not stored.
    pub fn tags(&self, latest: &Revision) -> Result<Vec<Tag>> {
        let files = self.store.list(&format!("{ROOT}/{}/tags", latest.name))?.files;
        let names = Vec::from_iter(files.iter().filter_map(|file| file.strip_suffix(".json")));
        let keys = Vec::from_iter(names.iter().map(|tag| tag_key(&latest.name, tag)));
        let mut tags = Vec::new();
        for ((name, key), blob) in names.iter().zip(&keys).zip(self.store.get_all(&keys)?) {
            let Some(blob) = blob else { continue };
            let TagFile { serial, modified, author } =
                from_versioned(&blob.bytes, FORMAT, &self.store.locate(key))?;
            if let Some(number) = latest.numbering.number_of(serial) {
                let modified = Timestamp::from_second(modified).unwrap_or_default();
                tags.push(Tag { name: name.to_string(), number, modified, author });
            }
        }
        Ok(tags)
    }

    pub(crate) fn set_tag(&self, tag: &str, revision: &Revision, author: &str) -> Result<()> {
        let modified = Timestamp::now().as_second();
        let file = TagFile { serial: revision.serial, modified, author: author.into() };
        let key = tag_key(&revision.name, tag);
        check_version(&self.store.get(&key)?.unwrap_or_default(), FORMAT, &self.store.locate(&key))?;
        self.store.put(&key, &to_versioned(FORMAT, &file)?)
    }

    pub(crate) fn remove_tag(&self, name: &Name, tag: &str) -> Result<()> {
        self.store.delete(&tag_key(name, tag))
    }
}

pub(crate) fn not_found(name: &Name) -> Error {
    err!("the environment {name} does not exist")
}

pub(crate) fn no_tag(name: &Name, tag: &str) -> Error {
    err!("{name} has no tag `{tag}`")
}

fn revision_key(name: &Name, serial: u64) -> String {
    format!("{ROOT}/{name}/{serial:08}.json")
}

fn tag_key(name: &Name, tag: &str) -> String {
    format!("{ROOT}/{name}/tags/{tag}.json")
}
