//! Where providers come from: folders on this machine, registries, and the lock file that pins them.

mod archive;
mod constraint;
pub mod fingerprint;
mod installer;
mod layout;
mod lock;
mod registry;
mod search;
mod source;

use std::path::PathBuf;

pub use installer::Installer;
pub use lock::{Lock, PluginPin};
use purlin_fetch::os_and_arch;
pub use search::Search;
use semver::Version;
pub use source::Source;

/// A provider's binary on this machine.
#[derive(Clone, Debug)]
pub struct Installed {
    /// As in `terraform-provider-NAME`.
    pub name: String,
    /// These two are unknown outside a mirror's layout.
    pub host: Option<String>,
    pub namespace: Option<String>,
    pub version: Option<Version>,
    pub executable: PathBuf,
}

impl Installed {
    pub fn label(&self) -> String {
        match &self.version {
            Some(version) => format!("terraform-provider-{} {version}", self.name),
            None => format!("terraform-provider-{} (of unknown version)", self.name),
        }
    }
}

fn platform() -> String {
    let (os, arch) = os_and_arch();
    format!("{os}_{arch}")
}
