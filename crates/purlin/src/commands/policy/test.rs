use std::path::PathBuf;

use clap::Args;
use purlin_core::policy::{Audit, Level, Pack, Verdict};
use purlin_core::{Error, Result, Urn, count_of, listed};
use purlin_policy::examples::{self, Example};
use purlin_policy::{Circumstances, Source};
use purlin_report::text::{Tone, one_line};
use serde_json::json;

use super::{Form, Report};
use crate::context::Context;
use crate::deploy;
use crate::policing::bare_briefing;

#[derive(Args)]
pub struct Test {
    /// The pack's folder
    #[arg(default_value = ".")]
    dir: PathBuf,
    #[command(flatten)]
    report: Report,
}

/// Each with its rule.
type Failures = Vec<(String, String)>;

impl Test {
    pub fn run(self, context: &Context) -> Result<()> {
        let (source, terminal) = (Source::open(&self.dir, &context.machine()?)?, context.terminal);
        let examples = examples::load(source.folder())?;
        let (pack, rules, outcomes) =
            deploy::block_on(deploy::until_interrupted(run_all(context, &source, &examples)))?;
        let has = |rule: &String, verdict| {
            examples.iter().flat_map(|own| &own.expected).any(|own| *own == (rule.clone(), verdict))
        };
        let untested = Vec::from_iter(
            rules.iter().filter(|rule| !has(rule, None) || !has(rule, Some(Verdict::Violated))),
        );
        let (results, failed) =
            (|| examples.iter().zip(&outcomes), outcomes.iter().filter(|own| !own.is_empty()).count());
        match self.report.form() {
            Form::Text => {
                for (example, failures) in results() {
                    let (tone, word) =
                        if failures.is_empty() { (Tone::Added, "ok  ") } else { (Tone::Alarm, "FAIL") };
                    terminal.print(&format!(
                        "{} {}",
                        terminal.palette.paint(tone, word),
                        one_line(&example.name)
                    ))?;
                    failures.iter().try_for_each(|(rule, why)| {
                        terminal.print(&one_line(&format!("     {}: {rule}: {why}", example.site)))
                    })?;
                }
                terminal.print(&format!("\n{} passed, {failed} failed", examples.len() - failed))?;
                if !untested.is_empty() {
                    terminal.note(format!(
                        "Without both a passing and a violating example: {}",
                        listed(&untested)
                    ));
                }
            }
            Form::Json => {
                let describe = |(example, failures): (&Example, &Failures)| {
                    let list = Vec::from_iter(
                        failures.iter().map(|(rule, why)| json!({"rule": rule, "message": why})),
                    );
                    json!({"name": example.name, "passed": failures.is_empty(), "failures": list})
                };
                terminal.print_json(&json!({"pack": pack, "examples": Vec::from_iter(results().map(describe)), "untestedRules": untested}))?;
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
                terminal.print_json(&purlin_report::sarif::render(&audit, |finding| {
                    let example = examples.iter().find(|own| urn(own) == finding.urn).unwrap_or(&examples[0]);
                    (super::uri(context, &example.file), example.site.line_and_column().0)
                }))?;
            }
        }
        if failed == 0 { Ok(()) } else { Err(Error::new(format!("{} failed", count_of(failed, "example")))) }
    }
}

/// A pack is started again only for another stack. Also returns the names of its rules.
async fn run_all(
    context: &Context,
    source: &Source,
    examples: &[Example],
) -> Result<(Pack, Vec<String>, Vec<Failures>)> {
    let (mut pack, mut rules, mut outcomes) = (Pack::default(), Vec::new(), Vec::new());
    for alike in examples.chunk_by(|a, b| (&a.stack, &a.tags) == (&b.stack, &b.tags)) {
        let circumstances = Circumstances {
            briefing: bare_briefing(&alike[0].stack),
            tags: alike[0].tags.clone(),
            command: "up",
        };
        let running = source.start(&circumstances, &context.terminal.events()).await?;
        (pack, rules) =
            (running.pack(), running.description.rules.iter().map(|rule| rule.name.clone()).collect());
        for example in alike {
            let run = async {
                example
                    .run(
                        running.configure(pack.clone(), &example.config, &circumstances).await?.as_ref(),
                        &running.description.rules,
                    )
                    .await
            };
            outcomes.push(run.await.map_err(|error| error.at(example.site.clone()))?);
        }
        running.shut_down().await;
    }
    Ok((pack, rules, outcomes))
}
