//! The backend's files, as clients read and write them.
//!
//! Leases, journals and history work as on any store, in the client. The server adds who may touch each file, and
//! what follows from a change.

pub mod changes;
mod gate;
mod place;
mod table;

use axum::http::StatusCode;
use bytes::Bytes;
use purlin_store::{Blob, Condition, Listing, Version};

pub use self::gate::META;
use self::place::{Folder, Place};
pub use self::table::FileTable;
use crate::access::{Principal, Role};
use crate::app::App;
use crate::refusal::{Refusal, Result};

pub const MAX_FILE: usize = 256 << 20;
const MOST_DELETED_AT_ONCE: usize = 1000;

pub async fn read(app: &App, principal: &Principal, key: &str) -> Result<Blob> {
    gate::check_read(principal, &Place::of(key)?)?;
    app.file(key).await?.ok_or_else(|| Refusal::missing(format!("file {key}")))
}

/// A folder that is not the caller's is refused. It must not look empty.
pub async fn list(app: &App, principal: &Principal, key: &str) -> Result<Listing> {
    if let Folder::Within(object) = Folder::of(key)? {
        principal.require(Role::Read, &object)?;
    }
    let folder = key.to_owned();
    let mut listing = app.with_backend(move |backend| backend.store().list(&folder)).await?;
    listing.files.retain(|name| {
        let Ok(place) = Place::of(&format!("{key}/{name}")) else { return false };
        let may_read = gate::check_read(principal, &place).is_ok();
        listing.is_partial |= !may_read && place.is_checkpoint();
        may_read
    });
    listing.folders.retain(|name| match Folder::of(&format!("{key}/{name}")) {
        Ok(Folder::Within(object)) => principal.may(Role::Read, &object),
        Ok(Folder::Project(kind, project)) => principal.sees_project(kind, &project),
        found => found.is_ok(),
    });
    Ok(listing)
}

pub async fn write(
    app: &App,
    principal: &Principal,
    key: &str,
    content: Bytes,
    condition: Condition,
) -> Result<Version> {
    let place = Place::of(key)?;
    gate::check_write(app, principal, &place, &content, &condition).await?;
    // Erasing rewrites the past, which must not be announced as an update or a revision again.
    let is_erasure = place.is_past() && matches!(condition, Condition::Unchanged(_));
    let change = match place.object() {
        Some(object) if is_erasure => {
            principal.actor.did(&app.db, "secrets.erased", &object.to_string(), key).await?;
            None
        }
        _ => changes::announce(&app.db, &principal.actor, &place, key, Some(&content)).await?,
    };
    let target = key.to_owned();
    // After a failure the write may have landed, so the change is left for the upkeep to look into.
    let version = app.with_files(move |files| files.put(&target, &content, condition)).await?;
    if let Some(change) = change {
        app.report("following up a write", change.settle(app, version.is_some()).await);
    }
    if is_erasure {
        app.report("emptying the database's log", app.db.drop_old_rows().await);
    }
    version.ok_or_else(stale)
}

pub async fn delete(app: &App, principal: &Principal, keys: Vec<String>) -> Result<()> {
    if keys.len() > MOST_DELETED_AT_ONCE {
        return Err(Refusal::invalid(format!("at most {MOST_DELETED_AT_ONCE} files can be deleted at once")));
    }
    let mut places: Vec<(Place, &String)> = Vec::new();
    for key in &keys {
        let place = Place::of(key)?;
        if places.iter().all(|(known, _)| *known != place) {
            gate::check_delete(app, principal, &place).await?;
            places.push((place, key));
        }
    }
    let mut announced = Vec::new();
    for (place, key) in &places {
        announced.extend(changes::announce(&app.db, &principal.actor, place, key, None).await?);
    }
    let targets = keys.clone();
    app.with_files(move |files| files.delete_all(&targets)).await?;
    for change in announced {
        app.report("following up a deletion", change.settle(app, true).await);
    }
    Ok(())
}

fn stale() -> Refusal {
    Refusal::new(StatusCode::PRECONDITION_FAILED, "the write's condition does not hold")
}
