//! Changing environments: draft, check, and claim the next revision.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use purlin_cloud::server::KEYS_URL;
use purlin_config::StoredKey;
use purlin_config::yaml::Document;
use purlin_core::{Diagnostic, Error, Result, err};

use crate::catalog::{Head, no_tag, not_found};
use crate::consumers::Change;
use crate::reader::Loaded;
use crate::{Definition, Draft, DryRun, Environments, Name, Numbering, Revision, Version};

/// Each attempt that is lost means that another writer has landed.
const ATTEMPTS: u64 = 40;

#[derive(Clone, Copy, PartialEq)]
pub enum Existence {
    New,
    Existing,
    Either,
}

pub struct Written {
    /// The latest, whether or not it is new.
    pub revision: Revision,
    pub is_new: bool,
    pub warnings: Vec<Diagnostic>,
}

impl Environments {
    /// If another writer comes first, `change` is called again, on top of what that one wrote.
    ///
    /// `force` goes ahead although a consumer breaks. Nothing overrides the environment's own contract.
    pub fn write(
        &self,
        name: &Name,
        existence: Existence,
        force: bool,
        mut change: impl FnMut(&mut Draft<'_>) -> Result<()>,
    ) -> Result<Written> {
        for attempt in 1..=ATTEMPTS {
            let (mut draft, serial) = self.draft(name, existence)?;
            change(&mut draft)?;
            let (loaded, warnings) = self.check(&mut draft, serial, Definition::parse)?;
            let definition = draft.sealed_text()?;
            let revision = Revision { definition, ..self.next_revision(&draft, serial) };
            let has_previous = draft.previous.is_some();
            if let Some(previous) = draft.previous.filter(|previous| says_the_same(previous, &revision)) {
                return Ok(Written { revision: previous, is_new: false, warnings });
            }
            if !force && has_previous {
                self.guard_consumers(name, &Change::Becomes(Version::Latest, Ok(loaded)))?;
            }
            if self.catalog.append(&revision)? {
                return Ok(Written { revision, is_new: true, warnings });
            }
            std::thread::sleep(Duration::from_millis(fastrand::u64(..attempt * 20)));
        }
        Err(err!("others keep writing {name}, so this change was not made").hint("try again"))
    }

    /// All that [`Self::write`] would do, short of storing anything. It also says whether that would be refused.
    pub fn dry_run(
        &self,
        name: &Name,
        change: impl FnOnce(&mut Draft<'_>) -> Result<()>,
    ) -> Result<(DryRun, Result<()>)> {
        let (mut draft, serial) = self.draft(name, Existence::Either)?;
        change(&mut draft)?;
        let (loaded, _) = self.check(&mut draft, serial, Definition::of_dry_run)?;
        let verdict = self.guard_consumers(name, &Change::Becomes(Version::Latest, Ok(loaded.clone())));
        Ok((DryRun(loaded), verdict))
    }

    fn draft(&self, name: &Name, existence: Existence) -> Result<(Draft<'_>, u64)> {
        let Head { serial, latest } = self.catalog.head(name)?;
        match (existence, &latest) {
            (Existence::New, Some(_)) => Err(exists(name)),
            (Existence::Existing, None) => Err(self.catalog.missing(name)),
            _ => Ok((Draft::after(self, name, latest)?, serial + 1)),
        }
    }

    /// The definition is left empty, for the caller to fill in.
    fn next_revision(&self, draft: &Draft<'_>, serial: u64) -> Revision {
        let numbering = draft.previous.as_ref().map(|previous| previous.numbering);
        Revision {
            name: draft.name.clone(),
            number: serial,
            numbering: numbering.unwrap_or(Numbering::starting_at(serial)),
            serial,
            created: Timestamp::now(),
            author: self.user.clone(),
            note: draft.note.clone(),
            key: draft.key.clone(),
            produced: draft.standing_claims(),
            definition: String::new(),
        }
    }

    /// Checks a draft before its secrets are encrypted, so that a mistake is reported at its line in the user's file.
    fn check(
        &self,
        draft: &mut Draft<'_>,
        serial: u64,
        parse: fn(&Document) -> Result<Definition>,
    ) -> Result<(Arc<Loaded>, Vec<Diagnostic>)> {
        let had_values =
            |previous: Revision| Loaded::stored(previous).is_ok_and(|was| was.definition.has_values());
        let loaded = Arc::new(Loaded {
            definition: parse(draft.document()?)?,
            revision: Some(self.next_revision(draft, serial)),
            may_wait: !draft.previous.clone().is_some_and(had_values),
        });
        let mut reader = self.reader();
        reader.suppose(&DryRun(loaded.clone()));
        let evaluation = reader.check(&loaded).into_result()?;
        let warnings = [draft.warnings.clone(), evaluation.exports()?.warnings, evaluation.warnings].concat();
        Ok((loaded, warnings))
    }

    /// Its revisions stay in the store.
    pub fn remove(&self, name: &Name, force: bool) -> Result<()> {
        let latest = self.catalog.latest(name)?;
        if !force {
            self.guard_consumers(name, &Change::Removed(not_found(name)))?;
        }
        match self.catalog.remove(&latest, &self.user)? {
            true => Ok(()),
            false => Err(err!("{name} has just been changed, and so was not removed")),
        }
    }

    pub fn set_tag(&self, tag: &str, revision: &Revision, force: bool) -> Result<()> {
        if !force {
            let change = Change::Becomes(Version::Tag(tag.to_owned()), Loaded::stored(revision.clone()));
            self.guard_consumers(&revision.name, &change)?;
        }
        self.catalog.set_tag(tag, revision, &self.user)
    }

    pub fn remove_tag(&self, name: &Name, tag: &str, force: bool) -> Result<()> {
        let version = Version::Tag(tag.to_owned());
        self.catalog.get(&name.at(version.clone()))?;
        if !force {
            self.guard_consumers(name, &Change::Becomes(version, Err(no_tag(name, tag))))?;
        }
        self.catalog.remove_tag(name, tag)
    }

    /// The copy shares the key, so no secret is decrypted, unless a server holds it: sharing that would share the
    /// right to both. Without the history, only tags of the latest are kept.
    pub fn copy(&self, source: &Name, target: &Name, with_history: bool, with_tags: bool) -> Result<()> {
        let latest = self.catalog.latest(source)?;
        let tags = if with_tags { self.catalog.tags(&latest)? } else { Vec::new() };
        let originals = if with_history { self.catalog.history(&latest)? } else { vec![latest] };
        let (_, first_serial) = self.draft(target, Existence::New)?;
        let is_servers =
            |revision: &Revision| revision.key.as_ref().and_then(StoredKey::url) == Some(KEYS_URL);
        let own_key = originals.iter().any(is_servers).then(|| self.surroundings.create_key()).transpose()?;
        let numbering = Numbering::starting_at(first_serial);
        for (original, serial) in originals.into_iter().rev().zip(first_serial..) {
            let mut copy =
                Revision { name: target.clone(), number: serial, numbering, serial, ..original.clone() };
            if !with_history {
                (copy.created, copy.author) = (Timestamp::now(), self.user.clone());
                copy.note = format!("cloned from {source}@{}", original.number);
            }
            if is_servers(&original) {
                let mut sealed = Draft::after(self, target, None)?;
                sealed.key = own_key.clone();
                sealed.restore(&original)?;
                (copy.definition, copy.key) = (sealed.sealed_text()?, own_key.clone());
            }
            // Stacks that publish to the source do not publish to the copy.
            copy.produced.retain(|producer, _| crate::producers::stack_of(producer).is_none());
            if !self.catalog.append(&copy)? {
                return Err(err!("someone else wrote {target} while it was being cloned"));
            }
            for tag in tags.iter().filter(|tag| tag.number == original.number) {
                self.catalog.set_tag(&tag.name, &copy, &self.user)?;
            }
        }
        Ok(())
    }
}

fn says_the_same(a: &Revision, b: &Revision) -> bool {
    (&a.definition, &a.key, &a.produced) == (&b.definition, &b.key, &b.produced)
}

fn exists(name: &Name) -> Error {
    err!("the environment {name} already exists").hint(format!("change it with `purlin env edit {name}`"))
}
