//! Refresh, import, `.get()` and data sources.

use purlin_core::provider::{Lookup, Object};
use purlin_core::value::carry_secrets;
use purlin_core::{Error, Properties, PropertyPath, Result, Urn};
use purlin_proto::terraform::{
    ImportReply, ImportRequest, ReadDataRequest, ReadReply, ReadRequest, ValueReply,
};

use super::stored::{self, Doubt, Instance};
use super::{Adapter, CAPABILITIES, Origin, inputs};
use crate::cty::Cty;
use crate::names;
use crate::package::{Definition, Sort};
use crate::plugin::Call;
use crate::values;

impl Adapter {
    pub(super) async fn look_up(&self, lookup: Lookup<'_>) -> Result<Option<Object>> {
        let (definition, none) = (self.resource(lookup.urn)?, Properties::new());
        let given = lookup.inputs.unwrap_or(&none);
        let origin = Origin { inputs: given, old_outputs: lookup.outputs };
        if let Some(outputs) = lookup.outputs.filter(|outputs| outputs.contains_key(stored::KEY)) {
            let before = self.load(&definition, outputs).await?;
            let Some(mut now) = self.request_read(lookup.urn, &definition, &before).await? else {
                return Ok(None);
            };
            // A single read cannot show whether a half-created object is complete, so that doubt stays.
            now.doubt = before.doubt.filter(|doubt| *doubt == Doubt::HalfCreated);
            let mut object = self.object(&definition, &now, origin);
            carry_secrets(outputs, &mut object.outputs);
            let inputs =
                inputs::refreshed(&definition.r#type, given, [&before.state, &now.state], &object.outputs);
            return Ok(Some(Object { inputs: Some(inputs), ..object }));
        }
        let found = match self.import(lookup, &definition).await {
            // Some types cannot be imported, or not by their id, and yet can be read.
            Err(error) if lookup.inputs.is_some() => {
                Some(self.read_by_id(lookup, &definition, given).await.ok_or(error)?)
            }
            found => found?,
        };
        let Some(found) = found else { return Ok(None) };
        let mut object = self.object(&definition, &found, origin);
        self.events.learn_secrets(object.outputs.values());
        if lookup.inputs.is_none() {
            object.inputs = Some(self.imported_inputs(lookup.urn, &definition, found).await?);
        }
        Ok(Some(object))
    }

    /// An import succeeds even for an object that is missing, which only the read shows.
    async fn import(&self, lookup: Lookup<'_>, definition: &Definition) -> Result<Option<Instance>> {
        let plugin = self.plugin().await?;
        let type_name = definition.type_name.clone();
        let request = ImportRequest { type_name, id: lookup.id.into(), capabilities: CAPABILITIES };
        let reply: ImportReply = plugin.call(Call::Import, request).await?;
        plugin.judge(&reply.diagnostics, Some(&definition.r#type), Some(lookup.urn))?;
        let found = reply.resources.into_iter().find(|imported| imported.type_name == definition.type_name);
        let Some(found) = found else { return Ok(None) };
        let imported =
            self.instance(definition, (found.state, found.private, found.identity), &Instance::default())?;
        if imported.state.is_null() {
            return Ok(None);
        }
        self.request_read(lookup.urn, definition, &imported).await
    }

    async fn read_by_id(
        &self,
        lookup: Lookup<'_>,
        definition: &Definition,
        given: &Properties,
    ) -> Option<Instance> {
        let mut settable = given.clone();
        settable.retain(|key, _| {
            names::find(definition.r#type.fields(), key).is_some_and(|field| field.is_settable())
        });
        let mut state = self.config(lookup.urn.type_name(), definition, &settable).ok()?.without_unknowns();
        *state.get_mut("id")? = Cty::String(lookup.id.into());
        let believed = Instance { state, ..Instance::default() };
        // A type whose read does nothing would confirm any id.
        let found = self.request_read(lookup.urn, definition, &believed).await.ok()?;
        found.filter(|found| found.state != believed.state)
    }

    pub(super) async fn request_read(
        &self,
        urn: &Urn,
        definition: &Definition,
        believed: &Instance,
    ) -> Result<Option<Instance>> {
        let plugin = self.plugin().await?;
        let request = ReadRequest {
            type_name: definition.type_name.clone(),
            state: believed.state.to_wire(),
            private: believed.private.clone(),
            capabilities: CAPABILITIES,
            identity: believed.wire_identity(),
        };
        let reply: ReadReply = plugin.call(Call::Read, request).await?;
        plugin.judge(&reply.diagnostics, Some(&definition.r#type), Some(urn))?;
        // Only an explicit null says that the object is gone.
        let is_silent =
            reply.state.as_ref().is_none_or(|state| state.msgpack.is_empty() && state.json.is_empty());
        let found = self.instance(definition, (reply.state, reply.private, reply.identity), believed)?;
        if is_silent || reply.deferred.is_some() || found.state.contains_unknown() {
            return Err(self.fault("did not say in full what it read"));
        }
        let is_overwritten =
            believed.is_overwritten || self.shows_overwrite(definition, &believed.state, &found.state);
        Ok(Some(Instance { is_overwritten, ..found }).filter(|found| !found.state.is_null()))
    }

    pub(super) async fn read_data_source(&self, token: &str, arguments: &Properties) -> Result<Properties> {
        let (definition, mut arguments) = (self.package.require(Sort::Function, token)?, arguments.clone());
        let (plugin, r#type) = (self.plugin().await?, &definition.r#type);
        values::mark_sensitive(r#type, &mut arguments);
        self.events.learn_secrets(arguments.values());
        let config = self.config(token, &definition, &arguments)?;
        Error::gather(values::missing_required(r#type, &config, &PropertyPath::default()))?;
        let diagnostics = self.validate(Call::ValidateDataSource, &definition, &config).await?;
        plugin.judge(&diagnostics, Some(r#type), None)?;

        self.assets.provide(&config).await?;
        let type_name = definition.type_name.clone();
        let request = ReadDataRequest { type_name, config: config.to_wire(), capabilities: CAPABILITIES };
        let reply: ValueReply = plugin.call(Call::ReadDataSource, request).await?;
        plugin.judge(&reply.diagnostics, Some(r#type), None)?;
        let state = self.decode(reply.value.as_ref(), r#type)?;
        if state.is_null() || state.contains_unknown() {
            return Err(self.fault("did not say in full what it read"));
        }
        Ok(self.outputs(&definition, &state, Origin { inputs: &arguments, old_outputs: None }))
    }
}
