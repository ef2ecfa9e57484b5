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

/// Variables can multiply them. Beyond so many in one value, the rest are not followed.
const MOST_FOLLOWED: usize = 1000;

pub struct Spelling {
    number: f64,
    pub text: String,
    span: Span,
    is_wanted_as_number: AtomicBool,
    is_wanted_as_text: AtomicBool,
}

/// One that a value holds, and where in that value.
pub type Spot = (Vec<Segment>, Arc<Spelling>);

impl Spelling {
    pub fn new(number: f64, text: &str, span: &Span) -> Arc<Self> {
        let (is_wanted_as_number, is_wanted_as_text) = Default::default();
        Arc::new(Self {
            number,
            text: text.into(),
            span: span.clone(),
            is_wanted_as_number,
            is_wanted_as_text,
        })
    }

    pub fn value(&self) -> Value {
        let is_text = self.is_wanted_as_text.load(Ordering::Relaxed) || !survives_as_number(&self.text);
        match is_text && !self.is_wanted_as_number.load(Ordering::Relaxed) {
            true => self.text.as_str().into(),
            false => self.number.into(),
        }
    }

    /// Notes that it is at `path` in a value that goes where `wanted` is.
    pub fn goes(&self, path: &[Segment], wanted: &Type) {
        match (wanted.opened(), path.split_first()) {
            (Type::Number, None) => self.is_wanted_as_number.store(true, Ordering::Relaxed),
            (Type::String, None) => self.is_wanted_as_text.store(true, Ordering::Relaxed),
            (Type::Enum(base, _), _) => self.goes(path, &base),
            (Type::Union(choices), _) => choices.iter().for_each(|choice| self.goes(path, choice)),
            (Type::List(item) | Type::Map(item), Some((_, rest))) => self.goes(rest, &item),
            (Type::Object(shape), Some((Segment::Key(key), rest))) => {
                shape.fields.get(key).into_iter().for_each(|field| self.goes(rest, field));
            }
            _ => {}
        }
    }

    /// Once all its uses are known. Pulumi would have made a number of it.
    pub fn doubt(&self, document: &Document) -> Option<Diagnostic> {
        let is_asked_for = self.is_wanted_as_text.load(Ordering::Relaxed);
        (self.value().as_str().is_some() && !is_asked_for).then(|| {
            Diagnostic::warning("this is passed as text, to keep its digits as typed")
                .at(document.site(&self.span))
                .hint("put it in quotes, or write it as a program would print it: 1.1 for 1.10, and 1000 for 1e3")
        })
    }
}

/// Those that an expression passes on. `known` has the variables that come before it.
pub fn spots_in(expression: &Expr, known: &HashMap<String, Vec<Spot>>) -> Vec<Spot> {
    let under = |segment: Segment, inner: &Expr| {
        let spots = spots_in(inner, known).into_iter().filter(|(path, _)| path.len() < MAX_DEPTH);
        spots.map(move |(path, spelling)| ([std::slice::from_ref(&segment), &path].concat(), spelling))
    };
    match &expression.kind {
        ExprKind::Spelt(spelling) => vec![(Vec::new(), spelling.clone())],
        ExprKind::List(items) => {
            let spots = items.iter().enumerate().flat_map(|(index, item)| under(Segment::Index(index), item));
            spots.take(MOST_FOLLOWED).collect()
        }
        ExprKind::Object(fields) => {
            let key = |key: &Expr| Segment::Key(key.literal_text().unwrap_or_default().into());
            fields.iter().flat_map(|(name, value)| under(key(name), value)).take(MOST_FOLLOWED).collect()
        }
        ExprKind::Access(path) => {
            let spots = path.first_key().and_then(|name| known.get(name)).into_iter().flatten();
            spots
                .filter_map(|(at, own)| Some((at.strip_prefix(&path.0[1..])?.to_vec(), own.clone())))
                .collect()
        }
        ExprKind::Builtin(Builtin::Secret | Builtin::Unsecret, inner) => spots_in(&inner[0], known),
        ExprKind::Builtin(Builtin::Select | Builtin::SingleOrNone, arguments) => {
            let spots = arguments.last().into_iter().flat_map(|list| spots_in(list, known));
            spots.filter_map(|(path, own)| Some((path.get(1..)?.to_vec(), own))).collect()
        }
        _ => Vec::new(),
    }
}
