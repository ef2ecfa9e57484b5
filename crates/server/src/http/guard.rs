//! The way of every request: credential, rate, role, body, forgery, and only then its handler.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::BodyDataStream;
use axum::extract::{FromRequestParts, RawPathParams, Request};
use axum::http::{HeaderValue, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::StreamExt;
use purlin_cloud::server::API_HEADER;
use tokio::time::timeout;

use super::{Access, Call, Interface, Route};
use crate::access::Principal;
use crate::app::App;
use crate::console;
use crate::keys::digest;
use crate::refusal::{Refusal, Result};

pub const SESSION_COOKIE: &str = "purlin_session";
/// The longest wait between two pieces of a body.
const PATIENCE: Duration = Duration::from_secs(30);
/// A refused body is read on for this long. Its sender would otherwise see a broken connection, not the reason.
const DRAINING: Duration = Duration::from_secs(10);
const HEADERS: [(&str, &str); 5] = [
    (API_HEADER, "1"),
    ("cache-control", "no-store"),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    (
        "content-security-policy",
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    ),
];

pub async fn answer(
    app: Arc<App>,
    route: Option<Arc<Route>>,
    peer: SocketAddr,
    request: Request,
) -> Response {
    let (started, (mut parts, body)) = (Instant::now(), request.into_parts());
    let parameters = RawPathParams::from_request_parts(&mut parts, &()).await;
    let parameters =
        parameters.iter().flatten().map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
    let path = parts.uri.path_and_query().map_or("/", |path| path.as_str()).to_owned();
    let mut call = Call {
        app: app.clone(),
        principal: Principal::default(),
        peer,
        headers: parts.headers,
        path,
        parameters,
    };
    call.principal.actor.address = peer.ip().to_canonical().to_string();
    let is_page =
        route.as_ref().map_or(!call.path.starts_with("/api/"), |route| route.face != Interface::Api);
    let line = route.as_ref().map_or("other".into(), |route| format!("{} {}", route.method, route.path));

    let mut body = body.into_data_stream();
    let mut response = match admit(&mut call, route.as_deref(), is_page, &mut body).await {
        Ok(response) => response,
        Err(refusal) => {
            _ = timeout(DRAINING, async { while let Some(Ok(_)) = body.next().await {} }).await;
            note(&call, &parts.method, &line, &refusal).await;
            if is_page {
                console::refused(&call, refusal)
            } else {
                (refusal.status, axum::Json(refusal)).into_response()
            }
        }
    };
    let status = response.status();
    let advice = match status {
        StatusCode::UNAUTHORIZED => Some(("www-authenticate", "Bearer")),
        StatusCode::TOO_MANY_REQUESTS => Some(("retry-after", "1")),
        _ => None,
    };
    for (name, value) in HEADERS.into_iter().chain(advice) {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    app.metrics.note(line, status.as_u16(), started.elapsed());
    response
}

async fn admit(
    call: &mut Call,
    route: Option<&Route>,
    is_page: bool,
    body: &mut BodyDataStream,
) -> Result<Response> {
    if let Some(token) = &call.app.console_token {
        if let Some(exchange) = token.admit(call)? {
            return Ok(exchange);
        }
        call.principal = Principal::local_viewer();
    } else if route.is_none_or(|route| route.access != Access::Public) {
        call.principal = identify(call, is_page).await?;
        call.app.throttle.check_token(call.principal.token)?;
    }
    let route = route.ok_or_else(|| Refusal::missing("such page or route"))?;
    route.access.check(call).await?;
    let content = read(body, (route.max_body)(&call.app.settings)).await?;
    if is_page && route.method != Method::GET && route.access != Access::Public && bearer(call).is_none() {
        check_form(call, &content)?;
    }
    let query = call.path.split_once('?').map_or("", |(_, query)| query);
    // The handler is a task of its own, so that a client that hangs up does not cut a change in half.
    let handling = tokio::spawn((route.handler)(call.clone(), query, content)?);
    handling.await.map_err(|_| Refusal::fault("the server has a fault, and its log says more"))?
}

fn bearer(call: &Call) -> Option<&str> {
    let (scheme, token) = call.header("authorization")?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

async fn identify(call: &Call, is_page: bool) -> Result<Principal> {
    let refused =
        |why| Refusal::unidentified(why).hint("run `purlin login URL` with a token from the console");
    let cookie = if is_page { call.cookie(SESSION_COOKIE) } else { None };
    let given = bearer(call).map(|token| (token, false)).or(cookie.map(|session| (session, true)));
    let (secret, is_cookie) = given.ok_or_else(|| refused("the request has no token"))?;
    let principal = Principal::identify(call.db(), secret, is_cookie, call.actor().address.clone()).await?;
    principal.ok_or_else(|| refused("the token is not valid: it may have expired or been revoked"))
}

async fn read(body: &mut BodyDataStream, most: usize) -> Result<Bytes> {
    let mut content = Vec::new();
    let slow = |_| Refusal::new(StatusCode::REQUEST_TIMEOUT, "the request's body stopped coming");
    while let Some(piece) = timeout(PATIENCE, body.next()).await.map_err(slow)? {
        content.extend(piece.map_err(|_| Refusal::invalid("the request's body broke off"))?);
        if content.len() > most {
            let message = format!("the request is larger than the limit of {} MB", most >> 20);
            return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message));
        }
    }
    Ok(content.into())
}

/// Only a page of this session has it, since no other site can read the cookie.
pub fn csrf_token(call: &Call) -> String {
    let Some(session) = call.cookie(SESSION_COOKIE) else { return String::new() };
    digest(format!("form {session}").as_bytes())
}

fn check_form(call: &Call, content: &[u8]) -> Result<()> {
    check_own_site(call)?;
    let given = url::form_urlencoded::parse(content).find(|(name, _)| name == "csrf").unwrap_or_default().1;
    aws_lc_rs::constant_time::verify_slices_are_equal(given.as_bytes(), csrf_token(call).as_bytes())
        .map_err(|_| forged())
}

/// Browsers say where a form comes from, and a page cannot make them lie.
pub fn check_own_site(call: &Call) -> Result<()> {
    let is_own = match (call.header("sec-fetch-site"), call.header("origin")) {
        (Some(site), _) => matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => {
            origin == call.app.settings.url
                || origin.split_once("://").map(|parts| parts.1) == call.header("host")
        }
        (None, None) => true,
    };
    if is_own { Ok(()) } else { Err(forged()) }
}

fn forged() -> Refusal {
    Refusal::forbidden("the form did not come from this console").hint("reload the page, and try again")
}

async fn note(call: &Call, method: &Method, line: &str, refusal: &Refusal) {
    if refusal.status.is_server_error() {
        (call.app.log)(&format!("{line} failed: {}", refusal.message));
    } else if refusal.status == StatusCode::FORBIDDEN && method != Method::GET && call.principal.token != 0 {
        let path = call.path.split('?').next().unwrap_or_default();
        let noted =
            call.actor().did(call.db(), "refused", &format!("{method} {path}"), &refusal.message).await;
        call.app.report("logging a refusal", noted);
    }
}
