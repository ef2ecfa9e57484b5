//! How a resource is to be managed.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::input::Node;
use crate::protocol::messages::{self, AliasSpec, Register};
use crate::session::Session;
use crate::transform::{Draft, Transform};
use crate::{ErrorHook, Hook, Input, Json, Moment, Output, Provider, Resource, Result, value};

/// Pulumi's resource options. Those that take one item can be called again for more.
///
/// A function takes `parent`, `provider`, `depends_on`, `version` and `plugin_download_url`.
#[derive(Clone, Default)]
#[must_use]
pub struct Options {
    /// Those that wait for nothing.
    pub(crate) plain: Register,
    pub(crate) parent: Option<Resource>,
    pub(crate) providers: Vec<Provider>,
    depends_on: Vec<Resource>,
    deleted_with: Option<Resource>,
    replace_with: Vec<Resource>,
    aliases: Vec<Alias>,
    import: Option<Node>,
    replacement_trigger: Option<Node>,
    /// `None` is on an error.
    hooks: Vec<(Option<Moment>, Output<String>)>,
    transforms: Vec<Transform>,
}

/// What a resource was called before. Whatever is not set is as it is now. Text converts to a former name.
#[derive(Clone, Default)]
#[must_use]
pub struct Alias {
    urn: Option<String>,
    spec: AliasSpec,
    parent: Option<Resource>,
}

