//! Finds a provider's plugin where Pulumi would. Everything here blocks.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use purlin_config::packages::{Package, Source};
use purlin_core::provider::PluginSpec;
use purlin_core::{Context, Result, err, lock};
use purlin_fetch::{Plugin, git, parse_version};
use purlin_launch::{Codebase, Machine};
use purlin_platform::programs;
use semver::Version;

/// Installs a plugin that is missing, and returns its folder.
pub type Download<'a> = &'a dyn Fn(&Plugin) -> Result<PathBuf>;

/// Looks in the project's packages, then on `PATH`, and then in the cache.
#[derive(Clone)]
pub struct Search {
    packages: BTreeMap<String, Package>,
    pub machine: Machine,
    /// Download even what is in the cache.
    reinstall: bool,
    /// By URL, so that a branch is the same commit in a preview and in the update after it.
    checkouts: Arc<Mutex<HashMap<String, Result<PathBuf>>>>,
}

#[derive(Clone)]
pub struct Found {
    /// The executable, or the folder of `source`.
    pub path: PathBuf,
    pub source: Option<Box<Codebase>>,
    /// Known only for a plugin in the cache, which also never changes.
    pub version: Option<Version>,
    /// From the project, for a plugin that makes its package of them.
    pub parameters: Vec<String>,
}

impl Search {
    pub fn new(packages: BTreeMap<String, Package>, machine: Machine) -> Self {
        Self { packages, machine, reinstall: false, checkouts: Arc::default() }
    }

    pub fn distrusting_cache(self, reinstall: bool) -> Self {
        Self { reinstall, ..self }
    }

    /// The packages that are source code, with those that they declare in turn.
    pub fn sources(&self) -> Vec<Result<Codebase>> {
        let mut sources: Vec<Result<Codebase>> = Vec::new();
        let mut waiting = Vec::from_iter(self.packages.values().cloned());
        while let Some(package) = waiting.pop() {
            let codebase = |folder: Result<PathBuf>| Codebase::of_plugin(&folder?, &self.machine);
            match self.folder_of(&package.source).map(codebase) {
                Some(Ok(Some(new))) if sources.iter().flatten().all(|known| known.folder != new.folder) => {
                    waiting.extend(new.project.packages.values().cloned());
                    sources.push(Ok(new));
                }
                Some(Err(error)) => sources.push(Err(error)),
                _ => {}
            }
        }
        sources
    }

    /// A source that cannot be read is reported when its own package is used.
    fn declared(&self, name: &str) -> Option<Package> {
        let in_sources = || {
            self.sources().into_iter().flatten().find_map(|mut source| source.project.packages.remove(name))
        };
        self.packages.get(name).cloned().or_else(in_sources)
    }

    fn folder_of(&self, source: &Source) -> Option<Result<PathBuf>> {
        match source {
            Source::Path(path) => Some(Ok(path.clone())),
            Source::Git(url) => {
                let check_out = || git::checkout_release(url, &self.machine.plugins.git_folder());
                Some(lock(&self.checkouts).entry(url.clone()).or_insert_with(check_out).clone())
            }
            Source::Plugin(_) => None,
        }
    }

    /// Whether only a Pulumi plugin can be meant.
    pub(crate) fn requires_pulumi_plugin(&self, spec: &PluginSpec) -> bool {
        let is_special =
            |package: Package| !matches!(package.source, Source::Plugin(_)) || !package.parameters.is_empty();
        spec.choice.parameters.is_some() || self.declared(&spec.package).is_some_and(is_special)
    }

    /// Whether there is a plugin for the package, in whatever version.
    pub(crate) fn has(&self, package: &str) -> bool {
        self.obtain(&PluginSpec::new(package, Default::default()), None).is_ok()
    }

    pub(crate) fn obtain(&self, spec: &PluginSpec, download: Option<Download<'_>>) -> Result<Found> {
        let declared = self.declared(&spec.package).or_else(|| self.declared(spec.plugin()));
        let name = match &declared {
            Some(Package { source: Source::Plugin(name), .. }) if spec.choice.parameters.is_none() => name,
            _ => spec.plugin(),
        };
        let plugin = Plugin {
            kind: "resource".into(),
            name: name.into(),
            version: None,
            download_url: spec.choice.download_url.clone(),
            checksums: spec.choice.checksums.clone(),
        };
        let mut ambient = self.machine.ambient.iter().map(|folder| folder.join(plugin.executable_name()));
        let found = match declared.as_ref().and_then(|package| self.folder_of(&package.source)) {
            Some(path) => self.at(&path?, &plugin)?,
            None => match ambient.find_map(|path| programs::at(&path)) {
                Some(path) => self.at(&path, &plugin)?,
                None => self.in_cache(plugin, spec.choice.version.as_deref(), download)?,
            },
        };
        Ok(Found { parameters: declared.map(|package| package.parameters).unwrap_or_default(), ..found })
    }

