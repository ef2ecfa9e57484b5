//! Programs as lists of things.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use futures_util::future::join_all;
use purlin_core::program::{Alias, AliasSpec, Fault, Monitor, Program, Registered, Registration, Role};
use purlin_core::value::properties;
use purlin_core::{Error, ProviderRef, StackRef, TypeToken, Urn, Value};
use purlin_engine::Operation;
use tokio::sync::SetOnce;

pub const USER: &str = "alice";

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Kind {
    /// The cloud makes up each id, as for a virtual machine.
    #[default]
    Serial,
    /// Its `key` is its id, and a second create of that fails.
    Named,
    /// Its `key` is its id, and a second create overwrites it.
    Upsert,
    /// Its id is a `label` that the provider makes from the seed.
    AutoNamed,
    /// All have one id and none can be read, like `random_password`.
    Faceless,
    /// Like `Upsert`, but each create gives out another id, as for an attachment.
    Keyed,
    /// Like `Named`, but its id is a `user` that all have in common, as for a permission within a function.
    Scoped,
    /// Like `Upsert`, with the id of `Scoped`, and it cannot be read. Many dynamic providers are like this.
    Blind,
    /// Each owns a part of one object, whose id they all have, as a Kubernetes patch does.
    Part,
    /// Someone else's object.
    Lookup,
    Component,
    /// `fixed` is its region.
    Provider,
}

impl Kind {
    pub const ALL: [Self; 12] = {
        use Kind::*;
        [Serial, Named, Upsert, AutoNamed, Faceless, Keyed, Scoped, Blind, Part, Lookup, Component, Provider]
    };

    pub fn token(self) -> String {
        if self == Self::Provider { "pulumi:providers:fake".into() } else { format!("fake:index:{self:?}") }
    }

    pub fn of(urn: &Urn) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.token() == urn.type_name())
    }

    /// Whether its `key` names its object.
    pub fn has_key(self) -> bool {
        matches!(self, Self::Named | Self::Upsert | Self::Keyed | Self::Scoped | Self::Blind)
    }

    /// Whether a second create of one key is refused.
    pub fn is_exclusive(self) -> bool {
        matches!(self, Self::Named | Self::Scoped)
    }

    pub fn can_be_read(self) -> bool {
        !matches!(self, Self::Faceless | Self::Blind)
    }

    pub fn is_managed(self) -> bool {
        !matches!(self, Self::Lookup | Self::Component | Self::Provider)
    }
}

/// A change to `fixed` needs a replacement, as does a change to what it is `bound` to. Others are named as they are now.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Thing {
    pub name: String,
    pub kind: Kind,
    /// It stays the same through renames.
    pub key: String,
    pub size: u8,
    pub fixed: u8,
    pub bound: Option<String>,
    pub uses: Option<String>,
    pub after: Option<String>,
    /// It is declared in an `apply` on that one's outputs, which leaves no edge. Nothing may refer to it.
    pub inside: Option<String>,
    pub parent: Option<String>,
    pub provider: Option<String>,
    pub deleted_with: Option<String>,
    pub replace_with: Option<String>,
    pub was: Option<String>,
    pub former_urns: Vec<Urn>,
    pub delete_first: bool,
    pub protect: bool,
    pub retain: bool,
    pub ignores_size: bool,
    /// For a provider. Like aws, it sees no need to replace anything when this changes.
    pub account: u8,
    /// It has the `import` option, with its key as the id.
    pub imports: bool,
}

pub fn thing(name: &str) -> Thing {
    Thing { name: name.into(), key: format!("key-{name}"), ..Thing::default() }
}

pub fn of_kind(kind: Kind, name: &str) -> Thing {
    Thing { kind, ..thing(name) }
}

pub fn name(name: &str) -> Option<String> {
    Some(name.into())
}

pub fn stack() -> StackRef {
    StackRef::new("demo", "dev").unwrap()
}

pub fn urn_in(things: &[Thing], name: &str) -> Urn {
    let thing = things.iter().find(|thing| thing.name == name).unwrap();
    let parent = thing.parent.as_ref().map(|parent| urn_in(things, parent));
    Urn::new(&stack(), parent.as_ref(), &thing.kind.token(), name)
}

pub fn program(things: &[Thing]) -> Arc<dyn Program> {
    Arc::new(Things { things: things.to_vec(), crashes: false })
}

pub fn up(things: &[Thing]) -> Operation {
    Operation::Update(program(things))
}

pub fn crashing(things: &[Thing]) -> Operation {
    Operation::Update(Arc::new(Things { things: things.to_vec(), crashes: true }))
}