macro_rules! texts {
    ($($(#[$about:meta])+ $method:ident => $field:ident;)+) => {
        $($(#[$about])+
        pub fn $method(mut self, path: impl Into<String>) -> Self {
            self.plain.$field.push(path.into());
            self
        })+
    };
}

macro_rules! timeouts {
    ($($method:ident => $field:ident;)+) => {
        $(#[doc = concat!("How long the provider may take to ", stringify!($field), " it.")]
        pub fn $method(mut self, limit: Duration) -> Self {
            self.plain.custom_timeouts.get_or_insert_default().$field = format!("{}ms", limit.as_millis());
            self
        })+
    };
}

impl Options {
    /// None set.
    pub fn new() -> Self {
        Self::default()
    }

    /// In place of the context's stack or component.
    pub fn parent(self, parent: &Resource) -> Self {
        Self { parent: Some(parent.clone()), ..self }
    }

    /// In place of the default one. A component takes one for each package, and passes them on.
    pub fn provider(mut self, provider: &Provider) -> Self {
        self.providers.push(provider.clone());
        self
    }

    /// Waits for a resource although no input comes from it.
    pub fn depends_on(mut self, resource: &Resource) -> Self {
        self.depends_on.extend(resource.members());
        self
    }

    /// Refuses to delete it.
    pub fn protect(mut self, protect: bool) -> Self {
        self.plain.protect = Some(protect);
        self
    }

    /// Forgets the object instead of deleting it.
    pub fn retain_on_delete(mut self, retain: bool) -> Self {
        self.plain.retain_on_delete = Some(retain);
        self
    }

    /// In a replacement, deletes the old object first.
    pub fn delete_before_replace(mut self, delete_first: bool) -> Self {
        (self.plain.delete_before_replace, self.plain.delete_before_replace_defined) = (delete_first, true);
        self
    }

    /// Needs no delete of its own when that resource is deleted too.
    pub fn deleted_with(self, resource: &Resource) -> Self {
        Self { deleted_with: Some(resource.clone()), ..self }
    }

    /// Is replaced whenever that resource is.
    pub fn replace_with(mut self, resource: &Resource) -> Self {
        self.replace_with.extend(resource.members());
        self
    }

    /// Is replaced whenever this value changes.
    pub fn replacement_trigger(self, value: impl Input<Json>) -> Self {
        Self { replacement_trigger: Some(value.into_property().0), ..self }
    }

    /// Takes over the object with this id instead of creating one.
    pub fn import(self, id: impl Input<String>) -> Self {
        Self { import: Some(id.into_property().0), ..self }
    }

    /// Continues the resource that was stored under another name, type or parent.
    pub fn alias(mut self, alias: impl Into<Alias>) -> Self {
        self.aliases.push(alias.into());
        self
    }

    texts! {
        /// Leaves this property as it is. Paths have the schema's names, such as `forceDestroy` or `tags.team`.
        ignore_changes => ignore_changes;
        /// Is replaced when this property changes.
        replace_on_changes => replace_on_changes;
        /// Shows only that this property changes, and not how.
        hide_diffs => hide_diffs;
        /// Makes this output secret.
        additional_secret_output => additional_secret_outputs;
    }

    timeouts! {
        create_timeout => create;
        update_timeout => update;
        delete_timeout => delete;
        read_timeout => read;
    }

    /// The version of the provider's plugin.
    pub fn version(mut self, version: impl Into<String>) -> Self {
        self.plain.version = version.into();
        self
    }

    /// Where the provider's plugin is downloaded from.
    pub fn plugin_download_url(mut self, url: impl Into<String>) -> Self {
        self.plain.plugin_download_url = url.into();
        self
    }

    /// For a provider: its plugin gets the value of the variable `source` as `target`.
    pub fn env_var_mapping(mut self, source: impl Into<String>, target: impl Into<String>) -> Self {
        self.plain.env_var_mappings.insert(source.into(), target.into());
        self
    }

    /// Runs a hook at that moment.
    pub fn hook(mut self, moment: Moment, hook: &Hook) -> Self {
        self.hooks.push((Some(moment), hook.0.clone()));
        self
    }

    /// Runs a hook when a create, update or delete fails.
    pub fn on_error(mut self, hook: &ErrorHook) -> Self {
        self.hooks.push((None, hook.0.clone()));
        self
    }

    /// Changes this resource and each of its descendants before it is deployed.
    pub fn transform(mut self, transform: impl Fn(&mut Draft) -> Result + 'static) -> Self {
        self.transforms.push(std::rc::Rc::new(transform));
        self
    }

    /// Waits for all that they name.
    pub(crate) async fn resolve(&self, session: &std::rc::Rc<Session>) -> Result<Register> {
        let (mut request, mut needs) = (self.plain.clone(), BTreeSet::new());
        request.parent = urns(&self.parent).await.concat();
        request.deleted_with = urns(&self.deleted_with).await.concat();
        request.replace_with = urns(&self.replace_with).await;
        for provider in &self.providers {
            request.providers.insert(provider.package().to_owned(), provider.reference().await);
        }
        for Alias { urn, spec, parent } in &self.aliases {
            let spec = AliasSpec { parent_urn: urns(parent).await.pop(), ..spec.clone() };
            request.aliases.push(messages::Alias { urn: urn.clone(), spec: urn.is_none().then_some(spec) });
        }
        if let Some(node) = &self.import {
            // Without the id, a second object would be created beside the one that is meant.
            let id = value::id_in(node.resolve(&mut needs).await)?;
            request.import_id = id.ok_or("the id to import is not known yet")?;
        }
        if let Some(node) = &self.replacement_trigger {
            request.replacement_trigger = Some(value::to_wire(node.resolve(&mut needs).await)?);
        }
        for (moment, name) in &self.hooks {
            let name = name.state().await.value.clone();
            Moment::hooks_in(*moment, request.hooks.get_or_insert_default()).extend(name);
        }
        for transform in &self.transforms {
            request.transforms.push(session.engine.serve(Draft::handler(session, transform.clone())).await?);
        }
        needs.extend(urns(&self.depends_on).await);
        Ok(Register { dependencies: needs.into_iter().collect(), ..request })
    }
}

async fn urns<'a>(resources: impl IntoIterator<Item = &'a Resource>) -> Vec<String> {
    let mut urns = Vec::new();
    for resource in resources {
        urns.push(resource.registered().await.urn.clone());
    }
    urns
}

macro_rules! former {
    ($($method:ident => $what:literal;)+) => {
        $(#[doc = concat!("Its former ", $what, ".")]
        pub fn $method(mut self, former: impl Into<String>) -> Self {
            self.spec.$method = former.into();
            self
        })+
    };
}

impl Alias {
    /// The same in every way, so far.
    pub fn new() -> Self {
        Self::default()
    }

    /// Its whole former URN.
    pub fn urn(urn: impl Into<String>) -> Self {
        Self { urn: Some(urn.into()), ..Self::default() }
    }

    former! {
        name => "name";
        type_token => "type";
        stack => "stack";
        project => "project";
    }

    /// Its former parent.
    pub fn parent(self, parent: &Resource) -> Self {
        Self { parent: Some(parent.clone()), spec: AliasSpec { no_parent: None, ..self.spec }, ..self }
    }

    /// It was directly in the stack.
    pub fn no_parent(self) -> Self {
        Self { parent: None, spec: AliasSpec { no_parent: Some(true), ..self.spec }, ..self }
    }
}

impl From<&str> for Alias {
    fn from(former: &str) -> Self {
        if former.starts_with("urn:pulumi:") { Self::urn(former) } else { Self::new().name(former) }
    }
}
