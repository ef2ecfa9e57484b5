//! Checks a program against its providers' schemas, and resolves its tokens.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;

use purlin_config::yaml::Document;
use purlin_core::defaults::Defaults;
use purlin_core::diagnostic::MOST_REPORTED;
use purlin_core::path::Segment;
use purlin_core::provider::PluginSpec;
use purlin_core::schema::{Schema, short_token};
use purlin_core::{Diagnostic, Error, Events, PropertyPath, Result, Value, err, suggest};

use crate::Parsed;
use crate::ast::{Body, Expr, ExprKind, Invoke, Resource, Span, Token};
use crate::builtins::Builtin;
use crate::config::{PULUMI, Scope};
use crate::convert;
use crate::numbers::{self, LiteralAt, NumberLiteral};
use crate::options;
use crate::packages::Schemas;
use crate::types::{ObjectType, ResourceType, Type};

const MOST_SEARCHES: usize = 20;

pub fn check(
    program: &mut Parsed,
    scope: &Scope,
    schemas: &Schemas,
    defaults: &Defaults,
    folder: &Path,
    events: &Events,
    problems: &mut Vec<Error>,
) {
    let Parsed { document, template, order } = program;
    let mut names: HashMap<String, Type> =
        scope.iter().map(|(name, value)| (name.clone(), Type::of(value))).collect();
    let fields = scope.get(PULUMI).and_then(Value::as_object).into_iter().flatten();
    let fields = fields.map(|(key, _)| (key.clone(), Type::String));
    let pulumi = ObjectType { name: "`pulumi`".into(), fields: fields.collect(), ..ObjectType::default() };
    names.insert(PULUMI.into(), pulumi.into());
    names.extend(order.by_name.keys().map(|name| (name.clone(), Type::Any)));
    let mut checker = Checker {
        document,
        schemas,
        defaults,
        folder,
        events,
        names,
        resource_types: HashMap::new(),
        literals_of: HashMap::new(),
        literals: Vec::new(),
        is_in_inputs: false,
        problems,
    };
    for position in &order.sequence {
        let definition = &mut template.definitions[*position];
        let found = match &mut definition.body {
            Body::Variable(value) => {
                let literals = numbers::literals_in(value, &checker.literals_of);
                checker.literals_of.insert(definition.name.clone(), literals);
                checker.infer(value)
            }
            Body::Resource(resource) => checker.resource(resource, &definition.span),
        };
        if order.by_name.get(&definition.name) == Some(position) {
            checker.names.insert(definition.name.clone(), found);
        }
    }
    for (_, value) in &mut template.outputs {
        checker.infer(value);
    }
    let warnings = checker.literals.iter().filter_map(|literal| literal.warning(document));
    for warning in warnings.take(MOST_REPORTED) {
        events.say(warning);
    }
}

struct Checker<'a> {
    document: &'a Document,
    schemas: &'a Schemas,
    defaults: &'a Defaults,
    folder: &'a Path,
    events: &'a Events,
    names: HashMap<String, Type>,
    resource_types: HashMap<(PluginSpec, String), Arc<ResourceType>>,
    /// The number literals in each variable, by its name.
    literals_of: HashMap<String, Vec<LiteralAt>>,
    literals: Vec<Arc<NumberLiteral>>,
    /// There, text is converted to the number or boolean that a schema wants.
    is_in_inputs: bool,
    problems: &'a mut Vec<Error>,
}

