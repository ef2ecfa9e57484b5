//! What follows from a write: an entry in the audit log, the index, events, and redeployments.
//!
//! The store and the database share no transaction. So a change is announced before it is written and settled after,
//! and one that a killed server has left is settled by looking at the store.

use purlin_environments::Revision;
use purlin_policy::Registry;
use serde_json::json;

use super::place::{Part, Place};
use crate::access::Object;
use crate::app::App;
use crate::audit::Actor;
use crate::database::{self, Db, sql};
use crate::deployments::{Cause, causes};
use crate::events::{Event, EventKind};
use crate::keys::digest;
use crate::refusal::Result;
use crate::stacks::UpdateSummary;
use crate::stacks::index::{self, Presence};
use crate::stacks::last_source::{self, Happening};
use crate::time::Time;

#[derive(sqlx::FromRow)]
pub struct Change {
    id: i64,
    #[sqlx(json)]
    actor: Actor,
    key: String,
    /// Of the content. `None` for a deletion.
    digest: Option<String>,
}

/// Records a write or a deletion before it is made. Returns `None` if nothing would follow from it.
pub async fn announce(
    db: &Db,
    actor: &Actor,
    place: &Place,
    key: &str,
    content: Option<&[u8]>,
) -> Result<Option<Change>> {
    let matters = match place {
        Place::Meta | Place::Probe | Place::Stack(_, Part::Passing) => false,
        Place::Stack(_, Part::JournalStart) => content.is_some(),
        _ => true,
    };
    if !matters {
        return Ok(None);
    }
    let insert = "INSERT INTO changes (at, actor, key, digest) VALUES (?, ?, ?, ?) RETURNING *";
    sql!(insert, Time::now(), database::json(actor), key, content.map(digest)).one(db).await
}

pub async fn settle_abandoned(app: &App) -> Result<()> {
    let before = Time::now().plus(-i64::from(app.settings.lease_seconds));
    let abandoned = sql!("SELECT * FROM changes WHERE at < ? ORDER BY id", before);
    for change in abandoned.all::<Change>(&app.db).await? {
        let found = app.file(&change.key).await?.map(|blob| digest(&blob.bytes));
        // One that was overwritten since may have landed too, and the index is read afresh either way.
        let has_landed = found == change.digest || found.is_some() && Place::of(&change.key)?.is_checkpoint();
        app.report("following up an earlier write", change.settle(app, has_landed).await);
    }
    Ok(())
}

impl Change {
    pub async fn settle(&self, app: &App, has_landed: bool) -> Result<()> {
        if !has_landed {
            return self.forget(&app.db).await.map(drop);
        }
        match Place::of(&self.key)? {
            Place::Stack(stack, part) => self.of_stack(app, &stack, part).await,
            Place::Revision(environment, serial) => self.of_revision(app, &environment, serial).await,
            Place::Tag(environment, tag) => {
                let verb = if self.digest.is_some() { "set" } else { "removed" };
                let summary = format!("The tag {tag} of {} was {verb}", environment.label());
                let need = self.digest.as_ref().map(|_| format!("{environment}@{tag}"));
                self.of_environment(app, &environment, summary, json!({ "tag": tag }), need).await
            }
            Place::Pack => {
                let pack = self.key.trim_start_matches(".purlin/policies/");
                self.note(app, "policy.published", "policy", pack).await
            }
            Place::Governance(number) => {
                let content = app.file(&self.key).await?.map(|blob| blob.bytes).unwrap_or_default();
                let groups = Registry::parse_governance(&content, &self.key)?;
                let detail = format!("revision {number}: {}", groups.outline());
                self.note(app, "policy.changed", "policy", &detail).await
            }
            Place::Meta | Place::Probe => Ok(()),
        }
    }

    async fn of_stack(&self, app: &App, stack: &Object, part: Part) -> Result<()> {
        let (object, is_write) = (stack.to_string(), self.digest.is_some());
        match part {
            Part::Checkpoint => match index::refresh_state(app, stack).await? {
                Presence::New => self.note(app, "stack.created", &object, "").await,
                Presence::Removed => self.note(app, "stack.removed", &object, "").await,
                Presence::Known if is_write => {
                    let Some(transaction) = self.claim(app).await? else { return Ok(()) };
                    self.note_if_client(&transaction, stack, Happening::ClientWroteState).await?;
                    self.actor.commit(transaction, "stack.written", &object, "").await
                }
                Presence::Known | Presence::Unknown => self.forget(&app.db).await.map(drop),
            },
            Part::JournalStart => {
                let Some(transaction) = self.claim(app).await? else { return Ok(()) };
                self.note_if_client(&transaction, stack, Happening::ClientBegan).await?;
                self.actor.commit(transaction, "stack.updating", &object, "").await
            }
            Part::HistoryEntry if is_write => match index::refresh_update(app, stack).await? {
                Some(update) => self.of_update(app, stack, &update).await,
                // The history of a stack that is being copied or renamed comes ahead of the stack.
                None => self.forget(&app.db).await.map(drop),
            },
            Part::Tags => {
                let tags = index::refresh_tags(app, stack).await?;
                self.note(app, "stack.tagged", &object, &json!(tags).to_string()).await
            }
            Part::Uses => {
                let overtaken = index::refresh_links(app, stack).await?;
                let Some(transaction) = self.claim(app).await? else { return Ok(()) };
                if let Some(environment) = overtaken {
                    causes::catch_up(&transaction, &self.actor, stack, &environment).await?;
                }
                transaction.commit().await
            }
            Part::Lock => index::refresh_lock(app, stack).await.and(self.forget(&app.db).await.map(drop)),
            Part::HistoryEntry | Part::Copy | Part::Passing => {
                let action = if is_write { "stack.copied" } else { "stack.pruned" };
                self.note(app, action, &object, &self.key).await
            }
        }
    }

