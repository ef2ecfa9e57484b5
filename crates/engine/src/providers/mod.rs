//! Providers as resources: default ones, their plugins, and the instance behind each record.

mod accounts;
mod clusters;
mod settings;
mod traced;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use futures_util::future::join_all;
use purlin_core::journal::RecordId;
use purlin_core::program::{Extension, PluginChoice};
use purlin_core::provider::Provider;
use purlin_core::{Error, Record, Urn, Value, err, lock};
use purlin_planner::change;
use purlin_planner::identity::holds_object;
use tokio::sync::OnceCell;
use tracing::Instrument;

use self::accounts::Accounts;
use crate::driver::{Driver, diff_config, plugin_config};
use crate::goal::{Goal, Prior};
use crate::plugin_choice;
use crate::run::Run;
use crate::state::RunResult;

/// Starts and configures the plugin behind each provider record, and knows where it points.
pub(crate) struct Providers {
    pub run: Arc<Run>,
    pub plugins: Plugins,
    pub accounts: Accounts,
}

pub(crate) type Once<T> = Arc<OnceCell<RunResult<T>>>;

#[derive(Default)]
pub(crate) struct Plugins {
    instances: Mutex<BTreeMap<RecordId, Arc<Instance>>>,
    /// Whether the objects of the first provider are out of the second one's reach.
    verdicts: Mutex<HashMap<(RecordId, RecordId), Once<bool>>>,
}

/// A plugin is started and configured only when something first needs it.
struct Instance {
    record: Arc<Record>,
    plugin: OnceCell<RunResult<Arc<dyn Provider>>>,
    configured: OnceCell<RunResult>,
}

impl Instance {
    fn new(record: Arc<Record>) -> Self {
        Self { record, plugin: OnceCell::new(), configured: OnceCell::new() }
    }
}

impl Providers {
    /// Keeps the plugin that checked a provider's configuration, to serve that provider's resources.
    pub fn install(&self, id: RecordId, driver: &Driver, record: &Arc<Record>) {
        if let Driver::Configuration(plugin) = driver {
            let plugin = OnceCell::from(Ok(plugin.clone()));
            let instance = Instance { plugin, ..Instance::new(record.clone()) };
            lock(&self.plugins.instances).insert(id, Arc::new(instance));
            // What was found out about the record's old config does not hold for the new one.
            lock(&self.plugins.verdicts).retain(|(old, new), _| ![old, new].contains(&&id));
            if self.run.base.records.get(id.0).is_some_and(|stored| stored.id != record.id) {
                self.accounts.forget(id);
            }
        }
    }

    pub async fn cancel_all(&self) {
        let running: Vec<_> = lock(&self.plugins.instances)
            .values()
            .filter_map(|instance| instance.plugin.get()?.clone().ok())
            .collect();
        join_all(running.iter().map(|plugin| plugin.cancel())).await;
    }

    /// The driver for a record that is about to be written, whose provider is therefore a live one.
    pub async fn driver_for(&self, record: &Record) -> RunResult<Driver> {
        if record.type_token.is_provider() {
            return Ok(Driver::Configuration(self.launch(record).await?));
        }
        let provider =
            record.provider.as_ref().and_then(|provider| self.run.state().ledger.find(&provider.urn));
        self.driver_through(record, provider).await
    }

    /// The driver for a record in the ledger, with the provider that made it.
    pub async fn stored_driver(&self, id: RecordId) -> RunResult<Driver> {
        let (record, provider) = {
            let state = self.run.state();
            (state.ledger.record(id).clone(), state.ledger.provider_of(id))
        };
        if record.type_token.is_provider() {
            return Ok(Driver::Configuration(self.plugin_of(&self.instance(id)).await?));
        }
        self.driver_through(&record, provider).await
    }

    async fn driver_through(&self, record: &Record, provider: Option<RecordId>) -> RunResult<Driver> {
        match provider {
            _ if !record.custom => Ok(Driver::Component),
            Some(provider) => self.extended(self.configured(provider).await?, record.extension.as_ref()).await,
            None => Err(Error::new("the state names no provider for it")
                .hint("add one with `purlin stack export` and `stack import`, or drop it with `purlin state delete`")
                .about(&record.urn)
                .into()),
        }
    }

    async fn extended(&self, driver: Driver, extension: Option<&Arc<Extension>>) -> RunResult<Driver> {
        if let (Driver::Plugin(plugin), Some(extension)) = (&driver, extension) {
            self.run.unless_halted(plugin.extend(extension)).await??;
        }
        Ok(driver)
    }

    pub async fn configured(&self, provider: RecordId) -> RunResult<Driver> {
        self.configure(&self.instance(provider)).await
    }

    /// Starts a separate plugin, for config that the ledger does not have yet.
    async fn configured_apart(&self, provider: &Record) -> RunResult<Driver> {
        self.configure(&Instance::new(provider.clone().into())).await
    }

    async fn configure(&self, instance: &Instance) -> RunResult<Driver> {
        let config = &instance.record.inputs;
        if config.values().any(Value::contains_unknown) {
            return Ok(Driver::Unconfigured(instance.plugin.get().and_then(|plugin| plugin.clone().ok())));
        }
        let plugin = self.plugin_of(instance).await?;
        let configure = || async {
            let (reference, config) = (instance.record.as_provider(), plugin_config(config));
            let configured =
                self.run.ask(reference.urn.type_name(), plugin.configure(&reference, &config)).await;
            configured.map_err(|fault| fault.map(|error| error.about(&reference.urn)))
        };
        instance.configured.get_or_init(configure).await.clone()?;
        Ok(Driver::Plugin(plugin))
    }

