//! What a client must know before it deletes, and cannot find out, because it may not read the stacks concerned.

use std::collections::{BTreeSet, HashMap};

use purlin_core::{Record, Snapshot, StackRef, Value};
use purlin_planner::identity::signs::may_hide_move;
use purlin_planner::sharing::is_managed;
use purlin_state::{Backend, STACK_REFERENCE};
use serde::Serialize;
use utoipa::ToSchema;

use super::index;
use crate::access::{Object, Principal, Role};
use crate::app::App;
use crate::database::sql;
use crate::refusal::Result;

/// Two records that differ in one of these outputs are two objects.
const DISTINCTIONS: [&[&str]; 3] = [&["arn"], &["region"], &["metadata", "uid"]];

#[derive(Default, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Unseen {
    /// The full names of those that have resources and read this stack's outputs.
    readers: Vec<String>,
    /// The URNs of this stack's resources whose type and id one of them, in another project, manages too.
    managed_elsewhere: BTreeSet<String>,
}

/// The tables find the candidates, and only their states are read.
pub async fn of(app: &App, principal: &Principal, stack: &Object) -> Result<Unseen> {
    if principal.may_everywhere(Role::Read) {
        return Ok(Unseen::default());
    }
    let (name, label) = (stack.stack(), stack.label());
    let select = "SELECT DISTINCT stack FROM resources WHERE type = ? AND (id = ? OR id = ? OR id = ?)";
    let referring =
        sql!(select, STACK_REFERENCE, name.to_string(), format!("organization/{}", name.name), &name.name);
    let readers = [referring.texts(&app.db).await?, index::readers(&app.db, stack).await?].concat();
    let select = "SELECT DISTINCT stack FROM resources WHERE stack <> ? \
        AND (type, id) IN (SELECT type, id FROM resources WHERE stack = ? AND id IS NOT NULL)";
    let holders = sql!(select, &label, &label);
    let hidden = |labels: Vec<String>| {
        let names =
            labels.iter().filter_map(|label| StackRef::parse(&format!("organization/{label}"), None).ok());
        BTreeSet::from_iter(names.filter(|name| !principal.may(Role::Read, &name.into())))
    };
    let (readers, mut holders) = (hidden(readers), hidden(holders.texts(&app.db).await?));
    holders.retain(|holder| holder.project != name.project);
    app.with_backend(move |backend| confirm(backend, &name, readers, holders)).await
}

fn confirm(
    backend: &Backend,
    name: &StackRef,
    readers: BTreeSet<StackRef>,
    holders: BTreeSet<StackRef>,
) -> purlin_core::Result<Unseen> {
    let mut unseen = Unseen::default();
    for reader in readers.into_iter().map(|reader| backend.at(reader)) {
        let read = reader.uses()?.outputs_read(&reader.load()?, &reader.name.project);
        if read.contains(name) && !reader.is_throwaway()? {
            unseen.readers.push(reader.name.to_string());
        }
    }
    if holders.is_empty() {
        return Ok(unseen);
    }
    let ours = backend.at(name.clone()).load()?.snapshot;
    for holder in holders {
        let theirs = backend.at(holder).load()?.snapshot;
        unseen.managed_elsewhere.extend(overlap(&ours, &theirs).map(|record| record.urn.to_string()));
    }
    Ok(unseen)
}

fn overlap<'s>(ours: &'s Snapshot, theirs: &'s Snapshot) -> impl Iterator<Item = &'s Record> {
    let mut by_id: HashMap<_, Vec<_>> = HashMap::new();
    for record in theirs.records.iter().filter(|record| is_managed(record) && !record.pending_replacement) {
        by_id.entry((&record.type_token, &record.id)).or_default().push(record);
    }
    let sealed = Vec::from_iter(by_id.values().flatten().copied().filter(|record| record.has_sealed_id()));
    ours.records.iter().map(AsRef::as_ref).filter(move |record: &&Record| {
        // A relative path starts from each project's own folder.
        let is_local = record.type_token.package() == "purlin" && !record.id_or_empty().starts_with('/');
        let mut namesakes = by_id.get(&(&record.type_token, &record.id)).into_iter().flatten();
        !is_local && namesakes.any(|other| !are_distinct(record, other))
            || sealed.iter().any(|other| may_hide_move(record, other))
    })
}

fn are_distinct(a: &Record, b: &Record) -> bool {
    fn text<'r>(record: &'r Record, path: &[&str]) -> Option<&'r str> {
        let step = |value: &'r Value, key: &&str| value.as_object()?.get(key);
        path[1..].iter().try_fold(record.outputs.get(path[0])?, step)?.as_str()
    }
    DISTINCTIONS.iter().any(|path| text(a, path).zip(text(b, path)).is_some_and(|(a, b)| a != b))
}
