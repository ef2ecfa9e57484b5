//! The providers in a folder, in any of the layouts that Terraform has used.

use std::path::{Path, PathBuf};

use purlin_platform::programs::{self, is_executable};
use semver::Version;

use super::{Source, platform};

pub struct Candidate {
    pub source: Option<Source>,
    pub version: Option<Version>,
    pub path: PathBuf,
    /// Whether the path is a zip file, and not yet an executable.
    pub is_packed: bool,
}

/// Flat, under `OS_ARCH/`, and under `HOST/NAMESPACE/NAME/` either packed or as `VERSION/OS_ARCH/`.
pub fn candidates(folder: &Path, name: &str) -> Vec<Candidate> {
    let mut found = files_in(folder, name);
    found.extend(files_in(&folder.join(platform()), name));
    for host in entries(folder) {
        for namespace in entries(&host) {
            let home = namespace.join(name);
            let address = format!("{}/{}/{name}", file_name(&host), file_name(&namespace));
            let Ok(source) = Source::parse(&address) else { continue };
            let unpacked = entries(&home).into_iter().filter_map(|release| {
                let version = Some(Version::parse(&file_name(&release)).ok()?);
                let path = executable_in(&release.join(platform()), name)?;
                Some(Candidate { source: None, version, path, is_packed: false })
            });
            for candidate in files_in(&home, name).into_iter().chain(unpacked) {
                found.push(Candidate { source: Some(source.clone()), ..candidate });
            }
        }
    }
    found
}

/// The binary among the files of one release.
pub fn executable_in(folder: &Path, name: &str) -> Option<PathBuf> {
    entries(folder).into_iter().find(|path| ending_of(path, name).is_some() && is_executable(path))
}

fn files_in(folder: &Path, name: &str) -> Vec<Candidate> {
    let version_in =
        |path: &Path| Version::parse(ending_of(path, name)?.split('_').nth(1)?.trim_start_matches('v')).ok();
    let candidate = |path: PathBuf| {
        let ending = ending_of(&path, name)?;
        let is_packed = ending.ends_with(&format!("_{}.zip", platform()));
        // A link without a version may lead to a file with one.
        let version = version_in(&path).or_else(|| version_in(&path.canonicalize().ok()?));
        let is_program = || is_executable(&path) && !ending.ends_with(".zip");
        (is_packed || is_program()).then_some(Candidate { source: None, version, path, is_packed })
    };
    entries(folder).into_iter().filter_map(candidate).collect()
}

/// What follows the provider's name, such as `_v1.2.3_x5`.
fn ending_of(path: &Path, name: &str) -> Option<String> {
    let file = file_name(path);
    let ending = programs::name_in(&file).strip_prefix("terraform-provider-")?.strip_prefix(name)?;
    (ending.is_empty() || ending.starts_with('_')).then(|| ending.to_owned())
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
