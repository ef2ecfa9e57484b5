use clap::Args;
use purlin_core::Result;

use super::up;
use crate::context::Context;
use crate::deploy::flags::{Common, ProgramFlags};

#[derive(Args)]
pub struct Preview {
    #[command(flatten)]
    program: ProgramFlags,
    #[command(flatten)]
    common: Common,
}

impl Preview {
    pub fn run(self, context: &Context) -> Result<()> {
        up::run_program(context, &self.program, &self.common, None, &Default::default(), false)
    }
}
