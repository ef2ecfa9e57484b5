//! Values that earlier revisions have in clear, although they are secret now.

use purlin_config::{Data, edit};
use purlin_core::exposure::Exposure;
use purlin_core::path::Segment;
use purlin_core::redact::MASK;
use purlin_core::secret_texts::SecretTexts;
use purlin_core::{Context, Result, StackRef};

use crate::language::{FUNCTION_PREFIX, has_reference};
use crate::producers::stack_of;
use crate::secrets::{self, Secret};
use crate::{Definition, Environments, Name, Revision};

const VALUES: &str = "values";
const FROM_JSON: &str = "fn::fromJSON";

/// All that was ever stored under an environment's name.
pub struct Revisions {
    /// Newest first.
    all: Vec<Revision>,
    /// The definition of the latest, unless the environment has been removed.
    present: Data,
    pub exposure: Exposure,
}

impl Environments {
    pub fn revisions(&self, name: &Name) -> Result<Revisions> {
        let serials = Vec::from_iter((1..=self.catalog.last_serial(name)?).rev());
        let mut all = self.catalog.read(name, &serials)?;
        let present = all.first().map(data_of).transpose()?.unwrap_or_default();
        all.retain(|revision| revision.number > 0);
        let exposure = exposure_of(&all)?;
        Ok(Revisions { all, present, exposure })
    }

    /// The environments that hold outputs of this stack.
    pub fn published_by(&self, stack: &StackRef) -> Result<Vec<Name>> {
        let is_stack = |producer: &String| stack_of(producer).as_ref() == Some(stack);
        let published = self.catalog.all()?.into_iter().filter(|latest| latest.produced.keys().any(is_stack));
        Ok(published.map(|latest| latest.name).collect())
    }

    /// Whether this revision makes a value secret that an earlier one has in clear.
    pub fn conceals_earlier_value(&self, revision: &Revision) -> Result<bool> {
        let now = exposure_of(std::slice::from_ref(revision))?;
        if revision.serial < 2 || now.secret_places().next().is_none() {
            return Ok(false);
        }
        let before = exposure_of(&[self.catalog.at_serial(&revision.name, revision.serial - 1)?])?;
        let has_new_secret = now.secret_places().any(|place| !before.is_secret(place));
        Ok(has_new_secret && !self.revisions(&revision.name)?.exposure.texts.is_empty())
    }

    /// For showing a revision. What has become secret since is masked.
    pub fn masked(&self, revision: Revision) -> Result<Revision> {
        if revision.serial == self.catalog.last_serial(&revision.name)? {
            return Ok(revision);
        }
        let revisions = self.revisions(&revision.name)?;
        let texts = SecretTexts::new(revisions.exposure.public.iter().cloned(), &revisions.exposure.texts);
        let masked = revisions.sealed(&revision, &texts, |_| Ok(MASK.into()))?;
        Ok(Revision { definition: masked.unwrap_or_else(|| revision.definition.clone()), ..revision })
    }

    /// The secrets of all revisions. Those under an earlier key that no longer opens are left out.
    pub fn secrets_of(&self, revisions: &Revisions) -> Result<Vec<String>> {
        let mut found = Vec::new();
        for revision in &revisions.all {
            let is_present_key = revision.key == revisions.all[0].key;
            visit_values(&mut data_of(revision)?, &mut |place, data| {
                if let Some(Secret::Sealed(ciphertext)) = Secret::of(data)
                    && revisions.exposure.is_secret(place)
                {
                    match self.decrypt(revision, &ciphertext) {
                        Err(error) if is_present_key => return Err(error),
                        secret => found.extend(secret.ok()),
                    }
                }
                Ok(())
            })?;
        }
        Ok(found)
    }

    /// Encrypts the secrets where they are, so that pins and rollbacks give the same values as before.
    ///
    /// Returns how many revisions changed, and the numbers of those that still show a secret.
    pub fn erase(&self, revisions: &Revisions, texts: &SecretTexts) -> Result<(usize, Vec<u64>)> {
        let (mut count, mut remaining) = (0, Vec::new());
        let mut present_key = revisions.all.iter().find_map(|revision| revision.key.clone());
        for revision in revisions.all.iter().rev() {
            let mut erased = revision.clone();
            let definition = revisions.sealed(revision, texts, |text| {
                let key = match erased.key.as_ref().or(present_key.as_ref()) {
                    Some(key) => key.clone(),
                    None => present_key.insert(self.surroundings.create_key()?).clone(),
                };
                secrets::encrypt(self.surroundings.open_key(erased.key.insert(key))?.as_ref(), text)
            });
            let label = format!("cannot erase from {}@{}", revision.name, revision.number);
            if let Some(definition) = definition.context(&label)? {
                erased.definition = definition;
                self.catalog.rewrite(&erased).context(&label)?;
                count += 1;
            }
            if texts.occur_in(&erased.definition) {
                remaining.push(revision.number);
            }
        }
        Ok((count, remaining))
    }
}

