//! Another stack's secret outputs that the keys at hand do not open.
//!
//! The protocol cannot make one output of a stack reference fail, and one that is left out would count as absent.
//! So a program gets a placeholder, and nothing that it makes of one reaches the engine. YAML, the Rust SDK and
//! purlin's launchers for Python and Node fail where a placeholder is used. purlin cannot know what any other
//! program does with one, so it refuses everything that could have been made from it.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use purlin_core::hook::NamedHook;
use purlin_core::program::{
    Fault, Invocation, InvokeTransform, Monitor, ProgramContext, Registered, Registration, Role, Transform,
};
use purlin_core::value::properties;
use purlin_core::{Error, Kind, Properties, Record, Result, Urn, Value, err, lock};

/// The output of a stack reference that lists the names of such secrets.
pub const NAMES: &str = "__unopened";
/// A placeholder is this prefix and then the error message for its use. The launchers and the Rust SDK repeat the prefix.
const PREFIX: &str = "purlin-unopened-7c1e52b9: ";
/// With this input of a stack reference, an SDK says that it fails where a placeholder is used.
const REFUSES_PLACEHOLDERS: &str = "__refusesUnopened";
pub const HINT: &str = "get that stack's key: its passphrase, an age key that is among its recipients, or access to its key service";

fn placeholder(stack: &str, output: &str) -> Value {
    Value::from(format!("{PREFIX}the secret output `{output}` of {stack} cannot be decrypted"))
        .secret_if(true)
}

/// Takes the outputs of any resource. Returns one of the placeholders, if it is a stack reference that needs any.
pub fn put_placeholders(reference: &mut Properties) -> Option<Value> {
    let names = reference.remove(NAMES)?;
    let stack = reference.get("name").filter(|name| !name.secret).and_then(Value::as_str);
    let stack = stack.unwrap_or("the referenced stack").to_owned();
    let Kind::Object(outputs) = &mut reference.get_mut("outputs")?.kind else { return None };
    let mut last = None;
    for name in names.children().filter_map(Value::as_str) {
        outputs.insert(name.to_owned(), last.insert(placeholder(&stack, name)).clone());
    }
    last
}

pub fn refuse_placeholders(value: &Value) -> Result<()> {
    let mut message = None;
    value.walk(&mut |part| {
        if let Some((_, rest)) = part.as_str().and_then(|text| text.split_once(PREFIX)) {
            // What follows the placeholder may be another secret.
            let whole = rest.split_once(" cannot be decrypted").map_or("a secret output", |(what, _)| what);
            message = Some(format!("{whole} cannot be decrypted"));
        }
    });
    message.map_or(Ok(()), |message| Err(Error::new(message).hint(HINT)))
}

/// Stands between the engine and a program or component in another process.
pub struct PlaceholderGuard {
    engine: Arc<dyn Monitor>,
    /// The program's launcher makes it fail where a placeholder is used.
    is_strict: bool,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    has_placeholders: bool,
    /// The references whose placeholders the program may have used unnoticed, each with the error for that.
    lenient: HashMap<Urn, Error>,
    declared: Vec<(Urn, Option<String>)>,
    remote_components: HashSet<Urn>,
    /// The secret outputs that a program which is not strict has been given.
    given: Vec<Value>,
    refusal: Option<Error>,
}

impl PlaceholderGuard {
    pub fn new(engine: Arc<dyn Monitor>, is_strict: bool) -> Arc<Self> {
        Arc::new(Self { engine, is_strict, seen: Mutex::default() })
    }

    /// Fails a program that ended well but ignored a refusal, or may have left out a resource because of a placeholder.
    pub fn check_complete(&self, stored: &[Arc<Record>]) -> Result<()> {
        let seen = lock(&self.seen);
        if let Some(refusal) = &seen.refusal {
            return Err(refusal.clone());
        }
        let Some(error) = seen.lenient.values().next() else { return Ok(()) };
        let urns = HashSet::<_>::from_iter(seen.declared.iter().map(|(urn, _)| urn));
        // An alias changes the URN and keeps the id.
        let ids = HashSet::<_>::from_iter(seen.declared.iter().map(|(urn, id)| (urn.type_name(), id)));
        let is_declared = |record: &Record| {
            urns.contains(&record.urn) || ids.contains(&(record.urn.type_name(), &record.id))
        };
        let mut constructed = HashSet::<_>::from_iter(&seen.remote_components);
        for record in stored {
            if record.parent.as_ref().is_some_and(|parent| constructed.contains(parent)) {
                constructed.insert(&record.urn);
            } else if record.has_object() && !record.external && !record.condemned && !is_declared(record) {
                let (name, urn) = (record.urn.name(), record.urn.quoted());
                return Err(err!("`{name}` is no longer declared, perhaps only because {error}").hint(
                    format!("{HINT}. To delete it all the same, run `purlin destroy --target {urn}`"),
                ));
            }
        }
        Ok(())
    }

