//! Chooses the installed provider that a package runs on.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use purlin_config::purlin_file::ProviderSetting;
use purlin_core::{Context, Error, Result, Site, err};
use semver::Version;

use super::constraint::Constraint;
use super::fingerprint::Fingerprint;
use super::layout::{self, Candidate};
use super::lock::{self, Pin};
use super::{Installed, Lock, Source, archive, platform};
use crate::names::Table;

#[derive(Clone, Default)]
pub struct Search {
    /// The first folder that has a fitting provider is taken, and the highest version in it.
    pub folders: Vec<PathBuf>,
    /// Terraform's own folders. They come last, and count only for a package that the project or the stack asks for.
    pub borrowed: Vec<PathBuf>,
    /// The packages that the command at hand asks for.
    pub asked_for: BTreeSet<String>,
    /// For unpacked archives, and checksums already worked out.
    pub cache: PathBuf,
    /// By package, from `Purlin.yaml`.
    pub settings: BTreeMap<String, ProviderSetting>,
    pub lock: Lock,
}

/// What `Purlin.yaml` and the lock ask of a package.
pub(super) struct Demand<'a> {
    pub source: Option<Source>,
    pub constraint: Option<Constraint>,
    pub pin: Option<&'a Pin>,
}

impl Demand<'_> {
    pub fn allows(&self, pin: &Pin) -> bool {
        self.source.iter().all(|source| source.agrees_with(&pin.source))
            && self.constraint.iter().all(|constraint| constraint.allows(&pin.version))
    }
}

impl Search {
    /// `namespace` is the one that the stack has used, and `version` one that the program names. It blocks.
    pub fn find(
        &self,
        package: &str,
        namespace: Option<&str>,
        version: Option<&str>,
    ) -> Result<Option<Installed>> {
        let demand = self.demand(package)?;
        if let Some(pin) = demand.pin.filter(|pin| !demand.allows(pin)) {
            let (file, Pin { source, version, .. }) = (lock::FILE, pin);
            return Err(err!("{file} pins {source} {version}, which is not what Purlin.yaml asks for")
                .hint("run `purlin plugin install`"));
        }
        let source = demand.pin.map(|pin| &pin.source).or(demand.source.as_ref());
        let name = source.map_or(package, |source| &source.name);
        let fits = |candidate: &Candidate| {
            let is_from_source = candidate.source.iter().all(|found| match source {
                Some(source) => source.agrees_with(found),
                None => namespace.is_none_or(|namespace| namespace == found.namespace),
            });
            let version = candidate.version.as_ref();
            let allows = |constraint: &Constraint| version.is_some_and(|version| constraint.allows(version));
            is_from_source
                && demand.pin.is_none_or(|pin| version == Some(&pin.version))
                && demand.constraint.iter().all(allows)
        };
        // For a package with a table, a program names the version of Pulumi's SDK.
        let named = if Table::covers(package) { None } else { version };
        let preferred = named.and_then(|text| Version::parse(text.trim_start_matches('v')).ok());

        let (mut passed_over, mut mismatch) = (BTreeSet::new(), None);
        for folder in self.folders.iter().chain(&self.borrowed) {
            let (mut fitting, others): (Vec<_>, Vec<_>) =
                layout::candidates(folder, name).into_iter().partition(fits);
            passed_over.extend(others.iter().map(describe));
            refuse_namesakes(package, folder, &fitting)?;
            fitting.sort_by_key(|candidate| {
                let is_release = candidate.version.as_ref().is_some_and(|version| version.pre.is_empty());
                let is_preferred = preferred.is_some() && candidate.version == preferred;
                (is_preferred, is_release, candidate.version.clone(), !candidate.is_packed)
            });
            let Some(best) = fitting.pop() else { continue };
            match self.ready(best, name, demand.pin) {
                Err(error) if demand.pin.is_some() => mismatch = mismatch.or(Some(error)),
                result => return result.map(Some),
            }
        }
        if let Some(error) = mismatch {
            return Err(error);
        }
        if passed_over.is_empty() {
            return Ok(None);
        }
        let source = source.map(Source::to_string).or_else(|| Some(format!("{}/{name}", namespace?)));
        let pinned = demand.pin.map(|pin| pin.version.to_string());
        let version = pinned.or_else(|| demand.constraint.as_ref().map(Constraint::to_string));
        let wanted = source.into_iter().chain(version).collect::<Vec<_>>().join(" ");
        let found = Vec::from_iter(passed_over).join(", ");
        let change = match demand.pin {
            Some(_) => format!("remove `{package}` from {} to take another", lock::FILE),
            None => format!("change `providers.{package}` in Purlin.yaml"),
        };
        Err(err!("no installed terraform-provider-{name} is {wanted}; there is only {found}")
            .hint(format!("run `purlin plugin install`, or {change}")))
    }

