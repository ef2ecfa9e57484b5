//! Matches each list item with its old version, so that an ignored value stays with its item, not with its position.

use purlin_core::path::Segment;
use purlin_core::{Error, Kind, Properties, PropertyPath, Result, Value, err};

use crate::identity::signs::{Leaves, has, includes, leaves};

/// The fields by which lists of objects name their items, as in Kubernetes' merge keys and in tags.
const NAMES: [&str; 3] = ["name", "key", "id"];

/// Reorders the lists in `old` that the paths lead through, to match `new`. A new item is matched with
/// itself. Returns the lists in which a position has passed to another item.
pub fn align(ignored: &[PropertyPath], old: &mut Properties, new: &Properties) -> Result<Vec<PropertyPath>> {
    let mut aligner = Aligner { ignored, shifted: Vec::new() };
    aligner.fields(&PropertyPath::default(), old, new)?;
    Ok(aligner.shifted)
}

struct Aligner<'a> {
    ignored: &'a [PropertyPath],
    shifted: Vec<PropertyPath>,
}

/// An item's values, split into the ignored ones (`held`) and the rest.
struct Item<'a> {
    held: Leaves<'a>,
    rest: Leaves<'a>,
}

impl Aligner<'_> {
    /// Whether something is ignored at least `depth` levels below a place that is not ignored as a whole.
    fn reaches_below(&self, path: &PropertyPath, depth: usize) -> bool {
        let leads_on =
            |ignored: &PropertyPath| ignored.0.len() >= path.0.len() + depth && ignored.overlaps(path);
        self.ignored.iter().any(leads_on) && !self.ignored.iter().any(|ignored| ignored.covers(path))
    }

    fn fields(&mut self, path: &PropertyPath, old: &mut Properties, new: &Properties) -> Result<()> {
        for (key, was) in old {
            if let Some(now) = new.get(key) {
                self.value(path.join(Segment::Key(key.clone())), was, now)?;
            }
        }
        Ok(())
    }

    fn value(&mut self, path: PropertyPath, old: &mut Value, new: &Value) -> Result<()> {
        match (&mut old.kind, &new.kind) {
            _ if !self.reaches_below(&path, 2) => Ok(()),
            (Kind::Object(old), Kind::Object(new)) => self.fields(&path, old, new),
            (Kind::Array(old), Kind::Array(new)) => self.list(path, old, new),
            _ => Ok(()),
        }
    }

    fn list(&mut self, path: PropertyPath, old: &mut Vec<Value>, new: &[Value]) -> Result<()> {
        let formers = self.pair(&path, old, new)?;
        let mut aligned = Vec::new();
        for (index, (now, former)) in new.iter().zip(&formers).enumerate() {
            let mut was = former.map_or(now, |former| &old[former]).clone();
            self.value(path.join(Segment::Index(index)), &mut was, now)?;
            aligned.push(was);
        }
        if formers.iter().take(old.len()).enumerate().any(|(index, former)| *former != Some(index)) {
            self.shifted.push(path);
        }
        *old = aligned;
        Ok(())
    }

    fn split<'v>(&self, list: &PropertyPath, item: &'v Value) -> Item<'v> {
        let within = [list.0.as_slice(), &[Segment::Wildcard]].concat();
        let is_held = |(path, _): &(PropertyPath, &Value)| {
            let whole = PropertyPath([within.as_slice(), &path.0].concat());
            self.ignored.iter().any(|ignored| ignored.0.len() > within.len() && ignored.covers(&whole))
        };
        let (held, rest) = item.as_object().map(leaves).unwrap_or_default().into_iter().partition(is_held);
        Item { held, rest }
    }

    /// The old position of each new item. The strictest test is tried first.
    fn pair(&self, path: &PropertyPath, old: &[Value], new: &[Value]) -> Result<Vec<Option<usize>>> {
        let [old, new] =
            [old, new].map(|items| Vec::from_iter(items.iter().map(|item| self.split(path, item))));
        let (mut formers, mut is_taken) = (vec![None; new.len()], vec![false; old.len()]);
        let tests: [fn(&Item<'_>, &Item<'_>) -> bool; 4] = [
            |a, b| are_equal(&a.rest, &b.rest) && are_equal(&a.held, &b.held),
            |a, b| are_equal(&a.rest, &b.rest),
            |a, b| have_one_name(a, b) == Some(true),
            |a, b| !conflict(a, b) && (have_in_common(a, b) || a.rest.is_empty() || b.rest.is_empty()),
        ];
        for test in tests {
            for is_in_place in [true, false] {
                for (index, now) in new.iter().enumerate() {
                    if formers[index].is_none() {
                        let mut places =
                            if is_in_place { index..old.len().min(index + 1) } else { 0..old.len() };
                        formers[index] = places.find(|place| !is_taken[*place] && test(&old[*place], now));
                        if let Some(former) = formers[index] {
                            is_taken[former] = true;
                        }
                    }
                }
            }
        }
        let gone =
            Vec::from_iter(old.iter().zip(&is_taken).filter(|(_, taken)| !**taken).map(|(item, _)| item));
        for (index, now) in new.iter().enumerate().filter(|(index, _)| formers[*index].is_none()) {
            let may_be_edited = |was: &&Item<'_>| {
                have_one_name(was, now).is_none()
                    && have_in_common(was, now)
                    && !are_equal(&was.held, &now.held)
            };
            if gone.iter().any(may_be_edited) {
                return Err(unsure(&path.join(Segment::Index(index))));
            }
        }
        Ok(formers)
    }
}

fn are_equal(a: &Leaves<'_>, b: &Leaves<'_>) -> bool {
    a.len() == b.len() && includes(a, b)
}

/// `None` unless both have a name that is known.
fn have_one_name(old: &Item<'_>, new: &Item<'_>) -> Option<bool> {
    NAMES.into_iter().map(PropertyPath::key).find_map(|name| {
        let (was, now) = old.rest.get(&name).zip(new.rest.get(&name))?;
        (!now.is_unknown()).then(|| was.same_as(now))
    })
}

fn conflict(old: &Item<'_>, new: &Item<'_>) -> bool {
    let differs = |(path, now): (_, &&Value)| {
        !now.is_unknown() && old.rest.get(path).is_some_and(|was| !was.same_as(now))
    };
    new.rest.iter().any(differs)
}

fn have_in_common(old: &Item<'_>, new: &Item<'_>) -> bool {
    new.rest.iter().any(|(path, now)| now.is_unknown() || has(&old.rest, path, now))
}

fn unsure(item: &PropertyPath) -> Error {
    err!(
        "ignoreChanges cannot tell whether {item} is an edited item, which keeps its ignored values, or a new one"
    )
    .hint("write the values that it is to have into the program, and leave that path out of ignoreChanges for one update")
    .property(item.first_key().unwrap_or_default())
}
