//! The `import` command, which declares resources with no program.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::join_all;
use purlin_core::journal::Entry;
use purlin_core::program::{Fault, PluginChoice, Registration, Role};
use purlin_core::step::{Op, Step};
use purlin_core::{Diagnostic, Error, Record, TypeToken, Urn, err};
use purlin_planner::targets;

use super::Registrar;
use crate::api::Import;
use crate::driver::Driver;
use crate::executor::Placement;
use crate::plugin_choice;
use crate::records::step_on;
use crate::state::RunResult;

impl Registrar {
    /// The `import` command, which runs no program and leaves every other record as it is.
    pub async fn import_all(self: &Arc<Self>, imports: Vec<Import>) -> RunResult {
        let root = Urn::root(&self.run.stack);
        let stored_root = self.run.state().ledger.find(&root);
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
                let this = self.clone();
                self.run.detached(async move {
                    let result = this.import_one(&import).await;
                    result.map_err(|fault| fault.map(|error| error.about(&import.urn)))
                })
            });
            for fault in join_all(tasks).await.into_iter().filter_map(Result::err) {
                self.run.fail(fault);
            }
        }
        self.run.flush().await
    }

    async fn import_one(self: &Arc<Self>, import: &Import) -> RunResult {
        let existing = self.run.state().ledger.find(&import.urn);
        if existing.is_some() {
            let existing = self.stored(&import.urn)?;
            if existing.id != import.id && existing.import_text() != import.id.as_deref() {
                return Err(Error::new("the stack already has another resource of this name and type")
                    .hint("import it under another name")
                    .into());
            }
            self.executor.done(None, step_on(Op::Same, existing));
            return Ok(());
        }
        let mut record = Record::new(import.urn.clone(), import.type_token.clone(), import.id.is_some());
        record.parent =
            Some(self.stored(import.parent.as_ref().unwrap_or(&Urn::root(&self.run.stack)))?.urn.clone());
        (record.protect, record.import_id) = (import.protect, import.id.clone().map(Into::into));
        if record.custom {
            let provider = self.stored(&self.provider_to_import(import).await?)?;
            if !provider.type_token.is_provider()
                || provider.type_token.package() != import.type_token.package()
            {
                return Err(err!("{} is not a provider for {}", provider.urn, import.type_token).into());
            }
            record.provider = Some(provider.as_provider());
        }
        let driver = self.providers.driver_for(&record).await?;
        let (record, number) = self.lifecycle.find_to_import(&driver, record).await?;
        self.warn_of_rejected_inputs(&driver, &record).await;
        let admitted = self.gate.admit(Step::new(Op::Import, None, Arc::new(record))).await?;
        let id = self.executor.place(&admitted, Entry::new(), &admitted.record, Placement::New)?;
        self.orphans.settle_by_import(id, &driver).await?;
        self.executor.done(number, Step::clone(&admitted));
        Ok(())
    }

    /// An existing default provider is used as it is, since only an update may change it.
    async fn provider_to_import(self: &Arc<Self>, import: &Import) -> RunResult<Urn> {
        let package = import.type_token.package();
        let name = plugin_choice::default_name(&import.plugin);
        let mut defaults = (self.run.base.records.iter().rev()).filter(|record| {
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
        let check = async {
            driver.check(record, Some(&record.inputs), self.run.naming()?, &self.run.host.seed()?).await
        };
        if let Err(Fault::Error(error)) = self.run.ask(record.type_token.as_str(), check).await {
            let message = format!("the provider would not accept these inputs from a program: {error}");
            let hint = "correct them when you add the resource to the program";
            self.run.events.say(Diagnostic::warning(message).hint(hint).about(&record.urn));
        }
    }

    fn stored(&self, urn: &Urn) -> purlin_core::Result<Arc<Record>> {
        let state = self.run.state();
        state.ledger.find(urn).map(|id| state.ledger.record(id).clone()).ok_or_else(|| {
            let known: Vec<_> = self.run.base.records.iter().map(|record| record.urn.clone()).collect();
            err!("the stack has no resource {urn}").hint(targets::offer(urn.as_str(), &known))
        })
    }
}
