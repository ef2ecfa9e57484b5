//! Lists come a page at a time. A cursor names the last item, so that additions shift nothing.

use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::{IntoParams, ToSchema};

use super::{Description, Input, Output, Query};
use crate::database::{Db, Row, Sql};
use crate::refusal::{Refusal, Result};

const DEFAULT_LIMIT: usize = 50;
const MAX_LIMIT: usize = 1000;

#[derive(Default, Deserialize, IntoParams)]
#[serde(default)]
pub struct Paging {
    /// The `next` of the last page.
    after: Option<String>,
    /// From 1 to 1000. Default: 50.
    limit: Option<usize>,
}

#[derive(Serialize)]
pub struct Page<T> {
    pub items: Vec<T>,
    pub next: Option<String>,
}

impl Paging {
    pub fn largest(after: Option<String>) -> Self {
        Self { after, limit: Some(MAX_LIMIT) }
    }

    pub fn cursor(&self) -> Option<&str> {
        self.after.as_deref().filter(|cursor| !cursor.is_empty())
    }

    pub fn number(&self) -> Result<Option<i64>> {
        self.cursor().map(|cursor| cursor.parse().map_err(|_| Self::malformed())).transpose()
    }

    pub fn malformed() -> Refusal {
        Refusal::invalid("`after` must be the `next` of an earlier page")
    }

    pub fn limit(&self) -> Result<usize> {
        let limit = Some(self.limit.unwrap_or(DEFAULT_LIMIT)).filter(|limit| (1..=MAX_LIMIT).contains(limit));
        limit.ok_or_else(|| Refusal::invalid(format!("`limit` must be from 1 to {MAX_LIMIT}")))
    }

    /// `items` has more than the limit if there is a next page.
    pub fn page<T>(&self, mut items: Vec<T>, cursor: impl Fn(&T) -> String) -> Result<Page<T>> {
        let limit = self.limit()?;
        let next = (items.len() > limit).then(|| cursor(&items[limit - 1]));
        items.truncate(limit);
        Ok(Page { items, next })
    }

    pub async fn fetch<T: Row>(
        &self,
        db: &Db,
        ordered: Sql,
        cursor: impl Fn(&T) -> String,
    ) -> Result<Page<T>> {
        self.page(ordered.then("LIMIT ?").bind(self.limit()? + 1).all(db).await?, cursor)
    }

    pub async fn newest_first<T: Row>(&self, db: &Db, query: Sql, id: impl Fn(&T) -> i64) -> Result<Page<T>> {
        let ordered = query.and("id < ?", self.number()?).then("ORDER BY id DESC");
        self.fetch(db, ordered, move |item| id(item).to_string()).await
    }

    pub async fn by_name<T: Row>(&self, db: &Db, query: Sql, name: impl Fn(&T) -> String) -> Result<Page<T>> {
        self.fetch(db, query.and("name > ?", self.cursor()).then("ORDER BY name"), name).await
    }
}

impl Input for Paging {
    fn take(query: &str, body: &Bytes) -> Result<Self> {
        Query::take(query, body).map(|Query(paging)| paging)
    }

    fn describe(description: &mut Description) {
        description.query::<Self>();
    }
}

impl<T: Serialize + ToSchema + 'static> Output for Page<T> {
    fn into_answer(self) -> Response {
        axum::Json(self).into_response()
    }

    fn describe(description: &mut Description) {
        let items = json!({ "type": "array", "items": description.schema::<T>() });
        let properties = json!({ "items": items, "next": { "type": ["string", "null"] } });
        let schema = json!({ "type": "object", "required": ["items", "next"], "properties": properties });
        description.gives(200, Some(("application/json", schema)));
    }
}
