//! The destination's side of a move: new URNs, providers and clashes.

use std::collections::HashMap;
use std::sync::Arc;

use purlin_core::record::{Edge, PendingOperation};
use purlin_core::value::same_properties;
use purlin_core::{Error, ProviderRef, Record, Result, Snapshot, StackRef, TypeToken, Urn, err};

use super::{BrokenEdge, Passage, Selection, TransferMode, broken_ties, guard};
use crate::{differences, edits};

pub struct Arrival {
    pub snapshot: Snapshot,
    pub passages: Vec<Passage>,
    pub broken: Vec<BrokenEdge>,
    root: Urn,
    /// The positions in `snapshot` of each URN's records.
    copies: HashMap<Urn, Vec<usize>>,
    /// From the source's names to the destination's.
    urns: HashMap<Urn, Urn>,
    providers: HashMap<ProviderRef, ProviderRef>,
}

impl Arrival {
    pub fn of(
        source: &Snapshot,
        selection: &Selection,
        destination: &Snapshot,
        to: &StackRef,
    ) -> Result<Self> {
        let mut arrival = Self::new(destination, to);
        let records: Vec<_> = source.records.iter().filter(|record| selection.travels(record)).collect();
        let pending: Vec<_> =
            source.pending.iter().filter(|operation| selection.carries(operation)).collect();

        // All names are settled first, since a value may refer to a record that comes later.
        let roots = source.records.iter().filter(|record| record.urn.is_root());
        arrival.urns = roots.map(|record| (record.urn.clone(), arrival.root.clone())).collect();
        for record in records.iter().copied().chain(pending.iter().map(|operation| &operation.record)) {
            arrival.name(record, selection);
        }
        Error::gather(records.into_iter().filter_map(|record| arrival.admit(record, selection, to).err()))?;
        for operation in pending {
            arrival.carry(operation, selection, &destination.pending);
        }
        Ok(arrival)
    }

    fn new(destination: &Snapshot, to: &StackRef) -> Self {
        let mut snapshot = destination.clone();
        let found = snapshot.records.iter().map(|record| &record.urn).find(|urn| urn.is_root()).cloned();
        let root = found.unwrap_or_else(|| {
            snapshot.records.insert(0, Record::new(Urn::root(to), TypeToken::root(), false).into());
            Urn::root(to)
        });
        let mut copies: HashMap<_, Vec<_>> = HashMap::new();
        for (position, record) in snapshot.records.iter().enumerate() {
            copies.entry(record.urn.clone()).or_default().push(position);
        }
        let (urns, providers) = Default::default();
        Self { snapshot, passages: Vec::new(), broken: Vec::new(), root, copies, urns, providers }
    }

    /// A record whose parent stays behind goes directly under the stack.
    fn parent_of(&self, record: &Record, selection: &Selection) -> Urn {
        let parent = record.parent.as_ref().filter(|parent| selection.includes(parent));
        parent.and_then(|parent| self.urns.get(parent)).unwrap_or(&self.root).clone()
    }

    fn name(&mut self, record: &Record, selection: &Selection) {
        let stack = StackRef { project: self.root.project().into(), name: self.root.stack().into() };
        let parent = self.parent_of(record, selection);
        let urn = Urn::new(&stack, Some(&parent), record.urn.type_name(), record.urn.name());
        self.urns.entry(record.urn.clone()).or_insert(urn);
    }

    fn translate(&self, record: &Record, selection: &Selection) -> Record {
        let mut translated = record.clone();
        translated.urn = self.urns[&record.urn].clone();
        translated.redirect_edges(|edge, urn| {
            self.urns.get(urn).filter(|urn| edge != Edge::Parent && self.copies.contains_key(urn)).cloned()
        });
        translated.property_dependencies.retain(|_, urns| !urns.is_empty());
        translated.parent = Some(self.parent_of(record, selection));
        translated.provider =
            record.provider.as_ref().map(|provider| self.providers.get(provider).unwrap_or(provider).clone());
        edits::rewrite_references(&mut translated, |reference| {
            let id = reference.id.clone().unwrap_or_default();
            if let Some(provider) = self.providers.get(&ProviderRef { urn: reference.urn.clone(), id }) {
                reference.id = Some(provider.id.clone());
            }
            reference.urn = self.urns.get(&reference.urn).unwrap_or(&reference.urn).clone();
        });
        translated
    }

