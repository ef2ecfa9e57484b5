//! Declaring a resource, and reading what it has become.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::Deref;
use std::rc::Rc;

use serde::de::DeserializeOwned;
use serde_json::json;

use crate::bindings::Package;
use crate::decode::{self, Decode};
use crate::input::{self, Node};
use crate::output::{Marks, State};
use crate::protocol::messages::{Register, Urns};
use crate::session::Session;
use crate::value::{self, Object, REFERENCE, SIGNATURE, UNKNOWN};
use crate::{Always, Context, Input, Json, Options, Output, Property, Result};

const PROVIDER_PREFIX: &str = "pulumi:providers:";

/// A resource of any type. Generated types dereference to it. Cloning is cheap.
#[derive(Clone)]
pub struct Resource(Rc<Declared>);

/// A provider with settings of its own, for [`Options::provider`].
#[derive(Clone, Debug)]
pub struct Provider(pub(crate) Resource);

/// A resource that another one has among its outputs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Reference {
    /// Its URN.
    pub urn: String,
    /// `None` for a component, and empty in the preview of its creation.
    pub id: Option<String>,
}

struct Declared {
    type_token: String,
    name: String,
    kind: Kind,
    children: RefCell<Vec<Resource>>,
    answer: Output<Rc<Registered>>,
}

#[derive(Clone, Copy, PartialEq)]
#[allow(missing_docs)]
pub enum Kind {
    Custom,
    Component,
    /// A component that a plugin makes.
    Remote,
}

pub(crate) struct Spec {
    pub type_token: String,
    pub kind: Kind,
    pub package: &'static Package,
    /// Of an object that is only read.
    pub id: Option<Node>,
}

pub(crate) struct Registered {
    pub urn: String,
    id: Option<String>,
    pub outputs: Object,
    needs: BTreeMap<String, Urns>,
    /// They are secret even while they are missing.
    secret_outputs: Vec<String>,
    /// An output that is missing is unknown, and not absent.
    pub is_partial: bool,
}

impl Spec {
    pub fn untyped(type_token: &str, kind: Kind) -> Self {
        Self { type_token: type_token.to_owned(), kind, package: &Package::ANY, id: None }
    }
}

impl Resource {
    /// Declares one without bindings, by a full type token. Give it `map! { "name" => value }`.
    pub fn new(
        ctx: &Context,
        type_token: &str,
        name: impl Into<String>,
        inputs: BTreeMap<String, Property<Json>>,
        options: Options,
    ) -> Self {
        Self::declare(
            ctx,
            Spec::untyped(type_token, Kind::Custom),
            name.into(),
            input::fields(inputs),
            options,
        )
    }

    pub(crate) fn root(session: &Rc<Session>) -> Self {
        let name = format!("{}-{}", session.config.project, session.stack);
        let spec = Spec::untyped("pulumi:pulumi:Stack", Kind::Component);
        Self::start(session, spec, name, BTreeMap::new(), Options::new())
    }

    pub(crate) fn declare(
        ctx: &Context,
        spec: Spec,
        name: String,
        inputs: BTreeMap<String, Node>,
        mut options: Options,
    ) -> Self {
        let parent = options.parent.get_or_insert_with(|| ctx.resource().clone()).clone();
        let resource = Self::start(&ctx.session, spec, name, inputs, options);
        parent.0.children.borrow_mut().push(resource.clone());
        resource
    }

    fn start(
        session: &Rc<Session>,
        spec: Spec,
        name: String,
        inputs: BTreeMap<String, Node>,
        options: Options,
    ) -> Self {
        let (session, type_token, kind, own_name) =
            (session.clone(), spec.type_token.clone(), spec.kind, name.clone());
        let answer = Output::later(async move {
            let registered = register(&session, &spec, &own_name, &inputs, &options).await;
            let registered =
                registered.map_err(|error| format!("`{own_name}` ({}): {error}", spec.type_token))?;
            if kind == Kind::Custom && registered.id.is_none() {
                session.unborn.borrow_mut().insert(registered.urn.clone());
            }
            Ok(State::known(Rc::new(registered)))
        });
        Self(Rc::new(Declared { type_token, name, kind, children: RefCell::default(), answer }))
    }

    /// Its URN.
    pub fn urn(&self) -> Output<String> {
        self.read(|own| Ok(State::known(own.urn.clone())))
    }

    /// The provider's id for its object. A component's is empty.
    pub fn id(&self) -> Output<String> {
        let empty = (self.0.kind != Kind::Custom).then(String::new);
        self.read(|own| Ok(State { value: own.id.clone().or(empty), marks: Marks::default() }))
    }

