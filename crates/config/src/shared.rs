//! `shared` in `Purlin.yaml`: the resources that one stack manages for all of a project's stacks.

use purlin_core::stack::check_name;
use purlin_core::{Error, ErrorClass, Result, Site};

use crate::purlin_file_form;
use crate::yaml::{Document, Node};

const USUAL_STACK: &str = "shared";

#[derive(Clone)]
pub struct Shared {
    pub stack: String,
    /// Logical names and patterns of URNs.
    pub resources: Vec<String>,
    pub site: Site,
    /// It is written above the project's folder, and so may be meant for other projects only.
    pub is_inherited: bool,
}

impl Shared {
    pub(crate) fn read(document: &Document, node: &Node) -> Result<Self> {
        document.allow::<purlin_file_form::Shared>(node, "`shared`")?;
        let site = document.site(&node.range);
        let stack = document.optional_text(node, "stack")?.unwrap_or_else(|| USUAL_STACK.into());
        check_name("stack", &stack).map_err(|error| error.class(ErrorClass::General).at(site.clone()))?;
        let resources = node.get("resources").ok_or_else(|| {
            Error::new("`shared` needs `resources`").at(site.clone()).hint("list their logical names")
        })?;
        let site = document.site(&resources.range);
        Ok(Self { stack, resources: document.texts(resources, "`resources`")?, site, is_inherited: false })
    }
}
