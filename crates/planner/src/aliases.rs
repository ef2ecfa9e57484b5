//! Finds the record that a resource had before it was renamed, retyped or moved.

use std::collections::{HashMap, HashSet};

use purlin_core::journal::RecordId;
use purlin_core::program::{Alias, AliasSpec, FormerParent};
use purlin_core::{Snapshot, StackRef, Urn};

/// The live records at the start of a run.
pub struct Index {
    records: HashMap<Urn, (RecordId, Option<Urn>)>,
    /// Every chain of types that some record's chain starts with.
    type_chains: HashSet<String>,
}

/// What a registered resource hands down to its children.
#[derive(Clone, Debug, Default)]
pub struct Ancestry {
    /// Every URN that it may have had, and that a stored descendant could still reflect.
    pub former_urns: Vec<Urn>,
    /// Its record, and the URN under which that was stored.
    pub prior: Option<(RecordId, Urn)>,
}

impl Index {
    pub fn new(snapshot: &Snapshot) -> Self {
        let mut index = Self { records: HashMap::new(), type_chains: HashSet::new() };
        for (position, record) in snapshot.records.iter().enumerate().filter(|(_, record)| !record.condemned)
        {
            index.records.insert(record.urn.clone(), (RecordId(position), record.parent.clone()));
        }
        index.with_types_of([snapshot])
    }

    /// Also keeps the former URNs that may stand for a record in one of these.
    pub fn with_types_of<'a>(mut self, snapshots: impl IntoIterator<Item = &'a Snapshot>) -> Self {
        for record in snapshots.into_iter().flat_map(|snapshot| &snapshot.records) {
            let chain = record.urn.qualified_type();
            let ends = chain.match_indices('$').map(|(end, _)| end).chain([chain.len()]);
            self.type_chains.extend(ends.map(|end| chain[..end].to_owned()));
        }
        self
    }

    /// `ancestry_of` answers for the resources registered so far.
    pub fn trace<'a>(
        &self,
        urn: &Urn,
        parent: Option<&Urn>,
        aliases: &[Alias],
        ancestry_of: impl Fn(&Urn) -> Option<&'a Ancestry>,
    ) -> Ancestry {
        let stated: Vec<_> =
            aliases.iter().flat_map(|alias| resolve(alias, urn, parent, &ancestry_of)).collect();
        let family = parent.zip(parent.and_then(&ancestry_of));
        let inherited =
            family.map_or_else(Vec::new, |(parent, ancestry)| inherit(urn, &stated, parent, ancestry));

        // An inherited name is a guess, so it counts only for a record that is a child of the same parent.
        // Unlike Pulumi's, the guess stays on offer after the parent's own rename has been recorded,
        // so a run that stopped halfway through a rename does not cost the remaining children.
        let stored_parent = family.and_then(|(_, ancestry)| ancestry.prior.as_ref()).map(|(_, urn)| urn);
        let is_sibling =
            |urn: &&Urn| self.records.get(urn).is_some_and(|(_, parent)| parent.as_ref() == stored_parent);
        let candidates = [urn].into_iter().chain(&stated).chain(inherited.iter().filter(is_sibling));
        let prior = candidates.filter_map(|urn| Some((self.records.get(urn)?.0, urn.clone()))).next();

        // Pruning keeps the list from multiplying at every level of a deep tree.
        let mut former_urns: Vec<_> = stated.into_iter().chain(inherited).collect();
        former_urns.retain(|former| former != urn && self.type_chains.contains(former.qualified_type()));
        former_urns.sort();
        former_urns.dedup();
        Ancestry { former_urns, prior }
    }
}

fn resolve<'a>(
    alias: &Alias,
    urn: &Urn,
    parent: Option<&Urn>,
    ancestry_of: &impl Fn(&Urn) -> Option<&'a Ancestry>,
) -> Vec<Urn> {
    let spec = match alias {
        Alias::Urn(urn) => return vec![urn.clone()],
        Alias::Spec(spec) => spec,
    };
    match &spec.parent {
        FormerParent::Same => vec![apply_spec(spec, urn, parent)],
        FormerParent::None => vec![apply_spec(spec, urn, None)],
        FormerParent::Urn(named) => {
            let formers = ancestry_of(named).into_iter().flat_map(|ancestry| &ancestry.former_urns);
            [named].into_iter().chain(formers).map(|parent| apply_spec(spec, urn, Some(parent))).collect()
        }
    }
}

fn apply_spec(spec: &AliasSpec, urn: &Urn, parent: Option<&Urn>) -> Urn {
    let stack = StackRef {
        project: spec.project.as_deref().unwrap_or(urn.project()).to_owned(),
        name: spec.stack.as_deref().unwrap_or(urn.stack()).to_owned(),
    };
    let type_name = spec.type_name.as_deref().unwrap_or(urn.type_name());
    Urn::new(&stack, parent, type_name, spec.name.as_deref().unwrap_or(urn.name()))
}

/// The URNs under each former parent. A name that starts with the parent's name changes along with it.
fn inherit(urn: &Urn, stated: &[Urn], parent: &Urn, ancestry: &Ancestry) -> Vec<Urn> {
    let mut inherited = Vec::new();
    for former in &ancestry.former_urns {
        let stack = StackRef { project: former.project().to_owned(), name: former.stack().to_owned() };
        for alias in [urn].into_iter().chain(stated) {
            let renamed =
                alias.name().strip_prefix(parent.name()).map(|rest| format!("{}{rest}", former.name()));
            let names = renamed.as_deref().into_iter().chain([alias.name()]);
            inherited.extend(names.map(|name| Urn::new(&stack, Some(former), alias.type_name(), name)));
        }
    }
    inherited
}

#[cfg(test)]
mod tests {
    use purlin_core::Record;

    use super::*;
    use crate::fixtures::{snapshot, thing};

    fn at(chain: &str, name: &str) -> Urn {
        Urn::from_parts("dev", "demo", chain, name)
    }

    /// Traces `shop`, which was `app`, and then its child `shop-db`.
    fn child_of_renamed(stored_parent: &str, others: Record) -> Option<RecordId> {
        let parent = Record { urn: at("G", stored_parent), ..thing("", &[]) };
        let index =
            Index::new(&snapshot([parent, others.clone(), Record { urn: at("G$T", "app-db"), ..others }]));
        let alias = Alias::Spec(AliasSpec { name: Some("app".into()), ..AliasSpec::default() });
        let shop = index.trace(&at("G", "shop"), None, &[alias], |_| None);
        assert_eq!(shop.prior.as_ref().unwrap().0, RecordId(0));
        index
            .trace(&at("G$T", "shop-db"), Some(&at("G", "shop")), &[], |_| Some(&shop))
            .prior
            .map(|(id, _)| id)
    }

    fn under(parent: &str) -> Record {
        Record { parent: Some(at("G", parent)), ..thing("other", &[]) }
    }

    #[test]
    fn children_follow_their_parent() {
        assert_eq!(child_of_renamed("app", under("app")), Some(RecordId(2)));
    }

    #[test]
    fn children_follow_a_parent_that_an_earlier_run_renamed() {
        assert_eq!(child_of_renamed("shop", under("shop")), Some(RecordId(2)));
    }

    #[test]
    fn another_parents_child_is_not_taken() {
        assert_eq!(child_of_renamed("shop", under("app")), None);
    }
}
