//! Which definitions need which, and an order in which each comes after all that it needs.

use std::collections::{HashMap, HashSet};

use purlin_config::declaration::Declaration;
use purlin_config::yaml::Document;
use purlin_core::Error;
use purlin_core::diagnostic::MOST_REPORTED;

use crate::ast::{Body, ExprKind, Template};
use crate::config::PULUMI;

pub const REQUIRED_VERSION: &str = "pulumi.requiredVersion";

/// Definitions are known by their position in the template.
pub struct Order {
    pub by_name: HashMap<String, usize>,
    pub needs: Vec<Vec<usize>>,
    /// Has every definition once, even if there are cycles.
    pub sequence: Vec<usize>,
}

pub fn sort(
    template: &Template,
    project_config: &[Declaration],
    document: &Document,
    problems: &mut Vec<Error>,
) -> Order {
    let config_names: HashSet<_> =
        project_config.iter().chain(&template.config).map(|declared| declared.name.as_str()).collect();
    let mut by_name = HashMap::new();
    let mut resources = HashSet::new();
    for (position, definition) in template.definitions.iter().enumerate() {
        let name = &definition.name;
        let mut refuse =
            |message: String, hint: &str| problems.push(document.error(&definition.span, message).hint(hint));
        if name == PULUMI {
            refuse(format!("the name `{PULUMI}` is reserved"), "choose another");
        } else if config_names.contains(name.as_str()) || by_name.insert(name.clone(), position).is_some() {
            let hint = "config, variables and resources share their names; rename one";
            refuse(format!("duplicate name: `{name}` is defined twice"), hint);
        }
        if let Body::Resource(resource) = &definition.body {
            let name = resource.name.as_ref().unwrap_or(name);
            let has_parent = resource.options.iter().any(|(option, _)| *option == "parent");
            if !has_parent && !resources.insert((&resource.token.text, name)) {
                let message =
                    format!("duplicate name: another {} is also named `{name}`", resource.token.text);
                refuse(message, "rename one of the two");
            }
        }
    }
    let needs_of = |body: &Body| {
        let version = by_name.get(REQUIRED_VERSION).filter(|_| matches!(body, Body::Resource(_)));
        let mut needs = Vec::from_iter(version.copied());
        for expression in body.expressions() {
            expression.walk(&mut |part| {
                if let ExprKind::Access(path) = &part.kind {
                    needs.extend(path.first_key().and_then(|name| by_name.get(name)));
                }
            });
        }
        needs.sort_unstable();
        needs.dedup();
        needs
    };
    let needs: Vec<Vec<usize>> =
        template.definitions.iter().map(|definition| needs_of(&definition.body)).collect();
    let sequence = needs_first(&needs, |cycle| {
        let name_of = |position: &usize| template.definitions[*position].name.as_str();
        let names = Vec::from_iter(cycle.iter().chain(cycle.first()).map(name_of)).join(" -> ");
        let error =
            document.error(&template.definitions[cycle[0]].span, format!("circular dependency: {names}"));
        problems.push(error.hint("break the cycle by removing one of these references"));
    });
    Order { by_name, needs, sequence }
}

/// Sorts depth first. It does not recurse, because a chain of definitions can be very long.
fn needs_first(needs: &[Vec<usize>], mut on_cycle: impl FnMut(&[usize])) -> Vec<usize> {
    #[derive(Clone, Copy, PartialEq)]
    enum Visit {
        Never,
        Open,
        /// Still open, and already named in a cycle.
        Reported,
        Done,
    }
    let mut visits = vec![Visit::Never; needs.len()];
    let mut cycles = 0;
    let mut sequence = Vec::with_capacity(needs.len());
    for start in 0..needs.len() {
        if visits[start] != Visit::Never {
            continue;
        }
        visits[start] = Visit::Open;
        let mut path = vec![(start, needs[start].iter())];
        while let Some((current, remaining)) = path.last_mut() {
            let Some(&next) = remaining.next() else {
                visits[*current] = Visit::Done;
                sequence.push(*current);
                path.pop();
                continue;
            };
            if visits[next] == Visit::Never {
                visits[next] = Visit::Open;
                path.push((next, needs[next].iter()));
            } else if visits[next] == Visit::Open && cycles <= MOST_REPORTED {
                cycles += 1;
                let positions = path.iter().map(|(position, _)| *position);
                let cycle: Vec<_> = positions.skip_while(|position| *position != next).collect();
                for position in &cycle {
                    visits[*position] = Visit::Reported;
                }
                on_cycle(&cycle);
            }
        }
    }
    sequence
}
