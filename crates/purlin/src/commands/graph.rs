use std::collections::BTreeSet;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use purlin_core::{Error, ErrorClass, Result};
use purlin_report::drawing::{Arrow, Drawing, Node, of_resources};

use crate::application::Application;
use crate::application::map::Map;
use crate::context::Context;
use crate::selection::StackFlag;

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
    pub fn run(self, context: &Context) -> Result<()> {
        let (name, in_project) = (self.stack.name(), context.project()?.is_some());
        let drawing =
            if self.resources || !self.all && name.is_some_and(|name| in_project || name.contains('/')) {
                of_resources(&context.stack(name)?.load()?.snapshot)
            } else {
                of_stacks(&Map::draw(&Application::find_or_everything(context)?, name, name.is_none())?)
            };
        let ending = self.out.as_ref().and_then(|path| path.extension()?.to_str());
        let by_ending = |ending| {
            Format::from_str(ending, true).map_err(|_| {
                Error::new(format!("no format goes by the ending .{ending}"))
                    .hint("pass --format svg, dot or mermaid")
                    .class(ErrorClass::Usage)
            })
        };
        let text = match self.format.map_or_else(|| ending.map_or(Ok(Format::Dot), by_ending), Ok)? {
            Format::Svg => drawing.to_svg(),
            Format::Dot => drawing.to_dot(),
            Format::Mermaid => drawing.to_mermaid(),
        };
        match self.out {
            Some(path) => Ok(fs_err::write(path, text)?),
            None => context.terminal.write(text.as_bytes()),
        }
    }
}

fn of_stacks(map: &Map<'_>) -> Drawing {
    let mut drawing = Drawing::default();
    for (to, node) in map.nodes.iter().enumerate() {
        let marks = [node.is_shared().then_some("shared"), (!node.is_standing).then_some("not deployed")];
        drawing.nodes.push(Node {
            name: node.label(),
            detail: Vec::from_iter(marks.into_iter().flatten()).join(", "),
        });
        let needs = BTreeSet::from_iter(node.needs.iter().map(|(need, _)| *need));
        drawing.arrows.extend(needs.into_iter().map(|from| Arrow { from, to, label: node.links_to(from) }));
    }
    drawing
}
