//! The next revision of an environment, while it is being made.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use purlin_config::yaml::Document;
use purlin_config::{Data, StoredKey, edit};
use purlin_core::json::Cipher;
use purlin_core::path::Segment;
use purlin_core::{Context, Diagnostic, Error, PropertyPath, Result};

use crate::language::escape;
use crate::secrets::{self, Secret};
use crate::{Environments, Name, Revision};

pub struct Draft<'e> {
    pub(crate) environments: &'e Environments,
    pub(crate) name: Name,
    /// The revision that the draft follows, or `None` for a new environment.
    pub previous: Option<Revision>,
    /// How it came about, if not by an edit.
    pub note: String,
    pub(crate) key: Option<StoredKey>,
    pub(crate) produced: BTreeMap<String, Vec<String>>,
    pub(crate) warnings: Vec<Diagnostic>,
    document: Document,
    /// The document with the changes so far.
    pub(crate) data: Data,
    /// The previous revision's secrets, by their place, for as long as the key is the same.
    earlier: BTreeMap<Vec<Segment>, String>,
    /// The ciphertexts that the key is known to open.
    trusted: HashSet<String>,
}

/// Where in the document a path of the command line leads: into `values`, unless it starts with `imports`.
pub fn place_of(path: &PropertyPath) -> Vec<Segment> {
    let values = (path.first_key() != Some("imports")).then(|| Segment::Key("values".into()));
    let spelt = path.0.iter().map(|segment| match segment {
        Segment::Key(key) => Segment::Key(escape(key)),
        other => other.clone(),
    });
    values.into_iter().chain(spelt).collect()
}

impl<'e> Draft<'e> {
    pub(crate) fn after(
        environments: &'e Environments,
        name: &Name,
        previous: Option<Revision>,
    ) -> Result<Self> {
        let text = previous.as_ref().map(|previous| previous.definition.clone());
        let document = Document::parse(name.to_string(), text.unwrap_or_default())?;
        let (mut data, mut earlier) = (document.data(), BTreeMap::new());
        secrets::replace(&mut data, &mut Vec::new(), &mut |place, secret| {
            if let Secret::Sealed(ciphertext) = secret {
                earlier.insert(place.to_vec(), ciphertext);
            }
            Ok(None)
        })?;
        Ok(Self {
            environments,
            name: name.clone(),
            note: String::new(),
            warnings: Vec::new(),
            key: previous.as_ref().and_then(|previous| previous.key.clone()),
            produced: previous.as_ref().map(|previous| previous.produced.clone()).unwrap_or_default(),
            previous,
            document,
            data,
            trusted: earlier.values().cloned().collect(),
            earlier,
        })
    }

    /// Takes a whole definition, whose secrets may be in clear.
    pub fn replace(&mut self, document: &Document) {
        (self.data, self.document) = (document.data(), document.clone());
    }

    /// Takes the definition of a revision, whose secrets may be under another key.
    pub fn restore(&mut self, revision: &Revision) -> Result<()> {
        self.replace(&Document::parse(self.name.to_string(), revision.definition.clone())?);
        self.produced = revision.produced.clone();
        self.key = self.key.take().or_else(|| revision.key.clone());
        let mut data = std::mem::take(&mut self.data);
        secrets::replace(&mut data, &mut Vec::new(), &mut |place, secret| match secret {
            Secret::Sealed(ciphertext) if self.key == revision.key => {
                self.trusted.insert(ciphertext);
                Ok(None)
            }
            Secret::Sealed(ciphertext) => {
                self.seal(place, &self.environments.decrypt(revision, &ciphertext)?).map(Some)
            }
            Secret::Plain(_) => Ok(None),
        })?;
        self.data = data;
        Ok(())
    }

    /// Encrypts the secrets again, under this key.
    pub fn change_key(&mut self, key: StoredKey) -> Result<()> {
        self.key = Some(key);
        self.earlier.clear();
        self.trusted.clear();
        self.previous.clone().map_or(Ok(()), |previous| self.restore(&previous))
    }

    pub fn get(&self, path: &PropertyPath) -> Option<&Data> {
        self.data.find(&place_of(path))
    }

