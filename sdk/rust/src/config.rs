//! The stack's settings.

use std::collections::{BTreeMap, BTreeSet};

use serde::de::DeserializeOwned;

use crate::output::{Marks, State};
use crate::{Json, Output, Result, value};

/// The stack's settings, as any type that serde can read. A key without `NAMESPACE:` is the project's own.
#[derive(Default)]
pub struct Config {
    pub(crate) project: String,
    pub(crate) texts: BTreeMap<String, String>,
    pub(crate) secret_keys: BTreeSet<String>,
}

impl Config {
    /// `None` if it is not set. A secret is refused, since a plain value would lose its secrecy.
    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        if self.secret_keys.contains(&self.full_key(key)) {
            return Err(format!(
                "the setting `{key}` is secret: read it with `require_secret` or `get_secret`"
            )
            .into());
        }
        self.read(key, false)
    }

    /// As [`get`](Self::get), for one that must be set.
    pub fn require<T: DeserializeOwned>(&self, key: &str) -> Result<T> {
        self.get(key)?.ok_or_else(|| missing(key, ""))
    }

    /// `None` if it is not set. The output is secret even if the setting is not.
    pub fn get_secret<T: DeserializeOwned + Clone + 'static>(&self, key: &str) -> Result<Option<Output<T>>> {
        let secret =
            |value| Output::of(State { value, marks: Marks { is_secret: true, ..Marks::default() } });
        if self.texts.get(&self.full_key(key)).is_some_and(|text| text.contains(value::UNKNOWN)) {
            return Ok(Some(secret(None)));
        }
        Ok(self.read(key, true)?.map(Some).map(secret))
    }

    /// As [`get_secret`](Self::get_secret), for one that must be set.
    pub fn require_secret<T: DeserializeOwned + Clone + 'static>(&self, key: &str) -> Result<Output<T>> {
        self.get_secret(key)?.ok_or_else(|| missing(key, "--secret "))
    }

    pub(crate) fn full_key(&self, key: &str) -> String {
        if key.contains(':') { key.to_owned() } else { format!("{}:{key}", self.project) }
    }

    /// Every setting arrives as text, so `123` is a number only for a type that wants one.
    fn read<T: DeserializeOwned>(&self, key: &str, is_secret: bool) -> Result<Option<T>> {
        let Some(text) = self.texts.get(&self.full_key(key)) else { return Ok(None) };
        let (as_json, as_text) =
            (|| serde_json::from_str(text), || serde_json::from_value(Json::from(&**text)));
        let read = match text.starts_with(['{', '[']) {
            true => as_json().or_else(|error| as_text().map_err(|_| error)),
            false => as_text().or_else(|error| as_json().map_err(|_| error)),
        };
        Ok(Some(
            read.map_err(|error| value::misfit::<T>(&format!("the setting `{key}`"), &error, is_secret))?,
        ))
    }
}

fn missing(key: &str, flag: &str) -> crate::Error {
    format!("the setting `{key}` is missing: set it with `purlin config set {flag}{key}`").into()
}
