//! What a plan allows. A plan constrains another run of the program, and is no script.

use std::collections::{BTreeSet, HashMap};

use purlin_core::path::Segment;
use purlin_core::provider::Seed;
use purlin_core::step::{Op, PropertyChange, ReplaceOrder, ReplaceReason, Step};
use purlin_core::{Error, Properties, PropertyPath, Record, Urn, Value, err};

use crate::conformity::Moves;
use crate::credentials::{anonymous, is_credential};
use crate::differences;
use crate::identity::DYNAMIC_CODE;
use crate::sharing::is_managed;

/// One step of a preview. For a deletion, `step.old` is the record as the state has it.
#[derive(Clone, Debug)]
pub struct Planned {
    pub step: Step,
    pub basis: Basis,
    pub seed: Option<Seed>,
}

#[derive(Clone, Debug)]
pub enum Basis {
    /// The program's own inputs, and whether the provider could be asked about them.
    Given { inputs: Properties, is_checked: bool },
    /// Pulumi's plans have only the top-level `changes` to whatever the state has.
    Difference,
}

/// A step that a run is about to take.
#[derive(Clone, Copy)]
pub struct Proposed<'a> {
    pub step: &'a Step,
    pub given: &'a Properties,
    /// In a preview the step must be exactly as planned, since no more is known than when the plan was made.
    pub is_preview: bool,
    /// This run has taken the resource's object over, in place of creating one.
    pub is_adopted: bool,
}

#[derive(Debug, Default)]
pub struct PlanConstraint {
    /// All but deletions.
    steps: HashMap<Urn, Vec<Planned>>,
    /// The deletions, by the URN that the state has. Replacements are included, since each implies a deletion.
    deletions: HashMap<Urn, Vec<Planned>>,
    moves: Moves,
    /// Such a step may not come about, and then what follows from its outputs is known after all.
    has_steps_by_timing: bool,
}

impl Planned {
    pub fn is_deletion(&self) -> bool {
        matches!(self.step.op, Op::Delete | Op::DeleteReplaced)
    }

    fn is_certain(&self) -> bool {
        let has_unknowns = |inputs: &Properties| inputs.values().any(Value::contains_unknown);
        match &self.basis {
            Basis::Given { inputs, is_checked } => *is_checked && !has_unknowns(inputs),
            Basis::Difference => !has_unknowns(&self.step.record.inputs),
        }
    }

    /// A dependant is deleted ahead of a replacement only if the program has not declared it by then, which varies.
    fn is_by_timing(&self) -> bool {
        was_deleted_first(&self.step)
    }
}

fn was_deleted_first(step: &Step) -> bool {
    step.replacement.as_ref().is_some_and(|replacement| replacement.because == ReplaceReason::AlreadyDeleted)
}

/// Whether a step belongs in a plan: it changes something, or it is for a provider, whose config the plan fixes too.
pub fn is_worth_planning(step: &Step) -> bool {
    match (step.op, &step.old) {
        (Op::Same, Some(old)) => {
            step.record.type_token.is_provider() || changed_option(old, &step.record).is_some()
        }
        (Op::Read, old) => old.as_ref().is_some_and(|old| is_managed(old)),
        (op, _) => op.is_change(),
    }
}

impl PlanConstraint {
    pub fn new(planned: impl IntoIterator<Item = Planned>, moves: Moves) -> Self {
        let mut plan_constraint = Self { moves, ..Self::default() };
        for planned in planned {
            plan_constraint.has_steps_by_timing |= planned.is_by_timing();
            let deletes =
                planned.is_deletion() || matches!(planned.step.op, Op::Replace | Op::ImportReplacement);
            if deletes && let Some(old) = &planned.step.old {
                plan_constraint.deletions.entry(old.urn.clone()).or_default().push(planned.clone());
            }
            if !planned.is_deletion() {
                plan_constraint.steps.entry(planned.step.urn().clone()).or_default().push(planned);
            }
        }
        plan_constraint
    }

