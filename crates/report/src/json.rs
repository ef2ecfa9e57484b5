//! The two forms of `--json`, and the summary of `--output json`, in Pulumi's shapes.

use std::collections::BTreeSet;

use purlin_core::json::{Secrets, encode_properties};
use purlin_core::policy::{Finding, Level};
use purlin_core::step::{Op, PropertyChange, ReplaceReason, Step};
use purlin_core::{Diagnostic, Event, Record, Severity};
use serde_json::{Map, Value as Json, json};

use crate::tally::Tally;
use crate::text::Palette;
use crate::{Conclusion, Display, Printer, Renderer, diagnostics};

const CREATE_REPLACEMENT: &str = "create-replacement";

pub struct Digest<'a> {
    pub display: &'a Display,
    pub out: Printer,
}

impl Digest<'_> {
    fn lists(&self, step: &Step) -> bool {
        match step.op {
            _ if step.is_hidden() => false,
            Op::Same => {
                self.display.show_sames
                    || step.urn().is_root()
                    || step.old.as_ref().is_some_and(|old| old.protect != step.record.protect)
            }
            Op::DeleteReplaced => self.display.show_replacement_steps,
            Op::Discard => self.display.show_replacement_steps || !step.record.condemned,
            _ => true,
        }
    }
}

impl Renderer for Digest<'_> {
    fn printer(&mut self) -> &mut Printer {
        &mut self.out
    }

    fn end(&mut self, tally: &Tally, conclusion: &Conclusion) {
        let mut steps = Vec::new();
        for step in tally.steps().filter(|step| self.lists(step)) {
            let state =
                |record: &Record| purlin_state::record_to_json(record, Secrets::Masked).unwrap_or_default();
            let describe = |op: &str| {
                without_empty(json!({
                    "op": op,
                    "urn": step.urn().as_str(),
                    "provider": step.record.provider.as_ref().map(ToString::to_string),
                    "oldState": old_of(step).map(state),
                    "newState": new_of(step).map(state),
                    "diffReasons": changed_keys(step, |_| true),
                    "replaceReasons": replace_keys(step),
                    "detailedDiff": detailed_diff(step, "kind"),
                    "ownership": step.record.ownership(),
                    "defaults": Vec::from_iter(step.type_defaults.iter().map(ToString::to_string)),
                }))
            };
            if step.op == Op::Replace && self.display.show_replacement_steps {
                steps.push(describe(CREATE_REPLACEMENT));
            }
            steps.push(describe(step.op.name()));
        }
        let diagnostic_json = |said: &Diagnostic| {
            let urn = said.urn.as_ref().map(|urn| urn.as_str());
            without_empty(json!({"urn": urn, "message": message(said), "severity": severity(said)}))
        };
        let mut digest = json!({
            "config": config(self.display),
            "steps": steps,
            "diagnostics": tally.diagnostics.iter().map(diagnostic_json).collect::<Vec<_>>(),
            "duration": tally.began.elapsed().as_nanos() as u64,
            "changeSummary": counts(conclusion),
        });
        if !tally.audit.packs.is_empty() {
            digest["policies"] = json!(tally.audit);
        }
        self.out.line(&format!("{digest:#}"));
    }
}

pub struct EventStream<'a> {
    pub display: &'a Display,
    pub out: Printer,
    pub sequence: usize,
}

