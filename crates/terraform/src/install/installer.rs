//! `purlin plugin install`: downloads a release, verifies it, and pins it. It blocks.

use std::collections::BTreeSet;
use std::path::PathBuf;

use purlin_core::{Result, err};
use purlin_fetch::Progress;

use super::constraint::Constraint;
use super::fingerprint::Fingerprint;
use super::layout::{self, Candidate};
use super::lock::{self, Pin};
use super::registry::Registry;
use super::search::Demand;
use super::{Installed, Search, Source, archive, platform};

pub struct Installer {
    pub search: Search,
    /// Where providers go, in a mirror's layout.
    pub folder: PathBuf,
    /// For a source that names none.
    pub default_host: String,
    /// Whether to look for a later version than the lock pins.
    pub upgrade: bool,
}

impl Installer {
    /// The packages whose source `Purlin.yaml` or the lock gives.
    pub fn declared(&self) -> BTreeSet<String> {
        let with_source = self.search.settings.iter().filter(|(_, setting)| setting.source.is_some());
        with_source.map(|(package, _)| package).chain(self.search.lock.pins.keys()).cloned().collect()
    }

    /// The package that a source serves, which is its name unless `Purlin.yaml` says otherwise.
    pub fn package_of(&self, source: &Source) -> String {
        let has_it = |package: &String| {
            let demanded = self.search.demand(package).ok().and_then(|demand| demand.source);
            demanded.is_some_and(|demanded| demanded.agrees_with(source))
        };
        self.declared().into_iter().find(has_it).unwrap_or_else(|| source.name.clone())
    }

    /// `source` and `version` are what the command line asks for beyond the project's files.
    pub fn install(
        &mut self,
        package: &str,
        source: Option<Source>,
        version: Option<&str>,
        progress: Progress,
    ) -> Result<Installed> {
        let declared = self.search.demand(package)?;
        let asked = Demand { source, constraint: version.map(Constraint::parse).transpose()?, pin: None };
        let allows = |pin: &Pin| declared.allows(pin) && asked.allows(pin);
        let sources: Vec<_> = asked.source.iter().chain(&declared.source).collect();
        if let [asked, declared] = sources[..]
            && !asked.agrees_with(declared)
        {
            return Err(err!("Purlin.yaml takes `{package}` from {declared}, not from {asked}")
                .hint("change it there"));
        }
        let is_agreed = |pinned: &&Source| sources.iter().all(|demanded| demanded.agrees_with(pinned));
        let pinned_source = declared.pin.map(|pin| &pin.source).filter(is_agreed);
        let candidates = || sources.iter().copied().chain(pinned_source);
        let source = candidates().find(|source| source.host.is_some()).or(candidates().next());
        let source = source.cloned().ok_or_else(|| {
            err!("nothing says where `{package}` comes from")
                .hint(format!("name it, as in hashicorp/{package}"))
        })?;
        // The default host is not pinned, since one person's mirror is not the team's. The checksums hold either way.
        let host = source.host.as_ref().unwrap_or(&self.default_host).to_lowercase();
        Source::parse(&format!("{host}/{}/{}", source.namespace, source.name))?;

        let kept = declared.pin.filter(|pin| !self.upgrade && allows(pin));
        // An update pins what the machine has, which may be cut off from the registry.
        let on_machine =
            |pin: &Pin| self.search.find(package, None, None).ok()?.filter(|_| !pin.has_checksums());
        if let Some(installed) =
            kept.and_then(|pin| self.already_there(pin, &host).or_else(|| on_machine(pin)))
        {
            return Ok(installed);
        }
        let registry = Registry::discover(&host, &source)?;
        let blank = |version| Pin {
            source: source.clone(),
            version,
            archives: Default::default(),
            executables: Default::default(),
        };
        let latest = || {
            let offered = registry.versions()?;
            let is_free = declared.constraint.is_none() && asked.constraint.is_none();
            let pins = offered.iter().cloned().map(blank);
            let fitting = pins.filter(|pin| allows(pin) && (pin.version.pre.is_empty() || !is_free));
            fitting.max_by(|a, b| a.version.cmp(&b.version)).ok_or_else(|| {
                let constraints = asked.constraint.iter().chain(&declared.constraint);
                let wanted: Vec<_> = constraints.map(|constraint| format!(" {constraint}")).collect();
                err!("{source} has no version{} for {}", wanted.join(" and"), platform())
                    .maybe_hint(offered.iter().max().map(|latest| format!("its latest is {latest}")))
            })
        };
        let chosen = kept.cloned().map_or_else(latest, Ok)?;
        // A release that was pinned before must not have changed, even in an upgrade.
        let is_chosen = |pin: &&Pin| pin.source.agrees_with(&chosen.source) && pin.version == chosen.version;
        let pin = declared.pin.filter(is_chosen).cloned();
        let (pin, installed) = self.download(&registry, &host, pin.unwrap_or(chosen), progress)?;
        if self.search.lock.pins.insert(package.to_owned(), pin.clone()) != Some(pin) {
            self.search.lock.save()?;
        }
        Ok(installed)
    }

    fn already_there(&self, pin: &Pin, host: &str) -> Option<Installed> {
        let path = layout::executable_in(&self.home_of(pin, host), &pin.source.name)?;
        let (source, version) = (Some(pin.source.clone()), Some(pin.version.clone()));
        let candidate = Candidate { source, version, path, is_packed: false };
        self.search.ready(candidate, &pin.source.name, Some(pin)).ok()
    }

    /// Also returns the pin with the checksums that are now known.
    fn download(
        &self,
        registry: &Registry,
        host: &str,
        mut pin: Pin,
        progress: Progress,
    ) -> Result<(Pin, Installed)> {
        let release = registry.release(&pin.version)?;
        if pin.archives.is_empty() {
            pin.archives = release.archives.clone();
        }
        if pin.archives.get(&platform()) != Some(&release.checksum) {
            let (file, Pin { source, version, .. }) = (lock::FILE, &pin);
            let error = err!("the registry's {source} {version} does not match its checksum in {file}");
            let hint =
                "nothing was installed; if you trust the changed release, remove its entry from the lock";
            return Err(error.hint(hint));
        }
        let packed = registry.download(&release, &self.folder, progress)?;
        let executable = archive::unpack(packed, &pin.source.name, &self.home_of(&pin, host))?;
        pin.executables.insert(platform(), Fingerprint::of(&executable)?.sha256(&self.search.cache)?);
        let Source { host, name, namespace } = pin.source.clone();
        let installed = Installed {
            name,
            host,
            namespace: Some(namespace),
            version: Some(pin.version.clone()),
            executable,
        };
        Ok((pin, installed))
    }

    fn home_of(&self, Pin { source, version, .. }: &Pin, host: &str) -> PathBuf {
        let provider = self.folder.join(host).join(&source.namespace).join(&source.name);
        provider.join(version.to_string()).join(platform())
    }
}