impl Revisions {
    /// The definition with its exposed values sealed, if it has any. A value that is still plain today stays so.
    fn sealed(
        &self,
        revision: &Revision,
        texts: &SecretTexts,
        mut seal: impl FnMut(&str) -> Result<String>,
    ) -> Result<Option<String>> {
        let (original, mut data) = (data_of(revision)?, data_of(revision)?);
        visit_values(&mut data, &mut |place, data| {
            let Some(text) = literal_text(data) else { return Ok(()) };
            let is_exposed = !is_argument(place) && self.exposure.is_exposed(place, &text);
            if self.present.find(place) != Some(data) && (is_exposed || texts.occur_in(&text)) {
                let secret = Secret::Sealed(seal(&text)?).into_data();
                // A secret is text, and a number must stay a number.
                *data = if let Data::Text(_) = data { secret } else { Data::map([(FROM_JSON, secret)]) };
            }
            Ok(())
        })?;
        if data == original {
            return Ok(None);
        }
        let definition = edit::rewrite(&revision.document()?, &data)?;
        let sealed = Revision { definition, ..revision.clone() };
        Definition::parse(&sealed.document()?)?;
        Ok(Some(sealed.definition))
    }
}

impl Revision {
    /// Whether it differs from `stored` only in that plain values have become secrets.
    pub fn only_conceals(&self, stored: &Revision) -> bool {
        let (Ok(new), Ok(mut old)) = (data_of(self), data_of(stored)) else { return false };
        _ = visit_values(&mut old, &mut |place, data| {
            let is_sealed = |data: &Data| matches!(Secret::of(data), Some(Secret::Sealed(_)));
            let inner = [Segment::Key(FROM_JSON.into())];
            if let Some(now) = new.find(place)
                && literal_text(data).is_some()
                && is_sealed(now.find(&inner).unwrap_or(now))
            {
                *data = now.clone();
            }
            Ok(())
        });
        old == new
            && self.definition != stored.definition
            && self.numbering == stored.numbering
            && (stored.key.is_none() || stored.key == self.key)
            && (self.number, self.created, &self.author, &self.note, &self.produced)
                == (stored.number, stored.created, &stored.author, &stored.note, &stored.produced)
    }
}

fn data_of(revision: &Revision) -> Result<Data> {
    Ok(revision.document()?.data())
}

fn exposure_of(revisions: &[Revision]) -> Result<Exposure> {
    let mut exposure = Exposure::default();
    for revision in revisions {
        visit_values(&mut data_of(revision)?, &mut |place, data| {
            if secrets::is_secret(data) {
                // What is parsed from a secret is secret all through.
                exposure.note_secret(place.strip_suffix(&[Segment::Key(FROM_JSON.into())]).unwrap_or(place));
            } else if let Some(text) = literal_text(data)
                && !is_argument(place)
            {
                exposure.note_plain(place, &text);
            }
            Ok(())
        })?;
        exposure.end_version();
    }
    Ok(exposure)
}

/// A function's argument is not the value at its place.
fn is_argument(place: &[Segment]) -> bool {
    place.iter().any(|segment| matches!(segment, Segment::Key(key) if key.starts_with(FUNCTION_PREFIX)))
}

/// `None` for what cannot be put into a secret, such as text with a reference.
fn literal_text(data: &Data) -> Option<String> {
    match data {
        Data::Text(text) if has_reference(&text.replace("$$", "")) => None,
        Data::Text(text) => Some(text.replace("$$", "$")),
        Data::Number(_) | Data::Bool(_) => Some(data.to_text()),
        _ => None,
    }
}

type Visit<'a> = dyn FnMut(&[Segment], &mut Data) -> Result<()> + 'a;

/// Visits each scalar and each secret under `values`.
fn visit_values(definition: &mut Data, visit: &mut Visit<'_>) -> Result<()> {
    let Data::Map(sections) = definition else { return Ok(()) };
    let Some(values) = sections.get_mut(VALUES) else { return Ok(()) };
    visit_leaves(values, &mut vec![Segment::Key(VALUES.into())], visit)
}

fn visit_leaves(data: &mut Data, place: &mut Vec<Segment>, visit: &mut Visit<'_>) -> Result<()> {
    if secrets::is_secret(data) || !matches!(data, Data::Map(_) | Data::List(_)) {
        return visit(place, data);
    }
    for (segment, child) in secrets::children(data) {
        place.push(segment);
        visit_leaves(child, place, visit)?;
        place.pop();
    }
    Ok(())
}
