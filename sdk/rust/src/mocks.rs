//! Runs a program under `cargo test`, with no engine and no provider.
//!
//! ```
//! use purlin::builtin::random::{Password, PasswordArgs};
//! use purlin::{json, mocks::Mocks};
//!
//! let deployed = Mocks::new().resources(|_| Ok(json!({ "result": "hunter2" }))).run(|ctx| {
//!     let length: u8 = ctx.config().get("length")?.unwrap_or(24);
//!     ctx.export("password", Password::new(ctx, "admin", PasswordArgs::new().length(length)).result());
//!     Ok(())
//! })?;
//! assert_eq!(deployed.resource("admin").inputs["length"], 24);
//! assert!(deployed.secret_exports.contains("password"));
//! # Ok::<(), purlin::Error>(())
//! ```
//!
//! Hooks and transforms do not run, and children inherit no options.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use serde_json::json;

use crate::protocol::messages::{
    self, Callback, Invoke, Invoked, Log, Outputs, Register, RegisterHook, RegisterPackage,
};
use crate::protocol::{Engine, Handler};
use crate::session::Session;
use crate::tasks::{self, Boxed};
use crate::value::{self, Object};
use crate::{Config, Context, Json, Output, Result, stack_reference};

type Resources = dyn Fn(&MockResource) -> Result<Json>;
type Functions = dyn Fn(&str, &Json) -> Result<Json>;

/// The world that a program is run in. It starts as the stack `test` of the project `project`, with no settings.
#[must_use]
pub struct Mocks {
    project: String,
    stack: String,
    is_preview: bool,
    settings: Vec<(String, Json, bool)>,
    stacks: BTreeMap<String, Json>,
    resources: Box<Resources>,
    functions: Box<Functions>,
}

/// A resource as the program has declared it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MockResource {
    /// Its URN.
    pub urn: String,
    /// Its type, such as `aws:s3/bucket:Bucket`.
    pub type_token: String,
    /// Its name in the program.
    pub name: String,
    /// By the schema's names, with secrets in clear. One that is unknown is null.
    pub inputs: Json,
    /// The inputs that are secret, or have a secret in them.
    pub secret_inputs: BTreeSet<String>,
    /// Its parent's name. `None` directly in the stack.
    pub parent: Option<String>,
    /// Its own provider's name.
    pub provider: Option<String>,
    /// The names of the resources that it waits for.
    pub dependencies: BTreeSet<String>,
    /// Whether it sets `protect`.
    pub protect: bool,
}

/// What a program has done.
#[derive(Debug)]
#[non_exhaustive]
pub struct Deployed<T> {
    /// What it returned.
    pub returned: T,
    /// Each comes after those that it waits for.
    pub resources: Vec<MockResource>,
    /// The stack's outputs, with secrets in clear. One that is unknown is null.
    pub exports: Json,
    /// The outputs that are secret, or have a secret in them.
    pub secret_exports: BTreeSet<String>,
    /// What it logged.
    pub logs: Vec<String>,
}

impl<T> Deployed<T> {
    /// Panics unless exactly one has that name.
    #[track_caller]
    pub fn resource(&self, name: &str) -> &MockResource {
        let found = Vec::from_iter(self.resources.iter().filter(|own| own.name == name));
        let all = Vec::from_iter(self.resources.iter().map(|own| &own.name));
        assert!(found.len() == 1, "{} resources are named `{name}`, among {all:?}", found.len());
        found[0]
    }

    /// What an output has become, even a secret one. `None` if it is unknown.
    pub fn value<U: Clone + 'static>(&self, output: &Output<U>) -> Option<U> {
        output.settled()?.value.clone()
    }
}

impl Default for Mocks {
    fn default() -> Self {
        Self {
            project: "project".into(),
            stack: "test".into(),
            is_preview: false,
            settings: Vec::new(),
            stacks: BTreeMap::new(),
            resources: Box::new(|_| Ok(Json::Null)),
            functions: Box::new(|_, _| Err("it has no mock: give one with `Mocks::functions`".into())),
        }
    }
}

impl Mocks {
    /// Each resource's outputs are its inputs, and its id is `NAME-id`.
    pub fn new() -> Self {
        Self::default()
    }

    /// Names the project and the stack.
    pub fn stack(self, project: impl Into<String>, stack: impl Into<String>) -> Self {
        Self { project: project.into(), stack: stack.into(), ..self }
    }

    /// In a preview, ids and the outputs that no mock gives are unknown.
    pub fn preview(self, is_preview: bool) -> Self {
        Self { is_preview, ..self }
    }

    /// Adds a setting.
    pub fn config(mut self, key: impl Into<String>, value: impl Into<Json>) -> Self {
        self.settings.push((key.into(), value.into(), false));
        self
    }

    /// Adds a secret setting.
    pub fn secret_config(mut self, key: impl Into<String>, value: impl Into<Json>) -> Self {
        self.settings.push((key.into(), value.into(), true));
        self
    }

    /// Gives the outputs of a stack that the program refers to.
    pub fn stack_outputs(mut self, stack: impl Into<String>, outputs: Json) -> Self {
        self.stacks.insert(stack.into(), outputs);
        self
    }

    /// Gives each resource more outputs, as an object. `id` among them is its id.
    pub fn resources(self, outputs_of: impl Fn(&MockResource) -> Result<Json> + 'static) -> Self {
        Self { resources: Box::new(outputs_of), ..self }
    }

    /// Answers functions, from their token and their arguments.
    pub fn functions(self, result_of: impl Fn(&str, &Json) -> Result<Json> + 'static) -> Self {
        Self { functions: Box::new(result_of), ..self }
    }

