//! Which records go at the end of a run, and in what order.

use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};
use purlin_core::journal::RecordId;
use purlin_core::record::Edge;
use purlin_core::{Diagnostic, Error, Record, Urn, err, graph};

use crate::Ledger;
use crate::targets::{Scope, Targeting};

/// What the run so far has made of a record.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Status {
    /// The program has it.
    Wanted,
    /// The program has it, but it could not be brought up to date, so it may still use old objects.
    Failed,
    /// The program lacks it, but it is left for a later run, with the old objects that it uses.
    Deferred,
    /// The program lacks it, or an earlier run replaced it.
    Unwanted,
    /// The program lacks it, but perhaps only because a value was unknown.
    Unreached,
    /// This run replaced it, so it goes whatever the scope says.
    Replaced,
}

#[derive(Debug, Default)]
pub struct RemovalPlan {
    pub removals: Vec<Removal>,
    /// Deletes that were called for and may not happen. What those records need is left out of the plan.
    pub refusals: Vec<Error>,
    pub warnings: Vec<Diagnostic>,
    /// The unreached records in scope, which would go if they were unwanted.
    pub withheld: Vec<RecordId>,
}

#[derive(Debug)]
pub struct Removal {
    pub id: RecordId,
    /// Positions in the plan of the removals that must wait for this one.
    pub ahead_of: Vec<usize>,
}

struct Node {
    id: RecordId,
    status: Status,
    /// Positions of the earlier nodes that this one needs.
    needs: Vec<usize>,
    doomed: bool,
}

/// Chooses the records to delete, and orders them. `refusal_of` gives any reason besides protection why one may not go.
pub fn plan(
    ledger: &Ledger,
    scope: &Scope,
    status_of: impl Fn(RecordId) -> Status,
    refusal_of: impl Fn(RecordId) -> Option<Error>,
) -> RemovalPlan {
    let mut plan = RemovalPlan::default();
    let mut positions = HashMap::new();
    let mut nodes = Vec::new();
    for id in ledger.order() {
        let needs = ledger.needs(id).filter_map(|need| positions.get(&need).copied()).collect();
        positions.insert(id, nodes.len());
        nodes.push(Node { id, status: status_of(id), needs, doomed: false });
    }
    mark_doomed(ledger, scope, &mut nodes, &mut plan);
    for node in nodes.iter_mut().filter(|node| node.doomed) {
        if let Some(refusal) = refusal_of(node.id) {
            node.doomed = false;
            plan.refusals.push(refusal);
        }
    }
    spare_protected_and_needed(ledger, scope, &mut nodes, &mut plan);
    plan.removals = put_in_order(ledger, &nodes, &positions);
    plan
}

/// Marks the records to delete. It goes from first to last, so that targeting passes on to dependants.
fn mark_doomed(ledger: &Ledger, scope: &Scope, nodes: &mut [Node], plan: &mut RemovalPlan) {
    let mut targetings: Vec<Targeting> = Vec::new();
    for position in 0..nodes.len() {
        let node = &nodes[position];
        let record = ledger.record(node.id);
        let targeting = scope.targeting(&[&record.urn], node.needs.iter().map(|need| targetings[*need]));
        targetings.push(targeting);
        if node.status == Status::Unreached && scope.admits(targeting) {
            plan.withheld.push(node.id);
        }

        let doomed = match node.status {
            Status::Replaced => true,
            Status::Unwanted => scope.admits(targeting),
            Status::Wanted | Status::Failed | Status::Deferred | Status::Unreached => false,
        };
        let mut needs = node.needs.iter().map(|need| &nodes[*need]);
        if let Some(need) = needs.find(|need| need.doomed && !ledger.record(need.id).condemned)
            && node.status == Status::Unwanted
            && !scope.targets.is_empty()
            && !targeting.targeted
        {
            let need = &ledger.record(need.id).urn;
            let error =
                err!("`{}` cannot be deleted without `{}`, which needs it", need.name(), record.urn.name());
            let hint = format!("add --target-dependents, or --target {}", record.urn.quoted());
            plan.refusals.push(error.hint(hint).about(need));
        }
        nodes[position].doomed = doomed;
    }
}

