//! `config env`: which environments a stack imports.

use clap::Subcommand;
use purlin_config::Data;
use purlin_core::path::Segment;
use purlin_core::{Context, Result, err, suggest};
use purlin_environments::{Depth, Reference, import_name};
use purlin_workspace::config::{StackConfig, register};
use purlin_workspace::stack_environment::StackEnvironment;
use purlin_workspace::ui::needs_yes;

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
    pub fn run(self, mut config: StackConfig<'_>) -> Result<()> {
        let mut environment = config.file.environment().cloned().unwrap_or_default();
        let place =
            Vec::from_iter(matches!(environment, Data::Map(_)).then(|| Segment::Key("imports".into())));
        let mut imports = match environment.find(&place) {
            Some(Data::List(imports)) => imports.clone(),
            None | Some(Data::Null) => Vec::new(),
            Some(_) => {
                return Err(err!("the environments in {} are not a list", config.file.path.display())
                    .hint("write `environment:` as a list of names, or give it `imports`"));
            }
        };
        let names = Vec::from_iter(imports.iter().filter_map(import_name));
        let is = |import: &Data, wanted: &Reference| {
            import_name(import).and_then(|name| Reference::parse(&name).ok()).as_ref() == Some(wanted)
        };
        let ui = config.workspace.ui.as_ref();
        let (review, is_removal) = match self {
            Env::Ls { json: true } => return ui.print_json(&names),
            Env::Ls { .. } => {
                return ui.print_table(&["ENVIRONMENTS"], names.into_iter().map(|name| vec![name]));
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
                    err!("the stack does not import {name}")
                        .maybe_hint(suggest::near_or_all(&name, names.iter().map(String::as_str)))
                })?);
                (review, true)
            }
        };
        *environment.slot(&place)? = Data::List(imports);
        config.file.set_environment(Some(environment).filter(|all| *all != Data::List(Vec::new())))?;
        review.save(config, is_removal)
    }
}

impl Review {
    fn save(self, mut config: StackConfig<'_>, is_removal: bool) -> Result<()> {
        let workspace = config.workspace;
        let is_confirmed = workspace.skips_confirmation(self.yes);
        if !is_confirmed && !workspace.ui.is_interactive() {
            return Err(needs_yes());
        }
        let depth = if self.show_secrets { Depth::Decrypted } else { Depth::Sealed };
        let project = workspace.require_project()?;
        let evaluated = match StackEnvironment::of_file(workspace, project, &config.file, depth) {
            // A removal is saved despite errors, or else neither of two broken imports could be removed.
            Err(error) if is_removal => {
                workspace.ui.warn(error);
                None
            }
            evaluated => Some(evaluated?),
        };
        if let Some(evaluated) = &evaluated {
            config.inherited = evaluated.inherited.clone();
            config.list(self.show_secrets, false)?;
        }
        if !is_confirmed {
            workspace.ui.confirm("Save?")?;
        }
        config.file.save()?;
        let Some(evaluated) = evaluated else { return Ok(()) };
        register(&config, &evaluated)
            .context("the settings are saved, but the stack is not known as a consumer of its environments")
            .map_err(|error| error.hint("run this again, or update the stack"))
    }
}
