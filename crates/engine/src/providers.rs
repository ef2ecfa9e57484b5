//! Providers as resources: default ones, their plugins, and the instance behind each record.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all};
use purlin_core::journal::RecordId;
use purlin_core::program::{Fault, PluginChoice, Registration, Role};
use purlin_core::provider::{Check, Diff, INTERNAL, Object, Plan, Proposal, Provider, Seed};
use purlin_core::value::same_properties;
use purlin_core::{Error, Properties, Record, Result, TypeToken, Urn, Value, lock, signed};
use purlin_planner::identity::holds_object;
use purlin_planner::naming;
use tokio::sync::OnceCell;

use crate::converge::Prior;
use crate::declare::Goal;
use crate::plugin_choice;
use crate::run::{Attempt, Run};

const DISABLE_DEFAULTS: &str = "pulumi:disable-default-providers";

/// Who answers for a resource.
pub(crate) enum Driver {
    /// Nobody: it is a component.
    Component,
    /// It is a provider, and its own plugin judges its configuration.
    Configuration(Arc<dyn Provider>),
    Plugin(Arc<dyn Provider>),
    /// Its provider's configuration has unknowns, so in this preview nobody can be asked.
    Unconfigured(Option<Arc<dyn Provider>>),
}

impl Driver {
    pub async fn check(
        &self,
        record: &Record,
        old_inputs: Option<&Properties>,
        rules: &naming::Rules,
        seed: &Seed,
    ) -> Result<Properties> {
        let naming = rules.name_for(&record.urn, seed);
        let check = Check { urn: &record.urn, old_inputs, inputs: &record.inputs, seed, naming: &naming };
        match self {
            Driver::Plugin(provider) => provider.check(check).await,
            Driver::Configuration(provider) => {
                let (old, new) = (old_inputs.map(plugin_config), plugin_config(&record.inputs));
                let mut checked =
                    provider.check_config(Check { old_inputs: old.as_ref(), inputs: &new, ..check }).await?;
                // Without these, a later run could not find the same plugin.
                let kept =
                    [INTERNAL, "version"].into_iter().filter_map(|key| record.inputs.get_key_value(key));
                checked.extend(kept.map(|(key, value)| (key.clone(), value.clone())));
                let mut internal = provider.provenance();
                internal
                    .extend(checked.get(INTERNAL).and_then(Value::as_object).cloned().unwrap_or_default());
                checked.extend((!internal.is_empty()).then(|| (INTERNAL.to_owned(), internal.into())));
                Ok(checked)
            }
            Driver::Component | Driver::Unconfigured(_) => Ok(self.concealed(record)),
        }
    }

    /// A record's inputs as they may be shown and stored without a check.
    pub fn concealed(&self, record: &Record) -> Properties {
        let mut inputs = record.inputs.clone();
        if let Driver::Plugin(provider) | Driver::Unconfigured(Some(provider)) = self {
            provider.conceal(&record.urn, &mut inputs);
        }
        inputs
    }

    pub async fn plan(&self, prior: Option<&Record>, wanted: &Record) -> Result<Plan> {
        let diff = match (self, prior) {
            (Driver::Plugin(provider), _) => return provider.plan(Proposal { prior, wanted }).await,
            (Driver::Configuration(provider), Some(prior)) => {
                diff_config(provider.as_ref(), prior, wanted).await?
            }
            (Driver::Unconfigured(_), _) => Diff { changed: Some(true), ..Diff::default() },
            _ => Diff::default(),
        };
        Ok(Plan { diff, token: None })
    }

    /// For a component or a provider, which have no object, this is also the real outcome.
    pub async fn predict(&self, proposal: Proposal<'_>, plan: &Plan, preview: bool) -> Result<Object> {
        match self {
            Driver::Plugin(provider) => provider.predict(proposal, plan).await,
            Driver::Configuration(_) => {
                let id = if preview { signed::UNKNOWN.to_owned() } else { uuid::Uuid::new_v4().to_string() };
                Ok(Object::new(Some(id), plugin_config(&proposal.wanted.inputs)))
            }
            Driver::Component | Driver::Unconfigured(_) => Ok(Object::default()),
        }
    }
}

async fn diff_config(provider: &dyn Provider, old: &Record, new: &Record) -> Result<Diff> {
    let [old, new] =
        [old, new].map(|record| Record { inputs: plugin_config(&record.inputs), ..record.clone() });
    let mut diff = provider.diff_config(Proposal { prior: Some(&old), wanted: &new }).await?;
    diff.changed.get_or_insert_with(|| !same_properties(&old.inputs, &new.inputs));
    Ok(diff)
}

type Once<T> = Arc<OnceCell<Attempt<T>>>;

