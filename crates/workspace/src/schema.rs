//! A type's inputs and outputs, read from its package's schema.

use std::collections::BTreeMap;
use std::sync::Arc;

use purlin_core::provider::{Host, PluginSpec};
use purlin_core::schema::{ResourceSpec, Schema, TypeSpec, short_token};
use purlin_core::urn::package_of;
use purlin_core::{Result, err};
use purlin_providers::LocalHost;
use serde::Serialize;

use crate::runtime::run_interruptible;
use crate::workspace::Workspace;

/// Pulumi's types refer to each other, so the whole of one can be vast.
const MAX_REFERENCES: usize = 6;

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Described {
    Resource { inputs: Nodes, outputs: Nodes },
    Function { inputs: Nodes, outputs: Nodes },
    Package { resources: Vec<String>, functions: Vec<String> },
}

pub type Nodes = BTreeMap<String, Node>;

#[derive(Default, Serialize)]
pub struct Node {
    pub r#type: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub items: Option<Box<Node>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub properties: Option<Nodes>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub required: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub secret: bool,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub description: String,
}

/// Describes each type, and gives its full token. `depth` limits the levels of nested properties.
pub fn describe(workspace: &Workspace, types: &[String], depth: usize) -> Result<Vec<(String, Described)>> {
    run_interruptible(workspace.ui.as_ref(), async {
        let host = workspace.plugins.quiet_host(workspace.project()?)?;
        let described = describe_all(workspace, &host, types, depth).await;
        host.shut_down().await;
        described
    })
}

async fn describe_all(
    workspace: &Workspace,
    host: &LocalHost,
    types: &[String],
    depth: usize,
) -> Result<Vec<(String, Described)>> {
    let mut schemas: BTreeMap<&str, Arc<Schema>> = BTreeMap::new();
    let mut described = Vec::new();
    for written in types {
        let package = package_of(written);
        if !schemas.contains_key(package) {
            let choice = workspace.project()?.map(|project| project.plugin_choice(package));
            let schema = host.schema(&PluginSpec::new(package, choice.unwrap_or_default())).await?;
            let schema = schema.ok_or_else(|| err!("the `{package}` plugin publishes no schema"))?;
            schemas.insert(package, schema);
        }
        described.push(describe_in(&schemas[package], written, depth)?);
    }
    Ok(described)
}

pub fn describe_in(schema: &Schema, written: &str, depth: usize) -> Result<(String, Described)> {
    Reader { schema, depth, references: Vec::new() }.describe(written)
}

struct Reader<'a> {
    schema: &'a Schema,
    depth: usize,
    /// Those that lead to the type being read.
    references: Vec<String>,
}

impl Reader<'_> {
    /// Also returns the full token.
    fn describe(&mut self, written: &str) -> Result<(String, Described)> {
        let schema = self.schema;
        if !written.contains(':') {
            let resources = schema.resources.tokens().map(short_token).collect();
            let functions = schema.functions.tokens().map(short_token).collect();
            return Ok((written.to_owned(), Described::Package { resources, functions }));
        }
        if let Some(provider) = &schema.provider
            && written.starts_with("pulumi:providers:")
        {
            return Ok((written.to_owned(), self.resource(provider)));
        }
        let looks_like_function =
            written.rsplit(':').next().is_some_and(|name| name.starts_with(char::is_lowercase));
        if schema.resources.resolve(written).is_some()
            || !(looks_like_function || schema.functions.resolve(written).is_some())
        {
            let (token, spec) = schema.resource(written)?;
            return Ok((token, self.resource(&spec)));
        }
        let (token, spec) = schema.function(written)?;
        let [inputs, outputs] = [&spec.inputs, &spec.outputs]
            .map(|side| side.as_ref().and_then(|side| self.node(side).properties).unwrap_or_default());
        Ok((token, Described::Function { inputs, outputs }))
    }

    fn resource(&mut self, spec: &ResourceSpec) -> Described {
        Described::Resource {
            inputs: self.nodes(&spec.input_properties, &spec.required_inputs),
            outputs: self.nodes(&spec.properties, &[]),
        }
    }

    fn nodes(&mut self, properties: &BTreeMap<String, TypeSpec>, required: &[String]) -> Nodes {
        let depth = self.depth;
        self.depth = depth.saturating_sub(1);
        let nodes = properties.iter().filter(|(_, spec)| !spec.is_synonym).map(|(name, spec)| {
            let (required, secret, description) =
                (required.contains(name), spec.secret, spec.description.trim().to_owned());
            (name.clone(), Node { required, secret, description, ..self.node(spec) })
        });
        let nodes = nodes.collect();
        self.depth = depth;
        nodes
    }

    fn node(&mut self, spec: &TypeSpec) -> Node {
        let plain = |r#type| Node { r#type, ..Node::default() };
        if let Some((referent, reference)) = self.schema.referent(spec).zip(spec.reference.clone()) {
            if self.references.contains(&reference) || self.references.len() == MAX_REFERENCES {
                return plain("object");
            }
            self.references.push(reference);
            let node = self.node(&referent);
            self.references.pop();
            return node;
        }
        let mut collection = |r#type, item: &Option<Box<TypeSpec>>| Node {
            items: Some(Box::new(item.as_ref().map_or(plain("any"), |item| self.node(item)))),
            ..plain(r#type)
        };
        match (spec.reference.as_deref(), spec.r#type.as_deref(), &spec.properties) {
            (Some("pulumi.json#/Asset"), ..) => plain("asset"),
            (Some("pulumi.json#/Archive"), ..) => plain("archive"),
            (_, Some("array"), _) => collection("list", &spec.items),
            (_, Some("object"), None) => collection("map", &spec.additional_properties),
            (_, _, Some(properties)) => Node {
                properties: (self.depth > 0).then(|| self.nodes(properties, &spec.required)),
                ..plain("object")
            },
            (_, Some("string"), _) => plain("string"),
            (_, Some("boolean"), _) => plain("boolean"),
            (_, Some("integer" | "number"), _) => plain("number"),
            _ => plain("any"),
        }
    }
}