    /// Whether the resource that replaces this stored one has `retainOnDelete`.
    pub fn retains(&self, urn: &Urn) -> bool {
        let mut steps = self.deletions.get(urn).into_iter().flatten();
        steps.any(|planned| !planned.is_deletion() && planned.step.record.retain_on_delete)
    }

    fn of(&self, urn: &Urn) -> impl DoubleEndedIterator<Item = &Planned> {
        self.steps.get(urn).into_iter().flatten()
    }

    pub fn seed(&self, urn: &Urn) -> Option<Seed> {
        self.of(urn).find_map(|planned| planned.seed)
    }

    /// The planned inputs of a new object, if what the provider has filled in now differs from them.
    pub fn other_names(&self, urn: &Urn, given: &Properties, checked: &Properties) -> Option<&Properties> {
        let create = self.of(urn).find(|planned| matches!(planned.step.op, Op::Create | Op::Replace))?;
        let planned = &create.step.record.inputs;
        let is_filled =
            |key: &str| !given.contains_key(key) && checked.contains_key(key) && planned.contains_key(key);
        let departures = self.moves.departures(planned, checked);
        let differs = departures.iter().any(|departure| departure.path.first_key().is_some_and(is_filled));
        differs.then_some(planned)
    }

    /// A resource that the plan leaves alone is not updated just because the checkout is elsewhere.
    pub fn overlook_moves(&self, old: &Record, wanted: &mut Record) {
        if !wanted.type_token.is_provider() && self.of(&wanted.urn).all(|planned| planned.step.op == Op::Same)
        {
            self.moves.undo(&old.inputs, &mut wanted.inputs);
        }
        // A dynamic provider's code has paths packed into it.
        let is_code = |change: &PropertyChange| change.path.first_key() == Some(DYNAMIC_CODE);
        if !self.moves.is_empty()
            && !self.of(&wanted.urn).any(|planned| planned.step.changes.iter().any(is_code))
            && let Some(code) = wanted.inputs.get_mut(DYNAMIC_CODE)
            && let Some(stored) = old.inputs.get(DYNAMIC_CODE)
        {
            *code = stored.clone();
        }
    }

    /// Why the plan does not cover a step other than a deletion.
    pub fn objection(&self, proposed: Proposed<'_>) -> Option<Error> {
        let step = proposed.step;
        let found = match step.op {
            Op::Delete | Op::DeleteReplaced | Op::Discard | Op::Refresh => None,
            _ if step.urn().is_root() => None,
            _ if step.record.type_token.is_provider() => self.objection_to_provider(step),
            Op::Read if !is_worth_planning(step) => None,
            Op::Same => match (self.of(step.urn()).next_back(), &step.old) {
                (Some(planned), _) => self.compare(planned, proposed),
                (None, old) => changed_option(old.as_ref()?, &step.record).map(unplanned_option),
            },
            _ => match self.of(step.urn()).find(|planned| covers(planned, proposed)) {
                Some(planned) => self.compare(planned, proposed),
                None => Some(self.unplanned(step)),
            },
        };
        found.map(|error| name(error, step.urn()))
    }

    /// Why the plan does not cover the deletion of a record, which is `stored` in the state.
    pub fn objection_to_deleting(&self, step: &Step, stored: &Record) -> Option<Error> {
        let record = &step.record;
        if record.external || record.pending_replacement || record.type_token.is_provider() {
            return None;
        }
        let is_its = |planned: &&Planned| match (&planned.basis, &planned.step.old) {
            (Basis::Given { .. }, Some(old)) => (&old.id, old.condemned) == (&stored.id, stored.condemned),
            _ => true,
        };
        let planned = [&stored.urn, step.urn()].into_iter().flat_map(|urn| self.deletions.get(urn)).flatten();
        let planned = Vec::from_iter(
            planned.filter(is_its).filter(|planned| planned.step.op == Op::Delete || step.op != Op::Delete),
        );
        let keeps = |planned: &&Planned| {
            planned.step.retained || !planned.is_deletion() && planned.step.record.retain_on_delete
        };
        let message = match planned.iter().find(|planned| planned.is_deletion()).or(planned.first()) {
            None => "would be deleted, which the plan does not have",
            Some(planned) if keeps(planned) && !step.retained => {
                "would be deleted, but the plan retains its object"
            }
            Some(_) => return None,
        };
        Some(name(Error::new(message), step.urn()))
    }

