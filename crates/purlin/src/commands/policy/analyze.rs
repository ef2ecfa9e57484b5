use std::path::PathBuf;

use clap::Args;
use purlin_core::policy::{Audit, Finding};
use purlin_core::{Error, ErrorClass, Result, count_of};
use purlin_plans::{Operation, PlanFile};
use purlin_workspace::Workspace;
use purlin_workspace::policy::analysis::AnalyzedStack;

use super::{Form, Report};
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
                plan.stacks
                    .iter()
                    .map(|stack| {
                        AnalyzedStack::planned(workspace, stack, plan.operation == Operation::Destroy)
                    })
                    .collect::<Result<_>>()?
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
            return Err(Error::new("no policy pack applies")
                .hint("pass --policy-pack DIR, or enable one for the stack")
                .class(ErrorClass::Usage));
        }
        match self.report.form() {
            Form::Text => {
                for (case, audit) in cases.iter().zip(&audits) {
                    let lines = String::from_iter(
                        purlin_report::policy::lines(audit, true, ui.palette())
                            .iter()
                            .map(|line| format!("    {line}\n")),
                    );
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
    let Some(project) = workspace.project().ok().flatten().filter(|own| own.name == finding.urn.project())
    else {
        return ("Pulumi.yaml".into(), 1);
    };
    let document = &project.document;
    let entry = document
        .entries_of(&document.root, "resources")
        .unwrap_or_default()
        .iter()
        .find(|own| own.key == finding.urn.name());
    (
        super::uri(workspace, &project.path),
        entry.map_or(1, |own| document.site(&own.key_range).line_and_column().0),
    )
}
