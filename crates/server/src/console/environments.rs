//! Environments and their revisions.

use askama::Template;

use super::frame::person;
use super::tint::{self, Run};
use super::{local, page};
use crate::access::{Object, Role};
use crate::environments::{self, Definition, RevisionSummary, Which};
use crate::http::Access::{Environment, SignedIn};
use crate::http::{Call, Page, Paging, Query, Route, Untyped};
use crate::refusal::Result;
use crate::stacks::index;

pub fn routes() -> Vec<Route> {
    vec![
        local("GET /environments", SignedIn, list),
        local("GET /environments/{project}/{name}", Environment(Role::Read), masked),
        page("POST /environments/{project}/{name}", Environment(Role::ReadSecrets), revealed),
    ]
}

#[derive(Template)]
#[template(path = "environments.html")]
struct List<'a> {
    call: &'a Call,
    page: Page<RevisionSummary>,
}

#[derive(Template)]
#[template(path = "environment.html")]
struct One<'a> {
    call: &'a Call,
    environment: Object,
    shown: Definition,
    /// The difference from the revision before, with secrets always masked.
    diff: Option<Vec<Run>>,
    page: Page<RevisionSummary>,
    readers: Vec<String>,
    may_reveal: bool,
}

async fn list(call: Call, paging: Paging) -> Result<Untyped> {
    let page = environments::list(&call.app, &call.principal, &paging).await?;
    call.show("/environments", "Environments", &List { call: &call, page })
}

async fn masked(call: Call, (Query(which), paging): (Query<Which>, Paging)) -> Result<Untyped> {
    show(&call, which, &paging, false).await
}

async fn revealed(call: Call, (Query(which), paging): (Query<Which>, Paging)) -> Result<Untyped> {
    show(&call, which, &paging, true).await
}

async fn show(call: &Call, which: Which, paging: &Paging, is_revealed: bool) -> Result<Untyped> {
    let (app, environment) = (&call.app, call.environment()?);
    let mut shown = environments::definition(app, &environment, which, None).await?;
    let (number, mut diff) = (shown.summary.revision, None);
    if let Some(previous) = shown.previous {
        let before =
            environments::definition(app, &environment, Which { revision: Some(previous) }, None).await?;
        diff = Some(tint::of_difference(&before.definition, &shown.definition));
    }
    let has_secrets = shown.definition.contains(purlin_core::redact::MASK);
    if is_revealed {
        let which = Which { revision: Some(number) };
        shown = environments::definition(app, &environment, which, Some(&call.principal)).await?;
    }
    let mut readers = index::readers(call.db(), &environment).await?;
    readers.retain(|name| call.principal.may_read_stack(name));
    let may_reveal = has_secrets && !is_revealed && call.principal.may(Role::ReadSecrets, &environment);
    let page = environments::revisions(app, &environment, paging).await?;
    let one = One { call, environment, shown, diff, page, readers, may_reveal };
    call.show("/environments", &one.environment.label(), &one)
}
