//! A snapshot with journal entries applied to it.
//!
//! Stored records name each other by URN. Here each edge is tied to a [`RecordId`] when its record is
//! written, and turned back into a URN on the way out. So an edge follows a rename or a replacement by
//! itself, and any prefix of a journal gives a valid snapshot.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashMapExt};
use purlin_core::journal::{Effect, OperationId, RecordId};
use purlin_core::record::{Edge, PendingOperation};
use purlin_core::{ProviderRef, Record, Result, Snapshot, Urn, err, graph};

#[derive(Clone, Default)]
pub struct Ledger {
    slots: Vec<Slot>,
    /// The one record of each URN that is not condemned.
    live: HashMap<Urn, RecordId>,
    condemned: HashMap<Urn, Vec<RecordId>>,
    /// Condemned records that have been removed. Edges to them lead on to the live record of their URN.
    retired: HashMap<Urn, Vec<RecordId>>,
    /// Those that have not ended.
    operations: BTreeMap<OperationId, PendingOperation>,
    operations_begun: usize,
    writes: usize,
}

#[derive(Clone)]
struct Slot {
    record: Arc<Record>,
    links: HashMap<Urn, RecordId>,
    provider: Option<RecordId>,
    removed: bool,
    /// When the program last stated this record, counted in writes.
    stated: Option<usize>,
}

/// How hard it would be to do without an edge.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Strength {
    /// An option asks for this order.
    Option,
    /// The object has been given a value from the other.
    Input,
    Parent,
    Essential,
}

impl Strength {
    fn of(edge: Edge) -> Self {
        match edge {
            Edge::Parent => Self::Parent,
            Edge::PropertyDependency => Self::Input,
            Edge::Dependency | Edge::DeletedWith | Edge::ReplaceWith => Self::Option,
        }
    }
}

impl Ledger {
    /// An edge goes to the nearest earlier record of its URN. One that has none is dropped.
    pub fn new(snapshot: &Snapshot) -> Self {
        let operations = (0..).map(OperationId).zip(snapshot.pending.iter().cloned()).collect();
        let mut ledger = Self { operations, operations_begun: snapshot.pending.len(), ..Self::default() };
        let mut nearest = HashMap::new();
        let mut providers = HashMap::new();
        for (index, record) in snapshot.records.iter().enumerate() {
            let id = RecordId(index);
            let links = links_of(record, &nearest);
            let provider = record.provider.as_ref().and_then(|provider| providers.get(provider).copied());
            ledger.slots.push(Slot { record: record.clone(), links, provider, removed: false, stated: None });
            ledger.index(id);
            nearest.insert(record.urn.clone(), id);
            if record.type_token.is_provider() {
                providers.insert(record.as_provider(), id);
            }
        }
        for slot in &mut ledger.slots {
            let later = slot.record.later_dependencies.iter();
            slot.links.extend(later.filter_map(|urn| Some((urn.clone(), *nearest.get(urn)?))));
        }
        ledger
    }

    pub fn apply(&mut self, effect: &Effect) -> Result<()> {
        match effect {
            Effect::Begin(operation) => {
                self.operations.insert(self.next_operation(), operation.clone());
                self.operations_begun += 1;
            }
            Effect::End(id) => {
                let begun = self.operations.remove(id);
                begun.ok_or_else(|| err!("operation {} has not begun", id.0))?;
            }
            Effect::Add(record) => {
                let slot = self.stated(record.clone());
                self.slots.push(slot);
                self.index(RecordId(self.slots.len() - 1));
            }
            Effect::Put(id, record) => self.put(*id, record.clone())?,
            Effect::Confirm(id) => {
                let record = self.present(*id)?.record.clone();
                self.put(*id, record)?;
            }
            Effect::Revise(id, record) => {
                self.follow_rename(*id, &record.urn)?;
                self.unindex(*id)?;
                let slot = &mut self.slots[id.0];
                slot.record = record.clone();
                for (urn, live) in links_of(record, &self.live) {
                    slot.links.entry(urn).or_insert(live);
                }
                self.index(*id);
            }
            Effect::Remove(id) => {
                self.unindex(*id)?;
                let slot = &mut self.slots[id.0];
                slot.removed = true;
                if slot.record.condemned {
                    self.retired.entry(slot.record.urn.clone()).or_default().push(*id);
                }
            }
        }
        Ok(())
    }

