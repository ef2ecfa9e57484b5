//! Reads a program's sections. Mistakes are collected, and the parse goes on.

use std::collections::HashMap;

use purlin_config::declaration::Declaration;
use purlin_config::yaml::{Content, Document, Entry, Node};
use purlin_config::{declaration, project};
use purlin_core::program::PluginChoice;
use purlin_core::{Diagnostic, Error, Events, Result, err, suggest};

use crate::ast::{Body, Component, Definition, Expr, ExprKind, Resource, Span, Template, Token};
use crate::builtins::Builtin;
use crate::options::RESOURCE_OPTIONS;
use crate::order::REQUIRED_VERSION;

const SECTIONS: [&str; 6] = ["configuration", "variables", "resources", "outputs", "components", "pulumi"];
const COMPONENT_FIELDS: [&str; 6] = ["name", "description", "inputs", "variables", "resources", "outputs"];
const RESOURCE_FIELDS: [&str; 6] = ["type", "name", "properties", "options", "get", "defaultProvider"];

pub struct Parser<'a> {
    pub document: &'a Document,
    pub events: &'a Events,
    pub problems: Vec<Error>,
}

impl Parser<'_> {
    pub fn ok_or_report<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.problems.push(error)).ok()
    }

    pub fn report(&mut self, span: &Span, error: Error) {
        self.problems.push(error.at(self.document.site(span)));
    }

    fn entries<'n>(&mut self, node: &'n Node, what: &str) -> &'n [Entry] {
        self.ok_or_report(self.document.entries(node, what)).unwrap_or_default()
    }

    /// The fields of a fixed set that are given, by their proper spelling. As in Pulumi, case is ignored.
    pub fn fields<'n>(
        &mut self,
        node: &'n Node,
        what: &str,
        known: &[&'static str],
    ) -> HashMap<&'static str, &'n Node> {
        let mut fields = HashMap::new();
        for entry in self.entries(node, what) {
            match known.iter().find(|name| name.eq_ignore_ascii_case(&entry.key)) {
                Some(_) if entry.value.is_null() => {}
                Some(name) => _ = fields.insert(*name, &entry.value),
                None if known == RESOURCE_FIELDS && RESOURCE_OPTIONS.contains(&entry.key.as_str()) => {
                    let error = err!("{what} has no `{}`", entry.key);
                    self.report(&entry.key_range, error.hint("it belongs under `options`"));
                }
                None => self.problems.push(self.document.unknown_key(entry, what, known)),
            }
        }
        fields
    }

    pub fn template(&mut self, project: &str, is_project_file: bool) -> Template {
        let mut template = Template::default();
        let document = self.document;
        for entry in self.entries(&document.root, "a program") {
            let section = &entry.value;
            match entry.key.to_lowercase().as_str() {
                "config" if is_project_file => {}
                "config" | "configuration" => template.config.extend(self.declarations(section, project)),
                "pulumi" => template.definitions.extend(self.required_version(section)),
                "components" if is_project_file => {
                    let entries = self.entries(section, "`components`");
                    template.components = entries.iter().map(|entry| self.component(entry)).collect();
                }
                "components" => {
                    self.report(&entry.key_range, Error::new("`components` belongs in the project file"))
                }
                name @ ("variables" | "resources" | "outputs") => self.section(name, section, &mut template),
                _ => self.other_key(entry),
            }
        }
        template
    }

    fn component(&mut self, entry: &Entry) -> Component {
        let fields = self.fields(&entry.value, "a component", &COMPONENT_FIELDS);
        let config = fields.get("inputs").map(|inputs| self.declarations(inputs, "input"));
        let mut template = Template { config: config.unwrap_or_default(), ..Template::default() };
        for name in ["variables", "resources", "outputs"] {
            if let Some(section) = fields.get(name) {
                self.section(name, section, &mut template);
            }
        }
        Component { name: entry.key.clone(), template }
    }

    fn declarations(&mut self, section: &Node, namespace: &str) -> Vec<Declaration> {
        self.ok_or_report(declaration::parse_all(self.document, section, namespace)).unwrap_or_default()
    }

    fn section(&mut self, name: &str, section: &Node, template: &mut Template) {
        for entry in self.entries(section, &format!("`{name}`")) {
            let span = entry.key_range.clone();
            let body = match name {
                "outputs" => {
                    template.outputs.push((entry.key.clone(), self.expression(&entry.value)));
                    continue;
                }
                "variables" => Body::Variable(self.expression(&entry.value)),
                // An invalid resource keeps its name, so that references to it are not reported too.
                _ => self.resource(entry).unwrap_or(Body::Variable(Expr::new(ExprKind::Invalid, &span))),
            };
            template.definitions.push(Definition { name: entry.key.clone(), span, body });
        }
    }

    /// A misspelt or misplaced section is an error, because ignoring it would delete the resources in it.
    fn other_key(&mut self, entry: &Entry) {
        let known = || SECTIONS.into_iter().chain(project::KEYS);
        let is_extension = entry.key.starts_with(['.', '_']) || entry.key.starts_with("x-");
        if is_extension || known().any(|key| key.eq_ignore_ascii_case(&entry.key)) {
            return;
        }
        let message = format!("a program has no section `{}`", entry.key);
        let site = self.document.site(&entry.key_range);
        let is_resource =
            |node: &Node| node.get("type").and_then(Node::text).is_some_and(|token| token.contains(':'));
        let holds_resources = matches!(&entry.value.content, Content::Map(inner) if inner.iter().any(|inner| is_resource(&inner.value)));
        let hint = suggest::did_you_mean(&entry.key, SECTIONS.into_iter().chain(["config"])).or_else(|| {
            (is_resource(&entry.value) || holds_resources)
                .then(|| "resources belong under `resources`".into())
        });
        match hint {
            Some(hint) => self.problems.push(Error::new(message).at(site).hint(hint)),
            None => {
                let ignored = || "it is ignored; a key that starts with `x-` is ignored silently".into();
                let hint = suggest::did_you_mean(&entry.key, known()).unwrap_or_else(ignored);
                self.events.say(Diagnostic::warning(message).at(site).hint(hint));
            }
        }
    }

    /// It is a variable that every resource needs, since it may be any expression.
    fn required_version(&mut self, section: &Node) -> Option<Definition> {
        let node = *self.fields(section, "`pulumi`", &["requiredVersion"]).get("requiredVersion")?;
        let check =
            Expr::new(ExprKind::Builtin(Builtin::RequireVersion, vec![self.expression(node)]), &node.range);
        Some(Definition {
            name: REQUIRED_VERSION.into(),
            span: node.range.clone(),
            body: Body::Variable(check),
        })
    }

    fn resource(&mut self, entry: &Entry) -> Option<Body> {
        let document = self.document;
        let fields = self.fields(&entry.value, "a resource", &RESOURCE_FIELDS);
        let (options, plugin) = self.options(fields.get("options").copied(), &RESOURCE_OPTIONS);
        let mut properties = fields.get("properties").map(|node| self.expression(node));
        let mut get_id = None;
        if let Some(get) = fields.get("get") {
            let lookup = self.fields(get, "`get`", &["id", "state"]);
            if properties.is_some() {
                let error = Error::new("a resource has either `properties` or `get`, not both");
                self.report(&entry.key_range, error.hint("`get` takes its inputs as `state`"));
            }
            get_id = Some(match lookup.get("id") {
                Some(id) => self.expression(id),
                None => {
                    self.report(&get.range, Error::new("`get` needs an `id`"));
                    Expr::new(ExprKind::Invalid, &get.range)
                }
            });
            properties = lookup.get("state").map(|node| self.expression(node));
        }
        let name = fields.get("name").and_then(|node| self.plain_text(node, "`name`"));
        let is_default_provider = fields
            .get("defaultProvider")
            .and_then(|node| self.ok_or_report(document.flag(node, "`defaultProvider`")));
        let Some(token) = fields.get("type") else {
            let error = err!("the resource `{}` has no `type`", entry.key);
            self.report(&entry.key_range, error.hint("add one, such as `type: purlin:fs:File`"));
            return None;
        };
        Some(Body::Resource(Box::new(Resource {
            token: self.token(token, "`type`", plugin)?,
            name: name.filter(|name| !name.is_empty()),
            properties,
            get_id,
            options,
            is_default_provider: is_default_provider.unwrap_or(false),
            resolved: None,
        })))
    }

    pub fn token(&mut self, node: &Node, what: &str, plugin: PluginChoice) -> Option<Token> {
        let text = self.plain_text(node, what)?;
        if !is_token(&text) {
            let error = err!("`{text}` is not a valid {what}");
            self.report(&node.range, error.hint("write package:module:Name, or package:Name"));
            return None;
        }
        Some(Token { text, span: node.range.clone(), plugin })
    }

    /// The choice of plugin is taken out, since it is needed before anything is evaluated.
    pub fn options(
        &mut self,
        node: Option<&Node>,
        known: &[&'static str],
    ) -> (Vec<(&'static str, Expr)>, PluginChoice) {
        let mut fields = node.map(|node| self.fields(node, "`options`", known)).unwrap_or_default();
        let mut take = |name: &str| self.plain_text(fields.remove(name)?, &format!("`{name}`"));
        let (version, download_url) = (take("version"), take("pluginDownloadURL"));
        let plugin = PluginChoice { version, download_url, ..PluginChoice::default() };
        (known.iter().filter_map(|name| Some((*name, self.expression(fields.get(name)?)))).collect(), plugin)
    }

    pub fn plain_text(&mut self, node: &Node, what: &str) -> Option<String> {
        let text = self.ok_or_report(self.document.text(node, what))?;
        if text.replace("$$", "").contains("${") {
            self.report(&node.range, err!("{what} must be plain text, without `${{...}}`"));
            return None;
        }
        Some(text.replace("$$", "$"))
    }
}

/// Whether the text has the form `package:Name` or `package:module:Name`.
pub fn is_token(text: &str) -> bool {
    (2..=3).contains(&text.split(':').count()) && !text.split(':').any(str::is_empty)
}
