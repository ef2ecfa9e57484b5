//! What one command does with plans and artifacts: the plan that it follows, and the one that it makes.

pub mod comment;
mod digests;
mod following;
mod making;
pub mod requirement;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use purlin_core::{Error, ErrorClass, Result, err};
use purlin_plans::artifacts::Release;
use purlin_plans::{Operation, Plan, PlanFile};

pub use self::making::{Previewed, concealed};
use crate::deploy::Job;
use crate::selection::{StackChoice, StackSelection};
use crate::variables;
use crate::workspace::Workspace;

#[derive(Default)]
pub struct SavedPlans {
    pub given: Option<PlanFile>,
    pub release: Release,
    pub prints_markdown: bool,
    save_to: Option<PathBuf>,
    previews: Mutex<Vec<Previewed>>,
    /// By path. An executable is large, and many stacks may use it.
    plugin_digests: Mutex<HashMap<PathBuf, Option<String>>>,
}

#[derive(Default)]
pub struct PlanOptions<'a> {
    /// The saved plan that the deployment is held to.
    pub follow: Option<&'a Path>,
    pub save_to: Option<&'a Path>,
    /// Print the previews as a comment for a pull request.
    pub markdown: bool,
    pub manifests: &'a [PathBuf],
}

/// Calls `deploy` with the plans in its job, and then saves or prints what its previews have found.
pub fn with_plans(
    workspace: &Workspace,
    job: Job,
    operation: Operation,
    options: &PlanOptions<'_>,
    choice: StackChoice<'_>,
    deploy: impl FnOnce(&Workspace, &Job, &StackSelection) -> Result<()>,
) -> Result<()> {
    let job = Job { plans: Arc::new(SavedPlans::new(options, operation)?), ..job };
    let selection = job.plans.selection(workspace, choice)?;
    let ui = if options.markdown { workspace.ui.aside() } else { workspace.ui.clone() };
    let result = deploy(&workspace.with_ui(ui), &job, &selection);
    job.plans.conclude(workspace, &job, operation, selection, result)
}

impl SavedPlans {
    pub fn with_artifacts(manifests: &[PathBuf]) -> Result<Self> {
        Ok(Self { release: Release::load(manifests)?, ..Self::default() })
    }

    fn new(options: &PlanOptions<'_>, operation: Operation) -> Result<Self> {
        let given = options.follow.map(PlanFile::read).transpose()?;
        options.save_to.map(check_destination).transpose()?;
        let release = Release::load(options.manifests)?;
        if let Some(plan) = given.as_ref().map(|file| &file.plan) {
            if plan.operation != operation {
                return Err(err!("the plan is for `{}`", plan.operation.command())
                    .hint(format!("apply it with `purlin {} --plan FILE`", plan.operation.command())));
            }
            // Pulumi's plans name no artifacts.
            if plan.stacks.iter().all(|stack| stack.state.is_some()) {
                release.check_against(&plan.release)?;
            }
        }
        let save_to = options.save_to.map(Path::to_owned);
        Ok(Self { given, release, prints_markdown: options.markdown, save_to, ..Self::default() })
    }

    pub(crate) fn given_plan(&self) -> Option<&Plan> {
        self.given.as_ref().map(|file| &file.plan)
    }

    /// A plan says which stacks it is for. What the user has named or selected must agree.
    fn selection(&self, workspace: &Workspace, choice: StackChoice<'_>) -> Result<StackSelection> {
        let named = choice.named;
        let Some(plan) = self.given_plan() else {
            return choice.resolve(workspace);
        };
        let Some(scope) = &plan.all else {
            let own = &plan.stacks[0].name;
            if choice.all {
                return Err(err!("the plan is for {own} alone")
                    .hint("leave out --all")
                    .class(ErrorClass::Usage));
            }
            let named = named.map(str::to_owned).or(workspace.selected()?.map(|stack| stack.to_string()));
            return Ok(StackSelection::One(Some(named.unwrap_or_else(|| own.clone()))));
        };
        if let Some(other) = named.or(workspace.variables.text(variables::STACK))
            && other != scope.stack
        {
            return Err(err!("the plan is for the stacks called {}, and not {other}", scope.stack)
                .hint("leave out --stack, since the plan has its own"));
        }
        if !choice.variants.iter().all(|variant| scope.variants.contains(variant)) {
            return Err(Error::new("the plan was made with other variants")
                .hint("leave out --variant, since the plan has its own")
                .class(ErrorClass::Usage));
        }
        Ok(StackSelection::All(scope.clone()))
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
        return Err(err!("{} is a folder", path.display())
            .hint("give --save-plan a file's name")
            .class(ErrorClass::Usage));
    }
    Ok(())
}
