use std::ffi::OsString;
use std::path::PathBuf;

use clap::Args;
use purlin_config::text;
use purlin_core::{ErrorClass, Result};
use purlin_testing::junit;
use purlin_workspace::Workspace;
use purlin_workspace::deploy::Job;
use purlin_workspace::saved_plans::SavedPlans;
use purlin_workspace::testing::checks::Checks;
use purlin_workspace::testing::real::{self, RealTest};
use purlin_workspace::testing::{mocked, model_stack};

use crate::flags::{Manifests, PolicyFlags, StackFlag};

#[derive(Args)]
#[command(override_usage = "purlin test [OPTIONS] [-- <COMMAND>...]", mut_arg("stack", |argument| argument.help("The stack whose settings to use [default: the selected one]")))]
pub struct Test {
    #[command(flatten)]
    stack: StackFlag,
    /// Leave the throwaway stack standing
    #[arg(long)]
    keep: bool,
    /// Create the resources of this name or type, though their objects may exist and would be destroyed. Repeatable
    #[arg(long, value_name = "PATTERN", conflicts_with = "mock")]
    allow: Vec<String>,
    /// Also write the results as JUnit's XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Call no provider, and check the assertions in this file [default: Purlin.test.yaml]
    #[arg(long, value_name = "FILE", conflicts_with_all = ["keep", "chaos"])]
    mock: Option<Option<PathBuf>>,
    /// Fail provider calls and delete resources, and check that the stack recovers
    #[arg(long)]
    chaos: bool,
    /// The seed that decides what goes wrong [default: a random one]
    #[arg(long, value_name = "N", requires = "chaos")]
    seed: Option<u64>,
    /// How many times resources are deleted
    #[arg(long, value_name = "N", default_value_t = 2, requires = "chaos")]
    rounds: usize,
    #[command(flatten)]
    policies: PolicyFlags,
    #[command(flatten)]
    manifests: Manifests,
    /// A command that checks the stack. It runs with no shell, and with the outputs as variables
    #[arg(last = true)]
    command: Vec<OsString>,
}

impl Test {
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        let job = &Job {
            packs: self.policies.load(workspace)?,
            plans: SavedPlans::with_artifacts(&self.manifests.paths)?.into(),
            ..Job::default()
        };
        let (model, mut checks) =
            (model_stack(workspace, self.stack.name())?, Checks::new(workspace.ui.clone())?);
        let seed = match self.seed {
            _ if !self.chaos => None,
            None => Some(u32::from_be_bytes(purlin_config::cipher::random_bytes()?).into()),
            given => given,
        };
        let test =
            RealTest { allow: &self.allow, rounds: self.rounds, keep: self.keep, command: &self.command };
        match &self.mock {
            Some(file) => mocked::run(workspace, job, &model, file.as_deref(), &self.command, &mut checks)?,
            None => real::run(workspace, job, &model, &test, seed, &mut checks)?,
        }
        if let Some(path) = &self.junit {
            let suite = format!("{}/{}", model.project, model.name);
            text::write(path, &junit::render(&suite, &checks.all, seed))?;
        }
        let again = seed.map(|seed| {
            let (stack, rounds) = (&model.name, self.rounds);
            format!("`purlin test --stack {stack} --chaos --seed {seed} --rounds {rounds}` repeats it")
        });
        checks.conclude().map_err(|error| {
            if error.class == ErrorClass::Cancelled { error } else { error.maybe_hint(again) }
        })
    }
}
