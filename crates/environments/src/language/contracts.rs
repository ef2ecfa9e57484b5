//! Holding values to what their environment promises, and to what its consumers need.

use purlin_core::{Error, PropertyPath, Result, Site, err};

use super::Definition;
use super::definition::{Contract, Terms};
use super::pass::Pass;
use super::scope::Scope;
use crate::{Reference, Value, schema};

const MAX_CONTRACT_LINKS: usize = 16;

/// A contract with its terms at hand, wherever they were written.
#[derive(Clone)]
pub struct Agreement {
    demands: Demands,
    site: Site,
}

#[derive(Clone)]
enum Demands {
    Schema(Value),
    Paths(Vec<PropertyPath>),
}

impl<'s> Scope<'s, '_, '_> {
    pub fn check_needs(&mut self, definition: &'s Definition) {
        for import in &definition.imports {
            let agreement = import.needs.as_ref().and_then(|needs| self.agreement(definition, needs));
            if let Some((agreement, value)) = agreement.zip(self.imports.get(&import.written))
                && let Err(error) = self.pass.hold_to(&agreement, value)
            {
                let context = format!("{} lacks what is needed of it", import.reference);
                self.pass.problems.push(error.context(context));
            }
        }
    }

    /// `None` after a mistake, which has been noted.
    pub fn agreement(&mut self, definition: &'s Definition, contract: &'s Contract) -> Option<Agreement> {
        let site = definition.site(&contract.range);
        let demands = match &contract.terms {
            Terms::Schema(schema) => Ok(Demands::Schema(schema.clone())),
            Terms::Paths(paths) => Ok(Demands::Paths(paths.clone())),
            Terms::Computed(expr) => Ok(Demands::Schema(self.value(expr, None))),
            Terms::SameAs(reference) => self.pass.demands_of(reference, MAX_CONTRACT_LINKS),
        };
        let demands = demands.and_then(|demands| {
            if let Demands::Schema(schema) = &demands {
                self.pass.reader.schemas.check(schema, &Value::unknown())?;
                let warnings = schema::strange_keywords(schema).map(|warning| warning.at(site.clone()));
                self.pass.warnings.extend(warnings);
            }
            Ok(demands)
        });
        Some(Agreement { demands: demands.map_err(|error| self.pass.fail(error, &site)).ok()?, site })
    }
}

impl Pass<'_, '_> {
    /// Reads the contract of another environment. Its values play no part, unless its contract is computed from them.
    fn demands_of(&mut self, owner: &Reference, steps_left: usize) -> Result<Demands> {
        let loaded = self.load(owner)?;
        let lacking = || err!("{owner} has no contract to share");
        match &loaded.definition.contract.as_ref().ok_or_else(lacking)?.terms {
            Terms::Schema(schema) => Ok(Demands::Schema(schema.clone())),
            Terms::Paths(paths) => Ok(Demands::Paths(paths.clone())),
            Terms::Computed(_) => Ok(self.evaluate(&loaded)?.agreement.ok_or_else(lacking)?.demands),
            Terms::SameAs(next) if steps_left == 0 => {
                Err(err!("cyclic contract: {owner} -> {next} -> ... never comes to a schema"))
            }
            Terms::SameAs(next) => self.demands_of(next, steps_left - 1),
        }
    }

    pub(super) fn hold_to(&mut self, agreement: &Agreement, value: &Value) -> Result<()> {
        let result = match &agreement.demands {
            Demands::Schema(schema) => self.validate(schema, value),
            Demands::Paths(paths) => Error::gather(paths.iter().filter_map(|path| {
                let found = value.lookup(&path.0);
                self.is_undecided |= found.as_ref().is_ok_and(|found| found.secret && found.may_have_more());
                found.err().map(|_| err!("`{path}` is missing"))
            })),
        };
        result.map_err(|error| error.at(agreement.site.clone()))
    }

    pub(super) fn validate(&mut self, schema: &Value, value: &Value) -> Result<()> {
        self.is_undecided |= value.any(&|part| part.secret && part.is_unknown());
        self.reader.schemas.check(schema, value)
    }
}
