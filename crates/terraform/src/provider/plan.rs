//! Asks the provider what a change would do.

use std::sync::Arc;

use purlin_core::provider::{ChangedPath, Diff, Plan, Proposal};
use purlin_core::{Error, PropertyPath, Record, Result, Urn};
use purlin_proto::terraform::{PlanReply, PlanRequest};

use super::changes::{self, Sides};
use super::propose::propose;
use super::stored::Instance;
use super::{Adapter, CAPABILITIES, Origin, contract, ignore, order, timeouts};
use crate::cty::Cty;
use crate::package::Definition;
use crate::plugin::{Call, Step, locate, steps_of};
use crate::shape::Field;

pub struct Planned {
    pub definition: Arc<Definition>,
    pub config: Cty,
    /// Its state is null for a create.
    pub before: Instance,
    /// Its state is null for a delete.
    pub after: Instance,
    /// Whether the type is written on the older SDK.
    pub is_legacy: bool,
    replacing: Vec<Vec<Step>>,
}

impl Planned {
    pub fn of(plan: &Plan) -> Result<&Self> {
        let planned = plan.token.as_ref().and_then(|token| token.downcast_ref());
        planned.ok_or_else(|| Error::new("this step was not planned by its provider"))
    }

    fn defaults(&self) -> Vec<String> {
        let is_default = |field: &&Field| {
            let [config, planned] = [&self.config, &self.after.state].map(|side| side.get(&field.attribute));
            field.optional && config.is_null() && !planned.is_null() && !planned.contains_unknown()
        };
        self.definition.r#type.fields().iter().filter(is_default).map(|field| field.name.clone()).collect()
    }

    pub fn changes_nothing(&self) -> bool {
        self.before.state == self.after.state
    }
}