/// Unmarks the protected records, and those that a staying record needs. It goes from last to first, so that this is
/// transitive.
fn spare_protected_and_needed(ledger: &Ledger, scope: &Scope, nodes: &mut [Node], plan: &mut RemovalPlan) {
    let staying: HashSet<_> = nodes.iter().filter(|node| !node.doomed).map(|node| node.id).collect();
    for position in (0..nodes.len()).rev() {
        let (earlier, [node, ..]) = nodes.split_at_mut(position) else { continue };
        let record = ledger.record(node.id);
        if node.doomed && scope.protects(record) && !record.condemned && !record.pending_replacement {
            node.doomed = false;
            plan.refusals.extend((!scope.exclude_protected).then(|| protected(record)));
        }
        if node.doomed {
            continue;
        }
        for need in &node.needs {
            let need = &mut earlier[*need];
            let needed = ledger.record(need.id);
            // An untargeted dependant moves on to the successor, but only its old provider can reach its object.
            let moves_on = node.status == Status::Wanted
                && ledger.successor(need.id).is_some_and(|live| staying.contains(&live))
                && ledger.provider_of(node.id) != Some(need.id);
            if !need.doomed || (needed.condemned && moves_on) {
                continue;
            }
            need.doomed = false;
            if matches!(node.status, Status::Wanted | Status::Deferred) && needed.has_object() {
                let (kept, user) = (needed.urn.name(), record.urn.name());
                let message = format!("`{kept}` is kept, because `{user}` still needs it");
                let hint = format!("a run that includes `{user}` will delete it");
                plan.warnings.push(Diagnostic::warning(message).hint(hint).about(&needed.urn));
            }
        }
    }
}

pub fn protected(record: &Record) -> Error {
    err!("`{}` would be deleted, but it is protected", record.urn.name())
        .hint(format!("to allow it, run purlin state unprotect {}", record.urn.quoted()))
        .about(&record.urn)
}

fn put_in_order(ledger: &Ledger, nodes: &[Node], positions: &HashMap<RecordId, usize>) -> Vec<Removal> {
    let mut places = HashMap::new();
    // Filled as the nodes go by, so it holds only children that come before the node at hand.
    let mut children: HashMap<RecordId, Vec<RecordId>> = HashMap::new();
    let mut removals = Vec::new();
    for node in nodes {
        if node.doomed {
            // To depend on a component is to depend on all that is in it.
            let mut inside: Vec<_> = (ledger.edges(node.id))
                .filter(|(edge, target)| *edge == Edge::Dependency && !ledger.record(*target).custom)
                .map(|(_, component)| component)
                .collect();
            let mut needs: Vec<_> = node.needs.iter().map(|need| nodes[*need].id).collect();
            while let Some(member) = inside.pop() {
                inside.extend(children.get(&member).into_iter().flatten());
                needs.push(member);
            }
            // An edge read from a checkpoint cannot say which record of a URN it means, so it binds both.
            needs.extend(ledger.needs(node.id).chain([node.id]).filter_map(|id| ledger.successor(id)));
            let mut ahead_of: Vec<usize> =
                needs.iter().filter_map(|need| places.get(need).copied()).collect();
            ahead_of.sort_unstable();
            ahead_of.dedup();
            places.insert(node.id, removals.len());
            removals.push(Removal { id: node.id, ahead_of });
        }
        let parent = ledger.edges(node.id).find(|(edge, _)| *edge == Edge::Parent);
        if let Some((_, parent)) = parent.filter(|(_, parent)| positions[parent] < positions[&node.id]) {
            children.entry(parent).or_default().push(node.id);
        }
    }
    add_later_edges(ledger, &mut removals, &places);
    bind_to_replaced(ledger, &mut removals);
    removals
}

/// Where edges form a circle, some point at a later record. Inputs then count for more than parents and options.
fn add_later_edges(ledger: &Ledger, removals: &mut [Removal], places: &HashMap<RecordId, usize>) {
    let ids = Vec::from_iter(removals.iter().map(|removal| removal.id));
    let is_in_order = |(place, id): (usize, &RecordId)| {
        let mut needs = ledger.dependencies(*id).filter_map(|need| places.get(&need));
        needs.all(|need| removals[place].ahead_of.binary_search(need).is_ok())
    };
    if ids.iter().enumerate().all(is_in_order) {
        return;
    }
    let stored = Vec::from_iter(removals.iter_mut().map(|removal| std::mem::take(&mut removal.ahead_of)));
    let mut edges = Vec::new();
    for (first, id) in ids.into_iter().enumerate().rev() {
        let place_of = |need: RecordId| places.get(&need).copied();
        edges.extend(ledger.provider_of(id).and_then(place_of).map(|second| (0, first, second)));
        for (_, need) in ledger.input_sources(id) {
            if let Some(second) = place_of(need)
                && ledger.record(id).may_have_input_from(ledger.record(need))
            {
                edges.push((if second < first { 1 } else { 2 }, first, second));
            }
        }
        edges.extend(stored[first].iter().map(|second| (3, first, *second)));
        edges.extend(ledger.dependencies(id).filter_map(place_of).map(|second| (4, first, second)));
    }
    edges.sort_by_key(|(rank, ..)| *rank);
    for (_, first, second) in edges {
        // An edge that has to give way is replaced by edges to what lay beyond it.
        let (mut targets, mut seen) = (vec![second], HashSet::new());
        while let Some(target) = targets.pop() {
            put_ahead(removals, first, target);
            if !removals[first].ahead_of.contains(&target) && seen.insert(target) {
                targets.extend(&stored[target]);
            }
        }
    }
}

