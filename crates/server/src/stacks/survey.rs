//! Brings the index up to a backend that others have written.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use tokio::sync::Mutex;

use super::index;
use crate::access::{Kind, Object};
use crate::app::App;
use crate::database::sql;
use crate::keys::WrappedKey;
use crate::refusal::Result;

const STACKS_AT_ONCE: usize = 8;
/// A page is drawn from what is known after this long.
const PATIENCE: Duration = Duration::from_secs(2);
/// A page and the next share one survey.
const FRESH: Duration = Duration::from_millis(500);

/// Holds the time at which the last survey ended, and is locked while one runs.
#[derive(Default)]
pub struct Survey(Arc<Mutex<Option<Instant>>>);

/// Every stack if `is_thorough`, and otherwise those that only the store or only the index has.
pub async fn survey(app: &App, is_thorough: bool) -> Result<()> {
    let stored = app.with_backend(|backend| backend.list(None)).await?;
    let stored = BTreeSet::from_iter(stored.iter().map(|stack| stack.name.label()));
    let known = BTreeSet::from_iter(sql!("SELECT name FROM stacks").texts(&app.db).await?);
    let names = if is_thorough { &stored | &known } else { &stored ^ &known };
    let refresh = async |name: String| {
        let refreshed = async { index::refresh_all(app, &Object::labelled(Kind::Stack, &name)?).await };
        app.report(&format!("reading the stack {name}"), refreshed.await);
    };
    stream::iter(names).for_each_concurrent(STACKS_AT_ONCE, refresh).await;
    Ok(())
}

/// Keys lack their holders after the database was restored from an older backup than the store.
pub async fn adopt_environment_keys(app: &App) -> Result<()> {
    for revision in app.with_catalog(|catalog| catalog.all()).await? {
        if let Some(key) = WrappedKey::of_stored(revision.key.as_ref()) {
            key.adopt(&app.db, &Object::from(&revision.name)).await?;
        }
    }
    Ok(())
}

/// Does nothing on a server, which sees every write.
pub async fn keep_up(app: &Arc<App>) {
    let Some(Ok(mut last)) = app.survey.as_ref().map(|survey| survey.0.clone().try_lock_owned()) else {
        return;
    };
    if last.is_some_and(|last| last.elapsed() < FRESH) {
        return;
    }
    let app = app.clone();
    let surveying = tokio::spawn(async move {
        app.report("reading the backend", survey(&app, true).await);
        *last = Some(Instant::now());
    });
    _ = tokio::time::timeout(PATIENCE, surveying).await;
}
