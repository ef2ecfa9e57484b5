use std::path::PathBuf;

use clap::Args;
use purlin_core::policy::{Audit, Finding};
use purlin_core::{Error, Result, count_of};
use purlin_plans::{Operation, PlanFile};
use purlin_workspace::Workspace;
use purlin_workspace::policy::analysis::AnalyzedStack;

use super::{Form, Report};
use crate::errors::usage;
use crate::flags::{PolicyFlags, StackFlag};

#[derive(Args)]
pub struct Analyze {
    #[command(flatten)]
    stack: StackFlag,
    /// Judge what this saved plan would do
    #[arg(long, value_name = "FILE", conflicts_with_all = ["file", "stack"])]
    plan: Option<PathBuf>,
    /// Judge this export of a stack
    #[arg(long, value_name = "FILE", conflicts_with = "stack")]
    file: Option<PathBuf>,
    #[command(flatten)]
    policies: PolicyFlags,
    #[command(flatten)]
    report: Report,
}

impl Analyze {
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        let (packs, ui) = (self.policies.load(workspace)?, workspace.ui.as_ref());
        let cases = match (&self.plan, &self.file) {
            (Some(path), _) => {
                let plan = PlanFile::read(path)?.plan;
                let destroys = plan.operation == Operation::Destroy;
                let planned =
                    plan.stacks.iter().map(|stack| AnalyzedStack::planned(workspace, stack, destroys));
                planned.collect::<Result<_>>()?
            }
            (_, Some(path)) => vec![AnalyzedStack::exported(workspace, path)?],
            _ => {
                let stack = workspace.stack(self.stack.name())?;
                vec![AnalyzedStack::new(workspace, stack.name.clone(), stack.load()?, Some(stack))]
            }
        };
        let audits = cases.iter().map(|case| case.judge(workspace, &packs)).collect::<Result<Vec<_>>>()?;
        let all = Audit {
            packs: audits.iter().flat_map(|audit| audit.packs.clone()).collect(),
            findings: audits.iter().flat_map(|audit| audit.findings.clone()).collect(),
        };
        if all.packs.is_empty() {
            return Err(
                usage("no policy pack applies").hint("pass --policy-pack DIR, or enable one for the stack")
            );
        }
        match self.report.form() {
            Form::Text => {
                for (case, audit) in cases.iter().zip(&audits) {
                    let lines = purlin_report::policy::lines(audit, true, ui.palette());
                    let lines = String::from_iter(lines.iter().map(|line| format!("    {line}\n")));
                    ui.print(&format!("Policies ({}):\n{lines}", workspace.stack_label(&case.name)))?;
                }
            }
            Form::Json => ui.print_json(&all)?,
            Form::Sarif => {
                ui.print_json(&purlin_report::sarif::render(&all, |finding| locate(workspace, finding)))?
            }
        }
        match all.blocking() {
            0 => Ok(()),
            count => Err(Error::new(count_of(count, "mandatory policy violation"))),
        }
    }
}

/// Only a YAML program's own resources have a line.
fn locate(workspace: &Workspace, finding: &Finding) -> (String, usize) {
    let project = workspace.project().ok().flatten().filter(|project| project.name == finding.urn.project());
    let Some(project) = project else { return ("Pulumi.yaml".into(), 1) };
    let document = &project.document;
    let resources = document.entries_of(&document.root, "resources").unwrap_or_default();
    let entry = resources.iter().find(|entry| entry.key == finding.urn.name());
    let line = entry.map_or(1, |entry| document.site(&entry.key_range).line_and_column().0);
    (super::uri(workspace, &project.path), line)
}
