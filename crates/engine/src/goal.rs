//! A resource as the program wants it, and the record that it continues.

use std::sync::Arc;

use purlin_core::journal::RecordId;
use purlin_core::program::{Options, Role, Sites};
use purlin_core::{Error, Record, Urn};
use purlin_planner::targets::Targeting;

/// A resource as the program wants it.
pub(crate) struct Goal {
    /// Everything but the id and the outputs. Its edges use the program's URNs.
    pub record: Record,
    pub role: Role,
    pub options: Options,
    pub sites: Sites,
    pub provider: Option<Urn>,
    pub prior: Option<RecordId>,
    pub targeting: Targeting,
}

impl Goal {
    pub fn urn(&self) -> &Urn {
        &self.record.urn
    }

    pub fn needs(&self) -> impl Iterator<Item = &Urn> {
        self.record.edges().map(|(_, urn)| urn).chain(&self.provider)
    }

    /// Ties an error to this resource and to the nearest place in the program.
    pub fn locate(&self, error: Error) -> Error {
        error.about(self.urn()).each(|diagnostic| {
            if diagnostic.site.is_none() && diagnostic.urn.as_ref() == Some(self.urn()) {
                let secret =
                    |key: &String| self.record.inputs.get(key).is_some_and(|value| value.contains_secret());
                diagnostic.site = self.sites.find(diagnostic.property.as_deref());
                if let Some(site) = &mut diagnostic.site {
                    site.quotable &= !diagnostic.property.as_ref().is_some_and(secret);
                }
            }
        })
    }
}

/// A record that a goal continues.
#[derive(Clone)]
pub(crate) struct Prior {
    pub id: RecordId,
    pub record: Arc<Record>,
}
