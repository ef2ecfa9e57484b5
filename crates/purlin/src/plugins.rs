//! Where this machine keeps plugins, Pulumi's and Terraform's.

use std::path::PathBuf;
use std::time::Duration;

use purlin_config::{Project, Settings};
use purlin_core::{Error, ErrorClass, Result};
use purlin_languages::Machine;
use purlin_providers::Search;
use purlin_terraform::Lock;

use crate::commands::plugin;
use crate::context::Context;
use crate::{credentials, environment};

const DEFAULT_START_TIMEOUT: Duration = Duration::from_secs(30);

impl Context {
    pub fn machine(&self) -> Result<Machine> {
        let mut ambient = Vec::new();
        if !self.environment.flag(environment::IGNORE_AMBIENT_PLUGINS) {
            ambient.extend(self.folders_in("PATH"));
        }
        // Pulumi also takes the plugins that came in the same folder as itself.
        ambient.extend(std::env::current_exe().ok().and_then(|program| Some(program.parent()?.to_owned())));
        let parse_timeout = |text: &str| {
            let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
            seconds.ok_or_else(|| {
                Error::new(format!("{} must be a number of seconds", environment::PLUGIN_START_TIMEOUT))
                    .class(ErrorClass::Usage)
            })
        };
        Ok(Machine {
            plugins: plugin::cache(self),
            ambient,
            exported: self.exported.iter().map(|(name, value)| (name.into(), value.clone())).collect(),
            scratch: self.home.join("purlin/builds"),
            start_timeout: self
                .environment
                .text(environment::PLUGIN_START_TIMEOUT)
                .map_or(Ok(DEFAULT_START_TIMEOUT), parse_timeout)?,
        })
    }

    pub fn pulumi_search(&self, project: Option<&Project>) -> Result<Search> {
        Ok(Search::new(project.map(|project| project.packages.clone()).unwrap_or_default(), self.machine()?))
    }

    pub fn terraform_search(&self, project: Option<&Project>) -> Result<purlin_terraform::Search> {
        let root = project.map(Project::root);
        let mut folders: Vec<_> = self.folders_in(environment::PLUGIN_PATH).collect();
        folders.push(self.terraform_providers());
        folders.extend(root.map(|root| root.join(".terraform/providers")));
        folders.extend(self.terraforms_own_folders());
        Ok(purlin_terraform::Search {
            folders,
            cache: self.home.join("purlin/cache"),
            settings: Settings::find(root.unwrap_or(&self.cwd))?.providers,
            lock: root.map(Lock::load).transpose()?.unwrap_or_default(),
        })
    }

    /// Where `purlin plugin install` puts them.
    pub fn terraform_providers(&self) -> PathBuf {
        self.home.join("purlin/providers")
    }

    fn terraforms_own_folders(&self) -> Vec<PathBuf> {
        let variable = |name| self.environment.path(name).map(|path| self.cwd.join(path));
        let mut folders = Vec::from_iter(variable(environment::TF_PLUGIN_CACHE_DIR));
        let Ok(home) = credentials::user_home() else { return folders };
        let settings = variable(environment::TF_CLI_CONFIG_FILE)
            .map_or_else(|| vec![home.join(".tofurc"), home.join(".terraformrc")], |file| vec![file]);
        let texts = settings.into_iter().filter_map(|file| std::fs::read_to_string(file).ok());
        folders.extend(texts.filter_map(|text| cache_setting(&text, &home.to_string_lossy())));
        folders.extend(["plugins", "plugin-cache"].map(|name| home.join(".terraform.d").join(name)));
        let data = variable("XDG_DATA_HOME").unwrap_or_else(|| home.join(".local/share"));
        folders.extend(["opentofu/plugins", "terraform/plugins"].map(|name| data.join(name)));
        folders
    }

    fn folders_in(&self, variable: &str) -> impl Iterator<Item = PathBuf> {
        let list = self.environment.0.get(variable).filter(|list| !list.is_empty());
        list.into_iter().flat_map(std::env::split_paths).map(|folder| self.cwd.join(folder))
    }
}

/// `plugin_cache_dir` in Terraform's own settings.
fn cache_setting(text: &str, home: &str) -> Option<PathBuf> {
    let value = text
        .lines()
        .find_map(|line| line.trim().strip_prefix("plugin_cache_dir")?.trim_start().strip_prefix('='))?;
    Some(value.split('"').nth(1)?.replace("${HOME}", home).replace("$HOME", home).into())
}
