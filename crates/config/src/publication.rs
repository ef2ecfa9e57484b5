//! `publish` in `Purlin.yaml`: outputs that go to an environment after each update.

use purlin_core::{PropertyPath, Result, Site, StackRef};

use crate::purlin_file_form;
use crate::yaml::{Content, Document, Node};

#[derive(Clone)]
pub struct Publication {
    environment: String,
    /// The name in the environment, and the output's own.
    pub outputs: Vec<(String, String)>,
    pub under: PropertyPath,
    pub prefix: Option<String>,
    /// `None` for all.
    stacks: Option<Vec<String>>,
    pub site: Site,
}

impl Publication {
    /// One, or a list of them.
    pub(crate) fn read_all(document: &Document, node: &Node) -> Result<Vec<Self>> {
        let items = if let Content::List(items) = &node.content { items } else { std::slice::from_ref(node) };
        items.iter().map(|item| Self::read(document, item)).collect()
    }

    fn read(document: &Document, node: &Node) -> Result<Self> {
        document.allow::<purlin_file_form::Publication>(node, "an entry of `publish`")?;
        let lacks = |key| document.error(&node.range, format!("an entry of `publish` needs `{key}`"));
        let outputs = node.get("outputs").ok_or_else(|| lacks("outputs"))?;
        let output_name = |name: &Node| document.text(name, "an output").map(str::to_owned);
        let outputs = match &outputs.content {
            Content::Map(_) => document.map_of(node, "outputs", output_name)?,
            _ => document.texts(outputs, "`outputs`")?.into_iter().map(|name| (name.clone(), name)).collect(),
        };
        let path = |node: &Node| document.parsed(node, "`under`", PropertyPath::parse);
        Ok(Self {
            environment: document.optional_text(node, "environment")?.ok_or_else(|| lacks("environment"))?,
            outputs,
            under: node.get("under").map(path).transpose()?.unwrap_or_default(),
            prefix: document.optional_text(node, "prefix")?,
            stacks: node.get("stacks").map(|stacks| document.texts(stacks, "`stacks`")).transpose()?,
            site: document.site(&node.range),
        })
    }

    /// The name of the environment, if this stack publishes there.
    pub fn environment_of(&self, stack: &StackRef) -> Option<String> {
        let applies = self.stacks.as_ref().is_none_or(|stacks| stacks.contains(&stack.name));
        applies
            .then(|| self.environment.replace("${project}", &stack.project).replace("${stack}", &stack.name))
    }
}
