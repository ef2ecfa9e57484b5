//! What handlers take and give.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::http::header::COOKIE;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;
use utoipa::{IntoParams, ToSchema};

use super::Description;
use crate::access::{Kind, Object, Principal};
use crate::app::App;
use crate::audit::Actor;
use crate::database::Db;
use crate::deployments::{self, Deployment};
use crate::refusal::{Refusal, Result};

#[derive(Clone)]
pub struct Call {
    pub app: Arc<App>,
    /// On a public route, one with no rights.
    pub principal: Principal,
    pub peer: SocketAddr,
    pub headers: HeaderMap,
    /// With its query.
    pub path: String,
    pub(super) parameters: HashMap<String, String>,
}

pub trait Input: Sized + 'static {
    fn take(query: &str, body: &Bytes) -> Result<Self>;

    fn describe(_: &mut Description) {}
}

pub trait Output: 'static {
    fn into_answer(self) -> Response;

    fn describe(description: &mut Description);
}

/// JSON, on its way in or out.
pub struct Body<T>(pub T);
pub struct Query<T>(pub T);
pub struct Form<T>(pub T);
pub struct Raw(pub Bytes);
/// An answer that has no schema.
pub struct Untyped(pub Response);

impl Call {
    pub fn db(&self) -> &Db {
        &self.app.db
    }

    pub fn actor(&self) -> &Actor {
        &self.principal.actor
    }

    pub fn parameter(&self, name: &str) -> &str {
        self.parameters.get(name).map_or("", String::as_str)
    }

    pub fn id(&self) -> Result<i64> {
        self.parameter("id").parse().map_err(|_| Refusal::invalid("the path must have a number there"))
    }

    pub fn stack(&self) -> Result<Object> {
        Object::new(Kind::Stack, self.parameter("project"), self.parameter("name"))
    }

    pub fn environment(&self) -> Result<Object> {
        Object::new(Kind::Environment, self.parameter("project"), self.parameter("name"))
    }

    pub async fn deployment(&self) -> Result<Deployment> {
        deployments::get(self.db(), self.id()?).await
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn cookie(&self, name: &str) -> Option<&str> {
        let lines = self.headers.get_all(COOKIE).into_iter().filter_map(|line| line.to_str().ok());
        let mut pairs = lines.flat_map(|line| line.split(';'));
        pairs.find_map(|pair| pair.trim().strip_prefix(name)?.strip_prefix('='))
    }
}

impl Input for () {
    fn take(_: &str, _: &Bytes) -> Result<Self> {
        Ok(())
    }
}

impl<A: Input, B: Input> Input for (A, B) {
    fn take(query: &str, body: &Bytes) -> Result<Self> {
        Ok((A::take(query, body)?, B::take(query, body)?))
    }

    fn describe(description: &mut Description) {
        A::describe(description);
        B::describe(description);
    }
}

impl<T: DeserializeOwned + ToSchema + 'static> Input for Body<T> {
    fn take(_: &str, body: &Bytes) -> Result<Self> {
        let json = if body.is_empty() { &b"{}"[..] } else { body };
        serde_json::from_slice(json).map(Self).map_err(|error| {
            Refusal::invalid(format!("the request's JSON is not right: {error}"))
                .hint("/api/openapi.json describes it")
        })
    }

    fn describe(description: &mut Description) {
        let schema = description.schema::<T>();
        description.takes("application/json", schema);
    }
}

impl<T: DeserializeOwned + IntoParams + 'static> Input for Query<T> {
    fn take(query: &str, _: &Bytes) -> Result<Self> {
        serde_urlencoded::from_str(query)
            .map(Self)
            .map_err(|error| Refusal::invalid(format!("the query is not right: {error}")))
    }

    fn describe(description: &mut Description) {
        description.query::<T>();
    }
}

impl<T: DeserializeOwned + 'static> Input for Form<T> {
    fn take(_: &str, body: &Bytes) -> Result<Self> {
        serde_urlencoded::from_bytes(body)
            .map(Self)
            .map_err(|error| Refusal::invalid(format!("the form is not right: {error}")))
    }
}

impl Input for Raw {
    fn take(_: &str, body: &Bytes) -> Result<Self> {
        Ok(Self(body.clone()))
    }

    fn describe(description: &mut Description) {
        description.takes("application/octet-stream", serde_json::json!({}));
    }
}

impl<T: Serialize + ToSchema + 'static> Output for Body<T> {
    fn into_answer(self) -> Response {
        axum::Json(self.0).into_response()
    }

    fn describe(description: &mut Description) {
        let schema = description.schema::<T>();
        description.gives(200, Some(("application/json", schema)));
    }
}

impl Output for () {
    fn into_answer(self) -> Response {
        StatusCode::NO_CONTENT.into_response()
    }

    fn describe(description: &mut Description) {
        description.gives(204, None);
    }
}

impl Untyped {
    pub fn of(content_type: &'static str, content: impl Into<axum::body::Body>) -> Self {
        Self(([("content-type", content_type)], content.into()).into_response())
    }

    pub fn with(mut self, header: &'static str, value: &str) -> Result<Self> {
        self.0.headers_mut().append(header, value.parse().map_err(Refusal::fault)?);
        Ok(self)
    }
}

impl Output for Untyped {
    fn into_answer(self) -> Response {
        self.0
    }

    fn describe(description: &mut Description) {
        description.gives(200, Some(("*/*", serde_json::json!({}))));
    }
}
