//! A graph of stacks or resources, as DOT, Mermaid or SVG. Labels stay text in all three.

mod layout;
mod resources;
mod svg;

pub use self::resources::{inputs_from, of_resources};
use crate::text::one_line;

#[derive(Default)]
pub struct Drawing {
    pub nodes: Vec<Node>,
    pub arrows: Vec<Arrow>,
}

pub struct Node {
    pub name: String,
    /// A second line, which may be empty.
    pub detail: String,
}

/// From what is needed to what needs it.
pub struct Arrow {
    pub from: usize,
    pub to: usize,
    pub label: String,
}

impl Node {
    fn lines(&self) -> impl Iterator<Item = String> {
        [&self.name, &self.detail].into_iter().filter(|line| !line.is_empty()).map(|line| one_line(line))
    }
}

impl Drawing {
    pub fn to_dot(&self) -> String {
        let quote = |text: &str| dot_quoted(&text.replace('&', "&amp;"));
        let nodes = self.nodes.iter().enumerate().map(|(number, node)| {
            format!("    n{number} [label={}];\n", quote(&Vec::from_iter(node.lines()).join("\n")))
        });
        let arrows = self.arrows.iter().map(|Arrow { from, to, label }| {
            format!("    n{from} -> n{to} [label={}];\n", quote(&one_line(label)))
        });
        let body = String::from_iter(nodes.chain(arrows));
        format!("digraph {{\n    rankdir=LR;\n    node [shape=box];\n{body}}}\n")
    }

    pub fn to_mermaid(&self) -> String {
        let nodes = self.nodes.iter().enumerate().map(|(number, node)| {
            let lines = Vec::from_iter(node.lines().map(|line| mermaid_text(&line)));
            format!("    n{number}[\"{}\"]\n", lines.join("<br>"))
        });
        let arrows = self.arrows.iter().map(|Arrow { from, to, label }| match label.is_empty() {
            true => format!("    n{from} --> n{to}\n"),
            false => format!("    n{from} -->|\"{}\"| n{to}\n", mermaid_text(&one_line(label))),
        });
        format!("flowchart LR\n{}", String::from_iter(nodes.chain(arrows)))
    }
}

pub fn dot_quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}

/// Mermaid reads HTML, Markdown, formulas and its own directives even inside quotes.
fn mermaid_text(text: &str) -> String {
    let spell = |c: char| match c.is_alphanumeric() || " -_./:,()".contains(c) {
        true => c.to_string(),
        false => format!("#{};", u32::from(c)),
    };
    text.chars().map(spell).collect()
}
