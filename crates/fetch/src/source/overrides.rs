//! `PULUMI_PLUGIN_DOWNLOAD_URL_OVERRIDES`: pairs `REGEX=URL`, separated by commas.

use purlin_core::{Result, err};
use regex_lite::Regex;

pub const VARIABLE: &str = "PULUMI_PLUGIN_DOWNLOAD_URL_OVERRIDES";

pub struct Overrides(Vec<(Regex, String)>);

impl Overrides {
    pub fn parse(text: Option<&str>) -> Result<Self> {
        let parse = |(index, pair): (usize, &str)| {
            let parts = pair.split_once('=').filter(|(pattern, url)| !pattern.is_empty() && !url.is_empty());
            let entry = parts.and_then(|(pattern, url)| Some((Regex::new(pattern).ok()?, url.to_owned())));
            // The text is not quoted, since a URL may hold a password.
            entry.ok_or_else(|| {
                err!("entry {} of {VARIABLE} is not a regular expression, `=` and a URL", index + 1)
                    .hint("write it like ^github://=https://mirror.example.com/plugins")
            })
        };
        let pairs = text.into_iter().flat_map(|text| text.split(','));
        pairs.enumerate().map(parse).collect::<Result<_>>().map(Self)
    }

    /// The first match replaces the whole URL. `Captures::expand` would also empty `${VERSION}` and its like.
    pub fn apply(&self, url: &str) -> Option<String> {
        self.0.iter().find_map(|(pattern, replacement)| {
            let (groups, mut result) = (pattern.captures(url)?, replacement.clone());
            for (index, name) in pattern.capture_names().enumerate() {
                let text = groups.get(index).map_or("", |group| group.as_str());
                result = result.replace(&format!("${index}"), text);
                if let Some(name) = name {
                    result = result.replace(&format!("${{{name}}}"), text);
                }
            }
            Some(result)
        })
    }
}
