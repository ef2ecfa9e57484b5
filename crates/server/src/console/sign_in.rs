//! Starting and ending a session: through the identity provider, or with a token.

use askama::Template;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::IntoParams;

use super::frame::go_to;
use super::page;
use crate::access::oidc::Attempt;
use crate::access::tokens::{self, TokenKind};
use crate::access::{Principal, people};
use crate::audit::Actor;
use crate::http::Access::{Public, SignedIn};
use crate::http::{Call, Form, Query, Route, SESSION_COOKIE, Untyped, check_own_site};
use crate::options::Oidc;
use crate::refusal::{Refusal, Result};
use crate::time::{HOUR, Time};

const SESSION_SECONDS: i64 = 12 * HOUR;
const ATTEMPT_COOKIE: &str = "purlin_sign_in";
const ATTEMPT_SECONDS: i64 = 600;

pub fn routes() -> Vec<Route> {
    vec![
        page("GET /sign-in", Public, form),
        page("POST /sign-in", Public, with_token),
        page("GET /sign-in/oidc", Public, begin),
        page("GET /sign-in/callback", Public, finish),
        page("POST /sign-out", SignedIn, sign_out),
    ]
}

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignIn<'a> {
    has_provider: bool,
    next: &'a str,
    problem: Option<&'a str>,
}

#[derive(Default, Deserialize, IntoParams)]
#[serde(default)]
struct Fields {
    next: String,
    token: String,
    code: String,
    state: String,
    error: String,
}

#[derive(Serialize, Deserialize)]
struct Pending {
    attempt: Attempt,
    next: String,
    expires: Time,
}

pub fn page_for(call: &Call, next: &str, problem: Option<&str>) -> Result<Untyped> {
    let has_provider = call.app.settings.oidc.is_some();
    call.show("", "Sign in", &SignIn { has_provider, next: own_path(next), problem })
}

/// A link to the sign-in must not be a way to send people elsewhere.
fn own_path(next: &str) -> &str {
    let is_plain = next.chars().all(|c| c.is_ascii_graphic() && c != '\\');
    if is_plain && next.starts_with('/') && !next.starts_with("//") && next.len() < 1000 { next } else { "/" }
}

async fn form(call: Call, Query(fields): Query<Fields>) -> Result<Untyped> {
    page_for(&call, &fields.next, None)
}

async fn with_token(call: Call, Form(fields): Form<Fields>) -> Result<Untyped> {
    check_own_site(&call)?;
    let (address, secret) = (call.actor().address.clone(), fields.token.trim());
    call.app.throttle.check_sign_in(&address)?;
    let principal =
        Principal::identify(call.db(), secret, false, address).await?.filter(|caller| caller.job.is_none());
    let Some((principal, token)) = principal.zip(tokens::find(call.db(), secret).await?) else {
        let problem = "That token is not valid. It may have expired or been revoked.";
        let mut page = page_for(&call, &fields.next, Some(problem))?;
        *page.0.status_mut() = StatusCode::UNAUTHORIZED;
        return Ok(page);
    };
    let seconds = SESSION_SECONDS.min((token.expires.0 - Time::now().0) / 1000);
    start_session(&call, &principal.actor, seconds, Some(token.id), &fields.next).await
}

async fn begin(call: Call, Query(fields): Query<Fields>) -> Result<Untyped> {
    let (url, attempt) = provider(&call)?.begin(callback(&call)).await?;
    let pending =
        Pending { attempt, next: own_path(&fields.next).into(), expires: Time::now().plus(ATTEMPT_SECONDS) };
    let sealed = call.app.master.seal_text(ATTEMPT_COOKIE, &serde_json::json!(pending).to_string())?;
    with_cookie(&call, go_to(url.as_str())?, ATTEMPT_COOKIE, &sealed, ATTEMPT_SECONDS)
}

async fn finish(call: Call, Query(fields): Query<Fields>) -> Result<Untyped> {
    let open = |sealed| call.app.master.open_text(ATTEMPT_COOKIE, "the cookie", sealed).ok();
    let text = call.cookie(ATTEMPT_COOKIE).and_then(open);
    let pending = text.and_then(|text| serde_json::from_str::<Pending>(&text).ok());
    let pending =
        pending.filter(|pending| pending.attempt.state == fields.state && Time::now() < pending.expires);
    let pending = pending.ok_or_else(|| {
        Refusal::invalid("this browser did not begin that sign-in, or it took too long").hint("sign in again")
    })?;
    if fields.code.is_empty() {
        let message = format!("the identity provider did not sign you in: {}", fields.error);
        return Err(Refusal::forbidden(message));
    }
    let oidc = provider(&call)?;
    let person = oidc.finish(callback(&call), pending.attempt, fields.code).await?;
    let user = people::sign_in(call.db(), &person.identity, &person.name, &person.groups).await?;
    let actor =
        Actor { name: format!("user:{}", user.name), via: oidc.issuer.clone(), ..call.actor().clone() };
    let answer = start_session(&call, &actor, SESSION_SECONDS, None, &pending.next).await?;
    with_cookie(&call, answer, ATTEMPT_COOKIE, "", 0)
}

async fn start_session(
    call: &Call,
    actor: &Actor,
    seconds: i64,
    parent: Option<i64>,
    next: &str,
) -> Result<Untyped> {
    let transaction = call.db().begin().await?;
    let session =
        tokens::issue(&transaction, TokenKind::Session, &actor.name, "console", seconds, parent).await?;
    let detail = format!("session {}", session.token.id);
    actor.commit(transaction, "session.started", &actor.name, &detail).await?;
    with_cookie(call, go_to(own_path(next))?, SESSION_COOKIE, &session.secret, seconds)
}

async fn sign_out(call: Call, _: ()) -> Result<Untyped> {
    if let Some(session) = tokens::find(call.db(), call.cookie(SESSION_COOKIE).unwrap_or_default()).await? {
        tokens::revoke(call.db(), &call.principal, session.id).await?;
    }
    with_cookie(&call, go_to("/sign-in")?, SESSION_COOKIE, "", 0)
}

fn provider(call: &Call) -> Result<&Oidc> {
    call.app.throttle.check_sign_in(&call.actor().address)?;
    let provider = call.app.settings.oidc.as_ref();
    provider.ok_or_else(|| Refusal::missing("identity provider").hint("sign in with a token"))
}

fn callback(call: &Call) -> String {
    format!("{}/sign-in/callback", call.app.settings.url)
}

fn with_cookie(call: &Call, answer: Untyped, name: &str, value: &str, seconds: i64) -> Result<Untyped> {
    let secure = if call.app.settings.url.starts_with("https://") { "; Secure" } else { "" };
    let cookie = format!("{name}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}");
    answer.with("set-cookie", &cookie)
}