    /// Runs the program, and waits for all that it has declared.
    pub fn run<T>(self, program: impl FnOnce(&Context) -> Result<T>) -> Result<Deployed<T>> {
        let mut config = Config { project: self.project.clone(), ..Config::default() };
        for (key, value, is_secret) in &self.settings {
            config.secret_keys.extend(is_secret.then(|| config.full_key(key)));
            config.texts.insert(
                config.full_key(key),
                value.as_str().map_or_else(|| value.to_string(), str::to_owned),
            );
        }
        let (stack, is_preview, (resources, exports, logs)) =
            (self.stack.clone(), self.is_preview, Default::default());
        let world = Rc::new(World { mocks: self, resources, exports, logs });
        let returned = tasks::block_on(Session::new(world.clone(), stack, is_preview, config).play(program))?;
        let (exports, secret_exports) = in_clear(world.exports.take());
        Ok(Deployed {
            returned,
            resources: world.resources.take(),
            exports,
            secret_exports,
            logs: world.logs.take(),
        })
    }
}

struct World {
    mocks: Mocks,
    resources: RefCell<Vec<MockResource>>,
    exports: RefCell<Object>,
    logs: RefCell<Vec<String>>,
}

fn in_clear(fields: Object) -> (Json, BTreeSet<String>) {
    let (mut values, mut secret) = (Object::new(), BTreeSet::new());
    for (key, state) in fields.into_iter().map(|(key, own)| (key, value::open(own))) {
        secret.extend(state.marks.is_secret.then(|| key.clone()));
        values.insert(key, state.value.unwrap_or_default());
    }
    (values.into(), secret)
}

/// The type with its parents', and the name. `None` for the stack.
fn parts_of(urn: &str) -> Option<(&str, &str)> {
    urn.splitn(3, "::").nth(2)?.split_once("::").filter(|(types, _)| *types != "pulumi:pulumi:Stack")
}

impl World {
    /// `id` is that of an object that is only read.
    fn answer(&self, request: Register, id: Option<String>) -> Result<messages::Registered> {
        let (mocks, name_of) = (&self.mocks, |urn: &str| Some(parts_of(urn)?.1.to_owned()));
        let ancestry = parts_of(&request.parent).map(|(types, _)| format!("{types}$")).unwrap_or_default();
        let urn = format!(
            "urn:pulumi:{}::{}::{ancestry}{}::{}",
            mocks.stack, mocks.project, request.type_token, request.name
        );
        if self.resources.borrow().iter().any(|own| own.urn == urn) {
            return Err("two resources have this name and type".into());
        }
        let mut outputs = value::from_struct(request.object);
        let (inputs, secret_inputs) = in_clear(outputs.clone());
        let resource = MockResource {
            urn: urn.clone(),
            parent: name_of(&request.parent),
            provider: request.provider.rsplit_once("::").and_then(|(urn, _)| name_of(urn)),
            dependencies: request.dependencies.iter().filter_map(|urn| name_of(urn)).collect(),
            protect: request.protect.unwrap_or_default(),
            type_token: request.type_token,
            name: request.name,
            inputs,
            secret_inputs,
        };
        let mocked = match resource.type_token.as_str() {
            stack_reference::TYPE => {
                json!({ "outputs": mocks.stacks.get(&resource.name).ok_or("give it with `Mocks::stack_outputs`")? })
            }
            _ if request.custom || request.remote => (mocks.resources)(&resource)?,
            _ => Json::Null,
        };
        outputs.extend(mocked.as_object().cloned().unwrap_or_default());
        let made = || {
            (!mocks.is_preview)
                .then(|| mocked["id"].as_str().map_or(format!("{}-id", resource.name), str::to_owned))
        };
        let id = id.or_else(made).unwrap_or_default();
        self.resources.borrow_mut().extend(parts_of(&urn).map(|_| resource));
        Ok(messages::Registered { urn, id, object: Some(value::to_struct(outputs)?), ..Default::default() })
    }
}

fn ready<'a, T: 'a>(result: Result<T>) -> Boxed<'a, Result<T>> {
    Box::pin(std::future::ready(result))
}

impl Engine for World {
    fn register(&self, request: Register) -> Boxed<'_, Result<messages::Registered>> {
        ready(self.answer(request, None))
    }

    fn read(&self, id: String, request: Register) -> Boxed<'_, Result<messages::Registered>> {
        ready(self.answer(request, Some(id)))
    }

    fn invoke(&self, request: Invoke) -> Boxed<'_, Result<Invoked>> {
        let result =
            (self.mocks.functions)(&request.token, &in_clear(value::from_struct(request.arguments)).0);
        let result = result.and_then(crate::decode::object).and_then(value::to_struct);
        ready(result.map(|own| Invoked { result: Some(own), ..Invoked::default() }))
    }

    fn register_outputs(&self, request: Outputs) -> Boxed<'_, Result> {
        if parts_of(&request.urn).is_none() {
            self.exports.replace(value::from_struct(request.outputs));
        }
        ready(Ok(()))
    }

    fn log(&self, request: Log) -> Boxed<'_, Result> {
        self.logs.borrow_mut().push(request.message);
        ready(Ok(()))
    }

    fn register_package(&self, request: RegisterPackage) -> Boxed<'_, Result<String>> {
        ready(Ok(request.name))
    }

    fn register_hook(&self, _: RegisterHook, _: bool) -> Boxed<'_, Result> {
        ready(Ok(()))
    }

    fn serve(&self, _: Handler) -> Boxed<'_, Result<Callback>> {
        ready(Ok(Callback::default()))
    }

    fn finish(&self) -> Boxed<'_, Result> {
        ready(Ok(()))
    }
}
