//! A client for the provider registry protocol of OpenTofu and Terraform. It blocks.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Seek;
use std::path::Path;

use purlin_core::{Error, Result, err};
use purlin_fetch::http::Request;
use purlin_fetch::{Progress, sha256_of};
use purlin_http::{Failure, is_loopback, is_private, shown};
use semver::Version;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::Url;

use super::{Source, os_and_arch, platform};

/// One provider in a registry.
pub struct Registry {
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
        let base = plain.map_or_else(|| address("https"), Ok).map_err(|_| err!("`{host}` is not a host"))?;
        let (services, at): (Services, _) = document(base)?;
        let providers = services.providers.trim_end_matches('/');
        Ok(Self { base: join(&at, &format!("{providers}/{}/{}/", source.namespace, source.name))? })
    }

    /// The versions that are built for this machine, in a protocol that purlin speaks.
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
        let is_spoken = |protocol: &String| matches!(protocol.split('.').next(), Some("5" | "6"));
        let is_this_machine =
            |Platform { os, arch }: &Platform| (os.as_str(), arch.as_str()) == os_and_arch();
        let is_usable = |listed: &Listed| {
            let protocols = listed.protocols.as_deref().unwrap_or_default();
            let platforms = listed.platforms.as_deref().unwrap_or_default();
            (protocols.is_empty() || protocols.iter().any(is_spoken))
                && (platforms.is_empty() || platforms.iter().any(is_this_machine))
        };
        let (listing, _): (Listing, _) = document(join(&self.base, "versions")?)?;
        let usable = listing.versions.into_iter().filter(is_usable);
        Ok(usable.filter_map(|listed| Version::parse(listed.version.trim_start_matches('v')).ok()).collect())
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
            document(join(&self.base, &format!("./{version}/download/{os}/{arch}"))?)?;
        let (list, _) = request(join(&at, &download.shasums_url)?)?.text().map_err(explain)?;
        let listed: BTreeMap<_, _> =
            (list.lines().filter_map(|line| line.trim().split_once(char::is_whitespace)))
                .map(|(checksum, file)| (file.trim_start_matches([' ', '*']), checksum.to_lowercase()))
                .collect();
        let (file, checksum) = (download.filename.as_str(), download.shasum.to_lowercase());
        if listed.get(file) != Some(&checksum) {
            return Err(err!("the registry's checksum of {file} is not the one that its release lists")
                .hint("nothing was installed; tell the provider's makers"));
        }
        let by_platform = listed.into_iter().filter_map(|(file, checksum)| {
            let (_, platform) = file.strip_suffix(".zip")?.split_once(&format!("{version}_"))?;
            Some((platform.to_owned(), checksum))
        });
        let archives = by_platform.chain([(platform(), checksum.clone())]).collect();
        Ok(Release { url: join(&at, &download.download_url)?, checksum, archives })
    }

    pub fn download(&self, release: &Release, folder: &Path, progress: Progress) -> Result<File> {
        let mut file = request(release.url.clone())?.download(folder, progress).map_err(explain)?;
        let checksum = sha256_of(&mut file)?;
        if checksum != release.checksum {
            let (url, expected) = (shown(&release.url), &release.checksum);
            return Err(err!("{url} does not match its checksum: it has {checksum}, not {expected}")
                .hint("nothing was installed; try again, and if it stays so, tell the provider's makers"));
        }
        file.rewind()?;
        Ok(file)
    }
}

/// Also returns where the document was found, which its links are relative to.
fn document<T: DeserializeOwned>(url: Url) -> Result<(T, Url)> {
    let (text, at) = request(url)?.text().map_err(explain)?;
    let parsed = serde_json::from_str(&text).map_err(|error| {
        err!("{} is not what a provider registry answers: {error}", shown(&at)).hint("check the host")
    })?;
    Ok((parsed, at))
}

fn request(url: Url) -> Result<Request> {
    if !is_private(&url) {
        return Err(err!("the registry points to {}, which is not HTTPS", shown(&url)));
    }
    Ok(Request::new(url))
}

fn explain(failure: Failure) -> Error {
    failure.error.hint(match failure.status {
        Some(404) => "check the provider's host, namespace and name",
        Some(401 | 403) => {
            "purlin sends no credentials; download it yourself, and put it on PURLIN_PLUGIN_PATH"
        }
        _ => "try again, or download it yourself and put it on PURLIN_PLUGIN_PATH",
    })
}

fn join(base: &Url, link: &str) -> Result<Url> {
    base.join(link).map_err(|error| err!("the registry gave a malformed link: {error}"))
}
