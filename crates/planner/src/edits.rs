//! Changes that a user makes to the state directly. None of them calls a provider.

use std::collections::HashSet;
use std::sync::Arc;

use purlin_core::journal::{Effect, RecordId};
use purlin_core::value::Reference;
use purlin_core::{Error, Kind, Record, Result, Snapshot, StackRef, Urn, err};

use crate::{Ledger, targets};

pub fn rename(snapshot: &Snapshot, urn: &Urn, name: &str) -> Result<Snapshot> {
    copies(snapshot, urn)?;
    let renamed = urn.with_name(name);
    if name.is_empty() || urn.is_root() {
        return Err(err!("`{}` cannot be renamed to `{name}`", urn.name())
            .hint("a name may not be empty, and the stack itself is renamed with `purlin stack rename`"));
    }
    if snapshot.records.iter().any(|record| record.urn == renamed) {
        return Err(err!("a resource of the same type is already named `{name}`")
            .hint("choose another name, or rename that one first"));
    }
    let mapped = map_urns(snapshot, |other| if other == urn { renamed.clone() } else { other.clone() });
    Ok(Ledger::new(&mapped).snapshot())
}

/// Gives every record the new stack's name and project. An invalid state stays as invalid as it was.
pub fn move_to_stack(snapshot: &Snapshot, stack: &StackRef) -> Result<Snapshot> {
    Ok(map_urns(snapshot, |urn| {
        if urn.is_root() {
            Urn::root(stack)
        } else {
            Urn::from_parts(&stack.name, &stack.project, urn.qualified_type(), urn.name())
        }
    }))
}

fn map_urns(snapshot: &Snapshot, map: impl Fn(&Urn) -> Urn) -> Snapshot {
    let mut mapped = snapshot.clone();
    let pending = mapped.pending.iter_mut().map(|operation| &mut operation.record);
    for record in mapped.records.iter_mut().chain(pending).map(Arc::make_mut) {
        record.urn = map(&record.urn);
        rename_within(record, &map);
    }
    mapped
}

/// Rewrites the URNs by which a record names others.
pub(crate) fn rename_within(record: &mut Record, map: impl Fn(&Urn) -> Urn) {
    record.redirect_edges(|_, urn| Some(map(urn)));
    if let Some(provider) = &mut record.provider {
        provider.urn = map(&provider.urn);
    }
    rewrite_references(record, |reference| reference.urn = map(&reference.urn));
}

/// References inside a sealed secret cannot be rewritten.
pub(crate) fn rewrite_references(record: &mut Record, rewrite: impl Fn(&mut Reference)) {
    for value in record.values_mut() {
        value.walk_mut(&mut |value| {
            if let Kind::Reference(reference) = &mut value.kind {
                rewrite(reference);
            }
        });
    }
}

/// `None` means every record.
pub fn set_protection(snapshot: &Snapshot, urns: Option<&[Urn]>, protect: bool) -> Result<Snapshot> {
    Error::gather(urns.into_iter().flatten().filter_map(|urn| copies(snapshot, urn).err()))?;
    revise(snapshot, |record| {
        // Protecting the stack's own record or a default provider would only stand in the way.
        let in_all = !protect || !(record.urn.is_root() || record.urn.is_default_provider());
        if urns.map_or(in_all, |urns| urns.contains(&record.urn)) {
            record.protect = protect;
        }
    })
}

/// A tainted resource is replaced by the next update. `None` means every record.
pub fn set_taint(snapshot: &Snapshot, urns: Option<&[Urn]>, tainted: bool) -> Result<Snapshot> {
    Error::gather(urns.into_iter().flatten().filter_map(|urn| copies(snapshot, urn).err()))?;
    revise(snapshot, |record| {
        if urns.is_none_or(|urns| urns.contains(&record.urn)) && !record.condemned {
            record.tainted = tainted;
        }
    })
}

#[derive(Clone, Copy, Debug, Default)]
pub struct ForgetOptions {
    pub with_dependents: bool,
    pub despite_protection: bool,
}

/// Drops records and leaves their objects alone. Also returns what was dropped.
pub fn forget(snapshot: &Snapshot, urns: &[Urn], how: ForgetOptions) -> Result<(Snapshot, Vec<Arc<Record>>)> {
    let mut going = HashSet::new();
    for urn in urns {
        going.extend(copies(snapshot, urn)?);
    }
    let mut ledger = Ledger::new(snapshot);
    let mut problems = Vec::new();
    for id in ledger.ids() {
        let record = ledger.record(id);
        if let Some(need) = ledger.needs(id).find(|need| going.contains(need))
            && going.insert(id)
            && !how.with_dependents
        {
            let message = format!("`{}` is needed by {}", ledger.record(need).urn.name(), record.urn);
            problems.push(Error::new(message).hint("add --target-dependents to remove its dependants too"));
        } else if going.contains(&id) && record.protect && !how.despite_protection {
            problems.push(err!("{} is protected", record.urn).hint("unprotect it, or add --force"));
        }
    }
    Error::gather(problems)?;
    let ids: Vec<_> = ledger.ids().filter(|id| going.contains(id)).collect();
    ids.iter().try_for_each(|id| ledger.apply(&Effect::Remove(*id)))?;
    Ok((ledger.snapshot(), ids.iter().map(|id| ledger.record(*id).clone()).collect()))
}

fn revise(snapshot: &Snapshot, change: impl Fn(&mut Record)) -> Result<Snapshot> {
    let mut ledger = Ledger::new(snapshot);
    for (position, record) in snapshot.records.iter().enumerate() {
        let mut record = Record::clone(record);
        change(&mut record);
        ledger.apply(&Effect::Revise(RecordId(position), record.into()))?;
    }
    Ok(ledger.snapshot())
}

/// The records of one URN, of which there must be at least one.
pub(crate) fn copies(snapshot: &Snapshot, urn: &Urn) -> Result<Vec<RecordId>> {
    let positions = snapshot.records.iter().enumerate().filter(|(_, record)| record.urn == *urn);
    let found: Vec<_> = positions.map(|(position, _)| RecordId(position)).collect();
    if found.is_empty() {
        let known: Vec<_> = snapshot.records.iter().map(|record| record.urn.clone()).collect();
        return Err(err!("the stack has no resource {urn}").hint(targets::offer(urn.as_str(), &known)));
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{child, outline, snapshot, thing, urn};

    #[test]
    fn dependants_follow_a_rename() {
        let state = snapshot([thing("a::b::c", &[]), thing("user", &["a::b::c"]), child("kid", "a::b::c")]);
        assert_eq!(outline(&rename(&state, &urn("a::b::c"), "x::y").unwrap()), "x::y user<-x::y kid<-x::y");
        assert!(rename(&state, &urn("user"), "kid").is_err());
    }

    #[test]
    fn forgetting_minds_dependants() {
        let state = snapshot([thing("a", &[]), thing("b", &["a"]), thing("c", &["b"]), thing("d", &[])]);
        assert!(forget(&state, &[urn("a")], ForgetOptions::default()).is_err());
        let how = ForgetOptions { with_dependents: true, despite_protection: false };
        assert_eq!(outline(&forget(&state, &[urn("a")], how).unwrap().0), "d");
    }
}
