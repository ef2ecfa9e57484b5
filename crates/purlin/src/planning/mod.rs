//! What one command does with plans and artifacts: the plan that it follows, and the one that it makes.

mod circumstances;
pub mod comment;
mod flags;
mod following;
mod making;
pub mod requirement;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use purlin_core::{Error, ErrorClass, Result};
use purlin_plans::artifacts::Release;
use purlin_plans::{Operation, PlanFile, Scope};

pub use self::flags::{Form, Manifests, PlanFlags};
pub use self::making::{Previewed, concealed};
use crate::context::Context;
use crate::deploy::flags::{Common, Together};
use crate::environment;

#[derive(Default)]
pub struct Planning {
    pub given: Option<PlanFile>,
    pub release: Release,
    pub prints_markdown: bool,
    save_to: Option<PathBuf>,
    previews: Mutex<Vec<Previewed>>,
    /// By path. An executable is large, and many stacks may use it.
    plugin_digests: Mutex<HashMap<PathBuf, Option<String>>>,
}

/// The stacks that a command is about.
pub enum Extent {
    /// Unless it is named, the selected one.
    One(Option<String>),
    All(Scope),
}

/// Runs a deployment, and then saves or prints what its previews have found.
pub fn around(
    context: &Context,
    operation: Operation,
    (flags, common, together): (&PlanFlags, &Common, &Together),
    deploy: impl FnOnce(&Context, &Extent) -> Result<()>,
) -> Result<()> {
    let planning = Planning::new(flags, operation)?;
    let extent = planning.extent(context, common, together)?;
    let own = context.with_planning(planning);
    let result = deploy(&own, &extent);
    own.planning.conclude(context, operation, extent, result)
}

impl Planning {
    pub fn with_artifacts(manifests: &Manifests) -> Result<Self> {
        Ok(Self { release: Release::load(&manifests.paths)?, ..Self::default() })
    }

    fn new(flags: &PlanFlags, operation: Operation) -> Result<Self> {
        let given = flags.plan.as_deref().map(PlanFile::read).transpose()?;
        flags.save_plan.as_deref().map(check_destination).transpose()?;
        let own = Self::with_artifacts(&flags.manifests)?;
        if let Some(plan) = given.as_ref().map(|file| &file.plan) {
            if plan.operation != operation {
                return Err(Error::new(format!("the plan is for `{}`", plan.operation.command()))
                    .hint(format!("apply it with `purlin {} --plan FILE`", plan.operation.command())));
            }
            // Pulumi's plans name no artifacts.
            if plan.stacks.iter().all(|stack| stack.state.is_some()) {
                own.release.check_against(&plan.release)?;
            }
        }
        Ok(Self {
            given,
            prints_markdown: flags.format == Form::Markdown,
            save_to: flags.save_plan.clone(),
            ..own
        })
    }

    /// A plan says which stacks it is for. What the user has named or selected must agree.
    fn extent(&self, context: &Context, common: &Common, together: &Together) -> Result<Extent> {
        let named = common.stack.name();
        let Some(plan) = self.given.as_ref().map(|file| &file.plan) else {
            return together.extent(context, named);
        };
        let Some(scope) = &plan.all else {
            let own = &plan.stacks[0].name;
            if together.all {
                return Err(Error::new(format!("the plan is for {own} alone"))
                    .hint("leave out --all")
                    .class(ErrorClass::Usage));
            }
            let named = named.map(str::to_owned).or(context.selected()?.map(|stack| stack.to_string()));
            return Ok(Extent::One(Some(named.unwrap_or_else(|| own.clone()))));
        };
        if let Some(other) =
            named.or(context.environment.text(environment::STACK)).filter(|name| *name != scope.stack)
        {
            return Err(Error::new(format!(
                "the plan is for the stacks called {}, and not {other}",
                scope.stack
            ))
            .hint("leave out --stack, since the plan has its own"));
        }
        if !together.variant.iter().all(|variant| scope.variants.contains(variant)) {
            return Err(Error::new("the plan was made with other variants")
                .hint("leave out --variant, since the plan has its own")
                .class(ErrorClass::Usage));
        }
        Ok(Extent::All(scope.clone()))
    }

    pub fn saves_plan(&self) -> bool {
        self.save_to.is_some()
    }

    pub fn keeps_previews(&self) -> bool {
        self.saves_plan() || self.prints_markdown
    }
}

/// A preview can be long, so a slip in the path should show first.
fn check_destination(path: &Path) -> Result<()> {
    if path.is_dir() {
        return Err(Error::new(format!("{} is a folder", path.display()))
            .hint("give --save-plan a file's name")
            .class(ErrorClass::Usage));
    }
    Ok(())
}