    fn put(&mut self, id: RecordId, record: Arc<Record>) -> Result<()> {
        self.follow_rename(id, &record.urn)?;
        self.unindex(id)?;
        let mut slot = self.stated(record);
        // An edge may be to a record that is condemned, or has just been renamed.
        for (urn, target) in links_of(&slot.record, &self.slots[id.0].links) {
            slot.links.entry(urn).or_insert(target);
        }
        self.slots[id.0] = slot;
        self.index(id);
        Ok(())
    }

    /// The objects that a resource has replaced follow its rename, since a stored edge may mean any of them.
    /// So do the edges of pending creates, whose objects may yet be found.
    fn follow_rename(&mut self, id: RecordId, urn: &Urn) -> Result<()> {
        let old = self.present(id)?.record.clone();
        if old.condemned || old.urn == *urn {
            return Ok(());
        }
        for replaced in self.condemned.remove(&old.urn).unwrap_or_default() {
            Arc::make_mut(&mut self.slots[replaced.0].record).urn = urn.clone();
            self.index(replaced);
        }
        for retired in self.retired.remove(&old.urn).unwrap_or_default() {
            Arc::make_mut(&mut self.slots[retired.0].record).urn = urn.clone();
            self.retired.entry(urn.clone()).or_default().push(retired);
        }
        for PendingOperation { record, .. } in self.operations.values_mut() {
            if record.edges().any(|(_, target)| *target == old.urn) {
                let renamed = |_, target: &Urn| Some(if *target == old.urn { urn } else { target }.clone());
                Arc::make_mut(record).redirect_edges(renamed);
            }
        }
        Ok(())
    }

    fn stated(&mut self, record: Arc<Record>) -> Slot {
        self.writes += 1;
        let mut links = links_of(&record, &self.live);
        // An orphan may need a resource of which only a replaced object is left.
        for (_, urn) in record.edges() {
            if let Some(replaced) = self.condemned.get(urn).and_then(|ids| ids.last()) {
                links.entry(urn.clone()).or_insert(*replaced);
            }
        }
        let reference = record.provider.as_ref();
        let provider =
            reference.and_then(|provider| self.find_provider(provider).or(self.find(&provider.urn)));
        Slot { links, provider, record, removed: false, stated: Some(self.writes) }
    }

    fn present(&self, id: RecordId) -> Result<&Slot> {
        let slot = self.slots.get(id.0).filter(|slot| !slot.removed);
        slot.ok_or_else(|| err!("there is no record {}", id.0))
    }

    fn index(&mut self, id: RecordId) {
        let record = &self.slots[id.0].record;
        if record.condemned {
            self.condemned.entry(record.urn.clone()).or_default().push(id);
        } else {
            self.live.insert(record.urn.clone(), id);
        }
    }

    fn unindex(&mut self, id: RecordId) -> Result<()> {
        let urn = self.present(id)?.record.urn.clone();
        if self.find(&urn) == Some(id) {
            self.live.remove(&urn);
        } else if let Some(condemned) = self.condemned.get_mut(&urn) {
            condemned.retain(|other| *other != id);
        }
        Ok(())
    }

    /// The id that the next `Add` gives.
    pub fn next_record(&self) -> RecordId {
        RecordId(self.slots.len())
    }

    /// The id that the next `Begin` gives.
    pub fn next_operation(&self) -> OperationId {
        OperationId(self.operations_begun)
    }

