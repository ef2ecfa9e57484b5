//! An access token for a store's client, which runs for longer than one token lasts.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use object_store::CredentialProvider;
use purlin_core::{Error, Result};
use tokio::sync::Mutex;

/// Metadata services and `az` hand out tokens from a cache, with as little as five minutes left.
const RENEW_AFTER: Duration = Duration::from_secs(120);

pub struct Bearer<C> {
    sign_in: Arc<dyn Fn() -> Result<C> + Send + Sync>,
    latest: Mutex<Option<(Arc<C>, Instant)>>,
}

impl<C> Bearer<C> {
    pub fn new(sign_in: impl Fn() -> Result<C> + Send + Sync + 'static) -> Arc<Self> {
        Arc::new(Self { sign_in: Arc::new(sign_in), latest: Mutex::default() })
    }
}

impl<C> fmt::Debug for Bearer<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Bearer").finish_non_exhaustive()
    }
}

#[async_trait]
impl<C: Send + Sync + 'static> CredentialProvider for Bearer<C> {
    type Credential = C;

    /// If renewing fails, the old token is used further: the service says when it is no longer good.
    async fn get_credential(&self) -> object_store::Result<Arc<C>> {
        let mut latest = self.latest.lock().await;
        if let Some((token, _)) = latest.as_ref().filter(|(_, since)| since.elapsed() < RENEW_AFTER) {
            return Ok(token.clone());
        }
        let sign_in = self.sign_in.clone();
        let fresh = tokio::task::spawn_blocking(move || sign_in()).await;
        let fresh = fresh.unwrap_or_else(|failure| Err(Error::new(failure.to_string()))).map(Arc::new);
        let token = fresh.or_else(|error| latest.take().map(|(token, _)| token).ok_or(error));
        let token = token
            .map_err(|error| object_store::Error::Generic { store: "signing in", source: error.into() })?;
        Ok(latest.insert((token, Instant::now())).0.clone())
    }
}
