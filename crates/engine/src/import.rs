//! Taking over objects that exist already, by the `import` option or the `import` command.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::join_all;
use purlin_core::journal::Entry;
use purlin_core::program::{Fault, PluginChoice, Registration, Role};
use purlin_core::provider::Lookup;
use purlin_core::step::{Op, Step};
use purlin_core::value::carry_secrets;
use purlin_core::{Diagnostic, Error, Record, TypeToken, Urn, Value};
use purlin_planner::targets;

use crate::adopt::{Adoption, Source};
use crate::books::Fate;
use crate::converge::Prior;
use crate::declare::Goal;
use crate::external::displacement;
use crate::placement::Placement;
use crate::plugin_choice;
use crate::providers::Driver;
use crate::run::{Attempt, Run, absorb, now};

/// One resource for the `import` command.
#[derive(Clone, Debug)]
pub struct Import {
    pub urn: Urn,
    pub type_token: TypeToken,
    /// `None` makes an empty component, to be the parent of others.
    pub id: Option<String>,
    pub parent: Option<Urn>,
    pub provider: Option<Urn>,
    pub plugin: PluginChoice,
    pub protect: bool,
}

impl Run {
    pub(crate) fn wants_import(&self, goal: &Goal, prior: Option<&Prior>) -> bool {
        let wanted = goal.record.import_text();
        let has_it =
            |old: &Record| !old.external && (old.id.as_deref() == wanted || old.import_text() == wanted);
        wanted.is_some() && goal.record.has_object() && !prior.is_some_and(|prior| has_it(&prior.record))
    }

    /// A password is imported by its own text. `known` is the record that has the object's values.
    pub(crate) fn conceal_import_id(&self, record: &mut Record, known: &Record) {
        let Some(id) = record.import_id.as_mut() else { return };
        let Some(text) = id.as_str() else { return };
        let is_it = |value: &Value| value.secret && value.any(&|inner| inner.as_str() == Some(text));
        id.secret |= self.events.redact(text) != text || known.values().any(|value| value.any(&is_it));
    }

    pub(crate) async fn import_and_converge(
        self: &Arc<Self>,
        goal: &Goal,
        draft: Record,
        driver: &Driver,
        prior: Option<Prior>,
    ) -> Attempt<Fate> {
        let (found, number) = self.find_to_import(driver, draft.clone()).await?;
        let mut step = Step::new(Op::Create, None, Arc::new(found.clone()));
        let placement = match &prior {
            None => Placement::New,
            Some(prior) if self.displaces(goal, driver, prior, &found, draft.import_text()).await? => {
                (step.op, step.old, step.replacement) =
                    (Op::Replace, Some(prior.record.clone()), Some(displacement()));
                Placement::Beside(prior.id)
            }
            Some(prior) => Placement::Over(prior.id),
        };
        let fate = step.replacement.clone().map_or(Fate::Changed, Fate::Replaced);
        // An object that would have to be replaced is refused before the stack comes to own it.
        let admitting = async {
            let assessment = self.assess(goal, driver, draft, &found, None).await?;
            let adoption = Adoption { found, assessment, source: Source::Import(number) };
            let admitted = self.admit_adoption(&adoption, step.clone()).await?;
            Ok::<_, Fault>((adoption, admitted))
        };
        match admitting.await {
            Ok((adoption, admitted)) => self.adopt(goal, driver, adoption, admitted, placement).await?,
            Err(fault) => {
                self.announce_end(number, Step { op: Op::Import, ..step }, false);
                return Err(fault);
            }
        }
        Ok(fate)
    }

    /// Fills a record from the object that its `import_id` names. Also returns the number of the step.
    async fn find_to_import(&self, driver: &Driver, mut record: Record) -> Attempt<(Record, Option<usize>)> {
        (record.id, record.created, record.modified) = (record.import_text().map(String::from), now(), now());
        record.inputs = driver.concealed(&record);
        if matches!(driver, Driver::Unconfigured(_) | Driver::Component) {
            return Ok((record, None));
        }
        // Only the read can show whether the id is a secret.
        let step =
            Step::new(Op::Import, None, Arc::new(Record { id: None, import_id: None, ..record.clone() }));
        let lookup = Lookup::by_id(&record, record.id_or_empty());
        let (mut object, number) = self.fetch(driver, lookup, step.clone()).await?;
        let Some(mut inputs) = object.inputs.take() else {
            self.announce_end(Some(number), step, false);
            return Err(Error::new(
                "its provider cannot import: it does not say what the object's inputs are",
            )
            .into());
        };
        carry_secrets(&record.inputs, &mut inputs);
        record.inputs = inputs;
        absorb(&self.events, &mut record, object);
        let known = record.clone();
        self.conceal_import_id(&mut record, &known);
        Ok((record, Some(number)))
    }