    pub fn pending(&self) -> impl Iterator<Item = (OperationId, &PendingOperation)> {
        self.operations.iter().map(|(id, operation)| (*id, operation))
    }

    /// `None` once it has ended.
    pub fn operation(&self, id: OperationId) -> Option<&PendingOperation> {
        self.operations.get(&id)
    }

    /// A removed record can still be looked at.
    pub fn record(&self, id: RecordId) -> &Arc<Record> {
        &self.slots[id.0].record
    }

    pub fn is_removed(&self, id: RecordId) -> bool {
        self.slots[id.0].removed
    }

    pub fn find(&self, urn: &Urn) -> Option<RecordId> {
        self.live.get(urn).copied()
    }

    /// By its id, so also one that has been renamed or replaced. Only those need a search.
    pub fn find_provider(&self, provider: &ProviderRef) -> Option<RecordId> {
        let has_id = |id: &RecordId| {
            self.record(*id).type_token.is_provider() && self.record(*id).id_or_empty() == provider.id
        };
        self.find(&provider.urn).filter(has_id).or_else(|| self.ids().find(has_id))
    }

    pub fn ids(&self) -> impl Iterator<Item = RecordId> {
        (0..self.slots.len()).map(RecordId).filter(|id| !self.is_removed(*id))
    }

    pub fn provider_of(&self, id: RecordId) -> Option<RecordId> {
        self.slots[id.0].provider.and_then(|provider| self.heir(provider))
    }

    /// The record that one edge of `id` leads to today.
    pub fn follow(&self, id: RecordId, edge: Edge, urn: &Urn) -> Option<RecordId> {
        let mut target = *self.slots[id.0].links.get(urn)?;
        // The children of a vanished parent pass to the grandparent, so that they stay ordered.
        for _ in 0..self.slots.len() {
            match self.heir(target) {
                None if edge == Edge::Parent => {
                    let gone = &self.slots[target.0];
                    target = *gone.links.get(gone.record.parent.as_ref()?)?;
                }
                found => return found.filter(|found| *found != id),
            }
        }
        None
    }

    pub fn edges(&self, id: RecordId) -> impl Iterator<Item = (Edge, RecordId)> {
        self.record(id).edges().filter_map(move |(edge, urn)| Some((edge, self.follow(id, edge, urn)?)))
    }

    /// What a record depends on, also where that is stored after it.
    pub fn dependencies(&self, id: RecordId) -> impl Iterator<Item = RecordId> {
        let Record { dependencies, later_dependencies, .. } = &**self.record(id);
        let urns = dependencies.iter().chain(later_dependencies);
        urns.filter_map(move |urn| self.follow(id, Edge::Dependency, urn))
    }

    /// Each input with a record that it comes from, also where that is stored after it.
    pub fn input_sources(&self, id: RecordId) -> impl Iterator<Item = (&String, RecordId)> {
        let sources = self.record(id).input_sources();
        sources.filter_map(move |(key, urn)| Some((key, self.follow(id, Edge::PropertyDependency, urn)?)))
    }

    /// The targets of all edges, and the provider.
    pub fn needs(&self, id: RecordId) -> impl Iterator<Item = RecordId> {
        self.edges(id).map(|(_, target)| target).chain(self.provider_of(id))
    }

    /// The record that took the place of a condemned one.
    pub fn successor(&self, id: RecordId) -> Option<RecordId> {
        self.find(&self.record(id).urn).filter(|live| *live != id)
    }

    fn heir(&self, id: RecordId) -> Option<RecordId> {
        if self.is_removed(id) { self.successor(id) } else { Some(id) }
    }

