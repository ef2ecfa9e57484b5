//! The Terraform providers of one deployment: their packages and their processes.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use purlin_core::identity::Facts;
use purlin_core::provider::{PluginSpec, Provider};
use purlin_core::schema::Schema;
use purlin_core::{Events, Record, Result, err, lock};
use purlin_proto::process::Launch;
use purlin_proto::standby::Standbys;
use purlin_proto::terraform::Empty;
use tokio::sync::OnceCell;
use tokio::task::JoinSet;

use crate::catalog::Catalog;
use crate::describe;
use crate::install::Installed;
use crate::install::fingerprint::Fingerprint;
use crate::memo::Memo;
use crate::package::Package;
use crate::plugin::{Call, Plugin};
use crate::provider::{Adapter, WriteAsset};

/// The levels that the providers' SDKs know.
const LOG_LEVELS: [&str; 5] = ["trace", "debug", "info", "warn", "error"];
/// How many times as long as a start a provider may take over its schema.
const SCHEMA_PATIENCE: u32 = 4;

/// What is known of the object behind a record.
pub type Identify = Arc<dyn Fn(&Record) -> Facts + Send + Sync>;

#[derive(Clone)]
pub struct Options {
    /// Where providers run.
    pub program_dir: PathBuf,
    /// Where schemas are kept.
    pub cache: PathBuf,
    pub start_timeout: Duration,
    /// From `--logflow`. `TF_LOG` comes first.
    pub verbosity: u8,
    pub environment: HashMap<String, OsString>,
    /// The variables of `environment` that a provider would not inherit.
    pub exported: Vec<(OsString, OsString)>,
    pub write_asset: WriteAsset,
    pub identify: Identify,
    pub memo: Arc<Memo>,
    pub standbys: Standbys,
}

pub struct Runner {
    options: Options,
    events: Events,
    packages: Mutex<HashMap<(String, PathBuf), Once<Package>>>,
    started: Mutex<Vec<Arc<Plugin>>>,
    /// Started only for a schema, and so still good for a provider. By executable.
    unconfigured: Mutex<HashMap<PathBuf, Arc<Plugin>>>,
}

type Variables = BTreeMap<String, OsString>;
type Once<T> = Arc<OnceCell<Result<Arc<T>>>>;

impl Runner {
    pub fn new(options: Options, events: Events) -> Arc<Self> {
        Arc::new(Self {
            options,
            events,
            packages: Mutex::default(),
            started: Mutex::default(),
            unconfigured: Mutex::default(),
        })
    }

    pub async fn schema(&self, spec: &PluginSpec, installed: &Installed) -> Result<Schema> {
        Ok(describe::schema(&self.package(&spec.package, installed).await?))
    }

    /// The process starts when the provider is configured.
    pub async fn provider(
        self: &Arc<Self>,
        spec: &PluginSpec,
        installed: &Installed,
    ) -> Result<Arc<dyn Provider>> {
        let package = self.package(&spec.package, installed).await?;
        let variables = self.variables_of(spec);
        let starter =
            Starter { runner: self.clone(), package: package.clone(), variables, plugin: OnceCell::new() };
        let adapter = Adapter::new(package, starter, self.options.write_asset.clone(), self.events.clone());
        if let Some(version) = &spec.choice.version {
            adapter.warn_of_other_version(version);
        }
        Ok(Arc::new(adapter))
    }

    /// Starts a process that a provider is likely to need.
    pub fn anticipate(&self, spec: &PluginSpec, installed: &Installed) -> Result<()> {
        let standby = &self.options.standbys.current;
        let launch = Plugin::command(self.command(installed, &self.variables_of(spec)).0, standby)?;
        if !standby.has(&launch) {
            standby.start(launch, Launch::spawn_plugin);
        }
        Ok(())
    }

    fn variables_of(&self, spec: &PluginSpec) -> Variables {
        let value_for = |(source, target): (&String, &String)| {
            Some((target.clone(), self.options.environment.get(source)?.clone()))
        };
        spec.env_var_mappings.iter().filter_map(value_for).collect()
    }

    pub async fn shut_down(&self) {
        lock(&self.unconfigured).clear();
        let started = std::mem::take(&mut *lock(&self.started));
        let endings: JoinSet<_> =
            started.into_iter().map(|plugin| async move { plugin.shut_down().await }).collect();
        endings.join_all().await;
    }

