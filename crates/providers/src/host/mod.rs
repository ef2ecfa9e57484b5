//! The engine's `Host` on this machine.

mod starting;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};
use std::time::SystemTime;

use async_trait::async_trait;
use futures_util::future::join_all;
use purlin_core::identity::{Facts, Location};
use purlin_core::program::PluginChoice;
use purlin_core::provider::{Host, PluginKind, PluginSpec, Provider, Seed};
use purlin_core::schema::Schema;
use purlin_core::{Diagnostic, Error, Events, Properties, Record, Result, err, lock};
use purlin_launch::{Codebase, Setup, is_dynamic_package};
use purlin_proto::standby::Standbys;
use purlin_terraform::{Lock, Runner};
use purlin_yaml::Components;
use tokio::sync::OnceCell;

use crate::builtin::{self, Builtin};
use crate::choice::{self, Choice};
use crate::discovery::{Download, Found};
use crate::identity::{self, Identifier};
use crate::plugin::{Callbacks, Origin, Plugin};
use crate::pulumi::{self, PulumiPackage};
use crate::schemas::describes_something;
use crate::{RecordedPlugins, SchemaCache, Search, Stacks, assets};

/// `NAME:PORT,...`: plugins that the user has started, under a debugger.
const DEBUG_PROVIDERS: &str = "PULUMI_DEBUG_PROVIDERS";

#[derive(Clone)]
pub struct HostOptions {
    pub project_dir: PathBuf,
    /// Where plugins run, and what the paths of assets start from.
    pub program_dir: PathBuf,
    pub search: Search,
    pub terraform: purlin_terraform::Search,
    pub recorded_plugins: RecordedPlugins,
    pub write_times: Arc<builtin::WriteTimes>,
    /// `None` away from a program.
    pub setup: Option<Setup>,
    pub schemas: Arc<SchemaCache>,
    /// What `Purlin.yaml` says of the identity of types.
    pub identity: purlin_config::identity::Declarations,
    /// Shared by a preview and its update.
    pub memo: Arc<purlin_terraform::Memo>,
    pub standbys: Standbys,
    /// `None` outside a deployment.
    pub stacks: Option<Arc<dyn Stacks>>,
}

#[derive(PartialEq)]
pub struct FoundPlugin {
    pub package: String,
    pub kind: PluginKind,
    pub version: Option<String>,
    /// Its executable, or the folder of its source.
    pub path: PathBuf,
}

/// Serves one deployment.
pub struct LocalHost {
    this: Weak<Self>,
    options: HostOptions,
    events: Events,
    choices: Mutex<HashMap<PluginSpec, Arc<OnceCell<Result<Choice>>>>>,
    identifier: Arc<Identifier>,
    terraform: Arc<Runner>,
    callbacks: OnceCell<Arc<Callbacks>>,
    started: Mutex<Vec<Arc<Plugin>>>,
    /// Started only for a schema, and so still good for a provider.
    unconfigured: Mutex<HashMap<PluginSpec, Arc<Plugin>>>,
}

impl LocalHost {
    pub fn new(options: HostOptions, events: Events) -> Arc<Self> {
        let (folder, machine) = (options.program_dir.clone(), &options.search.machine);
        let identifier = Arc::new(Identifier::new(&options));
        let for_terraform = purlin_terraform::Options {
            program_dir: folder.clone(),
            cache: options.terraform.cache.clone(),
            start_timeout: machine.start_timeout,
            verbosity: machine.plugin_verbosity,
            environment: machine.plugins.environment.clone(),
            exported: machine.exported.clone(),
            memo: options.memo.clone(),
            standbys: options.standbys.clone(),
            identify: {
                let identifier = identifier.clone();
                Arc::new(move |record| identifier.identify(record))
            },
            write_asset: Arc::new(move |asset, file| assets::write_file(asset, &folder, file)),
        };
        Arc::new_cyclic(|this| Self {
            this: this.clone(),
            identifier,
            terraform: Runner::new(for_terraform, events.clone()),
            options,
            events,
            choices: Mutex::default(),
            callbacks: OnceCell::new(),
            started: Mutex::default(),
            unconfigured: Mutex::default(),
        })
    }

    /// Ends every plugin, once its last words have been passed on.
    pub async fn shut_down(&self) {
        self.end_plugins(false).await;
    }

    /// For a run that has been abandoned, whose plugins may hang.
    pub async fn kill(&self) {
        self.end_plugins(true).await;
    }

    async fn end_plugins(&self, at_once: bool) {
        let started = std::mem::take(&mut *lock(&self.started));
        join_all(started.iter().map(|plugin| plugin.shut_down(at_once))).await;
        self.terraform.shut_down().await;
    }

