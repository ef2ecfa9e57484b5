//! Creating and revoking tokens.

use askama::Template;
use serde::Deserialize;

use super::frame::{go_to, person, spoken};
use super::page;
use crate::access::tokens::{self, NewToken, Token};
use crate::http::Access::SignedIn;
use crate::http::{Call, Form, Page, Paging, Route, Untyped};
use crate::refusal::Result;

pub fn routes() -> Vec<Route> {
    vec![
        page("GET /tokens", SignedIn, list),
        page("POST /tokens", SignedIn, create),
        page("POST /tokens/{id}/revoke", SignedIn, revoke),
    ]
}

#[derive(Template)]
#[template(path = "tokens.html")]
struct Tokens<'a> {
    call: &'a Call,
    page: Page<Token>,
    secret: Option<String>,
}

#[derive(Deserialize)]
struct Fields {
    name: String,
    subject: Option<String>,
    seconds: Option<i64>,
}

async fn list(call: Call, paging: Paging) -> Result<Untyped> {
    show(&call, &paging, None).await
}

async fn create(call: Call, Form(Fields { name, subject, seconds }): Form<Fields>) -> Result<Untyped> {
    let issued = tokens::create(call.db(), &call.principal, NewToken { name, subject, seconds }).await?;
    show(&call, &Paging::default(), Some(issued.secret)).await
}

async fn show(call: &Call, paging: &Paging, secret: Option<String>) -> Result<Untyped> {
    let page = tokens::list(call.db(), &call.principal, paging).await?;
    call.show("/tokens", "Tokens", &Tokens { call, page, secret })
}

async fn revoke(call: Call, _: ()) -> Result<Untyped> {
    tokens::revoke(call.db(), &call.principal, call.id()?).await?;
    go_to("/tokens")
}
