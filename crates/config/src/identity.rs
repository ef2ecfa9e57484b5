//! `identity` in `Purlin.yaml`: what tells the objects of a type apart. purlin's own tables have the same form.

use std::collections::BTreeMap;

use purlin_core::identity::Reach;
use purlin_core::path::Segment;
use purlin_core::schema::short_token;
use purlin_core::{Error, PropertyPath, Result, TypeToken, err, suggest};

use crate::problems::keep;
use crate::purlin_file_form;
use crate::yaml::{Content, Document, Entry, Node};

/// By short token. The first rule that fits a record applies to it.
pub type Declarations = BTreeMap<String, Vec<Rule>>;

#[derive(Clone, Debug, PartialEq)]
pub struct Rule {
    pub kind: ObjectKind,
    /// Empty unless the kind is `Named`, and then for a type that has only one object.
    pub names: Vec<NamePart>,
    pub family: Option<String>,
    pub reach: Reach,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ObjectKind {
    Named,
    Minted,
    Part,
    Virtual,
}

/// One of the values that name an object, written `PATH[|PATH...][?|=DEFAULT][:SPELLING]`.
#[derive(Clone, Debug, PartialEq)]
pub struct NamePart {
    /// The first of these that is set counts.
    pub paths: Vec<PropertyPath>,
    /// What it means if none is set. `None` if one must be.
    pub default: Option<String>,
    pub spelling: Spelling,
}

/// Which texts mean the same.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Spelling {
    Exact,
    Lower,
    Dns,
    /// A name, or the ARN that ends in it.
    Arn,
    /// A Route 53 zone's id.
    Zone,
    /// A key in which leading and repeated slashes do not count.
    Key,
    /// A URL, with or without `https://`.
    Host,
    /// An IP protocol's name or number.
    Protocol,
}

const KINDS: [(&str, ObjectKind); 4] = [
    ("named", ObjectKind::Named),
    ("minted", ObjectKind::Minted),
    ("part", ObjectKind::Part),
    ("virtual", ObjectKind::Virtual),
];
const REACHES: [(&str, Reach); 3] =
    [("region", Reach::Region), ("account", Reach::Account), ("world", Reach::World)];
const SPELLINGS: [(&str, Spelling); 7] = [
    ("lower", Spelling::Lower),
    ("dns", Spelling::Dns),
    ("arn", Spelling::Arn),
    ("zone", Spelling::Zone),
    ("key", Spelling::Key),
    ("host", Spelling::Host),
    ("protocol", Spelling::Protocol),
];

pub fn parse_kind(text: &str) -> Result<ObjectKind> {
    one_of(&KINDS, "kind", text)
}

pub fn parse_reach(text: &str) -> Result<Reach> {
    one_of(&REACHES, "reach", text)
}

fn one_of<T: Copy>(choices: &[(&str, T)], what: &str, text: &str) -> Result<T> {
    if let Some((_, choice)) = choices.iter().find(|(name, _)| *name == text) {
        return Ok(*choice);
    }
    let names = Vec::from_iter(choices.iter().map(|(name, _)| *name));
    let hint = suggest::did_you_mean(text, names.iter().copied());
    Err(err!("`{text}` is not a {what}")
        .hint(hint.unwrap_or_else(|| format!("use one of {}", names.join(", ")))))
}

impl NamePart {
    pub fn parse(text: &str) -> Result<Self> {
        let (text, spelling) = match text.rsplit_once(':') {
            Some((text, spelling)) => (text, one_of(&SPELLINGS, "spelling", spelling)?),
            None => (text, Spelling::Exact),
        };
        let (text, default) = match (text.split_once('='), text.strip_suffix('?')) {
            (Some((text, default)), _) => (text, Some(default.to_owned())),
            (None, Some(text)) => (text, Some(String::new())),
            (None, None) => (text, None),
        };
        let mut paths = Vec::new();
        for written in text.split('|') {
            let path = PropertyPath::parse(written)?;
            let is_one_place = path.first_key().is_some() && !path.0.contains(&Segment::Wildcard);
            if !is_one_place || written.contains([',', ' ']) {
                return Err(err!("`{written}` does not name one property")
                    .hint("write it like user or metadata.name, with a `?` after one that may be left out"));
            }
            paths.push(path);
        }
        Ok(Self { paths, default, spelling })
    }
}