/// A dependency may have been meant for another of its URN's replaced objects, as after an operation that was cut off.
fn bind_to_replaced(ledger: &Ledger, removals: &mut [Removal]) {
    let mut replaced: HashMap<&Urn, Vec<usize>> = HashMap::new();
    for (place, removal) in removals.iter().enumerate() {
        let record = ledger.record(removal.id);
        if record.condemned {
            replaced.entry(&record.urn).or_default().push(place);
        }
    }
    for first in 0..removals.len() {
        let id = removals[first].id;
        for need in ledger.dependencies(id) {
            for second in replaced.get(&ledger.record(need).urn).into_iter().flatten() {
                put_ahead(removals, first, *second);
            }
        }
    }
}

/// Takes pairs of removals, of which the first deletes an object that the second may hold too. It then waits for
/// the dependants of both, and goes ahead of what either needs. Where edges would close a cycle, the earlier pair wins.
pub fn tie(removals: &mut [Removal], pairs: impl IntoIterator<Item = (usize, usize)>) {
    let mut dependants = vec![Vec::new(); removals.len()];
    for (place, removal) in removals.iter().enumerate() {
        for next in &removal.ahead_of {
            dependants[*next].push(place);
        }
    }
    for (deleter, sharer) in pairs {
        let waits = dependants[sharer].clone().into_iter().map(|dependant| (dependant, deleter));
        for (first, second) in waits.chain([(deleter, sharer)]) {
            if put_ahead(removals, first, second) {
                dependants[second].push(first);
            }
        }
    }
}

/// Returns whether the edge is new and closes no cycle.
fn put_ahead(removals: &mut [Removal], first: usize, second: usize) -> bool {
    let next = |place: usize| removals[place].ahead_of.iter().copied();
    let is_added = !removals[first].ahead_of.contains(&second) && !graph::leads_to(second, first, next);
    if is_added {
        removals[first].ahead_of.push(second);
    }
    is_added
}

#[cfg(test)]
mod tests {
    use purlin_core::Snapshot;

    use super::*;
    use crate::fixtures::{child, snapshot, thing, urn};
    use crate::targets::Patterns;

    /// Each removal as `name>those that wait for it`, and the number of refusals.
    fn destroy(state: &Snapshot, scope: &Scope) -> (String, usize) {
        let ledger = Ledger::new(state);
        let plan = plan(&ledger, scope, |_| Status::Unwanted, |_| None);
        let name = |place: usize| ledger.record(plan.removals[place].id).urn.name();
        let line = |(place, removal): (usize, &Removal)| {
            name(place).to_owned()
                + &removal.ahead_of.iter().map(|next| format!(">{}", name(*next))).collect::<String>()
        };
        (plan.removals.iter().enumerate().map(line).collect::<Vec<_>>().join(" "), plan.refusals.len())
    }

    fn naming(name: &str) -> Patterns {
        Patterns::new([urn(name).to_string()]).unwrap()
    }

    #[test]
    fn a_scope_never_strands_a_dependant() {
        let state = snapshot([thing("a", &[]), thing("b", &["a"]), thing("c", &["b"])]);
        let target = Scope { targets: naming("b"), ..Scope::default() };
        assert_eq!(destroy(&state, &target), (String::new(), 1));
        assert_eq!(destroy(&state, &Scope { target_dependents: true, ..target }), ("b c>b".into(), 0));
        assert_eq!(destroy(&state, &Scope { excludes: naming("b"), ..Scope::default() }), ("c".into(), 0));
    }

    #[test]
    fn a_protected_record_keeps_what_it_needs() {
        let state =
            snapshot([thing("a", &[]), Record { protect: true, ..thing("b", &["a"]) }, thing("c", &[])]);
        assert_eq!(destroy(&state, &Scope::default()), ("c".into(), 1));
        assert_eq!(destroy(&state, &Scope { exclude_protected: true, ..Scope::default() }), ("c".into(), 0));
        assert_eq!(destroy(&state, &Scope { ignore_protect: true, ..Scope::default() }).1, 0);
    }

    #[test]
    fn depending_on_a_component_is_depending_on_its_children() {
        let group = Record { custom: false, ..thing("group", &[]) };
        let state = snapshot([group, child("inner", "group"), thing("user", &["group"])]);
        assert_eq!(destroy(&state, &Scope::default()).0, "group inner>group user>group>inner");
    }
}
