//! Runs a checked program. Each definition starts as soon as those that it needs have their values.

use std::borrow::Cow;
use std::collections::{HashMap, VecDeque};
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use purlin_core::path::Segment;
use purlin_core::program::{Certainty, Fault, MOST_UNDER_WAY, Monitor, Registered};
use purlin_core::value::MAX_DEPTH;
use purlin_core::{Context, Error, Events, Kind, Properties, PropertyPath, Result, Urn, Value, err, lock};
use purlin_monitor::unopened::refuse_placeholders;
use tokio::sync::OnceCell;

use crate::Parsed;
use crate::ast::{Body, Expr, ExprKind, Span};
use crate::budget::{self, Budget};
use crate::builtins::{Builtin, derive};
use crate::config::Scope;
use crate::options::{text, type_error};

pub type Evaluated<T> = Result<T, Fault>;

/// What differs between one run of a template and another.
pub struct Frame<'a> {
    pub scope: Scope,
    /// The stack or the component, which has the outputs and is the parent by default.
    pub owner: Urn,
    pub folder: &'a Path,
}

pub struct Evaluator<'a> {
    pub program: &'a Parsed,
    pub frame: Frame<'a>,
    pub monitor: &'a dyn Monitor,
    pub events: &'a Events,
    /// The value of each definition, by its position in the template.
    values: Vec<OnceLock<Value>>,
    budget: Budget,
    pub resources: Mutex<HashMap<Urn, Arc<Registered>>>,
    /// The references that `fn::stackReference` has read, by the name of their stack.
    pub stack_references: Mutex<HashMap<String, Arc<OnceCell<Value>>>>,
}

/// Returns the outputs of the stack or component, which must have been registered already.
pub async fn run(
    program: &Parsed,
    frame: Frame<'_>,
    monitor: &dyn Monitor,
    events: &Events,
) -> Evaluated<Properties> {
    let values = program.template.definitions.iter().map(|_| OnceLock::new()).collect();
    let evaluator = Evaluator {
        program,
        frame,
        monitor,
        events,
        values,
        budget: Budget::new(program.template.definitions.len()),
        resources: Mutex::default(),
        stack_references: Mutex::default(),
    };
    evaluator.define_all().await?;
    let mut outputs = Properties::new();
    for (name, expression) in &program.template.outputs {
        outputs.insert(name.clone(), evaluator.evaluate(expression).await?);
    }
    outputs.retain(|_, value| !value.is_null() || !value.dependencies.is_empty());
    monitor.register_outputs(evaluator.frame.owner, outputs.clone()).await.map(|()| outputs)
}

