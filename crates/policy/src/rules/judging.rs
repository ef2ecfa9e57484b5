//! Rules with their configuration, at work on one stack.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use cel::{Context, ExecutionError};
use purlin_core::policy::{Finding, Level, Pack, Policy, Subject, Verdict, Whole};
use purlin_core::{Properties, Result, TypeToken, Value, json, lock};

use super::expression::{Answer, Expression};
use super::functions::ENVIRONMENT;
use super::variables::{self, CONFIG, OPERATION, STACK, Topic};
use super::{Case, Rule, Rules};
use crate::PackContext;
use crate::configuration::Configured;

pub struct BoundRules {
    rules: Arc<Rules>,
    pack: Pack,
    /// For each rule.
    settings: Vec<(Level, Properties)>,
    root: Context<'static, 'static>,
    by_type: Mutex<HashMap<TypeToken, Arc<[Place]>>>,
}

/// The index of a rule, and that of one of its cases.
type Place = (usize, usize);

impl Rules {
    pub fn bind(
        self: Arc<Self>,
        pack: Pack,
        configured: Vec<Configured>,
        pack_context: &PackContext,
    ) -> Result<BoundRules> {
        let mut root = Context::with_env(ENVIRONMENT.clone());
        root.add_variable_as_val(STACK, variables::stack(pack_context));
        let settings =
            configured.into_iter().map(|rule| Ok((rule.level, json::decode_properties(rule.settings)?)));
        let settings = settings.collect::<Result<_>>()?;
        Ok(BoundRules { rules: self, pack, settings, root, by_type: Mutex::default() })
    }
}

impl BoundRules {
    fn places(&self, test: impl Fn(&Case) -> bool) -> Arc<[Place]> {
        let enabled =
            self.rules.0.iter().enumerate().filter(|(place, _)| self.settings[*place].0 != Level::Disabled);
        enabled.filter_map(|(place, rule)| Some((place, rule.cases.iter().position(&test)?))).collect()
    }

    fn judge(&self, topic: Topic<'_>, places: &[Place]) -> Vec<Finding> {
        let (mut scope, mut present, mut findings) = (self.root.new_inner_scope(), Vec::new(), Vec::new());
        let has_unknowns = !places.is_empty() && topic.has_unknowns();
        for &(place, case) in places {
            let (rule, (level, settings)) = (&self.rules.0[place], &self.settings[place]);
            let condition = &rule.cases[case].condition;
            let reads =
                || rule.when.iter().chain([condition]).flat_map(|expression| &expression.reads).copied();
            // Only rules that read `operation` see deletes. Otherwise a resource that breaks a rule could not be deleted.
            if matches!(topic, Topic::Resource(subject) if subject.is_deletion())
                && !reads().any(|name| name == OPERATION)
            {
                continue;
            }
            for name in reads() {
                if name == CONFIG {
                    scope.add_variable_as_val(CONFIG, variables::object(settings, false));
                } else if !present.contains(&name) {
                    present.push(name);
                    if let Some(value) = topic.variable(name, false) {
                        scope.add_variable_as_val(name, value);
                    }
                }
            }
            let ask = |expression: &Expression| expression.ask(&scope, has_unknowns);
            let applies = rule.when.as_ref().map_or(Answer::Known(true), ask);
            if matches!(applies, Answer::Known(false)) {
                continue;
            }
            let (verdict, message) = match (applies, ask(condition)) {
                (_, Answer::Known(true)) => continue,
                (Answer::Unknown, _) | (_, Answer::Unknown) => (
                    Verdict::Undecided,
                    "It reads a value that is not known yet, and is checked again once that is.".into(),
                ),
                (Answer::Failed(error), _) | (_, Answer::Failed(error)) => {
                    let message = self.message(rule, condition, topic, settings);
                    (Verdict::Violated, format!("{message}\n{}", explain(&error, rule, topic, settings)))
                }
                _ => (Verdict::Violated, self.message(rule, condition, topic, settings)),
            };
            findings.push(Finding {
                severity: rule.severity.clone(),
                ..self.pack.finding(&rule.info.name, *level, verdict, topic.urn(), message)
            });
        }
        findings
    }

    /// The expressions in a message see secrets masked.
    fn message(
        &self,
        rule: &Rule,
        condition: &Expression,
        topic: Topic<'_>,
        settings: &Properties,
    ) -> String {
        let Some(template) = &rule.message else {
            return Some(rule.info.description.clone())
                .filter(|text| !text.is_empty())
                .unwrap_or_else(|| format!("This must hold: {}", condition.source.trim()));
        };
        let mut scope = self.root.new_inner_scope();
        scope.add_variable_as_val(CONFIG, variables::object(settings, true));
        for name in template.reads() {
            if let Some(value) = topic.variable(name, true) {
                scope.add_variable_as_val(name, value);
            }
        }
        template.fill(&scope)
    }
}

/// A rule that cannot be evaluated has not been met. The library's errors quote values.
fn explain(error: &ExecutionError, rule: &Rule, topic: Topic<'_>, settings: &Properties) -> String {
    let has_secrets = topic.has(|value| value.secret) || settings.values().any(Value::contains_secret);
    let mut expressions = rule.when.iter().chain(rule.cases.iter().map(|case| &case.condition));
    let is_safe = super::cost::is_overrun(error)
        || matches!(
            error,
            ExecutionError::NoSuchOverload(_)
                | ExecutionError::UndeclaredReference(_)
                | ExecutionError::UnexpectedType { .. }
        );
    match error {
        // A key may have been computed from a secret.
        ExecutionError::NoSuchKey(key)
            if !has_secrets || expressions.any(|expression| expression.source.contains(key.as_str())) =>
        {
            format!("The rule reads `{key}`, which is not set. A rule can allow for that with has(...).")
        }
        _ if is_safe || !has_secrets => format!("The rule could not be evaluated: {error}"),
        _ => "The rule could not be evaluated. The reason is not shown, since it may quote a secret.".into(),
    }
}

#[async_trait]
impl Policy for BoundRules {
    fn pack(&self) -> &Pack {
        &self.pack
    }

    async fn judge_resource(&self, subject: &Subject) -> Result<Vec<Finding>> {
        let token = &subject.step.record.type_token;
        let find = || self.places(|case| case.covers(token.as_str()));
        let places = lock(&self.by_type).entry(token.clone()).or_insert_with(find).clone();
        Ok(self.judge(Topic::Resource(subject), &places))
    }

    async fn judge_stack(&self, stack: &Whole) -> Result<Vec<Finding>> {
        Ok(self.judge(Topic::Stack(stack), &self.places(|case| case.types.is_empty())))
    }
}
