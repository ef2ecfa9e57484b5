//! Rules in CEL, which need no runtime.

mod cost;
mod expression;
mod functions;
mod judging;
mod tree;
mod unknowns;
mod variables;
pub mod written;

use std::collections::HashSet;

use purlin_config::gather_all;
use purlin_config::yaml::{Document, Node};
use purlin_core::policy::Level;
use purlin_core::schema::short_token;
use purlin_core::{Result, Site, err, fits, suggest};
use serde_json::Map;

use self::expression::{Expression, Template};
use self::variables::{OF_RESOURCE, OF_STACK};
use crate::configuration::{LEVEL, RuleInfo, read_level};
use crate::{Description, literal};

pub const RUNTIME: &str = "cel";
const SEVERITIES: [&str; 4] = ["low", "medium", "high", "critical"];

pub struct Rules(pub Vec<Rule>);

pub struct Rule {
    pub info: RuleInfo,
    pub site: Site,
    severity: Option<String>,
    when: Option<Expression>,
    /// A rule about the whole stack has one, with no types.
    cases: Vec<Case>,
    message: Option<Template>,
}

struct Case {
    types: Vec<String>,
    condition: Expression,
}

impl Rules {
    pub(crate) fn of_pack(document: &Document) -> Result<Self> {
        let root = &document.root;
        document.allow::<written::Pack>(root, "a policy pack")?;
        literal::required_text(document, root, "name", "a policy pack")?;
        let level = root.get(LEVEL).map_or(Ok(Level::Mandatory), |node| read_level(document, node))?;
        let rules = Self::read(document, literal::items(document, root, "rules")?, level)?;
        if rules.0.is_empty() {
            return Err(document.error(&root.range, "a policy pack needs `rules`"));
        }
        Ok(rules)
    }

    pub fn read(document: &Document, nodes: &[Node], level: Level) -> Result<Self> {
        let mut names = HashSet::new();
        let read = |node: &Node| {
            let rule = Rule::read(document, node, level)?;
            if !names.insert(rule.info.name.clone()) {
                return Err(err!("two rules are called `{}`", rule.info.name).at(rule.site));
            }
            Ok(rule)
        };
        gather_all(nodes.iter().map(read)).map(Self)
    }

    pub(crate) fn describe(&self, name: &str) -> Description {
        Description {
            name: name.into(),
            version: "0.0.1".into(),
            runtime: RUNTIME.into(),
            rules: self.0.iter().map(|rule| rule.info.clone()).collect(),
            initial_config: Default::default(),
        }
    }
}

impl Rule {
    fn read(document: &Document, node: &Node, level: Level) -> Result<Self> {
        document.allow::<written::Rule>(node, "a rule")?;
        let name = literal::required_text(document, node, "name", "a rule")?;
        let listed = literal::items(document, node, "cases")?;
        let variables: &[_] =
            if listed.is_empty() && node.get("type").is_none() { &OF_STACK } else { &OF_RESOURCE };
        if let Some(extra) = node.get("type").or(node.get("condition"))
            && !listed.is_empty()
        {
            let message = "a rule has either `cases`, or a `type` and a `condition`";
            return Err(document.error(&extra.range, message));
        }
        listed.iter().try_for_each(|case| document.allow::<written::Case>(case, "a case"))?;
        let case = |node: &Node| {
            let types = literal::texts(document, node, "type")?;
            let lacking = |key| document.error(&node.range, format!("the rule `{name}` needs a `{key}`"));
            if types.is_empty() && variables == OF_RESOURCE {
                return Err(lacking("type"));
            }
            let condition = node.get("condition").ok_or_else(|| lacking("condition"))?;
            Ok(Case { types, condition: Expression::read(document, condition, variables)? })
        };
        let severity = document.optional_text(node, "severity")?;
        if let Some((text, node)) =
            severity.as_deref().filter(|text| !SEVERITIES.contains(text)).zip(node.get("severity"))
        {
            let error = document.error(&node.range, format!("`{text}` is not a severity"));
            return Err(error.maybe_hint(suggest::near_or_all(text, SEVERITIES)));
        }
        let (mut properties, mut required) = (Map::new(), Vec::new());
        if let Some(schema) = node.get("configSchema") {
            document.allow::<written::ConfigSchema>(schema, "`configSchema`")?;
            properties = document.map_of(schema, "properties", |node| Ok(literal::json(node)))?;
            required = literal::texts(document, schema, "required")?;
        }
        let cases = if listed.is_empty() { std::slice::from_ref(node) } else { listed };
        let template = |message: &Node| Template::read(document, message, variables);
        Ok(Self {
            site: document.site(&node.get("name").unwrap_or(node).range),
            severity,
            when: node.get("when").map(|when| Expression::read(document, when, variables)).transpose()?,
            cases: cases.iter().map(case).collect::<Result<_>>()?,
            message: node.get("message").map(template).transpose()?,
            info: RuleInfo {
                description: document.optional_text(node, "description")?.unwrap_or_default(),
                enforcement_level: node.get(LEVEL).map_or(Ok(level), |node| read_level(document, node))?,
                name,
                properties,
                required,
            },
        })
    }

    pub fn is_about_stack(&self) -> bool {
        self.cases.iter().all(|case| case.types.is_empty())
    }

    pub fn covers(&self, token: &str) -> bool {
        self.cases.iter().any(|case| case.covers(token))
    }
}

impl Case {
    fn covers(&self, token: &str) -> bool {
        self.types.iter().any(|pattern| type_fits(pattern, token))
    }
}

/// In its short or its full form. The stack and providers are meant only by a pattern that starts with `pulumi:`.
pub fn type_fits(pattern: &str, token: &str) -> bool {
    let is_hidden = token.starts_with("pulumi:") && !pattern.starts_with("pulumi:");
    !is_hidden && (fits(pattern, token) || fits(&short_token(pattern), &short_token(token)))
}
