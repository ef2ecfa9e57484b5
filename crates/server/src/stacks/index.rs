//! Keeps the tables `stacks`, `resources` and `links` in step with the files. Each function reads the files afresh.

use std::collections::BTreeMap;

use purlin_core::json::{Secrets, encode_properties};
use purlin_core::{ErrorClass, Record, StackRef};
use purlin_environments::Reference;
use purlin_state::{Part, Stack, State, part_of};

use super::last_source::{self, Happening};
use super::{UpdateSummary, reading, rules};
use crate::access::Object;
use crate::app::App;
use crate::database::{Db, json, sql};
use crate::deployments::progress;
use crate::keys::{self, WrappedKey, digest};
use crate::refusal::Result;
use crate::time::Time;

/// Far below the number of arguments that either database takes.
const ROWS_AT_ONCE: usize = 500;

/// What became of a stack's row.
pub enum Presence {
    New,
    Known,
    Removed,
    Unknown,
}

pub async fn refresh_all(app: &App, stack: &Object) -> Result<()> {
    if let Presence::Known = refresh_state(app, stack).await? {
        refresh_rest(app, stack).await?;
    }
    Ok(())
}

async fn refresh_rest(app: &App, stack: &Object) -> Result<()> {
    refresh_update(app, stack).await?;
    refresh_tags(app, stack).await?;
    refresh_links(app, stack).await?;
    refresh_lock(app, stack).await
}

pub async fn refresh_state(app: &App, stack: &Object) -> Result<Presence> {
    let state = read(app, stack, |stack| match stack.load() {
        Err(error) if error.class == ErrorClass::NoSuchStack => Ok(None),
        state => state.map(Some),
    });
    let Some(mut state) = state.await? else { return remove(&app.db, stack).await };
    if let Some(key) = WrappedKey::of_state(&state) {
        key.adopt(&app.db, stack).await?;
    }
    let records = Vec::from_iter(state.snapshot.records.iter().cloned());
    let identities = records.iter().map(|record| format!("{}\0{}\0", record.urn, record.id_or_empty()));
    let listed = digest(String::from_iter(identities).as_bytes());
    let outputs = outputs_digest(app, stack, &mut state).await?;

    let (transaction, name) = (app.db.begin().await?, stack.label());
    let insert = "INSERT INTO stacks (name, resources, pending, resources_digest, outputs_digest, announced_digest) \
        VALUES (?, 0, 0, '', '', ?) ON CONFLICT DO NOTHING RETURNING name";
    let is_new = sql!(insert, &name, &outputs).finds(&transaction).await?;
    let update = "UPDATE stacks SET resources = ?, pending = ?, outputs_digest = ? WHERE name = ?";
    sql!(update, records.len(), state.snapshot.pending.len(), outputs, &name).run(&transaction).await?;
    let differs =
        "UPDATE stacks SET resources_digest = ? WHERE name = ? AND resources_digest <> ? RETURNING name";
    if sql!(differs, &listed, &name, &listed).finds(&transaction).await? {
        sql!("DELETE FROM resources WHERE stack = ?", &name).run(&transaction).await?;
        for (number, chunk) in records.chunks(ROWS_AT_ONCE).enumerate() {
            let rows = Vec::from_iter(chunk.iter().map(AsRef::as_ref).zip(number * ROWS_AT_ONCE..));
            insert_resources(&transaction, &name, &rows).await?;
        }
    }
    transaction.commit().await?;
    if is_new { refresh_rest(app, stack).await.map(|()| Presence::New) } else { Ok(Presence::Known) }
}

async fn insert_resources(db: &Db, stack: &str, rows: &[(&Record, usize)]) -> Result<()> {
    let mut insert =
        sql!("INSERT INTO resources VALUES").then(&vec!["(?, ?, ?, ?, ?, ?, ?)"; rows.len()].join(", "));
    for (record, position) in rows {
        let (type_token, name) = (record.type_token.as_str(), record.urn.name());
        let words = format!("{stack} {type_token} {name} {}", record.id_or_empty()).to_lowercase();
        insert = insert.bind(stack).bind(*position).bind(record.urn.as_str()).bind(type_token).bind(name);
        insert = insert.bind(record.id.clone()).bind(words);
    }
    insert.run(db).await
}

/// Digests all that other stacks can read. Secrets count by content, since each write changes their ciphertext.
async fn outputs_digest(app: &App, stack: &Object, state: &mut State) -> Result<String> {
    let is_open = reading::unseal_to_compare(app, stack, state).await?;
    let secrets = if is_open { Secrets::Shown } else { Secrets::Masked };
    let parts = [Part::Outputs, Part::SharedResources]
        .map(|part| encode_properties(&part_of(&state.snapshot, part), secrets).ok());
    Ok(app.master.hash(serde_json::json!(parts).to_string().as_bytes()))
}

async fn remove(db: &Db, stack: &Object) -> Result<Presence> {
    let transaction = db.begin().await?;
    if !sql!("DELETE FROM stacks WHERE name = ? RETURNING name", stack.label()).finds(&transaction).await? {
        return Ok(Presence::Unknown);
    }
    rules::forget_schedule(&transaction, stack).await?;
    last_source::note(&transaction, stack, Happening::StackRemoved).await?;
    progress::cancel_waiting(&transaction, stack).await?;
    keys::release(&transaction, stack).await?;
    transaction.commit().await.map(|()| Presence::Removed)
}

