//! A checkpoint has each view as a resource of its own. Everywhere else it is a part of its owner's record.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use purlin_core::Record;
use purlin_core::view::View;

pub const OWNER: &str = "viewOf";

/// The records that follow an owner in a checkpoint.
pub fn unfold(owner: &Record) -> impl Iterator<Item = Record> {
    owner.views.iter().map(move |view| {
        let mut record = view.as_record(owner);
        record.other_fields.insert(OWNER.into(), owner.urn.as_str().into());
        record
    })
}

/// A view whose owner is missing stays a record, so that the state can still be opened and repaired.
pub fn fold(records: Vec<Arc<Record>>) -> Vec<Arc<Record>> {
    let owner_of = |record: &Record| Some(record.other_fields.get(OWNER)?.as_str()?.to_owned());
    let named: HashSet<_> = records.iter().filter_map(|record| owner_of(record)).collect();
    let owners =
        records.iter().filter(|record| named.contains(record.urn.as_str()) && owner_of(record).is_none());
    let present: HashSet<_> = owners.map(|owner| owner.urn.to_string()).collect();
    let (views, mut rest): (Vec<_>, Vec<_>) =
        records.into_iter().partition(|record| owner_of(record).is_some_and(|urn| present.contains(&urn)));
    let mut places: HashMap<_, Vec<_>> = HashMap::new();
    for (place, owner) in rest.iter().enumerate().filter(|(_, owner)| present.contains(owner.urn.as_str())) {
        places.entry(owner.urn.to_string()).or_default().push(place);
    }
    for view in views {
        // A replaced owner has its successor's URN.
        let namesakes = owner_of(&view).and_then(|urn| places.get(&urn)).into_iter().flatten();
        if let Some(place) = namesakes.min_by_key(|place| rest[**place].condemned != view.condemned) {
            Arc::make_mut(&mut rest[*place]).views.push(View::of_record(&view));
        }
    }
    rest
}
