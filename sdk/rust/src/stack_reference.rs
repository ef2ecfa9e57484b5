//! Other stacks' outputs.

use std::ops::Deref;

use serde::de::DeserializeOwned;

use crate::input::Node;
use crate::resource::{Kind, Spec};
use crate::value::{self, SIGNATURE, UNKNOWN};
use crate::{Context, Json, Options, Output, Resource};

pub(crate) const TYPE: &str = "pulumi:pulumi:StackReference";
/// Starts the text that the engine gives in place of a secret that it cannot decrypt. The rest says which.
const UNOPENED: &str = "purlin-unopened-7c1e52b9: ";
/// Tells the engine that no such text gets through to the program.
const REFUSES_UNOPENED: &str = "__refusesUnopened";

/// Another stack in the same backend.
#[derive(Clone, Debug)]
pub struct StackReference {
    stack: String,
    resource: Resource,
}

impl StackReference {
    /// `stack` is `organization/PROJECT/STACK`, or a stack of this project.
    pub fn new(ctx: &Context, stack: impl Into<String>) -> Self {
        let stack = stack.into();
        let name = Node::Ready(stack.as_str().into());
        let spec = Spec { id: Some(name.clone()), ..Spec::untyped(TYPE, Kind::Custom) };
        let inputs = [("name".into(), name), (REFUSES_UNOPENED.into(), Node::Ready(true.into()))];
        let resource = Resource::declare(ctx, spec, stack.clone(), inputs.into(), Options::new());
        Self { stack, resource }
    }

    /// One of its outputs, as any type that serde can read. One that is missing is an error, unless `T` is an `Option`.
    /// A secret that cannot be decrypted is always an error.
    pub fn output<T: DeserializeOwned + Clone + 'static>(&self, name: &str) -> Output<T> {
        let (stack, name) = (self.stack.clone(), name.to_owned());
        self.resource.read(move |own| {
            let found = match own.outputs.get("outputs") {
                Some(all) if all.get(SIGNATURE).is_some() => value::secret(all["value"][&name].clone()),
                Some(all) if all.is_object() => all[&name].clone(),
                _ if own.is_partial => UNKNOWN.into(),
                _ => Json::Null,
            };
            let state = value::open(found);
            if let Some(why) = state.value.as_ref().and_then(|value| value.as_str()?.strip_prefix(UNOPENED)) {
                return Err(format!("{why}: get that stack's key").into());
            }
            let is_missing = state.value == Some(Json::Null);
            value::deserialize(state, &format!("the output `{name}` of {stack}")).map_err(|error| {
                match is_missing {
                    true => format!("the stack {stack} has no output `{name}`").into(),
                    false => error,
                }
            })
        })
    }
}

impl Deref for StackReference {
    type Target = Resource;

    fn deref(&self) -> &Resource {
        &self.resource
    }
}
