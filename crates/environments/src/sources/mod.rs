//! `fn::open`: values that are read from elsewhere each time that an environment is opened.

mod aws;
mod terraform;
mod vault;

use std::fmt;
use std::sync::LazyLock;

use purlin_config::gather_all;
use purlin_config::yaml::Document;
use purlin_core::redact::Redactor;
use purlin_core::stack::ORGANIZATION;
use purlin_core::{Context, ErrorClass, Result, StackRef, err, suggest};
use purlin_store::concurrently;

use crate::value::Entries;
use crate::{Environments, Value};

type Open = fn(&Environments, &Value) -> Result<Value>;

const SOURCES: [(&str, Open); 6] = [
    ("aws-login", aws::login),
    ("aws-parameter-store", aws::parameters),
    ("aws-secrets", aws::secrets),
    ("pulumi-stacks", stacks),
    ("terraform-state", terraform::state),
    ("vault-secrets", vault::secrets),
];

#[derive(Clone, Copy)]
pub struct Source {
    name: &'static str,
    open: Open,
}

/// Its inputs are known, and have passed the source's schema.
pub struct Request {
    pub source: Source,
    pub inputs: Value,
}

impl Source {
    pub fn named(name: &str) -> Result<Self> {
        Self::all().find(|source| source.name == name).ok_or_else(|| {
            let names = SOURCES.map(|(name, _)| name);
            let hint = match (name, suggest::nearest(name, names).as_slice()) {
                ("vault-login", _) => {
                    "give vault-secrets a `login` with `address` and `token`, or none".into()
                }
                (_, [near]) if !name.contains("-secrets") && !name.contains("-login") => {
                    format!("did you mean `{near}`?")
                }
                _ => format!("choose from: {}", names.join(", ")),
            };
            err!("the source `{name}` is not supported").hint(hint)
        })
    }

    pub fn all() -> impl Iterator<Item = Self> {
        SOURCES.into_iter().map(|(name, open)| Self { name, open })
    }

    /// The schema of its inputs.
    pub fn inputs(self) -> Result<Value> {
        static SCHEMAS: LazyLock<Result<Value>> = LazyLock::new(|| {
            let document = Document::parse("inputs.yaml".into(), include_str!("inputs.yaml").into())?;
            Ok(Value::from(&document.data()))
        });
        Ok(SCHEMAS.clone()?.under(self.name).unwrap_or_default())
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

impl Request {
    /// The same for two requests that ask the same.
    pub fn key(&self) -> String {
        format!("{} {}", self.source, self.inputs.to_data(true).to_json())
    }

    /// A server may quote its request in an error, and any input may be a secret.
    pub fn open(&self, environments: &Environments) -> Result<Value> {
        (self.source.open)(environments, &self.inputs).map_err(|error| {
            let mut redactor = Redactor::default();
            learn_secrets(&self.inputs, &mut redactor);
            error.class(ErrorClass::General).each(|diagnostic| {
                for text in [&mut diagnostic.message].into_iter().chain(&mut diagnostic.hint) {
                    redactor.mask(text);
                }
            })
        })
    }
}

fn learn_secrets(value: &Value, redactor: &mut Redactor) {
    if let Some(text) = value.text()
        && value.secret
    {
        redactor.learn(text);
    }
    for child in value.children() {
        learn_secrets(child, redactor);
    }
}

/// An input that its schema leaves optional. Empty text counts as none.
fn optional<'a>(inputs: &'a Value, key: &str) -> Option<&'a str> {
    inputs.get(key)?.text().filter(|text| !text.is_empty())
}

fn required<'a>(inputs: &'a Value, key: &str) -> Result<&'a str> {
    optional(inputs, key).ok_or_else(|| err!("`{key}` is empty"))
}

/// Reads all the entries of an input at once, and gives each result the entry's name.
fn each(inputs: &Value, key: &str, read: impl Fn(&Value) -> Result<Value> + Sync) -> Result<Value> {
    let entries = Vec::from_iter(inputs.get(key).and_then(Value::entries).into_iter().flatten());
    let results = concurrently(&entries, |(name, entry)| {
        Ok(((*name).clone(), read(entry).with_context(|| format!("`{name}`"))?))
    });
    Ok(Entries::from_iter(gather_all(results)?).into())
}

fn stacks(environments: &Environments, inputs: &Value) -> Result<Value> {
    each(inputs, "stacks", |entry| {
        let name = required(entry, "stack")?;
        let stack = match name.split('/').collect::<Vec<_>>()[..] {
            [project, name] | [ORGANIZATION, project, name] => StackRef::new(project, name)?,
            _ => return Err(err!("`{name}` is not a stack's name").hint("write PROJECT/STACK")),
        };
        Value::from_output(&environments.surroundings.stack_outputs(&stack)?.into())
    })
}
