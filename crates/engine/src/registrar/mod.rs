//! Takes in a registration: completes its options, names it, and finds the record that it continues.

mod construct;
mod default_providers;
mod import;
mod invoke;
mod monitor;
mod outputs;
mod type_defaults;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use purlin_core::program::{Certainty, InvokeTransform, Options, Registered, Registration, Role, Transform};
use purlin_core::urn::package_of;
use purlin_core::{Error, Properties, Record, Result, Urn, err, lock};
use purlin_planner::aliases;
use purlin_planner::targets::Targeting;
use tracing::Instrument;

use crate::executor::Executor;
use crate::gate::Gate;
use crate::goal::Goal;
use crate::hooks::Hooks;
use crate::lifecycle::Lifecycle;
use crate::orphans::Orphans;
use crate::plugin_choice;
use crate::providers::{Once, Providers};
use crate::record_locks::RecordLocks;
use crate::records::mark_secrets;
use crate::run::Run;
use crate::sharing::SharedResources;
use crate::state::{Declared, Inheritance, Progress, RunResult, RunState};

pub(crate) use self::monitor::EngineMonitor;

/// Serves a program's requests.
pub(crate) struct Registrar {
    pub run: Arc<Run>,
    pub providers: Arc<Providers>,
    pub sharing: Arc<SharedResources>,
    pub gate: Arc<Gate>,
    pub hooks: Arc<Hooks>,
    pub executor: Arc<Executor>,
    pub orphans: Arc<Orphans>,
    pub lifecycle: Arc<Lifecycle>,
    pub locks: Arc<RecordLocks>,
    pub priors: aliases::Index,
    pub extras: Extras,
}

struct ComponentOptions {
    transforms: Vec<Arc<dyn Transform>>,
    options: Options,
}

/// What the program has registered besides its resources.
#[derive(Default)]
pub(crate) struct Extras {
    stack_transforms: Mutex<Vec<Arc<dyn Transform>>>,
    invoke_transforms: Mutex<Vec<Arc<dyn InvokeTransform>>>,
    /// By package and name.
    default_providers: Mutex<HashMap<String, Once<Urn>>>,
    /// The program's options for each remote component, since its plugin may not pass them on when it registers it.
    component_options: Mutex<HashMap<Urn, ComponentOptions>>,
    /// The provider that constructed each component, which also has its methods.
    constructors: Mutex<HashMap<Urn, Urn>>,
    /// The stack's outputs are held back until the program has ended, when it is clear whether they are complete.
    stack_outputs: Mutex<Option<Properties>>,
}

impl Registrar {
    async fn register(self: &Arc<Self>, registration: Registration) -> RunResult<Registered> {
        if registration.role == Role::Remote {
            return Box::pin(self.construct(registration)).await;
        }
        // A mistake in the declaration is the program's, so not even --continue-on-error goes on from here.
        let site = registration.sites.resource.clone();
        let mut goal = self
            .declare(registration)
            .await
            .map_err(|fault| self.run.abort(fault.map(|error| site.into_iter().fold(error, Error::at))))?;
        let began = self.run.stopwatch.now();
        let span = tracing::info_span!("resource", urn = %goal.urn());
        let _lock = self.locks.lock(goal.prior).instrument(span.clone()).await;
        let progress = self.lifecycle.converge(&mut goal).instrument(span).await;
        let progress = progress.unwrap_or_else(|fault| {
            self.run.fail(fault.map(|error| goal.locate(error)));
            Progress::Failed
        });
        self.run.stopwatch.note_declared(goal.urn(), &progress, began, goal.needs());
        let mut state = self.run.state();
        state.declared.entry(goal.urn().clone()).and_modify(|declared| declared.progress = progress);
        self.run.refuse_if_halted()?;
        Ok(self.answer(&state, goal.urn()))
    }

