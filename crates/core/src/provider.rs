//! Providers, in terms that suit any protocol: check, plan, then predict or apply.

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use async_trait::async_trait;

use crate::identity::{Facts, Location};
use crate::journal::OperationId;
use crate::program::{Extension, Fault, Monitor, PluginChoice, Registration};
use crate::schema::Schema;
use crate::view::{View, ViewStep};
use crate::{Error, Properties, PropertyPath, ProviderRef, Record, Result, Urn, err};

/// Where a provider's inputs keep what is purlin's business and not the plugin's.
pub const INTERNAL: &str = "__internal";

/// The SHA-256 of the plugin's archive, by platform. Pulumi writes it under [`INTERNAL`], and reads it beside that.
pub const CHECKSUMS: &str = "pluginChecksums";

pub type Seed = [u8; 32];

/// The engine's way out to the machine it runs on.
#[async_trait]
pub trait Host: Send + Sync {
    /// Starts a provider that is not yet configured.
    async fn launch(&self, spec: &PluginSpec) -> Result<Arc<dyn Provider>>;

    /// `None` if the provider publishes no schema.
    async fn schema(&self, spec: &PluginSpec) -> Result<Option<Arc<Schema>>>;

    /// The plugin that the program's installed SDK of a package asks for.
    async fn required(&self, _package: &str) -> PluginChoice {
        PluginChoice::default()
    }

    /// Fills in the hash of every asset and archive.
    async fn hash_assets(&self, properties: &mut Properties) -> Result<()>;

    /// Fresh randomness, from which names are generated.
    fn seed(&self) -> Result<Seed>;

    /// A fresh id for a provider's record.
    fn new_id(&self) -> String;

    fn now(&self) -> SystemTime;

    /// What is known of a record's object, or of the one that its create would make. It starts no plugin.
    fn identify(&self, record: &Record) -> Facts;

    /// Where a provider's record points, by its config alone.
    fn locate(&self, provider: &Record) -> Location;
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PluginSpec {
    pub package: String,
    pub choice: PluginChoice,
    pub env_var_mappings: BTreeMap<String, String>,
}

impl PluginSpec {
    pub fn new(package: &str, choice: PluginChoice) -> Self {
        Self { package: package.to_owned(), choice, env_var_mappings: BTreeMap::new() }
    }

    /// The name of the plugin that serves the package.
    pub fn plugin(&self) -> &str {
        self.choice.parameters.as_ref().map_or(&self.package, |parameters| &parameters.plugin)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PluginKind {
    Pulumi,
    Terraform,
}

impl fmt::Display for PluginKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Pulumi { "Pulumi's plugin" } else { "Terraform's provider" })
    }
}

#[async_trait]
pub trait Provider: Send + Sync {
    /// What the host needs in order to choose the same kind of plugin again. It is stored under [`INTERNAL`].
    fn provenance(&self) -> Properties {
        Properties::new()
    }

    async fn check_config(&self, check: Check<'_>) -> Result<Properties> {
        Ok(check.inputs.clone())
    }

    async fn diff_config(&self, _proposal: Proposal<'_>) -> Result<Diff> {
        Ok(Diff::default())
    }

    /// Whether a change of configuration that forces replacements does so for this resource.
    fn moves_with_config(&self, _wanted: &Record) -> Result<bool> {
        Ok(true)
    }

    /// Called once, before anything below, and never with unknown values.
    async fn configure(&self, _reference: &ProviderRef, _config: &Properties) -> Result<()> {
        Ok(())
    }

    /// Makes an extension's types and functions known to it. It may be called again with the same one.
    async fn extend(&self, extension: &Arc<Extension>) -> Result<()> {
        Err(err!("its provider cannot take the extension `{}`", extension.name))
    }

