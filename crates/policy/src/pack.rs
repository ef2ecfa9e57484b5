//! A pack's folder, and starting what is in it.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use purlin_config::Project;
use purlin_core::policy::{Pack, Policy};
use purlin_core::program::ProgramContext;
use purlin_core::{Context, Events, Result, err};
use purlin_launch::{Codebase, Machine};
use serde::{Deserialize, Serialize};

use crate::Bundle;
use crate::analyzer::Analyzer;
use crate::configuration::{Configuration, RuleInfo, configure_all};
use crate::rules::{self, Rules};

#[derive(Clone)]
pub struct Source {
    pub codebase: Codebase,
    pub digest: String,
    /// `None` for a pack that runs in a process of its own.
    rules: Option<Arc<Rules>>,
}

/// What a pack says of itself.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Description {
    pub name: String,
    pub version: String,
    pub runtime: String,
    pub rules: Vec<RuleInfo>,
    pub initial_config: Configuration,
}

/// The stack and the command that a pack runs for.
#[derive(Clone)]
pub struct PackContext {
    pub context: ProgramContext,
    pub tags: BTreeMap<String, String>,
    /// `up` or `destroy`, also in a preview.
    pub command: &'static str,
}

/// Started, and not yet configured.
pub struct Running {
    pub description: Description,
    digest: String,
    evaluator: Evaluator,
}

enum Evaluator {
    Rules(Arc<Rules>),
    Analyzer(Arc<Analyzer>),
}

impl Source {
    pub fn open(folder: &Path, machine: &Machine) -> Result<Self> {
        Self::with_digest(folder, machine, None)
    }

    /// For a published pack, whose folder also has what was installed.
    pub fn with_digest(folder: &Path, machine: &Machine, digest: Option<String>) -> Result<Self> {
        let found =
            folder.canonicalize().ok().map(|folder| Project::of_policy_pack(&folder)).transpose()?.flatten();
        let project = found.ok_or_else(|| {
            err!("there is no PulumiPolicy.yaml in {}", folder.display())
                .hint("`purlin policy new` starts a policy pack")
        })?;
        let is_cel = project.runtime == rules::RUNTIME;
        let rules = if is_cel { Some(Arc::new(Rules::of_pack(&project.document)?)) } else { None };
        let digest = digest.map_or_else(|| Bundle::read(project.root()).map(|bundle| bundle.digest()), Ok)?;
        let codebase = Codebase { is_plugin: true, ..Codebase::of_project(&project, machine.clone())? };
        Ok(Self { codebase, digest, rules })
    }

    /// Only rules in CEL see deletes, and need nothing installed.
    pub fn is_cel(&self) -> bool {
        self.rules.is_some()
    }

    pub fn folder(&self) -> &Path {
        self.codebase.project.root()
    }

    pub async fn start(&self, pack_context: &PackContext, events: &Events) -> Result<Running> {
        let project = &self.codebase.project;
        let (mut description, evaluator) = match &self.rules {
            Some(rules) => (rules.describe(&project.name), Evaluator::Rules(rules.clone())),
            None => {
                let (analyzer, description) = Analyzer::start(&self.codebase, pack_context, events).await?;
                (description, Evaluator::Analyzer(Arc::new(analyzer)))
            }
        };
        if let Some(version) = project.document.optional_text(&project.document.root, "version")? {
            description.version = version;
        }
        Ok(Running { description, digest: self.digest.clone(), evaluator })
    }
}

impl Running {
    /// Without its group and its exemptions.
    pub fn pack(&self) -> Pack {
        let Description { name, version, .. } = self.description.clone();
        Pack { name, version, digest: self.digest.clone(), ..Pack::default() }
    }

    pub async fn configure(
        &self,
        pack: Pack,
        options: &Configuration,
        pack_context: &PackContext,
    ) -> Result<Arc<dyn Policy>> {
        let Description { name, rules, initial_config, .. } = &self.description;
        let configured = configure_all(rules, &[initial_config, options])
            .with_context(|| format!("the policy pack {name}"))?;
        Ok(match &self.evaluator {
            Evaluator::Rules(cel) => Arc::new(cel.clone().bind(pack, configured, pack_context)?),
            Evaluator::Analyzer(analyzer) => {
                Arc::new(analyzer.clone().configure(pack, rules, configured).await?)
            }
        })
    }

    pub async fn shut_down(&self) {
        if let Evaluator::Analyzer(analyzer) = &self.evaluator {
            analyzer.shut_down().await;
        }
    }
}
