//! A client for the provider registry protocol of OpenTofu and Terraform. It blocks.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Seek};
use std::time::Duration;

use purlin_core::diagnostic::with_causes;
use purlin_core::{Error, Result};
use reqwest::blocking::{Client, Response};
use reqwest::redirect::Policy;
use semver::Version;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::{Host, Url};

use super::fingerprint::copy_and_hash;
use super::{Source, os_and_arch, platform};

const MAX_DOCUMENT: u64 = 32 << 20;
const MAX_ARCHIVE: u64 = 4 << 30;
const MAX_REDIRECTS: usize = 10;
/// For a connection, and for each wait on data.
const TIMEOUT: Duration = Duration::from_secs(60);

/// One provider in a registry.
pub struct Registry {
    client: Client,
    base: Url,
}

pub struct Release {
    url: Url,
    pub checksum: String,
    /// The checksums of the archives for all platforms.
    pub archives: BTreeMap<String, String>,
}

impl Registry {
    pub fn discover(host: &str, source: &Source) -> Result<Self> {
        #[derive(Deserialize)]
        struct Services {
            #[serde(rename = "providers.v1")]
            providers: String,
        }
        let address = |scheme| Url::parse(&format!("{scheme}://{host}/.well-known/terraform.json"));
        let plain = address("http").ok().filter(is_loopback);
        let redirects = Policy::custom(|attempt| {
            match attempt.previous().len() < MAX_REDIRECTS && is_private(attempt.url()) {
                true => attempt.follow(),
                false => attempt.error("it redirects too often, or away from HTTPS"),
            }
        });
        let builder = Client::builder().timeout(TIMEOUT).redirect(redirects).user_agent("purlin");
        let client = if plain.is_some() { builder.no_proxy() } else { builder }
            .build()
            .map_err(|error| Error::new(with_causes(&error)))?;
        let base = plain
            .map_or_else(|| address("https"), Ok)
            .map_err(|_| Error::new(format!("`{host}` is not a host")))?;
        let registry = Self { client, base };
        let (services, at): (Services, _) = registry.document(registry.base.clone())?;
        let base = join(
            &at,
            &format!("{}/{}/{}/", services.providers.trim_end_matches('/'), source.namespace, source.name),
        )?;
        Ok(Self { base, ..registry })
    }

    /// Those that are built for this machine, in a protocol that purlin speaks.
    pub fn versions(&self) -> Result<Vec<Version>> {
        #[derive(Deserialize)]
        struct Listing {
            versions: Vec<Listed>,
        }
        #[derive(Deserialize)]
        struct Listed {
            version: String,
            protocols: Option<Vec<String>>,
            platforms: Option<Vec<Platform>>,
        }
        #[derive(Deserialize)]
        struct Platform {
            os: String,
            arch: String,
        }
        let is_usable = |listed: &Listed| {
            let (protocols, platforms) = (
                listed.protocols.as_deref().unwrap_or_default(),
                listed.platforms.as_deref().unwrap_or_default(),
            );
            (protocols.is_empty()
                || protocols.iter().any(|protocol| matches!(protocol.split('.').next(), Some("5" | "6"))))
                && (platforms.is_empty()
                    || platforms.iter().any(|own| (own.os.as_str(), own.arch.as_str()) == os_and_arch()))
        };
        let (listing, _): (Listing, _) = self.document(join(&self.base, "versions")?)?;
        Ok(listing
            .versions
            .into_iter()
            .filter(is_usable)
            .filter_map(|own| Version::parse(own.version.trim_start_matches('v')).ok())
            .collect())
    }

    pub fn release(&self, version: &Version) -> Result<Release> {
        #[derive(Deserialize)]
        struct Download {
            filename: String,
            download_url: String,
            shasums_url: String,
            shasum: String,
        }
        let (os, arch) = os_and_arch();
        let (download, at): (Download, _) =
            self.document(join(&self.base, &format!("./{version}/download/{os}/{arch}"))?)?;
        let (list, _) = self.text(join(&at, &download.shasums_url)?)?;
        let listed: BTreeMap<_, _> =
            (list.lines().filter_map(|line| line.trim().split_once(char::is_whitespace)))
                .map(|(checksum, file)| (file.trim_start_matches([' ', '*']), checksum.to_lowercase()))
                .collect();
        let checksum = download.shasum.to_lowercase();
        if listed.get(download.filename.as_str()) != Some(&checksum) {
            return Err(Error::new(format!(
                "the registry's checksum of {} is not the one that its release lists",
                download.filename
            ))
            .hint("nothing was installed; tell the provider's makers"));
        }
        let by_platform = listed.into_iter().filter_map(|(file, checksum)| {
            let (_, platform) = file.strip_suffix(".zip")?.split_once(&format!("{version}_"))?;
            Some((platform.to_owned(), checksum))
        });
        let archives = by_platform.chain([(platform(), checksum.clone())]).collect();
        Ok(Release { url: join(&at, &download.download_url)?, checksum, archives })
    }

    pub fn download(&self, release: &Release) -> Result<File> {
        let mut file = tempfile::tempfile()?;
        let mut body = self.get(release.url.clone())?.take(MAX_ARCHIVE);
        let checksum = copy_and_hash(&mut body, &mut file)
            .map_err(|error| error.context(format!("cannot download {}", shown(&release.url))))?;
        if checksum != release.checksum {
            return Err(Error::new(format!(
                "{} does not match its checksum: it has {checksum}, not {}",
                shown(&release.url),
                release.checksum
            ))
            .hint("nothing was installed; try again, and if it stays so, tell the provider's makers"));
        }
        file.rewind()?;
        Ok(file)
    }

    /// Also returns where it was found, which its links are relative to.
    fn document<T: DeserializeOwned>(&self, url: Url) -> Result<(T, Url)> {
        let (text, at) = self.text(url)?;
        let parsed = serde_json::from_str(&text).map_err(|error| {
            Error::new(format!("{} is not what a provider registry answers: {error}", shown(&at)))
                .hint("check the host")
        })?;
        Ok((parsed, at))
    }

    fn text(&self, url: Url) -> Result<(String, Url)> {
        let (response, mut text) = (self.get(url)?, String::new());
        let at = response.url().clone();
        response
            .take(MAX_DOCUMENT)
            .read_to_string(&mut text)
            .map_err(|error| Error::from(error).context(format!("cannot get {}", shown(&at))))?;
        Ok((text, at))
    }

    fn get(&self, url: Url) -> Result<Response> {
        let address = shown(&url);
        if !is_private(&url) {
            return Err(Error::new(format!("the registry points to {address}, which is not HTTPS")));
        }
        self.client.get(url).send().and_then(Response::error_for_status).map_err(|error| {
            let hint = match error.status().map(|status| status.as_u16()) {
                Some(404) => "check the provider's host, namespace and name",
                Some(401 | 403) => {
                    "purlin sends no credentials; download it yourself, and put it on PURLIN_PLUGIN_PATH"
                }
                _ => "try again, or download it yourself and put it on PURLIN_PLUGIN_PATH",
            };
            Error::new(format!("cannot get {address}: {}", with_causes(&error.without_url()))).hint(hint)
        })
    }
}

fn join(base: &Url, link: &str) -> Result<Url> {
    base.join(link).map_err(|error| Error::new(format!("the registry gave a malformed link: {error}")))
}

/// A link's query may hold a token.
fn shown(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

/// Whether nobody on the way could change the answer.
fn is_private(url: &Url) -> bool {
    url.scheme() == "https" || (url.scheme() == "http" && is_loopback(url))
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}
