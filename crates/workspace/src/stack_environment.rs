//! What a stack gets from the environments that its config file names.

use std::sync::{Arc, OnceLock};

use purlin_config::resolve::Inherited;
use purlin_config::stack_file::ENVIRONMENT;
use purlin_config::yaml::Document;
use purlin_config::{Data, Project, StackFile};
use purlin_core::{Result, signed};
use purlin_environments::exports::{CONFIG, Exports, FILES, VARIABLES};
use purlin_environments::formats::UNKNOWN;
use purlin_environments::{Definition, Depth, Environments, Value, import_name, secrets};
use purlin_plans::{UsedEnvironment, digests};
use purlin_state::{Stack, UsedRevision, Uses};

use crate::upstream::Upstream;
use crate::workspace::Workspace;

#[derive(Default)]
pub struct StackEnvironment {
    pub inherited: Inherited,
    pub exports: Exports,
    pub secrets: Vec<String>,
    pub revisions: Vec<UsedRevision>,
    /// The revisions, in the form that a plan stores.
    pub digests: Vec<UsedEnvironment>,
    /// In a preview, some of it may come from what other stacks have yet to create.
    pub has_unknowns: bool,
    /// This and `settings` are what [`Uses`] stores.
    definition: Option<String>,
    settings: Vec<String>,
}

impl StackEnvironment {
    pub fn of_file(workspace: &Workspace, project: &Project, file: &StackFile, depth: Depth) -> Result<Self> {
        Self::of_file_reading(workspace, &Upstream::default(), project, file, depth)
    }

    pub fn of_file_reading(
        workspace: &Workspace,
        upstream: &Upstream,
        project: &Project,
        file: &StackFile,
        depth: Depth,
    ) -> Result<Self> {
        let document = file.document()?;
        let Some((data, node)) = file.environment().zip(document.root.get(ENVIRONMENT)) else {
            return Ok(Self::default());
        };
        let definition = Definition::of_stack(&document, node)?;
        let evaluated = Self::evaluate(workspace, upstream, &project.name, definition, depth)?;
        let own = file.settings();
        let required =
            project.config.iter().filter(|declared| declared.default.is_none()).map(|declared| &declared.key);
        let settings =
            required.filter(|key| evaluated.inherited.settings.contains_key(*key) && !own.contains_key(*key));
        let settings = settings.cloned().collect();
        Ok(Self { definition: Some(secrets::blanked(data).to_yaml(0)), settings, ..evaluated })
    }

    /// Away from the project's folder, providers must still get the credentials that they had.
    pub fn as_recorded(workspace: &Workspace, upstream: &Upstream, stack: &Stack) -> Result<Self> {
        let Some(text) = stack.uses()?.environment else { return Ok(Self::default()) };
        let document = Document::parse(format!("the environment of {}", stack.name), text)?;
        let definition = Definition::of_stack(&document, &document.root)?;
        Self::evaluate(workspace, upstream, &stack.name.project, definition, Depth::Opened).map_err(|error| {
            error.each(|diagnostic| diagnostic.hint = Some("run this in the project's folder".into()))
        })
    }

    fn evaluate(
        workspace: &Workspace,
        upstream: &Upstream,
        project: &str,
        definition: Definition,
        depth: Depth,
    ) -> Result<Self> {
        let (mut stacks, unopened) = (workspace.stack_reader(upstream, None)?, Arc::new(OnceLock::new()));
        stacks.unopened = Some(unopened.clone());
        let environments = Environments { surroundings: Box::new(stacks), ..workspace.environments()? };
        let mut reader = environments.reader();
        if let Some(previews) = &upstream.previews {
            previews.inform(&mut reader);
        }
        let evaluation = reader.evaluate_for_stack(definition, depth)?;
        let is_unknown = |key| evaluation.value.get(key).is_some_and(Value::contains_unknown);
        let has_unknowns = [CONFIG, VARIABLES, FILES].into_iter().any(is_unknown);
        // Another stack's plain outputs serve without its key, as long as nothing here takes a secret one.
        if let Some(error) = unopened.get().filter(|_| has_unknowns || evaluation.value.may_have_more()) {
            return Err(error.clone());
        }
        let unknown = if upstream.previews.is_some() { signed::UNKNOWN } else { UNKNOWN };
        let mut exports = evaluation.exports()?;
        let inherited = evaluation.settings(project, unknown, &mut exports.warnings)?;
        evaluation.warnings.iter().chain(&exports.warnings).for_each(|warning| workspace.ui.say(warning));
        let revisions = evaluation.used.iter().map(|used| UsedRevision {
            id: used.reference.to_string(),
            revision: used.number,
            serial: used.serial,
        });
        let digests = Vec::from_iter(evaluation.used.iter().map(|used| UsedEnvironment {
            id: used.reference.to_string(),
            revision: used.number,
            digest: digests::of_bytes(used.definition.as_bytes()),
        }));
        let (revisions, secrets) = (revisions.collect(), evaluation.secrets.into_iter().collect());
        Ok(Self { inherited, exports, secrets, revisions, digests, has_unknowns, ..Self::default() })
    }

    /// Makes the stack known as a consumer.
    pub fn register(&self, uses: &mut Uses) {
        (uses.environment, uses.settings, uses.destroyed) =
            (self.definition.clone(), self.settings.clone(), false);
    }
}

/// The names of the environments that the config file imports, as it writes them.
pub fn imports_of(file: &StackFile) -> Vec<String> {
    let imports = match file.environment() {
        Some(Data::Map(definition)) => definition.get("imports"),
        list => list,
    };
    let Some(Data::List(imports)) = imports else { return Vec::new() };
    imports.iter().filter_map(import_name).collect()
}
