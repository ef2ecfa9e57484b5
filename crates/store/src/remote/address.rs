//! A backend's URL, with the options that Pulumi takes in it.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use purlin_core::{Error, Result, err, suggest};
use purlin_platform::boolean;
use url::Url;

const SECRET_OPTIONS: [&str; 2] = ["password", "sslpassword"];

pub struct Address {
    pub url: Url,
    /// The options that have not been read yet.
    options: BTreeMap<String, String>,
    asked_for: Vec<&'static str>,
}

impl Address {
    /// The error does not quote the text, which may hold a password.
    pub fn parse(text: &str) -> Result<Self> {
        let malformed = |why: &dyn std::fmt::Display| {
            err!("the backend's URL is malformed: {why}")
                .hint("in a password, write characters such as / ? # and @ percent-encoded")
        };
        let url = Url::parse(text).map_err(|error| malformed(&error))?;
        if url.fragment().is_some() || (url.scheme() == "postgres" && url.path().contains('@')) {
            return Err(malformed(&"it has a stray # or @"));
        }
        Ok(Self { options: url.query_pairs().into_owned().collect(), url, asked_for: Vec::new() })
    }

    pub fn label(&self) -> String {
        let port = self.url.port().map(|port| format!(":{port}")).unwrap_or_default();
        let (host, path) = (self.url.host_str().unwrap_or_default(), self.url.path());
        let given = self.url.query_pairs().find(|(name, _)| name == "prefix");
        let path =
            given.map_or(path.into(), |(_, prefix)| format!("/{prefix}{}", path.trim_start_matches('/')));
        format!("{}://{host}{port}{}", self.url.scheme(), path.trim_end_matches('/'))
    }

    /// Pulumi puts the option `prefix` in front of every key as it is, and then the path, even if that names a database.
    pub fn prefix(&mut self) -> Result<String> {
        let given = self.option("prefix").unwrap_or_default();
        if given.starts_with('/') || given.contains("//") {
            return Err(Error::new("the option `prefix` has an empty part").hint("write it like team/state/"));
        }
        Ok(match percent_decode_str(self.url.path()).decode_utf8_lossy().trim_matches('/') {
            "" => given,
            path => format!("{given}{path}/"),
        })
    }

    pub fn bucket(&self) -> Result<String> {
        let name = self.url.host_str().filter(|name| !name.is_empty() && self.url.port().is_none());
        name.map(str::to_owned).ok_or_else(|| {
            Error::new("the URL does not name a bucket")
                .hint(format!("write {}://BUCKET/FOLDER; a server's address is an option", self.url.scheme()))
        })
    }

    pub fn option(&mut self, name: &'static str) -> Option<String> {
        self.asked_for.push(name);
        self.options.remove(name).filter(|value| !value.is_empty())
    }

    pub fn switch(&mut self, name: &'static str) -> Result<Option<bool>> {
        let read =
            |value: String| boolean(&value).ok_or_else(|| err!("the option `{name}` must be true or false"));
        self.option(name).map(read).transpose()
    }

    /// For options that tune Pulumi's own client, and cannot change where the state is or who may read it.
    pub fn ignore(&mut self, names: &[&'static str]) {
        for name in names {
            self.option(name);
        }
    }

    pub fn take_other_options(&mut self) -> BTreeMap<String, String> {
        std::mem::take(&mut self.options)
    }

    pub fn refuse_unknown_options(&self) -> Result<()> {
        Error::gather(self.options.keys().map(|name| {
            err!("the option `{name}` is not supported")
                .maybe_hint(suggest::near_or_all(name, self.asked_for.iter().copied()))
        }))
    }
}

/// A backend's URL as it may be shown.
pub fn without_credentials(text: &str) -> String {
    let Ok(Address { mut url, options, .. }) = Address::parse(text) else {
        return text.split_once("://").map_or(text.to_owned(), |(scheme, _)| format!("{scheme}://..."));
    };
    let is_secret = |name: &String| SECRET_OPTIONS.contains(&name.as_str());
    if url.password().is_none() && !options.keys().any(is_secret) {
        return text.to_owned();
    }
    _ = url.set_password(None);
    url.set_query(None);
    for (name, value) in options.iter().filter(|(name, _)| !is_secret(name)) {
        url.query_pairs_mut().append_pair(name, value);
    }
    url.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_form_of_password_is_shown() {
        for (text, shown) in [
            (
                "postgres://me:hunter2@db:5432/state?sslmode=require",
                "postgres://me@db:5432/state?sslmode=require",
            ),
            ("postgres://db/state?password=hunter2&user=me", "postgres://db/state?user=me"),
            ("postgres://me:hunter2/x@db/state", "postgres://..."),
            ("postgres://me:12/hunter2@db/state", "postgres://..."),
            ("postgres://me:12#hunter2@db/state", "postgres://..."),
            ("s3://bucket/team?endpoint=localhost:9000", "s3://bucket/team?endpoint=localhost:9000"),
        ] {
            assert_eq!(without_credentials(text), shown);
        }
    }

    #[test]
    fn the_path_is_the_prefix() {
        let prefix = |text| Address::parse(text).unwrap().prefix().unwrap();
        assert_eq!(
            ["s3://b", "s3://b/", "gs://b/a%20b/c/", "postgres://h/db"].map(prefix),
            ["", "", "a b/c/", "db/"]
        );
        assert_eq!(["s3://b?prefix=a/", "s3://b/c?prefix=a-"].map(prefix), ["a/", "a-c/"]);
    }
}
