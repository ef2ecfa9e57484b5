//! One expression, or a message with some in it.

use std::sync::OnceLock;

use cel::{Context, ExecutionError, IdedExpr};
use purlin_config::yaml::{Document, Node};
use purlin_core::path::closing_brace;
use purlin_core::{Result, err, suggest};

use super::functions::{ENVIRONMENT, NAMESPACES};
use super::{cost, unknowns};

const TYPE_NAMES: [&str; 11] =
    ["bool", "bytes", "double", "int", "list", "map", "null_type", "optional_type", "string", "type", "uint"];

/// In bytes. The parser takes more than linear time on some texts.
const LONGEST: usize = 16 << 10;

pub struct Expression {
    pub source: String,
    /// The variables that it reads.
    pub reads: Vec<&'static str>,
    plain: IdedExpr,
    /// For values with unknowns among them.
    guarded: IdedExpr,
    /// Once it has cost too much, it is not run up to the limit again for each resource.
    overrun: OnceLock<ExecutionError>,
}

pub enum Answer {
    Known(bool),
    Unknown,
    Failed(ExecutionError),
}

pub struct Template(Vec<(String, Option<Expression>)>);

impl Expression {
    pub fn read(document: &Document, node: &Node, variables: &[&'static str]) -> Result<Self> {
        document.parsed(node, "a condition", |source| Self::compile(source, variables))
    }

    fn compile(source: &str, variables: &[&'static str]) -> Result<Self> {
        if source.len() > LONGEST {
            let error = err!("this expression is longer than {} KiB", LONGEST >> 10);
            return Err(error.hint("split the rule, or move its data to `configSchema`"));
        }
        let program = ENVIRONMENT.compile(source).map_err(|errors| {
            let first = errors
                .errors
                .first()
                .map(|error| format!("at line {}, column {} of it: {}", error.pos.0, error.pos.1, error.msg));
            err!("this is not valid CEL, {}", first.unwrap_or_default())
        })?;
        let references = program.references();
        let is_known =
            |name: &&str| [variables, &TYPE_NAMES, &NAMESPACES].iter().any(|names| names.contains(name));
        if let Some(name) = references.variables().into_iter().filter(|name| !is_known(name)).min() {
            let is_misplaced = super::variables::OF_RESOURCE.contains(&name);
            let hint =
                is_misplaced.then(|| "a rule about resources needs a `type`, which may be \"*\"".to_owned());
            return Err(err!("there is no variable `{name}` here")
                .maybe_hint(hint.or_else(|| suggest::near_or_all(name, variables.iter().copied()))));
        }
        let reads = variables.iter().copied().filter(|name| references.has_variable(name)).collect();
        let mut plain = program.expression().clone();
        let mut guarded = unknowns::guarded(&plain);
        cost::meter(&mut plain);
        cost::meter(&mut guarded);
        Ok(Self { source: source.to_owned(), reads, plain, guarded, overrun: OnceLock::new() })
    }

    fn evaluate(&self, context: &Context<'_, '_>, has_unknowns: bool) -> Result<cel::Value, ExecutionError> {
        self.overrun.get().cloned().map_or(Ok(()), Err)?;
        let result =
            cost::within_budget(|| context.resolve(if has_unknowns { &self.guarded } else { &self.plain }));
        result.inspect_err(|error| _ = cost::is_overrun(error).then(|| self.overrun.set(error.clone())))
    }

    pub fn ask(&self, context: &Context<'_, '_>, has_unknowns: bool) -> Answer {
        match unknowns::watching(|| self.evaluate(context, has_unknowns)) {
            (Err(error), _) if cost::is_overrun(&error) => Answer::Failed(error),
            (Ok(cel::Value::Bool(flag)), _) => Answer::Known(flag),
            (_, true) => Answer::Unknown,
            (Ok(other), _) => Answer::Failed(ExecutionError::UnexpectedType {
                got: other.type_of().to_string(),
                want: "bool".into(),
            }),
            (Err(error), _) => Answer::Failed(error),
        }
    }
}

impl Template {
    /// `${EXPRESSION}` stands for its value, and `$${` for `${`.
    pub fn read(document: &Document, node: &Node, variables: &[&'static str]) -> Result<Self> {
        let (mut rest, mut parts) = (document.text(node, "`message`")?, Vec::new());
        while let Some((before, after)) = rest.split_once("${") {
            if let Some(before) = before.strip_suffix('$') {
                parts.push((format!("{before}${{"), None));
                rest = after;
                continue;
            }
            let end = closing_brace(after)
                .ok_or_else(|| document.error(&node.range, "a `${` in this message is not closed"))?;
            let expression = Expression::compile(&after[..end], variables)
                .map_err(|error| error.at(document.site(&node.range)))?;
            parts.push((before.to_owned(), Some(expression)));
            rest = &after[end + 1..];
        }
        parts.push((rest.to_owned(), None));
        Ok(Self(parts))
    }

    pub fn reads(&self) -> impl Iterator<Item = &'static str> {
        let expressions = self.0.iter().flat_map(|(_, expression)| expression);
        expressions.flat_map(|expression| expression.reads.iter().copied())
    }

    /// An expression that cannot be evaluated is shown as a question mark.
    pub fn fill(&self, context: &Context<'_, '_>) -> String {
        let mut filled = String::new();
        for (text, expression) in &self.0 {
            filled += text;
            if let Some(expression) = expression {
                filled += &expression.evaluate(context, true).map_or("?".to_owned(), |value| spell(&value));
            }
        }
        filled
    }
}

fn spell(value: &cel::Value) -> String {
    match value {
        cel::Value::String(text) => text.to_string(),
        cel::Value::Int(number) => number.to_string(),
        cel::Value::UInt(number) => number.to_string(),
        cel::Value::Float(number) => number.to_string(),
        cel::Value::Bool(flag) => flag.to_string(),
        cel::Value::Null => "null".into(),
        cel::Value::List(items) => Vec::from_iter(items.iter().map(spell)).join(", "),
        other => format!("a {}", other.type_of()),
    }
}
