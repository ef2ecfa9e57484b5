//! What every request and every background task has at hand.

use std::path::Path;
use std::sync::Arc;

use purlin_environments::Catalog;
use purlin_platform::sandbox::Sandbox;
use purlin_state::Backend;
use purlin_store::{Blob, Remote, Store};
use tokio_util::sync::CancellationToken;

use crate::database::Db;
use crate::deployments::administrators_only::AdministratorsOnly;
use crate::http::{ConsoleToken, Metrics, Throttle};
use crate::keys::MasterKey;
use crate::options::{Log, ServerOptions};
use crate::refusal::{Refusal, Result};
use crate::stacks::survey::Survey;

pub struct App {
    pub db: Arc<Db>,
    pub backend: Backend,
    pub master: MasterKey,
    pub settings: ServerOptions,
    /// Set only under `purlin console`, where others write the backend and nobody signs in.
    pub survey: Option<Survey>,
    /// Under `purlin console`, what a request must show.
    pub console_token: Option<ConsoleToken>,
    /// Set if this server runs deployments, and cannot isolate them.
    pub administrators_only: Option<AdministratorsOnly>,
    pub metrics: Metrics,
    pub throttle: Throttle,
    pub log: Log,
    pub stopping: CancellationToken,
}

impl App {
    pub fn new(db: Arc<Db>, backend: Backend, master: MasterKey, settings: ServerOptions, log: Log) -> Self {
        let (metrics, throttle) = (Metrics::default(), Throttle::new(settings.rate));
        Self {
            db,
            backend,
            master,
            settings,
            survey: None,
            console_token: None,
            administrators_only: None,
            metrics,
            throttle,
            log,
            stopping: CancellationToken::new(),
        }
    }

    pub fn is_local(&self) -> bool {
        self.survey.is_some()
    }

    /// Runs `work` on a thread of its own, because the backend's functions block.
    pub async fn with_backend<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Backend) -> purlin_core::Result<T> + Send + 'static,
    ) -> Result<T> {
        let backend = self.backend.clone();
        blocking(move || Ok(work(&backend)?)).await
    }

    pub async fn with_files<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Remote) -> purlin_core::Result<T> + Send + 'static,
    ) -> Result<T> {
        self.with_backend(|backend| match backend.store() {
            Store::Remote(remote) => work(remote),
            Store::Folder(_) => Err(purlin_core::Error::new("a folder cannot be served")),
        })
        .await
    }

    pub async fn with_catalog<T: Send + 'static>(
        &self,
        work: impl FnOnce(Catalog) -> purlin_core::Result<T> + Send + 'static,
    ) -> Result<T> {
        self.with_backend(move |backend| work(Catalog::new(backend.store().clone()))).await
    }

    pub async fn file(&self, key: &str) -> Result<Option<Blob>> {
        let key = key.to_owned();
        self.with_files(move |files| files.get(&key)).await
    }

    /// Logs the failure of work that nobody waits for.
    pub fn report(&self, what: &str, result: Result<()>) {
        if let Err(refusal) = result {
            (self.log)(&format!("{what} failed: {}", refusal.message));
        }
    }
}

pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Refusal::fault)?
}

/// For work on files that a user has made. Where there is a sandbox, no link among them can lead it out of `folder`.
pub async fn within_folder<T: Send + 'static>(
    folder: &Path,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let sandbox = Sandbox { write: vec![folder.to_owned()], ..Sandbox::default() };
    blocking(move || sandbox.run(work)?).await
}