    /// A resource that failed or was left alone answers with the object that it still has. The program
    /// then goes on to register what it makes from those outputs, which would otherwise look unwanted.
    fn answer(&self, state: &RunState, urn: &Urn) -> Registered {
        let declared = &state.declared[urn];
        let record = declared.record.filter(|_| state.exists(declared)).map(|id| state.ledger.record(id));
        let certainty = match (&declared.progress, record) {
            (Progress::Failed, None) => Certainty::Failed,
            (_, None) => Certainty::NotCreated,
            (progress, _) if progress.is_change() && self.run.is_preview() => Certainty::Predicted,
            _ => Certainty::Actual,
        };
        let object = record.filter(|record| record.custom);
        Registered {
            urn: urn.clone(),
            id: object.and_then(|record| record.id.clone()),
            outputs: object.map(|record| record.outputs.clone()).unwrap_or_default(),
            certainty,
        }
    }

    fn urn_of(&self, registration: &Registration) -> Urn {
        let Registration { parent, type_token, name, .. } = registration;
        Urn::new(&self.run.stack, parent.as_ref(), type_token.as_str(), name)
    }

    /// Completes a registration from its parent and by its transforms. Returns what it passes on to its children.
    async fn prepare(&self, registration: &mut Registration) -> RunResult<Inheritance> {
        let inherited = self.inherit(registration)?;
        self.run.events.learn_secrets(registration.inputs.values());
        let transforms = [registration.transforms.as_slice(), &inherited.transforms].concat();
        if !matches!(registration.role, Role::Read(_)) {
            let stack_transforms = lock(&self.extras.stack_transforms).clone();
            for transform in transforms.iter().chain(&stack_transforms) {
                self.run.unless_halted(transform.apply(registration)).await??;
            }
        }
        let urn = self.urn_of(registration);
        self.apply_defaults(&urn, registration).map_err(|error| error.about(&urn))?;
        let accepted = self.run.accept_values(&mut registration.inputs).await;
        accepted.map_err(|fault| fault.map(|error| error.about(&urn)))?;

        let options = &registration.options;
        let mut inheritance = Inheritance {
            protect: options.protect,
            retain_on_delete: options.retain_on_delete,
            deleted_with: options.deleted_with.clone(),
            providers: inherited.providers.clone(),
            transforms,
        };
        for provider in options.providers.values().chain(&options.provider) {
            let package = package_of(provider.urn.type_name());
            inheritance.providers.insert(package.to_owned(), provider.urn.clone());
        }
        Ok(inheritance)
    }

    async fn declare(self: &Arc<Self>, mut registration: Registration) -> RunResult<Goal> {
        self.restore_component_options(&mut registration);
        let inheritance = self.prepare(&mut registration).await?;
        let Registration { type_token, inputs, options, .. } = &mut registration;
        if type_token.is_provider() && !inputs.contains_key("version") {
            self.fill_in_required(type_token.package(), &mut options.plugin).await?;
        }
        let mut goal = self.goal_of(self.urn_of(&registration), registration);
        if goal.record.has_object() {
            if self.run.naming()?.repeats_names(goal.urn()) {
                goal.options.delete_before_replace = Some(true);
            }
            let package = goal.options.plugin.package_for(goal.record.type_token.as_str());
            goal.provider = Some(match inheritance.providers.get(package) {
                Some(provider) => provider.clone(),
                None => self.default_provider(package, &goal.options.plugin).await?,
            });
        }
        goal.options.aliases.extend(self.sharing.alias_of_moved(&goal.record.urn));
        self.claim(&mut goal, inheritance).map_err(|error| error.about(goal.urn()))?;
        Ok(goal)
    }

    fn inherit(&self, registration: &mut Registration) -> Result<Arc<Inheritance>> {
        let Some(parent) = &registration.parent else { return Ok(Arc::default()) };
        let inheritance =
            self.run.state().declared.get(parent).map(|parent| parent.inheritance.clone()).ok_or_else(
                || err!("the parent of `{}` has not been registered: {parent}", registration.name),
            )?;
        let options = &mut registration.options;
        options.protect = options.protect.or(inheritance.protect);
        options.retain_on_delete = options.retain_on_delete.or(inheritance.retain_on_delete);
        options.deleted_with = options.deleted_with.take().or_else(|| inheritance.deleted_with.clone());
        Ok(inheritance)
    }

