//! Stores across a network, where any request may fail and any answer may be lost.

mod address;
mod azure;
mod bucket;
mod google;
mod postgres;
mod s3;
mod server;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use purlin_cloud::aws::{Account, is_region};
use purlin_cloud::server::Server;
use purlin_core::{Error, ErrorClass, Result, err};
use purlin_http::retry::{Patience, retry};
use purlin_http::{Failure, block_on};
use purlin_platform::Variables;

use self::address::Address;
pub use self::address::without_credentials;
use crate::{Blob, Listing, Version};

/// Generous, since it also covers the upload of a large state.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(120);
/// For a server that is not known to be up, since its address may simply be wrong.
const FIRST_PATIENCE: Duration = Duration::from_secs(2);
const CONCURRENT_REQUESTS: usize = 16;
const DELETED_AT_ONCE: usize = 256;
pub const PROBES: &str = ".purlin/probes";

#[derive(Clone)]
pub enum Condition {
    Always,
    Absent,
    Unchanged(Version),
}

/// One request each, with no retries. Keys are whole.
#[async_trait]
pub trait Service: Send + Sync {
    async fn get(&self, key: &str) -> Reply<Option<Blob>>;
    async fn list(&self, folder: &str) -> Reply<Listing>;
    /// `None` if the condition does not hold.
    async fn put(&self, key: &str, content: Bytes, condition: &Condition) -> Reply<Option<Version>>;
    async fn delete(&self, keys: &[String]) -> Reply<()>;

    fn most_deleted_at_once(&self) -> usize {
        DELETED_AT_ONCE
    }

    /// From now on, sends the entity tag of a condition without its quotes.
    fn unquote_tags(&self) {}
}

pub type Reply<T> = Result<T, Failure>;

#[derive(Clone)]
pub struct Remote(Arc<Link>, Option<Server>);

struct Link {
    service: Box<dyn Service>,
    /// The URL without credentials, options or a last slash.
    label: String,
    /// Goes in front of every key.
    prefix: String,
    patience: Duration,
    is_up: AtomicBool,
    honours_conditions: AtomicBool,
}

impl Remote {
    /// Sends nothing yet. `patience` is how long a request is repeated for while the store is away.
    pub fn open(url: &str, variables: &Variables, patience: Duration) -> Result<Self> {
        let mut address = Address::parse(url).map_err(|error| error.class(ErrorClass::Usage))?;
        let prefix = address.prefix().map_err(|error| error.class(ErrorClass::Usage))?;
        let label = address.label();
        let service: Result<Box<dyn Service>> = match address.url.scheme() {
            "s3" => s3::open(&mut address).map(|bucket| Box::new(bucket) as _),
            "gs" => google::open(&mut address, variables).map(|bucket| Box::new(bucket) as _),
            "azblob" => azure::open(&mut address, variables).map(|bucket| Box::new(bucket) as _),
            "postgres" => postgres::Table::open(&mut address).map(|table| Box::new(table) as _),
            scheme => Err(err!("{scheme}:// backends are not supported").hint(
                "state can be kept at file://, s3://, gs://, azblob://, postgres:// or a server's https://",
            )),
        };
        let service = service.and_then(|service| address.refuse_unknown_options().map(|()| service));
        let service = service.map_err(|error| error.context(&label).class(ErrorClass::Usage))?;
        Ok(Self::over(service, label, prefix, patience))
    }

    /// For reading a bucket that is not a backend, as someone who need not be the user.
    pub fn s3_bucket(bucket: &str, account: &Account) -> Result<Self> {
        let is_name = bucket.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        if !is_name || account.region().is_some_and(|region| !is_region(region)) {
            return Err(Error::new("the name of the bucket or of its region is not valid"));
        }
        let mut address = Address::parse(&format!("s3://{bucket}"))?;
        let service = Box::new(s3::open_as(&mut address, account)?);
        Ok(Self::over(service, address.label(), String::new(), FIRST_PATIENCE))
    }

    pub fn of_server(server: Server, patience: Duration) -> Self {
        let label = format!("{}/api/files", server.url());
        Self(Self::over(Box::new(server.clone()), label, String::new(), patience).0, Some(server))
    }

    pub(crate) fn server(&self) -> Option<&Server> {
        self.1.as_ref()
    }

    pub fn over(service: Box<dyn Service>, label: String, prefix: String, patience: Duration) -> Self {
        let (is_up, honours_conditions) = Default::default();
        Self(Arc::new(Link { service, label, prefix, patience, is_up, honours_conditions }), None)
    }

    pub fn locate(&self, key: &str) -> String {
        self.0.locate(key)
    }

    pub fn get(&self, key: &str) -> Result<Option<Blob>> {
        Ok(self.get_all(&[key.to_owned()])?.pop().flatten())
    }

    pub fn get_all(&self, keys: &[String]) -> Result<Vec<Option<Blob>>> {
        let (link, keys) = (self.0.clone(), keys.to_vec());
        let get = move |key: String| {
            let link = link.clone();
            async move {
                let whole = link.whole(&key);
                link.with_retries("read", &key, || link.service.get(&whole)).await
            }
        };
        block_on(stream::iter(keys).map(get).buffered(CONCURRENT_REQUESTS).try_collect())
    }

    pub fn list(&self, folder: &str) -> Result<Listing> {
        let (link, folder) = (self.0.clone(), folder.to_owned());
        block_on(async move {
            let whole = link.whole(&folder);
            link.with_retries("list", &folder, || link.service.list(&whole)).await
        })
    }

