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
use crate::sdks::Sdks;

/// A package that has no schema, or whose plugin failed, has no entry, and its uses go unchecked.
pub type Schemas = HashMap<PluginSpec, Arc<Schema>>;

impl Token {
    pub fn plugin_spec(&self) -> PluginSpec {
        PluginSpec::new(self.plugin.package_for(&self.text), self.plugin.clone())
    }

    pub fn is_provider(&self) -> bool {
        self.text.starts_with("pulumi:providers:")
    }
}

/// Writes `provider:` into every use of a package for which a resource says `defaultProvider: true`.
pub fn apply_default_providers(
    template: &mut Template,
    sdks: &Sdks,
    document: &Document,
    problems: &mut Vec<Error>,
) {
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
        if let Some(name) = defaults.get(sdks.base_of(package_of(&token.text)))
            && needs_provider
        {
            options.push(("provider", Expr::new(ExprKind::Access(PropertyPath::key(name)), &token.span)));
        }
    });
}

/// The first use of each plugin. A package that is not pinned takes the version that is stated for it anywhere.
pub fn uses(template: &mut Template, project: &Project, sdks: &Sdks) -> HashMap<PluginSpec, Span> {
    let mut stated: HashMap<String, PluginChoice> = HashMap::new();
    let pinned = |package: &str| {
        let extended = || {
            Some(PluginChoice {
                extension: None,
                base: None,
                ..sdks.extensions.get(package)?.first()?.clone()
            })
        };
        let mut choice = sdks.pins.get(package).cloned().or_else(extended).unwrap_or_default();
        choice.fill_from(&project.plugin_choice(package));
        choice
    };
    let resources = template.definitions.iter().filter_map(|definition| match &definition.body {
        Body::Resource(resource) => Some(&resource.token),
        Body::Variable(_) => None,
    });
    for token in resources {
        let package = package_of(&token.text);
        let choice = stated.entry(package.to_owned()).or_insert_with(|| pinned(package));
        if !sdks.pins.contains_key(package) {
            choice.fill_from(&token.plugin);
        }
    }
    // Where an invoke gets its plugin from is no concern of the resources.
    template.each_use(|token, _| {
        let package = package_of(&token.text);
        let choice = stated.entry(package.to_owned()).or_insert_with(|| pinned(package));
        choice.version = choice.version.take().or_else(|| token.plugin.version.clone());
    });
    let mut first_uses = HashMap::new();
    template.each_use(|token, _| {
        token.plugin.fill_from(&stated[package_of(&token.text)]);
        first_uses.entry(token.plugin_spec()).or_insert_with(|| token.span.clone());
    });
    first_uses
}

pub async fn load(
    template: &mut Template,
    (project, sdks): (&Project, &Sdks),
    host: &dyn Host,
    document: &Document,
    problems: &mut Vec<Error>,
) -> Schemas {
    let mut wanted = uses(template, project, sdks);
    let extensions_of = |spec: &PluginSpec| {
        let extensions = sdks.extensions.get(&spec.package).into_iter().flatten();
        Vec::from_iter(extensions.map(|extension| PluginSpec::new(&spec.package, extension.clone())))
    };
    for (spec, span) in wanted.clone() {
        wanted.extend(extensions_of(&spec).into_iter().map(|extension| (extension, span.clone())));
    }
    let loads = wanted.into_iter().map(|(spec, span)| async move { (host.schema(&spec).await, spec, span) });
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
    template.each_use(|token, _| {
        let has_it = |spec: &PluginSpec| {
            let schema = schemas.get(spec);
            schema.is_some_and(|schema| {
                schema.resource(&token.text).is_ok() || schema.function(&token.text).is_ok()
            })
        };
        let own = token.plugin_spec();
        let spec = extensions_of(&own).into_iter().find(has_it).unwrap_or(own);
        // Only its schema has the parameters from which a parameterised package is started.
        if let Some(choice) = choices.get(&spec) {
            token.plugin = choice.clone();
        }
    });
    schemas
}
