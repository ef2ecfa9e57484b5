use clap::{Args, CommandFactory};
use clap_complete::Shell;
use purlin_core::Result;

use crate::arguments::Cli;
use crate::context::Context;

#[derive(Args)]
pub struct Completion {
    /// The shell
    shell: Shell,
}

impl Completion {
    pub fn run(self, context: &Context) -> Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "purlin", &mut script);
        context.terminal.write(&script)
    }
}