    /// Every record after all that it needs: first those that the program stated, then the rest.
    ///
    /// A targeted update can tie new edges and old ones into a cycle. Each further pass then enforces
    /// fewer edges than the one before, and the last has no cycles.
    pub fn order(&self) -> Vec<RecordId> {
        let mut stated: Vec<_> = self.ids().collect();
        stated.sort_by_key(|id| self.slots[id.0].stated.unwrap_or(usize::MAX));
        if self.is_ordered(&stated) {
            return stated;
        }
        let mut order = graph::post_order(&stated, |id| self.must_follow(id, Strength::Option));
        if self.is_ordered(&order) {
            return order;
        }
        // Among inputs, those that the program has just stated win.
        let by_inputs = graph::post_order(&stated, |id| self.must_follow(id, Strength::Input));
        let rank = &HashMap::<_, _>::from_iter(by_inputs.into_iter().zip(0..));
        order = graph::post_order(&order, |id| {
            self.must_follow(id, Strength::Input).filter(move |need| rank[need] < rank[&id])
        });
        for weakest in [Strength::Parent, Strength::Essential] {
            order = graph::post_order(&order, |id| self.must_follow(id, weakest));
        }
        order
    }

    fn must_follow(&self, id: RecordId, weakest: Strength) -> impl Iterator<Item = RecordId> {
        let edges = self.edges(id).filter(move |(edge, _)| Strength::of(*edge) >= weakest);
        // Pulumi wants the live record of a URN ahead of its condemned ones.
        edges.map(|(_, target)| target).chain(self.provider_of(id)).chain(self.successor(id))
    }

    fn is_ordered(&self, order: &[RecordId]) -> bool {
        let mut placed = vec![false; self.slots.len()];
        order.iter().all(|id| {
            placed[id.0] = true;
            self.must_follow(*id, Strength::Option).all(|need| placed[need.0])
        })
    }

    pub fn snapshot(&self) -> Snapshot {
        let mut placed = vec![false; self.slots.len()];
        let records = self.order().into_iter().map(|id| {
            let record = self.with_current_edges(id, &placed);
            placed[id.0] = true;
            record
        });
        Snapshot { records: records.collect(), pending: self.operations.values().cloned().collect() }
    }

    fn with_current_edges(&self, id: RecordId, placed: &[bool]) -> Arc<Record> {
        let current = |edge, urn: &Urn| {
            let target = self.follow(id, edge, urn).filter(|target| placed[target.0])?;
            Some(self.record(target).urn.clone())
        };
        let mut record = self.record(id).clone();
        if record.edges().any(|(edge, urn)| current(edge, urn).as_ref() != Some(urn)) {
            Arc::make_mut(&mut record).redirect_edges(current);
        }
        let is_lost =
            |need: &RecordId| !placed[need.0] || !record.dependencies.contains(&self.record(*need).urn);
        let (mut later, mut later_by_input) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        if record.dependencies.len() != self.record(id).dependencies.len()
            || !record.later_dependencies.is_empty()
        {
            later.extend(self.dependencies(id).filter(is_lost).map(|need| self.record(need).urn.clone()));
            for (key, need) in self.input_sources(id).filter(|(_, need)| is_lost(need)) {
                later_by_input.entry(key.clone()).or_default().push(self.record(need).urn.clone());
            }
        }
        if later != record.later_dependencies || later_by_input != record.later_property_dependencies {
            let record = Arc::make_mut(&mut record);
            (record.later_dependencies, record.later_property_dependencies) = (later, later_by_input);
        }
        let provider = self.provider_of(id).map(|provider| self.record(provider).as_provider());
        if provider.is_some() && provider != record.provider {
            Arc::make_mut(&mut record).provider = provider;
        }
        record
    }
}