impl Checker<'_> {
    fn report(&mut self, span: &Span, error: Error) -> Type {
        self.problems.push(error.at(self.document.site(span)));
        Type::Any
    }

    fn resource(&mut self, resource: &mut Resource, span: &Span) -> Type {
        resource.resolved = self.resource_type(&resource.token).unwrap_or_else(|error| {
            self.report(&resource.token.span, error);
            None
        });
        let (mut inputs, mut outputs) = (Type::Map(Arc::default()), Type::Any);
        if let Some(resolved) = &resource.resolved {
            resource.token.text = resolved.token.clone();
            inputs = if resource.get_id.is_some() { &resolved.state } else { &resolved.inputs }.clone();
            outputs = resolved.outputs.clone();
            if let (Type::Object(object), Some(defaults)) = (&mut inputs, self.defaults.of(&resolved.token)) {
                Arc::make_mut(object).required.retain(|name| !defaults.contains_key(name));
            }
        }
        self.expect_inputs(&mut resource.properties, &inputs, "`properties`", span);
        if let Some(id) = &mut resource.get_id {
            self.expect(id, &Type::String, "`id`");
        }
        self.options(&mut resource.options);
        self.warn_of_misspelt_properties(&resource.options, &outputs);
        Type::Resource(Arc::new(outputs))
    }

    fn resource_type(&mut self, token: &Token) -> Result<Option<Arc<ResourceType>>> {
        let key = (token.plugin_spec(), token.text.clone());
        let Some(schema) = self.schemas.get(&key.0) else { return Ok(None) };
        if !self.resource_types.contains_key(&key) {
            let (full, spec) = match &schema.provider {
                Some(provider) if token.is_provider() => (token.text.clone(), provider.clone()),
                None if token.is_provider() => return Ok(None),
                _ => schema.resource(&token.text)?,
            };
            self.resource_types.insert(key.clone(), Arc::new(ResourceType::new(schema, &full, spec)));
        }
        Ok(self.resource_types.get(&key).cloned())
    }

    fn options(&mut self, given: &mut [(&'static str, Expr)]) {
        for (name, value) in given {
            self.expect(value, &options::type_of(name), &format!("`{name}`"));
            let parts: Vec<&Expr> = match &value.kind {
                ExprKind::List(items) => items.iter().collect(),
                ExprKind::Object(fields) => fields.iter().map(|(_, value)| value).collect(),
                _ => Vec::new(),
            };
            for part in parts {
                if let Some(Err(error)) = part.literal_text().map(|text| options::check_text(name, text)) {
                    self.report(&part.span, error);
                }
            }
        }
    }

    /// This is only a warning, since a provider may have properties that its schema leaves out.
    fn warn_of_misspelt_properties(&self, given: &[(&'static str, Expr)], properties: &Type) {
        let Type::Object(object) = properties else { return };
        for (_, value) in given.iter().filter(|(option, _)| options::NAMING_PROPERTIES.contains(option)) {
            value.walk(&mut |item| {
                let path = item.literal_text().map(PropertyPath::parse_leniently).unwrap_or_default();
                if let Some(name) = path.first_key().filter(|name| !object.fields.contains_key(*name))
                    && let Some(hint) = suggest::did_you_mean(name, object.field_names())
                {
                    let warning = Diagnostic::warning(format!("{} has no property `{name}`", object.name));
                    self.events.say(warning.at(self.document.site(&item.span)).hint(hint));
                }
            });
        }
    }

    /// What is missing from a resource's or function's inputs is reported at `owner`.
    fn expect_inputs(&mut self, given: &mut Option<Expr>, wanted: &Type, what: &str, owner: &Span) {
        let was_in_inputs = std::mem::replace(&mut self.is_in_inputs, true);
        match (given, wanted.expanded()) {
            (Some(Expr { kind: ExprKind::Object(fields), .. }), Type::Object(object)) => {
                self.expect_fields(fields, &object, owner)
            }
            (None, Type::Object(object)) => self.expect_fields(&mut [], &object, owner),
            (Some(given), wanted) => self.expect(given, &wanted, what),
            (None, _) => {}
        }
        self.is_in_inputs = was_in_inputs;
    }

    /// Goes into literal lists and objects, so that a mistake is reported at the very item.
    fn expect(&mut self, given: &mut Expr, wanted: &Type, what: &str) {
        let wanted = wanted.expanded();
        let wanted = only_choice(&wanted, given).unwrap_or(wanted);
        match (&mut given.kind, wanted) {
            (ExprKind::Number(literal), Type::String) => {
                given.kind = ExprKind::Literal(literal.text.as_str().into())
            }
            (ExprKind::List(items), Type::List(item)) => {
                for given in items {
                    self.expect(given, &item, &format!("an item of {what}"));
                }
            }
            (ExprKind::Object(fields), Type::Object(object)) => {
                self.expect_fields(fields, &object, &given.span)
            }
            (ExprKind::Object(fields), Type::Map(item)) => {
                for (key, value) in fields {
                    self.expect(key, &Type::String, "a key");
                    self.expect(value, &item, &format!("a value of {what}"));
                }
            }
            (ExprKind::Builtin(Builtin::Secret | Builtin::Unsecret, inner), wanted) => {
                self.expect(&mut inner[0], &wanted, what)
            }
            (ExprKind::Literal(value), Type::Enum(_, cases))
                if !value.is_null()
                    && !cases.iter().any(|case| case.scalar_text() == value.scalar_text()) =>
            {
                let names: Vec<_> = cases.iter().filter_map(|case| case.scalar_text()).collect();
                let written = value.scalar_text().unwrap_or_default();
                let hint = suggest::near_or_all(&written, names.iter().map(String::as_str));
                let error = err!("this is not one of the values that {what} allows");
                self.report(&given.span, error.maybe_hint(hint));
            }
            (_, wanted) => {
                let found = self.infer_for(given, &wanted);
                let may_convert = self.is_in_inputs
                    && matches!((found.expanded(), &wanted), (Type::String, Type::Number | Type::Bool))
                    && given.literal_text().is_none_or(|text| convert::from_text(text, &wanted).is_ok());
                if !found.is_assignable_to(&wanted) && !may_convert {
                    let hint = matches!((&found, &wanted), (Type::String, Type::Resource(_)))
                        .then(|| "refer to a resource as ${name}".into());
                    let error = err!("{what} must be {}, not {}", wanted.describe(), found.describe());
                    self.report(&given.span, error.maybe_hint(hint));
                }
            }
        }
    }

    fn expect_fields(&mut self, fields: &mut [(Expr, Expr)], object: &ObjectType, owner: &Span) {
        let mut accounted_for = Vec::new();
        let mut has_computed_keys = false;
        for (key, value) in fields.iter_mut() {
            let Some(name) = key.literal_text().map(str::to_owned) else {
                has_computed_keys = true;
                self.expect(key, &Type::String, "a key");
                self.infer(value);
                continue;
            };
            match object.fields.get(&name) {
                Some(wanted) => self.expect(value, wanted, &format!("`{name}`")),
                None => {
                    // A required property that was only misspelt is one mistake, not two.
                    let meant = suggest::nearest(&name, object.field_names());
                    accounted_for.extend(meant.into_iter().map(str::to_owned));
                    self.report(&key.span, no_such_field(object, &name));
                    self.infer(value);
                }
            }
            accounted_for.push(name);
        }
        for name in object.required.iter().filter(|name| !has_computed_keys && !accounted_for.contains(name))
        {
            self.report(owner, err!("{} is missing the required property `{name}`", object.name));
        }
    }

    fn infer_for(&mut self, expression: &mut Expr, wanted: &Type) -> Type {
        for (path, literal) in numbers::literals_in(expression, &self.literals_of) {
            literal.note_use(&path, wanted);
        }
        self.infer(expression)
    }

    fn infer(&mut self, expression: &mut Expr) -> Type {
        match &mut expression.kind {
            ExprKind::Invalid => Type::Any,
            ExprKind::Literal(value) => Type::of(value),
            ExprKind::Number(literal) => {
                self.literals.push(literal.clone());
                Type::Number
            }
            ExprKind::Access(path) => {
                self.access(path).unwrap_or_else(|error| self.report(&expression.span, error))
            }
            ExprKind::Interpolation(parts) => {
                for part in parts {
                    let found = self.infer_for(part, &Type::String);
                    if !found.is_assignable_to(&Type::String) || matches!(found, Type::Resource(_)) {
                        self.report(&part.span, crate::evaluate::not_text(&found.describe()));
                    }
                }
                Type::String
            }
            ExprKind::List(items) => {
                for item in items {
                    self.infer(item);
                }
                Type::list(Type::Any)
            }
            ExprKind::Object(fields) => {
                let mut typed = Vec::new();
                for (key, value) in fields {
                    self.expect(key, &Type::String, "a key");
                    let found = self.infer(value);
                    typed.push(key.literal_text().map(|name| (name.to_owned(), found)));
                }
                let fields: Option<BTreeMap<_, _>> = typed.into_iter().collect();
                fields.map_or(Type::Map(Arc::default()), Type::of_literal_object)
            }
            ExprKind::Builtin(Builtin::Secret | Builtin::Unsecret, inner) => self.infer(&mut inner[0]),
            ExprKind::Builtin(builtin, arguments) => {
                let ((parameters, result), problems_before) = (builtin.signature(), self.problems.len());
                let what = format!("the argument of `fn::{}`", builtin.name());
                if *builtin == Builtin::ToJson {
                    let literals = numbers::literals_in(&arguments[0], &self.literals_of);
                    literals.iter().for_each(|(_, literal)| literal.note_use_in_json());
                }
                for (argument, wanted) in arguments.iter_mut().zip(&parameters) {
                    self.expect(argument, wanted, &what);
                }
                // A call with constant arguments can fail now, along with all the other mistakes.
                let constants: Option<Vec<_>> = arguments.iter().map(Expr::constant).collect();
                if let Some(constants) = constants
                    && *builtin != Builtin::StackReference
                    && self.problems.len() == problems_before
                    && let Err(error) = builtin.apply(constants, self.folder)
                {
                    self.report(&expression.span, error.context(builtin.label()));
                }
                result
            }
            ExprKind::Invoke(invoke) => self.invoke(invoke),
        }
    }

    fn access(&self, path: &PropertyPath) -> Result<Type> {
        let name = path.first_key().unwrap_or_default();
        let root = self.names.get(name).ok_or_else(|| {
            // A suggestion takes a search through all names, so only the first mistakes get one.
            let names = self.names.keys().map(String::as_str);
            let hint =
                if self.problems.len() < MOST_SEARCHES { suggest::did_you_mean(name, names) } else { None };
            let hint =
                hint.unwrap_or_else(|| "define it, or write `$${` if this is meant as plain text".into());
            err!("there is no resource, variable or config value named `{name}`").hint(hint)
        })?;
        path.0[1..].iter().try_fold(root.clone(), |found, segment| step_into(&found, segment))
    }

    fn invoke(&mut self, invoke: &mut Invoke) -> Type {
        let (mut inputs, mut result) = (Type::Map(Arc::default()), Type::Any);
        if let Some(schema) = self.schemas.get(&invoke.token.plugin_spec()) {
            match function_types(schema, invoke) {
                Ok(types) => (inputs, result) = types,
                Err(error) => drop(self.report(&invoke.token.span, error)),
            }
        }
        self.expect_inputs(&mut invoke.arguments, &inputs, "`arguments`", &invoke.token.span);
        invoke.argument_type = inputs;
        self.options(&mut invoke.options);
        match &invoke.returns {
            Some((name, span)) => step_into(&result, &Segment::Key(name.clone()))
                .unwrap_or_else(|error| self.report(span, error)),
            None => result,
        }
    }
}

/// The one member of a union that a literal list or object could be.
fn only_choice(wanted: &Type, given: &Expr) -> Option<Type> {
    let (choices, outline) = match (wanted, &given.kind) {
        (Type::Union(choices), ExprKind::List(_)) => (choices, Type::list(Type::Any)),
        (Type::Union(choices), ExprKind::Object(_)) => (choices, Type::Map(Arc::default())),
        _ => return None,
    };
    let mut possible = choices.iter().filter(|choice| outline.is_assignable_to(choice));
    let (Some(only), None) = (possible.next(), possible.next()) else { return None };
    Some(only.expanded())
}

/// The types of a function's arguments and result. Also completes `invoke` from the schema.
fn function_types(schema: &Arc<Schema>, invoke: &mut Invoke) -> Result<(Type, Type)> {
    let (full, spec) = schema.function(&invoke.token.text)?;
    let name = short_token(&full);
    invoke.token.text = full;
    let inputs = spec.inputs.clone().unwrap_or_default();
    let inputs =
        ObjectType::declared(schema, &name, &inputs.properties.unwrap_or_default(), &inputs.required);
    let result = match spec.outputs.as_ref().map(|outputs| (outputs, &outputs.properties)) {
        Some((_, Some(fields))) => {
            ObjectType::declared(schema, &format!("the result of {name}"), fields, &[]).into()
        }
        Some((outputs, None)) => Type::declared(schema, outputs).expanded(),
        None => Type::Any,
    };
    let is_open_object = spec.outputs.as_ref().is_some_and(|outputs| outputs.additional_properties.is_none())
        && matches!(result, Type::Map(_));
    invoke.returns_bare_value = !matches!(result, Type::Object(_) | Type::Any) && !is_open_object;
    Ok((inputs.into(), result))
}

fn step_into(container: &Type, segment: &Segment) -> Result<Type> {
    match (container.expanded(), segment) {
        (_, Segment::Wildcard) => Err(Error::new("`*` cannot be used in a reference")),
        (Type::Any | Type::Union(_), _) => Ok(Type::Any),
        (Type::Resource(outputs), Segment::Key(_)) => step_into(&outputs, segment),
        (Type::Object(object), Segment::Key(key)) => {
            object.fields.get(key).cloned().ok_or_else(|| no_such_field(&object, key))
        }
        (Type::Map(item), Segment::Key(_)) | (Type::List(item), Segment::Index(_)) => Ok(Type::clone(&item)),
        (other, _) => Err(err!("{} has no `{}`", other.describe(), PropertyPath(vec![segment.clone()]))),
    }
}

fn no_such_field(object: &ObjectType, name: &str) -> Error {
    let origin = object.origin.as_ref().map(|origin| format!(" in {origin}")).unwrap_or_default();
    err!("{} has no property `{name}`{origin}", object.name)
        .maybe_hint(suggest::near_or_all(name, object.field_names()))
}