    /// Validates inputs and fills in defaults and generated names.
    async fn check(&self, check: Check<'_>) -> Result<Properties>;

    /// For inputs that will not be checked: marks those that are secret, and takes out those never to be kept.
    fn conceal(&self, _urn: &Urn, _inputs: &mut Properties) {}

    async fn plan(&self, proposal: Proposal<'_>) -> Result<Plan>;

    /// The outputs that applying the plan would give, as far as they can be known.
    async fn predict(&self, proposal: Proposal<'_>, plan: &Plan) -> Result<Object>;

    /// Creates, or updates if the proposal has a prior record.
    async fn apply(&self, proposal: Proposal<'_>, plan: &Plan, intent: &Intent) -> Result<Object, Failure>;

    async fn delete(&self, record: &Record, intent: &Intent) -> Result<(), Failure>;

    /// `None` if the object does not exist.
    async fn read(&self, lookup: Lookup<'_>) -> Result<Option<Object>>;

    /// Whether `read` looks at the real object of a record like this one, and does not just repeat what it is told.
    async fn can_read(&self, _record: &Record) -> Result<bool> {
        Ok(true)
    }

    /// False if the delete of this record is known to do nothing, as for a dynamic provider without a `delete`.
    async fn can_delete(&self, _record: &Record) -> bool {
        true
    }

    /// The account and region that the provider really works in, from the cloud itself. The default says nothing.
    async fn locate_account(&self) -> Result<Location> {
        Ok(Location::default())
    }

    async fn invoke(&self, token: &str, arguments: &Properties, preview: bool) -> Result<Properties>;

    /// Registers a component and its children through `monitor`. Returns its URN, and outputs that carry their dependencies.
    async fn construct(
        &self,
        component: Registration,
        _monitor: Arc<dyn Monitor>,
    ) -> Result<(Urn, Properties), Fault> {
        Err(err!("its provider has no components, so it cannot construct {}", component.type_token).into())
    }

    /// Calls a resource's method, which may register resources too.
    async fn call(
        &self,
        token: &str,
        _arguments: &Properties,
        _monitor: Arc<dyn Monitor>,
    ) -> Result<Properties> {
        Err(err!("its provider has no method {token}"))
    }

    /// Asks running operations to return soon.
    async fn cancel(&self) {}
}

/// The receipt for a durable journal entry. Every mutation needs one, and a preview never has one.
#[derive(Debug)]
pub struct Intent(pub OperationId);

#[derive(Clone, Copy)]
pub struct Check<'a> {
    pub urn: &'a Urn,
    /// Absent for a new object, which should get a fresh generated name.
    pub old_inputs: Option<&'a Properties>,
    pub inputs: &'a Properties,
    /// The source of randomness for generated names.
    pub seed: &'a [u8],
    pub naming: &'a Naming,
}

/// What the stack's config says of the name for a new object that the program does not name.
#[derive(Clone, Debug, PartialEq)]
pub enum Naming {
    Default,
    /// The provider may adapt it to the type's rules.
    Propose(String),
    Enforce(String),
    Disabled,
}

/// A request to take an object from `prior`, or from nothing, to the inputs of `wanted`.
#[derive(Clone, Copy)]
pub struct Proposal<'a> {
    pub prior: Option<&'a Record>,
    pub wanted: &'a Record,
}

#[derive(Clone, Default)]
pub struct Plan {
    pub diff: Diff,
    /// Whatever the provider needs to carry out just this plan. The engine only hands it back.
    pub token: Option<Arc<dyn Any + Send + Sync>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Diff {
    /// `None` leaves it to the engine to compare the inputs.
    pub changed: Option<bool>,
    pub paths: Vec<ChangedPath>,
    /// The old object and a replacement cannot exist side by side.
    pub delete_first: bool,
    /// The outputs from now on, where the provider can tell. A new version of it may restate an unchanged object.
    pub expected: Option<Properties>,
    /// For a create: the outputs that are the provider's defaults for inputs left out.
    pub defaults: Vec<String>,
}

impl Diff {
    pub fn forces_replacement(&self) -> bool {
        self.paths.iter().any(|changed| changed.forces_replacement)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct ChangedPath {
    pub path: PropertyPath,
    pub forces_replacement: bool,
}

#[derive(Clone, Copy)]
pub struct Lookup<'a> {
    pub urn: &'a Urn,
    pub id: &'a str,
    /// What is believed about the object. An import has neither.
    pub inputs: Option<&'a Properties>,
    pub outputs: Option<&'a Properties>,
    pub views: &'a [View],
    pub timeout: f64,
}

impl<'a> Lookup<'a> {
    /// For a record's own object.
    pub fn of(record: &'a Record) -> Self {
        let by_id = Self::by_id(record, record.id_or_empty());
        Self { inputs: Some(&record.inputs), outputs: Some(&record.outputs), views: &record.views, ..by_id }
    }

    /// For an object of the record's type, of which nothing but the id is known.
    pub fn by_id(record: &'a Record, id: &'a str) -> Self {
        Self { urn: &record.urn, id, inputs: None, outputs: None, views: &[], timeout: record.timeouts.read }
    }
}

/// A real object, as its provider describes it.
#[derive(Clone, Debug, Default)]
pub struct Object {
    pub id: Option<String>,
    /// The inputs that would produce it, where a read can tell.
    pub inputs: Option<Properties>,
    pub outputs: Properties,
    pub view_steps: Vec<ViewStep>,
    pub init_errors: Vec<String>,
    pub refresh_before_update: bool,
    /// Whether `id` holds after an update too. Otherwise an object keeps the id that it was created with.
    pub id_follows_updates: bool,
}

impl Object {
    pub fn new(id: Option<String>, outputs: Properties) -> Self {
        Self { id, outputs, ..Self::default() }
    }
}

/// A mutation that did not succeed, by what it left behind.
#[derive(Debug)]
pub enum Failure {
    /// The provider answered, and reported no change.
    Refused(Error),
    /// A create was refused, with no change, because an object has that name.
    NameTaken(Error),
    /// The object exists all the same, like this.
    Partial(Error, Box<Object>),
    /// No answer came, so anything may have happened.
    Unanswered(Error),
}

impl Failure {
    pub fn into_error(self) -> Error {
        use Failure::*;
        let (Refused(error) | NameTaken(error) | Partial(error, _) | Unanswered(error)) = self;
        error
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use Failure::*;
        let (Refused(error) | NameTaken(error) | Partial(error, _) | Unanswered(error)) = self;
        error.fmt(f)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Failure::Refused(error)
    }
}