    /// `None` if the condition does not hold. Finding this very content in place counts as having written it.
    pub fn put(&self, key: &str, content: &[u8], condition: Condition) -> Result<Option<Version>> {
        let (link, key, content) = (self.0.clone(), key.to_owned(), Bytes::copy_from_slice(content));
        block_on(async move {
            let whole = link.whole(&key);
            link.with_retries("write", &key, || link.put(&whole, &content, &condition)).await
        })
    }

    pub fn delete_all(&self, keys: &[String]) -> Result<()> {
        let link = self.0.clone();
        // Each request is repeated by itself, or a poor connection would never see them all succeed.
        let groups = Vec::from_iter(keys.chunks(link.service.most_deleted_at_once()).map(<[String]>::to_vec));
        let delete = move |keys: Vec<String>| {
            let link = link.clone();
            async move {
                let whole = Vec::from_iter(keys.iter().map(|key| link.whole(key)));
                link.with_retries("delete", &keys[0], || link.service.delete(&whole)).await
            }
        };
        block_on(stream::iter(groups).map(Ok).try_for_each_concurrent(CONCURRENT_REQUESTS, delete))
    }

    /// The time by the store's own clock, which is the only one that a whole team shares.
    pub fn now(&self) -> Result<Timestamp> {
        let key = probe_key();
        self.put(&key, b"time", Condition::Always)?;
        let written = self.get(&key)?;
        self.delete_all(std::slice::from_ref(&key))?;
        let lost = || err!("{} was written, and then not found", self.locate(&key));
        Ok(written.ok_or_else(lost)?.modified)
    }

    /// Some stores accept a condition and ignore it, so each kind is tried where it must fail.
    pub fn check_conditions(&self) -> Result<()> {
        if self.0.honours_conditions.load(Ordering::Relaxed) {
            return Ok(());
        }
        let key = probe_key();
        let honoured = match self.put(&key, b"first", Condition::Absent)? {
            Some(first) => {
                self.replace_probe(&key, &first)?
                    && self.put(&key, b"stale", Condition::Unchanged(first))?.is_none()
                    && self.put(&key, b"taken", Condition::Absent)?.is_none()
            }
            None => false,
        };
        self.delete_all(&[key])?;
        self.0.honours_conditions.store(honoured, Ordering::Relaxed);
        if honoured { Ok(()) } else { Err(no_conditional_writes(&self.0.label)) }
    }

    /// Nobody else writes a probe, so a refusal means that the store wants the condition in its other spelling.
    fn replace_probe(&self, key: &str, version: &Version) -> Result<bool> {
        let (link, key, condition) = (self.0.clone(), key.to_owned(), Condition::Unchanged(version.clone()));
        block_on(async move {
            let (whole, content) = (link.whole(&key), Bytes::from_static(b"second"));
            let write = || link.service.put(&whole, content.clone(), &condition);
            if link.with_retries("write", &key, write).await?.is_some() {
                return Ok(true);
            }
            // Or else the first try arrived, and only its answer was lost.
            let found = link.with_retries("read", &key, || link.service.get(&whole)).await?;
            if found.is_some_and(|found| found.bytes == content) {
                return Ok(true);
            }
            link.service.unquote_tags();
            Ok(link.with_retries("write", &key, || link.put(&whole, &content, &condition)).await?.is_some())
        })
    }
}

impl Link {
    fn whole(&self, key: &str) -> String {
        format!("{}{key}", self.prefix)
    }

    fn locate(&self, key: &str) -> String {
        format!("{}/{key}", self.label)
    }

    /// A refused write is read back: the cause may be an earlier try that arrived, or a rival's write that failed.
    async fn put(&self, key: &str, content: &Bytes, condition: &Condition) -> Reply<Option<Version>> {
        if let Some(version) = self.service.put(key, content.clone(), condition).await? {
            return Ok(Some(version));
        }
        // Some servers hang up after a refusal, so that starting over would only fail here again.
        let found = match self.service.get(key).await {
            Err(failure) if failure.is_transient => self.service.get(key).await,
            found => found,
        };
        match (found?, condition) {
            (Some(found), _) if found.bytes == *content => Ok(Some(found.version)),
            (Some(found), Condition::Unchanged(version)) if found.version != *version => Ok(None),
            (Some(_), Condition::Absent) | (None, Condition::Unchanged(_)) => Ok(None),
            _ => Err(Failure::transient(Error::new("the store refused a write whose condition holds"))),
        }
    }

    #[tracing::instrument(level = "debug", name = "store", skip_all, fields(request = %verb, key = %key))]
    async fn with_retries<T, F>(&self, verb: &str, key: &str, request: impl FnMut() -> F) -> Result<T>
    where
        F: Future<Output = Reply<T>>,
    {
        let patience = if self.is_up.load(Ordering::Relaxed) { self.patience } else { FIRST_PATIENCE };
        let reply = retry(Patience::For(patience), request).await;
        let is_away = reply.as_ref().is_err_and(|failure| failure.is_transient);
        self.is_up.store(!is_away, Ordering::Relaxed);
        reply.map_err(|failure| {
            let error = failure.error.context(format!("cannot {verb} {}", self.locate(key)));
            if is_away { error.hint("check the backend's address, and that its server is up") } else { error }
        })
    }
}

fn no_conditional_writes(store: &str) -> Error {
    err!("{store} does not honour conditional writes, so two updates could overwrite each other")
        .hint("upgrade the server, or move the stack elsewhere with `purlin stack export` and `stack import`")
}

fn probe_key() -> String {
    format!("{PROBES}/{}", uuid::Uuid::new_v4())
}
