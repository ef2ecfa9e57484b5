//! What S3 and Azure Blob Storage have in common.

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use jiff::Timestamp;
use object_store::client::HttpError;
use object_store::path::Path;
use object_store::{
    ClientOptions, Error as Failure, ObjectStore, ObjectStoreExt, PutMode, RetryConfig, UpdateVersion,
};
use purlin_core::diagnostic::with_causes;
use purlin_core::{Error, Result};

use super::{CONNECT_TIMEOUT, Condition, REQUEST_TIMEOUT, Reply, Service, Setback};
use crate::{Blob, Listing, Version};

/// What stands before the status in the client's message, which is the only place that has it.
const BEFORE_STATUS: &str = "non-2xx status code: ";

pub struct Bucket(Box<dyn ObjectStore>);

impl Bucket {
    pub fn new(built: object_store::Result<impl ObjectStore>) -> Result<Self> {
        Ok(Self(Box::new(built.map_err(|failure| Error::new(with_causes(&failure)))?)))
    }
}

pub fn client_options(endpoint: &str) -> ClientOptions {
    let is_plain = endpoint.starts_with("http://");
    let options = ClientOptions::new().with_connect_timeout(CONNECT_TIMEOUT).with_timeout(REQUEST_TIMEOUT);
    options.with_allow_http(is_plain)
}

/// Requests are repeated above this, where a lost answer can be told from a refusal.
pub fn no_retries() -> RetryConfig {
    RetryConfig { max_retries: 0, ..RetryConfig::default() }
}

#[async_trait]
impl Service for Bucket {
    async fn get(&self, key: &str) -> Reply<Option<Blob>> {
        let found = match self.0.get(&path(key)?).await {
            Err(failure) if is_missing_key(&failure) => return Ok(None),
            found => found?,
        };
        let meta = found.meta.clone();
        Ok(Some(Blob {
            bytes: found.bytes().await?.into(),
            modified: Timestamp::from_millisecond(meta.last_modified.timestamp_millis()).unwrap_or_default(),
            version: Version { tag: meta.e_tag, generation: meta.version },
        }))
    }

    async fn list(&self, folder: &str) -> Reply<Listing> {
        let folder = path(folder)?;
        let found = self.0.list_with_delimiter(Some(&folder)).await?;
        // A console makes an empty object for the folder itself.
        let name = |path: &Path| path.filename().filter(|_| *path != folder).map(str::to_owned);
        let folders = found.common_prefixes.iter().filter_map(name).collect();
        let mut listing = Listing { folders, ..Listing::default() };
        for object in found.objects {
            if let Some(name) = name(&object.location) {
                listing.add_file(name, object.e_tag);
            }
        }
        Ok(listing)
    }

    async fn put(&self, key: &str, content: Bytes, condition: &Condition) -> Reply<Option<Version>> {
        let mode = match condition.clone() {
            Condition::Always => PutMode::Overwrite,
            Condition::Absent => PutMode::Create,
            Condition::Unchanged(old) => {
                PutMode::Update(UpdateVersion { e_tag: old.tag, version: old.generation })
            }
        };
        let is_conditional = mode != PutMode::Overwrite;
        match self.0.put_opts(&path(key)?, content.into(), mode.into()).await {
            Ok(written) => Ok(Some(Version { tag: written.e_tag, generation: written.version })),
            Err(Failure::AlreadyExists { .. } | Failure::Precondition { .. }) if is_conditional => Ok(None),
            Err(failure) if is_conditional && status(&failure.to_string()) == Some(501) => {
                Err(Setback::Unconditional)
            }
            Err(failure) => Err(failure.into()),
        }
    }

    async fn delete(&self, keys: &[String]) -> Reply<()> {
        let paths = keys.iter().map(|key| path(key)).collect::<Reply<Vec<_>>>()?;
        let mut results = self.0.delete_stream(stream::iter(paths).map(Ok).boxed());
        while let Some(result) = results.next().await {
            match result {
                Err(failure) if !is_missing_key(&failure) => return Err(failure.into()),
                _ => {}
            }
        }
        Ok(())
    }
}

fn path(key: &str) -> Reply<Path> {
    Path::parse(key).map_err(|error| Setback::Lasting(error.to_string()))
}

/// A bucket that does not exist must not pass for an empty one.
fn is_missing_key(failure: &Failure) -> bool {
    matches!(failure, Failure::NotFound { .. })
        && !matches!(element(&failure.to_string(), "Code"), Some("NoSuchBucket" | "ContainerNotFound"))
}

impl From<Failure> for Setback {
    fn from(failure: Failure) -> Self {
        let text = with_causes(&failure);
        let Some(status) = status(&text) else {
            let mut causes =
                std::iter::successors(Some(&failure as &dyn std::error::Error), |&cause| cause.source());
            return match causes.find_map(|cause| cause.downcast_ref::<HttpError>()) {
                Some(broken) => Self::Passing(with_causes(broken)),
                None if text.contains("redirect without LOCATION") => {
                    Self::Lasting("the bucket is in another region: add ?region=REGION to the URL".into())
                }
                None => Self::Lasting(std::error::Error::source(&failure).map_or(text, with_causes)),
            };
        };
        // The rest of the answer may repeat a session token.
        let message = element(&text, "Message").and_then(|message| message.lines().next());
        match element(&text, "Code") {
            Some("RequestTimeout") => Self::answered(408, message),
            Some(code) => Self::answered(status, Some(&format!("{code}: {}", message.unwrap_or_default()))),
            None => Self::answered(status, message),
        }
    }
}

fn status(text: &str) -> Option<u16> {
    text.split_once(BEFORE_STATUS)?.1.get(..3)?.parse().ok()
}

fn element<'a>(xml: &'a str, name: &str) -> Option<&'a str> {
    Some(xml.split_once(&format!("<{name}>"))?.1.split_once('<')?.0)
}
