//! Where this machine has its programs and plugins, and the variables that they are started with.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::time::Duration;

use purlin_core::{Diagnostic, Event, Events, Result};
use purlin_fetch::{Cache, Plugin};
use purlin_platform::programs;
use purlin_proto::process::Launch;

#[derive(Clone)]
pub struct Machine {
    /// Pulumi's plugin cache, with purlin's own variables.
    pub plugins: Cache,
    /// Folders whose plugins are used whatever their version, such as those on PATH.
    pub ambient: Vec<PathBuf>,
    /// The folder for compiled programs, which is safe to delete.
    pub scratch: PathBuf,
    /// How long a plugin may take to start and answer its handshake.
    pub start_timeout: Duration,
    /// How much providers are asked to log, as Pulumi's `--verbose` counts it.
    pub plugin_verbosity: u8,
    /// What is to wait for a debugger: `program`, `plugins`, `plugin:NAME` or `all`.
    pub debugged: Vec<String>,
    /// What a stack's environments give to every process, on top of purlin's own variables.
    pub exported: Vec<(OsString, OsString)>,
}

impl Machine {
    pub fn variable(&self, name: &str) -> Option<&OsStr> {
        self.plugins.environment.get(name).map(|value| value.as_os_str()).filter(|value| !value.is_empty())
    }

    pub fn launch(&self, program: impl Into<PathBuf>, dir: impl Into<PathBuf>) -> Launch {
        Launch { env: self.exported.clone(), ..Launch::new(program, dir) }
    }

    pub fn search_path(&self) -> impl Iterator<Item = PathBuf> {
        self.variable("PATH").into_iter().flat_map(std::env::split_paths)
    }

    pub fn find_program(&self, name: impl AsRef<Path>) -> Option<PathBuf> {
        self.search_path().find_map(|folder| programs::at(&folder.join(&name)))
    }

    /// Installs a plugin in the course of a deployment, whose report shows the progress. It blocks.
    pub fn download(&self, plugin: &Plugin, events: &Events) -> Result<PathBuf> {
        let (label, started) = (plugin.to_string(), Once::new());
        let installed = self.plugins.install(plugin, &|done, total| {
            started.call_once(|| events.say(Diagnostic::info(format!("Downloading {label}"))));
            events.send(Event::Download { label: label.clone(), progress: Some((done, total)) });
        });
        events.send(Event::Download { label, progress: None });
        installed
    }
}
