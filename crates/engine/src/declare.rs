//! Takes in a registration: completes its options, names it, and finds the record that it continues.

use std::sync::Arc;
use std::time::Instant;

use purlin_core::journal::RecordId;
use purlin_core::program::{Certainty, Fault, Options, Registered, Registration, Role, Sites};
use purlin_core::record::Edge;
use purlin_core::value::MAX_DEPTH;
use purlin_core::{Diagnostic, Error, Kind, PropertyPath, Record, Result, Urn, signed};
use purlin_planner::targets::Standing;

use crate::books::{Books, Declared, Fate, Heritage};
use crate::run::{Attempt, Run, mark_secrets};
use crate::{plugin_choice, providers};

/// A resource as the program wants it.
pub(crate) struct Goal {
    /// Everything but the id and the outputs. Its edges use the program's URNs.
    pub record: Record,
    pub role: Role,
    pub options: Options,
    pub sites: Sites,
    pub provider: Option<Urn>,
    pub prior: Option<RecordId>,
    pub standing: Standing,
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
                let secret = |key| self.record.inputs.get(key).is_some_and(|value| value.contains_secret());
                diagnostic.site = self.sites.find(diagnostic.property.as_deref());
                if let Some(site) = &mut diagnostic.site {
                    site.quotable &= !diagnostic.property.as_ref().is_some_and(secret);
                }
            }
        })
    }
}

impl Run {
    pub(crate) async fn register(self: &Arc<Self>, registration: Registration) -> Attempt<Registered> {
        if registration.role == Role::Remote {
            return Box::pin(self.construct(registration)).await;
        }
        // A mistake in the declaration is the program's, so not even --continue-on-error goes on from here.
        let site = registration.sites.resource.clone();
        let mut goal = self
            .declare(registration)
            .await
            .map_err(|fault| self.abort(fault.map(|error| site.into_iter().fold(error, Error::at))))?;
        let began = Instant::now();
        let _turn = self.evictions.turn(goal.prior).await;
        let fate = self.converge(&mut goal).await;
        let fate = fate.unwrap_or_else(|fault| {
            self.fail(fault.map(|error| goal.locate(error)));
            Fate::Failed
        });
        self.stopwatch.note_declared(goal.urn(), &fate, began, goal.needs());
        let mut books = self.books();
        books.declared.entry(goal.urn().clone()).and_modify(|declared| declared.fate = fate);
        if self.halt.is_cancelled() {
            return Err(Fault::Stopped);
        }
        Ok(self.answer(&books, goal.urn()))
    }

