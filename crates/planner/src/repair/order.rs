//! Records that come before what they need, and cycles.

use std::collections::{BTreeSet, HashMap, HashSet};

use purlin_core::record::Edge;
use purlin_core::{ProviderRef, Record, Urn};

use super::{Draft, Log, edge_name};

/// Any one record of the URN meets the need for a resource.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Need {
    Resource(Urn),
    Provider(ProviderRef),
}

fn needs(record: &Record) -> impl Iterator<Item = Need> {
    let resources = record.edges().map(|(_, urn)| Need::Resource(urn.clone()));
    resources.chain(record.provider.clone().map(Need::Provider))
}

fn offers(record: &Record) -> impl Iterator<Item = Need> {
    let provider = record.type_token.is_provider().then(|| Need::Provider(record.as_provider()));
    [Need::Resource(record.urn.clone())].into_iter().chain(provider)
}

/// Always places the earliest record that lacks nothing, so a valid order stays as it is.
#[derive(Default)]
struct Queue {
    unmet: Vec<HashSet<Need>>,
    waiting: HashMap<Need, Vec<usize>>,
    first_offer: HashMap<Need, usize>,
    ready: BTreeSet<usize>,
    blocked: BTreeSet<usize>,
}

impl Draft {
    /// Every need must have a record that meets it.
    pub(super) fn put_in_order(&mut self) {
        let mut queue = Queue::new(&self.records);
        let (mut order, mut placed_root) = (Vec::new(), None);
        loop {
            while let Some(position) = queue.ready.pop_first() {
                let record = &self.records[position];
                for need in offers(record) {
                    queue.offer(&need);
                }
                placed_root = placed_root.or_else(|| record.urn.is_root().then(|| record.urn.clone()));
                order.push(position);
            }
            let Some((position, need)) = queue.weakest_link(&self.records) else { break };
            cut(&mut self.records[position], &need, placed_root.as_ref(), &mut self.log);
            queue.meet(position, &need);
        }
        self.log_moves(&queue.first_offer);
        self.records = order.into_iter().map(|position| self.records[position].clone()).collect();
    }

    fn log_moves(&mut self, first_offer: &HashMap<Need, usize>) {
        let mut told = HashSet::new();
        for (position, record) in self.records.iter().enumerate() {
            for later in needs(record).filter_map(|need| first_offer.get(&need).copied()) {
                if later >= position && told.insert(later) {
                    let deed = format!("put it ahead of `{}` and whatever else needs it", record.urn.name());
                    self.log.fix(&self.records[later].urn, deed);
                }
            }
        }
    }
}

impl Queue {
    fn new(records: &[Record]) -> Self {
        let mut queue = Self::default();
        for (position, record) in records.iter().enumerate() {
            let unmet: HashSet<_> = needs(record).collect();
            for need in unmet.iter() {
                queue.waiting.entry(need.clone()).or_default().push(position);
            }
            for need in offers(record) {
                queue.first_offer.entry(need).or_insert(position);
            }
            if unmet.is_empty() { &mut queue.ready } else { &mut queue.blocked }.insert(position);
            queue.unmet.push(unmet);
        }
        queue
    }

    fn offer(&mut self, need: &Need) {
        for position in self.waiting.remove(need).into_iter().flatten() {
            self.meet(position, need);
        }
    }

    fn meet(&mut self, position: usize, need: &Need) {
        if self.unmet[position].remove(need) && self.unmet[position].is_empty() {
            self.blocked.remove(&position);
            self.ready.insert(position);
        }
    }

    /// When nothing is ready, following unmet needs leads round a cycle. This is its edge that matters least.
    fn weakest_link(&self, records: &[Record]) -> Option<(usize, Need)> {
        let (mut position, mut trail, mut seen_at) = (*self.blocked.first()?, Vec::new(), HashMap::new());
        while !seen_at.contains_key(&position) {
            let need = needs(&records[position]).find(|need| self.unmet[position].contains(need))?;
            let next = *self.first_offer.get(&need)?;
            seen_at.insert(position, trail.len());
            trail.push((position, need, next));
            position = next;
        }
        // Among equals, an edge that agrees with the stored order is the likelier to be true.
        let worth = |(from, need, to): &(usize, Need, usize)| (strength(&records[*from], need), to < from);
        trail.drain(seen_at[&position]..).min_by_key(worth).map(|(from, need, _)| (from, need))
    }
}

/// An object never loses its provider: the cycle goes on from that provider by a weaker edge.
fn strength(record: &Record, need: &Need) -> u8 {
    match need {
        Need::Resource(urn) if record.parent.as_ref() != Some(urn) => 0,
        Need::Provider(_) if !record.has_object() => 1,
        Need::Resource(_) => 2,
        Need::Provider(_) => 3,
    }
}

fn cut(record: &mut Record, need: &Need, root: Option<&Urn>, log: &mut Log) {
    let mut cuts = BTreeSet::new();
    match need {
        Need::Provider(provider) => {
            cuts.insert(format!("provider {provider}"));
            record.provider = None;
        }
        Need::Resource(urn) => record.redirect_edges(|edge, target| {
            if target != urn {
                return Some(target.clone());
            }
            cuts.insert(format!("{} {urn}", edge_name(edge)));
            root.filter(|_| edge == Edge::Parent).cloned()
        }),
    }
    for what in cuts.iter() {
        log.fix(&record.urn, format!("drop its {what}, which closes a cycle"));
    }
}