    pub(crate) async fn package(&self, name: &str, installed: &Installed) -> Result<Arc<Package>> {
        let once =
            lock(&self.packages).entry((name.to_owned(), installed.executable.clone())).or_default().clone();
        let load = || async {
            let binary = Fingerprint::of(&installed.executable)?;
            let catalog = match Catalog::open(&self.options.cache, &binary) {
                Some(catalog) => catalog,
                None => {
                    let plugin = self.start(installed, &Variables::new()).await?;
                    let fetching = Catalog::fetch(&plugin, &self.options.cache, &binary);
                    let catalog = self.in_time(installed, fetching).await?;
                    lock(&self.unconfigured).insert(installed.executable.clone(), plugin);
                    catalog
                }
            };
            Package::new(name, installed.clone(), catalog).map(Arc::new)
        };
        once.get_or_init(load).await.clone()
    }

    async fn in_time<T>(
        &self,
        installed: &Installed,
        schema_call: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let limit = self.options.start_timeout.saturating_mul(SCHEMA_PATIENCE);
        tokio::time::timeout(limit, schema_call).await.unwrap_or_else(|_| {
            Err(err!("{} did not send its schema within {} s", installed.label(), limit.as_secs_f64())
                .hint("if it is only slow, raise PURLIN_PLUGIN_START_TIMEOUT; otherwise reinstall it"))
        })
    }

    async fn start(&self, installed: &Installed, variables: &Variables) -> Result<Arc<Plugin>> {
        let ((launch, shows_log), label) = (self.command(installed, variables), installed.label());
        let (Standbys { current, next }, timeout) = (&self.options.standbys, self.options.start_timeout);
        let plugin =
            Arc::new(Plugin::start(&label, launch.clone(), current, shows_log, timeout, &self.events).await?);
        lock(&self.started).push(plugin.clone());
        if let Some(next) = next {
            next.start(Plugin::command(launch, next)?, Launch::spawn_plugin);
        }
        Ok(plugin)
    }

    /// Also says whether the provider's log is to be shown.
    fn command(&self, installed: &Installed, variables: &Variables) -> (Launch, bool) {
        let environment = &self.options.environment;
        let level_in = |name: &str| {
            Some(environment.get(name)?.to_str()?.to_lowercase())
                .filter(|level| !["", "off"].contains(&level.as_str()))
        };
        let from_flag = match self.options.verbosity {
            0 => None,
            1..=3 => Some("info".to_owned()),
            4..=8 => Some("debug".to_owned()),
            _ => Some("trace".to_owned()),
        };
        let general = level_in("TF_LOG_PROVIDER").or_else(|| level_in("TF_LOG")).or(from_flag);
        // As in Terraform, any other word asks for everything.
        let level = general.as_deref().map(|level| if LOG_LEVELS.contains(&level) { level } else { "trace" });
        let level = level.unwrap_or("off");
        let provider_logger = format!("TF_LOG_PROVIDER_{}", installed.name.to_uppercase().replace('-', "_"));
        let loggers = ["TF_LOG_SDK", "TF_LOG_SDK_PROTO", provider_logger.as_str()];
        let shows_log = general.is_some() || loggers.iter().any(|name| level_in(name).is_some());

        let mut launch = Launch::new(&installed.executable, &self.options.program_dir);
        launch.env.clone_from(&self.options.exported);
        let unset = loggers.iter().filter(|name| level_in(name).is_none());
        launch.env.extend(unset.map(|name| (name.into(), level.into())));
        launch.env.extend(variables.iter().map(|(name, value)| (name.into(), value.clone())));
        (launch, shows_log)
    }
}

/// The process behind one provider.
pub struct Starter {
    runner: Arc<Runner>,
    package: Arc<Package>,
    /// What this provider has in its environment beyond purlin's.
    variables: Variables,
    plugin: OnceCell<Arc<Plugin>>,
}

impl Starter {
    pub async fn plugin(&self) -> Result<&Arc<Plugin>> {
        let start = || async {
            let installed = &self.package.installed;
            if self.variables.is_empty()
                && let Some(spare) = lock(&self.runner.unconfigured).remove(&installed.executable)
            {
                return Ok(spare);
            }
            let plugin = self.runner.start(installed, &self.variables).await?;
            if !self.package.catalog.index.schema_call_optional {
                let asking = async { Ok(plugin.call::<_, Empty>(Call::Schema, Empty {}).await?) };
                self.runner.in_time(installed, asking).await?;
            }
            Ok(plugin)
        };
        self.plugin.get_or_try_init(start).await
    }

    pub fn identify(&self, record: &Record) -> Facts {
        (self.runner.options.identify)(record)
    }

    pub fn memo(&self) -> &Memo {
        &self.runner.options.memo
    }

    pub fn running(&self) -> Option<&Arc<Plugin>> {
        self.plugin.get()
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        let value = self.variables.get(name).or_else(|| self.runner.options.environment.get(name))?;
        value.to_str().filter(|text| !text.is_empty())
    }
}
