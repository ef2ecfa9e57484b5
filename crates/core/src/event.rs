//! What a deployment tells its audience. Secrets are masked here, before any renderer sees them.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, OnceLock};

use crate::asset::AssetSource;
use crate::calls::{Call, Calls};
use crate::path::Segment;
use crate::policy::{Finding, Pack};
use crate::redact::{MASK, Redactor};
use crate::secret_texts::SecretTexts;
use crate::step::{PropertyChange, Step};
use crate::{Diagnostic, Error, Kind, Properties, Record, Severity, Urn, Value, lock};

#[derive(Clone, Debug)]
pub enum Event {
    /// `progress` has the bytes so far and in all, and is `None` when the download has ended.
    Download { label: String, progress: Option<(u64, Option<u64>)> },
    /// `number` pairs a start with its end.
    StepStarted { number: usize, step: Step },
    /// A step that takes no time sends only this event.
    StepEnded { number: usize, step: Step, succeeded: bool },
    /// A step that changes nothing was given up, because the run has halted.
    StepDropped { number: usize },
    /// Once a second: the calls that have taken longer than that.
    Waiting(Vec<Call>),
    /// The stack's outputs after the run, and how they differ from those before it.
    Outputs { outputs: Properties, changes: Vec<PropertyChange> },
    /// A message for the user, from purlin, the program or a provider.
    Diagnostic(Diagnostic),
    /// A process waits for a debugger. This is the configuration with which an editor attaches to it.
    Debuggable(serde_json::Value),
    /// A policy pack that runs in this deployment.
    Pack(Pack),
    /// What a policy has found about a resource.
    Finding(Box<Finding>),
    /// A provider's progress message for a step that is under way.
    Status { urn: Urn, text: String },
}

/// The sending end. It never waits for a renderer.
#[derive(Clone)]
pub struct Events(Arc<Shared>);

pub type Sink = Box<dyn Fn(Event) + Send + Sync>;

struct Shared {
    sink: Sink,
    /// Gets the same events with their secret values in clear, where the user has asked to see those.
    unmasked_sink: Option<Sink>,
    redactor: Mutex<Redactor>,
    secret_config: OnceLock<Arc<SecretTexts>>,
    /// The secrets that functions have returned to the program so far.
    secret_results: Mutex<SecretTexts>,
    /// The paths that are secret only because a secret config value occurs in them.
    matched_paths: Mutex<HashSet<String>>,
    already_said: Mutex<HashSet<String>>,
    calls: Calls,
}

impl Events {
    pub fn new(sink: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self::with_unmasked_sink(Box::new(sink), None)
    }

    pub fn with_unmasked_sink(sink: Sink, unmasked_sink: Option<Sink>) -> Self {
        Self(Arc::new(Shared {
            sink,
            unmasked_sink,
            redactor: Mutex::default(),
            secret_config: OnceLock::new(),
            secret_results: Mutex::default(),
            matched_paths: Mutex::default(),
            already_said: Mutex::default(),
            calls: Calls::default(),
        }))
    }

    pub fn calls(&self) -> &Calls {
        &self.0.calls
    }

    pub fn learn_secret(&self, secret: &str) {
        lock(&self.0.redactor).learn(secret);
    }

    /// Config secrets are known before the program starts, so what is marked does not depend on the order of steps.
    pub fn learn_secret_config(&self, secrets: Arc<SecretTexts>) {
        for text in secrets.maskable() {
            self.learn_secret(text);
        }
        _ = self.0.secret_config.set(secrets);
    }