    /// A resource that failed or was left alone answers with the object that it still has. The program
    /// then goes on to register what it makes from those outputs, which would otherwise look unwanted.
    pub(crate) fn answer(&self, books: &Books, urn: &Urn) -> Registered {
        let declared = &books.declared[urn];
        let record = declared.record.filter(|_| books.exists(declared)).map(|id| books.ledger.record(id));
        let certainty = match (&declared.fate, record) {
            (Fate::Failed, None) => Certainty::Failed,
            (_, None) => Certainty::NotCreated,
            (Fate::Changed | Fate::Replaced(_), _) if self.is_preview() => Certainty::Predicted,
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

    pub(crate) fn urn_of(&self, registration: &Registration) -> Urn {
        Urn::new(
            &self.stack,
            registration.parent.as_ref(),
            registration.type_token.as_str(),
            &registration.name,
        )
    }

    /// Completes a registration from its parent and by its transforms. Returns what it passes on to its children.
    pub(crate) async fn prepare(&self, registration: &mut Registration) -> Attempt<Heritage> {
        let inherited = self.inherit(registration)?;
        self.events.learn_secrets(registration.inputs.values());
        let transforms = [registration.transforms.as_slice(), &inherited.transforms].concat();
        if !matches!(registration.role, Role::Read(_)) {
            let stack_transforms = self.books().stack_transforms.clone();
            for transform in transforms.iter().chain(&stack_transforms) {
                let applied = self.halt.run_until_cancelled(transform.apply(registration)).await;
                applied.ok_or(Fault::Stopped)??;
            }
        }
        let urn = self.urn_of(registration);
        self.apply_defaults(&urn, registration).map_err(|error| error.about(&urn))?;
        self.accept_values(&mut registration.inputs)
            .await
            .map_err(|fault| fault.map(|error| error.about(&urn)))?;

        let options = &registration.options;
        let mut heritage = Heritage {
            protect: options.protect,
            retain_on_delete: options.retain_on_delete,
            deleted_with: options.deleted_with.clone(),
            providers: inherited.providers.clone(),
            transforms,
        };
        let named = options.providers.values().chain(&options.provider);
        heritage
            .providers
            .extend(named.map(|provider| (providers::package_of(&provider.urn), provider.urn.clone())));

        Ok(heritage)
    }

    async fn declare(self: &Arc<Self>, mut registration: Registration) -> Attempt<Goal> {
        self.claim_bequest(&mut registration);
        let heritage = self.prepare(&mut registration).await?;
        let mut goal = self.goal_of(self.urn_of(&registration), registration);
        if goal.record.has_object() {
            if self.naming()?.repeats_names(goal.urn()) {
                goal.options.delete_before_replace = Some(true);
            }
            let package = goal.record.type_token.package();
            goal.provider = Some(match heritage.providers.get(package) {
                Some(provider) => provider.clone(),
                None => self.default_provider(package, &goal.options.plugin).await?,
            });
        }
        goal.options.aliases.extend(self.alias_of_moved(&goal.record.urn));
        self.claim(&mut goal, heritage).map_err(|error| error.about(goal.urn()))?;
        Ok(goal)
    }

    fn inherit(&self, registration: &mut Registration) -> Result<Arc<Heritage>> {
        let Some(parent) = &registration.parent else { return Ok(Arc::default()) };
        let heritage =
            self.books().declared.get(parent).map(|parent| parent.heritage.clone()).ok_or_else(|| {
                Error::new(format!("the parent of `{}` has not been registered: {parent}", registration.name))
            })?;
        let options = &mut registration.options;
        options.protect = options.protect.or(heritage.protect);
        options.retain_on_delete = options.retain_on_delete.or(heritage.retain_on_delete);
        options.deleted_with = options.deleted_with.take().or_else(|| heritage.deleted_with.clone());
        Ok(heritage)
    }

    /// Readies values from a program for providers and for storage.
    pub(crate) async fn accept_values(&self, values: &mut purlin_core::Properties) -> Attempt {
        if let Some((key, _)) = values.iter().find(|(_, value)| value.depth() > MAX_DEPTH) {
            return Err(Error::new(format!("`{key}` is nested more than {MAX_DEPTH} levels deep")).into());
        }
        // A setting that is not known yet reaches the program as this text, which it may have put inside another.
        for value in values.values_mut().filter(|_| self.settings.looks_ahead) {
            value.walk_mut(&mut |value| {
                if value.as_str().is_some_and(|text| text.contains(signed::UNKNOWN)) {
                    value.kind = Kind::Unknown;
                }
            });
        }
        self.events.mark_settings(values);
        self.events.learn_secrets(values.values());
        Ok(self.halt.run_until_cancelled(self.host.hash_assets(values)).await.ok_or(Fault::Stopped)??)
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
        record.dependencies = options
            .depends_on
            .iter()
            .chain(record.property_dependencies.values().flatten())
            .cloned()
            .collect();
        record.inputs = inputs;
        record.parent = parent;
        record.additional_secret_outputs = options.additional_secret_outputs.clone();
        if let Role::Read(id) = &role {
            (record.external, record.id) = (true, id.clone());
            record.property_dependencies.clear();
        } else {
            let texts = |paths: &[PropertyPath]| paths.iter().map(PropertyPath::to_string).collect();
            record.protect = options.protect.unwrap_or(false);
            record.retain_on_delete = options.retain_on_delete.unwrap_or(false);
            record.deleted_with = options.deleted_with.clone();
            record.replace_with = options.replace_with.clone();
            record.ignore_changes = texts(&options.ignore_changes);
            record.replace_on_changes = texts(&options.replace_on_changes);
            record.replacement_trigger =
                options.replacement_trigger.clone().filter(|trigger| !trigger.is_null());
            record.timeouts = options.timeouts;
            record.hooks = options.hooks.clone();
            record.import_id = options.import_id.clone().map(Into::into);
        }
        if record.type_token.is_provider() {
            plugin_choice::store(&mut record.inputs, &options);
        }
        if record.additional_secret_outputs.iter().any(|name| name == "id") {
            self.events.say(Diagnostic::warning("a resource's id cannot be made secret").about(&record.urn));
        }
        mark_secrets(&mut record);
        self.events.mark_record(&mut record);
        self.events.learn_secrets(record.values());
        Goal { record, role, options, sites, provider: None, prior: None, standing: Standing::default() }
    }

    fn claim(&self, goal: &mut Goal, heritage: Heritage) -> Result<()> {
        let mut books = self.books();
        let urn = goal.urn().clone();
        if books.declared.contains_key(&urn) {
            return Err(Error::new(format!(
                "two resources have the same name and type: duplicate resource URN {urn}"
            ))
            .hint(format!(
                "rename one of the two `{}`; a different parent of the same type is not enough",
                urn.name()
            )));
        }
        let ancestry_of = |urn: &Urn| books.declared.get(urn).map(|declared| &declared.ancestry);
        let ancestry =
            self.priors.trace(&urn, goal.record.parent.as_ref(), &goal.options.aliases, ancestry_of);
        if let Some((id, stored)) = &ancestry.prior {
            if let Some(rival) = books.owners.get(id) {
                return Err(Error::new(format!("both {rival} and {urn} claim to be the resource stored as {stored}"))
                    .hint("only one of them may have that name or alias; rename first, and reuse the name in a later update"));
            }
            books.owners.insert(*id, urn.clone());
            goal.prior = Some(*id).filter(|id| !books.ledger.is_removed(*id));
        }
        let urns: Vec<_> =
            [&urn].into_iter().chain(ancestry.prior.as_ref().map(|(_, stored)| stored)).collect();
        let needs = goal.needs().filter_map(|need| books.declared.get(need)).map(|need| need.standing);
        goal.standing = self.settings.scope.standing(&urns, needs);
        let allegiance = self.swear_in(&mut books, goal)?;
        let declared = Declared {
            fate: Fate::UnderWay,
            record: goal.prior,
            ancestry,
            standing: goal.standing,
            allegiance,
            heritage: Arc::new(heritage),
        };
        books.declared.insert(urn, declared);
        Ok(())
    }

    /// The goal's record with its edges as the ledger names them. Edges into other stacks fall away.
    pub(crate) fn draft(&self, goal: &Goal) -> Result<Record> {
        let books = self.books();
        let stored = |urn: &Urn| books.record_of(urn).map(|id| books.ledger.record(id));
        let mut record = goal.record.clone();
        record.redirect_edges(|_: Edge, urn| {
            stored(urn).map(|need| need.urn.clone()).filter(|need| need != goal.urn())
        });
        if let Some(urn) = &goal.provider {
            let provider = stored(urn).filter(|provider| provider.type_token.is_provider());
            let provider =
                provider.ok_or_else(|| Error::new(format!("its provider has not been registered: {urn}")))?;
            record.provider = Some(provider.as_provider());
        }
        Ok(record)
    }
}