fn links_of(record: &Record, index: &HashMap<Urn, RecordId>) -> HashMap<Urn, RecordId> {
    let urns = record.edges().map(|(_, urn)| urn).chain(&record.later_dependencies);
    let mut links = HashMap::with_capacity(record.dependencies.len() + 1);
    links.extend(urns.filter_map(|urn| Some((urn.clone(), *index.get(urn)?))));
    links
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{child, outline, snapshot, thing};

    fn check<const N: usize>(base: Snapshot, effects: [Effect; N], expected: &str) {
        let mut ledger = Ledger::new(&base);
        for effect in effects.iter() {
            ledger.apply(effect).unwrap();
        }
        crate::integrity::check(&ledger.snapshot()).unwrap();
        assert_eq!(outline(&ledger.snapshot()), expected);
    }

    #[test]
    fn edges_follow_a_rename() {
        let base = snapshot([thing("a", &[]), thing("b", &["a"])]);
        check(base, [Effect::Put(RecordId(0), thing("z", &[]).into())], "z b<-z");
    }

    #[test]
    fn a_successor_comes_first_and_inherits_edges() {
        let base = snapshot([thing("a", &[]), thing("b", &["a"])]);
        let condemn = Effect::Revise(RecordId(0), Record { condemned: true, ..thing("a", &[]) }.into());
        let add = Effect::Add(thing("a", &[]).into());
        check(base.clone(), [condemn.clone(), add.clone()], "a a! b<-a");
        check(base, [condemn, add, Effect::Remove(RecordId(0))], "a b<-a");
    }

    #[test]
    fn replaced_records_follow_a_rename() {
        let base =
            snapshot([thing("a", &[]), Record { condemned: true, ..thing("a", &[]) }, thing("b", &["a"])]);
        check(base, [Effect::Put(RecordId(0), thing("z", &[]).into())], "z z! b<-z");
    }

    #[test]
    fn a_new_record_may_need_one_that_is_replaced_and_has_no_successor() {
        let base = snapshot([Record { condemned: true, ..thing("a", &[]) }]);
        check(base, [Effect::Add(thing("b", &["a"]).into())], "a! b<-a");
    }

    #[test]
    fn children_of_a_vanished_parent_pass_to_the_grandparent() {
        let base = snapshot([thing("top", &[]), child("middle", "top"), child("leaf", "middle")]);
        check(base, [Effect::Remove(RecordId(1))], "top leaf<-top");
    }

    #[test]
    fn a_cycle_loses_its_outdated_edge() {
        let base = snapshot([thing("a", &[]), thing("b", &["a"])]);
        check(base, [Effect::Put(RecordId(0), thing("a", &["b"]).into())], "b a<-b");
    }

    #[test]
    fn an_edge_that_cannot_be_stored_in_its_place_is_kept_for_the_order_of_deletes() {
        let mut ledger = Ledger::new(&snapshot([thing("a", &[]), thing("b", &["a"])]));
        ledger.apply(&Effect::Put(RecordId(0), thing("a", &["b"]).into())).unwrap();
        let reopened = Ledger::new(&ledger.snapshot());
        assert_eq!(Vec::from_iter(reopened.dependencies(RecordId(0))), [RecordId(1)]);
        assert_eq!(reopened.snapshot(), ledger.snapshot());
    }

    #[test]
    fn a_cycle_never_costs_a_parent() {
        let base = snapshot([thing("a", &[]), child("b", "a")]);
        check(base, [Effect::Put(RecordId(0), thing("a", &["b"]).into())], "a b<-a");
    }

    #[test]
    fn a_long_chain_needs_no_deep_stack() {
        let link = |n: usize| thing(&n.to_string(), &[&n.saturating_sub(1).to_string()]).into();
        let mut ledger = Ledger::new(&Snapshot { records: (0..30_000).map(link).collect(), pending: vec![] });
        ledger.apply(&Effect::Confirm(RecordId(29_999))).unwrap();
        assert!(ledger.order().is_sorted());
    }

    #[test]
    fn an_entry_about_no_record_is_an_error() {
        let mut ledger = Ledger::new(&Snapshot::default());
        assert!(ledger.apply(&Effect::Remove(RecordId(3))).is_err());
        assert!(ledger.apply(&Effect::End(OperationId(0))).is_err());
    }
}