    /// The plugins that have been looked for and found so far.
    pub fn found(&self) -> Vec<FoundPlugin> {
        let describe = |(spec, once): (&PluginSpec, &Arc<OnceCell<Result<Choice>>>)| {
            let (kind, version, path) = match once.get()?.clone().ok()? {
                Choice::Pulumi(found) => (PluginKind::Pulumi, found.version, found.path),
                Choice::Terraform(installed) => {
                    (PluginKind::Terraform, installed.version, installed.executable)
                }
            };
            let version = version.map(|version| version.to_string());
            Some(FoundPlugin { package: spec.package.clone(), kind, version, path })
        };
        let mut found = Vec::from_iter(lock(&self.choices).iter().filter_map(describe));
        found.sort_by(|a, b| (&a.package, &a.path).cmp(&(&b.package, &b.path)));
        found.dedup();
        found
    }

    /// Records in the project's lock what has been chosen for the packages that are wanted and not yet in it.
    pub fn pin(&self, project_dir: &Path, is_wanted: impl Fn(&str) -> bool) -> Result<()> {
        let (mut pins, mut has_changed) = (Lock::load(project_dir)?, false);
        for (spec, once) in lock(&self.choices).iter().filter(|(spec, _)| is_wanted(&spec.package)) {
            if let Some(Ok(choice)) = once.get().filter(|_| !pins.has(&spec.package)) {
                has_changed |= choice.pin(spec, &mut pins);
            }
        }
        if has_changed { pins.save() } else { Ok(()) }
    }

    /// A plugin's schema as it publishes it. `None` if no plugin of Pulumi's serves the package.
    pub async fn schema_text(&self, spec: &PluginSpec) -> Result<Option<String>> {
        if crate::is_built_in(&spec.package) {
            return Ok(None);
        }
        let Serving::Process(found) = self.server_of(spec).await? else { return Ok(None) };
        self.start_found(spec, &found).await?.schema(None).await
    }

    /// Whether a package is source code that the project names, and so as good as part of the program.
    pub async fn is_source(&self, spec: &PluginSpec) -> bool {
        if crate::is_built_in(&spec.package) || is_dynamic_package(&spec.package) {
            return false;
        }
        let server = self.server_of(spec).await;
        matches!(server, Ok(Serving::Yaml(_) | Serving::Process(Found { source: Some(_), .. })))
    }

    async fn choose(&self, spec: &PluginSpec) -> Result<Choice> {
        let once = lock(&self.choices).entry(spec.clone()).or_default().clone();
        once.get_or_init(|| self.look_for(spec, true)).await.clone()
    }

    async fn look_for(&self, spec: &PluginSpec, may_download: bool) -> Result<Choice> {
        let (spec, events) = (spec.clone(), self.events.clone());
        let HostOptions { recorded_plugins, search, terraform, .. } = self.options.clone();
        let choosing = tokio::task::spawn_blocking(move || {
            let download = |plugin: &purlin_fetch::Plugin| search.machine.download(plugin, &events);
            let may_download = may_download && search.machine.plugins.may_download();
            let download = may_download.then_some::<Download<'_>>(&download);
            choice::choose(&spec, &recorded_plugins, &search, &terraform, download)
        });
        choosing.await.map_err(|error| err!("cannot look for plugins: {error}"))?
    }

    /// Decides what serves a package that is not built in.
    async fn server_of(&self, spec: &PluginSpec) -> Result<Serving> {
        let debugged = self.options.search.machine.variable(DEBUG_PROVIDERS).and_then(|list| list.to_str());
        let mut pairs =
            debugged.unwrap_or_default().split(',').filter_map(|pair| pair.trim().split_once(':'));
        if let Some((_, port)) = pairs.find(|(name, _)| *name == spec.plugin()) {
            let malformed = |_| err!("`{port}` in {DEBUG_PROVIDERS} is not a port").hint("write NAME:PORT");
            return Ok(Serving::Debugged(port.parse().map_err(malformed)?));
        }
        if let Some(Setup { codebase, .. }) = &self.options.setup
            && codebase.project.name == spec.package
            && codebase.project.has_components()
        {
            return self.components(codebase);
        }
        match self.choose(spec).await? {
            Choice::Pulumi(Found { source: Some(source), .. }) if source.is_yaml() => {
                self.components(&source)
            }
            Choice::Pulumi(found) => Ok(Serving::Process(found)),
            Choice::Terraform(installed) => Ok(Serving::Terraform(installed)),
        }
    }

    fn components(&self, source: &Codebase) -> Result<Serving> {
        let host = self.this.upgrade().ok_or_else(|| Error::new("the deployment has ended"))?;
        Ok(Serving::Yaml(Arc::new(Components::new(source.clone(), host, self.events.clone()))))
    }
}

enum Serving {
    Debugged(u16),
    Process(Found),
    Yaml(Arc<Components>),
    Terraform(purlin_terraform::Installed),
}

