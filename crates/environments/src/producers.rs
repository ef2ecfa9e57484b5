//! Outputs that Terraform or a stack writes into an environment, and keeps up to date there.

use std::collections::BTreeMap;

use purlin_config::Data;
use purlin_core::path::Segment;
use purlin_core::{Diagnostic, Error, PropertyPath, Result, StackRef, err, listed};

use crate::exports::{CONFIG, FILES, VARIABLES};
use crate::language::{FUNCTION_PREFIX, NOT_YET_KNOWN, RESERVED, escape};
use crate::secrets::Secret;
use crate::{Draft, Kind, Value, place_of};

pub type Outputs = BTreeMap<String, Value>;

pub struct Delivery {
    /// A stack's full name, or a word that the user chose.
    pub producer: String,
    pub outputs: Outputs,
    /// Where in `values` they go. Empty for the top.
    pub under: PropertyPath,
    /// Also exports each as a variable whose name starts so.
    pub prefix: Option<String>,
    /// Takes over what another producer has written.
    pub force: bool,
}

pub(crate) fn stack_of(producer: &str) -> Option<StackRef> {
    StackRef::parse(producer, None).ok()
}

/// What `terraform output -json` prints, which is also the `outputs` of a state.
pub fn terraform_outputs(printed: &Value) -> Result<Outputs> {
    let output = |(name, described): (&String, &Value)| {
        // An output also has one of these keys, which tells it from any other object with a `value`.
        described.get("type").or(described.get("sensitive"))?;
        let value = described.get("value")?;
        let is_sensitive =
            described.get("sensitive").is_some_and(|flag| !matches!(flag.kind, Kind::Bool(false)));
        Some((name.clone(), value.clone().secret_if(is_sensitive)))
    };
    printed.entries().and_then(|entries| entries.iter().map(output).collect()).ok_or_else(|| {
        Error::new("this is not a list of Terraform's outputs")
            .hint("run `terraform output -json`, with no output's name")
    })
}

