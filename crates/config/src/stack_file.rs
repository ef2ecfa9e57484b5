//! `Pulumi.STACK.yaml`: one stack's config.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use purlin_core::path::Segment;
use purlin_core::{Context, Error, PropertyPath, Result, Site, err, suggest};

use crate::declaration::full_key;
use crate::yaml::{self, Document};
use crate::{Data, edit, text};

const CONFIG: &str = "config";
const SALT: &str = "encryptionsalt";
const PROVIDER: &str = "secretsprovider";
const ENCRYPTED_KEY: &str = "encryptedkey";
pub const ENVIRONMENT: &str = "environment";
const KEYS: [&str; 5] = [CONFIG, SALT, PROVIDER, ENCRYPTED_KEY, ENVIRONMENT];

pub struct StackFile {
    pub path: PathBuf,
    pub(crate) document: Document,
    /// The document with the changes that are not saved yet.
    pub(crate) data: Data,
    /// How each full key is spelt in the file.
    spellings: BTreeMap<String, String>,
}

/// What a config file or a state keeps, so that those who are entitled can get the key of its secrets.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum StoredKey {
    /// Gives the key together with a passphrase.
    Salt(String),
    Wrapped {
        url: String,
        encrypted_key: String,
    },
}

impl StoredKey {
    /// A key that comes from a passphrase has no URL.
    pub fn url(&self) -> Option<&str> {
        match self {
            Self::Salt(_) => None,
            Self::Wrapped { url, .. } => Some(url),
        }
    }
}

/// A config key, or with `--path` a place inside one.
#[derive(Clone, Debug)]
pub struct Address {
    pub key: String,
    pub within: Vec<Segment>,
}

impl Address {
    pub fn parse(project: &str, text: &str, is_path: bool) -> Result<Self> {
        if !is_path {
            return Ok(Self { key: full_key(project, text)?, within: Vec::new() });
        }
        // A colon further on belongs to a key inside the value.
        let (namespace, path) =
            text.split_once(':').filter(|(namespace, _)| !namespace.contains('[')).unwrap_or((project, text));
        let path = PropertyPath::parse(path)?;
        let name = path.first_key().ok_or_else(|| err!("the path `{text}` must start with a name"))?;
        Ok(Self { key: full_key(project, &format!("{namespace}:{name}"))?, within: path.0[1..].to_vec() })
    }
}

impl StackFile {
    /// A file that does not exist is an empty one.
    pub fn load(path: &Path, project: &str) -> Result<Self> {
        let empty = || Document::parse(yaml::file_name(path), String::new());
        let document = if path.exists() { Document::load(path) } else { empty() }?;
        let spellings = Self::check(&document, project).map_err(Error::unquoted)?;
        Ok(Self { path: path.to_owned(), data: document.data(), document, spellings })
    }

    fn check(document: &Document, project: &str) -> Result<BTreeMap<String, String>> {
        // Other tools may add keys, but a misspelt one would silently leave the stack without its config.
        let entries = document.entries(&document.root, "a stack's settings")?;
        let mut problems = Vec::new();
        for entry in entries.iter().filter(|entry| !KEYS.contains(&entry.key.as_str())) {
            if !suggest::nearest(&entry.key, KEYS).is_empty() {
                problems.push(document.unknown_key(entry, "a stack's settings file", &KEYS));
            } else if entry.key.contains(':') {
                let error = document.error(&entry.key_range, format!("`{}` is outside `config`", entry.key));
                problems.push(error.hint("indent it under `config:`"));
            }
        }
        let mut spellings = BTreeMap::new();
        for entry in document.entries_of(&document.root, CONFIG)? {
            match full_key(project, &entry.key) {
                Ok(key) if spellings.insert(key.clone(), entry.key.clone()).is_none() => {}
                Ok(key) => problems.push(
                    document.error(&entry.key_range, format!("`{key}` is set twice")).hint("remove one"),
                ),
                Err(error) => problems.push(error.at(document.site(&entry.key_range))),
            }
        }
        Error::gather(problems).map(|()| spellings)
    }

    fn top_level(&self, key: &str) -> Option<&Data> {
        self.data.get(&[Segment::Key(key.into())]).filter(|data| **data != Data::Null)
    }

