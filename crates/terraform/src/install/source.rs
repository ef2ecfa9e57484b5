//! A provider's address, `[HOST/]NAMESPACE/NAME`.

use std::fmt;

use purlin_core::{Result, err};

#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    pub host: Option<String>,
    pub namespace: String,
    pub name: String,
}

impl Source {
    /// Every part becomes a folder's name, so only plain words pass.
    pub fn parse(text: &str) -> Result<Self> {
        let is_word = |part: &str, extra: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || extra.contains(c))
        };
        let lower = text.to_lowercase();
        let parts: Vec<_> = lower.split('/').collect();
        match parts[..] {
            [ref host @ .., namespace, name]
                if host.len() <= 1
                    && host.iter().all(|host| is_word(host, "-.:"))
                    && is_word(namespace, "-_")
                    && is_word(name, "-") =>
            {
                let host = host.first().map(|host| (*host).to_owned());
                Ok(Self { host, namespace: namespace.into(), name: name.into() })
            }
            _ => Err(err!("`{text}` is not the source of a provider")
                .hint("write it like hashicorp/aws, or HOST/hashicorp/aws")),
        }
    }

    /// A source without a host is the same on every host.
    pub fn agrees_with(&self, other: &Source) -> bool {
        (&self.namespace, &self.name) == (&other.namespace, &other.name)
            && self.host.iter().zip(&other.host).all(|(a, b)| a == b)
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(host) = &self.host {
            write!(f, "{host}/")?;
        }
        write!(f, "{}/{}", self.namespace, self.name)
    }
}
