mod checks;
mod mocked;
mod real;
mod throwaway;

use std::ffi::OsString;
use std::path::PathBuf;

use clap::Args;
use purlin_config::text::{self, Encoding};
use purlin_core::{Error, ErrorClass, Result, StackRef};
use purlin_testing::junit;

use self::checks::Checks;
use crate::context::Context;
use crate::planning::{Manifests, Planning};
use crate::policing::PolicyFlags;
use crate::selection::StackFlag;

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
    pub fn run(self, context: &Context) -> Result<()> {
        let context =
            &context.with_packs(&self.policies)?.with_planning(Planning::with_artifacts(&self.manifests)?);
        let (model, mut checks) = (self.model(context)?, Checks::new(context.terminal)?);
        let seed = self
            .chaos
            .then(|| {
                self.seed.map_or_else(
                    || purlin_config::cipher::random_bytes().map(|bytes| u32::from_be_bytes(bytes).into()),
                    Ok,
                )
            })
            .transpose()?;
        match &self.mock {
            Some(file) => mocked::run(context, &model, file.as_deref(), &self.command, &mut checks)?,
            None => real::run(context, &model, &self, seed, &mut checks)?,
        }
        if let Some(path) = &self.junit {
            text::write(
                path,
                &junit::render(&format!("{}/{}", model.project, model.name), &checks.all, seed),
                Encoding::default(),
            )?;
        }
        let again = seed.map(|seed| {
            format!(
                "`purlin test --stack {} --chaos --seed {seed} --rounds {}` repeats it",
                model.name, self.rounds
            )
        });
        checks.conclude().map_err(|error| {
            if error.class == ErrorClass::Cancelled { error } else { error.maybe_hint(again) }
        })
    }

    /// Its settings file is enough, so that CI needs no such stack in its backend.
    fn model(&self, context: &Context) -> Result<StackRef> {
        let (project, backend) = (context.require_project()?, context.backend()?);
        let Some(name) =
            self.stack.name().map(|name| context.parse_stack(name)).transpose()?.or(context.selected()?)
        else {
            return match backend
                .list(Some(&project.name))?
                .into_iter()
                .find(|own| !throwaway::is_name(&own.name.name))
            {
                Some(_) => Err(Error::new("no stack selected")
                    .hint("pass --stack, for the one whose settings the test is to use")
                    .class(ErrorClass::NoSuchStack)),
                None => StackRef::new(&project.name, "dev"),
            };
        };
        if !context.require_project_of(&name)?.stack_file_path(&name.name).exists() {
            backend.get(&name)?;
        }
        Ok(name)
    }
}