#[async_trait]
impl Host for LocalHost {
    fn identify(&self, record: &Record) -> Facts {
        match record.type_token.package() {
            builtin::PACKAGE => builtin::identify(&self.options, record),
            _ => identity::join_built_in_files(&self.options, record, self.identifier.identify(record)),
        }
    }

    fn locate(&self, provider: &Record) -> Location {
        identity::locate(provider)
    }

    fn new_id(&self) -> String {
        uuid::Uuid::new_v4().to_string()
    }

    fn now(&self) -> SystemTime {
        SystemTime::now()
    }

    fn seed(&self) -> Result<Seed> {
        let mut seed = Seed::default();
        getrandom::fill(&mut seed).map_err(|error| err!("no random numbers: {error}"))?;
        Ok(seed)
    }

    async fn launch(&self, spec: &PluginSpec) -> Result<Arc<dyn Provider>> {
        let spare = lock(&self.unconfigured).remove(spec);
        Ok(match (spec.package.as_str(), spare) {
            (pulumi::PACKAGE, _) => {
                let stacks = self.options.stacks.clone().ok_or_else(|| Error::new("no backend is open"))?;
                Arc::new(PulumiPackage::new(stacks, self.events.clone()))
            }
            (builtin::PACKAGE, _) => Arc::new(Builtin::new(&self.options, self.events.clone())),
            (_, Some(spare)) => spare,
            (package, None)
                if let Some(setup) = &self.options.setup
                    && let Some(launch) = setup.dynamic_provider(package).await =>
            {
                let (launch, home) = (self.completed(spec, launch?), self.options.program_dir.clone());
                self.start(spec, Origin::Started { launch, home }, &[]).await?
            }
            (_, None) => match self.server_of(spec).await? {
                Serving::Debugged(port) => self.start(spec, Origin::Running(port), &[]).await?,
                Serving::Process(found) => self.start_found(spec, &found).await?,
                Serving::Yaml(components) => components,
                Serving::Terraform(installed) => {
                    let notice = self.options.recorded_plugins.notice_other_source(&spec.package, &installed);
                    if let Some(notice) = notice {
                        self.events.say(notice);
                    }
                    self.terraform.provider(spec, &installed).await?
                }
            },
        })
    }

    async fn schema(&self, spec: &PluginSpec) -> Result<Option<Arc<Schema>>> {
        let keep_and_ask = async |plugin: Arc<Plugin>| {
            lock(&self.unconfigured).insert(spec.clone(), plugin.clone());
            plugin.schema(spec.choice.extension.as_ref()).await
        };
        match spec.package.as_str() {
            pulumi::PACKAGE => Ok(Some(Arc::new(Schema::parse(pulumi::SCHEMA)?))),
            builtin::PACKAGE => Ok(Some(builtin::schema()?)),
            package if is_dynamic_package(package) => Ok(None),
            package => match self.server_of(spec).await? {
                Serving::Debugged(port) => {
                    let text = keep_and_ask(self.start(spec, Origin::Running(port), &[]).await?).await?;
                    let schema = text.map(|text| Schema::parse(&text)).transpose()?;
                    Ok(schema.filter(describes_something).map(Arc::new))
                }
                Serving::Process(found) => {
                    let fetch = async { keep_and_ask(self.start_found(spec, &found).await?).await };
                    self.options.schemas.get(spec, &found, fetch).await
                }
                Serving::Yaml(components) => Ok(Some(Arc::new(components.schema(package).await?))),
                Serving::Terraform(installed) => {
                    Ok(Some(Arc::new(self.terraform.schema(spec, &installed).await?)))
                }
            },
        }
    }

    async fn required(&self, package: &str) -> PluginChoice {
        match &self.options.setup {
            Some(setup) if !crate::is_built_in(package) && !is_dynamic_package(package) => {
                setup.required_plugin(package, &self.events).await
            }
            _ => PluginChoice::default(),
        }
    }

    async fn hash_assets(&self, properties: &mut Properties) -> Result<()> {
        if !properties.values().any(|value| value.any(&assets::lacks_hash)) {
            return Ok(());
        }
        let (mut owned, folder) = (std::mem::take(properties), self.options.program_dir.clone());
        let hashing = move || assets::hash_all(&mut owned, &folder).map(|links| (owned, links));
        let links;
        (*properties, links) = crate::blocking(hashing).await?;
        for link in links {
            let message = format!(
                "{} is a link to a folder, so an archive leaves it out, as in Pulumi",
                link.display()
            );
            let hint = "to pack it, give it to an AssetArchive as a FileArchive of its own, or copy the folder there";
            self.events.say(Diagnostic::warning(message).hint(hint));
        }
        Ok(())
    }
}