impl EventStream<'_> {
    fn emit(&mut self, kind: &str, content: Json) {
        self.out.line(&json!({"sequence": self.sequence, "timestamp": jiff::Timestamp::now().as_second(), kind: content}).to_string());
        self.sequence += 1;
    }

    /// Pulumi knows only violations, so what stops nothing has the level `advisory`.
    fn emit_finding(&mut self, finding: &Finding) {
        let mut content = json!({
            "resourceUrn": finding.urn,
            "color": "never",
            "policyName": finding.rule,
            "policyPackName": finding.pack,
            "policyPackVersion": finding.version,
            "policyPackVersionTag": finding.version,
        });
        if let Some(sides) = &finding.remedy {
            let encoded = |side| encode_properties(side, Secrets::Masked).unwrap_or_default().into();
            [content["before"], content["after"]] = sides.each_ref().map(encoded);
            return self.emit("policyRemediationEvent", content);
        }
        content["message"] = json!(finding.message);
        content["enforcementLevel"] =
            json!(if finding.blocks() { Level::Mandatory } else { Level::Advisory });
        (content["severity"], content["verdict"], content["exemption"]) =
            (json!(finding.severity), json!(finding.verdict), json!(finding.exemption));
        self.emit("policyEvent", without_empty(content));
    }

    /// What purlin reports as one replacement is two steps to Pulumi: the create, and the replacement as a whole.
    fn emit_step(&mut self, kind: &str, step: &Step, op: &str) {
        let state = |record: &Record| {
            json!({
                "type": record.type_token.as_str(),
                "urn": record.urn.as_str(),
                "custom": record.custom,
                "id": record.id_or_empty(),
                "parent": record.parent.as_ref().map_or("", |parent| parent.as_str()),
                "protect": record.protect,
                "retainOnDelete": record.retain_on_delete,
                "inputs": encode_properties(&record.inputs, Secrets::Masked).unwrap_or_default(),
                "outputs": encode_properties(&record.outputs, Secrets::Masked).unwrap_or_default(),
                "provider": provider_of(record),
                "initErrors": record.init_errors,
            })
        };
        let metadata = json!({
            "op": op,
            "urn": step.urn().as_str(),
            "type": step.record.type_token.as_str(),
            "old": old_of(step).map(state),
            "new": new_of(step).map(state),
            "keys": replace_keys(step),
            "diffs": changed_keys(step, |_| true),
            "detailedDiff": detailed_diff(step, "diffKind"),
            "logical": op != CREATE_REPLACEMENT && step.op != Op::DeleteReplaced,
            "provider": provider_of(&step.record),
        });
        self.emit(kind, json!({"metadata": metadata, "planning": self.display.preview}));
    }
}

impl Renderer for EventStream<'_> {
    fn printer(&mut self) -> &mut Printer {
        &mut self.out
    }

    fn begin(&mut self) {
        self.emit("preludeEvent", json!({"config": config(self.display)}));
    }

    fn event(&mut self, event: &Event, tally: &Tally) {
        let working_op =
            |step: &Step| if step.op == Op::Replace { CREATE_REPLACEMENT } else { step.op.name() };
        match event {
            Event::StepStarted { step, .. } if !step.is_hidden() => {
                self.emit_step("resourcePreEvent", step, working_op(step))
            }
            Event::StepEnded { step, succeeded, .. } if !step.is_hidden() => {
                if tally.ended.last().is_some_and(|ended| ended.took.is_none()) {
                    self.emit_step("resourcePreEvent", step, working_op(step));
                }
                let kind = if *succeeded { "resOutputsEvent" } else { "resOpFailedEvent" };
                self.emit_step(kind, step, working_op(step));
                if *succeeded && step.op == Op::Replace {
                    self.emit_step("resourcePreEvent", step, step.op.name());
                    self.emit_step("resOutputsEvent", step, step.op.name());
                }
            }
            Event::Outputs { outputs, .. } => {
                if let Some(mut step) = tally.steps().rfind(|step| step.urn().is_root()).cloned() {
                    std::sync::Arc::make_mut(&mut step.record).outputs = outputs.clone();
                    self.emit_step("resOutputsEvent", &step, step.op.name());
                }
            }
            Event::Finding(finding) => self.emit_finding(finding),
            Event::Debuggable(config) => self.emit("startDebuggingEvent", json!({"config": config})),
            Event::Diagnostic(diagnostic) => {
                let urn = diagnostic.urn.as_ref().map(|urn| urn.as_str());
                let content = json!({"urn": urn, "message": message(diagnostic), "color": "never", "severity": severity(diagnostic)});
                self.emit("diagnosticEvent", without_empty(content));
            }
            _ => {}
        }
    }

    fn end(&mut self, tally: &Tally, conclusion: &Conclusion) {
        let seconds = tally.began.elapsed().as_secs_f64().ceil() as u64;
        let packs =
            Map::from_iter(tally.audit.packs.iter().map(|pack| (pack.name.clone(), json!(pack.version))));
        self.emit("summaryEvent", json!({"maybeCorrupt": false, "durationSeconds": seconds, "resourceChanges": counts(conclusion), "PolicyPacks": packs}));
        self.emit("cancelEvent", json!({}));
    }
}