    /// The changes of the plan that another preview lacks.
    pub fn omissions(&self, previewed: &[Planned]) -> Vec<Error> {
        let seen = PlanConstraint::new(previewed.iter().cloned(), Moves::default());
        let is_due = |planned: &&Planned| {
            let may_lapse = matches!(planned.step.op, Op::Update | Op::Replace)
                && (!planned.is_certain() || planned.is_by_timing());
            planned.step.op.is_change() && !planned.step.record.type_token.is_provider() && !may_lapse
        };
        let lapsed = self.steps.values().flatten().filter(is_due);
        let lapsed =
            lapsed.filter(|planned| !seen.of(planned.step.urn()).any(|other| other.step.op.is_change()));
        let spared = self.deletions.iter().filter(|(urn, _)| !seen.deletions.contains_key(*urn));
        let spared = spared.flat_map(|(_, all)| all).filter(|planned| planned.step.op == Op::Delete);
        let mut omitted = Vec::from_iter(lapsed.chain(spared.filter(is_due)));
        omitted.sort_by_key(|planned| planned.step.urn());
        let describe = |Planned { step, .. }: &Planned| {
            name(err!("would not be {}, which the plan has", step.op.participle()), step.urn())
        };
        omitted.into_iter().map(describe).collect()
    }

    /// A step on a provider changes no object, so only the provider's config is compared with the plan.
    fn objection_to_provider(&self, step: &Step) -> Option<Error> {
        let expected = match (self.of(step.urn()).next(), &step.old) {
            (Some(planned), _) => expected_inputs(planned, step),
            (None, Some(old)) => old.inputs.clone(),
            (None, None) => return (!step.is_hidden()).then(|| self.unplanned(step)),
        };
        let departures = self.moves.departures(&anonymous(&expected), &anonymous(&step.record.inputs));
        // One machine may have a credential in its config, and another in its environment variables.
        let is_credential = |change: &&PropertyChange| {
            change.path.0.last().is_some_and(|last| matches!(last, Segment::Key(key) if is_credential(key)))
                && change.old.iter().chain(&change.new).all(|value| value.secret)
        };
        departures.iter().find(|change| !is_credential(change) && !is_ignored(step, change)).map(departure)
    }

    fn unplanned(&self, step: &Step) -> Error {
        let mut causes = Vec::from_iter(step.changes.iter().filter(|change| change.forces_replacement));
        if causes.is_empty() {
            causes.extend(&step.changes);
        }
        let paths = Vec::from_iter(causes.iter().take(3).map(|cause| format!("`{}`", cause.path)));
        let cause =
            if paths.is_empty() { String::new() } else { format!(" because of {}", paths.join(", ")) };
        let instead = match self.of(step.urn()).find(|planned| planned.step.op.is_change()) {
            Some(planned) => format!("but the plan has it {}", planned.step.op.participle()),
            None => "which the plan does not have".into(),
        };
        err!("would be {}{cause}, {instead}", step.op.participle())
    }

