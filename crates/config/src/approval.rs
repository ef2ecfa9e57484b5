//! `signers` in `Purlin.yaml`, and each stack's `requirePlan`.

use std::path::{Path, PathBuf};

use purlin_core::stack::check_name;
use purlin_core::{Error, ErrorClass, Result, Site};

use crate::purlin_file_form;
use crate::yaml::{Document, Entry, Node, Scalar};

#[derive(Clone, Default)]
pub struct Approvals {
    pub signers: Vec<Signer>,
    requirements: Vec<Requirement>,
}

#[derive(Clone)]
pub struct Signer {
    pub name: String,
    /// The key, or its file as seen from `folder`.
    pub key: String,
    pub folder: PathBuf,
    pub site: Site,
}

#[derive(Clone)]
pub struct Requirement {
    stack: String,
    pub signatures: usize,
    /// `None` for any of the signers.
    pub signers: Option<Vec<String>>,
    pub same_program: bool,
    pub site: Site,
}

impl Approvals {
    pub(crate) fn read(document: &Document, folder: &Path) -> Result<Self> {
        let signer = |Entry { key, value, .. }: &Entry| {
            let (text, site) = (document.text(value, "a signer's public key")?, document.site(&value.range));
            Ok(Signer { name: key.clone(), key: text.to_owned(), folder: folder.into(), site })
        };
        let signers =
            document.entries_of(&document.root, "signers")?.iter().map(signer).collect::<Result<_>>()?;
        let mut requirements = Vec::new();
        // `defaults::read` reports the mistakes in `stacks` itself.
        for stack in document.entries_of(&document.root, "stacks").unwrap_or_default() {
            let entries = stack.value.entries();
            let Some(entry) = entries.iter().find(|entry| entry.key == "requirePlan") else { continue };
            check_name("stack", &stack.key)
                .map_err(|error| error.class(ErrorClass::General).at(document.site(&stack.key_range)))?;
            requirements.extend(Requirement::read(document, &stack.key, &entry.value)?);
        }
        Ok(Self { signers, requirements })
    }

    /// A file can add to what those above it require, and take nothing away.
    pub(crate) fn beside(mut self, base: Self) -> Self {
        let names = Vec::from_iter(base.signers.iter().map(|signer| signer.name.clone()));
        self.signers.retain(|signer| !names.contains(&signer.name));
        let inherited = base.requirements.into_iter().map(|requirement| Requirement {
            signers: requirement.signers.or_else(|| Some(names.clone())),
            ..requirement
        });
        Self {
            requirements: inherited.chain(self.requirements).collect(),
            signers: [base.signers, self.signers].concat(),
        }
    }

    pub fn required_of(&self, stack: &str) -> Vec<&Requirement> {
        self.requirements.iter().filter(|requirement| requirement.stack == stack).collect()
    }
}

impl Requirement {
    fn read(document: &Document, stack: &str, node: &Node) -> Result<Option<Self>> {
        let site = document.site(&node.range);
        let any_plan = Self { stack: stack.into(), signatures: 0, signers: None, same_program: false, site };
        match node.scalar() {
            Some(Scalar::Bool(is_required)) => return Ok(is_required.then_some(any_plan)),
            Some(_) => {
                return Err(Error::new("`requirePlan` is `true`, `false` or a mapping")
                    .at(any_plan.site)
                    .hint("write it like {signatures: 2, signers: [NAME, ...]}"));
            }
            None => document.allow::<purlin_file_form::Requirement>(node, "`requirePlan`")?,
        }
        if let Some(empty) = node.entries().iter().find(|entry| entry.value.is_null()) {
            return Err(document.error(&empty.key_range, format!("`{}` has no value", empty.key)));
        }
        let count = |node: &Node| {
            let count = node.text().and_then(|text| text.parse().ok());
            count.ok_or_else(|| document.error(&node.range, "`signatures` must be a whole number"))
        };
        let same_program = |node: &Node| document.flag(node, "`sameProgram`");
        Ok(Some(Self {
            signatures: node.get("signatures").map_or(Ok(1), count)?,
            signers: node.get("signers").map(|names| document.texts(names, "`signers`")).transpose()?,
            same_program: node.get("sameProgram").map_or(Ok(false), same_program)?,
            ..any_plan
        }))
    }
}
