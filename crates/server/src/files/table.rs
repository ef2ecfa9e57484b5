//! The database as the store, where no other is given.

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use purlin_http::Failure;
use purlin_store::{Blob, Condition, Listing, Reply, Service, Version};

use crate::database::{Db, json, sql};
use crate::keys::random_text;
use crate::refusal::Refusal;
use crate::time::Time;

pub struct FileTable(pub Arc<Db>);

#[async_trait]
impl Service for FileTable {
    async fn get(&self, key: &str) -> Reply<Option<Blob>> {
        let query = sql!("SELECT version, modified, content FROM files WHERE key = ?", key);
        let row = query.one::<(String, Time, Vec<u8>)>(&self.0).await?;
        let Some((version, modified, bytes)) = row else { return Ok(None) };
        Ok(Some(Blob { bytes, modified: modified.timestamp(), version: Version::tagged(version) }))
    }

    async fn list(&self, folder: &str) -> Reply<Listing> {
        let files = sql!("SELECT key, version FROM files WHERE folder = ?", folder);
        let files = files.all::<(String, String)>(&self.0).await?;
        // `0` is the byte after the slash.
        let select = "SELECT DISTINCT folder FROM files WHERE folder > ? AND folder < ?";
        let below = sql!(select, format!("{folder}/"), format!("{folder}0")).texts(&self.0).await?;
        let name = |key: &String| Some(key.get(folder.len() + 1..)?.split('/').next()?.to_owned());
        let folders = BTreeSet::from_iter(below.iter().filter_map(name)).into_iter().collect();
        let mut listing = Listing { folders, ..Listing::default() };
        for (key, version) in files {
            if let Some(name) = name(&key) {
                listing.add_file(name, Some(version));
            }
        }
        Ok(listing)
    }

    async fn put(&self, key: &str, content: Bytes, condition: &Condition) -> Reply<Option<Version>> {
        let version = random_text()?;
        let start = |text: &str| sql!(text, &version, Time::now(), Vec::from(content), key);
        let insert = "INSERT INTO files (version, modified, content, key, folder) VALUES (?, ?, ?, ?, ?) ON CONFLICT (key)";
        let folder = key.rsplit_once('/').unwrap_or_default().0;
        let query = match condition {
            Condition::Absent => start(insert).bind(folder).then("DO NOTHING"),
            Condition::Always => start(insert)
                .bind(folder)
                .then("DO UPDATE SET version = excluded.version, modified = excluded.modified, content = excluded.content"),
            Condition::Unchanged(old) => {
                start("UPDATE files SET version = ?, modified = ?, content = ? WHERE key = ? AND version = ?").bind(old.tag())
            }
        };
        Ok(query.then("RETURNING version").finds(&self.0).await?.then(|| Version::tagged(version)))
    }

    async fn delete(&self, keys: &[String]) -> Reply<()> {
        Ok(sql!("DELETE FROM files WHERE key IN {each ?}", json(&keys)).run(&self.0).await?)
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self::transient(purlin_core::Error::new(refusal.message))
    }
}
