//! The `purlin` package. schema.json describes it, and its inputs are checked against that.

mod command;
mod directory;
mod file;
mod inputs;
mod ownership;
mod password;
mod paths;
mod place;
mod script;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, Mutex};

use async_trait::async_trait;
use purlin_core::event::Events;
use purlin_core::identity::Facts;
use purlin_core::provider::{
    ChangedPath, Check, Diff, Failure, Intent, Lookup, Object, Plan, Proposal, Provider,
};
use purlin_core::schema::Schema;
use purlin_core::{Diagnostic, Properties, PropertyPath, Record, Result, Urn, err, suggest};
use purlin_launch::Machine;
use tokio_util::sync::CancellationToken;

pub use self::ownership::WriteTimes;
use self::place::Roots;
pub use self::place::real_path;
use crate::HostOptions;

pub const PACKAGE: &str = "purlin";
pub const FILE: &str = "purlin:fs:File";
const DIRECTORY: &str = "purlin:fs:Directory";

pub fn schema() -> Result<Arc<Schema>> {
    static SCHEMA: LazyLock<Result<Arc<Schema>>> =
        LazyLock::new(|| Schema::parse(include_str!("schema.json")).map(Arc::new));
    SCHEMA.clone()
}

pub struct Builtin {
    project_folder: PathBuf,
    /// What the paths of assets start from.
    program_folder: PathBuf,
    /// Folders that this run made on the way to something else, which a `Directory` may still claim.
    implied_folders: Arc<Mutex<HashSet<PathBuf>>>,
    write_times: Arc<WriteTimes>,
    machine: Machine,
    events: Events,
    cancelled: CancellationToken,
}

/// One of the package's types. Its inputs have passed the schema, but in a preview may be unknown.
#[async_trait]
trait ResourceType: Send + Sync {
    /// What the schema cannot say.
    fn check(&self, builtin: &Builtin, inputs: &Properties) -> Result<()>;

    fn identify(&self, options: &HostOptions, record: &Record) -> Facts;

    fn can_read(&self, _record: &Record) -> bool {
        true
    }

    fn diff(&self, builtin: &Builtin, prior: &Record, inputs: &Properties) -> Result<Diff>;

    fn predict(&self, proposal: Proposal<'_>) -> Properties;

    async fn apply(&self, builtin: &Builtin, proposal: Proposal<'_>) -> Result<Object, Failure>;

    async fn delete(&self, builtin: &Builtin, record: &Record) -> Result<(), Failure>;

    async fn read(&self, builtin: &Builtin, lookup: Lookup<'_>) -> Result<Option<Object>>;
}

const TYPES: [(&str, &dyn ResourceType); 4] = [
    (FILE, &file::File),
    (DIRECTORY, &directory::Directory),
    ("purlin:exec:Command", &command::Command),
    ("purlin:random:Password", &password::Password),
];

fn resource_type(token: &str) -> Result<&'static dyn ResourceType> {
    let found = TYPES.into_iter().find(|(known, _)| *known == token);
    found.map(|(_, resource_type)| resource_type).ok_or_else(|| {
        err!("the `{PACKAGE}` package has no resource type {token}")
            .maybe_hint(suggest::near_or_all(token, TYPES.map(|(known, _)| known)))
    })
}

/// Leaves the comparison to the engine, apart from a replacement that these inputs force.
pub fn replacing_for<'a>(keys: impl IntoIterator<Item = &'a str>) -> Diff {
    let replacing = |key: &str| ChangedPath { path: PropertyPath::key(key), forces_replacement: true };
    Diff { paths: keys.into_iter().map(replacing).collect(), ..Diff::default() }
}

fn differs(old: &Properties, new: &Properties, key: &str) -> bool {
    match (old.get(key), new.get(key)) {
        (Some(old), Some(new)) => !old.same_as(new),
        (old, new) => old.is_some() || new.is_some(),
    }
}

pub fn identify(options: &HostOptions, record: &Record) -> Facts {
    match resource_type(record.type_token.as_str()) {
        Ok(resource_type) => resource_type.identify(options, record),
        Err(_) => Facts::unknown(record),
    }
}

/// Whether the record's relative paths start from this project's folder.
fn is_here(options: &HostOptions, record: &Record) -> bool {
    options.setup.as_ref().is_some_and(|setup| setup.context.stack.project == record.urn.project())
}

fn roots(options: &HostOptions) -> Roots<'_> {
    Roots { project: &options.project_dir, machine: &options.search.machine }
}

impl Builtin {
    pub fn new(options: &HostOptions, events: Events) -> Self {
        Self {
            write_times: options.write_times.clone(),
            project_folder: options.project_dir.clone(),
            program_folder: options.program_dir.clone(),
            implied_folders: Arc::default(),
            machine: options.search.machine.clone(),
            events,
            cancelled: CancellationToken::new(),
        }
    }

    fn warn(&self, urn: &Urn, warning: Option<Diagnostic>) {
        if let Some(warning) = warning {
            self.events.say(warning.about(urn));
        }
    }

    fn roots(&self) -> Roots<'_> {
        Roots { project: &self.project_folder, machine: &self.machine }
    }
}

#[async_trait]
impl Provider for Builtin {
    async fn check(&self, check: Check<'_>) -> Result<Properties> {
        let resource_type = resource_type(check.urn.type_name())?;
        let spec = schema()?.resources.get(check.urn.type_name())?.unwrap_or_default();
        let inputs = inputs::conform(&spec, check.inputs)?;
        resource_type.check(self, &inputs).map(|()| inputs)
    }

    async fn plan(&self, Proposal { prior, wanted }: Proposal<'_>) -> Result<Plan> {
        let resource_type = resource_type(wanted.type_token.as_str())?;
        let Some(prior) = prior else { return Ok(Plan::default()) };
        Ok(Plan { diff: resource_type.diff(self, prior, &wanted.inputs)?, token: None })
    }

    async fn predict(&self, proposal: Proposal<'_>, _: &Plan) -> Result<Object> {
        Ok(Object::new(None, resource_type(proposal.wanted.type_token.as_str())?.predict(proposal)))
    }

    async fn apply(&self, proposal: Proposal<'_>, _: &Plan, _: &Intent) -> Result<Object, Failure> {
        let mut object = resource_type(proposal.wanted.type_token.as_str())?.apply(self, proposal).await?;
        // A command also sees secrets that are none of its inputs, such as an environment's variables.
        let printed =
            object.outputs.iter_mut().filter(|(key, _)| matches!(key.as_str(), "stdout" | "stderr"));
        for (_, text) in printed {
            self.events.mark_secrets(text);
        }
        Ok(object)
    }

    async fn delete(&self, record: &Record, _: &Intent) -> Result<(), Failure> {
        resource_type(record.type_token.as_str())?.delete(self, record).await
    }

    async fn read(&self, lookup: Lookup<'_>) -> Result<Option<Object>> {
        resource_type(lookup.urn.type_name())?.read(self, lookup).await
    }

    async fn can_read(&self, record: &Record) -> Result<bool> {
        Ok(resource_type(record.type_token.as_str())?.can_read(record))
    }

    async fn invoke(&self, token: &str, _: &Properties, _: bool) -> Result<Properties> {
        Err(err!("the `{PACKAGE}` package has no function {token}"))
    }

    async fn cancel(&self) {
        self.cancelled.cancel();
    }
}
