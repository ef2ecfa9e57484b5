//! Reads what `pulumi preview --save-plan` writes.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use purlin_core::step::Op;
use purlin_core::{Context, Error, PropertyPath, ProviderRef, Result, StackRef, Urn, err};
use purlin_state::null_as_default;
use serde::Deserialize;
use serde_json::{Map, Value as Json};

use crate::steps::{Order, Resource};
use crate::{Operation, Plan, StackPlan, StoredChange, StoredStep};

const IGNORED_STEPS: [&str; 6] =
    ["replace", "refresh", "discard", "discard-replaced", "remove-pending-replace", "diff"];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Saved {
    manifest: Manifest,
    #[serde(deserialize_with = "null_as_default")]
    resource_plans: BTreeMap<String, ResourcePlan>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Manifest {
    time: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ResourcePlan {
    goal: Option<Goal>,
    #[serde(deserialize_with = "null_as_default")]
    steps: Vec<String>,
    seed: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Goal {
    custom: bool,
    input_diff: Difference,
    parent: String,
    protect: bool,
    provider: String,
    id: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Difference {
    adds: Map<String, Json>,
    updates: Map<String, Json>,
    deletes: Vec<String>,
}

pub fn convert(json: Json) -> Result<Plan> {
    let saved: Saved = serde_json::from_value(json).map_err(|error| err!("it is malformed: {error}"))?;
    let first = saved.resource_plans.keys().next().ok_or_else(|| Error::new("it has no resources"))?;
    let first = Urn::parse(first)?;
    let name = StackRef::new(first.project(), first.stack())?.to_string();
    let mut stack = StackPlan { name, ..StackPlan::default() };
    for (urn, plan) in &saved.resource_plans {
        stack.steps.extend(plan.to_steps(urn).context(urn)?);
    }
    Ok(Plan::new(Operation::Update, saved.manifest.time, None, Default::default(), vec![stack]))
}

impl ResourcePlan {
    fn to_steps(&self, urn: &str) -> Result<Vec<StoredStep>> {
        let place = |name: &str| self.steps.iter().position(|step| step == name);
        let is_replaced =
            ["create-replacement", "import-replacement", "read-replacement"].into_iter().find_map(place);
        let deletes_first =
            place("delete-replaced").zip(is_replaced).is_some_and(|(delete, create)| delete < create);
        let order = is_replaced.map(|_| if deletes_first { Order::DeleteFirst } else { Order::CreateFirst });
        let mut steps = Vec::new();
        for name in &self.steps {
            let op = match name.as_str() {
                "create-replacement" | "read-replacement" => Op::Replace,
                name if IGNORED_STEPS.contains(&name) => continue,
                name => Op::named(name).ok_or_else(|| err!("purlin knows no step `{name}`"))?,
            };
            let mut step = self.to_step(urn, op)?;
            step.resource.external = name.starts_with("read");
            step.replacement =
                order.filter(|_| matches!(op, Op::Replace | Op::ImportReplacement | Op::DeleteReplaced));
            step.reasons.extend(step.replacement.map(|_| "Pulumi's plan says so".into()));
            steps.push(step);
        }
        Ok(steps)
    }

    fn to_step(&self, urn: &str, op: Op) -> Result<StoredStep> {
        let filled = |text: &str| Some(text.to_owned()).filter(|text| !text.is_empty());
        let bare = Resource { urn: urn.into(), ..Resource::default() };
        let old = (!matches!(op, Op::Create | Op::Import)).then(|| bare.clone());
        let step = StoredStep { op: op.name().into(), old, is_pulumis: true, ..StoredStep::default() };
        let goal = match &self.goal {
            Some(goal) if !matches!(op, Op::Delete | Op::DeleteReplaced) => goal,
            _ => return Ok(StoredStep { resource: bare, ..step }),
        };
        let Difference { adds, updates, deletes } = &goal.input_diff;
        let mut inputs = Map::from_iter(adds.clone().into_iter().chain(updates.clone()));
        // Pulumi's bridge lists there what it fills in, which a Terraform provider does by itself.
        let filled_in = inputs.remove("__defaults").unwrap_or_default();
        inputs
            .retain(|key, _| filled_in.as_array().is_none_or(|names| !names.contains(&key.as_str().into())));
        let change = |key: &String, new: Option<&Json>| StoredChange {
            path: PropertyPath::key(key).to_string(),
            old: None,
            new: new.cloned(),
            forces_replacement: false,
        };
        let changes = inputs.iter().map(|(key, value)| change(key, Some(value)));
        let changes = changes.chain(deletes.iter().map(|key| change(key, None)));
        let provider = filled(&goal.provider).map(|text| ProviderRef::parse(&text)).transpose()?;
        let seed = self.seed.as_ref().and_then(|seed| BASE64_STANDARD.decode(seed).ok());
        Ok(StoredStep {
            resource: Resource {
                id: filled(&goal.id),
                parent: filled(&goal.parent),
                provider: provider.map(|provider| provider.urn.to_string()),
                component: !goal.custom,
                protect: goal.protect,
                ..bare
            },
            changes: changes.collect(),
            inputs,
            seed: seed.filter(|seed| seed.len() == 32).map(hex::encode),
            ..step
        })
    }
}