    /// The driver for a provider that the program has registered, under the URN that it uses.
    pub async fn driver_of(&self, provider: &Urn, choice: &PluginChoice) -> RunResult<Driver> {
        let record = {
            let state = self.run.state();
            let declared = (state.declared.get(provider))
                .ok_or_else(|| err!("the provider has not been registered: {provider}"))?;
            declared.record.filter(|_| state.exists(declared))
        };
        match record {
            Some(record) => self.extended(self.configured(record).await?, choice.extension.as_ref()).await,
            None => Ok(Driver::Unconfigured(None)),
        }
    }

    fn instance(&self, id: RecordId) -> Arc<Instance> {
        let record = self.run.record(id);
        let stored = || Instance::new(self.with_todays_credentials(&record).into()).into();
        lock(&self.plugins.instances).entry(id).or_insert_with(stored).clone()
    }

    async fn plugin_of(&self, instance: &Instance) -> RunResult<Arc<dyn Provider>> {
        instance.plugin.get_or_init(|| self.launch(&instance.record)).await.clone()
    }

    async fn launch(&self, provider: &Record) -> RunResult<Arc<dyn Provider>> {
        let _timer = self.run.stopwatch.call(provider.type_token.as_str());
        let launch = async { self.run.host.launch(&plugin_choice::load(provider)?).await };
        let span = tracing::debug_span!("provider", call = %"launch", about = %provider.type_token);
        let calls = self.run.events.calls();
        let _open = calls.open("launch", provider.type_token.as_str());
        let launched = self.run.unless_halted(launch.instrument(span)).await?;
        Ok(Arc::new(traced::Traced(launched.map_err(|error| error.about(&provider.urn))?, calls.clone())))
    }

    /// Whether a record is a provider whose config is still the only way to reach some object.
    pub fn still_serves_objects(&self, id: RecordId) -> bool {
        let ledger = &self.run.state().ledger;
        let is_served = |other| ledger.provider_of(other) == Some(id) && holds_object(ledger.record(other));
        ledger.record(id).type_token.is_provider() && ledger.ids().any(is_served)
    }

    /// Whether a move to another provider leaves the object behind, as a change of region would.
    pub async fn provider_changed(&self, goal: &Goal, driver: &Driver, prior: &Prior) -> RunResult<bool> {
        let (old, new) = {
            let state = self.run.state();
            (state.ledger.provider_of(prior.id), goal.provider.as_ref().and_then(|urn| state.record_of(urn)))
        };
        let (old, new) = match (old, new, driver) {
            (_, _, Driver::Component | Driver::Configuration(_)) => return Ok(prior.record.has_object()),
            (Some(old), Some(new), _) if old == new => return Ok(false),
            (Some(old), Some(new), _) => (old, new),
            _ => return Ok(true),
        };
        Ok(self.is_out_of_reach(old, new, &goal.record).await?
            || self.are_in_other_accounts(old, new).await?)
    }

    /// Whether the provider `new` says that it cannot reach an object like this one that `old` made.
    pub async fn is_out_of_reach(&self, old: RecordId, new: RecordId, record: &Record) -> RunResult<bool> {
        let verdict = lock(&self.plugins.verdicts).entry((old, new)).or_default().clone();
        let judge = || async { self.moves_objects(&self.instance(old).record, new).await };
        let is_fatal = verdict.get_or_init(judge).await.clone()?;
        Ok(is_fatal && self.plugin_of(&self.instance(new)).await?.moves_with_config(record)?)
    }

    /// Like `is_out_of_reach`, for the provider of another stack, whose secrets may be sealed.
    pub async fn cannot_reach(&self, ours: RecordId, theirs: &Record, record: &Record) -> RunResult<bool> {
        let (mut theirs, our_provider) = (theirs.clone(), self.run.record(ours));
        for properties in [&mut theirs.inputs, &mut theirs.outputs] {
            let sealed = Vec::from_iter(properties.take_where(|_, value| value.contains_sealed()));
            for (key, _) in sealed {
                properties.extend(our_provider.inputs.get(&key).map(|value| (key, value.clone())));
            }
        }
        Ok(self.moves_objects(&theirs, ours).await?
            && self.plugin_of(&self.instance(ours)).await?.moves_with_config(record)?)
    }

    async fn moves_objects(&self, old: &Record, new: RecordId) -> RunResult<bool> {
        let new = self.instance(new);
        let plugin = self.plugin_of(&new).await?;
        let diff = diff_config(plugin.as_ref(), old, &new.record);
        Ok(self.run.ask(new.record.type_token.as_str(), diff).await?.forces_replacement())
    }

    pub async fn would_be_replaced(&self, driver: &Driver, old: &Record, probe: &Record) -> RunResult<bool> {
        let plan = self.run.ask(old.type_token.as_str(), driver.plan(Some(old), probe)).await;
        let plan = plan.map_err(|fault| fault.map(|error| error.about(&old.urn)))?;
        Ok(change::complete_diff(plan.diff, old, probe).forces_replacement())
    }
}