    fn admit(&mut self, record: &Arc<Record>, selection: &Selection, to: &StackRef) -> Result<()> {
        let mut translated = self.translate(record, selection);
        let urn = translated.urn.clone();
        let manner = if record.type_token.is_provider() {
            let matched = self.match_provider(&translated, &record.urn)?.map(Record::as_provider);
            let manner =
                if matched.is_some() { TransferMode::ProviderMatched } else { TransferMode::ProviderCopied };
            self.providers.insert(record.as_provider(), matched.unwrap_or_else(|| translated.as_provider()));
            manner
        } else {
            let was_guarded = guard::take_off(&mut translated, to)?;
            self.check_vacancy(&translated, &record.urn, was_guarded)?
        };
        if manner != TransferMode::ProviderMatched {
            self.broken.extend(broken_ties(record, |urn| !self.urns.contains_key(urn)));
        }
        if matches!(manner, TransferMode::Moved | TransferMode::ProviderCopied) {
            self.copies.entry(urn.clone()).or_default().push(self.snapshot.records.len());
            self.snapshot.records.push(translated.into());
        }
        self.passages.push(Passage { record: record.clone(), to: urn, manner });
        Ok(())
    }

    fn records_at(&self, urn: &Urn) -> impl Iterator<Item = &Record> {
        self.copies.get(urn).into_iter().flatten().map(|position| self.snapshot.records[*position].as_ref())
    }

    /// The live record that already has this one's URN. A condemned record needs no URN to itself.
    fn rival_of(&self, record: &Record) -> Option<&Record> {
        self.records_at(&record.urn).find(|other| !other.condemned && !record.condemned)
    }

    fn match_provider(&self, provider: &Record, origin: &Urn) -> Result<Option<&Record>> {
        let namesakes = || self.records_at(&provider.urn);
        let is_equal = |other: &&Record| !other.condemned && same_properties(&other.inputs, &provider.inputs);
        let matched =
            namesakes().find(|other| other.id == provider.id).or_else(|| namesakes().find(is_equal));
        let (None, Some(conflict)) = (matched, self.rival_of(provider)) else { return Ok(matched) };
        let changes = differences::between(&conflict.inputs, &provider.inputs);
        let paths: Vec<_> = changes.iter().map(|change| change.path.to_string()).collect();
        let what = if paths.is_empty() { "plugin".into() } else { paths.join(", ") };
        Err(err!("the provider {} already exists in the destination, with another {what}", conflict.urn)
            .hint(format!(
                "give the two the same settings, or run purlin state rename {} NAME in the source",
                origin.quoted()
            )))
    }

    fn check_vacancy(&self, record: &Record, origin: &Urn, was_guarded: bool) -> Result<TransferMode> {
        if self.records_at(&record.urn).any(|other| is_same_resource(record, other, was_guarded)) {
            return Ok(TransferMode::AlreadyThere);
        }
        match self.rival_of(record) {
            None => Ok(TransferMode::Moved),
            Some(conflict) => Err(err!(
                "{origin} would become {}, which already exists in the destination or moves there too",
                conflict.urn
            )
            .hint("rename one of the two with `purlin state rename`")),
        }
    }

    fn carry(&mut self, operation: &PendingOperation, selection: &Selection, before: &[PendingOperation]) {
        let mut carried = operation.clone();
        carried.record = self.translate(&operation.record, selection).into();
        let to = carried.record.urn.clone();
        if !before.contains(&carried) {
            self.snapshot.pending.push(carried);
        }
        self.passages.push(Passage { record: operation.record.clone(), to, manner: TransferMode::Pending });
    }
}

/// Ids alone cannot tell resources apart: components have none, and some providers use one id for all objects.
fn is_same_resource(record: &Record, other: &Record, was_guarded: bool) -> bool {
    let same_content = || {
        record.provider == other.provider
            && same_properties(&record.inputs, &other.inputs)
            && same_properties(&record.outputs, &other.outputs)
    };
    (&record.id, &record.created) == (&other.id, &other.created)
        && (was_guarded || record.created.is_some() || (record.id.is_some() && same_content()))
}