#[derive(Default)]
pub(crate) struct Providers {
    instances: Mutex<BTreeMap<RecordId, Arc<Instance>>>,
    defaults: Mutex<HashMap<String, Once<Urn>>>,
    /// Whether the objects of the first provider are out of the second one's reach.
    verdicts: Mutex<HashMap<(RecordId, RecordId), Once<bool>>>,
}

/// A plugin is started and configured only when something first needs it.
struct Instance {
    record: Arc<Record>,
    plugin: OnceCell<Attempt<Arc<dyn Provider>>>,
    configured: OnceCell<Attempt>,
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
            lock(&self.instances).insert(
                id,
                Arc::new(Instance { record: record.clone(), plugin, configured: OnceCell::new() }),
            );
        }
    }

    pub async fn cancel_all(&self) {
        let running: Vec<_> = lock(&self.instances)
            .values()
            .filter_map(|instance| instance.plugin.get()?.clone().ok())
            .collect();
        join_all(running.iter().map(|plugin| plugin.cancel())).await;
    }
}

impl Run {
    /// The driver for a record that is about to be written, whose provider is therefore a live one.
    pub(crate) async fn driver_for(&self, record: &Record) -> Attempt<Driver> {
        if record.type_token.is_provider() {
            return Ok(Driver::Configuration(self.launch(record).await?));
        }
        let provider = record.provider.as_ref().and_then(|provider| self.books().ledger.find(&provider.urn));
        self.driver_through(record, provider).await
    }

    /// The driver for a record in the ledger, with the provider that made it.
    pub(crate) async fn stored_driver(&self, id: RecordId) -> Attempt<Driver> {
        let (record, provider) = {
            let books = self.books();
            (books.ledger.record(id).clone(), books.ledger.provider_of(id))
        };
        if record.type_token.is_provider() {
            return Ok(Driver::Configuration(self.plugin_of(&self.instance(id)).await?));
        }
        self.driver_through(&record, provider).await
    }

    async fn driver_through(&self, record: &Record, provider: Option<RecordId>) -> Attempt<Driver> {
        match provider {
            _ if !record.custom => Ok(Driver::Component),
            Some(provider) => self.configured(provider).await,
            None => Err(Error::new("the state names no provider for it")
                .hint("add one with `purlin stack export` and `stack import`, or drop it with `purlin state delete`")
                .about(&record.urn)
                .into()),
        }
    }

    pub(crate) async fn configured(&self, provider: RecordId) -> Attempt<Driver> {
        self.configure(&self.instance(provider)).await
    }

    /// A plugin of its own, for settings that the ledger does not have yet.
    pub(crate) async fn configured_apart(&self, provider: &Record) -> Attempt<Driver> {
        self.configure(&Instance::new(provider.clone().into())).await
    }

    async fn configure(&self, instance: &Instance) -> Attempt<Driver> {
        let config = &instance.record.inputs;
        if config.values().any(Value::contains_unknown) {
            return Ok(Driver::Unconfigured(instance.plugin.get().and_then(|plugin| plugin.clone().ok())));
        }
        let plugin = self.plugin_of(instance).await?;
        let configure = || async {
            let (reference, config) = (instance.record.as_provider(), plugin_config(config));
            let configured = self.ask(reference.urn.type_name(), plugin.configure(&reference, &config)).await;
            configured.map_err(|fault| fault.map(|error| error.about(&reference.urn)))
        };
        instance.configured.get_or_init(configure).await.clone()?;
        Ok(Driver::Plugin(plugin))
    }

    /// The driver for a provider that the program has registered, under the URN that it uses.
    pub(crate) async fn driver_of(&self, provider: &Urn) -> Attempt<Driver> {
        let record = {
            let books = self.books();
            let declared = (books.declared.get(provider))
                .ok_or_else(|| Error::new(format!("the provider has not been registered: {provider}")))?;
            declared.record.filter(|_| books.exists(declared))
        };
        match record {
            Some(record) => self.configured(record).await,
            None => Ok(Driver::Unconfigured(None)),
        }
    }

    fn instance(&self, id: RecordId) -> Arc<Instance> {
        let record = self.books().ledger.record(id).clone();
        lock(&self.providers.instances).entry(id).or_insert_with(|| Instance::new(record).into()).clone()
    }

    async fn plugin_of(&self, instance: &Instance) -> Attempt<Arc<dyn Provider>> {
        instance.plugin.get_or_init(|| self.launch(&instance.record)).await.clone()
    }

    async fn launch(&self, provider: &Record) -> Attempt<Arc<dyn Provider>> {
        let _lap = self.stopwatch.call(provider.type_token.as_str());
        let launch = async { self.host.launch(&plugin_choice::load(provider)?).await };
        let launched = self.halt.run_until_cancelled(launch).await.ok_or(Fault::Stopped)?;
        Ok(launched.map_err(|error| error.about(&provider.urn))?)
    }

