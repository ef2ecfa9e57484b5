//! Evaluates the expressions of one environment, each once, in the order that references ask for them.

use std::collections::HashMap;
use std::sync::Arc;

use purlin_core::path::Segment;
use purlin_core::stack::ORGANIZATION;
use purlin_core::{Context, Error, Result, Site, err};

use super::builtins::{Builtin, printable};
use super::expression::{Access, Expr, Form, Piece};
use super::merge;
use super::pass::Pass;
use crate::reader::Loaded;
use crate::value::{Entries, check_weight};
use crate::{Reference, Value};

/// The most expressions that may wait for one another, across all environments.
const MAX_NESTING: usize = 400;
/// What a stack's own definition is called, as in ESC.
const ANONYMOUS: &str = "<yaml>";

pub struct Scope<'s, 'r, 'e> {
    pub pass: &'s mut Pass<'r, 'e>,
    loaded: &'s Loaded,
    /// By the name that each is imported under.
    pub imports: Entries,
    /// The imports, merged.
    pub base: Option<Value>,
    progress: HashMap<*const Expr, Progress>,
    /// The references that are being followed.
    trail: Vec<&'s Access>,
}

enum Progress {
    /// With the length of the trail at that time.
    Begun(usize),
    Done(Value),
}

impl<'s, 'r, 'e> Scope<'s, 'r, 'e> {
    pub fn new(pass: &'s mut Pass<'r, 'e>, loaded: &'s Loaded) -> Self {
        let (imports, progress, trail) = Default::default();
        Self { pass, loaded, imports, base: None, progress, trail }
    }

    /// `base` is what the imports have in the expression's place. A mistake is noted, and gives an unknown.
    pub fn value(&mut self, expr: &'s Expr, base: Option<&Value>) -> Value {
        let site = self.loaded.definition.site(&expr.range);
        match self.progress.get(&std::ptr::from_ref(expr)) {
            Some(Progress::Done(value)) => return value.clone(),
            Some(&Progress::Begun(start)) => return self.cycle(start, site),
            None if self.pass.nesting >= MAX_NESTING => {
                let error = err!("references lead on for more than {MAX_NESTING} steps");
                return self.pass.fail(error, &site);
            }
            None => {}
        }
        self.progress.insert(expr, Progress::Begun(self.trail.len()));
        self.pass.nesting += 1;
        let value = self.merged(expr, base, &site).and_then(|value| value.check_size().map(|()| value));
        let value = value.unwrap_or_else(|error| self.pass.fail(error, &site));
        self.pass.nesting -= 1;
        self.progress.insert(expr, Progress::Done(value.clone()));
        value
    }

    fn cycle(&mut self, start: usize, site: Site) -> Value {
        let last = self.trail.last();
        let steps =
            Vec::from_iter(last.into_iter().chain(&self.trail[start..]).map(|step| step.path.to_string()));
        let site = last.map_or(site, |last| self.loaded.definition.site(&last.range));
        let error = err!("cyclic reference: {}", steps.join(" -> "));
        self.pass.fail(error.hint("an import's own value is at ${imports[\"NAME\"].PATH}"), &site)
    }

    fn merged(&mut self, expr: &'s Expr, base: Option<&Value>, site: &Site) -> Result<Value> {
        if let Some(base) = base.filter(|base| base.is_final) {
            self.pass.warnings.push(merge::cannot_override(Some(site.clone()), base));
            return Ok(base.clone());
        }
        let mut value = self.unmerged(expr, base, site)?;
        (value.origin, value.overridden) = (Some(site.clone()), Arc::default());
        Ok(match (base, &expr.form) {
            (None, _) => value,
            (Some(base), Form::Map(_)) => merge::complete(value, base),
            (Some(base), _) => merge::over(value, base, &mut self.pass.warnings),
        })
    }

    fn unmerged(&mut self, expr: &'s Expr, base: Option<&Value>, site: &Site) -> Result<Value> {
        match &expr.form {
            Form::Literal(value) => Ok(value.clone()),
            Form::Reference(access) => Ok(self.follow(access)),
            Form::Template(pieces) => self.interpolate(pieces).and_then(|text| self.pass.afford(text)),
            Form::List(items) => Ok(Vec::from_iter(items.iter().map(|item| self.value(item, None))).into()),
            Form::Map(entries) => {
                let entry = |(key, item): (&String, _)| {
                    (key.clone(), self.value(item, base.and_then(|base| base.under(key)).as_ref()))
                };
                Ok(Entries::from_iter(entries.iter().map(entry)).into())
            }
            Form::Plaintext(text) => Ok(self.pass.secret(text)),
            Form::Ciphertext(ciphertext) => self.pass.decrypt(self.loaded, ciphertext),
            Form::Call(builtin, argument) => {
                let argument = self.value(argument, None);
                let result = self.call(*builtin, &argument).with_context(|| builtin.name())?;
                Ok(self.pass.afford(result)?.written_at(site))
            }
            Form::Open(source, inputs) => {
                let inputs = self.value(inputs, None);
                Ok(self.pass.open(*source, &inputs).context(source)?.written_at(site))
            }
        }
    }

