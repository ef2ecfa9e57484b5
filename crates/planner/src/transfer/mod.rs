//! Moves resources from one stack's state to another's.

mod arrival;
mod guard;
mod selection;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use purlin_core::journal::Effect;
use purlin_core::record::Edge;
use purlin_core::{Context, Kind, Record, Result, Snapshot, StackRef, Urn};

use self::arrival::Arrival;
pub use self::guard::check_note;
pub(crate) use self::guard::is_moving;
pub use self::selection::Selection;
use crate::{Ledger, integrity};

/// The three states are to be written in this order. After any of them, planning again finishes the move.
#[derive(Debug)]
pub struct Transfer {
    /// The source with all its records, of which those that move cannot be deleted.
    pub guarded_source: Snapshot,
    pub destination: Snapshot,
    pub source: Snapshot,
    pub passages: Vec<Passage>,
    /// What stays loses these ties to what moves.
    pub broken_in_source: Vec<BrokenEdge>,
    /// What moves loses these ties to what stays.
    pub broken_in_destination: Vec<BrokenEdge>,
}

/// What becomes of one record or pending operation.
#[derive(Debug)]
pub struct Passage {
    pub record: Arc<Record>,
    pub to: Urn,
    pub manner: TransferMode,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TransferMode {
    Moved,
    /// An earlier attempt got as far as writing it to the destination.
    AlreadyThere,
    ProviderCopied,
    /// The destination has an equal provider.
    ProviderMatched,
    /// An operation of unknown outcome.
    Pending,
}

#[derive(Debug)]
pub struct BrokenEdge {
    pub from: Urn,
    pub to: Urn,
    /// Such as `dependency` or `deletedWith`.
    pub ways: BTreeSet<String>,
}

/// Both states must be valid, and the secrets in what travels must be in clear.
pub fn plan(
    source: &Snapshot,
    selection: &Selection,
    destination: &Snapshot,
    to: &StackRef,
) -> Result<Transfer> {
    let arrival = Arrival::of(source, selection, destination, to)?;
    let (remainder, broken_in_source) = remainder(source, selection)?;
    for snapshot in [&arrival.snapshot, &remainder] {
        integrity::check_usable(snapshot).context("the move would leave a fault")?;
    }
    let mut guarded_source = source.clone();
    for record in guarded_source.records.iter_mut().filter(|record| selection.moves(record)) {
        guard::put_on(Arc::make_mut(record), to);
    }
    Ok(Transfer {
        guarded_source,
        destination: arrival.snapshot,
        source: remainder,
        passages: arrival.passages,
        broken_in_source,
        broken_in_destination: arrival.broken,
    })
}

/// The source without what leaves it.
fn remainder(source: &Snapshot, selection: &Selection) -> Result<(Snapshot, Vec<BrokenEdge>)> {
    let mut ledger = Ledger::new(source);
    let (leaving, staying): (Vec<_>, Vec<_>) =
        ledger.ids().partition(|id| selection.leaves(ledger.record(*id)));
    let mut gone: HashSet<_> = leaving.iter().map(|id| ledger.record(*id).urn.clone()).collect();
    for id in staying.iter() {
        gone.remove(&ledger.record(*id).urn);
    }
    let broken =
        staying.iter().flat_map(|id| broken_ties(ledger.record(*id), |urn| gone.contains(urn))).collect();

    leaving.into_iter().try_for_each(|id| ledger.apply(&Effect::Remove(id)))?;
    let mut remainder = ledger.snapshot();
    remainder.pending.retain(|operation| !selection.carries(operation));
    for operation in &mut remainder.pending {
        Arc::make_mut(&mut operation.record)
            .redirect_edges(|_, urn| (!gone.contains(urn)).then(|| urn.clone()));
    }
    Ok((remainder, broken))
}

/// The edges that a record loses. A lost parent is not among them, since the record gets another.
fn broken_ties(record: &Record, is_lost: impl Fn(&Urn) -> bool) -> Vec<BrokenEdge> {
    let mut lost: BTreeMap<Urn, BTreeSet<String>> = BTreeMap::new();
    let mut note = |urn: &Urn, way: &str| {
        if is_lost(urn) {
            lost.entry(urn.clone()).or_default().insert(way.to_owned());
        }
    };
    for (edge, urn) in record.edges() {
        match edge {
            Edge::Parent | Edge::PropertyDependency => {}
            Edge::Dependency => note(urn, "dependency"),
            Edge::DeletedWith => note(urn, "deletedWith"),
            Edge::ReplaceWith => note(urn, "replaceWith"),
        }
    }
    for (key, urns) in &record.property_dependencies {
        for urn in urns.iter() {
            note(urn, &format!("property {key}"));
        }
    }
    for value in record.values() {
        value.walk(&mut |value| {
            if let Kind::Reference(reference) = &value.kind {
                note(&reference.urn, "reference in a value");
            }
        });
    }
    lost.into_iter().map(|(to, ways)| BrokenEdge { from: record.urn.clone(), to, ways }).collect()
}
