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
pub use lock::Lock;
pub use search::Search;
use semver::Version;
pub use source::Source;

/// A provider's binary on this machine.
#[derive(Clone, Debug)]
pub struct Installed {
    /// As in `terraform-provider-NAME`.
    pub name: String,
    /// Unknown outside a mirror's layout.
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

/// This machine in Go's terms, such as `linux` and `amd64`.
fn os_and_arch() -> (&'static str, &'static str) {
    let os = if std::env::consts::OS == "macos" { "darwin" } else { std::env::consts::OS };
    let arch = match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        "x86" => "386",
        other => other,
    };
    (os, arch)
}

fn platform() -> String {
    let (os, arch) = os_and_arch();
    format!("{os}_{arch}")
}
