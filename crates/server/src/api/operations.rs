//! For whoever runs the server.

use axum::http::StatusCode;
use futures_util::stream;
use serde::Deserialize;
use utoipa::IntoParams;

use crate::access::Role;
use crate::audit::{self, AuditEntry, AuditFilter, CSV_HEADING};
use crate::database::sql;
use crate::http::Access::{Everywhere, Public};
use crate::http::{self, Call, Page, Paging, Query, Route, Untyped};
use crate::refusal::{Refusal, Result};
use crate::words::words;

pub fn routes() -> Vec<Route> {
    let administrator = Everywhere(Role::Administer);
    vec![
        Route::new("GET /healthz", Public, health)
            .summary("200 if the server can take requests, and 503 otherwise"),
        Route::new("GET /metrics", Everywhere(Role::Read), metrics).summary("Figures for Prometheus"),
        Route::new("GET /api/openapi.json", Public, description).summary("This document"),
        Route::new("GET /api/audit", administrator, entries).summary("List the audit log, newest first"),
        Route::new("GET /api/audit/export", administrator, export_audit).summary("Download the audit log"),
    ]
}

words! {
    ExportFormat { Lines = "jsonl", Csv = "csv" }
}

#[derive(Deserialize, IntoParams)]
pub struct ExportForm {
    /// Default: `jsonl`.
    #[param(inline)]
    format: Option<ExportFormat>,
}

async fn health(call: Call, _: ()) -> Result<Untyped> {
    if call.app.stopping.is_cancelled() || sql!("SELECT 1").run(call.db()).await.is_err() {
        let message = "the server is stopping, or its database is away";
        return Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, message));
    }
    Ok(Untyped::of("text/plain", "ok\n"))
}

async fn metrics(call: Call, _: ()) -> Result<Untyped> {
    let text = call.app.metrics.render(call.db()).await?;
    Ok(Untyped::of("application/openmetrics-text; version=1.0.0; charset=utf-8", text))
}

async fn description(_: Call, _: ()) -> Result<Untyped> {
    Ok(Untyped::of("application/json", format!("{:#}\n", http::document())))
}

async fn entries(
    call: Call,
    (Query(filter), paging): (Query<AuditFilter>, Paging),
) -> Result<Page<AuditEntry>> {
    audit::list(call.db(), &filter, &paging).await
}

/// Streams the log a page at a time. A failure breaks the connection, so that a part never passes for the whole.
pub async fn export_audit(
    call: Call,
    (Query(filter), Query(form)): (Query<AuditFilter>, Query<ExportForm>),
) -> Result<Untyped> {
    let format = form.format.unwrap_or(ExportFormat::Lines);
    call.actor().did(call.db(), "audit.exported", "audit", &filter.q).await?;
    let pages = stream::try_unfold(Some(Paging::largest(None)), move |paging| {
        let (app, filter) = (call.app.clone(), filter.clone());
        async move {
            let Some(paging) = paging else { return Ok::<_, purlin_core::Error>(None) };
            let page = audit::list(&app.db, &filter, &paging).await?;
            let line = |entry: &AuditEntry| match format {
                ExportFormat::Csv => entry.to_csv(),
                ExportFormat::Lines => format!("{}\n", serde_json::json!(entry)),
            };
            let heading =
                if format == ExportFormat::Csv && paging.cursor().is_none() { CSV_HEADING } else { "" };
            let text = format!("{heading}{}", String::from_iter(page.items.iter().map(line)));
            Ok(Some((text, page.next.map(|next| Paging::largest(Some(next))))))
        }
    });
    let content_type =
        if format == ExportFormat::Csv { "text/csv; charset=utf-8" } else { "application/jsonl" };
    Untyped::of(content_type, axum::body::Body::from_stream(pages))
        .with("content-disposition", &format!("attachment; filename=audit.{format}"))
}
