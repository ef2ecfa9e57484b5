//! `schema`: a type's inputs and outputs, under the names that YAML uses.

use std::collections::BTreeMap;

use clap::{Args, ValueEnum};
use purlin_config::{form, purlin_file_form};
use purlin_core::Result;
use purlin_core::schema::short_token;
use purlin_report::text;
use purlin_workspace::Workspace;
use purlin_workspace::schema::{Described, Nodes, describe};

pub const USUAL_DEPTH: usize = 3;
const LONGEST_SUMMARY: usize = 90;

#[derive(Args)]
pub struct SchemaCommand {
    /// A resource type or function, such as aws:s3:Bucket. A package's name lists what it has
    #[arg(required_unless_present = "of_file", value_name = "TYPE")]
    types: Vec<String>,
    /// Print the JSON Schema of a kind of file instead, for an editor
    #[arg(long, value_name = "KIND", conflicts_with_all = ["types", "depth"])]
    of_file: Option<FileKind>,
    /// Show only so many levels of nested properties [default: 3, and all in JSON]
    #[arg(long, value_name = "N")]
    depth: Option<usize>,
    /// Print JSON
    #[arg(short, long)]
    json: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum FileKind {
    /// Purlin.yaml
    Settings,
    /// An environment's definition
    Environment,
    /// Artifacts and releases
    Manifest,
    /// PulumiPolicy.yaml with rules in CEL
    Policy,
}

impl SchemaCommand {
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        if let Some(kind) = self.of_file {
            return workspace.ui.print_json(&match kind {
                FileKind::Settings => form::schema::<purlin_file_form::File>(),
                FileKind::Environment => form::schema::<purlin_environments::Form>(),
                FileKind::Manifest => form::schema::<purlin_plans::artifacts::written::File>(),
                FileKind::Policy => form::schema::<purlin_policy::rules::written::Pack>(),
            });
        }
        let described = describe(
            workspace,
            &self.types,
            self.depth.unwrap_or(if self.json { usize::MAX } else { USUAL_DEPTH }),
        )?;
        if self.json {
            return workspace.ui.print_json(&BTreeMap::from_iter(described));
        }
        let pages: Vec<_> = described.iter().map(|(token, described)| page(token, described)).collect();
        workspace.ui.print(&pages.join("\n\n"))
    }
}

pub fn page(token: &str, described: &Described) -> String {
    let (kind, inputs, outputs) = match described {
        Described::Package { resources, functions } => {
            let tokens = resources.iter().chain(functions).map(|token| text::one_line(token));
            return Vec::from_iter(tokens).join("\n");
        }
        Described::Resource { inputs, outputs } => ("resource", inputs, outputs),
        Described::Function { inputs, outputs } => ("function", inputs, outputs),
    };
    let mut lines = vec![text::one_line(&format!("{} ({kind} {token})", short_token(token)))];
    for (heading, nodes) in [("Inputs:", inputs), ("Outputs:", outputs)] {
        let mut rows = Vec::new();
        add_rows(nodes, 1, &mut rows);
        lines.extend([String::new(), heading.to_owned()].into_iter().chain(text::table(&rows)));
    }
    lines.join("\n")
}

fn add_rows(nodes: &Nodes, level: usize, rows: &mut Vec<Vec<String>>) {
    for (name, node) in nodes {
        let layers: Vec<_> = std::iter::successors(Some(node), |node| node.items.as_deref()).collect();
        let marks = [(node.required, ", required"), (node.secret, ", secret")]
            .map(|(is_set, mark)| if is_set { mark } else { "" });
        let r#type =
            layers.iter().map(|layer| layer.r#type).collect::<Vec<_>>().join(" of ") + &marks.concat();
        let name = "  ".repeat(level) + &text::one_line(name);
        rows.push(vec![name, r#type, summary(&node.description)]);
        for inner in layers.iter().filter_map(|layer| layer.properties.as_ref()) {
            add_rows(inner, level + 1, rows);
        }
    }
}

fn summary(description: &str) -> String {
    let line = description.lines().next().unwrap_or_default();
    let sentence = text::one_line(line.split_inclusive(". ").next().unwrap_or_default().trim_end());
    match sentence.char_indices().nth(LONGEST_SUMMARY) {
        Some((end, _)) => format!("{}…", &sentence[..end]),
        None => sentence,
    }
}
