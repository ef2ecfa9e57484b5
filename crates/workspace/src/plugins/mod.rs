//! Where this machine keeps plugins, Pulumi's and Terraform's.

pub mod install;
pub mod inventory;
pub mod run;
pub mod terraform;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use purlin_config::{Project, PurlinFile};
use purlin_core::{ErrorClass, Events, Result, err};
use purlin_fetch::Cache;
use purlin_languages::Machine;
use purlin_providers::{HostOptions, LocalHost, RecordedPlugins, SchemaCache, Search};
use purlin_terraform::Lock;

use crate::scratch::Exported;
use crate::variables::PLUGIN_START_TIMEOUT;
use crate::{Variables, variables};

const DEFAULT_START_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Plugins {
    pub(crate) variables: Variables,
    /// Those of the variables that come from a stack's environments.
    pub(crate) exported: Exported,
    /// Where relative paths in the variables start from.
    pub(crate) folder: PathBuf,
    pub(crate) home: PathBuf,
    pub(crate) user_home: Option<PathBuf>,
    pub(crate) executable: Option<PathBuf>,
    pub(crate) verbosity: u8,
    pub(crate) debugged: Vec<String>,
}

impl Plugins {
    /// Adds variables for programs and plugins. The backend and the keys go on with the user's own.
    pub fn exporting(&self, exported: Exported) -> Self {
        let mut variables = self.variables.clone();
        variables.0.extend(exported.clone());
        Self { variables, exported, ..self.clone() }
    }

    pub fn cache(&self) -> Cache {
        Cache { folder: self.home.join("plugins"), environment: self.variables.0.clone() }
    }

    /// For a host that serves no stack, which is enough to read schemas.
    pub fn host_options(&self, project: Option<&Project>) -> Result<HostOptions> {
        let packages = project.map(|project| project.packages.clone()).unwrap_or_default();
        Ok(HostOptions {
            project_dir: self.folder.clone(),
            program_dir: self.folder.clone(),
            search: Search::new(packages, self.machine()?),
            terraform: self.terraform_search(project)?,
            recorded_plugins: RecordedPlugins::default(),
            write_times: Arc::default(),
            setup: None,
            schemas: Arc::new(SchemaCache::new(self.home.join("purlin/schemas"))),
            identity: PurlinFile::find(project.map_or(self.folder.as_path(), Project::root))?.identity,
            memo: Arc::default(),
            standbys: Default::default(),
            stacks: None,
        })
    }

    /// A host that serves no stack and reports nothing.
    pub(crate) fn quiet_host(&self, project: Option<&Project>) -> Result<Arc<LocalHost>> {
        Ok(LocalHost::new(self.host_options(project)?, Events::new(drop)))
    }

    pub fn machine(&self) -> Result<Machine> {
        let mut ambient = Vec::new();
        if !self.variables.is_on(variables::IGNORE_AMBIENT_PLUGINS) {
            ambient.extend(self.folders_in("PATH"));
        }
        // Pulumi also takes the plugins that came in the same folder as itself.
        ambient.extend(self.executable.as_ref().and_then(|program| Some(program.parent()?.to_owned())));
        let parse_timeout = |text: &str| {
            let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
            seconds.ok_or_else(|| {
                err!("{PLUGIN_START_TIMEOUT} must be a number of seconds").class(ErrorClass::Usage)
            })
        };
        let timeout = self.variables.text(PLUGIN_START_TIMEOUT).map(parse_timeout).transpose()?;
        Ok(Machine {
            plugins: self.cache(),
            ambient,
            plugin_verbosity: self.verbosity,
            debugged: self.debugged.clone(),
            exported: self.exported.iter().map(|(name, value)| (name.into(), value.clone())).collect(),
            scratch: self.home.join("purlin/builds"),
            start_timeout: timeout.unwrap_or(DEFAULT_START_TIMEOUT),
        })
    }

    pub fn terraform_search(&self, project: Option<&Project>) -> Result<purlin_terraform::Search> {
        let root = project.map(Project::root);
        let mut folders: Vec<_> = self.folders_in(variables::PLUGIN_PATH).collect();
        folders.push(self.terraform_providers());
        let in_project = root.map(|root| root.join(".terraform/providers"));
        Ok(purlin_terraform::Search {
            folders,
            borrowed: in_project.into_iter().chain(self.terraforms_own_folders()).collect(),
            asked_for: Default::default(),
            cache: self.home.join("purlin/cache"),
            settings: PurlinFile::find(root.unwrap_or(&self.folder))?.providers,
            lock: root.map(Lock::load).transpose()?.unwrap_or_default(),
        })
    }

    /// Where `purlin plugin install` puts them.
    pub fn terraform_providers(&self) -> PathBuf {
        self.home.join("purlin/providers")
    }

    fn terraforms_own_folders(&self) -> Vec<PathBuf> {
        let variable = |name| self.variables.path(name).map(|path| self.folder.join(path));
        let mut folders = Vec::from_iter(variable(variables::TF_PLUGIN_CACHE_DIR));
        let Some(home) = &self.user_home else { return folders };
        let settings = variable(variables::TF_CLI_CONFIG_FILE)
            .map_or_else(|| vec![home.join(".tofurc"), home.join(".terraformrc")], |file| vec![file]);
        let texts = settings.into_iter().filter_map(|file| std::fs::read_to_string(file).ok());
        folders.extend(texts.filter_map(|text| cache_setting(&text, &home.to_string_lossy())));
        folders.extend(["plugins", "plugin-cache"].map(|name| home.join(".terraform.d").join(name)));
        let data = variable("XDG_DATA_HOME").unwrap_or_else(|| home.join(".local/share"));
        folders.extend(["opentofu/plugins", "terraform/plugins"].map(|name| data.join(name)));
        folders
    }

    fn folders_in(&self, variable: &str) -> impl Iterator<Item = PathBuf> {
        let list = self.variables.0.get(variable).filter(|list| !list.is_empty());
        list.into_iter().flat_map(std::env::split_paths).map(|folder| self.folder.join(folder))
    }
}

/// `plugin_cache_dir` in Terraform's CLI configuration.
fn cache_setting(text: &str, home: &str) -> Option<PathBuf> {
    let rests = text.lines().filter_map(|line| line.trim().strip_prefix("plugin_cache_dir"));
    let value = rests.map(str::trim_start).find_map(|rest| rest.strip_prefix('='))?;
    Some(value.split('"').nth(1)?.replace("${HOME}", home).replace("$HOME", home).into())
}

/// The kind that purlin adds to Pulumi's.
pub const TERRAFORM: &str = "terraform";
