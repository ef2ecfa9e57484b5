//! `shim`: the Automation SDKs and other tools run a program that must be called `pulumi`.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use clap::Args;
use purlin_core::{Diagnostic, Result, err};
use purlin_platform::{files, programs};
use purlin_workspace::Workspace;

const NAME: &str = "pulumi";

pub fn is_started_as_pulumi() -> bool {
    std::env::args_os().next().is_some_and(|name| is_called(name.as_ref(), NAME))
}

fn is_called(path: &Path, program: &str) -> bool {
    path.file_name().and_then(OsStr::to_str).is_some_and(|name| programs::name_in(name) == program)
}

#[derive(Args)]
pub struct Shim {
    /// The folder to make the link in
    dir: PathBuf,
}

impl Shim {
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        let program = fs_err::canonicalize(std::env::current_exe()?)?;
        fs_err::create_dir_all(&self.dir)?;
        let folder = fs_err::canonicalize(&self.dir)?;
        let link = folder.join(programs::file_name(NAME));
        let is_this_program = |path: &Path| path.canonicalize().is_ok_and(|end| end == program);
        if !is_this_program(&link) {
            // A link to a purlin that has moved or been upgraded.
            if link.read_link().is_ok_and(|target| is_called(&target, "purlin")) {
                fs_err::remove_file(&link)?;
            } else if link.symlink_metadata().is_ok() {
                return Err(err!("{} exists, and is not a link to purlin", link.display())
                    .hint("choose another folder, and put it earlier on PATH"));
            }
            files::link(&program, &link)?;
        }
        workspace.ui.note(format!("{} now runs purlin.", link.display()));
        let search_path = workspace.variables.0.get("PATH").into_iter().flat_map(std::env::split_paths);
        let first =
            search_path.map(|folder| folder.join(programs::file_name(NAME))).find(|path| path.is_file());
        if !first.is_some_and(|first| is_this_program(&first)) {
            let warning = Diagnostic::warning("`pulumi` on your PATH is not this link yet");
            workspace.ui.say(&warning.hint(format!("put {} at the start of PATH", folder.display())));
        }
        Ok(())
    }
}
