//! `config env`: which environments a stack imports.

use clap::Subcommand;
use purlin_config::Data;
use purlin_core::path::Segment;
use purlin_core::{Error, Result, suggest};
use purlin_environments::{Depth, Reference, import_name};

use super::Settings;
use crate::remote::rules::Rules;
use crate::stack_environment::StackEnvironment;
use crate::terminal::needs_yes;

#[derive(Subcommand)]
pub enum Env {
    /// Import environments, after those that the stack has
    Add {
        /// The environments, each as PROJECT/NAME, with @REVISION or @TAG to pin it
        #[arg(required = true, value_name = "ENVIRONMENT")]
        names: Vec<String>,
        #[command(flatten)]
        review: Review,
    },
    /// Stop importing an environment
    #[command(aliases = ["remove", "delete"])]
    Rm {
        /// The environment, as the stack imports it
        #[arg(value_name = "ENVIRONMENT")]
        name: String,
        #[command(flatten)]
        review: Review,
    },
    /// List the environments that the stack imports
    #[command(alias = "list")]
    Ls {
        /// Print JSON
        #[arg(short, long)]
        json: bool,
    },
}

#[derive(clap::Args)]
pub struct Review {
    /// Go ahead without asking
    #[arg(short, long)]
    yes: bool,
    /// Show secrets in clear
    #[arg(long)]
    show_secrets: bool,
}

impl Env {
    pub fn run(self, mut settings: Settings<'_>) -> Result<()> {
        let mut environment = settings.file.environment().cloned().unwrap_or_default();
        let place =
            Vec::from_iter(matches!(environment, Data::Map(_)).then(|| Segment::Key("imports".into())));
        let mut imports = match environment.find(&place) {
            Some(Data::List(imports)) => imports.clone(),
            None | Some(Data::Null) => Vec::new(),
            Some(_) => {
                return Err(Error::new(format!(
                    "the environments in {} are not a list",
                    settings.file.path.display()
                ))
                .hint("write `environment:` as a list of names, or give it `imports`"));
            }
        };
        let names = Vec::from_iter(imports.iter().filter_map(import_name));
        let is = |import: &Data, wanted: &Reference| {
            import_name(import).is_some_and(|name| Reference::parse(&name).is_ok_and(|own| own == *wanted))
        };
        let terminal = settings.context.terminal;
        let (review, is_removal) = match self {
            Env::Ls { json: true } => return terminal.print_json(&names),
            Env::Ls { .. } => {
                return terminal.print_table(&["ENVIRONMENTS"], names.into_iter().map(|name| vec![name]));
            }
            Env::Add { names, review } => {
                for name in names {
                    let wanted = Reference::parse(&name)?;
                    if !imports.iter().any(|import| is(import, &wanted)) {
                        imports.push(Data::Text(name));
                    }
                }
                (review, false)
            }
            Env::Rm { name, review } => {
                let wanted = Reference::parse(&name).ok();
                let matches = |import: &Data| {
                    import_name(import).as_ref() == Some(&name)
                        || wanted.as_ref().is_some_and(|wanted| is(import, wanted))
                };
                imports.remove(imports.iter().rposition(matches).ok_or_else(|| {
                    Error::new(format!("the stack does not import {name}"))
                        .maybe_hint(suggest::near_or_all(&name, names.iter().map(String::as_str)))
                })?);
                (review, true)
            }
        };
        *environment.slot(&place)? = Data::List(imports);
        settings.file.set_environment(Some(environment).filter(|all| *all != Data::List(Vec::new())))?;
        review.save(settings, is_removal)
    }
}

impl Review {
    fn save(self, mut settings: Settings<'_>, is_removal: bool) -> Result<()> {
        let context = settings.context;
        let is_confirmed = context.skips_confirmation(self.yes);
        if !is_confirmed && !context.terminal.interactive {
            return Err(needs_yes());
        }
        let depth = if self.show_secrets { Depth::Decrypted } else { Depth::Sealed };
        let evaluated =
            match StackEnvironment::of_file(context, context.require_project()?, &settings.file, depth) {
                // Of two broken imports, one has to go first.
                Err(error) if is_removal => {
                    context.terminal.warn(error);
                    None
                }
                evaluated => Some(evaluated?),
            };
        if let Some(evaluated) = &evaluated {
            settings.inherited = evaluated.inherited.clone();
            settings.list(self.show_secrets, false)?;
        }
        if !is_confirmed {
            context.terminal.confirm("Save?")?;
        }
        settings.file.save()?;
        let Some(evaluated) = evaluated else { return Ok(()) };
        register(&settings, &evaluated).map_err(|error| {
            error
                .context(
                    "the settings are saved, but the stack is not known as a consumer of its environments",
                )
                .hint("run this again, or update the stack")
        })
    }
}

fn register(Settings { context, stack, .. }: &Settings<'_>, evaluated: &StackEnvironment) -> Result<()> {
    // Such a stack becomes known with its next deployment.
    if let Some(server) = context.backend()?.store().server()
        && Rules::of(server, &stack.name)?.takes_deployments_only()
    {
        return Ok(());
    }
    stack.change_uses(|uses| evaluated.register(uses))
}