    /// An output by the schema's name, as any type that serde can read.
    pub fn output<T: DeserializeOwned + Clone + 'static>(&self, key: &str) -> Output<T> {
        let what = self.describe(key);
        self.property(key).derive(move |state| value::deserialize(state, &what))
    }

    pub(crate) fn decoded<T: Decode>(&self, key: &str) -> Output<T> {
        let what = self.describe(key);
        self.property(key)
            .try_map(move |value| T::decode(value).map_err(|error| format!("{what}: {error}").into()))
    }

    fn describe(&self, key: &str) -> String {
        format!("the output `{key}` of `{}`", self.0.name)
    }

    fn property(&self, key: &str) -> Output<Json> {
        let key = key.to_owned();
        self.read(move |own| {
            let absent = if own.is_partial { UNKNOWN.into() } else { Json::Null };
            let mut state = value::open(own.outputs.get(&key).cloned().unwrap_or(absent));
            state.marks.is_secret |= own.secret_outputs.contains(&key);
            state.marks.needs.extend(own.needs.get(&key).into_iter().flat_map(|needs| needs.urns.clone()));
            Ok(state)
        })
    }

    /// What it gives depends on this resource.
    pub(crate) fn read<T: Clone + 'static>(
        &self,
        take: impl FnOnce(&Registered) -> Result<State<T>> + 'static,
    ) -> Output<T> {
        let own = self.clone();
        Output::later(async move {
            let registered = own.registered().await;
            let mut state = take(registered)?;
            state.marks.needs.insert(registered.urn.clone());
            Ok(state)
        })
    }

    pub(crate) async fn registered(&self) -> &Registered {
        self.0.answer.state().await.value.as_ref().expect("a registration's answer is always known")
    }

    /// What stands for it as a dependency. Later children are left out, so that none can come to wait for itself.
    pub(crate) fn members(&self) -> Vec<Resource> {
        match self.0.kind {
            Kind::Component => self.0.children.borrow().iter().flat_map(Resource::members).collect(),
            Kind::Custom | Kind::Remote => vec![self.clone()],
        }
    }
}

async fn register(
    session: &Rc<Session>,
    spec: &Spec,
    name: &str,
    inputs: &BTreeMap<String, Node>,
    options: &Options,
) -> Result<Registered> {
    let mut request = options.resolve(session).await?;
    let (mut object, mut needs) =
        (Object::new(), BTreeSet::from_iter(std::mem::take(&mut request.dependencies)));
    for (key, node) in inputs {
        let mut own = BTreeSet::new();
        let value = node.resolve(&mut own).await;
        object.extend((!value.is_null()).then(|| (key.clone(), value)));
        request.property_dependencies.insert(key.clone(), Urns { urns: own.iter().cloned().collect() });
        needs.append(&mut own);
    }
    let id = match &spec.id {
        Some(node) => Some(value::id_in(node.resolve(&mut needs).await)?.unwrap_or(UNKNOWN.into())),
        None => None,
    };
    spec.package.complete(session, &spec.type_token, spec.kind == Kind::Custom, &mut request).await?;
    let request = Register {
        type_token: spec.type_token.clone(),
        name: name.to_owned(),
        custom: spec.kind == Kind::Custom,
        remote: spec.kind == Kind::Remote,
        object: Some(value::to_struct(object)?),
        dependencies: needs.into_iter().collect(),
        accept_secrets: true,
        accept_resources: true,
        supports_partial_values: true,
        supports_result_reporting: true,
        ..request
    };
    let secret_outputs = request.additional_secret_outputs.clone();
    let answer = match id {
        Some(id) => session.engine.read(id, request).await?,
        None => session.engine.register(request).await?,
    };
    session.has_failure.update(|known| known || answer.result != 0);
    Ok(Registered {
        is_partial: session.is_preview || answer.unknown || answer.result != 0,
        urn: answer.urn,
        id: Some(answer.id).filter(|id| !id.is_empty() && id != UNKNOWN),
        outputs: value::from_struct(answer.object),
        needs: answer.property_dependencies,
        secret_outputs,
    })
}

impl Provider {
    /// Declares one without bindings, for a package such as `aws`.
    pub fn new(
        ctx: &Context,
        package: &str,
        name: impl Into<String>,
        settings: BTreeMap<String, Property<Json>>,
        options: Options,
    ) -> Self {
        Self(Resource::new(ctx, &format!("{PROVIDER_PREFIX}{package}"), name, settings, options))
    }

    pub(crate) fn package(&self) -> &str {
        self.0.0.type_token.trim_start_matches(PROVIDER_PREFIX)
    }

    pub(crate) async fn reference(&self) -> String {
        let own = self.registered().await;
        format!("{}::{}", own.urn, own.id.as_deref().unwrap_or(UNKNOWN))
    }
}

impl Deref for Provider {
    type Target = Resource;

    fn deref(&self) -> &Resource {
        &self.0
    }
}

impl fmt::Debug for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.0.name, self.0.type_token)
    }
}

impl Input<Reference> for Resource {
    type Presence = Always;

    fn into_property(self) -> Property<Reference> {
        let is_custom = self.0.kind == Kind::Custom;
        let refer = move |own: &Registered| {
            Ok(State::known(Reference {
                urn: own.urn.clone(),
                id: is_custom.then(|| own.id.clone().unwrap_or_default()),
            }))
        };
        self.read(refer).into_property()
    }
}

impl Input<Reference> for Reference {
    type Presence = Always;

    fn into_property(self) -> Property<Reference> {
        Node::Ready(json!({ SIGNATURE: REFERENCE, "urn": self.urn, "id": self.id })).typed()
    }
}

impl Decode for Reference {
    fn decode(value: Json) -> Result<Self> {
        let mut fields = decode::object(value)?;
        Ok(Self { urn: decode::field(&mut fields, "urn")?, id: decode::field(&mut fields, "id")? })
    }
}
