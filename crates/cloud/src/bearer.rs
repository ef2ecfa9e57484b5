//! An access token for a client that runs for longer than one token lasts.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use object_store::CredentialProvider;
use object_store::azure::AzureCredential;
use purlin_core::{Error, Result};
use tokio::sync::Mutex;

/// Metadata services and `az` hand out tokens from a cache, with as little as five minutes left.
const RENEW_AFTER: Duration = Duration::from_secs(120);

pub struct Bearer {
    sign_in: Arc<dyn Fn() -> Result<String> + Send + Sync>,
    latest: Mutex<Option<(String, Instant)>>,
}

impl Bearer {
    pub fn new(sign_in: impl Fn() -> Result<String> + Send + Sync + 'static) -> Self {
        Self { sign_in: Arc::new(sign_in), latest: Mutex::default() }
    }

    /// If renewing fails, the old token is used further: the service says when it is no longer good.
    pub async fn token(&self) -> Result<String> {
        let mut latest = self.latest.lock().await;
        if let Some((token, _)) = latest.as_ref().filter(|(_, since)| since.elapsed() < RENEW_AFTER) {
            return Ok(token.clone());
        }
        let sign_in = self.sign_in.clone();
        let fresh = tokio::task::spawn_blocking(move || sign_in()).await;
        let fresh = fresh.unwrap_or_else(|failure| Err(Error::new(failure.to_string())));
        let token = fresh.or_else(|error| latest.take().map(|(token, _)| token).ok_or(error))?;
        *latest = Some((token.clone(), Instant::now()));
        Ok(token)
    }
}

impl fmt::Debug for Bearer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Bearer").finish_non_exhaustive()
    }
}

#[async_trait]
impl CredentialProvider for Bearer {
    type Credential = AzureCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AzureCredential>> {
        let failure =
            |error| object_store::Error::Generic { store: "Azure", source: with_hint(&error).into() };
        Ok(Arc::new(AzureCredential::BearerToken(self.token().await.map_err(failure)?)))
    }
}

/// For where an error can only go on as text.
pub fn with_hint(error: &Error) -> String {
    let hint = error.diagnostics.first().and_then(|diagnostic| diagnostic.hint.as_ref());
    hint.map_or_else(|| error.to_string(), |hint| format!("{error}: {hint}"))
}
