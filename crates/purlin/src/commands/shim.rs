//! `shim`: the Automation SDKs and other tools run a program that must be called `pulumi`.

use std::path::{Path, PathBuf};

use clap::Args;
use purlin_core::{Diagnostic, Error, Result};

use crate::context::Context;

const NAME: &str = "pulumi";

pub fn is_started_as_pulumi() -> bool {
    std::env::args_os().next().is_some_and(|name| Path::new(&name).ends_with(NAME))
}

#[derive(Args)]
pub struct Shim {
    /// The folder to make the link in
    dir: PathBuf,
}

impl Shim {
    pub fn run(self, context: &Context) -> Result<()> {
        let program = fs_err::canonicalize(std::env::current_exe()?)?;
        fs_err::create_dir_all(&self.dir)?;
        let folder = fs_err::canonicalize(&self.dir)?;
        let link = folder.join(NAME);
        let is_this_program = |path: &Path| path.canonicalize().is_ok_and(|end| end == program);
        if !is_this_program(&link) {
            // A link to a purlin that has moved or been upgraded.
            if link.read_link().is_ok_and(|target| target.ends_with("purlin")) {
                fs_err::remove_file(&link)?;
            } else if link.symlink_metadata().is_ok() {
                return Err(Error::new(format!("{} exists, and is not a link to purlin", link.display()))
                    .hint("choose another folder, and put it earlier on PATH"));
            }
            fs_err::os::unix::fs::symlink(&program, &link)?;
        }
        context.terminal.note(format!("{} now runs purlin.", link.display()));
        let search_path = context.environment.0.get("PATH").into_iter().flat_map(std::env::split_paths);
        let first = search_path.map(|folder| folder.join(NAME)).find(|path| path.is_file());
        if !first.is_some_and(|first| is_this_program(&first)) {
            let warning = Diagnostic::warning("`pulumi` on your PATH is not this link yet");
            context.terminal.say(&warning.hint(format!("put {} at the start of PATH", folder.display())));
        }
        Ok(())
    }
}
