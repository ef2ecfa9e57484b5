//! One stack's pages.

use std::collections::HashMap;

use askama::Template;
use purlin_core::json::{self, Secrets};
use purlin_core::{Properties, Record, Snapshot, Urn};
use purlin_report::comparison::Report;
use purlin_report::drawing;
use purlin_state::State;
use serde::Deserialize;
use utoipa::IntoParams;

use super::frame::{go_to, is_same, person, render, spoken, tone};
use super::tint::{self, Run};
use super::{local, page};
use crate::access::{Object, Role};
use crate::http::Access::Stack;
use crate::http::{Call, Form, Page, Paging, Query, Route, Untyped};
use crate::refusal::{Refusal, Result};
use crate::stacks::last_source::{self, LastSource};
use crate::stacks::rules::{self, ProtectionChange, Rules, ScheduleChange};
use crate::stacks::{self, StackSummary, UpdateSummary, index, reading};
use crate::time::Time;

const MOST_DRAWN: usize = 300;
const MOST_LISTED: usize = 2000;
/// The style sheet indents no further.
const DEEPEST: usize = 6;

pub fn routes() -> Vec<Route> {
    let (reader, secret_reader) = (Stack(Role::Read), Stack(Role::ReadSecrets));
    vec![
        local("GET /stacks/{project}/{name}", reader, overview),
        local("GET /stacks/{project}/{name}/resource", reader, resource),
        local("GET /stacks/{project}/{name}/graph", reader, graph),
        local("GET /stacks/{project}/{name}/updates", reader, timeline),
        local("GET /stacks/{project}/{name}/updates/{id}", reader, update),
        page("POST /stacks/{project}/{name}", secret_reader, overview_revealed),
        page("POST /stacks/{project}/{name}/resource", secret_reader, resource_revealed),
        page("GET /stacks/{project}/{name}/settings", reader, settings),
        page("POST /stacks/{project}/{name}/protection", Stack(Role::Administer), protect),
        page("POST /stacks/{project}/{name}/schedule", Stack(Role::Deploy), schedule),
    ]
}

#[derive(Template)]
#[template(path = "stack/around.html")]
struct Around<'a> {
    call: &'a Call,
    stack: Object,
    summary: StackSummary,
    tab: &'a str,
    content: String,
}

#[derive(Template)]
#[template(path = "stack/overview.html")]
struct Overview<'a> {
    call: &'a Call,
    stack: Object,
    outputs: Vec<(String, String)>,
    may_reveal: bool,
    tree: Vec<(usize, &'a Record)>,
    snapshot: &'a Snapshot,
}

#[derive(Template)]
#[template(path = "stack/resource.html")]
struct Resource<'a> {
    call: &'a Call,
    stack: Object,
    record: &'a Record,
    groups: [(&'a str, Vec<(String, String)>); 2],
    may_reveal: bool,
}

#[derive(Template)]
#[template(path = "stack/graph.html")]
struct Graph {
    svg: Option<String>,
    count: usize,
}

#[derive(Template)]
#[template(path = "stack/timeline.html")]
struct Timeline<'a> {
    call: &'a Call,
    stack: Object,
    page: Page<UpdateSummary>,
}

#[derive(Template)]
#[template(path = "stack/update.html")]
struct Update<'a> {
    call: &'a Call,
    update: UpdateSummary,
    diff: Vec<Run>,
}

#[derive(Template)]
#[template(path = "stack/settings.html")]
struct SettingsPage<'a> {
    call: &'a Call,
    stack: Object,
    rules: Rules,
    /// The deployment whose source a redeployment would have.
    redeploys: Option<i64>,
}

#[derive(Deserialize, IntoParams)]
struct Named {
    urn: String,
}

/// A box that is not ticked is not sent.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    deployments_only: bool,
    require_approval: bool,
    redeploy: bool,
    drift_seconds: String,
    expires: String,
}

async fn show(call: &Call, tab: &str, content: String) -> Result<Untyped> {
    let stack = call.stack()?;
    if call.app.is_local() {
        index::refresh_all(&call.app, &stack).await?;
    }
    let summary = stacks::get(call.db(), &stack).await?;
    call.show("/", &stack.label(), &Around { call, stack, summary, tab, content })
}

/// A provider's own state, under names that start with `__`, is left out.
fn rows(properties: &Properties, is_revealed: bool) -> Result<Vec<(String, String)>> {
    let row = |(name, value): (&String, _)| {
        let json = json::encode(value, if is_revealed { Secrets::Shown } else { Secrets::Masked })?;
        Ok((name.clone(), json.as_str().map_or_else(|| format!("{json:#}"), str::to_owned)))
    };
    properties.iter().filter(|(name, _)| !name.starts_with("__")).map(row).collect()
}

/// Each resource after its parent, with its depth.
fn tree(snapshot: &Snapshot) -> Vec<(usize, &Record)> {
    let mut children: HashMap<Option<usize>, Vec<usize>> = HashMap::new();
    let mut places: HashMap<&Urn, usize> = HashMap::new();
    for (place, record) in snapshot.records.iter().enumerate() {
        let parent = record.parent.as_ref().and_then(|parent| places.get(parent).copied());
        children.entry(parent).or_default().push(place);
        places.entry(&record.urn).or_insert(place);
    }
    let mut below = |parent, depth: usize| {
        children.remove(&parent).into_iter().flatten().rev().map(move |place| (depth, place))
    };
    let (mut waiting, mut rows) = (Vec::from_iter(below(None, 0)), Vec::new());
    while rows.len() < MOST_LISTED
        && let Some((depth, place)) = waiting.pop()
    {
        rows.push((depth.min(DEEPEST), snapshot.records[place].as_ref()));
        waiting.extend(below(Some(place), depth + 1));
    }
    rows
}

