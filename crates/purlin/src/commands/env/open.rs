use std::time::Duration;

use clap::Args;
use purlin_core::Result;
use purlin_environments::{Depth, Evaluation, Kind};
use purlin_workspace::scratch::Scratch;

use super::format::Format;
use super::{EnvSession, path_of};
use crate::arguments::duration;

#[derive(Args)]
pub struct Open {
    /// The environment, as PROJECT/NAME, with @REVISION or @TAG for an earlier one
    environment: Option<String>,
    /// Print only this value
    path: Option<String>,
    /// How to print it
    #[arg(short, long, value_enum, default_value_t = Format::Json)]
    format: Format,
    #[command(flatten)]
    _lifetime: Lifetime,
}

/// How long Pulumi Cloud keeps an opened environment. Nothing is kept here.
#[derive(Args)]
pub struct Lifetime {
    #[arg(short, long, hide = true, value_parser = duration)]
    lifetime: Option<Duration>,
}

impl Open {
    pub fn run(self, session: &EnvSession<'_>) -> Result<()> {
        let (name, [path]) = session.arguments(self.environment, [self.path])?;
        let (path, ui) = (path_of(path.as_deref())?, session.ui);
        self.format.check(&path)?;
        let evaluation = session.open(&name)?;
        if let (Format::String, Kind::Bytes(bytes)) = (self.format, &evaluation.value.lookup(&path.0)?.kind) {
            return ui.write(bytes);
        }
        if !self.format.lists_variables() {
            return ui.write(self.format.render(&evaluation, &path, true)?.as_bytes());
        }
        let exports = evaluation.exports()?;
        session.warn(&exports.warnings);
        let (variables, scratch) = Scratch::for_exports(&exports)?;
        let texts = variables.into_iter().map(|(name, text)| (name, text.to_string_lossy().into_owned()));
        ui.write(self.format.assignments(texts.collect())?.as_bytes())?;
        if let Some(folder) = scratch.map(Scratch::keep) {
            let folder = folder.display();
            ui.note(format!("The environment's files are in {folder}. Remove it when you are done."));
        }
        Ok(())
    }
}

impl EnvSession<'_> {
    pub(super) fn open(&self, name: &str) -> Result<Evaluation> {
        let evaluation = self.environments.reader().evaluate(&self.revision(name)?, Depth::Opened)?;
        self.warn(&evaluation.warnings);
        Ok(evaluation)
    }
}
