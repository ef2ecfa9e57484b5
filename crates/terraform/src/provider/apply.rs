//! Carries out a plan. Whatever state comes back is kept, with or without an error.

use purlin_core::provider::{Failure, Object};
use purlin_core::{Error, Record};
use purlin_proto::terraform::{ApplyReply, ApplyRequest};

use super::plan::Planned;
use super::stored::Instance;
use super::{Adapter, contract};
use crate::plugin::{Call, locate};

struct Applied {
    result: Instance,
    error: Option<Error>,
    is_legacy: bool,
}

impl Adapter {
    pub(super) async fn carry_out(&self, wanted: &Record, planned: &Planned) -> Result<Object, Failure> {
        let definition = &planned.definition;
        // The engine also updates an object that once failed, which may need nothing now.
        if planned.changes_nothing() {
            return Ok(self.object(definition, &planned.before, &wanted.inputs));
        }
        self.assets.provide(&planned.config).await?;
        let Applied { mut result, error, is_legacy } = self.request_apply(wanted, planned).await?;
        if result.state.without_unknowns().is_null() {
            let vanished =
                || Failure::Unanswered(self.fault("broke its own plan: it reported success, but no object"));
            return Err(error.map_or_else(vanished, Failure::Refused));
        }
        let breach =
            || match contract::against_plan(&planned.after.state, &result.state).filter(|_| !is_legacy) {
                Some(steps) => {
                    Some(format!("`{}` did not come out as planned", locate(&definition.r#type, &steps)))
                }
                None => result.state.contains_unknown().then(|| "it left a value unknown".to_owned()),
            };
        let error = error.or_else(|| Some(self.fault(&format!("broke its own plan: {}", breach()?))));
        result.state = result.state.without_unknowns();
        let object = self.object(definition, &result, &wanted.inputs);
        match error {
            None => Ok(object),
            // The older SDK returns the planned values after a failure, as if they had been applied.
            Some(error) => {
                Err(Failure::Partial(error, Box::new(Object { refresh_before_update: true, ..object })))
            }
        }
    }

    pub(super) async fn remove(&self, record: &Record) -> Result<(), Failure> {
        let applied = self.request_apply(record, &self.plan_delete(record).await?).await?;
        let remains = || {
            (!applied.result.state.is_null())
                .then(|| self.fault("broke its own plan: the object is still there"))
        };
        applied.error.or_else(remains).map_or(Ok(()), |error| Err(Failure::Refused(error)))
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
        let reply: ApplyReply =
            plugin.call(Call::Apply, request).await.map_err(|trouble| Failure::Unanswered(trouble.into()))?;
        let error = plugin.judge(&reply.diagnostics, Some(&definition.r#type), Some(&record.urn)).err();
        match self.instance(definition, (reply.state, reply.private, reply.identity), &planned.before) {
            Ok(result) => Ok(Applied { result, error, is_legacy: reply.legacy_type_system }),
            Err(mut unreadable) => {
                unreadable.diagnostics.extend(error.into_iter().flat_map(|error| error.diagnostics));
                Err(Failure::Unanswered(unreadable))
            }
        }
    }
}
