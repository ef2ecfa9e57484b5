use std::path::PathBuf;

use clap::Args;
use purlin_core::policy::{Audit, Level, Verdict};
use purlin_core::{Result, Urn, count_of, err, listed};
use purlin_policy::Source;
use purlin_policy::examples::{self, Example};
use purlin_report::text::{Tone, one_line};
use purlin_workspace::Workspace;
use purlin_workspace::policy::examples::{Failures, run_all};
use purlin_workspace::runtime::run_interruptible;
use serde_json::json;

use super::{Form, Report};

#[derive(Args)]
pub struct Test {
    /// The pack's folder
    #[arg(default_value = ".")]
    dir: PathBuf,
    #[command(flatten)]
    report: Report,
}

impl Test {
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        let (source, ui) = (Source::open(&self.dir, &workspace.plugins.machine()?)?, workspace.ui.as_ref());
        let examples = examples::load(source.folder())?;
        let (pack, rules, outcomes) = run_interruptible(ui, run_all(workspace, &source, &examples))?;
        let expected = || examples.iter().flat_map(|example| &example.expected);
        let has = |rule: &String, verdict| expected().any(|outcome| *outcome == (rule.clone(), verdict));
        let is_tested = |rule: &String| has(rule, None) && has(rule, Some(Verdict::Violated));
        let untested = Vec::from_iter(rules.iter().filter(|rule| !is_tested(rule)));
        let results = || examples.iter().zip(&outcomes);
        let failed = outcomes.iter().filter(|outcome| !outcome.is_empty()).count();
        match self.report.form() {
            Form::Text => {
                for (example, failures) in results() {
                    let (tone, word) =
                        if failures.is_empty() { (Tone::Added, "ok  ") } else { (Tone::Alarm, "FAIL") };
                    ui.print(&format!("{} {}", ui.palette().paint(tone, word), one_line(&example.name)))?;
                    failures.iter().try_for_each(|(rule, why)| {
                        ui.print(&one_line(&format!("     {}: {rule}: {why}", example.site)))
                    })?;
                }
                ui.print(&format!("\n{} passed, {failed} failed", examples.len() - failed))?;
                if !untested.is_empty() {
                    ui.note(format!("Without both a passing and a violating example: {}", listed(&untested)));
                }
            }
            Form::Json => {
                let describe = |(example, failures): (&Example, &Failures)| {
                    let list = failures.iter().map(|(rule, why)| json!({"rule": rule, "message": why}));
                    json!({"name": example.name, "passed": failures.is_empty(), "failures": Vec::from_iter(list)})
                };
                ui.print_json(&json!({"pack": pack, "examples": Vec::from_iter(results().map(describe)), "untestedRules": untested}))?;
            }
            Form::Sarif => {
                let urn = |example: &Example| {
                    Urn::new(&example.stack, None, "purlin:policy:Example", &example.name)
                };
                let findings = results().flat_map(|(example, failures)| {
                    failures.iter().map(|(rule, why)| {
                        pack.finding(rule, Level::Mandatory, Verdict::Violated, &urn(example), why.clone())
                    })
                });
                let audit = Audit { findings: findings.collect(), packs: vec![pack.clone()] };
                ui.print_json(&purlin_report::sarif::render(&audit, |finding| {
                    let example =
                        examples.iter().find(|example| urn(example) == finding.urn).unwrap_or(&examples[0]);
                    (super::uri(workspace, &example.file), example.site.line_and_column().0)
                }))?;
            }
        }
        if failed == 0 { Ok(()) } else { Err(err!("{} failed", count_of(failed, "example"))) }
    }
}