    fn compare(&self, planned: &Planned, proposed: Proposed<'_>) -> Option<Error> {
        let (in_plan, step) = (&planned.step, proposed.step);
        let deletes_first = |step: &Step| {
            step.replacement.as_ref().map(|replacement| replacement.order) == Some(ReplaceOrder::DeleteFirst)
        };
        let provider = |step: &Step| step.record.provider.as_ref().map(|provider| provider.urn.clone());
        // A preview leaves a provider whose config is unknown as it is stored, also if it is renamed.
        let is_one = |planned: &Urn, own: &Urn| {
            planned == own
                || self.of(own).any(|each| each.step.old.as_ref().is_some_and(|old| old.urn == *planned))
        };
        let is_foreign = matches!(planned.basis, Basis::Difference);
        let holds_object = step.record.external || matches!(step.op, Op::Import | Op::ImportReplacement);
        if deletes_first(step) && !deletes_first(in_plan) && !planned.is_by_timing() {
            Some(Error::new("would be deleted before its replacement exists, which the plan does not have"))
        } else if in_plan.record.protect != step.record.protect {
            Some(unplanned_option("protect"))
        } else if in_plan.record.retain_on_delete != step.record.retain_on_delete && !is_foreign {
            Some(unplanned_option("retainOnDelete"))
        } else if in_plan.record.ignore_changes != step.record.ignore_changes && !is_foreign {
            Some(unplanned_option("ignoreChanges"))
        } else if in_plan.record.deleted_with.is_some() != step.record.deleted_with.is_some() && !is_foreign {
            Some(unplanned_option("deletedWith"))
        } else if let Some((planned, _)) =
            in_plan.old.as_ref().zip(step.old.as_ref()).filter(|(a, b)| !is_foreign && a.urn != b.urn)
        {
            Some(err!("would not continue {}, as it does in the plan", planned.urn))
        } else if holds_object {
            let actual = step.record.id.as_ref()?;
            let id = in_plan.record.id.as_ref().filter(|id| *id != actual)?;
            Some(err!("would stand for {actual}, but the plan has {id}"))
        } else if in_plan.op == Op::Same {
            None
        } else if provider(in_plan)
            .is_some_and(|planned| !provider(step).is_some_and(|own| is_one(&planned, &own)))
        {
            Some(unplanned_option("provider"))
        } else {
            self.departure_of_inputs(planned, proposed)
                .as_ref()
                .map(departure)
                .or_else(|| self.other_unknown(planned, proposed))
                .or_else(|| self.unshown_change(planned, proposed))
        }
    }

    fn departure_of_inputs(
        &self,
        planned: &Planned,
        Proposed { step, given, is_preview, .. }: Proposed<'_>,
    ) -> Option<PropertyChange> {
        let checked = || self.moves.departures(&expected_inputs(planned, step), &step.record.inputs);
        let mut departures = match &planned.basis {
            Basis::Given { inputs, .. } => {
                let is_comparable = planned.step.op == step.op && (is_preview || planned.is_certain());
                [self.moves.departures(inputs, given), if is_comparable { checked() } else { Vec::new() }]
                    .concat()
            }
            // What a provider fills in is not in Pulumi's plan of a replacement.
            Basis::Difference => {
                let is_filled = |key: &str| !given.contains_key(key) && step.record.inputs.contains_key(key);
                let mut departures = checked();
                departures.retain(|departure| !departure.path.first_key().is_some_and(is_filled));
                departures
            }
        };
        departures.retain(|departure| !is_ignored(step, departure));
        departures.into_iter().next()
    }

    /// An unknown stands for any value, so a preview must find the same ones, coming from the same resources.
    fn other_unknown(
        &self,
        planned: &Planned,
        Proposed { step, given, is_preview, .. }: Proposed<'_>,
    ) -> Option<Error> {
        let Basis::Given { inputs, .. } = &planned.basis else { return None };
        if !is_preview || planned.is_by_timing() {
            return None;
        }
        let is_unknown = |side: &Option<Value>| side.as_ref().is_some_and(Value::contains_unknown);
        let differs = |change: &&PropertyChange| match (is_unknown(&change.old), is_unknown(&change.new)) {
            (true, false) => !self.has_steps_by_timing,
            (in_plan, now) => in_plan != now,
        };
        if let Some(change) = differences::between(inputs, given).iter().find(differs) {
            return Some(departure(change));
        }
        let sources = |step: &Step, key: &str| {
            let urns = step.record.property_dependencies.get(key).into_iter().flatten();
            BTreeSet::from_iter(urns.map(|urn| urn.name().to_owned()))
        };
        let (key, _) = inputs.iter().find(|(key, value)| {
            value.contains_unknown() && sources(&planned.step, key) != sources(step, key)
        })?;
        Some(err!("would get `{key}` from other resources than in the plan"))
    }

