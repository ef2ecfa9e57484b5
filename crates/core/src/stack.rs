//! The name of a stack.

use std::fmt;

use crate::{ErrorClass, Result, err};

/// The only organisation that a self-managed backend has.
pub const ORGANIZATION: &str = "organization";

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct StackRef {
    pub project: String,
    pub name: String,
}

impl StackRef {
    pub fn new(project: &str, name: &str) -> Result<Self> {
        check_name("project", project)?;
        check_name("stack", name)?;
        Ok(Self { project: project.to_owned(), name: name.to_owned() })
    }

    /// `PROJECT/STACK`.
    pub fn label(&self) -> String {
        format!("{}/{}", self.project, self.name)
    }

    /// Reads `STACK`, `organization/STACK` or `organization/PROJECT/STACK`.
    pub fn parse(text: &str, current_project: Option<&str>) -> Result<Self> {
        match (text.split('/').collect::<Vec<_>>().as_slice(), current_project) {
            ([ORGANIZATION, project, name], _) => Self::new(project, name),
            ([name] | [ORGANIZATION, name], Some(project)) => Self::new(project, name),
            ([name] | [ORGANIZATION, name], None) => Err(err!(
                "there is no Pulumi.yaml here to say which project `{text}` is in"
            )
            .hint(format!("run this in the project's folder, or write {ORGANIZATION}/PROJECT/{name}"))),
            _ => Err(err!("`{text}` is not a stack name")
                .hint(format!("write STACK or {ORGANIZATION}/PROJECT/STACK, with that very first word"))
                .class(ErrorClass::Usage)),
        }
    }
}

/// These names become file names, so nothing that could leave a folder gets through.
pub fn check_name(what: &str, name: &str) -> Result<()> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    if name.len() > 100 || !name.chars().all(allowed) || name.chars().all(|c| c == '.') {
        return Err(err!("`{name}` is not a valid {what} name")
            .hint("use up to 100 letters, digits, hyphens, underscores and periods")
            .class(ErrorClass::Usage));
    }
    Ok(())
}

impl fmt::Display for StackRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{ORGANIZATION}/{}/{}", self.project, self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_and_full_names_agree() {
        let wanted = StackRef::new("demo", "dev").unwrap();
        for text in ["dev", "organization/dev", "organization/demo/dev"] {
            assert_eq!(StackRef::parse(text, Some("demo")).unwrap(), wanted);
        }
    }

    #[test]
    fn names_cannot_leave_their_folder() {
        for text in ["", "..", "organization/../dev", "a/b/c", "a b"] {
            assert!(StackRef::parse(text, Some("demo")).is_err(), "{text}");
        }
    }
}
