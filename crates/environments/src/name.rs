//! `[ORGANIZATION/][PROJECT/]NAME[@VERSION]`.

use std::fmt;

use purlin_core::stack::{ORGANIZATION, check_name};
use purlin_core::{ErrorClass, Result, err};

const DEFAULT_PROJECT: &str = "default";
const LATEST: &str = "latest";

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Name {
    pub project: String,
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Version {
    #[default]
    Latest,
    Number(u64),
    Tag(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Reference {
    pub name: Name,
    pub version: Version,
}

impl Name {
    pub fn new(project: &str, name: &str) -> Result<Self> {
        check_name("project", project)?;
        check_name("environment", name)?;
        Ok(Self { project: project.to_owned(), name: name.to_owned() })
    }

    /// Refuses a version, since only the latest revision can be followed by another.
    pub fn parse(text: &str) -> Result<Self> {
        match Reference::parse(text)? {
            Reference { name, version: Version::Latest } => Ok(name),
            Reference { name, .. } => Err(err!("`{text}` has a version, which has no place here")
                .hint(format!("write {name}; a revision never changes"))
                .class(ErrorClass::Usage)),
        }
    }

    pub fn at(&self, version: Version) -> Reference {
        Reference { name: self.clone(), version }
    }

    pub fn latest(&self) -> Reference {
        self.at(Version::Latest)
    }
}

impl Version {
    pub fn parse(text: &str) -> Result<Self> {
        match text {
            LATEST => Ok(Self::Latest),
            _ if text.starts_with(|c: char| c.is_ascii_digit()) => {
                text.parse().map(Self::Number).map_err(|_| {
                    err!("`{text}` is neither a revision's number nor a tag")
                        .hint("a tag does not start with a digit")
                        .class(ErrorClass::Usage)
                })
            }
            _ => check_name("tag", text).map(|()| Self::Tag(text.to_owned())),
        }
    }
}

impl Reference {
    pub fn parse(text: &str) -> Result<Self> {
        // ESC's first releases put a colon before the version.
        let (path, version) = text.split_once(['@', ':']).unwrap_or((text, LATEST));
        let name = match path.split('/').collect::<Vec<_>>()[..] {
            [name] => Name::new(DEFAULT_PROJECT, name),
            [project, name] | [ORGANIZATION, project, name] => Name::new(project, name),
            _ => Err(err!("`{text}` is not the name of an environment")
                .hint(format!("write PROJECT/NAME; the only organization here is `{ORGANIZATION}`"))
                .class(ErrorClass::Usage)),
        };
        Ok(Self { name: name?, version: Version::parse(version)? })
    }

    /// Also takes a bare `@VERSION`, as another version of this environment.
    pub fn parse_beside(&self, text: &str) -> Result<Self> {
        match text.strip_prefix('@') {
            Some(version) => Ok(self.name.at(Version::parse(version)?)),
            None => Self::parse(text),
        }
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.project, self.name)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Latest => f.write_str(LATEST),
            Self::Number(number) => number.fmt(f),
            Self::Tag(tag) => f.write_str(tag),
        }
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.version {
            Version::Latest => self.name.fmt(f),
            version => write!(f, "{}@{version}", self.name),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_gives_one_name() {
        for text in ["dev", "default/dev", "organization/default/dev", "dev@latest"] {
            assert_eq!(Reference::parse(text).unwrap().to_string(), "default/dev");
        }
        assert_eq!(Reference::parse("a/b:3").unwrap().version, Version::Number(3));
    }

    #[test]
    fn names_cannot_leave_their_folder() {
        for text in ["", "../a", "a/..", "acme/a/b", "a/b@../c", "a/b@", "a/b@1x", "a b"] {
            assert!(Reference::parse(text).is_err(), "{text}");
        }
    }
}