impl Adapter {
    pub(super) async fn plan_change(&self, proposal: Proposal<'_>) -> Result<Plan> {
        let Proposal { prior, wanted } = proposal;
        let definition = self.resource(&wanted.urn)?;
        let mut config = self.config(wanted.urn.type_name(), &definition, &self.with_write_only(wanted))?;
        timeouts::set(&definition.r#type, wanted.timeouts, &mut config);
        let Some(prior) = prior else {
            let planned = self.request_plan(&wanted.urn, &definition, Instance::default(), config).await?;
            let delete_first = self.package.table.habits.delete_first.contains(&definition.type_name);
            let diff = Diff { delete_first, defaults: planned.defaults(), ..Diff::default() };
            return Ok(Plan { diff, token: Some(Arc::new(planned)) });
        };
        let stored = self.load(&definition, &prior.outputs).await?;
        let verified = self.verify(&wanted.urn, &definition, &stored).await?;
        let is_beyond_repair = verified.is_none();
        let mut before = verified.unwrap_or(stored);
        self.forget_overwritten(&definition, wanted, &mut before);
        if !wanted.ignore_changes.is_empty() {
            let paths = wanted.ignore_changes.iter().map(|path| PropertyPath::parse_leniently(path).0);
            let old_config =
                self.config(wanted.urn.type_name(), &definition, &prior.inputs).unwrap_or_default();
            let past = ignore::Past { state: &before.state, config: &old_config };
            ignore::hold(&definition.r#type, &Vec::from_iter(paths), past, &mut config);
        }

        // New timeouts alone are no change, so they join a plan only once that has something else to do.
        let mut with_old_timeouts = config.clone();
        if let Some(block) =
            timeouts::field(&definition.r#type).and_then(|_| with_old_timeouts.get_mut(timeouts::BLOCK))
        {
            *block = before.state.get(timeouts::BLOCK).clone();
        }
        let mut planned = self.request_plan(&wanted.urn, &definition, before, with_old_timeouts).await?;
        let mut diff = self.diff(&planned, prior, proposal);
        if is_beyond_repair {
            // The object may only be slow to appear, so it is deleted and not just forgotten.
            diff.paths.push(ChangedPath { path: PropertyPath::key("id"), forces_replacement: true });
            (diff.changed, diff.delete_first) = (Some(true), true);
        }
        if !planned.changes_nothing() && planned.config != config {
            planned = self.request_plan(&wanted.urn, &definition, planned.before, config).await?;
        }
        Ok(Plan { diff, token: Some(Arc::new(planned)) })
    }

    fn diff(&self, planned: &Planned, prior: &Record, proposal: Proposal<'_>) -> Diff {
        let (definition, wanted, changed) =
            (&planned.definition, proposal.wanted, !planned.changes_nothing());
        let sides =
            Sides { prior: &planned.before.state, config: &planned.config, planned: &planned.after.state };
        let inputs = [&prior.inputs, &wanted.inputs];
        let paths = changes::changed_paths(&definition.r#type, &sides, planned.replacing.clone(), inputs);
        let expected = match changed {
            true => self.outputs(definition, sides.planned, Origin::of(proposal)),
            false => self.object(definition, &planned.before, Origin::of(proposal)).outputs,
        };
        let delete_first = order::must_delete_first(self, definition, prior, wanted, &paths);
        Diff { changed: Some(changed), paths, delete_first, expected: Some(expected), defaults: Vec::new() }
    }

    /// A null configuration plans a delete.
    pub(super) async fn request_plan(
        &self,
        urn: &Urn,
        definition: &Arc<Definition>,
        before: Instance,
        config: Cty,
    ) -> Result<Planned> {
        let (plugin, r#type) = (self.plugin().await?, &definition.r#type);
        let request = PlanRequest {
            type_name: definition.type_name.clone(),
            prior: before.state.to_wire(),
            proposed: propose(r#type, &before.state, &config).to_wire(),
            config: config.to_wire(),
            private: before.private.clone(),
            capabilities: CAPABILITIES,
            identity: before.wire_identity(),
        };
        let (reply, keep): (PlanReply, _) = self.consult(Call::Plan, request).await?;
        plugin.judge(&reply.diagnostics, Some(r#type), Some(urn))?;
        if reply.deferred.is_some() {
            let what = "made an invalid plan: it put the change off, which purlin had not allowed";
            return Err(self.fault(what));
        }
        let after = self.instance(definition, (reply.state, reply.private, reply.identity), &before)?;
        if after.state == Cty::Unknown || after.state.is_null() != config.is_null() {
            return Err(self.fault("made an invalid plan: it is wrong about whether there will be an object"));
        }
        let is_legacy = reply.legacy_type_system;
        if !is_legacy
            && let Some(steps) = contract::against_config(r#type, &before.state, &config, &after.state)
        {
            let path = locate(r#type, &steps);
            let error =
                self.fault(&format!("made an invalid plan: `{path}` is not what the program asks for"));
            return Err(error.property(path.first_key().unwrap_or_default()));
        }
        if before.state == after.state {
            keep();
        }
        let replacing = reply.requires_replace.iter().map(steps_of).collect();
        Ok(Planned { definition: definition.clone(), config, before, after, is_legacy, replacing })
    }

    pub(super) async fn plan_delete(&self, record: &Record) -> Result<Planned> {
        let definition = self.resource(&record.urn)?;
        let mut before = self.load(&definition, &record.outputs).await?;
        timeouts::set_for_delete(&definition.r#type, record, &mut before);
        if self.package.catalog.index.plans_deletes {
            let mut planned = self.request_plan(&record.urn, &definition, before, Cty::Null).await?;
            // The older SDK answers without the private bytes that its delete then reads.
            if planned.after.private.is_empty() {
                planned.after.private = planned.before.private.clone();
            }
            return Ok(planned);
        }
        let after = Instance { state: Cty::Null, ..before.clone() };
        Ok(Planned { definition, config: Cty::Null, before, after, is_legacy: false, replacing: Vec::new() })
    }
}
