//! `stack init` and `stack select`.

use clap::Args;
use purlin_core::{Error, ErrorClass, Result, StackRef};

use crate::commands::config::Settings;
use crate::context::Context;
use crate::earlier_stacks::Occasion;
use crate::keyring::SecretsChoice;
use crate::selection::one_name;

#[derive(Args)]
pub struct Init {
    /// The new stack's name
    #[arg(value_name = "STACK")]
    name: Option<String>,
    /// Do not select it
    #[arg(long)]
    no_select: bool,
    /// Start with this stack's settings
    #[arg(long, value_name = "STACK")]
    copy_config_from: Option<String>,
    #[command(flatten)]
    secrets: SecretsChoice,
}

impl Init {
    pub fn run(self, context: &Context, flag: Option<&str>) -> Result<()> {
        let name = required_name(context, one_name(self.name.as_deref(), flag)?)?;
        let source = self
            .copy_config_from
            .map(|source| Settings::open(context, context.stack(Some(&source))?))
            .transpose()?;
        create(context, &name, &self.secrets, source)?;
        if self.no_select || context.project()?.is_none() { Ok(()) } else { context.select(Some(&name)) }
    }
}

#[derive(Args)]
pub struct Select {
    /// The stack's name
    #[arg(value_name = "STACK")]
    name: Option<String>,
    /// Create it if it does not exist
    #[arg(short, long)]
    create: bool,
    #[command(flatten)]
    secrets: SecretsChoice,
}

impl Select {
    pub fn run(self, context: &Context, flag: Option<&str>) -> Result<()> {
        let (name, backend) =
            (required_name(context, one_name(self.name.as_deref(), flag)?)?, context.backend()?);
        if self.create && backend.find(&name)?.is_none() {
            context.check_is_new(&name, Occasion::CreateFlag)?;
            create(context, &name, &self.secrets, None)?;
        }
        let stack = context.stack(Some(&name.to_string()))?;
        self.secrets.warn_if_unused(context, &stack)?;
        context.select(Some(&stack.name))
    }
}

fn required_name(context: &Context, given: Option<&str>) -> Result<StackRef> {
    match given {
        Some(name) => {
            let name = context.parse_stack(name)?;
            context.project()?.map(|_| context.require_project_of(&name)).transpose().map(|_| name)
        }
        None if context.terminal.interactive => {
            context.parse_stack(context.terminal.ask("Stack name:")?.trim())
        }
        None => Err(Error::new("a stack name is needed")
            .hint("give it after the command")
            .class(ErrorClass::Usage)),
    }
}

fn create(
    context: &Context,
    name: &StackRef,
    secrets: &SecretsChoice,
    source: Option<Settings<'_>>,
) -> Result<()> {
    let stack = context.create_stack(name, secrets)?;
    context.terminal.note(format!("Created stack '{}'", context.stack_label(name)));
    if context.project_of(name)?.is_none() {
        return Ok(());
    }
    let mut settings = Settings::open(context, stack)?;
    settings.ensure_key()?;
    source.map(|source| settings.copy_all(&source)).transpose()?;
    settings.file.save()
}
