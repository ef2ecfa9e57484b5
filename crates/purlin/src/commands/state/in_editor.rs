//! `state edit`.

use std::path::Path;

use clap::Args;
use purlin_config::text;
use purlin_core::json::Secrets;
use purlin_core::{Context, Error, ErrorClass, Result};
use purlin_state::{Stack, State};
use purlin_workspace::Workspace;
use purlin_workspace::scratch::Scratch;
use purlin_workspace::stacks::import;
use purlin_workspace::ui::is_yes;

use crate::errors::usage;
use crate::flags::Editor;

#[derive(Args)]
pub struct InEditor {
    #[command(flatten)]
    editor: Editor,
}

impl InEditor {
    /// The lock is held throughout, so that no update can be lost under the edit.
    pub fn run(self, workspace: &Workspace, stack: &Stack, yes: bool) -> Result<()> {
        let (ui, must_ask) = (workspace.ui.as_ref(), !workspace.skips_confirmation(yes));
        if must_ask && !ui.is_interactive() {
            return Err(usage("`state edit` needs a terminal")
                .hint("or pass --yes, with an --editor that needs none"));
        }
        let mut writer = workspace.lock(stack)?;
        let (before, scratch) = (writer.state()?.to_export(Secrets::AlreadySealed)?, Scratch::new()?);
        let file = scratch.write("state.json", &before)?;
        let edited = loop {
            self.editor.open(workspace, &file)?;
            if fs_err::read(&file)? == before {
                ui.note("Nothing was changed.");
                return Ok(());
            }
            match read(&file, stack).context("the edited state is not valid") {
                Err(error) if ui.is_interactive() => ui.warn(error),
                edited => break edited?,
            }
            if !is_yes(&ui.ask("Go on editing? [yes/no]")?) {
                return Err(Error::new("nothing was saved").class(ErrorClass::Cancelled));
            }
        };
        if must_ask {
            ui.confirm("This replaces the state with what you have saved. Go on?")?;
        }
        import::replace(workspace, &mut writer, edited, false)?;
        ui.note("The state is saved.");
        Ok(())
    }
}

fn read(file: &Path, stack: &Stack) -> Result<State> {
    let state = State::parse(text::decode(&fs_err::read(file)?)?.as_bytes())?;
    import::check(&state.snapshot, &stack.name).map(|()| state)
}
