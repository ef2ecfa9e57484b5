//! `schema`: a type's inputs and outputs, under the names that YAML uses.

use std::collections::BTreeMap;
use std::sync::Arc;

use clap::{Args, ValueEnum};
use purlin_config::{form, settings_form};
use purlin_core::provider::{Host, PluginSpec};
use purlin_core::schema::{ResourceSpec, Schema, TypeSpec, short_token};
use purlin_core::urn::package_of;
use purlin_core::{Error, Events, Result};
use purlin_providers::LocalHost;
use purlin_report::text;
use serde::Serialize;

use crate::context::Context;
use crate::deploy;

/// Pulumi's types refer to each other, so the whole of one can be vast.
const MAX_REFERENCES: usize = 6;
const LONGEST_SUMMARY: usize = 90;

#[derive(Args)]
pub struct SchemaCommand {
    /// A resource type or function, such as aws:s3:Bucket. A package's name lists what it has
    #[arg(required_unless_present = "of_file", value_name = "TYPE")]
    types: Vec<String>,
    /// Print the JSON Schema of a kind of file instead, for an editor
    #[arg(long, value_name = "KIND", conflicts_with_all = ["types", "depth"])]
    of_file: Option<FileKind>,
    /// Show only so many levels of nested properties [default: 3, and all in JSON]
    #[arg(long, value_name = "N")]
    depth: Option<usize>,
    /// Print JSON
    #[arg(short, long)]
    json: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum FileKind {
    /// Purlin.yaml
    Settings,
    /// An environment's definition
    Environment,
    /// Artifacts and releases
    Manifest,
    /// PulumiPolicy.yaml with rules in CEL
    Policy,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
enum Described {
    Resource { inputs: Nodes, outputs: Nodes },
    Function { inputs: Nodes, outputs: Nodes },
    Package { resources: Vec<String>, functions: Vec<String> },
}

type Nodes = BTreeMap<String, Node>;

#[derive(Default, Serialize)]
struct Node {
    r#type: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    items: Option<Box<Node>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    properties: Option<Nodes>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    required: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    secret: bool,
    #[serde(skip_serializing_if = "String::is_empty")]
    description: String,
}

impl SchemaCommand {
    pub fn run(self, context: &Context) -> Result<()> {
        if let Some(kind) = self.of_file {
            return context.terminal.print_json(&match kind {
                FileKind::Settings => form::schema::<settings_form::File>(),
                FileKind::Environment => form::schema::<purlin_environments::Form>(),
                FileKind::Manifest => form::schema::<purlin_plans::artifacts::written::File>(),
                FileKind::Policy => form::schema::<purlin_policy::rules::written::Pack>(),
            });
        }
        let described = deploy::block_on(async {
            let host = LocalHost::new(deploy::host_options_without_stack(context)?, Events::new(drop));
            let described = self.describe_all(context, &host).await;
            host.shut_down().await;
            described
        })?;
        if self.json {
            return context.terminal.print_json(&BTreeMap::from_iter(described));
        }
        let pages: Vec<_> = described.iter().map(|(token, described)| page(token, described)).collect();
        context.terminal.print(&pages.join("\n\n"))
    }

    async fn describe_all(&self, context: &Context, host: &LocalHost) -> Result<Vec<(String, Described)>> {
        let mut schemas: BTreeMap<&str, Arc<Schema>> = BTreeMap::new();
        let mut described = Vec::new();
        for written in &self.types {
            let package = package_of(written);
            if !schemas.contains_key(package) {
                let choice = context.project()?.map(|project| project.plugin_choice(package));
                let schema = host.schema(&PluginSpec::new(package, choice.unwrap_or_default())).await?;
                schemas.insert(
                    package,
                    schema
                        .ok_or_else(|| Error::new(format!("the `{package}` plugin publishes no schema")))?,
                );
            }
            let depth = self.depth.unwrap_or(if self.json { usize::MAX } else { 3 });
            described
                .push(Reader { schema: &schemas[package], depth, references: Vec::new() }.describe(written)?);
        }
        Ok(described)
    }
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
            let (resources, functions) = (
                schema.resources.tokens().map(short_token).collect(),
                schema.functions.tokens().map(short_token).collect(),
            );
            return Ok((written.to_owned(), Described::Package { resources, functions }));
        }
        if let Some(provider) = schema.provider.as_ref().filter(|_| written.starts_with("pulumi:providers:"))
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

fn page(token: &str, described: &Described) -> String {
    let (kind, inputs, outputs) = match described {
        Described::Package { resources, functions } => {
            return resources
                .iter()
                .chain(functions)
                .map(|token| text::one_line(token))
                .collect::<Vec<_>>()
                .join("\n");
        }
        Described::Resource { inputs, outputs } => ("resource", inputs, outputs),
        Described::Function { inputs, outputs } => ("function", inputs, outputs),
    };
    let mut lines = vec![text::one_line(&format!("{} ({kind} {token})", short_token(token)))];
    for (heading, nodes) in [("Inputs:", inputs), ("Outputs:", outputs)] {
        let mut rows = Vec::new();
        add_rows(nodes, 1, &mut rows);
        lines.extend([String::new(), heading.to_owned()].into_iter().chain(text::table(&rows)));
    }
    lines.join("\n")
}

fn add_rows(nodes: &Nodes, level: usize, rows: &mut Vec<Vec<String>>) {
    for (name, node) in nodes {
        let layers: Vec<_> = std::iter::successors(Some(node), |node| node.items.as_deref()).collect();
        let marks = [(node.required, ", required"), (node.secret, ", secret")]
            .map(|(is_set, mark)| if is_set { mark } else { "" });
        let r#type =
            layers.iter().map(|layer| layer.r#type).collect::<Vec<_>>().join(" of ") + &marks.concat();
        rows.push(vec![
            format!("{}{}", "  ".repeat(level), text::one_line(name)),
            r#type,
            summary(&node.description),
        ]);
        layers
            .iter()
            .filter_map(|layer| layer.properties.as_ref())
            .for_each(|inner| add_rows(inner, level + 1, rows));
    }
}

fn summary(description: &str) -> String {
    let line = description.lines().next().unwrap_or_default();
    let sentence = text::one_line(line.split_inclusive(". ").next().unwrap_or_default().trim_end());
    match sentence.char_indices().nth(LONGEST_SUMMARY) {
        Some((end, _)) => format!("{}…", &sentence[..end]),
        None => sentence,
    }
}
