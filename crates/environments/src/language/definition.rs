//! An environment's document: `description`, `imports`, `values` and `contract`.

use std::collections::BTreeMap;
use std::ops::Range;

use purlin_config::yaml::{Content, Document, Node, slips};
use purlin_config::{Data, form};
use purlin_core::{Diagnostic, Error, ErrorClass, PropertyPath, Result, Severity, Site, suggest};

use super::expression::{Expr, Form, Parser};
use super::written;
use crate::{Reference, Value};

/// What a reference can start with besides a value's name.
pub const RESERVED: [&str; 3] = ["imports", "context", "environments"];

pub struct Definition {
    pub(crate) document: Document,
    pub(crate) imports: Vec<Import>,
    pub(crate) values: Expr,
    pub(crate) contract: Option<Contract>,
    pub(crate) warnings: Vec<Diagnostic>,
    /// False if the file may have a secret in clear.
    is_quotable: bool,
}

pub struct Import {
    /// `${imports...}` goes by this.
    pub written: String,
    pub reference: Reference,
    pub merge: bool,
    pub needs: Option<Contract>,
    pub range: Range<usize>,
}

pub struct Contract {
    pub terms: Terms,
    pub range: Range<usize>,
}

pub enum Terms {
    /// Taken as written, since a schema is full of dollar signs.
    Schema(Value),
    /// Paths that must have a value.
    Paths(Vec<PropertyPath>),
    /// The contract of another environment.
    SameAs(Reference),
    /// A schema that is a value, here or in another environment.
    Computed(Expr),
}

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Environment,
    DryRun,
    Stack,
}

impl Definition {
    pub fn parse(document: &Document) -> Result<Self> {
        Self::read(document, &document.root, Purpose::Environment)
    }

    pub(crate) fn of_dry_run(document: &Document) -> Result<Self> {
        Self::read(document, &document.root, Purpose::DryRun)
    }

    /// A stack's `environment`, which is a list of imports or a whole definition.
    pub fn of_stack(document: &Document, node: &Node) -> Result<Self> {
        Self::read(document, node, Purpose::Stack)
    }

    fn read(document: &Document, root: &Node, purpose: Purpose) -> Result<Self> {
        let (is_in_stack, is_dry_run) = (purpose == Purpose::Stack, purpose == Purpose::DryRun);
        let mut parser = Parser { document, problems: Vec::new(), has_plaintext: false, is_dry_run };
        let is_list = is_in_stack && matches!(root.content, Content::List(_));
        let mut warnings = if is_list { Vec::new() } else { parser.strange_keys(root) };
        let imports = if is_list { Some(root) } else { root.get("imports") };
        let imports = imports.and_then(|node| parser.keep(document.items(node, "`imports`"), &node.range));
        let imports = imports.unwrap_or_default().iter().filter_map(|item| {
            let import = parser.import(item);
            parser.keep(import, &item.range)
        });
        let imports = imports.collect();
        let values = parser.values(root.get("values"), &mut warnings);
        let contract = root.get("contract").and_then(|node| parser.contract(node));
        let is_quotable = !is_in_stack && !parser.has_plaintext && warnings.is_empty();
        // Until all of it has been understood, nobody knows which line holds a secret.
        Error::gather(parser.problems).map_err(Error::unquoted)?;
        Ok(Self { document: document.clone(), imports, values, contract, warnings, is_quotable })
    }

    pub(crate) fn site(&self, range: &Range<usize>) -> Site {
        Site { quotable: self.is_quotable, ..self.document.site(range) }
    }

    pub(crate) fn has_values(&self) -> bool {
        self.imports.iter().any(|import| import.merge)
            || !matches!(&self.values.form, Form::Map(entries) if entries.is_empty())
    }
}

/// The environment that an item of `imports` names.
pub fn import_name(item: &Data) -> Option<String> {
    match item {
        Data::Map(map) => map.keys().next().cloned(),
        Data::List(_) | Data::Null => None,
        _ => Some(item.to_text()),
    }
}

