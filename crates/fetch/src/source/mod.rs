//! Where a plugin comes from, by Pulumi's rules.

mod forge;
mod overrides;

use std::fs::File;
use std::path::Path;

use purlin_core::{Context, Error, Result};
use semver::Version;
use url::Url;

use self::forge::Forge;
use self::overrides::Overrides;
use crate::cache::given_checksum;
use crate::checksum::Checksum;
use crate::http::Request;
use crate::{Cache, Plugin, Progress, os_and_arch};

const DEFAULT: &str = "github://api.github.com/pulumi";
const FALLBACK: &str = "https://get.pulumi.com/releases/plugins";
const PULUMIVERSE: &str = "github://api.github.com/pulumiverse";
/// The providers that Pulumi looks for there if nothing names another source.
const IN_PULUMIVERSE: &str = "acme aquasec astra aws-eksa buildkite clickhouse cockroach concourse configcat cpln \
    doppler dynatrace esxi-native exoscale fortios gandi github-credentials googleworkspace grafana harbor hcp heroku \
    ibm matchbox mssql ngrok purrl redpanda scaleway sentry statuscake talos time unifi vercel vra zitadel";

pub struct Sources<'a> {
    plugin: &'a Plugin,
    first: Source,
    fallback: Option<Source>,
}

enum Source {
    Forge(Forge),
    /// A folder's URL, which may have placeholders.
    Server(String),
    Git(String),
}

struct Location {
    archive: Request,
    checksums: Option<Request>,
}

impl<'a> Sources<'a> {
    pub fn of(plugin: &'a Plugin, cache: &Cache) -> Result<Self> {
        let overrides = Overrides::parse(cache.variable(overrides::VARIABLE))?;
        let resolve = |url| -> Result<_> {
            let (source, full_url) = Source::parse(url, plugin, cache)?;
            let Some(other) = overrides.apply(&full_url) else { return Ok((source, false)) };
            let parsed = Source::parse(&other, plugin, cache);
            Ok((parsed.with_context(|| overrides::VARIABLE)?.0, true))
        };
        let given = plugin.download_url.as_deref().filter(|url| !url.is_empty());
        let is_listed =
            plugin.kind == "resource" && IN_PULUMIVERSE.split(' ').any(|name| name == plugin.name);
        let given = given.or(is_listed.then_some(PULUMIVERSE));
        let (first, is_overridden) = resolve(given.unwrap_or(DEFAULT))?;
        let fallback = if given.is_none() && !is_overridden { Some(resolve(FALLBACK)?.0) } else { None };
        Ok(Self { plugin, first, fallback })
    }

    /// For a plugin that runs from a repository. Pulumi writes a commit as the version `0.0.0-xCOMMIT`.
    pub fn git_url(&self) -> Option<String> {
        let Source::Git(url) = &self.first else { return None };
        Some(match &self.plugin.version {
            Some(version) if (version.major, version.minor, version.patch) != (0, 0, 0) => {
                format!("{url}@v{version}")
            }
            Some(version) if version.pre.starts_with('x') => format!("{url}@{}", &version.pre[1..]),
            _ => url.clone(),
        })
    }

    pub fn latest_version(&self) -> Result<Version> {
        match &self.first {
            Source::Forge(forge) => forge.latest_version(),
            _ => Err(Error::new("its server cannot say which version is the latest").hint("name a version")),
        }
    }

    /// Also returns the checksum that the release publishes, if none was given.
    pub fn download(
        &self,
        version: &Version,
        folder: &Path,
        progress: Progress,
    ) -> Result<(File, Option<Checksum>)> {
        let get = |location: Location| -> Result<_> {
            Ok((location.archive.download(folder, progress)?, location.checksums))
        };
        let from = |source: &Source| match source {
            Source::Forge(forge) => (forge.public_folder(version))
                .and_then(|public| get(Location::in_folder(&public, self.plugin, version, None)).ok())
                .map_or_else(|| get(forge.locate(self.plugin, version)?), Ok),
            Source::Server(url) => {
                get(Location::in_folder(&self.fill(url, version)?, self.plugin, version, None))
            }
            Source::Git(_) => Err(malformed()),
        };
        let downloaded = from(&self.first).or_else(|mut error| {
            let Some(fallback) = &self.fallback else { return Err(error) };
            from(fallback).map_err(|other| {
                error.diagnostics.extend(other.diagnostics);
                error
            })
        });
        let (archive, list) = downloaded.map_err(|error| {
            error.hint("check the name, version and server, or download it yourself for `purlin plugin install --file`")
        })?;
        let list = if given_checksum(self.plugin).is_none() { list } else { None };
        let published = match list.map(|list| list.text()) {
            Some(Ok((list, _))) => Checksum::listed(&list, &self.plugin.archive_name(version)),
            Some(Err(failure)) if failure.is_transient => return Err(failure.error.hint("try again")),
            _ => None,
        };
        Ok((archive, published))
    }

