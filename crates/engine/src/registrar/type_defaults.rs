//! The project's defaults for a type, on their way into inputs and into the report.

use std::collections::BTreeSet;

use purlin_core::program::{Registration, Role};
use purlin_core::schema::short_token;
use purlin_core::{Diagnostic, Result, Urn, lock};

use super::Registrar;

impl Registrar {
    pub(super) fn apply_defaults(&self, urn: &Urn, registration: &mut Registration) -> Result<()> {
        if matches!(registration.role, Role::Managed | Role::Remote) {
            let defaults = &self.run.options.defaults;
            let filled = defaults.apply(registration.type_token.as_str(), &mut registration.inputs)?;
            if !filled.is_empty() {
                lock(&self.run.defaulted).insert(urn.clone(), filled);
            }
        }
        Ok(())
    }

    /// Defaults for a type that the program lacks are usual, so only a near miss is remarked on.
    pub fn warn_of_misspelt_types(&self) {
        let mut declared = None;
        for token in self.run.options.defaults.types() {
            let declared: &BTreeSet<_> = declared.get_or_insert_with(|| {
                self.run.state().declared.keys().map(|urn| short_token(urn.type_name())).collect()
            });
            let is_near =
                |other: &&String| strsim::osa_distance(&token.to_lowercase(), &other.to_lowercase()) <= 1;
            if let Some(near) = declared.iter().find(is_near)
                && !declared.contains(token)
            {
                let message =
                    format!("Purlin.yaml has defaults for {token}, which no resource has as its type");
                self.run.events.say(Diagnostic::warning(message).hint(format!("did you mean `{near}`?")));
            }
        }
    }
}
