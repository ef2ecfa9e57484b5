//! A plugin, and the names that Pulumi derives from it.

use std::collections::BTreeMap;
use std::fmt;

use purlin_core::{Error, Result, err, suggest};
use semver::Version;

pub const KINDS: [&str; 5] = ["resource", "language", "analyzer", "tool", "converter"];

#[derive(Clone, Default)]
pub struct Plugin {
    pub kind: String,
    pub name: String,
    pub version: Option<Version>,
    pub download_url: Option<String>,
    /// SHA-256 of the archive, by platform, such as `linux-amd64`.
    pub checksums: BTreeMap<String, Vec<u8>>,
}

impl Plugin {
    /// The kind and the name become parts of paths and URLs.
    pub fn check(&self) -> Result<()> {
        if !KINDS.contains(&self.kind.as_str()) {
            return Err(err!("`{}` is not a kind of plugin", self.kind)
                .maybe_hint(suggest::near_or_all(&self.kind, KINDS)));
        }
        if !self.name.starts_with(|c: char| c.is_ascii_alphanumeric())
            || !self.name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        {
            // It is not quoted, since it may be a URL with a password.
            return Err(Error::new("a plugin's name has only letters, digits, `-`, `_` and `.`")
                .hint("a package in a git repository belongs under `packages` in Pulumi.yaml"));
        }
        Ok(())
    }

    pub fn executable_name(&self) -> String {
        format!("pulumi-{}-{}", self.kind, self.name)
    }

    pub(crate) fn archive_name(&self, version: &Version) -> String {
        format!("{}-v{version}-{}.tar.gz", self.executable_name(), platform())
    }

    pub(crate) fn folder_name(&self, version: &Version) -> String {
        format!("{}-{}-v{version}", self.kind, self.name)
    }

    pub(crate) fn from_folder_name(text: &str) -> Option<Self> {
        let (kind, rest) = text.split_once('-')?;
        let (name, version) = rest
            .match_indices("-v")
            .find_map(|(at, _)| Some((&rest[..at], Version::parse(&rest[at + 2..]).ok()?)))?;
        let plugin = Self { kind: kind.into(), name: name.into(), version: Some(version), ..Self::default() };
        plugin.check().is_ok().then_some(plugin)
    }

    /// The repository that its releases are in, unless its URL names one.
    pub(crate) fn repository(&self) -> String {
        match (self.kind.as_str(), self.name.as_str()) {
            ("converter", name) if !matches!(name, "yaml" | "hcl") => format!("pulumi-converter-{name}"),
            ("tool", name) if !name.starts_with("pulumi-tool-") => format!("pulumi-tool-{name}"),
            (_, name) => format!("pulumi-{name}"),
        }
    }
}

impl fmt::Display for Plugin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.version {
            Some(version) => write!(f, "{} {version}", self.executable_name()),
            None => f.write_str(&self.executable_name()),
        }
    }
}

/// As in Pulumi, a `v` is allowed, and missing numbers are zero.
pub fn parse_version(text: &str) -> Result<Version> {
    let bare = text.trim().trim_start_matches('v');
    let parsed = ["", ".0", ".0.0"].iter().find_map(|zeros| Version::parse(&format!("{bare}{zeros}")).ok());
    parsed.ok_or_else(|| err!("`{text}` is not a version").hint("write it like 1.2.3"))
}

/// This machine in Go's terms, such as `linux` and `amd64`.
pub fn os_and_arch() -> (&'static str, &'static str) {
    let os = if std::env::consts::OS == "macos" { "darwin" } else { std::env::consts::OS };
    let arch = match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        "x86" => "386",
        other => other,
    };
    (os, arch)
}

pub fn platform() -> String {
    let (os, arch) = os_and_arch();
    format!("{os}-{arch}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folder_names_are_read_back() {
        let read = |text| Plugin::from_folder_name(text).map(|plugin| plugin.to_string());
        assert_eq!(read("resource-hc-vault-v1.2.3-v4").unwrap(), "pulumi-resource-hc-vault 1.2.3-v4");
        assert_eq!(
            [read("resource-aws"), read("notes-aws-v1.0.0"), read("resource--v1.0.0")],
            [None, None, None]
        );
    }
}
