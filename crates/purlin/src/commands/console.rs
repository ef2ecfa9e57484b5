use clap::Args;
use purlin_core::Result;

use super::serve::voices;
use crate::context::Context;

#[derive(Args)]
pub struct Console {
    /// The port on loopback [default: any that is free]
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    port: u16,
}

impl Console {
    pub fn run(self, context: &Context) -> Result<()> {
        let (announce, log) = voices(context);
        purlin_server::browse(context.backend()?, self.port, announce, log)
    }
}
