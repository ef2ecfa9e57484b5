//! Environments. They are written as files, by the command line.

use crate::access::Role;
use crate::environments::{self, Definition, RevisionSummary, Which};
use crate::http::Access::{Environment, Somewhere};
use crate::http::{Body, Call, Page, Paging, Query, Route};
use crate::refusal::Result;

pub fn routes() -> Vec<Route> {
    let (reader, secret_reader) = (Environment(Role::Read), Environment(Role::ReadSecrets));
    vec![
        Route::new("GET /api/environments", Somewhere(Role::Read), list).summary("List the environments"),
        Route::new("GET /api/environments/{project}/{name}", reader, get)
            .summary("Read a definition, with its secrets masked"),
        Route::new("POST /api/environments/{project}/{name}/secrets", secret_reader, reveal)
            .summary("Read a definition with its secrets. This is logged"),
        Route::new("GET /api/environments/{project}/{name}/revisions", reader, revisions)
            .summary("List the revisions, newest first"),
    ]
}

async fn list(call: Call, paging: Paging) -> Result<Page<RevisionSummary>> {
    environments::list(&call.app, &call.principal, &paging).await
}

async fn get(call: Call, Query(which): Query<Which>) -> Result<Body<Definition>> {
    environments::definition(&call.app, &call.environment()?, which, None).await.map(Body)
}

async fn reveal(call: Call, Query(which): Query<Which>) -> Result<Body<Definition>> {
    environments::definition(&call.app, &call.environment()?, which, Some(&call.principal)).await.map(Body)
}

async fn revisions(call: Call, paging: Paging) -> Result<Page<RevisionSummary>> {
    environments::revisions(&call.app, &call.environment()?, &paging).await
}