impl Tally {
    /// `result` is `succeeded`, `failed` or `canceled`.
    pub fn summary_json(&self, result: &str, conclusion: &Conclusion, show_sames: bool) -> Json {
        let mut resources = Vec::new();
        for step in self.steps().filter(|step| !step.is_hidden() && (show_sames || step.op != Op::Same)) {
            let (urn, parent) = (step.urn(), step.record.parent.as_ref().map(|parent| parent.as_str()));
            for op in
                (step.op == Op::Replace).then_some(CREATE_REPLACEMENT).into_iter().chain([step.op.name()])
            {
                let (type_name, name) = (urn.type_name(), urn.name());
                resources.push(without_empty(
                    json!({"urn": urn.as_str(), "type": type_name, "name": name, "op": op, "parent": parent}),
                ));
            }
        }
        let (duration, summary) = (self.began.elapsed().as_nanos() as u64, counts(conclusion));
        without_empty(
            json!({"result": result, "duration": duration, "summary": summary, "resources": resources}),
        )
    }
}

fn old_of(step: &Step) -> Option<&Record> {
    if crate::labels::is_gone(step) { Some(&step.record) } else { step.old.as_deref() }
}

fn new_of(step: &Step) -> Option<&Record> {
    let is_removed =
        matches!(step.op, Op::Delete | Op::DeleteReplaced | Op::Discard) || crate::labels::is_gone(step);
    (!is_removed).then_some(&step.record)
}

fn provider_of(record: &Record) -> String {
    record.provider.as_ref().map(ToString::to_string).unwrap_or_default()
}

fn changed_keys(step: &Step, wanted: impl Fn(&PropertyChange) -> bool) -> Vec<&str> {
    let changes = step.changes.iter().filter(|change| wanted(change));
    Vec::from_iter(BTreeSet::from_iter(changes.filter_map(|change| change.path.first_key())))
}

fn replace_keys(step: &Step) -> Vec<&str> {
    match step.replacement.as_ref().map(|replacement| &replacement.because) {
        Some(ReplaceReason::ProviderChanged) => vec!["provider"],
        Some(ReplaceReason::Requested | ReplaceReason::Tainted) => vec!["id"],
        _ => changed_keys(step, |change| change.forces_replacement),
    }
}

fn detailed_diff(step: &Step, kind_key: &str) -> Map<String, Json> {
    let describe = |change: &PropertyChange| {
        let kind = match (&change.old, &change.new) {
            (None, _) => "add",
            (_, None) => "delete",
            _ => "update",
        };
        let kind = format!("{kind}{}", if change.forces_replacement { "-replace" } else { "" });
        (change.path.to_string(), json!({kind_key: kind, "inputDiff": true}))
    };
    step.changes.iter().map(describe).collect()
}

fn message(diagnostic: &Diagnostic) -> String {
    diagnostics::render(&Diagnostic { urn: None, ..diagnostic.clone() }, Palette { colored: false }) + "\n"
}

fn severity(diagnostic: &Diagnostic) -> &'static str {
    match diagnostic.severity {
        Severity::Debug => "debug",
        Severity::Info => "info",
        Severity::Warning => "warning",
        Severity::Error => "error",
    }
}

fn config(display: &Display) -> Map<String, Json> {
    display.config.iter().map(|(key, value)| (key.clone(), value.as_str().into())).collect()
}

fn counts(conclusion: &Conclusion) -> Map<String, Json> {
    conclusion.counts.iter().map(|(op, count)| (op.name().to_owned(), (*count).into())).collect()
}

fn without_empty(mut object: Json) -> Json {
    if let Json::Object(fields) = &mut object {
        fields.retain(|_, value| !value.is_null() && value.as_array().is_none_or(|items| !items.is_empty()));
    }
    object
}
