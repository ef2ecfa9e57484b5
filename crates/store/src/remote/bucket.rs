//! What S3, Google Cloud Storage and Azure Blob Storage have in common.

use std::error::Error as _;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use jiff::Timestamp;
use object_store::client::{HttpClient, HttpConnector, HttpError};
use object_store::path::Path;
use object_store::{
    ClientOptions, Error as StoreError, ObjectStore, ObjectStoreExt, PutMode, RetryConfig, UpdateVersion,
};
use purlin_core::diagnostic::with_causes;
use purlin_core::{Error, Result, err};
use purlin_http::{Failure, Redirects};

use super::{Condition, DELETED_AT_ONCE, REQUEST_TIMEOUT, Reply, Service, no_conditional_writes};
use crate::{Blob, Listing, Version};

/// What stands before the status in the client's message, which is the only place that has it.
const BEFORE_STATUS: &str = "non-2xx status code: ";

pub struct Bucket {
    pub store: Box<dyn ObjectStore>,
    pub most_deleted_at_once: usize,
    /// Some servers built on Ceph, such as DigitalOcean's, match an entity tag only without its quotes.
    pub unquotes_tags: AtomicBool,
}

impl Bucket {
    pub fn new(built: object_store::Result<impl ObjectStore>) -> Result<Self> {
        let store = Box::new(built.map_err(|error| Error::new(with_causes(&error)))?);
        Ok(Self { store, most_deleted_at_once: DELETED_AT_ONCE, unquotes_tags: false.into() })
    }
}

/// Has the library use purlin's client.
#[derive(Debug)]
pub struct Connector(reqwest::Client);

impl Connector {
    pub fn to(endpoint: &str) -> Result<Self> {
        Self::trusting(endpoint, &[])
    }

    /// If there are any `authorities`, they take the place of the system's.
    pub fn trusting(endpoint: &str, authorities: &[reqwest::Certificate]) -> Result<Self> {
        let url = purlin_http::address::<&str>("the endpoint", endpoint, [])?;
        let mut client = purlin_http::client(&url, Redirects::SameOrigin).timeout(REQUEST_TIMEOUT);
        if !authorities.is_empty() {
            client = client.tls_certs_only(authorities.to_vec());
        }
        Ok(Self(client.build().map_err(Failure::of_client)?))
    }
}

impl HttpConnector for Connector {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.0.clone()))
    }
}

/// Requests are repeated above this, where a lost answer can be told from a refusal.
pub fn no_retries() -> RetryConfig {
    RetryConfig { max_retries: 0, ..RetryConfig::default() }
}

#[async_trait]
impl Service for Bucket {
    async fn get(&self, key: &str) -> Reply<Option<Blob>> {
        let found = match self.store.get(&path(key)?).await {
            Err(failure) if is_missing_key(&failure) => return Ok(None),
            found => found.map_err(explain)?,
        };
        let meta = found.meta.clone();
        Ok(Some(Blob {
            bytes: found.bytes().await.map_err(explain)?.into(),
            modified: Timestamp::from_millisecond(meta.last_modified.timestamp_millis()).unwrap_or_default(),
            version: Version { tag: meta.e_tag, generation: meta.version },
        }))
    }

    async fn list(&self, folder: &str) -> Reply<Listing> {
        let folder = path(folder)?;
        let found = self.store.list_with_delimiter(Some(&folder)).await.map_err(explain)?;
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
                let unquotes = self.unquotes_tags.load(Ordering::Relaxed);
                let e_tag = old.tag.map(|tag| if unquotes { tag.trim_matches('"').to_owned() } else { tag });
                PutMode::Update(UpdateVersion { e_tag, version: old.generation })
            }
        };
        let is_conditional = mode != PutMode::Overwrite;
        match self.store.put_opts(&path(key)?, content.into(), mode.into()).await {
            Ok(written) => Ok(Some(Version { tag: written.e_tag, generation: written.version })),
            Err(StoreError::AlreadyExists { .. } | StoreError::Precondition { .. }) if is_conditional => {
                Ok(None)
            }
            Err(failure) if is_conditional && status(&failure.to_string()) == Some(501) => {
                Err(no_conditional_writes("the store").into())
            }
            Err(failure) => Err(explain(failure)),
        }
    }

    async fn delete(&self, keys: &[String]) -> Reply<()> {
        let paths = keys.iter().map(|key| path(key)).collect::<Reply<Vec<_>>>()?;
        let mut results = self.store.delete_stream(stream::iter(paths).map(Ok).boxed());
        while let Some(result) = results.next().await {
            match result {
                Err(failure) if !is_missing_key(&failure) => return Err(explain(failure)),
                _ => {}
            }
        }
        Ok(())
    }

    fn most_deleted_at_once(&self) -> usize {
        self.most_deleted_at_once
    }

    fn unquote_tags(&self) {
        self.unquotes_tags.store(true, Ordering::Relaxed);
    }
}

fn path(key: &str) -> Reply<Path> {
    Path::parse(key).map_err(|error| Error::new(error.to_string()).into())
}

/// A bucket that does not exist must not pass for an empty one.
fn is_missing_key(failure: &StoreError) -> bool {
    matches!(failure, StoreError::NotFound { .. })
        && !matches!(element(&failure.to_string(), "Code"), Some("NoSuchBucket" | "ContainerNotFound"))
}

fn explain(failure: StoreError) -> Failure {
    for cause in std::iter::successors(failure.source(), |&cause| cause.source()) {
        if let Some(of_signing_in) = cause.downcast_ref::<Error>() {
            return of_signing_in.clone().into();
        }
        if let Some(broken) = cause.downcast_ref::<HttpError>() {
            return Failure::transient(Error::new(with_causes(broken)));
        }
    }
    let text = with_causes(&failure);
    if text.contains("redirect without LOCATION") {
        return Error::new("the bucket is in another region: add ?region=REGION to the URL").into();
    }
    let Some(status) = status(&text) else {
        return Error::new(failure.source().map_or(text, with_causes)).into();
    };
    // The rest of the answer may repeat a session token.
    let (code, message) =
        (element(&text, "Code"), element(&text, "Message").and_then(|text| text.lines().next()));
    let detail = Vec::from_iter(code.into_iter().chain(message)).join(": ");
    let detail = if detail.is_empty() { detail } else { format!(" ({detail})") };
    let mut failure = Failure::answered(status, err!("the server answered {status}{detail}"));
    // S3 answers 409 when two conditional writes overlap.
    failure.is_transient |= status == 409 || code == Some("RequestTimeout");
    failure
}

fn status(text: &str) -> Option<u16> {
    text.split_once(BEFORE_STATUS)?.1.get(..3)?.parse().ok()
}

fn element<'a>(xml: &'a str, name: &str) -> Option<&'a str> {
    Some(xml.split_once(&format!("<{name}>"))?.1.split_once('<')?.0)
}
