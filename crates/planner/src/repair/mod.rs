//! Makes an invalid state valid, and keeps every record that may stand for an object.

mod duplicates;
mod order;
mod providers;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use purlin_core::record::Edge;
use purlin_core::{Context, Diagnostic, Record, Result, Snapshot, Urn};

pub use self::providers::{ProviderHints, lost_providers};
use crate::integrity;

#[derive(Debug)]
pub struct Repair {
    pub snapshot: Snapshot,
    /// None for a state that is valid.
    pub fixes: Vec<Fix>,
    /// What is left for a person to look into.
    pub warnings: Vec<Diagnostic>,
}

/// One change to one record.
#[derive(Debug)]
pub struct Fix {
    pub urn: Urn,
    pub deed: String,
}

struct Draft {
    records: Vec<Record>,
    log: Log,
}

#[derive(Default)]
struct Log {
    fixes: Vec<Fix>,
    warnings: Vec<Diagnostic>,
}

impl Log {
    fn fix(&mut self, urn: &Urn, deed: impl Into<String>) {
        self.fixes.push(Fix { urn: urn.clone(), deed: deed.into() });
    }
}

/// Fails, and names the records, where only a person can know the answer.
pub fn repair(snapshot: &Snapshot, hints: &ProviderHints) -> Result<Repair> {
    let records = snapshot.records.iter().map(|record| Record::clone(record)).collect();
    let mut draft = Draft { records, log: Log::default() };
    draft.settle_kinds();
    draft.separate_duplicates();
    draft.find_providers(hints)?;
    draft.drop_dangling_edges();
    draft.put_in_order();

    let Draft { records, log: Log { fixes, warnings } } = draft;
    let records = records.into_iter().map(Arc::new).collect();
    let snapshot = Snapshot { records, pending: snapshot.pending.clone() };
    integrity::check(&snapshot).context("the repair would leave a fault")?;
    Ok(Repair { snapshot, fixes, warnings })
}

impl Draft {
    fn root(&self) -> Option<Urn> {
        self.records.iter().map(|record| &record.urn).find(|urn| urn.is_root()).cloned()
    }

    /// Only a custom resource has an id, and only one with a provider can have got it.
    fn settle_kinds(&mut self) {
        for record in self.records.iter_mut().filter(|record| !record.custom) {
            let Some(id) = record.id.clone() else { continue };
            if record.provider.is_some() || record.type_token.is_provider() {
                record.custom = true;
                self.log.fix(&record.urn, format!("mark it as a custom resource, since it has the id {id}"));
            } else {
                record.id = None;
                self.log.fix(&record.urn, format!("drop the id {id}, since it is a component"));
            }
        }
    }

    /// An orphan keeps its URN. Under another, its program would create it again and delete the old object.
    fn drop_dangling_edges(&mut self) {
        let present: HashSet<_> = self.records.iter().map(|record| record.urn.clone()).collect();
        let (renamed, root) = (self.former_urns(), self.root());
        for record in &mut self.records {
            if record.edges().all(|(_, target)| present.contains(target)) {
                continue;
            }
            let (record_urn, mut told) = (record.urn.clone(), HashSet::new());
            record.redirect_edges(|edge, target| {
                if present.contains(target) {
                    return Some(target.clone());
                }
                let foster = root.as_ref().filter(|_| edge == Edge::Parent);
                let other = |urn: &&Urn| **urn != record_urn;
                let (heir, deed) = match (renamed.get(target).filter(other), foster.filter(other)) {
                    (Some(heir), _) => (Some(heir), format!("follow {target} to its new name, {heir}")),
                    (_, Some(root)) => {
                        (Some(root), format!("put it under the stack: its parent {target} is gone"))
                    }
                    _ => (None, format!("drop its {} {target}, which is gone", edge_name(edge))),
                };
                if told.insert(deed.clone()) {
                    self.log.fix(&record_urn, deed);
                }
                heir.cloned()
            });
        }
    }

    /// Pulumi stores the aliases by which it last found each record.
    fn former_urns(&self) -> HashMap<Urn, Urn> {
        let mut renamed = HashMap::new();
        for record in &self.records {
            let aliases = record.other_fields.get("aliases").and_then(|aliases| aliases.as_array());
            let aliases = aliases.into_iter().flatten().filter_map(|alias| Urn::parse(alias.as_str()?).ok());
            renamed.extend(aliases.map(|alias| (alias, record.urn.clone())));
        }
        renamed
    }
}

fn edge_name(edge: Edge) -> &'static str {
    match edge {
        Edge::Parent => "parent",
        Edge::Dependency | Edge::PropertyDependency => "dependency on",
        Edge::DeletedWith => "deletedWith",
        Edge::ReplaceWith => "replaceWith",
    }
}