    /// Whether a record is a provider whose settings are still the only way to some object.
    pub(crate) fn still_serves_objects(&self, id: RecordId) -> bool {
        let ledger = &self.books().ledger;
        let is_served = |other| ledger.provider_of(other) == Some(id) && holds_object(ledger.record(other));
        ledger.record(id).type_token.is_provider() && ledger.ids().any(is_served)
    }

    /// Whether a move to another provider leaves the object behind, as a change of region would.
    pub(crate) async fn provider_changed(
        &self,
        goal: &Goal,
        driver: &Driver,
        prior: &Prior,
    ) -> Attempt<bool> {
        let (old, new) = {
            let books = self.books();
            (books.ledger.provider_of(prior.id), goal.provider.as_ref().and_then(|urn| books.record_of(urn)))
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
    pub(crate) async fn is_out_of_reach(
        &self,
        old: RecordId,
        new: RecordId,
        record: &Record,
    ) -> Attempt<bool> {
        let verdict = lock(&self.providers.verdicts).entry((old, new)).or_default().clone();
        let judge = || async { self.moves_objects(&self.instance(old).record, new).await };
        let is_fatal = verdict.get_or_init(judge).await.clone()?;
        Ok(is_fatal && self.plugin_of(&self.instance(new)).await?.moves_with_config(record)?)
    }

    /// Likewise for the provider of another stack, whose secrets may be sealed.
    pub(crate) async fn cannot_reach(
        &self,
        ours: RecordId,
        theirs: &Record,
        record: &Record,
    ) -> Attempt<bool> {
        let (mut theirs, settings) = (theirs.clone(), self.record(ours));
        for properties in [&mut theirs.inputs, &mut theirs.outputs] {
            let sealed = Vec::from_iter(properties.extract_if(.., |_, value| value.contains_sealed()));
            properties.extend(
                sealed
                    .into_iter()
                    .filter_map(|(key, _)| Some((key.clone(), settings.inputs.get(&key)?.clone()))),
            );
        }
        Ok(self.moves_objects(&theirs, ours).await?
            && self.plugin_of(&self.instance(ours)).await?.moves_with_config(record)?)
    }

    async fn moves_objects(&self, old: &Record, new: RecordId) -> Attempt<bool> {
        let new = self.instance(new);
        let plugin = self.plugin_of(&new).await?;
        let diff =
            self.ask(new.record.type_token.as_str(), diff_config(plugin.as_ref(), old, &new.record)).await?;
        Ok(diff.forces_replacement())
    }

    /// Registers the provider that the stack's configuration describes, once for each package and version.
    pub(crate) fn default_provider<'a>(
        self: &'a Arc<Self>,
        package: &'a str,
        choice: &'a PluginChoice,
    ) -> BoxFuture<'a, Attempt<Urn>> {
        async move {
            self.allow_default(package)?;
            let name = plugin_choice::default_name(choice);
            let once = lock(&self.providers.defaults).entry(format!("{package} {name}")).or_default().clone();
            let register = || async {
                let mut registration = Registration::new(TypeToken::provider(package)?, name, Role::Managed);
                registration.inputs = self.package_config(package);
                registration.options.plugin = choice.clone();
                Ok(self.register(registration).await?.urn)
            };
            once.get_or_init(register).await.clone()
        }
        .boxed()
    }

    fn allow_default(&self, package: &str) -> Result<()> {
        let Some(setting) = self.config.get(DISABLE_DEFAULTS).filter(|_| package != "pulumi") else {
            return Ok(());
        };
        let disabled: Vec<String> = serde_json::from_str(&setting.text).map_err(|_| {
            Error::new(format!("{DISABLE_DEFAULTS} must be a list of package names"))
                .hint(r#"for example ["aws"] or ["*"]"#)
        })?;
        if disabled.iter().any(|name| name == package || name == "*") {
            return Err(Error::new(format!(
                "the default provider for `{package}` is disabled by {DISABLE_DEFAULTS}"
            ))
            .hint("give each of its resources and functions a provider with the `provider` option"));
        }
        Ok(())
    }

    fn package_config(&self, package: &str) -> Properties {
        // Dynamic providers run the user's own code, which may read any setting.
        let is_dynamic = matches!(package, "pulumi-python" | "pulumi-nodejs");
        let settings = self.config.iter().filter_map(|(key, setting)| {
            let name = if is_dynamic { key } else { key.strip_prefix(package)?.strip_prefix(':')? };
            Some((name.to_owned(), Value::from(setting.text.as_str()).secret_if(setting.secret)))
        });
        settings.collect()
    }
}

pub(crate) fn package_of(provider: &Urn) -> String {
    purlin_core::urn::package_of(provider.type_name()).to_owned()
}

fn plugin_config(inputs: &Properties) -> Properties {
    inputs
        .iter()
        .filter(|(key, _)| *key != INTERNAL)
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect()
}
