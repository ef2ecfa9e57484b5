//! A stack's resources as a graph.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use purlin_core::record::Edge;
use purlin_core::schema::short_token;
use purlin_core::{Record, Snapshot, Urn};
use purlin_planner::Ledger;

use super::{Arrow, Drawing, Node};

/// The stack itself and default providers would be tied to nearly everything, and are left out.
pub fn of_resources(snapshot: &Snapshot) -> Drawing {
    let (ledger, mut drawing) = (Ledger::new(snapshot), Drawing::default());
    let is_shown = |urn: &Urn| !urn.is_root() && !urn.is_default_provider();
    let shown = Vec::from_iter(ledger.ids().filter(|id| is_shown(&ledger.record(*id).urn)));
    let places: HashMap<_, _> = shown.iter().enumerate().map(|(place, id)| (*id, place)).collect();
    for (to, id) in shown.into_iter().enumerate() {
        let record = ledger.record(id);
        let ownership = record.ownership().filter(|_| record.shared || record.external);
        let mark = ownership.map(|ownership| format!(", {ownership}"));
        let detail = short_token(record.type_token.as_str()) + &mark.unwrap_or_default();
        drawing.nodes.push(Node { name: record.urn.name().to_owned(), detail });

        let mut labels: BTreeMap<_, BTreeSet<&str>> = BTreeMap::new();
        labels.extend(ledger.provider_of(id).map(|provider| (provider, BTreeSet::from(["provider"]))));
        for (edge, need) in ledger.edges(id) {
            let words = labels.entry(need).or_default();
            words.extend(inputs_from(record, &ledger.record(need).urn));
            words.extend((edge == Edge::Parent).then_some("child"));
        }
        drawing.arrows.extend(labels.into_iter().filter_map(|(need, words)| {
            Some(Arrow { from: *places.get(&need)?, to, label: Vec::from_iter(words).join(", ") })
        }));
    }
    drawing
}

/// The names of the record's inputs that depend on `source`.
pub fn inputs_from<'a>(record: &'a Record, source: &Urn) -> Vec<&'a str> {
    let inputs = record.property_dependencies.iter().filter(|(_, urns)| urns.contains(source));
    inputs.map(|(key, _)| key.as_str()).collect()
}
