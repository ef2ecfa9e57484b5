//! Programs, and what they may ask of the engine.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;

use crate::config::Config;
use crate::defaults::Defaults;
use crate::hook::{Hooks, NamedHook};
use crate::record::Timeouts;
use crate::{Error, Properties, ProviderRef, Result, Site, StackRef, TypeToken, Urn, Value};

/// How many resources are taken up at a time. Each takes memory, even while it only waits for a provider.
pub const MOST_UNDER_WAY: usize = 1024;

#[async_trait]
pub trait Program: Send + Sync {
    /// Runs to the end. `Ok` promises that everything was registered, so that the rest may be deleted.
    async fn run(&self, monitor: Arc<dyn Monitor>) -> Result<(), Fault>;

    /// Whether it declares every resource even while values are unknown. One with callbacks on outputs cannot.
    fn declares_everything(&self) -> bool {
        false
    }

    fn alias_syntax(&self) -> AliasSyntax {
        AliasSyntax::Unknown
    }

    /// Lets go of a program that has stayed for the sake of its hooks.
    async fn release(&self) -> Result<(), Fault> {
        Ok(())
    }
}

/// How a program spells the option `aliases`, for advice.
#[derive(Clone, Copy, Debug, Default)]
pub enum AliasSyntax {
    #[default]
    Unknown,
    Yaml,
    Python,
    JavaScript,
    Rust,
    Go,
}

/// What a program, and each component that it uses, is told of the deployment.
#[derive(Clone)]
pub struct ProgramContext {
    pub stack: StackRef,
    pub config: Config,
    pub parallel: usize,
    pub preview: bool,
    /// Whether debug messages are shown.
    pub debug: bool,
    pub defaults: Arc<Defaults>,
    /// The preview sees what other stacks plan, so their outputs and its own config may be unknown.
    pub looks_ahead: bool,
    /// It skips what is dedicated, as do the stacks of its name that it may refer to.
    pub is_shared_stack: bool,
}

impl ProgramContext {
    /// Each config value as text, with the secrets in clear.
    pub fn config_texts(&self) -> BTreeMap<String, String> {
        self.config.iter().map(|(key, value)| (key.clone(), value.text.clone())).collect()
    }

    pub fn secret_keys(&self) -> Vec<String> {
        self.config.iter().filter(|(_, value)| value.secret).map(|(key, _)| key.clone()).collect()
    }

    pub fn parallel_as_i32(&self) -> i32 {
        self.parallel.try_into().unwrap_or(i32::MAX)
    }
}

/// Why a program or one of its requests did not succeed.
#[derive(Clone, Debug)]
pub enum Fault {
    Error(Error),
    /// There is nothing to add: the cause has been reported, or the run is being cancelled.
    Stopped,
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Fault::Error(error)
    }
}

impl Fault {
    pub fn map(self, change: impl FnOnce(Error) -> Error) -> Self {
        if let Fault::Error(error) = self { Fault::Error(change(error)) } else { self }
    }
}

/// The engine as a program sees it. Dropping one of these futures does not stop the work behind it.
#[async_trait]
pub trait Monitor: Send + Sync {
    fn context(&self) -> ProgramContext;

    async fn register(&self, registration: Registration) -> Result<Registered, Fault>;

    async fn register_outputs(&self, urn: Urn, outputs: Properties) -> Result<(), Fault>;

    /// `None` when the answer cannot be known in a preview. An error is the program's to handle.
    async fn invoke(&self, invocation: Invocation) -> Result<Option<Properties>, Fault>;

    /// Calls a method of the resource in the argument `__self__`. The results carry their dependencies.
    async fn call(&self, invocation: Invocation) -> Result<Option<Properties>, Fault>;

    /// Whether there is an object with this id. The token is its type, and the arguments what is known of it.
    async fn exists(&self, lookup: Invocation, id: Option<String>) -> Result<Option<bool>, Fault>;

    fn add_stack_transform(&self, transform: Arc<dyn Transform>);

    fn add_invoke_transform(&self, transform: Arc<dyn InvokeTransform>);

    fn add_hook(&self, hook: NamedHook) -> Result<()>;

    /// The program may then have left resources out, so the update deletes nothing at its end.
    fn note_logged_error(&self);

    /// Completes when the engine takes no more requests, and the program should end.
    async fn halted(&self);
}

#[async_trait]
pub trait Transform: Send + Sync {
    /// May change the inputs and the options.
    async fn apply(&self, registration: &mut Registration) -> Result<()>;
}

#[async_trait]
pub trait InvokeTransform: Send + Sync {
    async fn apply(&self, invocation: &mut Invocation) -> Result<()>;
}

#[derive(Clone)]
pub struct Registration {
    pub type_token: TypeToken,
    pub name: String,
    pub role: Role,
    pub parent: Option<Urn>,
    pub inputs: Properties,
    /// In addition to the dependencies that the input values carry.
    pub property_dependencies: BTreeMap<String, Vec<Urn>>,
    pub options: Options,
    /// For this resource and all below it.
    pub transforms: Vec<Arc<dyn Transform>>,
    pub sites: Sites,
}

