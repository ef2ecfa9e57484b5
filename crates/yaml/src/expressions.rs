//! Reads expressions: literals, `${...}` and `fn::` calls.

use purlin_config::interpolation::{self, Piece};
use purlin_config::yaml::{Content, Entry, Node, Scalar};
use purlin_core::program::PluginChoice;
use purlin_core::{Error, PropertyPath, Value, err, suggest};

use crate::ast::{Expr, ExprKind, Invoke, Span, Token};
use crate::builtins::{BUILTINS, Builtin};
use crate::numbers::NumberLiteral;
use crate::options::INVOKE_OPTIONS;
use crate::parse::{Parser, is_token};
use crate::types::Type;

impl Parser<'_> {
    pub fn expression(&mut self, node: &Node) -> Expr {
        let kind = match (&node.content, node.scalar()) {
            (_, Some(Scalar::Null)) => ExprKind::Literal(Value::default()),
            (_, Some(Scalar::Bool(flag))) => ExprKind::Literal(flag.into()),
            (Content::Scalar { text, .. }, Some(Scalar::Number(number))) if *text != number.to_string() => {
                ExprKind::Number(NumberLiteral::new(number, text, &node.range))
            }
            (_, Some(Scalar::Number(number))) => ExprKind::Literal(number.into()),
            (Content::Scalar { text, .. }, _) => return self.interpolation(text, &node.range),
            (Content::List(items), _) => {
                ExprKind::List(items.iter().map(|item| self.expression(item)).collect())
            }
            (Content::Map(entries), _) => match entries.iter().find(|entry| function_name(entry).is_some()) {
                Some(call) if entries.len() == 1 => self.call(call).unwrap_or(ExprKind::Invalid),
                Some(call) if !is_cloudformation(call) => {
                    let error = err!("`{}` must be the only key of its mapping", call.key);
                    self.report(&call.key_range, error.hint("indent its arguments under it"));
                    ExprKind::Invalid
                }
                _ => self.object(entries),
            },
        };
        Expr::new(kind, &node.range)
    }

    fn object(&mut self, entries: &[Entry]) -> ExprKind {
        let field =
            |entry: &Entry| (self.interpolation(&entry.key, &entry.key_range), self.expression(&entry.value));
        ExprKind::Object(entries.iter().map(field).collect())
    }

    fn interpolation(&mut self, text: &str, span: &Span) -> Expr {
        let Some(pieces) = self.ok_or_report(interpolation::split(self.document, text, span)) else {
            return Expr::new(ExprKind::Invalid, span);
        };
        let parts = Vec::from_iter(pieces.into_iter().map(|piece| match piece {
            Piece::Text(text) => Expr::new(ExprKind::Literal(text.into()), span),
            Piece::Reference(path, span) => {
                let parsed = PropertyPath::parse(path).map_err(|error| error.at(self.document.site(&span)));
                Expr::new(self.ok_or_report(parsed).map_or(ExprKind::Invalid, ExprKind::Access), &span)
            }
        }));
        match <[Expr; 1]>::try_from(parts) {
            Ok([only]) => only,
            Err(parts) => Expr::new(ExprKind::Interpolation(parts), span),
        }
    }

    fn call(&mut self, call: &Entry) -> Option<ExprKind> {
        let name = function_name(call)?;
        if name.eq_ignore_ascii_case("invoke") {
            return self.invoke(&call.value);
        }
        if let Some((name, builtin)) = BUILTINS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)) {
            return self.builtin(name, *builtin, &call.value);
        }
        if is_cloudformation(call) {
            return Some(self.object(std::slice::from_ref(call)));
        }
        if is_token(name) {
            let span = call.key_range.clone();
            let token = Token { text: name.to_owned(), span, plugin: PluginChoice::default() };
            let arguments = if call.value.is_null() { None } else { Some(self.expression(&call.value)) };
            let invoke = Invoke {
                token,
                arguments,
                options: Vec::new(),
                returns: None,
                returns_bare_value: false,
                argument_type: Type::Any,
            };
            return Some(ExprKind::Invoke(Box::new(invoke)));
        }
        let names = BUILTINS.iter().map(|(name, _)| *name).chain(["invoke"]);
        let error = err!("there is no built-in function `{name}`");
        self.report(&call.key_range, error.maybe_hint(suggest::near_or_all(name, names)));
        None
    }

    fn builtin(&mut self, name: &str, builtin: Builtin, argument: &Node) -> Option<ExprKind> {
        let nodes = match (builtin.pair_description(), &argument.content) {
            (None, _) => std::slice::from_ref(argument),
            (Some(_), Content::List(pair)) if pair.len() == 2 => pair,
            (Some(description), _) => {
                self.report(&argument.range, err!("`fn::{name}` takes a list of two: {description}"));
                return None;
            }
        };
        let arguments: Vec<_> = nodes.iter().map(|node| self.expression(node)).collect();
        if builtin == Builtin::Secret {
            // The secret is learnt while parsing, so that not even an error about its line shows it.
            let secret = literal_parts(&arguments[0], &self.document.file.text).secret_if(true);
            self.events.learn_secrets([&secret]);
        }
        Some(ExprKind::Builtin(builtin, arguments))
    }

    fn invoke(&mut self, node: &Node) -> Option<ExprKind> {
        let fields = self.fields(node, "`fn::invoke`", &["function", "arguments", "options", "return"]);
        let (options, plugin) = self.options(fields.get("options").copied(), &INVOKE_OPTIONS);
        let arguments = fields.get("arguments").map(|node| self.expression(node));
        let returns = fields
            .get("return")
            .and_then(|node| Some((self.plain_text(node, "`return`")?, node.range.clone())));
        let Some(function) = fields.get("function") else {
            self.report(&node.range, Error::new("`fn::invoke` needs a `function`"));
            return None;
        };
        let token = self.token(function, "`function`", plugin)?;
        let invoke = Invoke {
            token,
            arguments,
            options,
            returns,
            returns_bare_value: false,
            argument_type: Type::Any,
        };
        Some(ExprKind::Invoke(Box::new(invoke)))
    }
}

/// What an expression spells out, without what it computes.
fn literal_parts(expression: &Expr, source: &str) -> Value {
    match &expression.kind {
        ExprKind::Literal(value) => value.scalar_text().map_or_else(Value::default, Value::from),
        ExprKind::Number(..) | ExprKind::Interpolation(_) | ExprKind::Invalid => {
            source.get(expression.span.clone()).unwrap_or_default().into()
        }
        ExprKind::List(items) => Vec::from_iter(items.iter().map(|item| literal_parts(item, source))).into(),
        ExprKind::Object(fields) => {
            fields.iter().map(|(_, value)| literal_parts(value, source)).collect::<Vec<_>>().into()
        }
        _ => Value::default(),
    }
}

fn function_name(entry: &Entry) -> Option<&str> {
    let (prefix, name) = entry.key.split_at_checked(4)?;
    prefix.eq_ignore_ascii_case("fn::").then_some(name)
}

/// CloudFormation's functions, such as `Fn::GetAtt`, appear in programs as plain data.
fn is_cloudformation(entry: &Entry) -> bool {
    let is_ours = |name: &str| {
        name.contains(':')
            || name.eq_ignore_ascii_case("invoke")
            || BUILTINS.iter().any(|(known, _)| known.eq_ignore_ascii_case(name))
    };
    entry.key.strip_prefix("Fn::").is_some_and(|name| !is_ours(name))
}
