//! What a URL says of where it leads, and how it may be shown.

use purlin_core::{Error, Result, err};
use url::{Host, Url};

/// `base` with more parts in its path. `what` names the source of `base`, which may hold a password.
pub fn address<S: AsRef<str>>(what: &str, base: &str, path: impl IntoIterator<Item = S>) -> Result<Url> {
    let url = Url::parse(base).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let mut url = url.ok_or_else(|| err!("{what} is not an http:// or https:// address"))?;
    if let Ok(mut segments) = url.path_segments_mut() {
        segments.pop_if_empty().extend(path);
    }
    Ok(url)
}

/// The path comes from a file that others can edit, so it must not lead a request to another part of the service.
pub fn segments(path: &str) -> Result<Vec<String>> {
    if path.split('/').any(|part| part == "..") {
        return Err(Error::new("it has `..` in a path"));
    }
    Ok(path.split('/').filter(|part| !matches!(*part, "" | ".")).map(str::to_owned).collect())
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// Whether nobody on the way could change the answer.
pub fn is_private(url: &Url) -> bool {
    url.scheme() == "https" || (url.scheme() == "http" && is_loopback(url))
}

/// Without the user, the password and the query.
pub fn shown(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}
