//! What follows the scheme in a key service's URL. A general parser would take a key's name for a host's.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use purlin_core::{Error, Result, err, suggest};
use purlin_http::segments;
use purlin_platform::boolean;

pub struct Location {
    /// Whether the URL has three slashes.
    pub is_rooted: bool,
    /// The host, and then the parts of the path.
    pub segments: Vec<String>,
    pub options: BTreeMap<String, String>,
}

impl Location {
    pub fn parse(text: &str) -> Result<Self> {
        let (path, query) = text.split_once('?').unwrap_or((text, ""));
        if path.split('/').next().is_some_and(|host| host.contains('@')) {
            return Err(Error::new("it holds credentials")
                .hint("give them in variables, as the URL is stored in clear"));
        }
        let segments = segments(&percent_decode_str(path).decode_utf8_lossy())?;
        if segments.is_empty() {
            return Err(Error::new("it names no key"));
        }
        let mut options = BTreeMap::new();
        for (name, value) in url::form_urlencoded::parse(query.as_bytes()) {
            if options.insert(name.to_string(), value.into_owned()).is_some() {
                return Err(err!("it has `{name}` twice"));
            }
        }
        Ok(Self { is_rooted: path.starts_with('/'), segments, options })
    }

    /// A misspelt option could mean another account or key than the one intended.
    pub fn allow_only(&self, known: &[&str]) -> Result<()> {
        match self.options.keys().find(|name| !known.contains(&name.as_str())) {
            Some(name) => Err(err!("it has the unknown option `{name}`")
                .maybe_hint(suggest::did_you_mean(name, known.iter().copied()))),
            None => Ok(()),
        }
    }

    pub fn option(&self, name: &str) -> Option<String> {
        self.options.get(name).filter(|value| !value.is_empty()).cloned()
    }

    pub fn is_on(&self, name: &str) -> Result<bool> {
        let value = self.options.get(name).map_or(Some(false), |value| boolean(value));
        value.ok_or_else(|| err!("`{name}` must be true or false"))
    }
}
