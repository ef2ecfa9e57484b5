//! What a move takes along.

use std::collections::{HashMap, HashSet};

use purlin_core::record::PendingOperation;
use purlin_core::{Error, ProviderRef, Record, Result, Snapshot, Urn, Value, err};

use crate::edits;

pub struct Selection {
    /// The named resources and their descendants. Naming the stack itself takes all that is under it.
    family: HashSet<Urn>,
    needed_there: HashSet<ProviderRef>,
    needed_here: HashSet<ProviderRef>,
}

impl Selection {
    /// As in Pulumi, a parent that is included brings all its children.
    pub fn new(source: &Snapshot, urns: &[Urn], include_parents: bool) -> Result<Self> {
        Error::gather(urns.iter().filter_map(|urn| check_movable(source, urn).err()))?;
        // Of several records under one URN the live one decides, so it is put in last.
        let (live, condemned): (Vec<_>, Vec<_>) = source.records.iter().partition(|record| !record.condemned);
        let parents: HashMap<_, _> =
            condemned.into_iter().chain(live).map(|record| (&record.urn, record.parent.as_ref())).collect();
        let lineage = |urn| std::iter::successors(Some(urn), |urn| *parents.get(urn)?).take(parents.len());

        let mut tops: HashSet<_> = urns.iter().collect();
        if include_parents {
            let providers = source.records.iter().filter(|record| record.type_token.is_provider());
            let providers: HashSet<_> = providers.map(|record| &record.urn).collect();
            let ancestors = urns.iter().flat_map(lineage);
            tops.extend(ancestors.filter(|urn| !urn.is_root() && !providers.contains(urn)));
        }
        let family = parents.keys().copied().filter(|urn| lineage(urn).any(|urn| tops.contains(urn)));
        let (needed_there, needed_here) = (HashSet::new(), HashSet::new());
        let mut selection = Self { family: family.cloned().collect(), needed_there, needed_here };
        selection.find_providers(source);
        if !source.records.iter().any(|record| selection.moves(record)) {
            let hint = "`purlin stack --show-urns` lists them";
            return Err(Error::new("there is no resource to move").hint(hint));
        }
        Ok(selection)
    }

    fn find_providers(&mut self, source: &Snapshot) {
        for operation in &source.pending {
            let side = if self.carries(operation) { &mut self.needed_there } else { &mut self.needed_here };
            side.extend(operation.record.provider.clone());
        }
        for record in source.records.iter().rev() {
            self.needed_there.extend(record.provider.clone().filter(|_| self.travels(record)));
            self.needed_here.extend(record.provider.clone().filter(|_| !self.leaves(record)));
        }
    }

    /// Whether the destination gets any secret, which takes the keys of both stacks.
    pub fn has_secrets(&self, source: &Snapshot) -> bool {
        let pending = source.pending.iter().filter(|operation| self.carries(operation));
        let records = source.records.iter().filter(|record| self.travels(record));
        let mut travellers = records.chain(pending.map(|operation| &operation.record));
        travellers.any(|record| record.values().any(Value::contains_secret))
    }

    pub(super) fn includes(&self, urn: &Urn) -> bool {
        self.family.contains(urn) && !urn.is_root()
    }

    /// Whether the record changes hands. A provider never does: each stack that needs it has its own.
    pub(super) fn moves(&self, record: &Record) -> bool {
        self.includes(&record.urn) && !record.type_token.is_provider()
    }

    /// Whether the destination gets the record.
    pub(super) fn travels(&self, record: &Record) -> bool {
        self.includes(&record.urn) || is_among(record, &self.needed_there)
    }

    /// Whether the source loses the record.
    pub(super) fn leaves(&self, record: &Record) -> bool {
        self.includes(&record.urn) && !is_among(record, &self.needed_here)
    }

    /// An interrupted create has no record yet, and goes with its parent.
    pub(super) fn carries(&self, operation: &PendingOperation) -> bool {
        let Record { urn, parent, .. } = operation.record.as_ref();
        self.includes(urn) || parent.as_ref().is_some_and(|parent| self.family.contains(parent))
    }
}

fn is_among(record: &Record, providers: &HashSet<ProviderRef>) -> bool {
    record.type_token.is_provider() && providers.contains(&record.as_provider())
}

fn check_movable(source: &Snapshot, urn: &Urn) -> Result<()> {
    if edits::copies(source, urn)?.iter().any(|id| source.records[id.0].type_token.is_provider()) {
        return Err(err!("cannot move providers, and {urn} is one")
            .hint("name the resources that use it, and it is copied along with them"));
    }
    Ok(())
}
