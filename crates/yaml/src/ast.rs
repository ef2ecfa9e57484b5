//! A YAML program as a tree of declarations and expressions.

use std::ops::Range;
use std::sync::Arc;

use purlin_config::declaration::Declaration;
use purlin_core::program::PluginChoice;
use purlin_core::{PropertyPath, Value};

use crate::builtins::Builtin;
use crate::numbers::NumberLiteral;
use crate::types::{ResourceType, Type};

pub type Span = Range<usize>;

#[derive(Default)]
pub struct Template {
    /// The config declarations that are not in the project file.
    pub config: Vec<Declaration>,
    pub definitions: Vec<Definition>,
    pub outputs: Vec<(String, Expr)>,
    pub components: Vec<Component>,
}

pub struct Component {
    pub name: String,
    /// Its `config` holds the inputs.
    pub template: Template,
}

/// Something that has a name by which expressions can refer to it.
pub struct Definition {
    pub name: String,
    pub span: Span,
    pub body: Body,
}

pub enum Body {
    Variable(Expr),
    Resource(Box<Resource>),
}

pub struct Resource {
    pub token: Token,
    /// The name in the URN, if it is not the key.
    pub name: Option<String>,
    /// `properties`, or the `state` of a `get`.
    pub properties: Option<Expr>,
    pub get_id: Option<Expr>,
    /// Each option has its proper name here, whatever case the program wrote it in.
    pub options: Vec<(&'static str, Expr)>,
    pub is_default_provider: bool,
    /// Filled in by the check, if the package has a schema.
    pub resolved: Option<Arc<ResourceType>>,
}

/// A type or function, with the plugin to ask about it.
pub struct Token {
    /// As written, until the check puts the full token here.
    pub text: String,
    pub span: Span,
    pub plugin: PluginChoice,
}

pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

pub enum ExprKind {
    /// Stands in for something that has been reported as a mistake.
    Invalid,
    Literal(Value),
    /// A number that would not print as it was typed, such as `1.10` or `0644`.
    Number(Arc<NumberLiteral>),
    /// `${a.b}` alone, which keeps the type of what it names.
    Access(PropertyPath),
    Interpolation(Vec<Expr>),
    List(Vec<Expr>),
    Object(Vec<(Expr, Expr)>),
    Builtin(Builtin, Vec<Expr>),
    Invoke(Box<Invoke>),
}

pub struct Invoke {
    pub token: Token,
    pub arguments: Option<Expr>,
    pub options: Vec<(&'static str, Expr)>,
    pub returns: Option<(String, Span)>,
    /// Filled in by the check: the function returns one bare value, which the wire wraps in an object.
    pub returns_bare_value: bool,
    /// Filled in by the check.
    pub argument_type: Type,
}

impl Expr {
    pub fn new(kind: ExprKind, span: &Span) -> Self {
        Self { kind, span: span.clone() }
    }

    pub fn literal_text(&self) -> Option<&str> {
        if let ExprKind::Literal(value) = &self.kind { value.as_str() } else { None }
    }

    /// Its value, if it is a literal or a list of them.
    pub fn constant(&self) -> Option<Value> {
        match &self.kind {
            ExprKind::Literal(value) => Some(value.clone()),
            ExprKind::List(items) => {
                items.iter().map(Expr::constant).collect::<Option<Vec<_>>>().map(Value::from)
            }
            _ => None,
        }
    }

    /// Visits this expression and all inside it.
    pub fn walk(&self, visit: &mut impl FnMut(&Expr)) {
        visit(self);
        let parts: Vec<&Expr> = match &self.kind {
            ExprKind::Interpolation(parts) | ExprKind::List(parts) | ExprKind::Builtin(_, parts) => {
                parts.iter().collect()
            }
            ExprKind::Object(fields) => fields.iter().flat_map(|(key, value)| [key, value]).collect(),
            ExprKind::Invoke(invoke) => {
                invoke.arguments.iter().chain(invoke.options.iter().map(|(_, value)| value)).collect()
            }
            _ => return,
        };
        for part in parts {
            part.walk(visit);
        }
    }

    fn each_invoke(&mut self, visit: &mut impl FnMut(&mut Token, &mut Vec<(&'static str, Expr)>)) {
        let parts: Vec<&mut Expr> = match &mut self.kind {
            ExprKind::Interpolation(parts) | ExprKind::List(parts) | ExprKind::Builtin(_, parts) => {
                parts.iter_mut().collect()
            }
            ExprKind::Object(fields) => fields.iter_mut().map(|(_, value)| value).collect(),
            ExprKind::Invoke(invoke) => {
                visit(&mut invoke.token, &mut invoke.options);
                let options = invoke.options.iter_mut().map(|(_, value)| value);
                invoke.arguments.iter_mut().chain(options).collect()
            }
            _ => return,
        };
        for part in parts {
            part.each_invoke(visit);
        }
    }
}

impl Body {
    pub fn expressions(&self) -> Vec<&Expr> {
        match self {
            Body::Variable(value) => vec![value],
            Body::Resource(resource) => {
                let options = resource.options.iter().map(|(_, value)| value);
                resource.properties.iter().chain(&resource.get_id).chain(options).collect()
            }
        }
    }
}

impl Template {
    /// Visits the token and the options of every resource and every invoke.
    pub fn each_use(&mut self, mut visit: impl FnMut(&mut Token, &mut Vec<(&'static str, Expr)>)) {
        for definition in &mut self.definitions {
            match &mut definition.body {
                Body::Variable(value) => value.each_invoke(&mut visit),
                Body::Resource(resource) => {
                    visit(&mut resource.token, &mut resource.options);
                    let options = resource.options.iter_mut().map(|(_, value)| value);
                    for part in resource.properties.iter_mut().chain(&mut resource.get_id).chain(options) {
                        part.each_invoke(&mut visit);
                    }
                }
            }
        }
        for (_, value) in &mut self.outputs {
            value.each_invoke(&mut visit);
        }
    }
}