    /// For what reaches a program without its mark: an id, or a function's result unless it is called in its output form.
    pub fn learn_secret_results<'a>(&self, results: impl IntoIterator<Item = &'a Value>) {
        let mut texts = lock(&self.0.secret_results);
        for result in results {
            texts.learn_within(result);
        }
    }

    /// Marks the secret config and function results that a program has read as plain values and passed on.
    pub fn mark_secret_config(&self, values: &mut Properties) {
        let results = lock(&self.0.secret_results);
        for texts in self.0.secret_config.get().map(Arc::as_ref).into_iter().chain([&*results]) {
            if let Some(path) = values.get("path").filter(|path| !path.secret).and_then(Value::as_str)
                && texts.occur_in(path)
            {
                lock(&self.0.matched_paths).insert(path.to_owned());
            }
            texts.mark(values);
        }
    }

    /// Whether a `path` came from the program as a plain value. The match may be chance, so it is not refused.
    pub fn is_marked_by_match(&self, path: &Value) -> bool {
        path.as_str().is_some_and(|path| lock(&self.0.matched_paths).contains(path))
    }

    /// Marks secret config anywhere in a record, and the outputs that repeat a secret input.
    pub fn mark_record(&self, record: &mut Record) {
        if let Some(secrets) = self.0.secret_config.get() {
            secrets.mark_record(record);
        }
        lock(&self.0.secret_results).mark_record(record);
        crate::value::carry_secrets(&record.inputs, &mut record.outputs);
        let own = SecretTexts::of_inputs(record);
        own.mark(&mut record.outputs);
        for view in &mut record.views {
            own.mark(&mut view.inputs);
            own.mark(&mut view.outputs);
        }
    }

    /// Whether an id that a provider has just given out has to be stored encrypted.
    pub fn is_secret_id(&self, record: &Record) -> bool {
        let (results, own) = (lock(&self.0.secret_results), SecretTexts::for_id_of(record));
        let mut known = self.0.secret_config.get().map(Arc::as_ref).into_iter().chain([&*results, &own]);
        record.additional_secret_outputs.iter().any(|name| name == "id")
            || known.any(|texts| texts.are_revealed_by_id_of(record))
    }

    pub fn learn_secrets<'a>(&self, values: impl IntoIterator<Item = &'a Value>) {
        let mut redactor = lock(&self.0.redactor);
        for value in values {
            redactor.learn_from(value);
        }
    }

    /// A provider's own state is left out. It is large, is printed nowhere, and its secrets are among the outputs too.
    pub fn learn_secrets_of(&self, record: &Record) {
        let outputs = record.outputs.iter().filter(|(key, _)| !key.starts_with("__")).map(|(_, value)| value);
        let others = record.replacement_trigger.iter().chain(&record.secret_id);
        self.learn_secrets(record.inputs.values().chain(outputs).chain(others));
        if let Some(id) = &record.secret_id {
            self.learn_secret_results([id]);
        }
    }

    pub fn redact(&self, text: &str) -> String {
        lock(&self.0.redactor).redact(text).unwrap_or_else(|| text.to_owned())
    }

    pub fn masked(&self, mut step: Step) -> Step {
        mask_step(&lock(&self.0.redactor), &mut step);
        step
    }

    pub fn masked_changes(&self, mut changes: Vec<PropertyChange>) -> Vec<PropertyChange> {
        mask_changes(&lock(&self.0.redactor), &mut changes);
        changes
    }

    /// For what is to be stored: marks the values that have a known secret in them.
    pub fn mark_secrets(&self, value: &mut Value) {
        let redactor = lock(&self.0.redactor);
        value.walk_mut(&mut |value| value.secret |= reveals(&redactor, value));
    }

    pub fn mark_change(&self, change: &mut PropertyChange) {
        mark_both_sides(&lock(&self.0.redactor), change);
        for value in change.old.iter_mut().chain(&mut change.new) {
            self.mark_secrets(value);
        }
    }

    pub fn error(&self, error: Error) {
        for diagnostic in error.diagnostics {
            self.say(diagnostic);
        }
    }

    /// A warning or error is passed on only the first time.
    pub fn say(&self, diagnostic: Diagnostic) {
        if diagnostic.severity >= Severity::Warning {
            let site = diagnostic.site.as_ref().map(|site| &site.range);
            let identity = format!("{:?} {site:?} {}", diagnostic.urn, diagnostic.message);
            if !lock(&self.0.already_said).insert(identity) {
                return;
            }
        }
        self.send(Event::Diagnostic(diagnostic));
    }

    pub fn send(&self, mut event: Event) {
        if let Some(unmasked_sink) = &self.0.unmasked_sink {
            let mut revealed = event.clone();
            reveal(&lock(&self.0.redactor), &mut revealed);
            unmasked_sink(revealed);
        }
        mask_event(&lock(&self.0.redactor), &mut event);
        (self.0.sink)(event);
    }
}

