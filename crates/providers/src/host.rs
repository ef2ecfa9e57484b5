//! The engine's `Host` on this machine.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use purlin_core::provider::{Host, PluginSpec, Provider};
use purlin_core::schema::Schema;
use purlin_core::{Error, Events, Properties, Result, lock};
use purlin_proto::engine_service;
use purlin_proto::process::Launch;
use purlin_proto::transport::Server;
use tokio::sync::OnceCell;

use crate::builtin::{self, Builtin};
use crate::plugin::Plugin;
use crate::pulumi::{self, PulumiPackage};
use crate::{SchemaCache, Search, Stacks, assets};

#[derive(Clone)]
pub struct HostOptions {
    pub project_dir: PathBuf,
    /// Where plugins run, and what the paths of assets start from.
    pub program_dir: PathBuf,
    pub search: Search,
    /// By package: plugins that are part of a language's SDK, or why one cannot be started.
    pub sdk_plugins: HashMap<String, Result<Launch>>,
    /// How long a plugin may take to start and answer its handshake.
    pub start_timeout: Duration,
    /// purlin's own variables.
    pub environment: HashMap<String, OsString>,
    pub schemas: Arc<SchemaCache>,
    pub stacks: Arc<dyn Stacks>,
}

/// Serves one deployment.
pub struct LocalHost {
    options: HostOptions,
    events: Events,
    log_server: OnceCell<Server>,
    started: Mutex<Vec<Arc<Plugin>>>,
    /// Started only for a schema, and so still good for a provider.
    unconfigured: Mutex<HashMap<PluginSpec, Arc<Plugin>>>,
}

impl LocalHost {
    pub fn new(options: HostOptions, events: Events) -> Self {
        Self {
            options,
            events,
            log_server: OnceCell::new(),
            started: Mutex::default(),
            unconfigured: Mutex::default(),
        }
    }

    /// Ends every plugin, once its last words have been passed on.
    pub async fn shut_down(&self) {
        let started = std::mem::take(&mut *lock(&self.started));
        for plugin in started {
            plugin.shut_down().await;
        }
    }

    async fn start(&self, spec: &PluginSpec) -> Result<Arc<Plugin>> {
        let mut launch = match self.options.sdk_plugins.get(&spec.package) {
            Some(launch) => launch.clone()?,
            None => Launch::new(self.options.search.find(spec)?.executable, &self.options.program_dir),
        };
        for (source, target) in &spec.env_var_mappings {
            launch
                .env
                .extend(self.options.environment.get(source).map(|value| (target.into(), value.clone())));
        }
        let server = self.log_server.get_or_try_init(|| engine_service::serve(self.events.clone())).await?;
        let plugin = Arc::new(
            Plugin::start(&spec.package, launch, &server.address, self.options.start_timeout, &self.events)
                .await?,
        );
        lock(&self.started).push(plugin.clone());
        Ok(plugin)
    }
}

#[async_trait]
impl Host for LocalHost {
    async fn launch(&self, spec: &PluginSpec) -> Result<Arc<dyn Provider>> {
        let spare = lock(&self.unconfigured).remove(spec);
        Ok(match (spec.package.as_str(), spare) {
            (pulumi::PACKAGE, _) => {
                Arc::new(PulumiPackage::new(self.options.stacks.clone(), self.events.clone()))
            }
            (builtin::PACKAGE, _) => Arc::new(Builtin::new(&self.options)),
            (_, Some(spare)) => spare,
            (_, None) => self.start(spec).await?,
        })
    }

    async fn schema(&self, spec: &PluginSpec) -> Result<Option<Arc<Schema>>> {
        let fetch = async {
            let plugin = self.start(spec).await?;
            lock(&self.unconfigured).insert(spec.clone(), plugin.clone());
            plugin.schema().await
        };
        match spec.package.as_str() {
            pulumi::PACKAGE => Ok(Some(Arc::new(Schema::parse(pulumi::SCHEMA)?))),
            builtin::PACKAGE => Ok(Some(builtin::schema()?)),
            package if self.options.sdk_plugins.contains_key(package) => Ok(None),
            _ => self.options.schemas.get(&self.options.search.find(spec)?, fetch).await,
        }
    }

    async fn hash_assets(&self, properties: &mut Properties) -> Result<()> {
        if !properties.values().any(|value| value.any(&assets::lacks_hash)) {
            return Ok(());
        }
        let (mut owned, folder) = (std::mem::take(properties), self.options.program_dir.clone());
        let hashing =
            tokio::task::spawn_blocking(move || assets::hash_all(&mut owned, &folder).map(|()| owned));
        *properties = hashing.await.map_err(|error| Error::new(format!("cannot hash assets: {error}")))??;
        Ok(())
    }
}
