//! What generated code is built on. Programs have no use for it, but bindings that were generated once must go on compiling.

use std::collections::BTreeMap;

pub use crate::decode::{Decode, field, object};
use crate::input::Node;
use crate::protocol::messages::Register;
pub use crate::resource::Kind;
use crate::resource::Spec;
use crate::session::Session;
use crate::{Alias, Context, Input, Json, Options, Output, Property, Provider, Resource, Result};

/// Empty text stands for none.
pub struct Package {
    pub name: &'static str,
    pub version: &'static str,
    pub download_url: &'static str,
    /// The plugin that makes the package, its version, and the parameter.
    pub parameterization: Option<(&'static str, &'static str, &'static [u8])>,
}

impl Package {
    pub(crate) const ANY: Self = Self { name: "", version: "", download_url: "", parameterization: None };

    /// Says which provider serves a request for `token`.
    pub(crate) async fn complete(
        &'static self,
        session: &Session,
        token: &str,
        needs_own: bool,
        request: &mut Register,
    ) -> Result {
        let package = token.split(':').next().unwrap_or_default();
        request.provider = request.providers.get(package).cloned().unwrap_or_default();
        // It would go to the default provider, which may be another account's.
        if let Some(other) =
            request.providers.keys().next().filter(|_| needs_own && request.provider.is_empty())
        {
            return Err(format!("its provider is one for `{other}`, and not for `{package}`").into());
        }
        request.package_ref = session.package_reference(self).await;
        for (field, usual) in
            [(&mut request.version, self.version), (&mut request.plugin_download_url, self.download_url)]
        {
            if field.is_empty() {
                usual.clone_into(field);
            }
        }
        Ok(())
    }
}

pub struct ResourceType {
    pub package: &'static Package,
    pub token: &'static str,
    pub kind: Kind,
    pub secret_outputs: &'static [&'static str],
    pub replace_on_changes: &'static [&'static str],
    pub former_types: &'static [&'static str],
}

impl ResourceType {
    pub fn declare(&self, ctx: &Context, name: String, inputs: Fields, mut options: Options) -> Resource {
        options = self.replace_on_changes.iter().copied().fold(options, Options::replace_on_changes);
        options = self
            .former_types
            .iter()
            .map(|former| Alias::new().type_token(*former))
            .fold(options, Options::alias);
        self.start(ctx, name, None, inputs, options)
    }

    pub fn get(&self, ctx: &Context, name: String, id: Property<String>, options: Options) -> Resource {
        self.start(ctx, name, Some(id.0), Fields::default(), options)
    }

    fn start(
        &self,
        ctx: &Context,
        name: String,
        id: Option<Node>,
        inputs: Fields,
        options: Options,
    ) -> Resource {
        let options = self.secret_outputs.iter().copied().fold(options, Options::additional_secret_output);
        let spec = Spec { type_token: self.token.to_owned(), kind: self.kind, package: self.package, id };
        Resource::declare(ctx, spec, name, inputs.0, options)
    }
}

pub fn provider(resource: Resource) -> Provider {
    Provider(resource)
}

pub fn output<T: Decode>(resource: &Resource, key: &str) -> Output<T> {
    resource.decoded(key)
}

/// With `is_wrapped`, the function's result is not an object, and comes as the only field of one.
pub fn invoke<T: Decode>(
    ctx: &Context,
    (package, token, is_wrapped): (&'static Package, &'static str, bool),
    arguments: Fields,
    options: Options,
) -> Output<T> {
    ctx.call(package, token, arguments.0, options).try_map(move |result| {
        let result =
            if is_wrapped { object(result)?.into_values().next().unwrap_or_default() } else { result };
        T::decode(result).map_err(|error| format!("the result of {token}: {error}").into())
    })
}

pub fn literal<T>(value: Json) -> Property<T> {
    Node::Ready(value).typed()
}

/// The JSON of a default, a constant or an enum's case, which the generator has checked.
pub fn parse(text: &str) -> Json {
    serde_json::from_str(text).unwrap_or_default()
}

#[derive(Clone, Default)]
pub struct Fields(BTreeMap<String, Node>);

impl Fields {
    pub fn with<T>(mut self, key: &str, value: impl Input<T>) -> Self {
        self.0.insert(key.to_owned(), value.into_property().0);
        self
    }

    pub fn with_secret<T>(self, key: &str, value: impl Input<T>) -> Self {
        self.with(key, Node::Later(Output::new(value.into_property().0).secret()).typed::<T>())
    }

    pub fn into_property<T>(self) -> Property<T> {
        Node::Object(self.0).typed()
    }
}

/// A builder has a type parameter for each required input: this once it is given, and until then a type with its name.
#[derive(Clone)]
pub struct Set;

#[diagnostic::on_unimplemented(
    message = "the required input `{Self}` is missing",
    label = "this lacks `{Self}`"
)]
pub trait Given {}

impl Given for Set {}