    fn call(&mut self, builtin: Builtin, argument: &Value) -> Result<Value> {
        let result = builtin.apply(argument)?;
        if let (Builtin::Validate, Some(schema)) = (builtin, argument.get("schema")) {
            self.pass.validate(schema, &result)?;
        }
        Ok(result)
    }

    fn interpolate(&mut self, pieces: &'s [Piece]) -> Result<Value> {
        let (mut text, mut is_known, mut secret) = (String::new(), true, false);
        for piece in pieces {
            match piece {
                Piece::Text(literal) => text.push_str(literal),
                Piece::Reference(access) => {
                    let value = self.follow(access);
                    let part = printable(&value)?.map(|value| value.to_text(true));
                    is_known &= part.is_some();
                    secret |= value.contains_secret();
                    text.extend(part);
                }
            }
            check_weight(text.len())?;
        }
        Ok(if is_known { text.as_str().into() } else { Value::unknown_text() }.secret_if(secret))
    }

    fn follow(&mut self, access: &'s Access) -> Value {
        let site = self.loaded.definition.site(&access.range);
        self.trail.push(access);
        let found = self.find(&access.path.0, &site);
        self.trail.pop();
        let value = found.unwrap_or_else(|error| self.pass.fail(error, &site));
        // Only its plaintext can tell whether a secret object has that key.
        self.pass.is_undecided |= value.secret && value.may_have_more();
        value
    }

    fn find(&mut self, path: &[Segment], site: &Site) -> Result<Value> {
        match path {
            [Segment::Key(first), ..] if first == "imports" => {
                Value::from(self.imports.clone()).lookup_from(path, 1)
            }
            [Segment::Key(first), ..] if first == "context" => self.context().lookup_from(path, 1),
            [Segment::Key(first), rest @ ..] if first == "environments" => {
                let [Segment::Key(project), Segment::Key(name), ..] = rest else {
                    return Err(Error::new("this names no environment")
                        .hint("write ${environments.PROJECT.NAME.PATH}"));
                };
                let reference = Reference::parse(&format!("{project}/{name}"))?;
                self.pass.values_of(&reference, site).lookup_from(path, 3)
            }
            _ => self.find_among_values(path),
        }
    }

    /// Evaluates no more than the path leads to, so that a value can refer to its neighbour in the same object.
    fn find_among_values(&mut self, path: &[Segment]) -> Result<Value> {
        let (mut expr, mut base) = (&self.loaded.definition.values, self.base.clone());
        for (step, segment) in path.iter().enumerate() {
            match (&expr.form, segment) {
                _ if base.as_ref().is_some_and(|base| base.is_final) => {}
                (Form::List(items), Segment::Index(index)) if *index < items.len() => {
                    (expr, base) = (&items[*index], None);
                    continue;
                }
                (Form::Map(entries), Segment::Key(key)) if let Some(item) = entries.get(key) => {
                    (expr, base) = (item, base.and_then(|base| base.under(key)));
                    continue;
                }
                (Form::Map(_), Segment::Key(key))
                    if let Some(found) = base.as_ref().and_then(|base| base.under(key)) =>
                {
                    return found.lookup_from(path, step + 1);
                }
                // The path leads nowhere. The keys alone are enough to explain that, so no value is evaluated.
                (Form::Map(entries), _) => {
                    let outline =
                        Entries::from_iter(entries.keys().map(|key| (key.clone(), Value::default())));
                    return base.iter().fold(outline.into(), merge::complete).lookup_from(path, step);
                }
                (Form::List(items), _) => {
                    return Value::from(vec![Value::default(); items.len()]).lookup_from(path, step);
                }
                _ => {}
            }
            return self.value(expr, base.as_ref()).lookup_from(path, step);
        }
        Ok(self.value(expr, base.as_ref()))
    }

    fn context(&self) -> Value {
        let named = |key, name: &str| Value::object([(key, name.into())]);
        let name = |loaded: Option<&Loaded>| {
            named("name", &loaded.and_then(Loaded::name).map_or(ANONYMOUS.into(), ToString::to_string))
        };
        let user = named("login", &self.pass.reader.environments.user);
        Value::object([
            ("currentEnvironment", name(Some(self.loaded))),
            ("rootEnvironment", name(self.pass.outermost_named())),
            ("pulumi", Value::object([("user", user), ("organization", named("login", ORGANIZATION))])),
        ])
    }
}
