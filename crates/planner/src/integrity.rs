//! Whether a snapshot is one that Pulumi would accept. Written apart from the ledger, so as to check it.

use std::collections::HashSet;

use purlin_core::record::Edge;
use purlin_core::{Error, Result, Snapshot, err};

/// The check that everything purlin writes must pass.
pub fn check(snapshot: &Snapshot) -> Result<()> {
    let components = snapshot.records.iter().filter(|record| !record.custom && record.id.is_some());
    let with_ids = components.map(|record| err!("{} is a component, but has an id", record.urn));
    Error::gather(problems(snapshot, |_| true).into_iter().chain(with_ids))
}

/// The check for what others wrote. Older Pulumi releases leave the lesser edges dangling.
pub fn check_usable(snapshot: &Snapshot) -> Result<()> {
    Error::gather(problems(snapshot, |edge| matches!(edge, Edge::Parent | Edge::Dependency)))
}

fn problems(snapshot: &Snapshot, matters: impl Fn(Edge) -> bool) -> Vec<Error> {
    let mut problems = Vec::new();
    let (mut earlier, mut live, mut providers) = (HashSet::new(), HashSet::new(), HashSet::new());
    for record in &snapshot.records {
        let mut report = |problem: String| problems.push(err!("{} {problem}", record.urn));
        for (_, urn) in record.edges().filter(|(edge, urn)| matters(*edge) && !earlier.contains(urn)) {
            report(format!("refers to {urn}, which does not come before it"));
        }
        if let Some(provider) = &record.provider
            && !providers.contains(provider)
        {
            report(format!("has the provider {provider}, which does not come before it"));
        }
        if !record.condemned && !live.insert(&record.urn) {
            report("is listed twice".into());
        }
        if record.type_token.is_provider() {
            providers.insert(record.as_provider());
        }
        earlier.insert(&record.urn);
    }
    problems
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{snapshot, thing, urn};

    #[test]
    fn disorder_and_duplicates_are_found() {
        assert!(check(&snapshot([thing("a", &[]), thing("b", &["a"])])).is_ok());
        assert!(check_usable(&snapshot([thing("b", &["a"]), thing("a", &[])])).is_err());
        assert!(check_usable(&snapshot([thing("a", &[]), thing("a", &[])])).is_err());
    }

    #[test]
    fn a_dangling_lesser_edge_can_be_read_but_not_written() {
        let mut record = thing("a", &[]);
        record.deleted_with = Some(urn("gone"));
        let state = snapshot([record]);
        assert!(check_usable(&state).is_ok() && check(&state).is_err());
    }
}
