//! States that may claim more than is true.
//!
//! Terraform replaces what was half created, and reads before every plan. Pulumi does neither, and its users
//! expect an object to be kept and mended, so purlin has to find out what is missing.

use purlin_core::{Result, Urn};

use super::Adapter;
use super::plan::Planned;
use super::stored::{Doubt, Instance};
use crate::cty::Cty;
use crate::package::Definition;
use crate::values::absent;

impl Adapter {
    /// The state that a plan can rest on. `None` if the object has to be made again.
    pub(super) async fn verify(
        &self,
        urn: &Urn,
        definition: &Definition,
        stored: &Instance,
    ) -> Result<Option<Instance>> {
        let Some(doubt) = stored.doubt else { return Ok(Some(stored.clone())) };
        let found =
            self.request_read(urn, definition, stored).await.map_err(|error| error.hint(doubt.explain()))?;
        Ok(match (doubt, found) {
            (Doubt::OtherVersion | Doubt::OtherSettings, None) => Some(stored.clone()),
            (Doubt::HalfCreated, Some(found)) => self.without_echoed_values(urn, definition, found).await,
            (_, found) => found,
        })
    }

    /// A read echoes the values that it cannot see, such as an API's body. A second read without them shows which they are.
    async fn without_echoed_values(
        &self,
        urn: &Urn,
        definition: &Definition,
        mut found: Instance,
    ) -> Option<Instance> {
        let optional = definition.r#type.fields().iter().filter(|field| field.optional && !field.computed);
        let mut bare = found.clone();
        for field in optional.clone() {
            *bare.state.get_mut(&field.attribute)? = absent(field);
        }
        let seen = self.request_read(urn, definition, &bare).await.ok()??;
        for field in optional.filter(|field| seen.state.get(&field.attribute).is_blank()) {
            if let Some(value) = found.state.get_mut(&field.attribute).filter(|value| !value.is_blank()) {
                *value = absent(field);
            }
        }
        Some(found)
    }
}

/// After a failed update, the older SDK returns the planned values as if they had been applied. With the prior
/// ones in their place, a read finds what did change, and what it cannot see, such as a password, is tried again.
pub fn undo_echoes(planned: &Planned, result: &mut Cty) {
    let Cty::Map(attributes) = result else { return };
    for (name, value) in attributes.iter_mut().filter(|(name, _)| *name != "id") {
        if value == planned.after.state.get(name) {
            *value = planned.before.state.get(name).clone();
        }
    }
}