impl Parser<'_> {
    /// A near miss would silently leave the environment empty. Any other key may only hold anchors.
    fn strange_keys(&mut self, root: &Node) -> Vec<Diagnostic> {
        let document = self.document;
        let entries = self.keep(document.entries(root, "an environment"), &root.range).unwrap_or_default();
        let (mut warnings, keys) = (Vec::new(), form::keys::<written::Environment>());
        let keys = Vec::from_iter(keys.iter().map(String::as_str));
        for entry in entries.iter().filter(|entry| !keys.contains(&entry.key.as_str())) {
            if suggest::nearest(&entry.key, keys.iter().copied()).is_empty() {
                let warning =
                    Diagnostic::warning(format!("`{}` is outside `values`, and so is ignored", entry.key));
                warnings.push(warning.at(Site { quotable: false, ..document.site(&entry.key_range) }));
            } else {
                self.problems.push(document.unknown_key(entry, "an environment", &keys));
            }
        }
        warnings
    }

    fn import(&mut self, node: &Node) -> Result<Import> {
        let document = self.document;
        let (written, options, range) = match (&node.content, node.text()) {
            (_, Some(name)) => (name, None, &node.range),
            (Content::Map(entries), _) if entries.len() == 1 => {
                (entries[0].key.as_str(), Some(&entries[0].value), &entries[0].key_range)
            }
            _ => return Err(Error::new("an import is a name, or `NAME: {merge: false}`")),
        };
        options.map(|node| document.allow::<written::ImportOptions>(node, "an import")).transpose()?;
        let option = |name| options.and_then(|options| options.get(name));
        Ok(Import {
            written: written.to_owned(),
            reference: reference(written)?,
            merge: option("merge").map_or(Ok(true), |node| document.flag(node, "`merge`"))?,
            needs: option("needs").and_then(|node| self.contract(node)),
            range: range.clone(),
        })
    }

    fn values(&mut self, node: Option<&Node>, warnings: &mut Vec<Diagnostic>) -> Expr {
        let Some(node) = node else { return Expr { form: Form::Map(BTreeMap::new()), range: 0..0 } };
        let entries = self.keep(self.document.entries(node, "`values`"), &node.range).unwrap_or_default();
        for entry in entries.iter().filter(|entry| RESERVED.contains(&entry.key.as_str())) {
            let error = self.document.error(&entry.key_range, format!("`{}` is a reserved key", entry.key));
            self.problems.push(error.hint("give the value another name"));
        }
        // `pulumiConfg` would be a value like any other, and reach no stack.
        let slips = slips(node, &written::EXPORTS)
            .map(|slip| self.document.unknown_key(slip, "`values`", &written::EXPORTS));
        warnings.extend(slips.flat_map(|error| error.unquoted().diagnostics).map(|diagnostic| Diagnostic {
            severity: Severity::Warning,
            message: "this is an ordinary value, which is exported to no stack or process".into(),
            ..diagnostic
        }));
        let values = self.expression(node);
        if matches!(values.form, Form::Call(..) | Form::Open(..) | Form::Plaintext(_) | Form::Ciphertext(_)) {
            let error = self.document.error(&node.range, "`values` cannot be a function's result");
            self.problems.push(error.hint("put the call under a name"));
        }
        values
    }

    fn contract(&mut self, node: &Node) -> Option<Contract> {
        let path = |item: &Node| PropertyPath::parse(self.document.text(item, "a path")?);
        let terms = match (&node.content, Data::from(node)) {
            (Content::List(items), _) => items.iter().map(path).collect::<Result<_>>().map(Terms::Paths),
            (_, Data::Text(text)) if text.starts_with('$') => Ok(Terms::Computed(self.expression(node))),
            (_, Data::Text(name)) => reference(&name).map(Terms::SameAs),
            (_, schema) => Ok(Terms::Schema((&schema).into())),
        };
        Some(Contract { terms: self.keep(terms, &node.range)?, range: node.range.clone() })
    }
}

fn reference(text: &str) -> Result<Reference> {
    Reference::parse(text).map_err(|error| error.class(ErrorClass::General))
}
