//! One line of the route table. Its description comes from its handler's types, and so cannot drift from them.

use axum::http::Method;
use axum::response::Response;
use bytes::Bytes;
use futures_util::future::BoxFuture;

use super::{Access, Call, Description, Input, Output};
use crate::options::ServerOptions;
use crate::refusal::Result;

const MAX_BODY: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Interface {
    /// It takes a token, and never a cookie.
    Api,
    Page,
    /// A page that `purlin console` has too.
    LocalPage,
}

type Handler = dyn Fn(Call, &str, Bytes) -> Result<BoxFuture<'static, Result<Response>>> + Send + Sync;

pub struct Route {
    pub method: Method,
    pub path: &'static str,
    pub access: Access,
    pub summary: &'static str,
    pub face: Interface,
    pub max_body: fn(&ServerOptions) -> usize,
    pub describe: fn(&mut Description),
    /// Takes the query and the body.
    pub handler: Box<Handler>,
}

impl Route {
    /// `line` is the method and the path.
    pub fn new<I: Input, O: Output, F: Future<Output = Result<O>> + Send + 'static>(
        line: &'static str,
        access: Access,
        handler: fn(Call, I) -> F,
    ) -> Self {
        let (method, path) = line.split_once(' ').unwrap_or_default();
        Self {
            method: method.parse().unwrap_or_default(),
            path,
            access,
            summary: "",
            face: Interface::Api,
            max_body: |_| MAX_BODY,
            describe: |description| {
                I::describe(description);
                O::describe(description);
            },
            handler: Box::new(move |call, query, body| {
                let handling = handler(call, I::take(query, &body)?);
                Ok(Box::pin(async move { handling.await.map(O::into_answer) }))
            }),
        }
    }

    /// Sets what the OpenAPI document says of the route.
    pub fn summary(self, summary: &'static str) -> Self {
        Self { summary, ..self }
    }

    pub fn taking(self, max_body: fn(&ServerOptions) -> usize) -> Self {
        Self { max_body, ..self }
    }
}
