//! Releases on GitHub and GitLab, through their APIs.

use purlin_core::{Context, Result, err};
use purlin_http::{Failure, is_loopback};
use semver::Version;
use serde::Deserialize;
use url::Url;

use super::{Location, malformed, under};
use crate::http::Request;
use crate::{Cache, Plugin, parse_version};

/// A repository's or project's releases.
pub struct Forge {
    releases: Url,
    is_github: bool,
    token: Option<String>,
}

#[derive(Deserialize)]
struct Release {
    #[serde(default)]
    tag_name: String,
    /// A list on GitHub, and something else on GitLab.
    #[serde(default)]
    assets: serde_json::Value,
}

#[derive(Deserialize)]
struct Asset {
    name: String,
    url: String,
}

impl Forge {
    /// Also returns the URL in the form that overrides are matched against.
    pub fn parse(scheme: &str, rest: &str, plugin: &Plugin, cache: &Cache) -> Result<(Self, String)> {
        let mut parts: Vec<_> = rest.trim_end_matches('/').split('/').collect();
        let (is_github, repository) = (scheme == "github", plugin.repository());
        if is_github && parts.len() == 2 {
            parts.push(&repository);
        }
        let path = match parts[..] {
            [host, owner, name] if is_github && !host.is_empty() => format!("{host}/repos/{owner}/{name}"),
            [host, project] if !is_github && !host.is_empty() => format!("{host}/api/v4/projects/{project}"),
            _ => return Err(malformed()),
        };
        let address = |scheme| Url::parse(&format!("{scheme}://{path}/releases")).map_err(|_| malformed());
        let releases = if is_loopback(&address("http")?) { address("http") } else { address("https") }?;
        let token = cache.variable(token_variable(is_github)).map(|token| token.trim().to_owned());
        Ok((Self { releases, is_github, token }, format!("{scheme}://{}", parts.join("/"))))
    }

    pub fn latest_version(&self) -> Result<Version> {
        let path: &[_] = if self.is_github { &["latest"] } else { &["permalink", "latest"] };
        parse_version(&self.release(path)?.0.tag_name).context("the latest release")
    }

    /// The public address of a release on github.com, which has no rate limit.
    pub fn public_folder(&self, version: &Version) -> Option<Url> {
        let path = self.releases.as_str().strip_prefix("https://api.github.com/repos/")?;
        Url::parse(&format!("https://github.com/{path}/download/v{version}")).ok()
    }

    pub fn locate(&self, plugin: &Plugin, version: &Version) -> Result<Location> {
        let tag = format!("v{version}");
        if !self.is_github {
            let folder = under(&self.releases, &[&tag, "downloads"]);
            return Ok(Location::in_folder(&folder, plugin, version, self.token.clone()));
        }
        let (release, token) = self.release(&["tags", &tag])?;
        let assets: Vec<Asset> = serde_json::from_value(release.assets).unwrap_or_default();
        let request = |asset: &Asset| {
            let url = Url::parse(&asset.url).ok().filter(purlin_http::is_private)?;
            let token = if url.origin() == self.releases.origin() { token.clone() } else { None };
            Some(Request { url, accept: "application/octet-stream", token })
        };
        let name = plugin.archive_name(version);
        let archive = assets.iter().find(|asset| asset.name == name).and_then(request).ok_or_else(|| {
            err!("release {tag} at {} has no {name}", purlin_http::shown(&self.releases))
                .hint("choose a version that is built for this machine")
        })?;
        let checksums = assets.iter().find(|asset| asset.name.ends_with("checksums.txt")).and_then(request);
        Ok(Location { archive, checksums })
    }

    /// Also returns the token, unless it was refused: one for other repositories must not bar a public one.
    fn release(&self, path: &[&str]) -> Result<(Release, Option<String>)> {
        let url = under(&self.releases, path);
        let mut request = Request { url, accept: "application/json", token: self.token.clone() };
        let answer = match request.text() {
            Err(Failure { status: Some(401 | 403), .. }) if request.token.take().is_some() => request.text(),
            answer => answer,
        };
        let (text, at) = answer.map_err(|failure| {
            let variable = token_variable(self.is_github);
            let hint = match failure.status {
                Some(404) => format!("check the name and version; a private repository needs {variable}"),
                Some(401 | 403 | 429) => format!("set a valid {variable}, which also raises the rate limit"),
                _ => return failure.error,
            };
            failure.error.hint(hint)
        })?;
        let release = serde_json::from_str(&text)
            .map_err(|error| err!("{} is not a release: {error}", purlin_http::shown(&at)))?;
        Ok((release, request.token))
    }
}

fn token_variable(is_github: bool) -> &'static str {
    if is_github { "GITHUB_TOKEN" } else { "GITLAB_TOKEN" }
}