/// `None` if the stack has no update, or no row.
pub async fn refresh_update(app: &App, stack: &Object) -> Result<Option<UpdateSummary>> {
    let last = read(app, stack, |stack| stack.history(0, 1)).await?.pop().map(UpdateSummary::from);
    let update = "UPDATE stacks SET last_update = ? WHERE name = ? RETURNING name";
    let is_known = sql!(update, json(&last), stack.label()).finds(&app.db).await?;
    Ok(if is_known { last } else { None })
}

pub async fn refresh_tags(app: &App, stack: &Object) -> Result<BTreeMap<String, String>> {
    let tags = read(app, stack, Stack::tags).await?;
    sql!("UPDATE stacks SET tags = ? WHERE name = ?", json(&tags), stack.label()).run(&app.db).await?;
    Ok(tags)
}

pub async fn refresh_lock(app: &App, stack: &Object) -> Result<()> {
    let locked = read(app, stack, Stack::is_locked).await?;
    sql!("UPDATE stacks SET locked = ? WHERE name = ?", locked, stack.label()).run(&app.db).await
}

/// Returns an environment that changed before the stack was known to read it, and so has queued nothing.
pub async fn refresh_links(app: &App, stack: &Object) -> Result<Option<Object>> {
    let mut uses = read(app, stack, Stack::uses).await?;
    if uses.destroyed {
        uses = Default::default();
    }
    let environments = Vec::from_iter(uses.revisions.iter().filter_map(|used| {
        let reference = Reference::parse(&used.id).ok()?;
        Some((format!("environment:{reference}"), reference, used.serial))
    }));
    let stacks = uses.upstream.iter().filter_map(|used| StackRef::parse(&used.stack, None).ok());
    let mut needs = Vec::from_iter(stacks.map(|stack| Object::from(&stack).to_string()));
    needs.extend(environments.iter().map(|(need, ..)| need.clone()));

    let (transaction, name) = (app.db.begin().await?, stack.label());
    let delete = "DELETE FROM links WHERE stack = ? AND kind = 'reads' RETURNING object";
    let known = sql!(delete, &name).texts(&transaction).await?;
    for need in &needs {
        let insert =
            "INSERT INTO links SELECT name, 'reads', ? FROM stacks WHERE name = ? ON CONFLICT DO NOTHING";
        sql!(insert, need, &name).run(&transaction).await?;
    }
    transaction.commit().await?;
    app.with_catalog(move |catalog| {
        let mut new = environments.iter().filter(|(need, ..)| !known.contains(need));
        let behind =
            new.find(|(_, reference, serial)| catalog.get(reference).is_ok_and(|now| now.serial != *serial));
        Ok(behind.map(|(_, reference, _)| Object::from(&reference.name)))
    })
    .await
}

pub async fn note_publisher(db: &Db, deployment: i64, environment: &Object) -> Result<()> {
    let insert = "INSERT INTO links SELECT name, 'writes', ? FROM stacks \
        WHERE name = (SELECT stack FROM deployments WHERE id = ?) ON CONFLICT DO NOTHING";
    sql!(insert, environment.to_string(), deployment).run(db).await
}

/// What the stack is known to read or publish to.
pub async fn linked(db: &Db, stack: &Object) -> Result<Vec<Object>> {
    let links = sql!("SELECT object FROM links WHERE stack = ?", stack.label()).texts(db).await?;
    Ok(links.iter().filter_map(|link| Object::parse(link.split('@').next()?)).collect())
}

/// The stacks that read any version of it.
pub async fn readers(db: &Db, object: &Object) -> Result<Vec<String>> {
    let select = "SELECT DISTINCT stack FROM links WHERE kind = 'reads' AND (object = ? OR substr(object, 1, CAST(? AS INTEGER)) = ?) ORDER BY stack";
    sql!(select, object.to_string(), object.to_string().len() + 1, format!("{object}@")).texts(db).await
}

/// Whether its outputs have changed since this was last asked.
pub async fn announce_outputs(db: &Db, stack: &Object) -> Result<bool> {
    let update = "UPDATE stacks SET announced_digest = outputs_digest \
        WHERE name = ? AND announced_digest <> outputs_digest RETURNING name";
    sql!(update, stack.label()).finds(db).await
}

pub async fn note_drift(db: &Db, stack: &Object, drifted: Option<bool>) -> Result<()> {
    let update = match drifted {
        Some(drifted) => {
            sql!("UPDATE stacks SET drifted = ?, drift_checked = ?", drifted, Time::now())
        }
        None => sql!("UPDATE stacks SET drifted = NULL, drift_checked = NULL"),
    };
    update.then("WHERE name = ?").bind(stack.label()).run(db).await
}

async fn read<T: Send + 'static>(
    app: &App,
    stack: &Object,
    work: impl FnOnce(&Stack) -> purlin_core::Result<T> + Send + 'static,
) -> Result<T> {
    let name = stack.stack();
    app.with_backend(move |backend| work(&backend.at(name))).await
}
