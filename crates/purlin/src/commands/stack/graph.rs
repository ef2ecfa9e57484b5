use std::collections::BTreeSet;
use std::path::PathBuf;

use clap::Args;
use purlin_core::Result;
use purlin_core::record::Edge;
use purlin_planner::Ledger;
use purlin_report::drawing::{dot_quoted as quote, inputs_from};
use purlin_state::Stack;
use purlin_workspace::Workspace;

#[derive(Args)]
pub struct Graph {
    /// Write to this file instead of standard output
    file: Option<PathBuf>,
    /// Leave out the edges from children to parents
    #[arg(long)]
    ignore_parent_edges: bool,
    /// Leave out the edges from resources to their dependants
    #[arg(long)]
    ignore_dependency_edges: bool,
    /// The colour of the edges to parents
    #[arg(long, default_value = "#AA6639", value_name = "COLOR")]
    parent_edge_color: String,
    /// The colour of the edges to dependants
    #[arg(long, default_value = "#246C60", value_name = "COLOR")]
    dependency_edge_color: String,
    /// Label nodes with names instead of URNs
    #[arg(long)]
    short_node_name: bool,
    /// DOT text to put at the top of the graph
    #[arg(long, value_name = "TEXT")]
    dot_fragment: Option<String>,
}

impl Graph {
    pub fn run(self, workspace: &Workspace, stack: &Stack) -> Result<()> {
        let ledger = Ledger::new(&stack.load()?.snapshot);
        let mut statements: Vec<_> = self.dot_fragment.iter().cloned().collect();
        for id in ledger.ids() {
            let record = ledger.record(id);
            let label = if self.short_node_name { record.urn.name() } else { record.urn.as_str() };
            statements.push(format!("Resource{} [label={}];", id.0, quote(label)));
            let targets = |wanted: Edge| {
                let edges = ledger.edges(id).filter(|(edge, _)| *edge == wanted);
                BTreeSet::from_iter(edges.map(|(_, target)| target))
            };
            if !self.ignore_parent_edges {
                let color = quote(&self.parent_edge_color);
                for parent in targets(Edge::Parent) {
                    statements.push(format!("Resource{} -> Resource{} [color = {color}];", id.0, parent.0));
                }
            }
            if !self.ignore_dependency_edges {
                let color = quote(&self.dependency_edge_color);
                for need in targets(Edge::Dependency) {
                    let label = quote(&inputs_from(record, &ledger.record(need).urn).join(", "));
                    let edge = format!("Resource{} -> Resource{}", need.0, id.0);
                    statements.push(format!("{edge} [color = {color}, label = {label}];"));
                }
            }
        }
        let body = String::from_iter(statements.iter().map(|statement| format!("    {statement}\n")));
        let dot = format!("strict digraph {{\n{body}}}\n");
        match self.file {
            Some(path) => Ok(fs_err::write(path, dot)?),
            None => workspace.ui.write(dot.as_bytes()),
        }
    }
}
