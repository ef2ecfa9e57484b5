use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use clap::Args;
use purlin_config::text;
use purlin_core::json::Cipher;
use purlin_core::policy::{Audit, Finding};
use purlin_core::step::Step;
use purlin_core::{Diagnostic, Error, ErrorClass, Event, Events, Result, StackRef, count_of, lock};
use purlin_plans::{Operation, PlanFile, StackPlan, digests};
use purlin_policy::analysis;
use purlin_state::{Stack, State};

use super::{Form, Report};
use crate::context::Context;
use crate::policing::{Policing, PolicyFlags, bare_briefing};
use crate::selection::StackFlag;
use crate::{deploy, keyring};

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

/// One stack.
struct Case {
    name: StackRef,
    stack: Option<Stack>,
    state: State,
    steps: Vec<Step>,
    is_destroy: bool,
}

impl Analyze {
    pub fn run(self, context: &Context) -> Result<()> {
        let (context, terminal) = (&context.with_packs(&self.policies)?, context.terminal);
        let cases = match (&self.plan, &self.file) {
            (Some(path), _) => {
                let plan = PlanFile::read(path)?.plan;
                plan.stacks
                    .iter()
                    .map(|own| Case::planned(context, own, plan.operation == Operation::Destroy))
                    .collect::<Result<_>>()?
            }
            (_, Some(path)) => vec![Case::exported(context, path)?],
            _ => {
                let stack = context.stack(self.stack.name())?;
                vec![Case::new(context, stack.name.clone(), stack.load()?, Some(stack))]
            }
        };
        let audits = cases.iter().map(|case| case.judge(context)).collect::<Result<Vec<_>>>()?;
        let all = Audit {
            packs: audits.iter().flat_map(|own| own.packs.clone()).collect(),
            findings: audits.iter().flat_map(|own| own.findings.clone()).collect(),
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
                        purlin_report::policy::lines(audit, true, terminal.palette)
                            .iter()
                            .map(|line| format!("    {line}\n")),
                    );
                    terminal.print(&format!("Policies ({}):\n{lines}", context.stack_label(&case.name)))?;
                }
            }
            Form::Json => terminal.print_json(&all)?,
            Form::Sarif => terminal
                .print_json(&purlin_report::sarif::render(&all, |finding| locate(context, finding)))?,
        }
        match all.blocking() {
            0 => Ok(()),
            count => Err(Error::new(count_of(count, "mandatory policy violation"))),
        }
    }
}

impl Case {
    /// Secrets that the keys at hand do not open stay sealed, and rules that read them undecided.
    fn new(context: &Context, name: StackRef, mut state: State, stack: Option<Stack>) -> Self {
        if let Err(error) = context.keyring.unseal(&name, &mut state) {
            context
                .terminal
                .say(&Diagnostic::warning(format!("rules that read a secret stay undecided: {error}")));
        }
        Self { name, stack, state, steps: Vec::new(), is_destroy: false }
    }

    fn exported(context: &Context, path: &Path) -> Result<Self> {
        let state = State::parse(text::read_generated(path)?.as_bytes())
            .map_err(|error| error.context(path.display()))?;
        let first = state
            .snapshot
            .records
            .first()
            .ok_or_else(|| Error::new(format!("{} has no resources", path.display())))?;
        let name = StackRef::new(first.urn.project(), first.urn.stack())?;
        let stack = context.backend()?.find(&name)?;
        Ok(Self::new(context, name, state, stack))
    }

    /// A plan has only what changes, so the rest comes from the state that it starts from.
    fn planned(context: &Context, plan: &StackPlan, is_destroy: bool) -> Result<Self> {
        let name = StackRef::parse(&plan.name, None)?;
        let start = plan.state.as_ref().ok_or_else(|| {
            Error::new("a plan of Pulumi's lacks the inputs that do not change")
                .hint("save one with `purlin preview --save-plan FILE`")
        })?;
        let stack = context.backend()?.get(&name)?;
        let is_start =
            |state: &State| digests::of_state(&state.snapshot).is_ok_and(|digest| digest == start.digest);
        let earlier =
            || if start.version == 0 { Some(State::default()) } else { stack.version(start.version).ok() };
        let present = stack.load()?;
        let key = keyring::key_of(&present);
        let state = Some(present).filter(is_start).or_else(|| earlier().filter(is_start));
        let state = state.ok_or_else(|| {
            Error::new(format!("the state that the plan of {name} starts from is gone"))
                .hint("make a new plan")
        })?;
        let own = Self::new(context, name, state, Some(stack));
        let cipher: Option<Arc<dyn Cipher>> = key.and_then(|key| context.keyring.open_quietly(&key));
        let steps =
            plan.steps.iter().map(|step| Ok(step.decode(cipher.as_deref(), &own.state.snapshot)?.step));
        Ok(Self { steps: steps.collect::<Result<_>>()?, is_destroy, ..own })
    }

    fn judge(&self, context: &Context) -> Result<Audit> {
        let policing = Policing::new(
            context,
            &self.name,
            self.stack.as_ref(),
            Default::default(),
            &context.packs,
            self.is_destroy,
        )?;
        let (audit, others) = (Arc::new(Mutex::new(Audit::default())), context.terminal.events());
        let gathered = audit.clone();
        let events = Events::new(move |event| match event {
            Event::Pack(pack) => lock(&gathered).packs.push(pack),
            Event::Finding(finding) => lock(&gathered).findings.push(*finding),
            other => others.send(other),
        });
        self.state
            .snapshot
            .records
            .iter()
            .chain(self.steps.iter().map(|step| &step.record))
            .for_each(|record| events.learn_secrets_of(record));
        let whole = analysis::whole(&self.name, &self.state.snapshot, self.steps.clone());
        let judged = deploy::block_on(deploy::until_interrupted(async {
            let session = policing.start(bare_briefing(&self.name), self.is_destroy, &events).await?;
            for policy in &session.policies {
                analysis::judge(policy.as_ref(), &whole)
                    .await?
                    .into_iter()
                    .for_each(|finding| events.send(Event::Finding(finding.into())));
            }
            session.end().await;
            Ok(())
        }));
        judged.map_err(|error| error.each(|own| own.message = events.redact(&own.message)))?;
        Ok(lock(&audit).clone())
    }
}

/// Only a YAML program's own resources have a line.
fn locate(context: &Context, finding: &Finding) -> (String, usize) {
    let Some(project) = context.project().ok().flatten().filter(|own| own.name == finding.urn.project())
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
        super::uri(context, &project.path),
        entry.map_or(1, |own| document.site(&own.key_range).line_and_column().0),
    )
}