    /// People review a plan's `changes`, so a preview may change nothing that those do not show.
    fn unshown_change(
        &self,
        planned: &Planned,
        Proposed { step, is_preview, .. }: Proposed<'_>,
    ) -> Option<Error> {
        let is_comparable = is_preview
            && matches!(planned.basis, Basis::Given { .. })
            && !planned.is_by_timing()
            && !was_deleted_first(step);
        let is_shown = |change: &&PropertyChange| {
            let agrees = |shown: &PropertyChange| {
                shown.path != change.path
                    || shown.path.first_key() == Some(DYNAMIC_CODE)
                    || self.moves.conforms(shown.new.as_ref(), change.new.as_ref())
            };
            self.moves.conforms(change.old.as_ref(), change.new.as_ref())
                || planned.step.changes.iter().any(|shown| shown.path.overlaps(&change.path) && agrees(shown))
        };
        let change = step.changes.iter().find(|change| is_comparable && !is_shown(change))?;
        Some(err!("would have `{}` changed in a way that the plan does not show", change.path))
    }
}

/// Once its unknowns are known, a replacement may turn out to be an update, and a create to find its object made.
fn covers(planned: &Planned, Proposed { step, is_preview, is_adopted, .. }: Proposed<'_>) -> bool {
    match (planned.step.op, step.op) {
        (Op::Replace, Op::Update) => !is_preview || !planned.is_certain() || planned.is_by_timing(),
        // The object that was found in place of a create may still need the planned inputs.
        (Op::Create, Op::Update) => is_adopted && !is_preview && !planned.is_certain(),
        (Op::Create, Op::Import) | (Op::Replace, Op::ImportReplacement) => step.record.import_id.is_none(),
        (planned, actual) => planned == actual,
    }
}

/// A planned replacement has the program's value where the update that it turns out to be keeps the old one.
fn is_ignored(step: &Step, change: &PropertyChange) -> bool {
    matches!(step.op, Op::Same | Op::Update)
        && step
            .record
            .ignore_changes
            .iter()
            .any(|text| PropertyPath::parse_leniently(text).covers(&change.path))
}

fn expected_inputs(planned: &Planned, step: &Step) -> Properties {
    let Basis::Difference = planned.basis else { return planned.step.record.inputs.clone() };
    let mut inputs = step.old.as_ref().map(|old| old.inputs.clone()).unwrap_or_default();
    for change in &planned.step.changes {
        if let Some(key) = change.path.first_key() {
            inputs.insert(key.to_owned(), change.new.clone().unwrap_or_default());
        }
    }
    inputs
}

fn changed_option(old: &Record, new: &Record) -> Option<&'static str> {
    let options = [
        ("aliases", old.urn != new.urn),
        ("protect", old.protect != new.protect),
        ("retainOnDelete", old.retain_on_delete != new.retain_on_delete),
        ("ignoreChanges", old.ignore_changes != new.ignore_changes),
        ("deletedWith", old.deleted_with.is_some() != new.deleted_with.is_some()),
    ];
    options.into_iter().find(|(_, differs)| *differs).map(|(name, _)| name)
}

fn unplanned_option(option: &str) -> Error {
    err!("would have its option `{option}` otherwise than in the plan")
}

fn departure(PropertyChange { path, old, new, .. }: &PropertyChange) -> Error {
    let show = |side: &Option<Value>| match side {
        None => Some("nothing".to_owned()),
        Some(value) if value.is_unknown() => Some("a value that is not known yet".to_owned()),
        Some(value) if value.secret => None,
        Some(value) => value.scalar_text().filter(|text| text.len() <= 60).map(|text| format!("`{text}`")),
    };
    Error::new(match show(new).zip(show(old)) {
        Some((actual, planned)) => format!("would get {actual} for `{path}`, but the plan has {planned}"),
        None => format!("would get another `{path}` than in the plan"),
    })
}

fn name(error: Error, urn: &Urn) -> Error {
    error
        .each(|diagnostic| diagnostic.message = format!("`{}` {}", urn.name(), diagnostic.message))
        .about(urn)
}