    pub fn key(&self) -> Option<StoredKey> {
        let text = |key| self.top_level(key).map(Data::to_text).filter(|text| !text.is_empty());
        match self.secrets_provider() {
            Some(url) => Some(StoredKey::Wrapped { url, encrypted_key: text(ENCRYPTED_KEY)? }),
            None => text(SALT).map(StoredKey::Salt),
        }
    }

    /// The secrets are left as they are.
    pub fn set_key(&mut self, key: StoredKey) -> Result<()> {
        let at = |name: &str| [Segment::Key(name.into())];
        match key {
            StoredKey::Salt(salt) => {
                if self.secrets_provider().is_some() {
                    self.data.remove(&at(PROVIDER));
                }
                self.data.remove(&at(ENCRYPTED_KEY));
                self.data.set(&at(SALT), Data::Text(salt))
            }
            StoredKey::Wrapped { url, encrypted_key } => {
                self.data.remove(&at(SALT));
                self.data.set(&at(PROVIDER), Data::Text(url))?;
                self.data.set(&at(ENCRYPTED_KEY), Data::Text(encrypted_key))
            }
        }
    }

    pub fn has_secrets(&self) -> bool {
        self.settings().values().any(Data::is_secret)
    }

    /// Replaces each secret's ciphertext.
    pub fn change_secrets(&mut self, change: impl Fn(&str) -> Result<String>) -> Result<()> {
        for (key, value) in self.settings().into_iter().filter(|(_, value)| value.is_secret()) {
            let changed = value.map_secrets(&mut |ciphertext| change(ciphertext).map(Data::secure));
            let changed = changed.map_err(|error| self.site(&key).into_iter().fold(error, Error::at))?;
            self.set(&Address { key, within: Vec::new() }, changed)?;
        }
        Ok(())
    }

    pub fn names_secrets_provider(&self) -> bool {
        self.top_level(PROVIDER).is_some()
    }

    /// A provider's URL. Passphrases have none.
    pub fn secrets_provider(&self) -> Option<String> {
        let name = self.top_level(PROVIDER).map(Data::to_text);
        name.filter(|name| !matches!(name.as_str(), "" | "passphrase" | "default"))
    }

    /// With the changes that are not saved yet.
    pub fn environment(&self) -> Option<&Data> {
        self.top_level(ENVIRONMENT).filter(|data| data.spans_lines() || !data.is_structured())
    }

    pub fn set_environment(&mut self, environment: Option<Data>) -> Result<()> {
        let place = [Segment::Key(ENVIRONMENT.into())];
        match environment {
            Some(environment) => self.data.set(&place, environment)?,
            None => self.data.remove(&place),
        }
        Ok(())
    }

    /// As it would be saved now.
    pub fn document(&self) -> Result<Document> {
        edit::changed(&self.document, &self.data)
    }

    /// By full key.
    pub fn settings(&self) -> BTreeMap<String, Data> {
        let whole = |key: &String| self.get(&Address { key: key.clone(), within: Vec::new() });
        self.spellings.keys().filter_map(|key| Some((key.clone(), whole(key)?.clone()))).collect()
    }

    /// Where a config value is written. The line is not for quoting, since it may be a secret left in clear.
    pub fn site(&self, key: &str) -> Option<Site> {
        let value = self.document.root.get(CONFIG)?.get(self.spellings.get(key)?)?;
        Some(Site { quotable: false, ..self.document.site(&value.range) })
    }

    pub fn get(&self, address: &Address) -> Option<&Data> {
        self.data.get(&self.full_path(address))
    }

    pub fn set(&mut self, address: &Address, value: Data) -> Result<()> {
        self.spellings.entry(address.key.clone()).or_insert_with(|| address.key.clone());
        self.data.set(&self.full_path(address), value).with_context(|| format!("cannot set {}", address.key))
    }

    pub fn remove(&mut self, address: &Address) {
        self.data.remove(&self.full_path(address));
    }

    fn full_path(&self, address: &Address) -> Vec<Segment> {
        let key = self.spellings.get(&address.key).unwrap_or(&address.key);
        [&[Segment::Key(CONFIG.into()), Segment::Key(key.clone())], address.within.as_slice()].concat()
    }

    /// Writes the file only if something changed.
    pub fn save(&mut self) -> Result<()> {
        let document = self.document()?;
        if document.file.text != self.document.file.text {
            text::write(&self.path, &document.file.text)?;
            self.document = document;
        }
        Ok(())
    }
}
