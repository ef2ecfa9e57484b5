//! The parts of a program that reach the engine: resources, invokes and stack references.

use std::sync::Arc;

use purlin_core::program::{
    Alias, AliasSpec, Certainty, Fault, Invocation, Options, Registered, Registration, Role, Sites,
};
use purlin_core::schema::ResourceSpec;
use purlin_core::value::{Reference, properties};
use purlin_core::{
    Context, Error, Kind, Properties, PropertyPath, Result, TypeToken, Urn, Value, json, lock,
};
use purlin_monitor::unopened::put_placeholders;

use crate::ast::{Definition, Expr, ExprKind, Invoke, Resource};
use crate::convert;
use crate::evaluate::{Evaluated, Evaluator};
use crate::options::{self, text, type_error};

const STACK_REFERENCE: &str = "pulumi:pulumi:StackReference";

impl Evaluator<'_> {
    /// Returns the resource as a value.
    pub async fn register(&self, definition: &Definition, resource: &Resource) -> Evaluated<Value> {
        let name = resource.name.as_ref().unwrap_or(&definition.name);
        let owner = &self.frame.owner;
        let spec = resource.resolved.as_ref().map(|resolved| resolved.spec.as_ref());
        // Two instances of a component would otherwise give their children the same URNs.
        let full_name = if owner.is_root() { name.clone() } else { format!("{}-{name}", owner.name()) };
        let role = if spec.is_some_and(|spec| spec.is_component) { Role::Remote } else { Role::Managed };
        let mut registration = Registration::new(TypeToken::parse(&resource.token.text)?, full_name, role);
        registration.sites = self.sites(definition, resource);
        (registration.options, registration.parent) = self.options(&resource.options).await?;
        registration.options.plugin = resource.token.plugin.clone();
        let trigger = registration.options.replacement_trigger.as_ref().map(Value::all_dependencies);
        registration.options.depends_on.extend(trigger.into_iter().flatten());
        // Older versions of Pulumi did not put the component's name in front.
        let bare_name = AliasSpec { name: Some(name.clone()), ..AliasSpec::default() };
        let could_be_a_sibling = name.starts_with(&format!("{}-", owner.name()));
        if !owner.is_root() && !could_be_a_sibling {
            registration.options.aliases.push(Alias::Spec(bare_name));
        }
        if let Some(expression) = &resource.properties {
            let mut given = self.evaluate(expression).await?;
            if let Some(resolved) = &resource.resolved {
                let wanted = if resource.get_id.is_some() { &resolved.state } else { &resolved.inputs };
                convert::to_type(&mut given, wanted).map_err(self.locate(&expression.span))?;
            }
            registration.options.depends_on.extend(given.dependencies.iter().cloned());
            registration.inputs = spread(given, spec).map_err(self.locate(&expression.span))?;
        }
        let id = match &resource.get_id {
            Some(expression) => Some(self.evaluate(expression).await?),
            None if resource.token.text == STACK_REFERENCE => Some(
                registration
                    .inputs
                    .get_or_insert_with("name".into(), || definition.name.as_str().into())
                    .clone(),
            ),
            None => None,
        };
        if let Some(id) = id {
            let span = resource.get_id.as_ref().map_or(&definition.span, |expression| &expression.span);
            registration.options.depends_on.extend(id.all_dependencies());
            registration.role = Role::Read(lookup_id(&id).map_err(self.locate(span))?);
        }
        if let Some(spec) = spec {
            apply_schema(spec, &mut registration)?;
        }
        self.submit(registration).await
    }

    async fn submit(&self, mut registration: Registration) -> Evaluated<Value> {
        registration.parent.get_or_insert_with(|| self.frame.owner.clone());
        let has_id = registration.role != Role::Remote;
        let mut registered = self.monitor.register(registration).await?;
        put_placeholders(&mut registered.outputs);
        self.look_up_references(&registered.outputs).await?;
        let urn = registered.urn.clone();
        let id = registered.id.clone().filter(|id| id != purlin_core::signed::UNKNOWN);
        lock(&self.resources).insert(urn.clone(), Arc::new(registered));
        let reference =
            Reference { urn: urn.clone(), id: has_id.then(|| id.unwrap_or_default()), package_version: None };
        Ok(Value { dependencies: vec![urn], ..reference.into() })
    }

    /// Pulumi's SDKs do this at once, and their states have the default `pulumi` provider that it brings.
    async fn look_up_references(&self, outputs: &Properties) -> Evaluated<()> {
        let mut first = None;
        for value in outputs.values() {
            value.walk(&mut |value| {
                if let Kind::Reference(reference) = &value.kind {
                    first.get_or_insert_with(|| reference.urn.clone());
                }
            });
        }
        // It may be of another stack, which is an error only where the program follows it.
        match first {
            Some(urn) if matches!(self.describe(&urn).await, Err(Fault::Stopped)) => Err(Fault::Stopped),
            _ => Ok(()),
        }
    }

    fn sites(&self, definition: &Definition, resource: &Resource) -> Sites {
        let document = &self.program.document;
        let fields = match resource.properties.as_ref().map(|properties| &properties.kind) {
            Some(ExprKind::Object(fields)) => fields.as_slice(),
            _ => &[],
        };
        let properties = fields
            .iter()
            .filter_map(|(key, _)| Some((key.literal_text()?.to_owned(), document.site(&key.span))));
        Sites { resource: Some(document.site(&definition.span)), properties: properties.collect() }
    }

    /// Evaluates the options, and returns the parent beside them.
    async fn options(&self, given: &[(&'static str, Expr)]) -> Evaluated<(Options, Option<Urn>)> {
        let (mut options, mut parent) = (Options::default(), None);
        for (name, expression) in given {
            let applied = options::apply(name, self.evaluate(expression).await?, &mut options, &mut parent);
            applied.with_context(|| format!("the option `{name}`")).map_err(self.locate(&expression.span))?;
        }
        Ok((options, parent))
    }

    pub async fn invoke(&self, invoke: &Invoke) -> Evaluated<Value> {
        let (options, parent) = self.options(&invoke.options).await?;
        let parent = parent.or_else(|| Some(self.frame.owner.clone()).filter(|owner| !owner.is_root()));
        let mut given = match &invoke.arguments {
            Some(expression) => self.evaluate(expression).await?,
            None => Value::default(),
        };
        convert::to_type(&mut given, &invoke.argument_type).map_err(self.locate(&invoke.token.span))?;
        let (secret, mut dependencies) = (given.contains_secret(), given.all_dependencies());
        dependencies.extend(options.depends_on.iter().cloned());
        // A function must not run ahead of what it was told to wait for, or of what its arguments come from.
        let is_pending = |urn: &Urn| {
            lock(&self.resources)
                .get(urn)
                .is_some_and(|resource| resource.id.is_none() && resource.certainty != Certainty::Actual)
        };
        let mut result = None;
        if !given.contains_unknown() && !dependencies.iter().any(is_pending) {
            let (token, plugin) = (invoke.token.text.clone(), invoke.token.plugin.clone());
            let (arguments, depends_on) = (spread(given, None)?, dependencies.clone());
            let invocation =
                Invocation { token, arguments, provider: options.provider, parent, plugin, depends_on };
            let describe = |error: Error| {
                self.locate(&invoke.token.span)(error.context(format!("{} failed", invoke.token.text)))
            };
            result = self.monitor.invoke(invocation).await.map_err(|fault| fault.map(describe))?;
        }
        let mut value = match (result, &invoke.returns) {
            (None, _) => Value::unknown(),
            (Some(mut fields), Some((name, _))) => fields.remove(name).unwrap_or_default(),
            (Some(fields), None) if invoke.returns_bare_value && fields.len() == 1 => {
                fields.into_values().next().unwrap_or_default()
            }
            (Some(fields), None) => fields.into(),
        };
        value.dependencies.extend(dependencies);
        Ok(value.secret_if(secret))
    }

    pub async fn stack_reference(&self, stack: String) -> Evaluated<Value> {
        let once = lock(&self.stack_references).entry(stack.clone()).or_default().clone();
        let read = || async {
            let role = Role::Read(Some(stack.clone()));
            let mut registration = Registration::new(TypeToken::parse(STACK_REFERENCE)?, &stack, role);
            registration.inputs = properties([("name", stack.as_str().into())]);
            self.submit(registration).await
        };
        once.get_or_try_init(read).await.cloned()
    }

    pub async fn describe(&self, urn: &Urn) -> Evaluated<Registered> {
        let arguments = properties([("urn", urn.as_str().into())]);
        let invocation =
            Invocation { token: "pulumi:pulumi:getResource".into(), arguments, ..Invocation::default() };
        let found = self.monitor.invoke(invocation).await?.unwrap_or_default();
        let mut outputs = found.get("state").and_then(Value::as_object).cloned().unwrap_or_default();
        put_placeholders(&mut outputs);
        let id = found.get("id").and_then(Value::scalar_text);
        Ok(Registered { urn: urn.clone(), id, outputs, certainty: Certainty::Actual })
    }
}

/// Takes an object apart into inputs, each as secret and as dependent as the whole.
fn spread(mut given: Value, spec: Option<&ResourceSpec>) -> Result<Properties> {
    convert::drop_nulls(&mut given);
    let mut inputs = match given.kind {
        Kind::Object(fields) => fields,
        Kind::Null => Properties::new(),
        Kind::Unknown => {
            let keys = spec.iter().flat_map(|spec| spec.input_properties.keys());
            keys.map(|key| (key.clone(), Value::unknown())).collect()
        }
        _ => return Err(type_error(&given, "an object")),
    };
    for value in inputs.values_mut() {
        value.secret |= given.secret;
        value.dependencies.extend(given.dependencies.iter().cloned());
    }
    Ok(inputs)
}

fn lookup_id(id: &Value) -> Result<Option<String>> {
    match &id.kind {
        Kind::Unknown => Ok(None),
        Kind::Reference(resource) => Ok(resource.id.clone().filter(|id| !id.is_empty())),
        _ => text(id).map(Some),
    }
}

/// Does what a generated SDK would.
fn apply_schema(spec: &ResourceSpec, registration: &mut Registration) -> Result<()> {
    let Registration { type_token, inputs, options, role, .. } = registration;
    for (key, property) in &spec.input_properties {
        if let Some(constant) = property.r#const.clone()
            && !matches!(role, Role::Read(_))
        {
            inputs.insert(key.clone(), json::decode(constant)?);
        }
        if let Some(value) = inputs.get_mut(key) {
            value.secret |= property.secret;
        }
    }
    for (key, property) in &spec.properties {
        // Pulumi's SDKs give a provider no outputs but its strings.
        let is_output = !type_token.is_provider() || property.r#type.as_deref() == Some("string");
        if property.secret && is_output && !options.additional_secret_outputs.contains(key) {
            options.additional_secret_outputs.push(key.clone());
        }
        if property.replace_on_changes {
            options.replace_on_changes.push(PropertyPath::key(key).to_string());
        }
    }
    for token in spec.aliases.iter().filter_map(|former| former.token()) {
        let type_name = Some(token.to_owned());
        options.aliases.push(Alias::Spec(AliasSpec { type_name, ..AliasSpec::default() }));
    }
    Ok(())
}
