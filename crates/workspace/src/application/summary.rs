//! How each stack of a run has fared.

use std::collections::BTreeSet;

use purlin_core::step::Counts;
use purlin_core::{ErrorClass, Result, StackRef, count_of, err, listed};
use purlin_report::brief_counts;
use purlin_report::text::Tone;
use serde_json::{Value as Json, json};

use super::graph::{Node, StackGraph};
use crate::deploy::{Action, counts_by_name};
use crate::ui::Ui;

#[derive(Clone, PartialEq)]
pub enum StackResult {
    /// It is not part of the run, and only orders the stacks around it.
    LeftOut,
    /// A shared stack that a destroy leaves, for this reason.
    Kept(String),
    Waiting,
    /// Not stale.
    Current,
    Previewed,
    /// It cannot be previewed until the stacks ahead of it are updated.
    NotPreviewed,
    /// It has changes where none were expected.
    Differs,
    Done,
    Failed(String),
    /// By the failure of this stack.
    Blocked(String),
    Cancelled,
}

#[derive(Clone)]
pub struct Row {
    name: StackRef,
    pub label: String,
    needs: BTreeSet<String>,
    pub verdict: StackResult,
    pub counts: Counts,
    /// Its preview, under `--json`.
    pub digest: Option<Json>,
    /// The stack ahead of it that failed.
    pub stopped_by: Option<String>,
    /// A stack ahead of it could not be previewed.
    pub is_behind_unpreviewed: bool,
}

pub struct Summary<'a> {
    /// In the order of their turns.
    pub rows: Vec<Row>,
    pub action: &'a Action,
    pub is_preview: bool,
}

impl Row {
    pub fn new(map: &StackGraph<'_>, node: &Node<'_>, is_chosen: bool) -> Self {
        let needs = node.needs.iter().map(|(need, _)| &map.nodes[*need]).filter(|need| need.stack.is_some());
        Self {
            name: node.name.clone(),
            label: node.label(),
            needs: needs.map(|need| need.name.to_string()).collect(),
            verdict: if is_chosen { StackResult::Waiting } else { StackResult::LeftOut },
            counts: Counts::new(),
            digest: None,
            stopped_by: None,
            is_behind_unpreviewed: false,
        }
    }

    pub fn may_be_applied(&self) -> bool {
        matches!(self.verdict, StackResult::Waiting | StackResult::Previewed | StackResult::NotPreviewed)
    }

    /// What the stacks behind it get as `stopped_by` and `is_behind_unpreviewed`.
    pub fn passes_on(&self) -> (Option<String>, bool) {
        let has_failed = matches!(self.verdict, StackResult::Failed(_) | StackResult::Cancelled);
        let culprit = if has_failed { Some(self.label.clone()) } else { self.stopped_by.clone() };
        (culprit, self.is_behind_unpreviewed || self.verdict == StackResult::NotPreviewed)
    }

    /// A word for scripts, and a reason.
    fn result(&self) -> (&'static str, Option<String>) {
        match &self.verdict {
            StackResult::Previewed | StackResult::Done => ("succeeded", None),
            StackResult::Differs => ("differs", None),
            StackResult::Failed(error) => ("failed", Some(error.clone())),
            StackResult::Blocked(culprit) => ("skipped", Some(format!("{culprit} failed"))),
            StackResult::Kept(reason) => ("kept", Some(reason.clone())),
            StackResult::Current => ("current", Some("not stale".into())),
            StackResult::NotPreviewed => {
                ("unknown", Some("no preview until the stacks ahead of it are updated".into()))
            }
            StackResult::LeftOut | StackResult::Waiting | StackResult::Cancelled => ("cancelled", None),
        }
    }
}

impl Summary<'_> {
    /// In a stream of events, the JSON is one more line.
    pub fn conclude(&self, ui: &dyn Ui, as_json: bool, is_stream: bool) -> Result<()> {
        match (as_json, is_stream) {
            (true, true) => ui.print(&json!({"applicationSummaryEvent": self.to_json()}).to_string())?,
            (true, false) => ui.print_json(&self.to_json())?,
            (false, _) => self.print(ui)?,
        }
        let having = |test: fn(&StackResult) -> bool| {
            let labels =
                Vec::from_iter(self.rows.iter().filter(|row| test(&row.verdict)).map(|row| &row.label));
            (!labels.is_empty()).then(|| listed(&labels))
        };
        let noun = if self.is_preview { self.action.preview_noun() } else { self.action.noun() };
        if having(|verdict| *verdict == StackResult::Cancelled).is_some() {
            return Err(err!("{noun} cancelled").class(ErrorClass::Cancelled));
        }
        if let Some(failed) = having(|verdict| matches!(verdict, StackResult::Failed(_))) {
            return Err(err!("{noun} failed in {failed}"));
        }
        let Some(stacks) = having(|verdict| *verdict == StackResult::Differs) else { return Ok(()) };
        Err(err!("{}, in {stacks}", self.action.unexpected_changes()).class(ErrorClass::UnexpectedChanges))
    }

    pub fn print(&self, ui: &dyn Ui) -> Result<()> {
        let describe =
            |counts: &Counts| Some(brief_counts(counts, self.is_preview)).filter(|text| !text.is_empty());
        let is_drift = matches!(self.action, Action::Drift);
        let cells = |row: &Row| {
            let (result, reason) = row.result();
            let (result, reason) = match row.verdict {
                StackResult::Previewed => {
                    (if is_drift { "checked" } else { "previewed" }, Some("no changes".into()))
                }
                StackResult::Done => (result, Some("no changes".into())),
                _ => (result, reason),
            };
            vec![row.label.clone(), result.to_owned(), describe(&row.counts).or(reason).unwrap_or_default()]
        };
        let heading = if self.is_preview && !is_drift { "Summary of the previews:" } else { "\nSummary:" };
        ui.print(&ui.palette().paint(Tone::Heading, heading))?;
        ui.print_table(&["STACK", "RESULT", "CHANGES"], self.rows.iter().map(cells))?;
        let total = describe(&self.total()).unwrap_or_else(|| "no changes".into());
        ui.print(&format!("{}: {total}\n", count_of(self.rows.len(), "stack")))
    }

    /// The stacks that were to be previewed, each with the reason if it was not.
    pub fn obstacles(&self) -> impl Iterator<Item = (&StackRef, Option<String>)> {
        self.rows.iter().filter_map(|row| match (&row.verdict, row.result()) {
            (StackResult::Kept(_) | StackResult::Current, _) => None,
            (StackResult::Previewed, _) => Some((&row.name, None)),
            (_, (result, reason)) => Some((&row.name, Some(reason.unwrap_or_else(|| result.into())))),
        })
    }

    fn total(&self) -> Counts {
        let mut total = Counts::new();
        for (op, count) in self.rows.iter().flat_map(|row| &row.counts) {
            *total.entry(*op).or_default() += count;
        }
        total
    }

    fn to_json(&self) -> Json {
        let describe = |row: &Row| {
            let (result, reason) = row.result();
            json!({
                "name": row.name.to_string(),
                "project": row.name.project,
                "stack": row.name.name,
                "needs": row.needs,
                "result": result,
                "reason": reason,
                "changeSummary": counts_by_name(&row.counts),
                "preview": row.digest,
            })
        };
        json!({"stacks": Vec::from_iter(self.rows.iter().map(describe)), "changeSummary": counts_by_name(&self.total())})
    }
}
