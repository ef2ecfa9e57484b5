//! Resources that one stack of a project manages for all the others.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use purlin_core::record::Activity;
use purlin_core::{Properties, ProviderRef, Record, Result, Snapshot, TypeToken, Urn};

use crate::identity;
use crate::targets::Patterns;

/// A stack's part in sharing. The default is none.
#[derive(Clone, Debug, Default)]
pub struct Sharing {
    pub selection: Selection,
    /// It is the shared stack, and skips what is dedicated.
    pub is_owner: bool,
    /// The shared stack, as the others see it.
    pub owner: Option<Arc<Peer>>,
    /// The other stacks, for one that is or was the shared stack.
    pub peers: Vec<Arc<Peer>>,
}

/// Logical names and patterns of URNs, which mean the same in every stack.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    names: Patterns,
    urns: Patterns,
}

/// Another stack of the same project.
#[derive(Debug)]
pub struct Peer {
    pub name: String,
    pub snapshot: Snapshot,
    /// Those whose outputs are only a preview's forecast.
    predicted: HashSet<Urn>,
    /// The records that have an object, by qualified type and name.
    objects: HashMap<(String, String), Arc<Record>>,
    /// The same by type and id, which outlast a rename.
    by_id: ById,
    /// The shared objects that it has left for newer ones, and that some of its resources may still use.
    leaving: ById,
    /// Its lookups, by type. One has an id of its own, which may be encrypted where the object's is not, or the reverse.
    lookups: HashMap<TypeToken, Vec<Arc<Record>>>,
    providers: HashMap<ProviderRef, Arc<Record>>,
}

type ById = HashMap<(TypeToken, String), Vec<Arc<Record>>>;

impl Selection {
    pub fn new(entries: &[String]) -> Result<Self> {
        let (urns, names): (Vec<_>, Vec<_>) = entries.iter().cloned().partition(|entry| entry.contains("::"));
        let in_any_stack = |pattern: String| match Urn::parse(&pattern) {
            Ok(urn) => Urn::from_parts("*", urn.project(), urn.qualified_type(), urn.name()).to_string(),
            // One that starts at a type.
            Err(_) if !pattern.starts_with("urn:") && !pattern.starts_with("**") => format!("**{pattern}"),
            Err(_) => pattern,
        };
        Ok(Self { names: Patterns::new(names)?, urns: Patterns::new(urns.into_iter().map(in_any_stack))? })
    }

    pub fn names(&self, urn: &Urn) -> bool {
        (self.names.matches_text(urn.name()) || self.urns.matches(urn))
            && !urn.is_root()
            && !urn.is_default_provider()
    }

    /// The records that are named, and all below them.
    pub fn members<'a>(&self, snapshot: &'a Snapshot) -> HashSet<&'a Urn> {
        let mut members = HashSet::new();
        for record in &snapshot.records {
            if self.names(&record.urn)
                || record.parent.as_ref().is_some_and(|parent| members.contains(parent))
            {
                members.insert(&record.urn);
            }
        }
        members
    }
}

impl Sharing {
    pub fn is_on(&self) -> bool {
        self.is_owner || self.owner.is_some()
    }

    /// The stacks that need the object of one of this stack's records.
    pub fn users_of(&self, record: &Record) -> Vec<&str> {
        let users = self.peers.iter().filter(|peer| is_managed(record) && peer.uses(record));
        users.map(|peer| peer.name.as_str()).collect()
    }

    /// The stacks that have yet to move off the object of a replaced record.
    pub fn users_of_replaced(&self, replaced: &Record) -> Vec<&str> {
        let refers = |peer: &&Arc<Peer>| {
            let mut copies = with_id_of(&peer.by_id, replaced).chain(with_id_of(&peer.leaving, replaced));
            copies.any(|copy| copy.is_shared_reference() && is_copy(copy, replaced))
        };
        let is_old_object = replaced.condemned && !replaced.external && !replaced.pending_replacement;
        let peers = if is_old_object { self.peers.as_slice() } else { &[] };
        peers.iter().filter(refers).map(|peer| peer.name.as_str()).collect()
    }

    /// The stacks that manage a resource themselves, under one of its names, with their records.
    pub fn managers_of(&self, urns: &[Urn]) -> Vec<(&Peer, &Arc<Record>)> {
        let peers = self.peers.iter().map(Arc::as_ref);
        peers.filter_map(|peer| Some((peer, urns.iter().find_map(|urn| peer.managed(urn))?))).collect()
    }
}

