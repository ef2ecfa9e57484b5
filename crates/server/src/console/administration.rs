//! Teams, roles, users, and the audit log.

use askama::Template;
use serde::Deserialize;

use super::frame::{go_to, is_same, items, person, spoken};
use super::page;
use crate::access::Role;
use crate::access::grants::{self, Grant, NewGrant};
use crate::access::people::{self, Membership, Team, User, UserChange};
use crate::api::export_audit;
use crate::audit::{self, AuditEntry, AuditFilter};
use crate::http::{Access, Call, Form, Page, Paging, Query, Route, Untyped};
use crate::refusal::Result;

pub fn routes() -> Vec<Route> {
    let administrator = Access::Everywhere(Role::Administer);
    vec![
        page("GET /teams", administrator, teams),
        page("POST /teams", administrator, put_team),
        page("POST /teams/{name}/remove", administrator, remove_team),
        page("GET /teams/roles", administrator, roles),
        page("POST /grants", administrator, add_grant),
        page("POST /grants/{id}/remove", administrator, remove_grant),
        page("GET /teams/users", administrator, users),
        page("POST /users", administrator, put_user),
        page("GET /audit", administrator, audit_log),
        page("GET /audit/export", administrator, export_audit),
    ]
}

#[derive(Template)]
#[template(path = "teams/teams.html")]
struct Teams<'a> {
    call: &'a Call,
    page: Page<Team>,
}

#[derive(Template)]
#[template(path = "teams/roles.html")]
struct Roles<'a> {
    call: &'a Call,
    page: Page<Grant>,
}

#[derive(Template)]
#[template(path = "teams/users.html")]
struct Users<'a> {
    call: &'a Call,
    page: Page<User>,
}

#[derive(Template)]
#[template(path = "audit.html")]
struct Audit<'a> {
    call: &'a Call,
    q: &'a str,
    page: Page<AuditEntry>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    name: String,
    groups: String,
    members: String,
    disabled: bool,
}

#[derive(Deserialize)]
struct GrantFields {
    subject: String,
    role: Role,
    scope: String,
}

async fn teams(call: Call, paging: Paging) -> Result<Untyped> {
    let page = people::teams(call.db(), &paging).await?;
    call.show("/teams", "Teams", &Teams { call: &call, page })
}

async fn put_team(call: Call, Form(fields): Form<Fields>) -> Result<Untyped> {
    let membership =
        Membership { groups: Some(items(&fields.groups)), members: Some(items(&fields.members)) };
    people::put_team(call.db(), call.actor(), fields.name.trim(), membership).await?;
    go_to("/teams")
}

async fn remove_team(call: Call, _: ()) -> Result<Untyped> {
    people::remove_team(call.db(), call.actor(), call.parameter("name")).await?;
    go_to("/teams")
}

async fn roles(call: Call, paging: Paging) -> Result<Untyped> {
    let page = grants::list(call.db(), &paging).await?;
    call.show("/teams", "Roles", &Roles { call: &call, page })
}

async fn add_grant(call: Call, Form(fields): Form<GrantFields>) -> Result<Untyped> {
    let (subject, scope) = (fields.subject.trim().into(), fields.scope.trim().into());
    grants::add(call.db(), call.actor(), NewGrant { subject, role: fields.role, scope }).await?;
    go_to("/teams/roles")
}

async fn remove_grant(call: Call, _: ()) -> Result<Untyped> {
    grants::remove(call.db(), call.actor(), call.id()?).await?;
    go_to("/teams/roles")
}

async fn users(call: Call, paging: Paging) -> Result<Untyped> {
    let page = people::users(call.db(), &paging).await?;
    call.show("/teams", "Users", &Users { call: &call, page })
}

async fn put_user(call: Call, Form(fields): Form<Fields>) -> Result<Untyped> {
    let change = UserChange { disabled: Some(fields.disabled) };
    people::put_user(call.db(), call.actor(), &fields.name, change).await?;
    go_to("/teams/users")
}

async fn audit_log(call: Call, (Query(filter), paging): (Query<AuditFilter>, Paging)) -> Result<Untyped> {
    let page = audit::list(call.db(), &filter, &paging).await?;
    call.show("/audit", "Audit log", &Audit { call: &call, q: &filter.q, page })
}