impl Evaluator<'_> {
    async fn define_all(&self) -> Evaluated<()> {
        let needs = &self.program.order.needs;
        let mut waiting_for: Vec<_> = needs.iter().map(Vec::len).collect();
        let mut users = vec![Vec::new(); needs.len()];
        for (user, needs) in needs.iter().enumerate() {
            for need in needs {
                users[*need].push(user);
            }
        }
        let mut ready: VecDeque<_> =
            (0..needs.len()).filter(|position| waiting_for[*position] == 0).collect();
        let mut running = FuturesUnordered::new();
        loop {
            let room = (MOST_UNDER_WAY - running.len()).min(ready.len());
            running.extend(ready.drain(..room).map(|position| self.define(position)));
            let Some(defined) = running.next().await else { return Ok(()) };
            for user in &users[defined?] {
                waiting_for[*user] -= 1;
                if waiting_for[*user] == 0 {
                    ready.push_back(*user);
                }
            }
        }
    }

    async fn define(&self, position: usize) -> Evaluated<usize> {
        let definition = &self.program.template.definitions[position];
        let value = match &definition.body {
            // A variable may name a stack's outputs even if some cannot be decrypted. Only using one fails.
            Body::Variable(Expr { kind: ExprKind::Access(path), span }) => {
                let named = async { Ok(self.budget.charge(self.access(path).await?)?) };
                named.await.map_err(|fault: Fault| fault.map(self.locate(span)))?
            }
            Body::Variable(expression) => self.evaluate(expression).await?,
            Body::Resource(resource) => self.register(definition, resource).await?,
        };
        if value.depth() > MAX_DEPTH {
            let error = err!("this is nested more than {MAX_DEPTH} levels deep");
            return Err(self.locate(&definition.span)(error).into());
        }
        self.values[position].get_or_init(|| value);
        Ok(position)
    }

    pub fn locate(&self, span: &Span) -> impl Fn(Error) -> Error {
        move |error| error.at(self.program.document.site(span))
    }

    pub fn evaluate<'e>(&'e self, expression: &'e Expr) -> BoxFuture<'e, Evaluated<Value>> {
        async move { self.value_of(expression).await.map_err(|fault| fault.map(self.locate(&expression.span))) }.boxed()
    }

    async fn value_of(&self, expression: &Expr) -> Evaluated<Value> {
        Ok(match &expression.kind {
            ExprKind::Invalid => return Err(Fault::Stopped),
            ExprKind::Literal(value) => value.clone(),
            ExprKind::Number(literal) => literal.value(),
            ExprKind::Access(path) => {
                let value = self.budget.charge(self.access(path).await?)?;
                refuse_placeholders(&value)?;
                value
            }
            ExprKind::Interpolation(parts) => {
                let values = self.evaluate_all(parts).await?;
                derive(&values, || self.interpolate(parts, &values))?
            }
            ExprKind::List(items) => self.evaluate_all(items).await?.into(),
            ExprKind::Object(fields) => {
                let (mut keys, mut values) = (Vec::new(), Vec::new());
                for (key, value) in fields {
                    keys.push(self.evaluate(key).await?);
                    values.push(self.evaluate(value).await?);
                }
                if keys.iter().any(Value::is_unknown) {
                    return Ok(derive(&[keys, values].concat(), || Ok(Value::unknown()))?);
                }
                let names = || keys.iter().map(text).collect::<Result<Vec<_>>>();
                derive(&keys, || Ok(names()?.into_iter().zip(values).collect::<Properties>().into()))?
            }
            ExprKind::Builtin(Builtin::StackReference, arguments) => {
                let arguments = self.evaluate_all(arguments).await?;
                let reference = self.stack_reference(text(&arguments[0])?).await?;
                let name = arguments[1].scalar_text().unwrap_or_default();
                let output = self.follow(&reference, &["outputs".to_owned(), name].map(Segment::Key)).await?;
                refuse_placeholders(&output)?;
                derive(&arguments, || Ok(output))?
            }
            ExprKind::Builtin(builtin, arguments) => {
                let result = builtin.apply(self.evaluate_all(arguments).await?, self.frame.folder);
                let result = result.and_then(|result| self.budget.charge(result));
                let result = result.with_context(|| builtin.label())?;
                self.events.learn_secrets([&result]);
                result
            }
            ExprKind::Invoke(invoke) => self.invoke(invoke).await?,
        })
    }

    async fn evaluate_all(&self, expressions: &[Expr]) -> Evaluated<Vec<Value>> {
        let mut values = Vec::new();
        for expression in expressions {
            values.push(self.evaluate(expression).await?);
        }
        Ok(values)
    }

    fn interpolate(&self, parts: &[Expr], values: &[Value]) -> Result<Value> {
        let mut bytes = Vec::new();
        for (part, value) in parts.iter().zip(values) {
            match (&value.kind, value.scalar_text()) {
                (_, Some(text)) => bytes.extend_from_slice(text.as_bytes()),
                (Kind::Bytes(raw), _) => bytes.extend(raw),
                // Pulumi writes `<nil>`, so that an output which has gone can rename, and thus replace, a resource.
                (Kind::Null, _) => {
                    let error = Error::new("this has no value, and so cannot be put into text").hint(
                        "check its name; to keep the text that Pulumi makes of it, write `<nil>` in its place",
                    );
                    return Err(self.locate(&part.span)(error));
                }
                (other, _) => return Err(self.locate(&part.span)(not_text(other.describe()))),
            }
            budget::check_size(bytes.len())?;
        }
        Ok(Value::from_bytes(bytes))
    }

    async fn access(&self, path: &PropertyPath) -> Evaluated<Value> {
        let name = path.first_key().unwrap_or_default();
        let defined = self.program.order.by_name.get(name).and_then(|position| self.values[*position].get());
        let root = defined.or(self.frame.scope.get(name)).ok_or_else(|| err!("`{name}` has no value"))?;
        self.follow(root, &path.0[1..]).await
    }

    /// Whatever is reached through a secret is secret, and depends on all that was passed on the way.
    async fn follow(&self, root: &Value, path: &[Segment]) -> Evaluated<Value> {
        let (mut secret, mut dependencies, mut is_forecast) = (false, Vec::new(), false);
        let mut current = Cow::Borrowed(root);
        for segment in path {
            secret |= current.secret;
            dependencies.extend(current.dependencies.iter().cloned());
            // Only the end of the path is copied, or each use of a part would cost as much as the whole.
            if let Cow::Borrowed(whole) = current
                && let Some(part) = part_of(whole, segment)
            {
                current = Cow::Borrowed(part);
                continue;
            }
            if current.as_str().is_some() {
                refuse_placeholders(&current)?;
            }
            let missing = if is_forecast { Value::unknown() } else { Value::default() };
            current = Cow::Owned(match (&current.kind, segment) {
                (Kind::Object(fields), Segment::Key(key)) => fields.get(key).cloned().unwrap_or(missing),
                (Kind::Array(items), Segment::Index(index)) if *index < items.len() || is_forecast => {
                    items.get(*index).cloned().unwrap_or(missing)
                }
                (Kind::Array(items), Segment::Index(index)) => {
                    let error = err!("the index {index} is out of range for a list of {}", items.len());
                    return Err(error.into());
                }
                (Kind::Reference(reference), Segment::Key(key)) => {
                    let resource = self.resource(&reference.urn).await?;
                    dependencies.push(reference.urn.clone());
                    is_forecast =
                        resource.certainty != Certainty::Actual || self.is_other_shared_stack(&resource);
                    output_of(&resource, key)
                }
                (Kind::Unknown, _) => Value::unknown(),
                // An optional output that is absent has nothing in it.
                (Kind::Null, _) if !dependencies.is_empty() => missing,
                (_, Segment::Index(_)) => return Err(type_error(&current, "a list").into()),
                _ => return Err(type_error(&current, "an object").into()),
            });
        }
        let mut value = current.into_owned().secret_if(secret);
        value.dependencies.extend(dependencies);
        value.dependencies.dedup();
        Ok(value)
    }

    /// Whether a shared stack refers to another project's shared stack. Outputs that are missing there count as unknown.
    fn is_other_shared_stack(&self, resource: &Registered) -> bool {
        if resource.urn.type_name() != "pulumi:pulumi:StackReference" {
            return false;
        }
        let (context, name) = (self.monitor.context(), resource.outputs.get("name").and_then(Value::as_str));
        context.is_shared_stack && name.and_then(|name| name.rsplit('/').next()) == Some(&context.stack.name)
    }

    /// A provider's output may refer to a resource that this program did not register itself.
    async fn resource(&self, urn: &Urn) -> Evaluated<Arc<Registered>> {
        let known = lock(&self.resources).get(urn).cloned();
        match known {
            Some(resource) => Ok(resource),
            None => self.describe(urn).await.map(Arc::new),
        }
    }
}

fn part_of<'v>(whole: &'v Value, segment: &Segment) -> Option<&'v Value> {
    match segment {
        Segment::Key(key) => whole.as_object()?.get(key),
        Segment::Index(index) => whole.as_array()?.get(*index),
        Segment::Wildcard => None,
    }
}

fn output_of(resource: &Registered, key: &str) -> Value {
    let found = match key {
        "urn" => Some(resource.urn.as_str().into()),
        "id" => resource.id.as_deref().map(|id| purlin_core::signed::read_string(id.to_owned())),
        _ => resource.outputs.get(key).cloned(),
    };
    found.unwrap_or_else(|| {
        if resource.certainty == Certainty::Actual { Value::default() } else { Value::unknown() }
    })
}

pub fn not_text(what: &str) -> Error {
    err!("{what} cannot be put into text").hint("name one of its properties, or use fn::join or fn::toJSON")
}
