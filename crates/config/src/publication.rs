//! `publish` in `Purlin.yaml`: outputs that go to an environment after each update.

use purlin_core::{Error, PropertyPath, Result, Site, StackRef};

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
        let outputs = match &outputs.content {
            Content::Map(entries) => {
                let renamed = entries.iter().map(|entry| {
                    Ok((entry.key.clone(), document.text(&entry.value, "an output")?.to_owned()))
                });
                renamed.collect::<Result<_>>()?
            }
            _ => document.texts(outputs, "`outputs`")?.into_iter().map(|name| (name.clone(), name)).collect(),
        };
        let path = |node: &Node| {
            PropertyPath::parse(document.text(node, "`under`")?)
                .map_err(|error: Error| error.at(document.site(&node.range)))
        };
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
