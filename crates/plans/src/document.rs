//! A plan as it is stored. `plan.schema.json` describes each field.

use std::collections::BTreeMap;

use purlin_core::policy::Audit;
use purlin_core::step::{Counts, Op};
use purlin_core::{Error, Result, err};
use purlin_planner::conformity::Moves;
use purlin_planner::targets::{self, Patterns};
use serde::{Deserialize, Serialize};

use crate::artifacts::Release;
use crate::{StoredChange, StoredStep};

pub(crate) const FORMAT: &str = "purlin-plan";
const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    format: String,
    version: u64,
    pub operation: Operation,
    pub created: String,
    pub purlin_version: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub all: Option<Scope>,
    #[serde(flatten)]
    pub release: Release,
    pub stacks: Vec<StackPlan>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Operation {
    Update,
    Destroy,
}

/// What was given with `--all`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Scope {
    pub stack: String,
    pub variants: Vec<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StackPlan {
    pub name: String,
    /// `None` only in a plan of Pulumi's.
    pub state: Option<StateVersion>,
    pub options: Options,
    pub digests: Digests,
    pub paths: Paths,
    pub source: BTreeMap<String, String>,
    pub change_summary: BTreeMap<String, usize>,
    pub steps: Vec<StoredStep>,
    pub outputs: Vec<StoredChange>,
    #[serde(default)]
    pub policies: Audit,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct StateVersion {
    pub version: usize,
    pub digest: String,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Options {
    targets: Vec<String>,
    target_dependents: bool,
    excludes: Vec<String>,
    exclude_dependents: bool,
    exclude_protected: bool,
    replace: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    distinct: Vec<String>,
    pub refresh: bool,
    pub refresh_with_program: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Digests {
    pub program: Option<String>,
    pub config: String,
    pub environments: Vec<UsedEnvironment>,
    pub providers: Vec<UsedPlugin>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct UsedEnvironment {
    pub id: String,
    pub revision: u64,
    pub digest: String,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct UsedPlugin {
    pub package: String,
    pub kind: String,
    pub version: Option<String>,
    pub platform: String,
    pub digest: Option<String>,
}

/// By what is there: `project`, `repository` or `artifacts:NAME`.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Paths(pub BTreeMap<String, String>);

impl Plan {
    pub fn new(
        operation: Operation,
        created: String,
        all: Option<Scope>,
        release: Release,
        stacks: Vec<StackPlan>,
    ) -> Self {
        let (format, purlin_version) = (FORMAT.into(), purlin_core::version::VERSION.into());
        Self { format, version: VERSION, operation, created, purlin_version, all, release, stacks }
    }

    pub(crate) fn from_json(json: serde_json::Value) -> Result<Self> {
        if json["version"] != VERSION {
            return Err(err!("it has version {}, and this purlin reads {VERSION}", json["version"])
                .hint("use a newer purlin"));
        }
        let plan: Self = serde_json::from_value(json).map_err(|error| err!("it is malformed: {error}"))?;
        let is_whole = plan.stacks.iter().all(|stack| stack.state.is_some())
            && (plan.all.is_some() || plan.stacks.len() == 1);
        if !is_whole {
            return Err(Error::new("it is malformed: a stack or its `state` is missing"));
        }
        Ok(plan)
    }

    pub fn to_json(&self) -> Result<String> {
        Ok(serde_json::to_string_pretty(self).map_err(|error| err!("{error}"))? + "\n")
    }
}

impl Operation {
    pub fn command(self) -> &'static str {
        if self == Self::Update { "up" } else { "destroy" }
    }
}

impl StackPlan {
    /// Changes are counted from the steps, since those are what is enforced. The summary gives the unchanged.
    pub fn counts(&self) -> Counts {
        let mut counts =
            Counts::from_iter(self.change_summary.get(Op::Same.name()).map(|count| (Op::Same, *count)));
        for op in self.steps.iter().filter_map(StoredStep::counted_as) {
            *counts.entry(op).or_default() += 1;
        }
        counts
    }
}

impl Options {
    pub fn new(scope: &targets::Scope, refresh: bool, refresh_with_program: bool) -> Self {
        Self {
            targets: scope.targets.texts(),
            target_dependents: scope.target_dependents,
            excludes: scope.excludes.texts(),
            exclude_dependents: scope.exclude_dependents,
            exclude_protected: scope.exclude_protected,
            replace: scope.replace.texts(),
            distinct: scope.distinct.texts(),
            refresh,
            refresh_with_program,
        }
    }

    pub fn scope(&self) -> Result<targets::Scope> {
        Ok(targets::Scope {
            targets: Patterns::new(self.targets.clone())?,
            target_dependents: self.target_dependents,
            excludes: Patterns::new(self.excludes.clone())?,
            exclude_dependents: self.exclude_dependents,
            exclude_protected: self.exclude_protected,
            // A file must not lift protection: whoever applies the plan has to ask for that too.
            ignore_protect: false,
            replace: Patterns::new(self.replace.clone())?,
            distinct: Patterns::new(self.distinct.clone())?,
        })
    }
}

impl Paths {
    pub fn moves_to(&self, present: &Paths) -> Moves {
        Moves::new(
            self.0.iter().filter_map(|(what, path)| Some((path.clone(), present.0.get(what)?.clone()))),
        )
    }
}
