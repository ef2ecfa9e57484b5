//! Finds a provider's plugin where Pulumi would.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use purlin_core::provider::PluginSpec;
use purlin_core::{Error, Result};
use semver::Version;

/// The places to look, in this order.
#[derive(Clone, Debug, Default)]
pub struct Search {
    /// By package, from the project file.
    pub project_paths: BTreeMap<String, PathBuf>,
    /// The folders on `PATH`. A plugin there is used whatever its version.
    pub ambient: Vec<PathBuf>,
    /// `$PULUMI_HOME/plugins`.
    pub cache: PathBuf,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Found {
    pub executable: PathBuf,
    /// Known only for a plugin in the cache, which also never changes.
    pub version: Option<Version>,
}

impl Search {
    pub fn find(&self, spec: &PluginSpec) -> Result<Found> {
        let package = &spec.package;
        let file = format!("pulumi-resource-{package}");
        if let Some(path) = self.project_paths.get(package) {
            let executable = [path.join(&file), path.clone()].into_iter().find(|path| is_executable(path));
            return executable.map(|executable| Found { executable, version: None }).ok_or_else(|| {
                Error::new(format!(
                    "the project puts the `{package}` plugin in {}, which has no executable {file}",
                    path.display()
                ))
                .hint("build it there, or correct the path; plugins that run from source are not supported")
            });
        }
        match self.ambient.iter().map(|folder| folder.join(&file)).find(|path| is_executable(path)) {
            Some(executable) => Ok(Found { executable, version: None }),
            None => self.find_in_cache(spec, &file),
        }
    }

    /// Whether there is a plugin for the package, in whatever version.
    pub fn has(&self, package: &str) -> bool {
        self.project_paths.contains_key(package)
            || self.find(&PluginSpec::new(package, Default::default())).is_ok()
    }

    fn find_in_cache(&self, spec: &PluginSpec, file: &str) -> Result<Found> {
        let parse = |text: &String| {
            Version::parse(text.trim_start_matches('v')).map_err(|_| {
                Error::new(format!("`{text}` is not a version of the `{}` plugin", spec.package))
                    .hint("write all three numbers, as in 1.2.3")
            })
        };
        let wanted = spec.choice.version.as_ref().map(parse).transpose()?;
        let prefix = format!("resource-{}-v", spec.package);
        let mut installed = BTreeMap::new();
        for entry in std::fs::read_dir(&self.cache).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let is_whole = !self.cache.join(format!("{name}.partial")).exists()
                && is_executable(&entry.path().join(file));
            let version = name.strip_prefix(&prefix).and_then(|version| Version::parse(version).ok());
            installed.extend(version.filter(|_| is_whole).map(|version| (version, entry.path().join(file))));
        }
        let chosen = match &wanted {
            Some(version) => installed.get_key_value(version),
            None => installed.last_key_value(),
        };
        if let Some((version, executable)) = chosen {
            return Ok(Found { executable: executable.clone(), version: Some(version.clone()) });
        }
        let version = wanted.map(|version| format!(" {version}")).unwrap_or_default();
        let others: Vec<_> = installed.keys().map(Version::to_string).collect();
        let others =
            if others.is_empty() { String::new() } else { format!(", which has only {}", others.join(", ")) };
        Err(Error::new(format!(
            "the plugin {file}{version} is missing: it is not on PATH or in {}{others}",
            self.cache.display()
        ))
        .hint(format!(
            "put it on PATH, or install it with `pulumi plugin install resource {}{version}`",
            spec.package
        )))
    }
}

/// The name becomes part of a path.
pub fn check_package_name(package: &str) -> Result<()> {
    if package.is_empty() || !package.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)) {
        return Err(Error::new(format!("`{package}` is not a package name"))
            .hint("a type looks like `package:module:Name`"));
    }
    Ok(())
}

fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

#[cfg(test)]
mod tests {
    use purlin_core::program::PluginChoice;

    use super::*;

    fn install(folder: &Path) -> PathBuf {
        let path = folder.join("pulumi-resource-lab");
        std::fs::create_dir_all(folder).unwrap();
        std::fs::write(&path, "").unwrap();
        std::fs::set_permissions(&path, PermissionsExt::from_mode(0o755)).unwrap();
        path
    }

    fn find(search: &Search, version: Option<&str>) -> Result<PathBuf> {
        let choice = PluginChoice { version: version.map(Into::into), download_url: None };
        search.find(&PluginSpec::new("lab", choice)).map(|found| found.executable)
    }

    #[test]
    fn plugins_are_found_in_pulumis_order() {
        let root = tempfile::tempdir().unwrap();
        let mut search = Search { cache: root.path().join("plugins"), ..Search::default() };
        let [old, new, _] = ["1.9.0", "1.10.0", "2.0.0"]
            .map(|version| install(&search.cache.join(format!("resource-lab-v{version}"))));
        std::fs::write(search.cache.join("resource-lab-v2.0.0.partial"), "").unwrap();
        assert_eq!((find(&search, None).unwrap(), find(&search, Some("1.9.0")).unwrap()), (new, old));
        assert!(find(&search, Some("2.0.0")).unwrap_err().to_string().contains("only 1.9.0, 1.10.0"));

        search.ambient = vec![root.path().join("bin")];
        let ambient = install(&search.ambient[0]);
        assert_eq!(find(&search, Some("1.9.0")).unwrap(), ambient);

        let local = install(&root.path().join("local"));
        search.project_paths.insert("lab".into(), root.path().join("local"));
        assert_eq!(find(&search, None).unwrap(), local);
    }
}
