//! Values as they are written in examples and mocks.

use purlin_config::Data;
use purlin_config::yaml::{Content, Document, Node, Scalar};
use purlin_core::{Properties, Result, Value};
use serde_json::Value as Json;

/// `{fn::secret: VALUE}` is a secret, and `{fn::unknown: true}` a value that a preview does not know.
pub fn value(node: &Node) -> Value {
    match (&node.content, node.scalar()) {
        (_, Some(Scalar::Null)) => Value::default(),
        (_, Some(Scalar::Bool(flag))) => flag.into(),
        (_, Some(Scalar::Number(number))) => number.into(),
        (Content::Scalar { text, .. }, _) => text.as_str().into(),
        (Content::List(items), _) => Vec::from_iter(items.iter().map(value)).into(),
        (Content::Map(entries), _) => match entries.as_slice() {
            [only] if only.key == "fn::secret" => value(&only.value).secret_if(true),
            [only] if only.key == "fn::unknown" => Value::unknown(),
            _ => Properties::from_iter(entries.iter().map(|entry| (entry.key.clone(), value(&entry.value))))
                .into(),
        },
    }
}

/// Of the mapping under a key, which may be missing.
pub fn fields(document: &Document, parent: &Node, key: &str) -> Result<Properties> {
    document.map_of(parent, key, |node| Ok(value(node)))
}

/// Of the list under a key, which may be missing.
pub fn items<'n>(document: &Document, parent: &'n Node, key: &str) -> Result<&'n [Node]> {
    parent.get(key).map_or(Ok(&[]), |node| document.items(node, &format!("`{key}`")))
}

/// One text or a list of them, under a key that may be missing.
pub fn texts(document: &Document, parent: &Node, key: &str) -> Result<Vec<String>> {
    let Some(node) = parent.get(key) else { return Ok(Vec::new()) };
    node.text().map_or_else(|| document.texts(node, &format!("`{key}`")), |text| Ok(vec![text.to_owned()]))
}

pub fn required_text(document: &Document, parent: &Node, key: &str, what: &str) -> Result<String> {
    let text = document.optional_text(parent, key)?;
    text.ok_or_else(|| document.error(&parent.range, format!("{what} needs `{key}`")))
}

pub fn json(node: &Node) -> Json {
    serde_json::from_str(&Data::from(node).to_json()).unwrap_or_default()
}