struct Things {
    things: Vec<Thing>,
    crashes: bool,
}

type Answers<'a> = HashMap<&'a String, SetOnce<Result<Registered, Fault>>>;

#[async_trait]
impl Program for Things {
    async fn run(&self, monitor: Arc<dyn Monitor>) -> Result<(), Fault> {
        let root = Urn::root(&stack());
        monitor.register(Registration::new(TypeToken::root(), root.name(), Role::Component)).await?;
        let answers: Answers = self.things.iter().map(|thing| (&thing.name, SetOnce::new())).collect();
        let declare = async |thing: &Thing| {
            if let Some(source) = &thing.inside
                && !answers[source].wait().await.clone()?.outputs.contains_key("handle")
            {
                return Ok(());
            }
            let answer = async { monitor.register(thing.registration(&answers).await?).await }.await;
            answers[&thing.name].set(answer.clone()).unwrap();
            answer.map(drop)
        };
        join_all(self.things.iter().map(declare)).await.into_iter().collect::<Result<(), _>>()?;
        if self.crashes { Err(Error::new("the program has a bug").into()) } else { Ok(()) }
    }
}

impl Thing {
    async fn registration(&self, answers: &Answers<'_>) -> Result<Registration, Fault> {
        let need = async |name: &Option<String>| match name {
            Some(name) => answers[name].wait().await.clone().map(Some),
            None => Ok(None),
        };
        let role = match self.kind {
            Kind::Component => Role::Component,
            Kind::Lookup => Role::Read(Some(self.key.clone())),
            _ => Role::Managed,
        };
        let mut registration = Registration::new(TypeToken::parse(&self.kind.token())?, &self.name, role);
        let inputs = &mut registration.inputs;
        *inputs = properties([("size", f64::from(self.size).into())]);
        match self.kind {
            Kind::Provider => inputs.insert("region".into(), self.fixed.to_string().into()),
            _ => inputs.insert("fixed".into(), f64::from(self.fixed).into()),
        };
        if self.kind.has_key() {
            inputs.insert("key".into(), self.key.as_str().into());
        }
        if matches!(self.kind, Kind::Scoped | Kind::Blind) {
            inputs.insert("user".into(), USER.into());
        }
        if self.kind == Kind::Provider && self.account > 0 {
            inputs.insert("account".into(), format!("/{}", self.account).into());
        }
        for (key, other) in [("bound", need(&self.bound).await?), ("uses", need(&self.uses).await?)] {
            let Some(Registered { urn, outputs, .. }) = other else { continue };
            let handle = outputs.get("handle").cloned().unwrap_or_else(Value::unknown);
            inputs.insert(key.into(), Value { dependencies: vec![urn], ..handle });
        }
        let urn_of = async |name| Ok::<_, Fault>(need(name).await?.map(|other| other.urn));
        registration.parent = Some(urn_of(&self.parent).await?.unwrap_or(Urn::root(&stack())));
        let options = &mut registration.options;
        options.depends_on.extend(urn_of(&self.after).await?);
        options.replace_with.extend(urn_of(&self.replace_with).await?);
        options.deleted_with = urn_of(&self.deleted_with).await?;
        options.provider = (need(&self.provider).await?)
            .map(|provider| ProviderRef { urn: provider.urn, id: provider.id.unwrap_or_default() });
        let renamed = self.was.clone().map(|name| AliasSpec { name: Some(name), ..AliasSpec::default() });
        options.aliases.extend(renamed.map(Alias::Spec));
        options.aliases.extend(self.former_urns.iter().cloned().map(Alias::Urn));
        options.ignore_changes.extend(self.ignores_size.then(|| "size".to_owned()));
        options.import_id = self.imports.then(|| self.key.clone());
        options.delete_before_replace = self.delete_first.then_some(true);
        (options.protect, options.retain_on_delete) = (Some(self.protect), Some(self.retain));
        Ok(registration)
    }

    /// Only what is not as [`thing`] makes it.
    pub fn summary(&self) -> String {
        let fields =
            |thing: &Thing| format!("{thing:#?}").replace("(\n        ", "(").replace(",\n    )", ")");
        let (own, plain) =
            (fields(&Thing { former_urns: Vec::new(), ..self.clone() }), fields(&thing(&self.name)));
        let own = own.lines().filter(|line| !plain.contains(line)).map(str::trim);
        let formers =
            self.former_urns.iter().map(|urn| format!("was {}::{},", urn.qualified_type(), urn.name()));
        format!("{}: {}", self.name, Vec::from_iter(own.map(String::from).chain(formers)).join(" "))
    }
}
