//! Environments, as they are listed and shown. Clients evaluate them.

use purlin_config::cipher::AesCipher;
use purlin_environments::{Revision, Version};
use purlin_store::concurrently;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::access::{Object, Principal, Role};
use crate::app::App;
use crate::http::{Page, Paging};
use crate::keys::WrappedKey;
use crate::refusal::{Refusal, Result};
use crate::stacks::reading::not_held;
use crate::time::Time;

#[derive(Serialize, ToSchema)]
pub struct RevisionSummary {
    /// `PROJECT/NAME`.
    pub environment: String,
    pub revision: u64,
    pub created: Time,
    /// As the client stated it. The audit log has who it was.
    pub author: String,
    pub note: String,
    pub tags: Vec<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Definition {
    #[serde(flatten)]
    pub summary: RevisionSummary,
    /// YAML.
    pub definition: String,
    /// The number of the revision before it.
    #[serde(skip)]
    pub previous: Option<u64>,
}

#[derive(Clone, Copy, Deserialize, IntoParams)]
pub struct Which {
    /// Default: the latest.
    pub revision: Option<u64>,
}

impl From<&Revision> for RevisionSummary {
    fn from(revision: &Revision) -> Self {
        let (environment, created) = (revision.name.to_string(), revision.created.into());
        let (author, note) = (revision.author.clone(), revision.note.clone());
        Self { environment, revision: revision.number, created, author, note, tags: Vec::new() }
    }
}

/// Lists the environments, each by its latest revision.
pub async fn list(app: &App, principal: &Principal, paging: &Paging) -> Result<Page<RevisionSummary>> {
    let (principal, after, limit) =
        (principal.clone(), paging.cursor().unwrap_or_default().to_owned(), paging.limit()?);
    let found = app.with_catalog(move |catalog| {
        let mut names = catalog.names()?;
        names.retain(|name| name.to_string() > after && principal.may(Role::Read, &name.into()));
        names.sort_by_key(ToString::to_string);
        let mut found = Vec::new();
        // Some have been removed, which only their last file tells.
        for chunk in names.chunks(limit + 1) {
            for latest in concurrently(chunk, |name| catalog.find(name)) {
                found.extend(latest?.as_ref().map(RevisionSummary::from));
            }
            if found.len() > limit {
                break;
            }
        }
        Ok(found)
    });
    paging.page(found.await?, |summary| summary.environment.clone())
}

/// Newest first. The cursor is a revision.
pub async fn revisions(app: &App, environment: &Object, paging: &Paging) -> Result<Page<RevisionSummary>> {
    let (latest, limit) = (revision(app, environment, Which { revision: None }).await?, paging.limit()?);
    let before = paging.number()?.map_or(u64::MAX, |number| number.try_into().unwrap_or(0));
    let found = app.with_catalog(move |catalog| {
        let tags = catalog.tags(&latest)?;
        let numbers = Vec::from_iter(latest.numbers().filter(|(number, _)| *number < before).take(limit + 1));
        let read = concurrently(&numbers, |(number, serial)| {
            let tags = tags.iter().filter(|tag| tag.number == *number).map(|tag| tag.name.clone()).collect();
            Ok(RevisionSummary { tags, ..(&catalog.at_serial(&latest.name, *serial)?).into() })
        });
        read.into_iter().collect()
    });
    paging.page(found.await?, |summary: &RevisionSummary| summary.revision.to_string())
}

async fn revision(app: &App, environment: &Object, which: Which) -> Result<Revision> {
    let name = environment.environment();
    let found = app.with_catalog(move |catalog| {
        let Some(latest) = catalog.find(&name)? else { return Ok(None) };
        match which.revision {
            Some(number) if latest.numbers().all(|(known, _)| known != number) => Ok(None),
            Some(number) => catalog.get(&name.at(Version::Number(number))).map(Some),
            None => Ok(Some(latest)),
        }
    });
    let missing = || Refusal::missing(format!("such revision of the environment {}", environment.label()));
    found.await?.ok_or_else(missing)
}

/// Its secrets are masked, unless they are shown to someone, which is logged.
pub async fn definition(
    app: &App,
    environment: &Object,
    which: Which,
    shown_to: Option<&Principal>,
) -> Result<Definition> {
    let revision = revision(app, environment, which).await?;
    let mut cipher = None;
    if let Some(principal) = shown_to
        && revision.key.is_some()
    {
        let key = WrappedKey::of_stored(revision.key.as_ref()).ok_or_else(not_held)?;
        let key = key.unwrap(app, principal, &format!("revision {}", revision.number)).await?;
        cipher = Some(AesCipher::new(&key)?);
    }
    let definition = revision.shown(cipher.as_ref().map(|cipher| cipher as _))?;
    let previous = revision.numbers().nth(1).map(|(number, _)| number);
    Ok(Definition { summary: (&revision).into(), definition, previous })
}
