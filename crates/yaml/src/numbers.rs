//! Scalars such as `1.10` and `0644`, which stay as they are typed unless a schema wants a number of them.
//! The check follows each through variables to where it is used.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use purlin_config::yaml::{Document, survives_as_number};
use purlin_core::path::Segment;
use purlin_core::value::MAX_DEPTH;
use purlin_core::{Diagnostic, Value};

use crate::ast::{Expr, ExprKind, Span};
use crate::builtins::Builtin;
use crate::types::Type;

/// Variables can multiply the literals in a value, so only this many are followed.
const MOST_FOLLOWED: usize = 1000;
/// Of a file, as in `04755`.
const LONGEST_MODE: usize = 5;

#[derive(Default)]
pub struct NumberLiteral {
    number: f64,
    pub text: String,
    span: Span,
    is_wanted_as_number: AtomicBool,
    is_wanted_as_text: AtomicBool,
}

/// A literal inside a value, with its path there.
pub type LiteralAt = (Vec<Segment>, Arc<NumberLiteral>);

impl NumberLiteral {
    pub fn new(number: f64, text: &str, span: &Span) -> Arc<Self> {
        Arc::new(Self { number, text: text.into(), span: span.clone(), ..Self::default() })
    }

    pub fn value(&self) -> Value {
        // No version or digest is written like `1.5e+09`.
        let is_scientific = self.text.contains(['e', 'E']) && self.text[1..].contains(['+', '-']);
        let is_text = self.is_wanted_as_text.load(Ordering::Relaxed)
            || !is_scientific && !survives_as_number(&self.text);
        let is_number = !is_text || self.is_wanted_as_number.load(Ordering::Relaxed);
        if is_number { self.number.into() } else { self.text.as_str().into() }
    }

    /// Notes that the literal is at `path` in a value that is used as the type `wanted`.
    pub fn note_use(&self, path: &[Segment], wanted: &Type) {
        match (&wanted.expanded(), path.split_first()) {
            (Type::Number, None) => self.is_wanted_as_number.store(true, Ordering::Relaxed),
            (Type::String, None) => self.is_wanted_as_text.store(true, Ordering::Relaxed),
            (Type::Enum(base, _), _) => self.note_use(path, base),
            (Type::Union(choices), _) => {
                for choice in choices.iter() {
                    self.note_use(path, choice);
                }
            }
            (Type::List(item) | Type::Map(item), Some((_, rest))) => self.note_use(rest, item),
            (Type::Object(object), Some((Segment::Key(key), rest)))
                if let Some(field) = object.fields.get(key) =>
            {
                self.note_use(rest, field)
            }
            _ => {}
        }
    }

    /// In a policy, say, the text of a number would be wrong. Many digits after a zero are an id, such as an account's.
    pub fn note_use_in_json(&self) {
        let is_id = self.text.starts_with('0')
            && self.text.len() > LONGEST_MODE
            && self.text.bytes().all(|byte| byte.is_ascii_digit());
        self.is_wanted_as_number.fetch_or(!is_id, Ordering::Relaxed);
    }

    /// Warns where Pulumi would have made a number of what stays text. Call it once all uses are noted.
    pub fn warning(&self, document: &Document) -> Option<Diagnostic> {
        let is_asked_for = self.is_wanted_as_text.load(Ordering::Relaxed);
        (self.value().as_str().is_some() && !is_asked_for).then(|| {
            Diagnostic::warning("this is passed as text, to keep its digits as typed")
                .at(document.site(&self.span))
                .hint("put it in quotes, or write it as a program would print it: 1.1 for 1.10, and 1000 for 1e3")
        })
    }
}

/// The literals in an expression's value. `known` has those of the variables that come before it.
pub fn literals_in(expression: &Expr, known: &HashMap<String, Vec<LiteralAt>>) -> Vec<LiteralAt> {
    let under = |segment: Segment, inner: &Expr| {
        let literals = literals_in(inner, known).into_iter().filter(|(path, _)| path.len() < MAX_DEPTH);
        literals.map(move |(path, literal)| ([std::slice::from_ref(&segment), &path].concat(), literal))
    };
    match &expression.kind {
        ExprKind::Number(literal) => vec![(Vec::new(), literal.clone())],
        ExprKind::List(items) => {
            let literals =
                items.iter().enumerate().flat_map(|(index, item)| under(Segment::Index(index), item));
            literals.take(MOST_FOLLOWED).collect()
        }
        ExprKind::Object(fields) => {
            let key = |key: &Expr| Segment::Key(key.literal_text().unwrap_or_default().into());
            fields.iter().flat_map(|(name, value)| under(key(name), value)).take(MOST_FOLLOWED).collect()
        }
        ExprKind::Access(path) => {
            let literals = path.first_key().and_then(|name| known.get(name)).into_iter().flatten();
            literals
                .filter_map(|(at, literal)| Some((at.strip_prefix(&path.0[1..])?.to_vec(), literal.clone())))
                .collect()
        }
        ExprKind::Builtin(Builtin::Secret | Builtin::Unsecret, inner) => literals_in(&inner[0], known),
        ExprKind::Builtin(Builtin::Select | Builtin::SingleOrNone, arguments) => {
            let literals = arguments.last().into_iter().flat_map(|list| literals_in(list, known));
            literals.filter_map(|(path, literal)| Some((path.get(1..)?.to_vec(), literal))).collect()
        }
        _ => Vec::new(),
    }
}
