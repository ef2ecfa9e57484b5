//! Roles, and what they can be held on.

use std::fmt;

use purlin_core::stack::check_name;
use purlin_core::{StackRef, fits};
use purlin_environments::Name;

use crate::refusal::{Refusal, Result};
use crate::words::words;

words! {
    /// Every role includes `read`, and `administer` includes all.
    Role {
        Read = "read",
        ReadSecrets = "readSecrets",
        Deploy = "deploy",
        Approve = "approve",
        ManagePolicy = "managePolicy",
        Administer = "administer",
    }
}

words! {
    Kind { Stack = "stack", Environment = "environment" }
}

/// `stack:PROJECT/NAME` or `environment:PROJECT/NAME`.
#[derive(Clone, Debug, PartialEq)]
pub struct Object {
    pub kind: Kind,
    pub project: String,
    pub name: String,
}

/// `*`, `project:PATTERN`, `stack:PATTERN/PATTERN` or `environment:PATTERN/PATTERN`.
#[derive(Clone, Debug)]
pub struct Scope {
    kind: Option<Kind>,
    project: String,
    name: String,
}

impl Role {
    pub fn includes(self, other: Role) -> bool {
        self == other || self == Role::Administer || other == Role::Read
    }
}

impl Object {
    pub fn new(kind: Kind, project: &str, name: &str) -> Result<Self> {
        check_name("project", project)?;
        check_name(kind.word(), name)?;
        Ok(Self { kind, project: project.to_owned(), name: name.to_owned() })
    }

    /// From `PROJECT/NAME`.
    pub fn labelled(kind: Kind, label: &str) -> Result<Self> {
        let (project, name) = label.split_once('/').unwrap_or(("", label));
        Self::new(kind, project, name)
    }

    pub fn parse(text: &str) -> Option<Self> {
        let (kind, label) = text.split_once(':')?;
        Self::labelled(kind.to_owned().try_into().ok()?, label).ok()
    }

    pub fn label(&self) -> String {
        format!("{}/{}", self.project, self.name)
    }

    pub fn stack(&self) -> StackRef {
        StackRef { project: self.project.clone(), name: self.name.clone() }
    }

    pub fn environment(&self) -> Name {
        Name { project: self.project.clone(), name: self.name.clone() }
    }

    /// Its page in the console.
    pub fn path(&self) -> String {
        format!("/{}s/{}", self.kind, self.label())
    }
}

impl From<&StackRef> for Object {
    fn from(stack: &StackRef) -> Self {
        Self { kind: Kind::Stack, project: stack.project.clone(), name: stack.name.clone() }
    }
}

impl From<&Name> for Object {
    fn from(name: &Name) -> Self {
        Self { kind: Kind::Environment, project: name.project.clone(), name: name.name.clone() }
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}/{}", self.kind, self.project, self.name)
    }
}

impl Scope {
    pub fn everything() -> Self {
        Self { kind: None, project: "*".into(), name: "*".into() }
    }

    pub fn parse(text: &str) -> Result<Self> {
        let parts = match text.split_once(':') {
            None if text == "*" => Some((None, ("*", "*"))),
            Some(("project", project)) => Some((None, (project, "*"))),
            Some((kind, label)) => Kind::try_from(kind.to_owned()).ok().map(Some).zip(label.split_once('/')),
            None => None,
        };
        let is_pattern = |part: &str| check_name("", &part.replace('*', "x")).is_ok();
        match parts {
            Some((kind, (project, name))) if is_pattern(project) && is_pattern(name) => {
                Ok(Self { kind, project: project.to_owned(), name: name.to_owned() })
            }
            _ => Err(Refusal::invalid(format!("`{text}` is not a scope")).hint(
                "write *, project:PROJECT, stack:PROJECT/STACK or environment:PROJECT/NAME; * stands for any text",
            )),
        }
    }

    /// `project:*` is not everything, because it leaves out what belongs to the server as a whole.
    pub fn is_everything(text: &str) -> bool {
        text == "*"
    }

    pub fn has(&self, object: &Object) -> bool {
        self.reaches(object.kind, &object.project) && fits(&self.name, &object.name)
    }

    pub fn reaches(&self, kind: Kind, project: &str) -> bool {
        self.kind.is_none_or(|granted| granted == kind) && fits(&self.project, project)
    }
}

impl From<&Object> for Scope {
    fn from(object: &Object) -> Self {
        Self { kind: Some(object.kind), project: object.project.clone(), name: object.name.clone() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scope_has_only_what_it_names() {
        let objects = ["stack:shop/dev", "stack:shop/prod", "stack:shop2/dev", "environment:shop/dev"];
        for (scope, expected) in [
            ("*", [true, true, true, true]),
            ("project:shop", [true, true, false, true]),
            ("stack:shop/d*", [true, false, false, false]),
            ("stack:*/dev", [true, false, true, false]),
            ("environment:shop/*", [false, false, false, true]),
        ] {
            let has = |object| Scope::parse(scope).unwrap().has(&Object::parse(object).unwrap());
            assert_eq!(objects.map(has), expected, "{scope}");
        }
    }

    #[test]
    fn a_slip_is_no_scope() {
        for text in
            ["", "shop", "stack:shop", "stack:a/b/c", "project:a/b", "stacks:a/b", "stack:/", "project:"]
        {
            assert!(Scope::parse(text).is_err(), "{text}");
        }
    }
}
