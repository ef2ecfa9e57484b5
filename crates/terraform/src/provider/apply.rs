//! Carries out a plan. Whatever state comes back is kept, with or without an error.

use purlin_core::provider::{Failure, Object, Proposal};
use purlin_core::{Error, Record};
use purlin_proto::terraform::{ApplyReply, ApplyRequest};

use super::plan::Planned;
use super::stored::{self, Doubt, Instance};
use super::{Adapter, Origin, contract, doubts};
use crate::plugin::{Call, locate};
use crate::taken::refused_create;

struct Applied {
    result: Instance,
    error: Option<Error>,
    is_legacy: bool,
}

impl Adapter {
    pub(super) async fn carry_out(
        &self,
        proposal: Proposal<'_>,
        planned: &Planned,
    ) -> Result<Object, Failure> {
        let (definition, wanted, origin) = (&planned.definition, proposal.wanted, Origin::of(proposal));
        // The engine also updates an object that once failed, which may need nothing now.
        if planned.changes_nothing() {
            return Ok(self.object(definition, &planned.before, origin));
        }
        self.assets.provide(&planned.config).await?;
        let Applied { mut result, error, is_legacy } = self.request_apply(wanted, planned).await?;
        if result.state.without_unknowns().is_null() {
            let vanished =
                || Failure::Unanswered(self.fault("broke its own plan: it reported success, but no object"));
            let refused = if proposal.prior.is_none() { refused_create } else { Failure::Refused };
            return Err(error.map_or_else(vanished, refused));
        }
        let error = error.or_else(|| {
            let breach = match contract::against_plan(&planned.after.state, &result.state) {
                Some(steps) if !is_legacy => {
                    format!("`{}` did not come out as planned", locate(&definition.r#type, &steps))
                }
                _ if result.state.contains_unknown() => "it left a value unknown".to_owned(),
                _ => return None,
            };
            Some(self.fault(&format!("broke its own plan: {breach}")))
        });
        result.state = result.state.without_unknowns();
        let mut object = self.object(definition, &result, origin);
        let Some(error) = error else { return Ok(object) };
        result.doubt =
            Some(if is_legacy && proposal.prior.is_none() { Doubt::HalfCreated } else { Doubt::Unfinished });
        if is_legacy && proposal.prior.is_some() {
            doubts::undo_echoes(planned, &mut result.state);
        }
        object.outputs.extend(self.object(definition, &result, origin).outputs.remove_entry(stored::KEY));
        Err(Failure::Partial(error, Box::new(object)))
    }

    pub(super) async fn remove(&self, record: &Record) -> Result<(), Failure> {
        let planned = self.plan_delete(record).await?;
        let Applied { mut result, error, .. } = self.request_apply(record, &planned).await?;
        result.state = result.state.without_unknowns();
        result.doubt =
            planned.before.doubt.filter(|doubt| *doubt == Doubt::HalfCreated).or(Some(Doubt::Unfinished));
        if result.state.is_null() {
            return error.map_or(Ok(()), |error| Err(Failure::Refused(error)));
        }
        let error = error.unwrap_or_else(|| self.fault("broke its own plan: the object is still there"));
        let origin = Origin { inputs: &record.inputs, old_outputs: Some(&record.outputs) };
        Err(Failure::Partial(error, Box::new(self.object(&planned.definition, &result, origin))))
    }

    async fn request_apply(&self, record: &Record, planned: &Planned) -> Result<Applied, Failure> {
        let (plugin, definition) = (self.plugin().await?, &planned.definition);
        let request = ApplyRequest {
            type_name: definition.type_name.clone(),
            prior: planned.before.state.to_wire(),
            planned: planned.after.state.to_wire(),
            config: planned.config.to_wire(),
            private: planned.after.private.clone(),
            identity: planned.after.wire_identity(),
        };
        let reply = plugin.call::<_, ApplyReply>(Call::Apply, request).await;
        let reply = reply.map_err(|call_error| Failure::Unanswered(call_error.into()))?;
        let error = plugin.judge(&reply.diagnostics, Some(&definition.r#type), Some(&record.urn)).err();
        // The older SDK does not always set its flag in a reply that has an error.
        let is_legacy = reply.legacy_type_system || planned.is_legacy;
        match self.instance(definition, (reply.state, reply.private, reply.identity), &planned.before) {
            Ok(result) => Ok(Applied { result, error, is_legacy }),
            Err(mut unreadable) => {
                unreadable.diagnostics.extend(error.into_iter().flat_map(|error| error.diagnostics));
                Err(Failure::Unanswered(unreadable))
            }
        }
    }
}