pub(crate) fn is_type_token(key: &str) -> bool {
    key.contains(':') && !key.contains(['*', ' ']) && TypeToken::parse(key).is_ok()
}

pub(crate) fn read(document: &Document) -> Result<Declarations> {
    let (mut declarations, mut problems) = (Declarations::new(), Vec::new());
    for Entry { key, key_range, value, .. } in document.entries_of(&document.root, "identity")? {
        if !is_type_token(key) {
            let error = document.error(key_range, format!("`{key}` is not a type"));
            problems.push(error.hint("write it like acme:db:User or pulumi-python:dynamic:Resource"));
            continue;
        }
        let nodes =
            if let Content::List(items) = &value.content { items } else { std::slice::from_ref(value) };
        let rules = nodes.iter().filter_map(|node| keep(read_rule(document, node), &mut problems)).collect();
        if declarations.insert(short_token(key), rules).is_some() {
            problems.push(document.error(key_range, format!("`{key}` is declared twice, in two spellings")));
        }
    }
    Error::gather(problems).map(|()| declarations)
}

fn read_rule(document: &Document, node: &Node) -> Result<Rule> {
    document.allow::<purlin_file_form::Identity>(node, "a type's identity")?;
    let kind = node.get("kind").map(|kind| document.parsed(kind, "`kind`", parse_kind));
    let kind = kind.transpose()?.unwrap_or(ObjectKind::Named);
    let names = match (kind, node.get("names")) {
        (ObjectKind::Named, Some(names)) => document.items(names, "`names`")?,
        (ObjectKind::Named, _) => {
            let error = document.error(&node.range, "a type's identity needs `names` or a `kind`");
            return Err(error.hint("list the properties that name an object, as in `names: [server, user]`"));
        }
        (_, Some(names)) => return Err(document.error(&names.range, "only the kind `named` takes `names`")),
        (_, None) => &[],
    };
    let names = names.iter().map(|name| document.parsed(name, "each item of `names`", NamePart::parse));
    let reach = node.get("reach").map(|reach| document.parsed(reach, "`reach`", parse_reach));
    Ok(Rule {
        kind,
        names: names.collect::<Result<_>>()?,
        family: document.optional_text(node, "family")?,
        reach: reach.transpose()?.unwrap_or_default(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn declared(text: &str) -> Result<Declarations> {
        read(&Document::parse("Purlin.yaml".into(), text.into())?)
    }

    #[test]
    fn a_type_has_one_rule_or_several() {
        let text = "identity:\n  a:db/user:User: {names: [server=main:dns, 'login|id'], reach: world}\n  \
                    b:c:D: [{names: [x]}, {kind: part}]\n";
        let declarations = declared(text).unwrap();
        let user = &declarations["a:db:User"][0];
        let server = NamePart {
            paths: vec![PropertyPath::key("server")],
            default: Some("main".into()),
            spelling: Spelling::Dns,
        };
        assert_eq!((&user.names[0], user.names[1].paths.len(), user.reach), (&server, 2, Reach::World));
        assert_eq!(declarations["b:c:D"][1].kind, ObjectKind::Part);
    }

    #[test]
    fn every_mistake_is_reported_at_its_line() {
        let mistakes = [
            "User: {names: [a]}",
            "a:A: {name: [a]}",
            "a:B: {}",
            "a:C: {names: a}",
            "a:D: {names: [a], kind: part}",
            "a:E: {kind: virtal}",
            "a:F: {names: ['a[*]']}",
            "a:G: {names: ['a:upper']}",
            "a:H: {names: [a], reach: zone}",
            "a:I: {names: ['']}",
            "a:J: named",
            "a:index:J: {kind: part}",
        ];
        let error = declared(&format!("identity:\n  {}\n", mistakes.join("\n  "))).unwrap_err();
        let lines = error.diagnostics.iter().map(|each| each.site.as_ref().unwrap().line_and_column().0);
        assert_eq!(Vec::from_iter(lines), Vec::from_iter(2..=13));
    }
}
