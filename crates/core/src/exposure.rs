//! Finds config values that were stored in clear before they became secret. It compares places, and so needs no key.

use std::collections::BTreeSet;

use crate::path::Segment;

/// Takes the versions of a config, newest first. The newest version that has a place decides whether it is secret.
#[derive(Default)]
pub struct Exposure {
    secret: BTreeSet<Vec<Segment>>,
    plain: BTreeSet<Vec<Segment>>,
    /// What was in clear at a place that is secret now.
    pub texts: BTreeSet<String>,
    /// The plain values of the newest version.
    pub public: BTreeSet<String>,
    is_past_newest: bool,
}

impl Exposure {
    /// False if the place has been made plain since.
    pub fn note_secret(&mut self, place: &[Segment]) -> bool {
        let is_still_secret = !overlaps(&self.plain, place);
        if is_still_secret {
            self.secret.insert(place.to_vec());
        }
        is_still_secret
    }

    pub fn note_plain(&mut self, place: &[Segment], text: &str) {
        if self.is_exposed(place, text) {
            self.texts.insert(text.to_owned());
        } else if !self.is_secret(place) {
            self.plain.insert(place.to_vec());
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
        overlaps(&self.secret, place)
    }

    pub fn is_exposed(&self, place: &[Segment], text: &str) -> bool {
        !text.is_empty() && self.is_secret(place)
    }

    pub fn secret_places(&self) -> impl Iterator<Item = &[Segment]> {
        self.secret.iter().map(Vec::as_slice)
    }
}

/// Whether one of `places` is this place, holds it, or lies in it.
fn overlaps(places: &BTreeSet<Vec<Segment>>, place: &[Segment]) -> bool {
    (1..place.len()).any(|end| places.contains(&place[..end]))
        || places.range(place.to_vec()..).next().is_some_and(|next| next.starts_with(place))
}