    /// For a package that nothing asks a Terraform provider for. What Terraform has left on a machine must not decide.
    pub fn find_unasked(&self, package: &str, version: Option<&str>) -> Result<Option<Installed>> {
        Self { borrowed: Vec::new(), ..self.clone() }.find(package, None, version)
    }

    /// Whether the project has asked for this package's Terraform provider by installing or using it.
    pub fn is_locked(&self, package: &str) -> bool {
        self.lock.pins.contains_key(package) || self.asked_for.contains(package)
    }

    pub(super) fn demand(&self, package: &str) -> Result<Demand<'_>> {
        fn read<T>(written: Option<&(String, Site)>, parse: fn(&str) -> Result<T>) -> Result<Option<T>> {
            written.map(|(text, site)| parse(text).map_err(|error| error.at(site.clone()))).transpose()
        }
        let setting = self.settings.get(package);
        Ok(Demand {
            source: read(setting.and_then(|setting| setting.source.as_ref()), Source::parse)?,
            constraint: read(setting.and_then(|setting| setting.version.as_ref()), Constraint::parse)?,
            pin: self.lock.pins.get(package),
        })
    }

    /// Unpacks a candidate if need be, and holds it to the lock.
    pub(super) fn ready(&self, candidate: Candidate, name: &str, pin: Option<&Pin>) -> Result<Installed> {
        let Candidate { source, version, mut path, is_packed } = candidate;
        let pin = pin.filter(|pin| pin.has_checksums());
        if is_packed {
            let packed = Fingerprint::of(&path)?;
            self.verify(&path, pin.map(|pin| &pin.archives))?;
            let folder = self.cache.join("unpacked").join(packed.sha256(&self.cache)?);
            path = match layout::executable_in(&folder, name) {
                Some(executable) => executable,
                None => archive::unpack(fs_err::File::open(&path)?.into(), name, &folder)
                    .context(path.display())?,
            };
        }
        let executables = pin.map(|pin| &pin.executables);
        self.verify(&path, executables.filter(|known| !is_packed || known.contains_key(&platform())))?;
        let (host, namespace) = source.map_or((None, None), |source| (source.host, Some(source.namespace)));
        Ok(Installed { name: name.to_owned(), host, namespace, version, executable: path })
    }

    fn verify(&self, path: &Path, checksums: Option<&BTreeMap<String, String>>) -> Result<()> {
        let Some(checksums) = checksums else { return Ok(()) };
        let problem = match checksums.get(&platform()) {
            Some(pinned) if *pinned == Fingerprint::of(path)?.sha256(&self.cache)? => return Ok(()),
            Some(_) => format!("{} does not match its checksum in {}", path.display(), lock::FILE),
            None => format!("{} has no checksum of {} for {}", lock::FILE, path.display(), platform()),
        };
        Err(Error::new(problem).hint("run `purlin plugin install` to get the release that the lock pins"))
    }
}

fn describe(candidate: &Candidate) -> String {
    let version = candidate.version.as_ref().map_or("one of unknown version".into(), Version::to_string);
    candidate.source.iter().map(Source::to_string).chain([version]).collect::<Vec<_>>().join(" ")
}

/// Providers of one name from different makers have nothing in common.
fn refuse_namesakes(package: &str, folder: &Path, candidates: &[Candidate]) -> Result<()> {
    let sources = candidates.iter().filter_map(|candidate| candidate.source.as_ref());
    let namespaces: BTreeSet<_> = sources.map(|source| source.namespace.as_str()).collect();
    // OpenTofu publishes its builds of HashiCorp's providers under its own name.
    if namespaces.len() > 1 && namespaces != BTreeSet::from(["hashicorp", "opentofu"]) {
        let makers = Vec::from_iter(namespaces).join(" and ");
        return Err(err!("{} has `{package}` providers from {makers}", folder.display())
            .hint(format!("choose one with `providers.{package}.source` in Purlin.yaml")));
    }
    Ok(())
}