    fn check<'v>(&self, what: &str, mut values: impl Iterator<Item = &'v Value>) -> Result<()> {
        if !lock(&self.seen).has_placeholders {
            return Ok(());
        }
        values.try_for_each(refuse_placeholders).map_err(|error| self.refuse(error.context(what)))
    }

    /// Every SDK keeps what is made of a secret secret, and dependent on the resource that the secret came from.
    fn check_origins(&self, registration: &Registration) -> Result<()> {
        for (key, value) in &registration.inputs {
            if lock(&self.seen).lenient.is_empty() || !value.contains_secret() {
                continue;
            }
            let mut origins = value.all_dependencies();
            origins.extend(registration.property_dependencies.get(key).into_iter().flatten().cloned());
            let error = origins.iter().find_map(|urn| lock(&self.seen).lenient.get(urn).cloned());
            if let Some(error) = error {
                let what =
                    format!("`{key}` of `{}` is secret and comes from a stack reference", registration.name);
                return Err(self.refuse(error.context(what)));
            }
        }
        Ok(())
    }

    /// Outputs do not say where they come from, so a secret one has to be as it was, or as a resource gave it.
    async fn check_secret_outputs(&self, urn: &Urn, outputs: &Properties) -> Result<(), Fault> {
        let Some(error) = lock(&self.seen).lenient.values().next().cloned() else { return Ok(()) };
        let arguments = properties([("urn", urn.as_str().into())]);
        let asking =
            Invocation { token: "pulumi:pulumi:getResource".into(), arguments, ..Invocation::default() };
        let found = self.engine.invoke(asking).await?.unwrap_or_default();
        let stored = found.get("state").and_then(Value::as_object);
        let is_doubtful = |(key, value): &(&String, &Value)| {
            let known = stored.and_then(|stored| stored.get(key));
            value.contains_secret()
                && !value.contains_unknown()
                && !known.into_iter().chain(&lock(&self.seen).given).any(|known| known.same_as(value))
        };
        let Some((key, _)) = outputs.iter().find(is_doubtful) else { return Ok(()) };
        let what = format!("the secret output `{key}` of `{}` may come from a stack reference", urn.name());
        Err(self.refuse(error.context(what)).into())
    }

    fn refuse(&self, error: Error) -> Error {
        lock(&self.seen).refusal.get_or_insert_with(|| error.clone());
        error
    }

    fn add_placeholders(&self, urn: Option<&Urn>, outputs: &mut Properties, is_strict: bool) {
        let Some(placeholder) = put_placeholders(outputs) else { return };
        let mut seen = lock(&self.seen);
        seen.has_placeholders = true;
        if let (Some(urn), Err(error), false) = (urn, refuse_placeholders(&placeholder), is_strict) {
            seen.lenient.insert(urn.clone(), error);
        }
    }
}

#[async_trait]
impl Monitor for PlaceholderGuard {
    fn context(&self) -> ProgramContext {
        self.engine.context()
    }

    async fn register(&self, mut registration: Registration) -> Result<Registered, Fault> {
        let is_strict = registration.inputs.remove(REFUSES_PLACEHOLDERS).is_some() || self.is_strict;
        let values = registration.inputs.values().chain(&registration.options.replacement_trigger);
        self.check(&format!("`{}`", registration.name), values)?;
        self.check_origins(&registration)?;
        let is_remote = registration.role == Role::Remote;
        let mut registered = self.engine.register(registration).await?;
        self.add_placeholders(Some(&registered.urn), &mut registered.outputs, is_strict);
        let mut seen = lock(&self.seen);
        seen.declared.push((registered.urn.clone(), registered.id.clone()));
        if !is_strict {
            let outputs = registered.outputs.iter().filter(|(key, _)| !key.starts_with("__"));
            seen.given.extend(outputs.map(|(_, value)| value).filter(|value| value.secret).cloned());
        }
        if is_remote {
            seen.remote_components.insert(registered.urn.clone());
        }
        Ok(registered)
    }

    async fn register_outputs(&self, urn: Urn, outputs: Properties) -> Result<(), Fault> {
        self.check(&format!("the outputs of `{}`", urn.name()), outputs.values())?;
        self.check_secret_outputs(&urn, &outputs).await?;
        self.engine.register_outputs(urn, outputs).await
    }

    async fn invoke(&self, invocation: Invocation) -> Result<Option<Properties>, Fault> {
        self.check(&invocation.token, invocation.arguments.values())?;
        let Some(mut result) = self.engine.invoke(invocation).await? else { return Ok(None) };
        // A stack's outputs also come from `readStackOutputs`, and as the state that `getResource` returns.
        self.add_placeholders(None, &mut result, self.is_strict);
        let urn = result.get("urn").and_then(|urn| Urn::parse(urn.as_str()?).ok());
        if let Some(Kind::Object(state)) = result.get_mut("state").map(|state| &mut state.kind) {
            self.add_placeholders(urn.as_ref(), state, self.is_strict);
        }
        Ok(Some(result))
    }

    async fn call(&self, invocation: Invocation) -> Result<Option<Properties>, Fault> {
        self.check(&invocation.token, invocation.arguments.values())?;
        self.engine.call(invocation).await
    }

    async fn exists(&self, lookup: Invocation, id: Option<String>) -> Result<Option<bool>, Fault> {
        self.check(&lookup.token, lookup.arguments.values().chain(&id.clone().map(Value::from)))?;
        self.engine.exists(lookup, id).await
    }

    fn note_logged_error(&self) {
        self.engine.note_logged_error();
    }

    fn add_stack_transform(&self, transform: Arc<dyn Transform>) {
        self.engine.add_stack_transform(transform);
    }

    fn add_invoke_transform(&self, transform: Arc<dyn InvokeTransform>) {
        self.engine.add_invoke_transform(transform);
    }

    fn add_hook(&self, hook: NamedHook) -> Result<()> {
        self.engine.add_hook(hook)
    }

    async fn halted(&self) {
        self.engine.halted().await;
    }
}
