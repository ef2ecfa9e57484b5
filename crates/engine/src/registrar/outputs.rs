//! The outputs of components and of the stack.

use purlin_core::journal::Effect;
use purlin_core::{Error, Event, Kind, Properties, Record, Urn, Value, err, lock};
use purlin_planner::differences;

use super::Registrar;
use crate::state::{Progress, RunResult};

/// In a preview, the SDKs put this key into a resource that is exported whole.
const EXPORTED_RESOURCE: &str = "@isPulumiResource";

impl Registrar {
    pub(super) async fn register_outputs(&self, urn: Urn, mut outputs: Properties) -> RunResult {
        if self.run.is_observing() {
            return Ok(());
        }
        self.run.accept_values(&mut outputs).await.map_err(|fault| fault.map(|error| error.about(&urn)))?;
        for value in outputs.values_mut() {
            value.walk_mut(&mut |value| value.dependencies = Vec::new());
        }
        if urn.is_root() {
            *lock(&self.extras.stack_outputs) = Some(outputs);
            return Ok(());
        }
        self.store_outputs(&urn, outputs, true)?;
        self.hooks.run_hooks_after_outputs(&urn).await;
        Ok(())
    }

    /// A program that failed may have got only part of the way, so its outputs are laid over the old ones.
    pub fn settle_stack_outputs(&self) -> RunResult {
        let (outputs, complete) = {
            let state = self.run.state();
            let outputs = lock(&self.extras.stack_outputs).take();
            (outputs, state.failure.is_none() && !self.run.halt.is_cancelled())
        };
        let Some(outputs) = outputs else { return Ok(()) };
        if let Some((old, outputs)) = self.store_outputs(&Urn::root(&self.run.stack), outputs, complete)? {
            self.run.events.send(Event::Outputs { changes: differences::between(&old, &outputs), outputs });
        }
        Ok(())
    }

    /// Returns the old outputs and the new, unless the resource is one that this run leaves alone.
    fn store_outputs(
        &self,
        urn: &Urn,
        mut outputs: Properties,
        complete: bool,
    ) -> RunResult<Option<(Properties, Properties)>> {
        let mut state = self.run.state();
        let declared = (state.declared.get(urn))
            .ok_or_else(|| err!("outputs were given for {urn}, which has not been registered"))?;
        let Some(id) =
            declared.record.filter(|_| !matches!(declared.progress, Progress::Untargeted | Progress::Failed))
        else {
            return Ok(None);
        };
        let old = state.ledger.record(id).clone();
        if old.custom {
            return Err(Error::new("only a component can register outputs").about(urn).into());
        }
        for (key, value) in &mut outputs {
            settle_exported_resources(value, old.outputs.get(key));
        }
        if !self.run.is_preview() || urn.is_root() && self.sharing.has_only_dedicated_unknowns(&state) {
            // An output of something that was not created keeps its old value, if it has one.
            let unknown: Vec<_> = outputs.take_where(|_, value| Value::contains_unknown(value)).collect();
            for (key, _) in unknown {
                outputs.extend(old.outputs.get(&key).map(|value| (key, value.clone())));
            }
        }
        if !complete {
            outputs = old.outputs.clone().into_iter().chain(outputs).collect();
        }
        if outputs != old.outputs {
            let record = Record { outputs: outputs.clone(), ..Record::clone(&old) };
            self.run.commit_in(&mut state, vec![Effect::Revise(id, record.into())])?;
        }
        Ok(Some((old.outputs.clone(), outputs)))
    }
}

/// A preview calls each output unknown that an exported resource lacks. One that it lacked before is no change.
fn settle_exported_resources(value: &mut Value, old: Option<&Value>) {
    match &mut value.kind {
        Kind::Object(fields) => {
            let old = old.and_then(Value::as_object);
            if let (Some(_), Some(old)) = (fields.remove(EXPORTED_RESOURCE), old) {
                let lacked = |key: &String| old.get(key).is_none_or(Value::is_null);
                for (key, _) in Vec::from_iter(fields.take_where(|key, new| new.is_unknown() && lacked(key)))
                {
                    fields.extend(old.get(&key).map(|null| (key, null.clone())));
                }
            }
            for (key, field) in fields {
                settle_exported_resources(field, old.and_then(|old| old.get(key)));
            }
        }
        Kind::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                settle_exported_resources(item, old.and_then(|old| old.as_array()?.get(index)));
            }
        }
        _ => {}
    }
}
