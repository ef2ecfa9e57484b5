//! Tells what a key in the store belongs to. docs/state.md has the layout, and any other key is refused.

use crate::access::{Kind, Object};
use crate::refusal::{Refusal, Result};

const FORMS: [&str; 3] = ["", ".gz", ".zst"];

#[derive(PartialEq)]
pub enum Place {
    Meta,
    Probe,
    Stack(Object, Part),
    /// With its serial.
    Revision(Object, u64),
    Tag(Object, String),
    Pack,
    /// With its number.
    Governance(u64),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Checkpoint,
    Tags,
    Uses,
    Lock,
    JournalStart,
    HistoryEntry,
    /// An earlier state, or a journal that was set aside.
    Copy,
    /// The lease, the journal's later batches, the index entry, the summary and the last checkpoint, which come and go with a run.
    Passing,
}

pub enum Folder {
    Common,
    Project(Kind, String),
    Within(Object),
}

impl Place {
    pub fn of(key: &str) -> Result<Self> {
        let stack = |project, name: Option<&str>, part| {
            Some(Self::Stack(Object::new(Kind::Stack, project, name?).ok()?, part))
        };
        let environment = |project, name| Object::new(Kind::Environment, project, name).ok();
        let place = match parts(key)?[..] {
            [".pulumi", "meta.yaml"] => Some(Self::Meta),
            [".purlin", "probes", _] => Some(Self::Probe),
            [".pulumi", "stacks", project, file] => stack(project, stem(file, ".json"), Part::Checkpoint)
                .or_else(|| stack(project, file.strip_suffix(".pulumi-tags"), Part::Tags))
                .or_else(|| stack(project, stem(file.strip_suffix(".bak")?, ".json"), Part::Passing)),
            [".pulumi", "history", project, name, file] if stem(file, ".history.json").is_some() => {
                stack(project, Some(name), Part::HistoryEntry)
            }
            [".pulumi", "history" | "backups", project, name, _] => stack(project, Some(name), Part::Copy),
            [".pulumi", "locks", "organization", project, name, _] => stack(project, Some(name), Part::Lock),
            [".purlin", "batches", project, name, file] => {
                let part = if file.ends_with("-00000000") { Part::JournalStart } else { Part::Passing };
                stack(project, Some(name), part)
            }
            [".purlin", "leases" | "index" | "summaries", project, file] => {
                stack(project, file.strip_suffix(".json"), Part::Passing)
            }
            [".purlin", "uses", project, file] => stack(project, file.strip_suffix(".json"), Part::Uses),
            [".purlin", "journals", project, file] if file.ends_with(".orphaned") => {
                stack(project, file.rsplit_once(".journal.").map(|(name, _)| name), Part::Copy)
            }
            [".purlin", "environments", project, name, file] => environment(project, name)
                .zip(number(file))
                .map(|(object, serial)| Self::Revision(object, serial)),
            [".purlin", "environments", project, name, "tags", file] => environment(project, name)
                .zip(file.strip_suffix(".json"))
                .map(|(object, tag)| Self::Tag(object, tag.to_owned())),
            [".purlin", "policies", "packs", _, _] => Some(Self::Pack),
            [".purlin", "policies", "governance", file] => number(file).map(Self::Governance),
            _ => None,
        };
        place.ok_or_else(|| unknown(key))
    }

    pub fn object(&self) -> Option<&Object> {
        match self {
            Self::Stack(object, _) | Self::Revision(object, _) | Self::Tag(object, _) => Some(object),
            Self::Meta | Self::Probe | Self::Pack | Self::Governance(_) => None,
        }
    }

    pub fn is_past(&self) -> bool {
        matches!(self, Self::Stack(_, Part::HistoryEntry | Part::Copy) | Self::Revision(..))
    }

    pub fn is_checkpoint(&self) -> bool {
        matches!(self, Self::Stack(_, Part::Checkpoint))
    }
}

impl Folder {
    pub fn of(key: &str) -> Result<Self> {
        Ok(match parts(key)?[..] {
            [".pulumi", "stacks"] | [".purlin", "environments"] | [".purlin", "policies", ..] => Self::Common,
            [".pulumi", "stacks", project] | [".purlin", "journals", project] => {
                Self::Project(Kind::Stack, project.into())
            }
            [".purlin", "environments", project] => Self::Project(Kind::Environment, project.into()),
            [".pulumi", "history" | "backups", project, name]
            | [".pulumi", "locks", "organization", project, name]
            | [".purlin", "batches", project, name] => Self::Within(Object::new(Kind::Stack, project, name)?),
            [".purlin", "environments", project, name]
            | [".purlin", "environments", project, name, "tags"] => {
                Self::Within(Object::new(Kind::Environment, project, name)?)
            }
            _ => return Err(unknown(key)),
        })
    }
}

/// No store gets a key that it might read as another.
fn parts(key: &str) -> Result<Vec<&str>> {
    let is_plain = |part: &&str| {
        part.len() <= 200
            && !part.chars().all(|c| c == '.')
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    let parts = Vec::from_iter(key.split('/'));
    if parts.iter().all(is_plain) { Ok(parts) } else { Err(unknown(key)) }
}

fn stem<'a>(file: &'a str, ending: &str) -> Option<&'a str> {
    FORMS.iter().find_map(|form| file.strip_suffix(form)?.strip_suffix(ending))
}

fn number(file: &str) -> Option<u64> {
    file.strip_suffix(".json")?.parse().ok().filter(|number: &u64| file == format!("{number:08}.json"))
}

fn unknown(key: &str) -> Refusal {
    Refusal::forbidden(format!("`{key}` is no part of the backend"))
        .hint("if a newer purlin wants it, upgrade the server")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_with_an_ending_in_it_is_not_taken_for_another_stack() {
        for (key, owner) in [
            (".pulumi/stacks/a/prod.json.json", "stack:a/prod.json"),
            (".pulumi/stacks/a/prod.json.gz.bak", "stack:a/prod"),
            (".pulumi/stacks/a/prod.json.pulumi-tags", "stack:a/prod.json"),
            (".purlin/journals/a/prod.journal.1.journal.2.orphaned", "stack:a/prod.journal.1"),
            (".purlin/environments/a/tags/tags/v1.json", "environment:a/tags"),
        ] {
            assert_eq!(Place::of(key).unwrap().object().unwrap().to_string(), owner);
        }
    }

    #[test]
    fn other_keys_are_nobodys() {
        for key in [
            ".pulumi/history/a/dev/../prod/x",
            ".pulumi/history/a/dev/..",
            ".pulumi/stacks/prod.json",
            ".pulumi/stacks/a//prod.json",
            ".pulumi/stacks/a/pro%64.json",
            ".purlin/environments/a/b/1.json",
            ".purlin/uploads/a/dev/0",
        ] {
            assert!(Place::of(key).is_err(), "{key}");
        }
    }
}