    /// The `import` command, which runs no program and leaves every other record as it is.
    pub(crate) async fn import_all(self: &Arc<Self>, imports: Vec<Import>) -> Attempt {
        let root = Urn::root(&self.stack);
        let stored_root = self.books().ledger.find(&root);
        if stored_root.is_none() {
            self.register(Registration::new(TypeToken::root(), root.name(), Role::Component)).await?;
        }
        // Parents come before their children, and have shorter chains of types.
        let mut generations: BTreeMap<usize, Vec<Import>> = BTreeMap::new();
        for import in imports {
            generations.entry(import.urn.qualified_type().matches('$').count()).or_default().push(import);
        }
        for generation in generations.into_values() {
            let tasks = generation.into_iter().map(|import| {
                let run = self.clone();
                self.detached(async move {
                    run.import_one(&import).await.map_err(|fault| fault.map(|error| error.about(&import.urn)))
                })
            });
            join_all(tasks).await.into_iter().filter_map(Result::err).for_each(|fault| self.fail(fault));
        }
        self.flush().await
    }

    async fn import_one(self: &Arc<Self>, import: &Import) -> Attempt {
        let existing = self.books().ledger.find(&import.urn);
        if existing.is_some() {
            let existing = self.stored(&import.urn)?;
            if existing.id != import.id && existing.import_text() != import.id.as_deref() {
                return Err(Error::new("the stack already has another resource of this name and type")
                    .hint("import it under another name")
                    .into());
            }
            self.done(None, Step::new(Op::Same, Some(existing.clone()), existing));
            return Ok(());
        }
        let mut record = Record::new(import.urn.clone(), import.type_token.clone(), import.id.is_some());
        record.parent =
            Some(self.stored(import.parent.as_ref().unwrap_or(&Urn::root(&self.stack)))?.urn.clone());
        (record.protect, record.import_id) = (import.protect, import.id.clone().map(Into::into));
        if record.custom {
            let provider = self.stored(&self.provider_to_import(import).await?)?;
            if !provider.type_token.is_provider()
                || provider.type_token.package() != import.type_token.package()
            {
                return Err(Error::new(format!(
                    "{} is not a provider for {}",
                    provider.urn, import.type_token
                ))
                .into());
            }
            record.provider = Some(provider.as_provider());
        }
        let driver = self.driver_for(&record).await?;
        let (record, number) = self.find_to_import(&driver, record).await?;
        self.warn_of_rejected_inputs(&driver, &record).await;
        let admitted = self.admit(Step::new(Op::Import, None, Arc::new(record))).await?;
        let id = self.place(&admitted, Entry::new(), &admitted.record, Placement::New)?;
        self.settle_by_import(id, &driver).await?;
        self.done(number, Step::clone(&admitted));
        Ok(())
    }

    /// A default provider that the stack has is used as it stands, since changing it is an update's business.
    async fn provider_to_import(self: &Arc<Self>, import: &Import) -> Attempt<Urn> {
        let package = import.type_token.package();
        let name = plugin_choice::default_name(&import.plugin);
        let mut defaults = (self.base.records.iter().rev()).filter(|record| {
            record.urn.is_default_provider() && !record.condemned && record.type_token.package() == package
        });
        let stored =
            defaults.find(|record| import.plugin == PluginChoice::default() || record.urn.name() == name);
        match import.provider.as_ref().or(stored.map(|record| &record.urn)) {
            Some(urn) => Ok(urn.clone()),
            None => self.default_provider(package, &import.plugin).await,
        }
    }

    async fn warn_of_rejected_inputs(&self, driver: &Driver, record: &Record) {
        let checked = self
            .ask(record.type_token.as_str(), async {
                driver.check(record, Some(&record.inputs), self.naming()?, &self.host.seed()?).await
            })
            .await;
        if let Err(Fault::Error(error)) = checked {
            let warning = Diagnostic::warning(format!(
                "the provider would not accept these inputs from a program: {error}"
            ));
            self.events.say(
                warning.hint("correct them when you add the resource to the program").about(&record.urn),
            );
        }
    }

    fn stored(&self, urn: &Urn) -> purlin_core::Result<Arc<Record>> {
        let books = self.books();
        books.ledger.find(urn).map(|id| books.ledger.record(id).clone()).ok_or_else(|| {
            let known: Vec<_> = self.base.records.iter().map(|record| record.urn.clone()).collect();
            Error::new(format!("the stack has no resource {urn}")).hint(targets::offer(urn.as_str(), &known))
        })
    }
}
