//! What the command line needs of a backend: files, and keys.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use purlin_cloud::server::{MODIFIED_HEADER, VERSION_HEADER};
use purlin_store::{Condition, Version};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::access::Role;
use crate::files::{self, MAX_FILE};
use crate::http::Access::{Somewhere, Stack};
use crate::http::{Body, Call, Query, Raw, Route, Untyped};
use crate::keys::WrappedKey;
use crate::refusal::{Refusal, Result};
use crate::stacks::unseen::{self, Unseen};

const NAMES_AT_ONCE: usize = 10_000;

pub fn routes() -> Vec<Route> {
    let reader = Somewhere(Role::Read);
    vec![
        Route::new("GET /api/files/{*key}", reader, read)
            .summary("Read a file. Its version and time are in purlin-* headers"),
        Route::new("PUT /api/files/{*key}", reader, write)
            .summary("Write a file. 412 if the condition fails")
            .taking(|_| MAX_FILE),
        Route::new("POST /api/file-deletions", reader, delete).summary("Delete up to 1000 files"),
        Route::new("GET /api/folders/{*key}", reader, list).summary("List a folder"),
        Route::new("GET /api/stacks/{project}/{name}/unseen", Stack(Role::Read), unseen)
            .summary("Tell what a stack has to do with the stacks that the caller may not read"),
        Route::new("POST /api/keys/wrap", Somewhere(Role::Deploy), wrap)
            .summary("Wrap a new key for a stack or an environment"),
        Route::new("POST /api/keys/unwrap", reader, unwrap)
            .summary("Open a key, with readSecrets on what it guards. This is logged"),
    ]
}

#[derive(Default, Deserialize, IntoParams)]
#[serde(default, rename_all = "camelCase")]
struct Conditions {
    if_absent: bool,
    if_version: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Written {
    version: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Deletion {
    keys: Vec<String>,
}

#[derive(Default, Deserialize, IntoParams)]
#[serde(default)]
struct FolderCursor {
    /// The `next` of the last page.
    after: String,
}

#[derive(Serialize, ToSchema)]
struct FolderPage {
    files: Vec<String>,
    /// All of them, on the first page.
    folders: Vec<String>,
    /// By file, a text that changes whenever its content does.
    revisions: BTreeMap<String, String>,
    /// Stacks that the caller may not read are left out.
    partial: bool,
    next: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct PlainKey {
    /// 32 bytes in base64.
    key: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct EncryptedKey {
    encrypted_key: String,
}

async fn read(call: Call, _: ()) -> Result<Untyped> {
    let blob = files::read(&call.app, &call.principal, call.parameter("key")).await?;
    Untyped::of("application/octet-stream", blob.bytes)
        .with(VERSION_HEADER, &blob.version.encode())?
        .with(MODIFIED_HEADER, &blob.modified.to_string())
}

async fn write(
    call: Call,
    (Query(conditions), Raw(content)): (Query<Conditions>, Raw),
) -> Result<Body<Written>> {
    let condition = match (conditions.if_absent, conditions.if_version.as_deref().map(Version::decode)) {
        (false, None) => Condition::Always,
        (true, None) => Condition::Absent,
        (false, Some(Some(version))) => Condition::Unchanged(version),
        _ => return Err(Refusal::invalid("give `ifAbsent`, or the version from a read as `ifVersion`")),
    };
    let version = files::write(&call.app, &call.principal, call.parameter("key"), content, condition).await?;
    Ok(Body(Written { version: version.encode() }))
}

async fn delete(call: Call, Body(deletion): Body<Deletion>) -> Result<()> {
    files::delete(&call.app, &call.principal, deletion.keys).await
}

async fn list(call: Call, Query(FolderCursor { after }): Query<FolderCursor>) -> Result<Body<FolderPage>> {
    let mut listing = files::list(&call.app, &call.principal, call.parameter("key")).await?;
    let files = Vec::from_iter(listing.files.into_iter().filter(|name| *name > after).take(NAMES_AT_ONCE));
    let next = files.get(NAMES_AT_ONCE - 1).cloned();
    let folders = if after.is_empty() { listing.folders } else { Vec::new() };
    let revisions = files.iter().filter_map(|name| listing.revisions.remove_entry(name)).collect();
    Ok(Body(FolderPage { files, folders, revisions, partial: listing.is_partial, next }))
}

async fn unseen(call: Call, _: ()) -> Result<Body<Unseen>> {
    unseen::of(&call.app, &call.principal, &call.stack()?).await.map(Body)
}

async fn wrap(call: Call, Body(plain): Body<PlainKey>) -> Result<Body<EncryptedKey>> {
    let key = BASE64_STANDARD.decode(plain.key).ok().and_then(|bytes| bytes.try_into().ok());
    let key = key.ok_or_else(|| Refusal::invalid("a key is 32 bytes in base64"))?;
    let wrapped = WrappedKey::wrap(&call.app, &call.principal, &key).await?;
    Ok(Body(EncryptedKey { encrypted_key: wrapped.to_text() }))
}

async fn unwrap(call: Call, Body(given): Body<EncryptedKey>) -> Result<Body<PlainKey>> {
    let wrapped = WrappedKey::parse(&given.encrypted_key)
        .ok_or_else(|| Refusal::invalid("the key is not in base64"))?;
    let key = wrapped.unwrap(&call.app, &call.principal, "its key").await?;
    Ok(Body(PlainKey { key: BASE64_STANDARD.encode(key) }))
}
