//! `defaults` in `Purlin.yaml`, for all stacks and under `stacks` for one.

use purlin_core::{Properties, Result, Value};

use crate::identity::is_type_token;
use crate::yaml::{Content, Document, Entry, Node, Scalar};
use crate::{Data, purlin_file_form};

#[derive(Clone)]
pub(crate) struct TypeDefaults {
    /// `None` for all.
    pub stack: Option<String>,
    pub token: String,
    pub inputs: Properties,
}

/// Each wins over those before it.
pub(crate) fn read(document: &Document) -> Result<Vec<TypeDefaults>> {
    let mut all = read_section(document, &document.root, None)?;
    for stack in document.entries_of(&document.root, "stacks")? {
        document.allow::<purlin_file_form::Stack>(&stack.value, "an entry of `stacks`")?;
        all.extend(read_section(document, &stack.value, Some(&stack.key))?);
    }
    Ok(all)
}

fn read_section(document: &Document, parent: &Node, stack: Option<&String>) -> Result<Vec<TypeDefaults>> {
    let read_type = |Entry { key, key_range, value, .. }: &Entry| {
        if !is_type_token(key) {
            return Err(document
                .error(key_range, format!("`{key}` is not a type"))
                .hint("write it like aws:rds:Instance; one stack's defaults go under `stacks: {NAME: {defaults: ...}}`"));
        }
        let inputs = fields_of(document, document.entries(value, "a type's defaults")?)?;
        Ok(TypeDefaults { stack: stack.cloned(), token: key.clone(), inputs })
    };
    document.entries_of(parent, "defaults")?.iter().map(read_type).collect()
}

fn fields_of(document: &Document, entries: &[Entry]) -> Result<Properties> {
    entries.iter().map(|entry| Ok((entry.key.clone(), value_of(document, &entry.value)?))).collect()
}

fn value_of(document: &Document, node: &Node) -> Result<Value> {
    Ok(match (&node.content, node.scalar()) {
        (_, Some(Scalar::Null)) => Value::default(),
        (_, Some(Scalar::Bool(flag))) => flag.into(),
        // As a number, the version 16.10 would be 16.1.
        (Content::Scalar { text, .. }, Some(Scalar::Number(number))) if number.to_string() == *text => {
            number.into()
        }
        (Content::Scalar { text, .. }, _) => text.as_str().into(),
        (Content::List(items), _) => {
            items.iter().map(|item| value_of(document, item)).collect::<Result<Vec<_>>>()?.into()
        }
        (Content::Map(entries), _) => {
            let is_call = entries.iter().any(|entry| entry.key.starts_with("fn::"));
            if is_call || Data::from(node).ciphertext().is_some() {
                let error =
                    document.error(&node.range, "a default is a plain value, and no secret or function");
                return Err(error.hint("have the program take it from the stack's settings").unquoted());
            }
            fields_of(document, entries)?.into()
        }
    })
}
