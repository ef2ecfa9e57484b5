//! Users, teams, grants, tokens and trusted CI systems.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::access::Role;
use crate::access::grants::{self, Grant, NewGrant};
use crate::access::people::{self, Membership, Team, User, UserChange};
use crate::access::tokens::{self, IssuedToken, NewToken, Token};
use crate::access::trusts::{self, Trust, TrustTerms};
use crate::http::Access::{self, Everywhere, Public, SignedIn};
use crate::http::{Body, Call, Page, Paging, Route};
use crate::refusal::Result;

const ADMINISTRATOR: Access = Everywhere(Role::Administer);

pub fn routes() -> Vec<Route> {
    vec![
        Route::new("GET /api/me", SignedIn, me).summary("Who the caller is, and their grants"),
        Route::new("GET /api/tokens", SignedIn, list_tokens)
            .summary("List one's own tokens, or as an administrator all"),
        Route::new("POST /api/tokens", SignedIn, create_token).summary("Create a token"),
        Route::new("DELETE /api/tokens/{id}", SignedIn, revoke_token).summary("Revoke a token"),
        Route::new("POST /api/token-exchange", Public, exchange)
            .summary("Exchange a CI job's OIDC token for a short-lived one"),
        Route::new("GET /api/users", ADMINISTRATOR, list_users).summary("List the users"),
        Route::new("PUT /api/users/{name}", ADMINISTRATOR, put_user).summary("Add, disable or enable a user"),
        Route::new("GET /api/teams", ADMINISTRATOR, list_teams).summary("List the teams"),
        Route::new("PUT /api/teams/{name}", ADMINISTRATOR, put_team)
            .summary("Create a team, or set who belongs to it"),
        Route::new("DELETE /api/teams/{name}", ADMINISTRATOR, remove_team)
            .summary("Remove a team, with its grants and tokens"),
        Route::new("GET /api/grants", ADMINISTRATOR, list_grants).summary("List the grants"),
        Route::new("POST /api/grants", ADMINISTRATOR, add_grant).summary("Grant a role"),
        Route::new("DELETE /api/grants/{id}", ADMINISTRATOR, remove_grant).summary("Take a role back"),
        Route::new("GET /api/trusts", ADMINISTRATOR, list_trusts)
            .summary("List the CI jobs that are trusted"),
        Route::new("POST /api/trusts", ADMINISTRATOR, add_trust).summary("Trust CI jobs with a team's roles"),
        Route::new("DELETE /api/trusts/{id}", ADMINISTRATOR, remove_trust).summary("Stop trusting them"),
    ]
}

#[derive(Serialize, ToSchema)]
struct Me {
    /// `user:NAME`, `team:NAME` or `deployment:ID`.
    subject: String,
    grants: Vec<Grant>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct CiToken {
    token: String,
}

async fn me(call: Call, _: ()) -> Result<Body<Me>> {
    let subject = call.actor().name.clone();
    Ok(Body(Me { grants: grants::held_by(call.db(), &subject).await?.unwrap_or_default(), subject }))
}

async fn list_tokens(call: Call, paging: Paging) -> Result<Page<Token>> {
    tokens::list(call.db(), &call.principal, &paging).await
}

async fn create_token(call: Call, Body(new): Body<NewToken>) -> Result<Body<IssuedToken>> {
    tokens::create(call.db(), &call.principal, new).await.map(Body)
}

async fn revoke_token(call: Call, _: ()) -> Result<()> {
    tokens::revoke(call.db(), &call.principal, call.id()?).await
}

async fn exchange(call: Call, Body(given): Body<CiToken>) -> Result<Body<IssuedToken>> {
    call.app.throttle.check_sign_in(&call.actor().address)?;
    trusts::exchange(call.db(), &call.actor().address, given.token.trim()).await.map(Body)
}

async fn list_users(call: Call, paging: Paging) -> Result<Page<User>> {
    people::users(call.db(), &paging).await
}

async fn put_user(call: Call, Body(change): Body<UserChange>) -> Result<Body<User>> {
    people::put_user(call.db(), call.actor(), call.parameter("name"), change).await.map(Body)
}

async fn list_teams(call: Call, paging: Paging) -> Result<Page<Team>> {
    people::teams(call.db(), &paging).await
}

async fn put_team(call: Call, Body(membership): Body<Membership>) -> Result<Body<Team>> {
    people::put_team(call.db(), call.actor(), call.parameter("name"), membership).await.map(Body)
}

async fn remove_team(call: Call, _: ()) -> Result<()> {
    people::remove_team(call.db(), call.actor(), call.parameter("name")).await
}

async fn list_grants(call: Call, paging: Paging) -> Result<Page<Grant>> {
    grants::list(call.db(), &paging).await
}

async fn add_grant(call: Call, Body(new): Body<NewGrant>) -> Result<Body<Grant>> {
    grants::add(call.db(), call.actor(), new).await.map(Body)
}

async fn remove_grant(call: Call, _: ()) -> Result<()> {
    grants::remove(call.db(), call.actor(), call.id()?).await
}

async fn list_trusts(call: Call, paging: Paging) -> Result<Page<Trust>> {
    trusts::list(call.db(), &paging).await
}

async fn add_trust(call: Call, Body(terms): Body<TrustTerms>) -> Result<Body<Trust>> {
    trusts::add(call.db(), call.actor(), terms).await.map(Body)
}

async fn remove_trust(call: Call, _: ()) -> Result<()> {
    trusts::remove(call.db(), call.actor(), call.id()?).await
}