impl Draft<'_> {
    /// Returns the paths that the producer wrote last time and no longer has, which are removed.
    pub fn deliver(&mut self, delivery: &Delivery) -> Result<Vec<String>> {
        let mut entries = Vec::new();
        for (name, value) in &delivery.outputs {
            let path = delivery.under.join(Segment::Key(name.clone()));
            let is_reserved = RESERVED.iter().chain(&[VARIABLES, FILES, CONFIG]).any(|taken| taken == name);
            if path.0.len() == 1 && is_reserved {
                let error =
                    err!("the output `{name}` has a name with a meaning of its own in an environment");
                return Err(error.hint("rename it, or put the outputs under a key of their own"));
            }
            let expression = self.expression(&mut place_of(&path), value)?;
            entries.push((path.clone(), expression));
            if let Some(prefix) = delivery.prefix.as_ref()
                && !matches!(value.kind, Kind::Null)
            {
                let variable = PropertyPath::key(VARIABLES).join(Segment::Key(format!("{prefix}{name}")));
                let expression = self.variable(&variable, &path, value)?;
                entries.push((variable, expression));
            }
        }
        let mut paths = Vec::from_iter(entries.iter().map(|(path, _)| path.to_string()));
        paths.sort();
        let is_claimed = |path: &String| self.produced.values().any(|claimed| claimed.contains(path));
        let overwritten = entries.iter().filter(|(path, new)| self.get(path).is_some_and(|old| old != new));
        let mut by_hand = Vec::from_iter(overwritten.map(|(path, _)| path.to_string()));
        by_hand.retain(|path| !is_claimed(path));
        if !by_hand.is_empty() {
            let (producer, by_hand, name) = (&delivery.producer, listed(&by_hand), &self.name);
            let message = format!("{producer} overwrites {by_hand} in {name}, which no producer had written");
            let hint = "the revision before this one has the old values";
            self.warnings.push(Diagnostic::warning(message).hint(hint));
        }
        self.take_over(&paths, delivery)?;
        let mut gone = self.produced.insert(delivery.producer.clone(), paths.clone()).unwrap_or_default();
        gone.retain(|path| paths.binary_search(path).is_err());
        if paths.is_empty() && !gone.is_empty() && !delivery.force && stack_of(&delivery.producer).is_none() {
            let (gone, name) = (listed(&gone), &self.name);
            let error = err!("there are no outputs at all, which would remove {gone} from {name}");
            return Err(error.hint("check the folder and the workspace, or pass --force"));
        }
        for path in &gone {
            self.remove(&PropertyPath::parse(path)?);
        }
        entries.into_iter().try_for_each(|(path, expression)| self.set(&path, expression))?;
        Ok(gone)
    }

    /// Two stacks that publish to one place, such as dev and prod, would each replace the other's values.
    fn take_over(&mut self, paths: &[String], Delivery { producer, force, .. }: &Delivery) -> Result<()> {
        for (other, claimed) in self.produced.iter_mut().filter(|(other, _)| *other != producer) {
            let Some(path) = claimed.iter().find(|path| paths.binary_search(path).is_ok()) else { continue };
            let stack = stack_of(other);
            if !force
                && stack.map_or(Ok(true), |stack| self.environments.surroundings.stack_exists(&stack))?
            {
                return Err(err!("`{path}` in {} is written by another producer, {other}", self.name).hint(
                    "give each its own environment or key, or remove that value with `purlin env rm`",
                ));
            }
            claimed.retain(|path| paths.binary_search(path).is_err());
        }
        Ok(())
    }

    /// What evaluates to exactly this value. `place` is where it will be in the document.
    fn expression(&mut self, place: &mut Vec<Segment>, value: &Value) -> Result<Data> {
        let is_odd =
            |key: &String| key.to_ascii_lowercase().starts_with(FUNCTION_PREFIX) || key.contains('$');
        let mut within = |segment, child: &Value| {
            place.push(segment);
            let expression = self.expression(place, child);
            place.pop();
            expression
        };
        let mut call = |name: &str, text: String| {
            let argument = Value::from(text.as_str()).secret_if(value.contains_secret());
            Ok(Data::map([(name, within(Segment::Key(name.into()), &argument)?)]))
        };
        match &value.kind {
            Kind::Unknown { .. } => Ok(not_yet_known()),
            Kind::Text(text) if value.secret => self.seal(place, text).map(Secret::into_data),
            Kind::Text(text) => Ok(Data::Text(escape(text))),
            Kind::Bytes(bytes) => {
                call("fn::fromBase64", base64::Engine::encode(&base64::prelude::BASE64_STANDARD, bytes))
            }
            _ if value.secret && value.contains_unknown() => Ok(not_yet_known()),
            _ if value.secret || value.entries().is_some_and(|entries| entries.keys().any(is_odd)) => {
                call("fn::fromJSON", value.to_data(true).to_json())
            }
            Kind::List(items) => {
                let items = items.iter().enumerate().map(|(index, item)| within(Segment::Index(index), item));
                items.collect::<Result<_>>().map(Data::List)
            }
            Kind::Map { entries, .. } => {
                let entry =
                    |(key, item): (&String, _)| Ok((key.clone(), within(Segment::Key(key.clone()), item)?));
                entries.iter().map(entry).collect::<Result<_>>().map(Data::Map)
            }
            _ => Ok(value.to_data(true)),
        }
    }

    /// Terraform takes a scalar as it is, and a list or object in its own syntax.
    fn variable(&mut self, variable: &PropertyPath, source: &PropertyPath, value: &Value) -> Result<Data> {
        if value.items().is_none() && value.entries().is_none() {
            return Ok(Data::Text(format!("${{{source}}}")));
        }
        let text = match value.contains_unknown() {
            true => Value::unknown(),
            false => Value::from(to_hcl(&value.to_data(true).to_json()).as_str())
                .secret_if(value.contains_secret()),
        };
        self.expression(&mut place_of(variable), &text)
    }
}

/// Only a dry run has unknowns, and it is never stored.
fn not_yet_known() -> Data {
    Data::map([(NOT_YET_KNOWN, Data::Null)])
}

/// JSON is HCL, except that HCL's strings are templates and lack two of JSON's escapes.
fn to_hcl(json: &str) -> String {
    let parts = json.split(r"\\").map(|part| part.replace(r"\b", r"\u0008").replace(r"\f", r"\u000c"));
    // Doubling the sign would be ambiguous after another one.
    Vec::from_iter(parts).join(r"\\").replace("${", r"\u0024{").replace("%{", r"\u0025{")
}
