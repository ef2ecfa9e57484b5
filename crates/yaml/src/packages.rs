//! The packages that a program uses: their providers, versions and schemas.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::future::join_all;
use purlin_config::Project;
use purlin_config::yaml::Document;
use purlin_core::program::PluginChoice;
use purlin_core::provider::{Host, PluginSpec};
use purlin_core::schema::Schema;
use purlin_core::urn::package_of;
use purlin_core::{Error, PropertyPath};

use crate::ast::{Body, Expr, ExprKind, Span, Template, Token};

/// A package that has no schema, or whose plugin failed, has no entry, and its uses go unchecked.
pub type Schemas = HashMap<PluginSpec, Arc<Schema>>;

impl Token {
    pub fn plugin_spec(&self) -> PluginSpec {
        PluginSpec::new(package_of(&self.text), self.plugin.clone())
    }

    pub fn is_provider(&self) -> bool {
        self.text.starts_with("pulumi:providers:")
    }
}

/// Writes `provider:` into every use of a package for which a resource says `defaultProvider: true`.
pub fn apply_default_providers(template: &mut Template, document: &Document, problems: &mut Vec<Error>) {
    let mut defaults = HashMap::new();
    for definition in &template.definitions {
        let Body::Resource(resource) = &definition.body else { continue };
        let package = package_of(&resource.token.text);
        if resource.is_default_provider && !resource.token.is_provider() {
            problems.push(document.error(&definition.span, "only a provider can have `defaultProvider`"));
        } else if resource.is_default_provider
            && defaults.insert(package.to_owned(), definition.name.clone()).is_some()
        {
            let error = document.error(&definition.span, format!("`{package}` has two default providers"));
            problems.push(error.hint("keep one"));
        }
    }
    template.each_use(|token, options| {
        let needs_provider = !token.is_provider() && options.iter().all(|(name, _)| *name != "provider");
        if let Some(name) = defaults.get(package_of(&token.text))
            && needs_provider
        {
            options.push(("provider", Expr::new(ExprKind::Access(PropertyPath::key(name)), &token.span)));
        }
    });
}

/// The first use of each plugin. A version that is stated for a package anywhere applies wherever none is.
pub fn uses(template: &mut Template, project: &Project) -> HashMap<PluginSpec, Span> {
    let mut stated: HashMap<String, PluginChoice> = HashMap::new();
    template.each_use(|token, _| {
        let package = package_of(&token.text);
        let choice = stated.entry(package.to_owned()).or_insert_with(|| project.plugin_choice(package));
        fill(choice, &token.plugin);
    });
    let mut first_uses = HashMap::new();
    template.each_use(|token, _| {
        fill(&mut token.plugin, &stated[package_of(&token.text)]);
        first_uses.entry(token.plugin_spec()).or_insert_with(|| token.span.clone());
    });
    first_uses
}

pub async fn load(
    template: &mut Template,
    project: &Project,
    host: &dyn Host,
    document: &Document,
    problems: &mut Vec<Error>,
) -> Schemas {
    let loads = uses(template, project)
        .into_iter()
        .map(|(spec, span)| async move { (host.schema(&spec).await, spec, span) });
    let (mut schemas, mut choices) = (Schemas::new(), HashMap::new());
    for (loaded, spec, span) in join_all(loads).await {
        let with_choice =
            |schema: Arc<Schema>| schema.plugin_choice(&spec.choice).map(|choice| (choice, schema));
        match loaded.and_then(|schema| schema.map(with_choice).transpose()) {
            Ok(Some((choice, schema))) => {
                schemas.insert(PluginSpec::new(&spec.package, choice.clone()), schema);
                choices.insert(spec, choice);
            }
            Ok(None) => {}
            Err(error) => problems.push(error.at(document.site(&span))),
        }
    }
    // Only its schema has the parameters from which a parameterised package is started.
    template.each_use(|token, _| {
        if let Some(choice) = choices.get(&token.plugin_spec()) {
            token.plugin = choice.clone();
        }
    });
    schemas
}

fn fill(choice: &mut PluginChoice, from: &PluginChoice) {
    choice.version = choice.version.take().or_else(|| from.version.clone());
    choice.download_url = choice.download_url.take().or_else(|| from.download_url.clone());
    if choice.version == from.version {
        choice.checksums.extend(from.checksums.clone());
    }
}