impl Registration {
    pub fn new(type_token: TypeToken, name: impl Into<String>, role: Role) -> Self {
        Self {
            type_token,
            name: name.into(),
            role,
            parent: None,
            inputs: Properties::new(),
            property_dependencies: BTreeMap::new(),
            options: Options::default(),
            transforms: Vec::new(),
            sites: Sites::default(),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Role {
    Component,
    /// A component that its package's plugin constructs, which then registers it as a plain one.
    Remote,
    Managed,
    /// `.get()`: looked up by id, which is `None` while unknown.
    Read(Option<String>),
}

/// Where a resource and its inputs are written, for languages that know.
#[derive(Clone, Debug, Default)]
pub struct Sites {
    pub resource: Option<Site>,
    pub properties: Vec<(String, Site)>,
}

impl Sites {
    pub fn find(&self, property: Option<&str>) -> Option<Site> {
        let exact = self.properties.iter().find(|(key, _)| Some(key.as_str()) == property);
        exact.map(|(_, site)| site).or(self.resource.as_ref()).cloned()
    }
}

/// An option left as `None` is inherited from the parent, or left to the provider.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub depends_on: Vec<Urn>,
    pub provider: Option<ProviderRef>,
    /// By package, for this resource and all below it.
    pub providers: BTreeMap<String, ProviderRef>,
    pub plugin: PluginChoice,
    /// For providers: the variable that the plugin reads, by the variable that holds its value.
    pub env_var_mappings: BTreeMap<String, String>,
    pub aliases: Vec<Alias>,
    pub import_id: Option<String>,
    pub protect: Option<bool>,
    pub retain_on_delete: Option<bool>,
    pub deleted_with: Option<Urn>,
    pub delete_before_replace: Option<bool>,
    /// Paths are kept as they were written, here and in the state.
    pub ignore_changes: Vec<String>,
    pub replace_on_changes: Vec<String>,
    pub replace_with: Vec<Urn>,
    pub replacement_trigger: Option<Value>,
    pub hide_diffs: Vec<String>,
    pub additional_secret_outputs: Vec<String>,
    pub timeouts: Timeouts,
    pub hooks: Hooks,
}

/// Which build of a package's plugin to use.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PluginChoice {
    pub version: Option<String>,
    pub download_url: Option<String>,
    /// SHA-256 of its archive, by platform.
    pub checksums: BTreeMap<String, Vec<u8>>,
    /// For a package that another plugin serves. The other fields are then that plugin's.
    pub parameters: Option<Parameters>,
    /// For a package that adds types to another. That package's providers serve them, once they are given this.
    pub extension: Option<Arc<Extension>>,
    /// The package that it extends, which its tokens need not name.
    pub base: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Extension {
    pub name: String,
    pub version: String,
    pub value: Vec<u8>,
}

impl PluginChoice {
    /// The package whose providers serve a token.
    pub fn package_for<'a>(&'a self, token: &'a str) -> &'a str {
        self.base.as_deref().unwrap_or_else(|| crate::urn::package_of(token))
    }

    /// Takes from `other` what this leaves open.
    pub fn fill_from(&mut self, other: &Self) {
        self.version = self.version.take().or_else(|| other.version.clone());
        self.download_url = self.download_url.take().or_else(|| other.download_url.clone());
        self.parameters = self.parameters.take().or_else(|| other.parameters.clone());
        self.extension = self.extension.take().or_else(|| other.extension.clone());
        self.base = self.base.take().or_else(|| other.base.clone());
        if self.version == other.version {
            self.checksums.extend(other.checksums.clone());
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Parameters {
    pub plugin: String,
    /// The package's own version.
    pub version: String,
    pub value: Vec<u8>,
}

/// A name that a resource used to have.
#[derive(Clone, Debug, PartialEq)]
pub enum Alias {
    Urn(Urn),
    Spec(AliasSpec),
}

/// The parts of the old name that differ from the present one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AliasSpec {
    pub name: Option<String>,
    pub type_name: Option<String>,
    pub stack: Option<String>,
    pub project: Option<String>,
    pub parent: FormerParent,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum FormerParent {
    #[default]
    Same,
    None,
    Urn(Urn),
}

#[derive(Clone, Debug)]
pub struct Registered {
    pub urn: Urn,
    /// `None` for a component, and while unknown.
    pub id: Option<String>,
    pub outputs: Properties,
    pub certainty: Certainty,
}

/// How far the outputs of a registered resource can be relied on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Certainty {
    /// The object exists as described.
    Actual,
    /// A preview's forecast: a missing output is unknown.
    Predicted,
    /// Left out by `--target` or `--exclude`, so there is no object.
    NotCreated,
    /// It or something it needs failed under `--continue-on-error`, so there is no object.
    Failed,
}

#[derive(Clone, Debug, Default)]
pub struct Invocation {
    pub token: String,
    pub arguments: Properties,
    pub provider: Option<ProviderRef>,
    /// The resource whose providers are used, if no provider is named.
    pub parent: Option<Urn>,
    pub plugin: PluginChoice,
    /// It is unknown until these, and what lies below the components among them, exist.
    pub depends_on: Vec<Urn>,
}