/// Free text stays masked, as in Pulumi.
fn reveal(redactor: &Redactor, event: &mut Event) {
    let unmark = |value: &mut Value| value.walk_mut(&mut |value| value.secret = false);
    let changes = match event {
        Event::StepStarted { step, .. } | Event::StepEnded { step, .. } => {
            for record in step.old.iter_mut().chain([&mut step.record]) {
                Arc::make_mut(record).values_mut().for_each(unmark);
            }
            &mut step.changes
        }
        Event::Outputs { outputs, changes } => {
            outputs.values_mut().for_each(unmark);
            changes
        }
        text => return mask_event(redactor, text),
    };
    changes.iter_mut().flat_map(|change| change.old.iter_mut().chain(&mut change.new)).for_each(unmark);
}

fn mask_event(redactor: &Redactor, event: &mut Event) {
    match event {
        Event::StepStarted { step, .. } | Event::StepEnded { step, .. } => mask_step(redactor, step),
        Event::Outputs { outputs, changes } => {
            for value in outputs.values_mut() {
                mask_value(redactor, value);
            }
            mask_changes(redactor, changes);
        }
        Event::Diagnostic(diagnostic) => {
            for text in diagnostic.hint.iter_mut().chain([&mut diagnostic.message]) {
                redactor.mask(text);
            }
            if let Some(site) = &mut diagnostic.site {
                site.quotable &= redactor.redact(site.line()).is_none();
            }
        }
        Event::Debuggable(_) | Event::Pack(_) | Event::StepDropped { .. } => {}
        Event::Waiting(calls) => calls.iter_mut().for_each(|call| redactor.mask(&mut call.about)),
        Event::Finding(finding) => {
            redactor.mask(&mut finding.message);
            for value in finding.remedy.iter_mut().flatten().flat_map(Properties::values_mut) {
                mask_value(redactor, value);
            }
        }
        Event::Status { text, .. } | Event::Download { label: text, .. } => redactor.mask(text),
    }
}

fn mask_step(redactor: &Redactor, step: &mut Step) {
    let is_unchanged = step.old.take_if(|old| Arc::ptr_eq(old, &step.record)).is_some();
    for record in step.old.iter_mut().chain([&mut step.record]) {
        mask_record(redactor, record);
    }
    if is_unchanged {
        step.old = Some(step.record.clone());
    }
    mask_changes(redactor, &mut step.changes);
}

/// Whether a known secret is in the value's text or keys. Nested values are not searched.
fn reveals(redactor: &Redactor, value: &Value) -> bool {
    let has_secret = |text: &str| redactor.redact(text).is_some();
    match &value.kind {
        Kind::String(text) => has_secret(text),
        Kind::Asset(asset) if let AssetSource::Text(text) = &asset.source => has_secret(text),
        Kind::Object(fields) => fields.keys().any(|key| has_secret(key)),
        _ => false,
    }
}

fn mask_record(redactor: &Redactor, record: &mut Arc<Record>) {
    let needs_mask = |value: &Value| value.secret || reveals(redactor, value);
    if record.values().any(|value| value.any(&needs_mask))
        || record.id.as_deref().is_some_and(|id| redactor.redact(id).is_some())
    {
        let record = Arc::make_mut(record);
        for value in record.values_mut() {
            mask_value(redactor, value);
        }
        if let Some(id) = &mut record.id {
            redactor.mask(id);
        }
    }
}

/// If the new value is an unmarked secret, the old value is likely to be the previous secret.
fn mark_both_sides(redactor: &Redactor, PropertyChange { path, old, new, .. }: &mut PropertyChange) {
    if let (Some(old), Some(new)) = (old.as_mut(), new.as_ref()) {
        old.secret |= !new.secret && reveals(redactor, new);
    }
    let is_secret =
        |segment: &Segment| matches!(segment, Segment::Key(key) if redactor.redact(key).is_some());
    if let Some(place) = path.0.iter().skip(1).position(is_secret) {
        path.0.truncate(place + 1);
        for value in old.iter_mut().chain(new) {
            value.secret = true;
        }
    }
}

fn mask_changes(redactor: &Redactor, changes: &mut [PropertyChange]) {
    for change in changes {
        mark_both_sides(redactor, change);
        for value in change.old.iter_mut().chain(&mut change.new) {
            mask_value(redactor, value);
        }
    }
}

fn mask_value(redactor: &Redactor, value: &mut Value) {
    value.walk_mut(&mut |value| {
        value.secret |= value.as_str().is_none() && reveals(redactor, value);
        match &mut value.kind {
            Kind::Unknown => value.secret = false,
            _ if value.secret => value.kind = Kind::String(MASK.into()),
            Kind::String(text) => redactor.mask(text),
            _ => {}
        }
    });
}
