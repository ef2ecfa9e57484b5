//! `https://HOST`: the files of a purlin server, which decides who may read and write each.

use std::collections::BTreeMap;

use async_trait::async_trait;
use bytes::Bytes;
use purlin_cloud::server::{Answer, MODIFIED_HEADER, Server, VERSION_HEADER, exchange, with_json};
use purlin_core::Error;
use purlin_http::Failure;
use reqwest::{Method, RequestBuilder};
use serde::Deserialize;
use serde_json::json;

use super::{Condition, Reply, Service};
use crate::{Blob, Listing, Version};

const NOT_FOUND: u16 = 404;
const PRECONDITION_FAILED: u16 = 412;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    files: Vec<String>,
    folders: Vec<String>,
    #[serde(default)]
    revisions: BTreeMap<String, String>,
    partial: bool,
    next: Option<String>,
}

#[derive(Deserialize)]
struct Written {
    version: String,
}

#[async_trait]
impl Service for Server {
    async fn get(&self, key: &str) -> Reply<Option<Blob>> {
        let request = self.request(Method::GET, &format!("files/{key}"), &[]);
        let Some(answer) = ask(request, NOT_FOUND).await? else { return Ok(None) };
        let modified = answer.header(MODIFIED_HEADER).and_then(|text| text.parse().ok());
        let version = answer.header(VERSION_HEADER).and_then(Version::decode);
        let (modified, version) = modified.zip(version).ok_or_else(without_version)?;
        Ok(Some(Blob { bytes: answer.body, modified, version }))
    }

    async fn list(&self, folder: &str) -> Reply<Listing> {
        let (mut listing, mut after) = (Listing::default(), Some(String::new()));
        while let Some(cursor) = after.take() {
            let request = self.request(Method::GET, &format!("folders/{folder}"), &[("after", &cursor)]);
            let page: Page = exchange(request).await?.json()?;
            listing.files.extend(page.files);
            listing.folders.extend(page.folders);
            listing.revisions.extend(page.revisions);
            (listing.is_partial, after) = (page.partial, page.next);
        }
        Ok(listing)
    }

    async fn put(&self, key: &str, content: Bytes, condition: &Condition) -> Reply<Option<Version>> {
        let condition = match condition {
            Condition::Always => None,
            Condition::Absent => Some(("ifAbsent", "true".to_owned())),
            Condition::Unchanged(version) => Some(("ifVersion", version.encode())),
        };
        let query = Vec::from_iter(condition.iter().map(|(name, value)| (*name, value.as_str())));
        let request = self.request(Method::PUT, &format!("files/{key}"), &query).body(content);
        let Some(answer) = ask(request, PRECONDITION_FAILED).await? else { return Ok(None) };
        let Written { version } = answer.json()?;
        Version::decode(&version).map(Some).ok_or_else(without_version)
    }

    async fn delete(&self, keys: &[String]) -> Reply<()> {
        let request = with_json(self.request(Method::POST, "file-deletions", &[]), &json!({ "keys": keys }));
        exchange(request?).await.map(drop)
    }
}

/// `None` for the status that means "no".
async fn ask(request: RequestBuilder, no: u16) -> Reply<Option<Answer>> {
    match exchange(request).await {
        Err(failure) if failure.status == Some(no) => Ok(None),
        answer => answer.map(Some),
    }
}

fn without_version() -> Failure {
    let hint = "a proxy must pass on the purlin-* headers";
    Error::new("the server's answer names no version").hint(hint).into()
}
