//! `--editor`, and running it.

use std::path::Path;
use std::process::Command;

use clap::Args;
use purlin_core::{Error, Result, err};
use purlin_workspace::Workspace;

use crate::errors::usage;

#[derive(Args)]
pub struct Editor {
    /// The editor's command [default: $VISUAL, $EDITOR or vi]
    #[arg(long, value_name = "COMMAND")]
    editor: Option<String>,
}

impl Editor {
    pub fn open(&self, workspace: &Workspace, file: &Path) -> Result<()> {
        let variable = |name| workspace.variables.text(name);
        let editor = self.editor.as_deref().or(variable("VISUAL")).or(variable("EDITOR")).unwrap_or("vi");
        // Without `--wait`, VS Code returns before the file is edited.
        let words = shlex::split(if editor == "code" { "code --wait" } else { editor }).unwrap_or_default();
        let (program, arguments) = words.split_first().ok_or_else(|| {
            usage("the editor is not a command").hint("check the quotes in --editor, VISUAL or EDITOR")
        })?;
        let status = Command::new(program).args(arguments).arg(file).status().map_err(|error| {
            Error::from(error).context(format!("cannot start {program}")).hint("pass --editor, or set VISUAL")
        })?;
        if !status.success() {
            return Err(err!("the editor failed with {status}, so nothing was saved"));
        }
        Ok(())
    }
}
