//! Finds the settings that were stored in clear before they became secret. It compares places, and so needs no key.

use std::collections::BTreeSet;

use crate::path::Segment;

/// Takes the versions of some settings from the newest to the oldest. The newest to have a place decides for it.
#[derive(Default)]
pub struct Exposure {
    secret: Places,
    plain: Places,
    /// What was in clear at a place that is secret now.
    pub texts: BTreeSet<String>,
    /// The plain values of the newest version.
    pub public: BTreeSet<String>,
    is_past_newest: bool,
}

impl Exposure {
    /// False if the place has been made plain since.
    pub fn note_secret(&mut self, place: &[Segment]) -> bool {
        let is_still_secret = !self.plain.overlaps(place);
        if is_still_secret {
            self.secret.0.insert(place.to_vec());
        }
        is_still_secret
    }

    pub fn note_plain(&mut self, place: &[Segment], text: &str) {
        if self.is_exposed(place, text) {
            self.texts.insert(text.to_owned());
        } else if !self.is_secret(place) {
            self.plain.0.insert(place.to_vec());
            if !self.is_past_newest {
                self.public.insert(text.to_owned());
            }
        }
    }

    /// What is noted from now on belongs to an older version.
    pub fn end_version(&mut self) {
        self.is_past_newest = true;
    }

    pub fn is_secret(&self, place: &[Segment]) -> bool {
        self.secret.overlaps(place)
    }

    pub fn is_exposed(&self, place: &[Segment], text: &str) -> bool {
        !text.is_empty() && self.is_secret(place)
    }

    pub fn secret_places(&self) -> impl Iterator<Item = &[Segment]> {
        self.secret.0.iter().map(Vec::as_slice)
    }
}

#[derive(Default)]
struct Places(BTreeSet<Vec<Segment>>);

impl Places {
    /// Whether one of them is this place, holds it, or lies in it.
    fn overlaps(&self, place: &[Segment]) -> bool {
        (1..place.len()).any(|end| self.0.contains(&place[..end]))
            || self.0.range(place.to_vec()..).next().is_some_and(|next| next.starts_with(place))
    }
}