async fn overview(call: Call, _: ()) -> Result<Untyped> {
    draw_overview(&call, reading::state(&call.app, &call.stack()?).await?, false).await
}

async fn overview_revealed(call: Call, _: ()) -> Result<Untyped> {
    let state = reading::revealed(&call.app, &call.principal, &call.stack()?, "its outputs").await?;
    draw_overview(&call, state, true).await
}

async fn draw_overview(call: &Call, state: State, is_revealed: bool) -> Result<Untyped> {
    let (stack, snapshot) = (call.stack()?, &state.snapshot);
    let outputs = snapshot.outputs().cloned().unwrap_or_default();
    let has_secrets = outputs.values().any(|value| value.contains_secret());
    let may_reveal = has_secrets && !is_revealed && call.principal.may(Role::ReadSecrets, &stack);
    let outputs = rows(&outputs, is_revealed)?;
    show(call, "", render(&Overview { call, stack, outputs, may_reveal, tree: tree(snapshot), snapshot })?)
        .await
}

async fn resource(call: Call, Query(named): Query<Named>) -> Result<Untyped> {
    let mut state = reading::state(&call.app, &call.stack()?).await?;
    reading::hide_credentials(&mut state);
    draw_resource(&call, state, &named.urn, false).await
}

async fn resource_revealed(call: Call, Query(named): Query<Named>) -> Result<Untyped> {
    let state = reading::revealed(&call.app, &call.principal, &call.stack()?, &named.urn).await?;
    draw_resource(&call, state, &named.urn, true).await
}

async fn draw_resource(call: &Call, state: State, urn: &str, is_revealed: bool) -> Result<Untyped> {
    let namesakes = state.snapshot.records.iter().filter(|record| record.urn.as_str() == urn);
    let record = namesakes.min_by_key(|record| record.condemned);
    let (stack, record) =
        (call.stack()?, record.ok_or_else(|| Refusal::missing("such resource in the stack"))?);
    let has_secrets = record.values().any(|value| value.contains_secret());
    let may_reveal = has_secrets && !is_revealed && call.principal.may(Role::ReadSecrets, &stack);
    let groups =
        [("Inputs", rows(&record.inputs, is_revealed)?), ("Outputs", rows(&record.outputs, is_revealed)?)];
    show(call, "", render(&Resource { call, stack, record, groups, may_reveal })?).await
}

async fn graph(call: Call, _: ()) -> Result<Untyped> {
    let drawing = drawing::of_resources(&reading::state(&call.app, &call.stack()?).await?.snapshot);
    let count = drawing.nodes.len();
    let svg = (1..=MOST_DRAWN).contains(&count).then(|| drawing.to_svg());
    show(&call, "/graph", render(&Graph { svg, count })?).await
}

async fn timeline(call: Call, paging: Paging) -> Result<Untyped> {
    let page = reading::updates(&call.app, &call.stack()?, &paging).await?;
    show(&call, "/updates", render(&Timeline { call: &call, stack: call.stack()?, page })?).await
}

async fn update(call: Call, _: ()) -> Result<Untyped> {
    let (update, comparison) =
        reading::update(&call.app, &call.stack()?, call.id()?.try_into().unwrap_or(0)).await?;
    let report =
        Report { from: update.version - 1, to: Some(update.version), comparison: &comparison, config: &[] };
    let diff = tint::of_terminal(&report.to_text(tint::COLOURED, false));
    show(&call, "/updates", render(&Update { call: &call, update, diff })?).await
}

async fn settings(call: Call, _: ()) -> Result<Untyped> {
    let stack = call.stack()?;
    let rules = rules::of(call.db(), &stack).await?;
    let redeploys = last_source::of(call.db(), &stack).await?.and_then(LastSource::to_redeploy);
    show(&call, "/settings", render(&SettingsPage { call: &call, stack, rules, redeploys })?).await
}

async fn protect(call: Call, Form(fields): Form<Fields>) -> Result<Untyped> {
    let (deployments_only, require_approval) = (Some(fields.deployments_only), Some(fields.require_approval));
    let change = ProtectionChange { deployments_only, require_approval };
    rules::protect(call.db(), call.actor(), &call.stack()?, change).await?;
    go_to(&format!("{}/settings", call.stack()?.path()))
}

async fn schedule(call: Call, Form(fields): Form<Fields>) -> Result<Untyped> {
    let given = |text: &str| Some(text.trim().to_owned()).filter(|text| !text.is_empty());
    let drift_seconds = given(&fields.drift_seconds).map(|text| text.parse()).transpose();
    let expires = given(&fields.expires)
        .map(|text| format!("{text}Z").parse::<jiff::Timestamp>().map(Time::from))
        .transpose();
    let (Ok(drift_seconds), Ok(expires)) = (drift_seconds, expires) else {
        return Err(Refusal::invalid("the interval must be a number, and the time like 2030-01-31T18:00"));
    };
    let redeploy = Some(fields.redeploy);
    let change = ScheduleChange { redeploy, drift_seconds: Some(drift_seconds), expires: Some(expires) };
    rules::schedule(&call.app, &call.principal, &call.stack()?, change).await?;
    go_to(&format!("{}/settings", call.stack()?.path()))
}
