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
use purlin_terraform::Runner;
use tokio::sync::OnceCell;

use crate::builtin::{self, Builtin};
use crate::choice::{self, Choice};
use crate::discovery::Found;
use crate::plugin::Plugin;
use crate::pulumi::{self, PulumiPackage};
use crate::{Makers, SchemaCache, Search, Stacks, assets};

#[derive(Clone)]
pub struct HostOptions {
    pub project_dir: PathBuf,
    /// Where plugins run, and what the paths of assets start from.
    pub program_dir: PathBuf,
    pub search: Search,
    pub terraform: purlin_terraform::Search,
    pub makers: Makers,
    /// By package: plugins that are part of a language's SDK, or why one cannot be started.
    pub sdk_plugins: HashMap<String, Result<Launch>>,
    /// How long a plugin may take to start and answer its handshake.
    pub start_timeout: Duration,
    /// purlin's own variables.
    pub environment: HashMap<String, OsString>,
    pub schemas: Arc<SchemaCache>,
    /// `None` outside a deployment.
    pub stacks: Option<Arc<dyn Stacks>>,
}

/// Serves one deployment.
pub struct LocalHost {
    options: HostOptions,
    events: Events,
    choices: Mutex<HashMap<PluginSpec, Arc<OnceCell<Result<Choice>>>>>,
    terraform: Arc<Runner>,
    log_server: OnceCell<Server>,
    started: Mutex<Vec<Arc<Plugin>>>,
    /// Started only for a schema, and so still good for a provider.
    unconfigured: Mutex<HashMap<PluginSpec, Arc<Plugin>>>,
}

impl LocalHost {
    pub fn new(options: HostOptions, events: Events) -> Self {
        let folder = options.program_dir.clone();
        let for_terraform = purlin_terraform::Options {
            program_dir: folder.clone(),
            cache: options.terraform.cache.clone(),
            start_timeout: options.start_timeout,
            environment: options.environment.clone(),
            write_asset: Arc::new(move |asset, file| assets::write_file(asset, &folder, file)),
        };
        Self {
            terraform: Runner::new(for_terraform, events.clone()),
            options,
            events,
            choices: Mutex::default(),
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
        self.terraform.shut_down().await;
    }

    async fn choose(&self, spec: &PluginSpec) -> Result<Choice> {
        let once = lock(&self.choices).entry(spec.clone()).or_default().clone();
        let choose = || async {
            let (spec, HostOptions { makers, search, terraform, .. }) = (spec.clone(), self.options.clone());
            let choosing =
                tokio::task::spawn_blocking(move || choice::choose(&spec, &makers, &search, &terraform));
            choosing.await.map_err(|error| Error::new(format!("cannot look for plugins: {error}")))?
        };
        once.get_or_init(choose).await.clone()
    }

    fn launch_of(&self, found: &Found) -> Launch {
        Launch::new(&found.executable, &self.options.program_dir)
    }

    async fn start(&self, spec: &PluginSpec, mut launch: Launch) -> Result<Arc<Plugin>> {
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
                let stacks = self.options.stacks.clone().ok_or_else(|| Error::new("no backend is open"))?;
                Arc::new(PulumiPackage::new(stacks, self.events.clone()))
            }
            (builtin::PACKAGE, _) => Arc::new(Builtin::new(&self.options)),
            (_, Some(spare)) => spare,
            (package, None) if let Some(launch) = self.options.sdk_plugins.get(package) => {
                self.start(spec, launch.clone()?).await?
            }
            (_, None) => match self.choose(spec).await? {
                Choice::Pulumi(found) => self.start(spec, self.launch_of(&found)).await?,
                Choice::Terraform(installed) => {
                    let notice = self.options.makers.notice_other_source(&spec.package, &installed);
                    notice.into_iter().for_each(|notice| self.events.say(notice));
                    self.terraform.provider(spec, &installed).await?
                }
            },
        })
    }

    async fn schema(&self, spec: &PluginSpec) -> Result<Option<Arc<Schema>>> {
        let fetch = async |launch| {
            let plugin = self.start(spec, launch).await?;
            lock(&self.unconfigured).insert(spec.clone(), plugin.clone());
            plugin.schema().await
        };
        match spec.package.as_str() {
            pulumi::PACKAGE => Ok(Some(Arc::new(Schema::parse(pulumi::SCHEMA)?))),
            builtin::PACKAGE => Ok(Some(builtin::schema()?)),
            package if self.options.sdk_plugins.contains_key(package) => Ok(None),
            _ => match self.choose(spec).await? {
                Choice::Pulumi(found) => {
                    self.options.schemas.get(&found, fetch(self.launch_of(&found))).await
                }
                Choice::Terraform(installed) => {
                    Ok(Some(Arc::new(self.terraform.schema(spec, &installed).await?)))
                }
            },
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
