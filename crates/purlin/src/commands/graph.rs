use std::collections::BTreeSet;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use purlin_core::Result;
use purlin_report::drawing::{Arrow, Drawing, Node, of_resources};
use purlin_workspace::Workspace;
use purlin_workspace::application::Application;
use purlin_workspace::application::graph::StackGraph;

use crate::errors::usage;
use crate::flags::StackFlag;

#[derive(Args)]
#[command(mut_arg("stack", |argument| argument.help(
    "In a project, draw this stack's resources. Elsewhere, or with --all, draw only the stacks of this name"
)))]
pub struct Graph {
    #[command(flatten)]
    stack: StackFlag,
    /// Draw stacks, even with --stack
    #[arg(long, conflicts_with = "resources")]
    all: bool,
    /// Draw the resources of the selected stack
    #[arg(long)]
    resources: bool,
    /// The drawing's format [default: as the name of --out ends, or dot]
    #[arg(short, long, value_enum)]
    format: Option<Format>,
    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Svg,
    #[value(alias = "gv")]
    Dot,
    #[value(alias = "mmd")]
    Mermaid,
}

impl Graph {
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        let (name, in_project) = (self.stack.name(), workspace.project()?.is_some());
        let drawing = if self.resources
            || !self.all && name.is_some_and(|name| in_project || name.contains('/'))
        {
            of_resources(&workspace.stack(name)?.load()?.snapshot)
        } else {
            of_stacks(&StackGraph::draw(&Application::find_or_everything(workspace)?, name, name.is_none())?)
        };
        let ending = self.out.as_ref().and_then(|path| path.extension()?.to_str());
        let format = match (self.format, ending) {
            (Some(format), _) => format,
            (None, None) => Format::Dot,
            (None, Some(ending)) => Format::from_str(ending, true).map_err(|_| {
                usage(format!("no format goes by the ending .{ending}"))
                    .hint("pass --format svg, dot or mermaid")
            })?,
        };
        let text = match format {
            Format::Svg => drawing.to_svg(),
            Format::Dot => drawing.to_dot(),
            Format::Mermaid => drawing.to_mermaid(),
        };
        match self.out {
            Some(path) => Ok(fs_err::write(path, text)?),
            None => workspace.ui.write(text.as_bytes()),
        }
    }
}

fn of_stacks(map: &StackGraph<'_>) -> Drawing {
    let mut drawing = Drawing::default();
    for (to, node) in map.nodes.iter().enumerate() {
        let marks = [node.is_shared().then_some("shared"), (!node.is_deployed).then_some("not deployed")];
        let detail = Vec::from_iter(marks.into_iter().flatten()).join(", ");
        drawing.nodes.push(Node { name: node.label(), detail });
        let needs = BTreeSet::from_iter(node.needs.iter().map(|(need, _)| *need));
        drawing.arrows.extend(needs.into_iter().map(|from| Arrow { from, to, label: node.links_to(from) }));
    }
    drawing
}
