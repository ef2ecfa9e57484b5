//! A test on mocks: a real update, of a stack in a temporary folder.

use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;

use purlin_config::cipher::random_bytes;
use purlin_core::policy::{Finding, Pack, Verdict, Whole};
use purlin_core::{Diagnostic, Error, Result, StackRef};
use purlin_policy::analysis;
use purlin_policy::configuration::configure_all;
use purlin_policy::rules::Rule;
use purlin_testing::Script;

use super::checks::Checks;
use super::test_run::TestProviders;
use super::throwaway::{AT_ONCE, Step, Throwaway};
use crate::deploy::{Action, Job};
use crate::keyring;
use crate::policy::packs::pack_context_of;
use crate::runtime::block_on;
use crate::scratch::Scratch;
use crate::workspace::Workspace;

const NO_DOWNLOADS: &str = "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION";

pub fn run(
    workspace: &Workspace,
    job: &Job,
    model: &StackRef,
    file: Option<&Path>,
    command: &[OsString],
    checks: &mut Checks,
) -> Result<()> {
    let script = Arc::new(Script::find(workspace.require_project()?.root(), file)?);
    let (mut workspace, folder) = (workspace.clone(), Scratch::new()?);
    workspace.plugins.variables.0.insert(NO_DOWNLOADS.into(), "true".into());
    let key = workspace.keyring.create_from(&hex::encode(random_bytes::<32>()?))?;
    let stack = keyring::create_empty_stack(&workspace.backend_in(folder.path())?, model, &key)?;
    let mut stack = Throwaway::of(&workspace, job, &stack, &model.name)?;
    let providers = TestProviders::Mocks(script.clone());
    let step = Step { action: Action::Update, approval: AT_ONCE, providers };
    let interrupts = checks.interrupts.clone();
    checks.run("the program runs", || {
        stack.take(step, &interrupts, |engine| engine.skips_hooks = true).map(drop)
    });

    let has_run = !checks.are_stopped();
    let whole = analysis::whole(model, &stack.snapshot()?, Vec::new());
    let urns = Vec::from_iter(whole.resources.iter().map(|resource| resource.step.urn()));
    let findings = judge(&script, model, &whole)?;
    for site in script.idle(&urns).filter(|_| has_run) {
        workspace.ui.say(&Diagnostic::warning("this mock fits no resource").at(site.clone()));
    }
    for rule in &script.assertions.0 {
        let check = if has_run { Checks::run_always } else { Checks::run };
        check(checks, &rule.info.name, || verdict(rule, &whole, &findings));
    }
    if let Some(program) = command.first() {
        checks.run(&format!("run {}", program.display()), || stack.run_command(command));
    }
    Ok(())
}

fn judge(script: &Script, model: &StackRef, whole: &Whole) -> Result<Vec<Finding>> {
    let rules = Vec::from_iter(script.assertions.0.iter().map(|rule| rule.info.clone()));
    let (configured, context) = (configure_all(&rules, &[])?, pack_context_of(model, Default::default()));
    block_on(analysis::judge(&script.assertions.clone().bind(Pack::default(), configured, &context)?, whole))
}

/// An assertion about no resource would hold whatever the program does.
fn verdict(rule: &Rule, whole: &Whole, findings: &[Finding]) -> Result<()> {
    let mut managed =
        whole.resources.iter().map(|resource| &resource.step.record).filter(|record| !record.external);
    if !rule.is_about_stack() && !managed.any(|record| rule.covers(record.type_token.as_str())) {
        return Err(Error::new("the program has no resource of its type").at(rule.site.clone()));
    }
    let of_rule = findings.iter().filter(|finding| finding.rule == rule.info.name);
    let failures = of_rule.filter(|finding| finding.verdict != Verdict::Remediated);
    Error::gather(failures.map(|finding| Error::new(finding.message.clone()).about(&finding.urn)))
}