    async fn note_if_client(&self, transaction: &Db, stack: &Object, happening: Happening) -> Result<()> {
        if self.actor.deployment.is_none() {
            last_source::note(transaction, stack, happening).await?;
        }
        Ok(())
    }

    async fn of_update(&self, app: &App, stack: &Object, update: &UpdateSummary) -> Result<()> {
        let Some(transaction) = self.claim(app).await? else { return Ok(()) };
        let has_succeeded = update.result == "succeeded";
        let ending = Happening::ClientEnded { was_refresh: update.kind == "refresh" };
        self.note_if_client(&transaction, stack, ending).await?;
        if has_succeeded && matches!(update.kind.as_str(), "refresh" | "destroy") {
            index::note_drift(&transaction, stack, None).await?;
        }
        // The stacks that read a destroyed one would only fail, or delete what they had made of its outputs.
        if has_succeeded && update.kind != "destroy" && index::announce_outputs(&transaction, stack).await? {
            let reason = format!("The outputs of {} changed", stack.label());
            causes::redeploy(&transaction, &self.actor, Cause::Upstream, stack, &stack.to_string(), &reason)
                .await?;
        }
        let kind = if has_succeeded { EventKind::UpdateSucceeded } else { EventKind::UpdateFailed };
        let summary = format!("The {} of {} {}", update.kind, stack.label(), update.result);
        let path = format!("{}/updates/{}", stack.path(), update.version);
        Event::new(kind, &self.actor.name, stack, summary, json!(update)).at(path).emit(&transaction).await?;
        let detail = format!("version {}: {} {}", update.version, update.kind, update.result);
        self.actor.commit(transaction, "stack.updated", &stack.to_string(), &detail).await
    }

    async fn of_revision(&self, app: &App, environment: &Object, serial: u64) -> Result<()> {
        let name = environment.environment();
        let revision = app.with_catalog(move |catalog| catalog.at_serial(&name, serial));
        let Revision { number, note, .. } = revision.await?;
        let label = environment.label();
        let (summary, need) = match number {
            0 => (format!("The environment {label} was removed"), None),
            _ => (format!("The environment {label} is at revision {number}"), Some(environment.to_string())),
        };
        if let Some(deployment) = self.actor.deployment {
            index::note_publisher(&app.db, deployment, environment).await?;
        }
        let data = json!({ "revision": (number > 0).then_some(number), "note": note });
        self.of_environment(app, environment, summary, data, need).await
    }

    async fn of_environment(
        &self,
        app: &App,
        environment: &Object,
        summary: String,
        data: serde_json::Value,
        need: Option<String>,
    ) -> Result<()> {
        let Some(transaction) = self.claim(app).await? else { return Ok(()) };
        if let Some(need) = need {
            causes::redeploy(&transaction, &self.actor, Cause::Environment, environment, &need, &summary)
                .await?;
        }
        let event =
            Event::new(EventKind::EnvironmentChanged, &self.actor.name, environment, summary.clone(), data);
        event.emit(&transaction).await?;
        self.actor.commit(transaction, "environment.changed", &environment.to_string(), &summary).await
    }

    async fn note(&self, app: &App, action: &str, object: &str, detail: &str) -> Result<()> {
        let Some(transaction) = self.claim(app).await? else { return Ok(()) };
        self.actor.commit(transaction, action, object, detail).await
    }

    /// A transaction in which it is settled. `None` if another server has done that.
    async fn claim(&self, app: &App) -> Result<Option<Db>> {
        let transaction = app.db.begin().await?;
        Ok(self.forget(&transaction).await?.then_some(transaction))
    }

    async fn forget(&self, db: &Db) -> Result<bool> {
        sql!("DELETE FROM changes WHERE id = ? RETURNING id", self.id).finds(db).await
    }
}
