use std::io::Read;
use std::path::PathBuf;

use clap::Args;
use purlin_config::text;
use purlin_core::Result;
use purlin_state::{Stack, State};
use purlin_workspace::Workspace;
use purlin_workspace::stacks::import;

#[derive(Args)]
pub struct Import {
    /// Read this export or checkpoint instead of standard input
    #[arg(long)]
    file: Option<PathBuf>,
    /// Import a state that is invalid, another stack's or without outputs that are read, or over one that cannot be read
    #[arg(short, long)]
    force: bool,
}

impl Import {
    pub fn run(self, workspace: &Workspace, stack: &Stack) -> Result<()> {
        import::run(workspace, stack, self.read()?, self.force)
    }

    fn read(&self) -> Result<State> {
        let mut bytes = Vec::new();
        match &self.file {
            Some(path) => fs_err::File::open(path)?.read_to_end(&mut bytes)?,
            None => std::io::stdin().read_to_end(&mut bytes)?,
        };
        let source = self.file.as_ref().map_or("standard input".into(), |path| path.to_string_lossy());
        text::decode(&bytes).and_then(|text| State::parse(text.as_bytes())).map_err(|error| {
            error.context(format!("cannot import {source}")).hint("it should be what `stack export` prints")
        })
    }
}
