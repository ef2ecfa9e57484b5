use clap::Args;
use purlin_core::{Result, err};
use purlin_state::Stack;
use purlin_workspace::Workspace;
use purlin_workspace::stacks::outputs::{bare, outputs, variable_for};
use serde_json::{Map, Value as Json};

#[derive(Args)]
pub struct Output {
    /// Print only this output
    name: Option<String>,
    /// Print JSON
    #[arg(short, long)]
    json: bool,
    /// Print assignments for a POSIX shell
    #[arg(long, conflicts_with = "json")]
    shell: bool,
    /// Show secrets in clear
    #[arg(long)]
    show_secrets: bool,
}

impl Output {
    pub fn run(self, workspace: &Workspace, stack: &Stack) -> Result<()> {
        let outputs = outputs(workspace, stack, &stack.load()?, self.name.as_deref(), self.show_secrets)?;
        let ui = workspace.ui.as_ref();
        match self.name.as_ref().and_then(|name| outputs.get(name)) {
            _ if self.shell => {
                outputs.iter().try_for_each(|(name, value)| ui.print(&assignment(name, value)?))
            }
            Some(value) if self.json => ui.print_json(value),
            Some(value) => ui.print(&bare(value)),
            None if self.json => ui.print_json(&outputs),
            None => print_table(workspace, &outputs),
        }
    }
}

pub fn print_table(workspace: &Workspace, outputs: &Map<String, Json>) -> Result<()> {
    workspace.ui.print(&format!("Current stack outputs ({}):", outputs.len()))?;
    if outputs.is_empty() {
        return Ok(());
    }
    let rows = outputs.iter().map(|(name, value)| vec![format!("    {name}"), bare(value)]);
    workspace.ui.print_table(&["    OUTPUT", "VALUE"], rows)
}

/// The output is meant for `eval`, so neither the name nor the value may be able to run anything.
fn assignment(name: &str, value: &Json) -> Result<String> {
    let (variable, text) = (variable_for(name), bare(value));
    let quoted = shlex::try_quote(&text)
        .map_err(|_| err!("the output `{name}` has a NUL character, which a shell cannot hold"))?;
    Ok(format!("{variable}={quoted}"))
}