    fn fill(&self, url: &str, version: &Version) -> Result<Url> {
        let ((os, arch), version) = (os_and_arch(), version.to_string().replace('+', "%2B"));
        let values = [("NAME", self.plugin.name.as_str()), ("VERSION", &version), ("OS", os), ("ARCH", arch)];
        let filled = values.iter().fold(url.to_owned(), |url, (name, value)| {
            url.replace(&format!("${{{name}}}"), value).replace(&format!("$%7B{name}%7D"), value)
        });
        Url::parse(&filled).map_err(|_| malformed())
    }
}

impl Source {
    /// Also returns the URL in the form that overrides are matched against.
    fn parse(url: &str, plugin: &Plugin, cache: &Cache) -> Result<(Self, String)> {
        match url.split_once("://").ok_or_else(malformed)? {
            (scheme @ ("github" | "gitlab"), rest) => {
                Forge::parse(scheme, rest, plugin, cache).map(|(forge, url)| (Self::Forge(forge), url))
            }
            ("http" | "https", _) => Ok((Self::Server(url.into()), url.into())),
            ("git", rest) => Ok((Self::Git(url.into()), format!("https://{rest}"))),
            _ => Err(malformed()),
        }
    }
}

impl Location {
    fn in_folder(folder: &Url, plugin: &Plugin, version: &Version, token: Option<String>) -> Self {
        let request = |name: &str| Request { token: token.clone(), ..Request::new(under(folder, &[name])) };
        Self {
            archive: request(&plugin.archive_name(version)),
            checksums: Some(request(&format!("{}_{version}_checksums.txt", plugin.repository()))),
        }
    }
}

/// Object stores read a bare `+` as a space.
fn under(base: &Url, names: &[&str]) -> Url {
    let mut url = base.clone();
    url.set_path(&format!("{}/{}", base.path().trim_end_matches('/'), names.join("/").replace('+', "%2B")));
    url
}

/// The URL is not quoted, since it may hold a password.
fn malformed() -> Error {
    Error::new("the download URL is malformed")
        .hint("write https://HOST/PATH, github://HOST/OWNER[/REPOSITORY] or gitlab://HOST/PROJECT")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Where the release would be looked for, without asking any server.
    fn places(kind: &str, name: &str, overrides: &str) -> Vec<String> {
        let plugin = Plugin { kind: kind.into(), name: name.into(), ..Plugin::default() };
        let cache = Cache {
            environment: [(overrides::VARIABLE.into(), overrides.into())].into(),
            ..Cache::default()
        };
        let Sources { first, fallback, .. } = Sources::of(&plugin, &cache).unwrap();
        let place = |source| match source {
            Source::Forge(forge) => forge.public_folder(&Version::new(1, 2, 3)).unwrap().into(),
            Source::Server(url) | Source::Git(url) => url,
        };
        [first].into_iter().chain(fallback).map(place).collect()
    }

    #[test]
    fn the_default_is_github_and_then_pulumis_server() {
        let github = |repository| format!("https://github.com/pulumi/{repository}/releases/download/v1.2.3");
        assert_eq!(places("language", "java", ""), [github("pulumi-java"), FALLBACK.into()]);
        let community = "https://github.com/pulumiverse/pulumi-time/releases/download/v1.2.3";
        assert_eq!(places("resource", "time", ""), [community]);
        assert_eq!(places("converter", "arm", "")[0], github("pulumi-converter-arm"));
        assert_eq!(places("resource", "aws", "^https://get=https://mirror")[1], "https://mirror");
        assert_eq!(places("tool", "x", "pulumi/(.*)=https://mirror/$1"), ["https://mirror/pulumi-tool-x"]);
    }
}