    fn at(&self, path: &Path, plugin: &Plugin) -> Result<Found> {
        let file = plugin.executable_name();
        let found = |path, source| Found { path, source, version: None, parameters: Vec::new() };
        if let Some(executable) = programs::at(&path.join(&file)).or_else(|| programs::at(path)) {
            return Ok(found(executable, None));
        }
        let source = Codebase::of_plugin(path, &self.machine)?.ok_or_else(|| {
            let (name, path) = (&plugin.name, path.display());
            err!("the `{name}` plugin should be in {path}, which has no executable {file} and no PulumiPlugin.yaml")
                .hint("build it there, or correct the path")
        })?;
        Ok(found(source.folder.clone(), Some(Box::new(source))))
    }

    fn in_cache(
        &self,
        mut plugin: Plugin,
        version: Option<&str>,
        download: Option<Download<'_>>,
    ) -> Result<Found> {
        let (cache, name) = (&self.machine.plugins, plugin.name.clone());
        let version = version.map(parse_version).transpose();
        plugin.version = version.with_context(|| format!("cannot look for the `{name}` plugin"))?;
        let folder = match (cache.find(&plugin), download) {
            (folder, Some(download)) if folder.is_none() || self.reinstall => Some(download(&plugin)?),
            (folder, _) => folder,
        };
        let mut installed = cache.list();
        installed.retain(|(other, _)| other.kind == plugin.kind && other.name == name);
        if let Some(folder) = folder {
            let listed = installed.into_iter().find(|(_, path)| *path == folder);
            let version = listed.and_then(|(plugin, _)| plugin.version);
            return Ok(Found { version, ..self.at(&folder, &plugin)? });
        }
        let version = plugin.version.as_ref().map(|version| format!(" {version}")).unwrap_or_default();
        let others =
            Vec::from_iter(installed.into_iter().filter_map(|(plugin, _)| Some(plugin.version?.to_string())));
        let others =
            if others.is_empty() { String::new() } else { format!(", which has only {}", others.join(", ")) };
        let folder = cache.folder.display();
        Err(err!("the plugin {plugin} is missing: it is not on PATH or in {folder}{others}").hint(format!(
            "put it on PATH, or install it with `purlin plugin install resource {name}{version}`"
        )))
    }
}

/// The name becomes part of a path.
pub fn check_package_name(package: &str) -> Result<()> {
    if package.is_empty() || !package.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)) {
        return Err(err!("`{package}` is not a package name").hint("a type looks like `package:module:Name`"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use purlin_core::program::PluginChoice;
    use purlin_fetch::Cache;

    use super::*;

    fn install(folder: &Path) -> PathBuf {
        let path = folder.join(programs::file_name("pulumi-resource-lab"));
        std::fs::create_dir_all(folder).unwrap();
        std::fs::write(&path, "").unwrap();
        purlin_platform::access::publish(&path, true).unwrap();
        path
    }

    fn find(search: &Search, version: Option<&str>) -> Result<PathBuf> {
        let choice = PluginChoice { version: version.map(Into::into), ..PluginChoice::default() };
        search.obtain(&PluginSpec::new("lab", choice), None).map(|found| found.path)
    }

    #[test]
    fn plugins_are_found_in_pulumis_order() {
        let root = tempfile::tempdir().unwrap();
        let cache = root.path().join("plugins");
        let plugins = Cache { folder: cache.clone(), ..Cache::default() };
        let machine = Machine {
            plugin_verbosity: 0,
            debugged: Vec::new(),
            exported: Vec::new(),
            plugins,
            ambient: Vec::new(),
            scratch: PathBuf::new(),
            start_timeout: Default::default(),
        };
        let mut search = Search::new(BTreeMap::new(), machine);
        let [old, new, _] = ["1.9.0", "1.10.0", "2.0.0"]
            .map(|version| install(&cache.join(format!("resource-lab-v{version}"))));
        std::fs::write(cache.join("resource-lab-v2.0.0.partial"), "").unwrap();
        assert_eq!((find(&search, None).unwrap(), find(&search, Some("1.9.0")).unwrap()), (new, old));
        assert!(find(&search, Some("2.0.0")).unwrap_err().to_string().contains("only 1.9.0, 1.10.0"));

        search.machine.ambient = vec![root.path().join("bin")];
        let ambient = install(&search.machine.ambient[0]);
        assert_eq!(find(&search, Some("1.9.0")).unwrap(), ambient);

        let local = install(&root.path().join("local"));
        let source = Source::Path(root.path().join("local"));
        search.packages.insert(
            "lab".into(),
            Package { source, parameters: Vec::new(), choice: PluginChoice::default() },
        );
        assert_eq!(find(&search, None).unwrap(), local);
    }
}
