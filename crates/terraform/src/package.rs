//! One provider binary as a Pulumi package: its tokens, and the definition behind each.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use purlin_core::{Context, Result, err, lock};

use crate::catalog::{Catalog, Span};
use crate::install::Installed;
use crate::names::{self, AutoName, Entry, Table, Tokens};
use crate::shape::{Field, Type};

pub struct Package {
    pub name: String,
    pub installed: Installed,
    /// Such as `terraform-provider-aws 6.46.0`.
    pub label: String,
    pub catalog: Catalog,
    /// Without its rows, which are in `resources` and `functions`.
    pub table: Table,
    pub config: Definition,
    pub resources: Tokens,
    pub functions: Tokens,
    definitions: Mutex<HashMap<(Sort, String), Arc<Definition>>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Sort {
    Resource,
    Function,
}

/// A resource type, a data source or the provider's configuration.
#[derive(Default)]
pub struct Definition {
    /// Terraform's name.
    pub type_name: String,
    pub r#type: Type,
    pub version: i64,
    pub description: String,
    /// The type of its identity, and the version of that.
    pub identity: Option<(Type, i64)>,
    pub entry: Entry,
    pub autonames: Vec<AutoName>,
}

impl Package {
    pub fn new(name: &str, installed: Installed, catalog: Catalog) -> Result<Self> {
        let mut table = if installed.name == name { Table::of(name)? } else { Table::default() };
        let (index, names) = (&catalog.index, (name, installed.name.as_str()));
        let tokens = |verb: &'static str, types: &BTreeMap<String, Span>, rows| {
            Tokens::new(names, verb, types.keys().map(String::as_str), rows, &table.prefixes)
        };
        let resources = tokens("", &index.resources, std::mem::take(&mut table.resources));
        let functions = tokens("get", &index.data_sources, std::mem::take(&mut table.functions));
        let label = installed.label();
        let config = define(&catalog, &label, "the provider", index.provider, table.config.read()?)?;
        let (name, definitions) = (name.to_owned(), Mutex::default());
        Ok(Self { name, installed, label, catalog, table, config, resources, functions, definitions })
    }

    pub fn tokens(&self, sort: Sort) -> &Tokens {
        if sort == Sort::Resource { &self.resources } else { &self.functions }
    }

    pub fn find(&self, sort: Sort, token: &str) -> Result<Option<Arc<Definition>>> {
        let key = (sort, token.to_owned());
        if let Some(known) = lock(&self.definitions).get(&key) {
            return Ok(Some(known.clone()));
        }
        let Some((type_name, entry)) = self.tokens(sort).find(token)? else { return Ok(None) };
        let index = &self.catalog.index;
        let spans = if sort == Sort::Resource { &index.resources } else { &index.data_sources };
        let mut definition = define(&self.catalog, &self.label, type_name, spans[type_name], entry)?;
        if sort == Sort::Resource {
            let identity =
                index.identities.get(type_name).map(|span| self.catalog.read(*span)).transpose()?;
            definition.identity = identity.as_deref().map(Type::from_identity_schema).transpose()?;
            definition.autonames = self.autonames_of(&definition);
        }
        Ok(Some(lock(&self.definitions).entry(key).or_insert(Arc::new(definition)).clone()))
    }

    pub fn require(&self, sort: Sort, token: &str) -> Result<Arc<Definition>> {
        self.find(sort, token)?.ok_or_else(|| {
            let name = token.rsplit(':').next().unwrap_or_default();
            if sort == Sort::Function && !name.starts_with("get") {
                return err!("{token} is no data source of {}", self.label)
                    .hint("provider-defined functions are not supported; work the value out in the program");
            }
            let what = if sort == Sort::Resource { "resource type" } else { "function" };
            err!("{} has no {what} {token}", self.label).hint(format!(
                "install a version that has it, or Pulumi's own plugin; `purlin schema {}` lists what this one has",
                self.name
            ))
        })
    }

    /// Empty for a resource type that the provider lacks.
    pub fn attributes_of(&self, type_name: &str) -> Result<BTreeSet<String>> {
        let Some(span) = self.catalog.index.resources.get(type_name) else { return Ok(BTreeSet::new()) };
        let definition = define(&self.catalog, &self.label, type_name, *span, Entry::default())?;
        Ok(definition.r#type.fields().iter().map(|field| field.attribute.clone()).collect())
    }

    /// Without a table, purlin cannot tell what a purely optional name means, so it does not generate one.
    fn autonames_of(&self, definition: &Definition) -> Vec<AutoName> {
        let listed = self.table.habits.autonames.get(&definition.type_name);
        let mut rules = listed.cloned().unwrap_or_else(|| vec![AutoName::default()]);
        let is_nameable = |field: &Field| {
            matches!(field.r#type, Type::String)
                && (field.required || (field.optional && (field.computed || self.table.exists())))
        };
        rules.retain(|rule| definition.r#type.field(&rule.attribute).is_some_and(is_nameable));
        rules
    }
}

fn define(catalog: &Catalog, label: &str, type_name: &str, span: Span, entry: Entry) -> Result<Definition> {
    let (mut r#type, version, description) = Type::from_schema(&catalog.read(span)?, catalog.index.protocol)
        .with_context(|| format!("{label} has a malformed schema for {type_name}"))?;
    names::assign(&mut r#type, &entry);
    let type_name = type_name.to_owned();
    Ok(Definition { type_name, r#type, version, description, entry, ..Definition::default() })
}

impl Definition {
    /// Whether purlin supplies the field when a program does not.
    pub fn fills_in(&self, field: &Field) -> bool {
        self.entry.defaults.contains_key(&field.attribute)
            || self.autonames.iter().any(|rule| rule.attribute == field.attribute)
    }
}