impl Peer {
    pub fn new(name: String, snapshot: Snapshot, predicted: HashSet<Urn>) -> Self {
        let deleting = snapshot.pending.iter().filter(|operation| operation.activity == Activity::Deleting);
        let deleting: HashSet<_> =
            deleting.map(|operation| (&operation.record.urn, operation.record.stored_id())).collect();
        let current = || {
            snapshot.records.iter().filter(|record| {
                record.has_object()
                    && !(record.condemned || record.pending_replacement)
                    && !deleting.contains(&(&record.urn, record.stored_id()))
            })
        };
        let objects = current().map(|record| (key_of(&record.urn), record.clone())).collect();
        let by_id = index_by_id(current());
        let leaving = index_by_id(
            snapshot.records.iter().filter(|record| record.condemned && record.is_shared_reference()),
        );
        let providers = snapshot.records.iter().filter(|record| record.type_token.is_provider());
        let providers = providers.map(|record| (record.as_provider(), record.clone())).collect();
        let mut lookups: HashMap<_, Vec<_>> = HashMap::new();
        for record in current().filter(|record| record.external && !record.shared) {
            lookups.entry(record.type_token.clone()).or_default().push(record.clone());
        }
        Self { name, objects, by_id, leaving, lookups, providers, snapshot, predicted }
    }

    /// Its record of the object that another stack's record has too, if it manages that as a shared one.
    pub fn shared_record_of(&self, record: &Record) -> Option<&Arc<Record>> {
        let twin = self.managed(&record.urn).filter(|twin| twin.stored_id() == record.stored_id());
        let is_shared_copy = |other: &&Arc<Record>| other.shared && !other.external && is_copy(other, record);
        twin.or_else(|| with_id_of(&self.by_id, record).find(is_shared_copy))
    }

    /// Its own object for the resource that has this URN in another stack.
    pub fn managed(&self, urn: &Urn) -> Option<&Arc<Record>> {
        self.objects.get(&key_of(urn)).filter(|record| !record.external)
    }

    pub fn is_predicted(&self, record: &Record) -> bool {
        self.predicted.contains(&record.urn)
    }

    pub fn provider_of(&self, record: &Record) -> Option<&Arc<Record>> {
        self.providers.get(record.provider.as_ref()?)
    }

    /// Matches by name, in case the stack has not followed a replacement, and by id, in case it has not
    /// followed a rename.
    fn uses(&self, record: &Record) -> bool {
        let is_user = |twin: &Arc<Record>| {
            twin.is_shared_reference() || (record.shared && twin.stored_id() == record.stored_id())
        };
        let has_its_object = |other: &Arc<Record>| match (other.external, other.shared) {
            (true, shared) => shared && is_copy(other, record),
            (false, _) => record.shared && is_copy(other, record),
        };
        let looks_it_up = |lookup: &Arc<Record>| lookup.id == record.id || lookup.has_sealed_id();
        self.objects.get(&key_of(&record.urn)).is_some_and(is_user)
            || self.lookups.get(&record.type_token).into_iter().flatten().any(looks_it_up)
            || with_id_of(&self.by_id, record).any(has_its_object)
            || with_id_of(&self.leaving, record).any(|old| is_copy(old, record))
    }
}

/// Whether one record was copied from the other, by a reference, a take-over or a move. Many objects may share an id.
pub fn is_copy(a: &Record, b: &Record) -> bool {
    a.stored_id() == b.stored_id() && a.created == b.created
}

fn index_by_id<'a>(records: impl Iterator<Item = &'a Arc<Record>>) -> ById {
    let mut index = ById::new();
    for record in records {
        index.entry(id_key(record)).or_default().push(record.clone());
    }
    index
}

fn with_id_of<'a>(index: &'a ById, record: &Record) -> impl Iterator<Item = &'a Arc<Record>> + use<'a> {
    index.get(&id_key(record)).into_iter().flatten()
}

fn id_key(record: &Record) -> (TypeToken, String) {
    (record.type_token.clone(), record.stored_id().unwrap_or_default())
}

/// Whether the record's own stack manages its object.
pub fn is_managed(record: &Record) -> bool {
    record.has_object() && !record.external && !record.condemned
}

/// What a program gets of a shared resource. SDKs fall back on inputs, which must then be the owner's too.
pub fn shared_outputs(record: &Record) -> Properties {
    let all = record.inputs.iter().chain(&record.outputs).filter(|(key, _)| !identity::is_private(key));
    all.map(|(key, value)| (key.clone(), value.clone())).collect()
}

fn key_of(urn: &Urn) -> (String, String) {
    (urn.qualified_type().to_owned(), urn.name().to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::urn;

    #[test]
    fn an_entry_means_the_same_in_every_stack() {
        let names = |entry: &str| Selection::new(&[entry.to_owned()]).unwrap().names(&urn("db-main"));
        let naming = [
            "db-main",
            "db-*",
            "**::db-main",
            "lab:index:Thing::db-*",
            "urn:pulumi:shared::demo::lab:index:Thing::db-main",
        ];
        assert!(naming.into_iter().all(names));
        assert!(!["db", "main", "lab:index:Widget::db-main", "**::db"].into_iter().any(names));
    }
}