    /// `value` is an expression: see [`Self::set_text`] for text that is to stay as it is.
    pub fn set(&mut self, path: &PropertyPath, value: Data) -> Result<()> {
        let place = place_of(path);
        let is_secret = |end: usize| self.data.find(&place[..end]).is_some_and(secrets::is_secret);
        let slot = match (1..place.len()).any(is_secret) {
            true => Err(Error::new("it would go into a secret").hint("remove that secret first")),
            false => self.data.slot(&place),
        };
        *slot.with_context(|| format!("cannot set `{path}`"))? = value;
        Ok(())
    }

    pub fn set_text(&mut self, path: &PropertyPath, text: &str) -> Result<()> {
        self.set(path, Data::Text(escape(text)))
    }

    pub fn set_secret(&mut self, path: &PropertyPath, text: &str) -> Result<()> {
        let sealed = self.seal(&place_of(path), text)?;
        self.set(path, sealed.into_data())
    }

    pub fn remove(&mut self, path: &PropertyPath) {
        self.data.take(&place_of(path));
    }

    /// A secret that has not changed keeps its ciphertext, so that writing it again makes no revision.
    pub(crate) fn seal(&mut self, place: &[Segment], text: &str) -> Result<Secret> {
        let cipher = self.cipher()?;
        let is_same =
            |earlier: &&String| secrets::decrypt(cipher.as_ref(), earlier).is_ok_and(|was| was == text);
        let ciphertext = match self.earlier.get(place).filter(is_same) {
            Some(earlier) => earlier.clone(),
            None => secrets::encrypt(cipher.as_ref(), text)?,
        };
        self.trusted.insert(ciphertext.clone());
        Ok(Secret::Sealed(ciphertext))
    }

    fn cipher(&mut self) -> Result<Arc<dyn Cipher>> {
        let surroundings = &self.environments.surroundings;
        let key = self.key.clone().map_or_else(|| surroundings.create_key(), Ok)?;
        surroundings.open_key(self.key.insert(key)).context(&self.name)
    }

    /// With the changes so far, and with everything else as it was written.
    pub(crate) fn document(&mut self) -> Result<&Document> {
        if self.data != self.document.data() {
            let text = edit::rewrite(&self.document, &self.data)?;
            self.document = Document::parse(self.document.file.name.clone(), text)?;
        }
        Ok(&self.document)
    }

    /// The text to store. A ciphertext that the key does not open is refused, since nobody could ever read it.
    pub(crate) fn sealed_text(&mut self) -> Result<String> {
        let mut data = self.data.clone();
        secrets::replace(&mut data, &mut Vec::new(), &mut |place, secret| match secret {
            Secret::Plain(text) => self.seal(place, &text).map(Some),
            Secret::Sealed(ciphertext) if self.trusted.contains(&ciphertext) => Ok(None),
            Secret::Sealed(ciphertext) => {
                let cipher = if self.key.is_some() { self.cipher() } else { Err(secrets::foreign()) };
                let opened = cipher.and_then(|cipher| secrets::decrypt(cipher.as_ref(), &ciphertext));
                opened.map(|_| None).with_context(|| format!("`{}`", PropertyPath(place.to_vec())))
            }
        })?;
        self.data = data;
        Ok(self.document()?.file.text.clone())
    }

    /// A path that somebody has removed no longer belongs to its producer.
    pub(crate) fn standing_claims(&self) -> BTreeMap<String, Vec<String>> {
        let mut claims = self.produced.clone();
        let stands = |path: &String| PropertyPath::parse(path).is_ok_and(|path| self.get(&path).is_some());
        for paths in claims.values_mut() {
            paths.retain(stands);
        }
        claims.retain(|_, paths| !paths.is_empty());
        claims
    }
}

impl Environments {
    pub(crate) fn decrypt(&self, revision: &Revision, ciphertext: &str) -> Result<String> {
        let cipher = self.surroundings.open_key(revision.key.as_ref().ok_or_else(secrets::foreign)?);
        secrets::decrypt(cipher.context(&revision.name)?.as_ref(), ciphertext)
    }

    /// A revision's definition with its secrets in clear.
    pub fn revealed(&self, revision: &Revision) -> Result<Document> {
        let mut draft = Draft::after(self, &revision.name, Some(revision.clone()))?;
        secrets::reveal(&mut draft.data, |ciphertext| self.decrypt(revision, ciphertext))?;
        draft.document().cloned()
    }
}
