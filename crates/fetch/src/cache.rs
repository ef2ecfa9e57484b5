//! Pulumi's plugin cache: a folder `KIND-NAME-vVERSION` for each plugin.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::Seek;
use std::path::{Path, PathBuf};

use purlin_core::{Context, Error, Result, err};
use purlin_platform::{access, programs};
use semver::Version;

use crate::checksum::Checksum;
use crate::source::Sources;
use crate::staging::Staging;
use crate::{Plugin, Progress, git, local, platform, tarball};

const NO_AUTOMATIC_INSTALLS: &str = "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION";
/// Pulumi unpacks in place, and marks the folder with this until it is done.
const PARTIAL: &str = "partial";

#[derive(Clone, Default)]
pub struct Cache {
    /// `$PULUMI_HOME/plugins`.
    pub folder: PathBuf,
    pub environment: HashMap<String, OsString>,
}

impl Cache {
    /// Returns the plugin's folder. Without a version, that is the newest one here, or else the latest release.
    pub fn install(&self, plugin: &Plugin, progress: Progress) -> Result<PathBuf> {
        self.find(plugin).map_or_else(|| self.download(plugin, false, progress), Ok)
    }

    /// What is there stays until its replacement is whole.
    pub fn reinstall(&self, plugin: &Plugin, progress: Progress) -> Result<PathBuf> {
        self.download(plugin, true, progress)
    }

    /// Takes an archive, the executable itself, or a folder's files, in place of what is there.
    pub fn install_file(&self, plugin: &Plugin, path: &Path) -> Result<PathBuf> {
        plugin.check()?;
        let version =
            plugin.version.as_ref().ok_or_else(|| Error::new("a plugin from a file needs a version"))?;
        let folder = self.folder.join(plugin.folder_name(version));
        place(plugin, &Staging::lock(&folder)?, &folder, |fresh| local::copy(plugin, path, fresh))
            .with_context(|| format!("cannot install {plugin} from {}", path.display()))?;
        Ok(folder)
    }

    /// Whether a missing plugin may be installed without being asked for.
    pub fn may_download(&self) -> bool {
        let disabled = self.variable(NO_AUTOMATIC_INSTALLS).unwrap_or_default();
        disabled != "1" && !disabled.eq_ignore_ascii_case("true")
    }

    pub fn latest_version(&self, plugin: &Plugin) -> Result<Version> {
        plugin.check()?;
        Sources::of(plugin, self)?.latest_version()
    }

    /// The folder of that version, or of the newest if none is asked for.
    pub fn find(&self, plugin: &Plugin) -> Option<PathBuf> {
        let fits = |other: &Plugin| {
            (&other.kind, &other.name) == (&plugin.kind, &plugin.name)
                && (plugin.version.is_none() || plugin.version == other.version)
        };
        self.list().into_iter().rfind(|(other, _)| fits(other)).map(|(_, folder)| folder)
    }

    /// The whole plugins and their folders, by name and then from old to new.
    pub fn list(&self) -> Vec<(Plugin, PathBuf)> {
        let entries = std::fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let mut found: Vec<_> = entries
            .filter_map(|entry| Some((Plugin::from_folder_name(entry.file_name().to_str()?)?, entry.path())))
            .filter(|(_, folder)| is_whole(folder))
            .collect();
        found.sort_by_key(|(plugin, _)| (plugin.name.clone(), plugin.kind.clone(), plugin.version.clone()));
        found
    }

    /// Takes a folder that `list` gave. Its lock file stays, since another run may be waiting on it.
    pub fn remove(&self, folder: &Path) -> Result<()> {
        Staging::lock(folder)?.discard(folder)?;
        _ = std::fs::remove_file(folder.with_added_extension("lastused"));
        Ok(())
    }

    /// Where `git::checkout` should keep repositories.
    pub fn git_folder(&self) -> PathBuf {
        self.folder.with_file_name("purlin").join("git")
    }

    pub(crate) fn variable(&self, name: &str) -> Option<&str> {
        self.environment.get(name)?.to_str().filter(|text| !text.is_empty())
    }

    fn download(&self, plugin: &Plugin, replace: bool, progress: Progress) -> Result<PathBuf> {
        plugin.check()?;
        let attempt = || {
            let sources = Sources::of(plugin, self)?;
            if let Some(url) = sources.git_url() {
                return git::checkout_release(&url, &self.git_folder());
            }
            let version = plugin.version.clone().map_or_else(|| sources.latest_version(), Ok)?;
            let folder = self.folder.join(plugin.folder_name(&version));
            let staging = Staging::lock(&folder)?;
            // Another run may have installed it while this one waited for the lock.
            if replace || !is_whole(&folder) {
                let (mut archive, published) = sources.download(&version, &self.folder, progress)?;
                verify(&mut archive, given_checksum(plugin).or(published))?;
                place(plugin, &staging, &folder, |fresh| tarball::unpack(&mut archive, fresh))?;
            }
            Ok(folder)
        };
        attempt().with_context(|| format!("cannot install {plugin}"))
    }
}

fn is_whole(folder: &Path) -> bool {
    folder.is_dir() && !folder.with_added_extension(PARTIAL).exists()
}

pub(crate) fn given_checksum(plugin: &Plugin) -> Option<Checksum> {
    plugin.checksums.get(&platform()).map(|sum| Checksum::Sha256(hex::encode(sum)))
}

pub(crate) fn verify(file: &mut File, checksum: Option<Checksum>) -> Result<()> {
    checksum.map_or(Ok(()), |checksum| checksum.verify(file))?;
    Ok(file.rewind()?)
}

fn place(
    plugin: &Plugin,
    staging: &Staging,
    folder: &Path,
    fill: impl FnOnce(&Path) -> Result<()>,
) -> Result<()> {
    let fresh = staging.fresh_folder()?;
    fill(&fresh).map_err(|error| error.hint("nothing was installed; check where the plugin comes from"))?;
    let executable = fresh.join(plugin.executable_name());
    if executable.is_file() {
        access::publish(&executable, true)?;
    }
    let has =
        |stem| ["yaml", "yml", "json"].iter().any(|ending| fresh.join(format!("{stem}.{ending}")).is_file());
    let is_source = || has("PulumiPlugin") || has("PulumiPolicy");
    if programs::at(&executable).is_none() && !is_source() {
        return Err(err!("it has neither {} nor PulumiPlugin.yaml", plugin.executable_name())
            .hint("check the plugin's kind and name"));
    }
    staging.replace(folder, &fresh)?;
    let marker = folder.with_added_extension(PARTIAL);
    if marker.exists() {
        fs_err::remove_file(marker)?;
    }
    Ok(())
}