    fn goal_of(&self, urn: Urn, registration: Registration) -> Goal {
        let Registration {
            type_token, role, parent, mut inputs, property_dependencies, options, sites, ..
        } = registration;
        let mut record = Record::new(urn, type_token, role != Role::Component);
        record.property_dependencies = property_dependencies;
        for (key, value) in &mut inputs {
            record.property_dependencies.entry(key.clone()).or_default().extend(value.all_dependencies());
            value.walk_mut(&mut |value| value.dependencies = Vec::new());
        }
        record.property_dependencies.retain(|_, urns| !urns.is_empty());
        let sources = record.property_dependencies.values().flatten();
        record.dependencies = options.depends_on.iter().chain(sources).cloned().collect();
        record.inputs = inputs;
        record.parent = parent;
        record.extension = options.plugin.extension.clone().filter(|_| record.has_object());
        record.additional_secret_outputs = options.additional_secret_outputs.clone();
        if let Role::Read(id) = &role {
            (record.external, record.id) = (true, id.clone());
            record.property_dependencies.clear();
        } else {
            record.protect = options.protect.unwrap_or(false);
            record.retain_on_delete = options.retain_on_delete.unwrap_or(false);
            record.deleted_with = options.deleted_with.clone();
            record.replace_with = options.replace_with.clone();
            record.ignore_changes = options.ignore_changes.clone();
            record.replace_on_changes = options.replace_on_changes.clone();
            record.hide_diffs = options.hide_diffs.clone();
            record.replacement_trigger =
                options.replacement_trigger.clone().filter(|trigger| !trigger.is_null());
            record.timeouts = options.timeouts;
            record.hooks = options.hooks.clone();
            record.import_id = options.import_id.clone().map(Into::into);
        }
        if record.type_token.is_provider() {
            plugin_choice::store(&mut record.inputs, &options);
        }
        mark_secrets(&mut record);
        self.run.events.mark_record(&mut record);
        self.run.events.learn_secrets(record.values());
        Goal { record, role, options, sites, provider: None, prior: None, targeting: Targeting::default() }
    }

    fn claim(&self, goal: &mut Goal, inheritance: Inheritance) -> Result<()> {
        let mut state = self.run.state();
        let urn = goal.urn().clone();
        if state.declared.contains_key(&urn) {
            return Err(err!("two resources have the same name and type: duplicate resource URN {urn}")
                .hint(format!(
                    "rename one of the two `{}`; a different parent of the same type is not enough",
                    urn.name()
                )));
        }
        let ancestry_of = |urn: &Urn| state.declared.get(urn).map(|declared| &declared.ancestry);
        let ancestry =
            self.priors.trace(&urn, goal.record.parent.as_ref(), &goal.options.aliases, ancestry_of);
        if let Some((id, stored)) = &ancestry.prior {
            if let Some(conflict) = state.owners.get(id) {
                return Err(err!("both {conflict} and {urn} claim to be the resource stored as {stored}")
                    .hint("only one of them may have that name or alias; rename first, and reuse the name in a later update"));
            }
            state.owners.insert(*id, urn.clone());
            goal.prior = Some(*id).filter(|id| !state.ledger.is_removed(*id));
        }
        let urns: Vec<_> =
            [&urn].into_iter().chain(ancestry.prior.as_ref().map(|(_, stored)| stored)).collect();
        let needs = goal.needs().filter_map(|need| state.declared.get(need)).map(|need| need.targeting);
        goal.targeting = self.run.options.scope.targeting(&urns, needs);
        let ownership = self.sharing.classify(&state, goal)?;
        let declared = Declared {
            progress: Progress::UnderWay,
            record: goal.prior,
            ancestry,
            targeting: goal.targeting,
            ownership,
            inheritance: Arc::new(inheritance),
        };
        state.declared.insert(urn, declared);
        Ok(())
    }
}
