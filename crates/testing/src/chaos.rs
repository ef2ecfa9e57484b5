//! Real providers, some of whose calls fail. The seed and the resource decide which, and timing does not.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use purlin_core::identity::{Facts, Location};
use purlin_core::journal::OperationId;
use purlin_core::program::{Fault, Monitor, Registration};
use purlin_core::provider::{
    Check, Diff, Failure, Host, Intent, Lookup, Object, Plan, PluginSpec, Proposal, Provider, Seed,
};
use purlin_core::schema::Schema;
use purlin_core::{Error, Properties, ProviderRef, Record, Result, Snapshot, Urn, lock};
use purlin_planner::sharing::is_managed;
use sha2::{Digest, Sha256};

/// In percent.
const FAILING: u64 = 30;
const VANISHING: u64 = 30;

/// What goes wrong in one run.
pub struct Storm {
    seed: u64,
    /// Tells the runs of one test apart.
    number: usize,
    /// Each is deleted just before it is read.
    victims: Mutex<HashMap<Urn, Arc<Record>>>,
    log: Mutex<Vec<String>>,
}

pub struct ChaosHost {
    pub real: Arc<dyn Host>,
    pub storm: Arc<Storm>,
}

struct Saboteur {
    real: Arc<dyn Provider>,
    storm: Arc<Storm>,
}

impl Storm {
    /// The victims come from `standing`. There is at least one, if any object there is the stack's to delete.
    pub fn new(seed: u64, number: usize, standing: Option<&Snapshot>) -> Self {
        let storm = Self { seed, number, victims: Mutex::default(), log: Mutex::default() };
        let is_fair_game = |record: &&Arc<Record>| {
            record.has_object()
                && is_managed(record)
                && !record.retain_on_delete
                && !record.condemned
                && record.type_token.package() != "pulumi"
        };
        let mut records = Vec::from_iter(standing.iter().flat_map(|own| &own.records).filter(is_fair_game));
        records
            .sort_by_cached_key(|record| (storm.roll("vanish", &record.urn), record.urn.name().to_owned()));
        let chosen = records
            .into_iter()
            .enumerate()
            .filter(|(place, record)| *place == 0 || storm.roll("vanish", &record.urn) < VANISHING);
        lock(&storm.victims).extend(chosen.map(|(_, record)| (record.urn.clone(), record.clone())));
        storm
    }

    /// Sorted.
    pub fn log(&self) -> Vec<String> {
        let mut log = lock(&self.log).clone();
        log.sort();
        log.dedup();
        log
    }

    /// From 0 to 99. The stack's name is left out, since it is new each time.
    fn roll(&self, what: &str, urn: &Urn) -> u64 {
        let digest = Sha256::digest(format!(
            "{} {} {what} {} {}",
            self.seed,
            self.number,
            urn.qualified_type(),
            urn.name()
        ));
        u64::from_be_bytes(std::array::from_fn(|place| digest[place])) % 100
    }

    fn strikes(&self, call: &str, urn: &Urn) -> bool {
        self.roll(call, urn) < FAILING
    }

    fn fault(&self, what: &str, urn: &Urn) -> Error {
        lock(&self.log).push(format!("{}: {what}", urn.name()));
        Error::new(format!("chaos: {what}"))
    }
}

#[async_trait]
impl Host for ChaosHost {
    async fn launch(&self, spec: &PluginSpec) -> Result<Arc<dyn Provider>> {
        Ok(Arc::new(Saboteur { real: self.real.launch(spec).await?, storm: self.storm.clone() }))
    }

    async fn schema(&self, spec: &PluginSpec) -> Result<Option<Arc<Schema>>> {
        self.real.schema(spec).await
    }

    async fn hash_assets(&self, properties: &mut Properties) -> Result<()> {
        self.real.hash_assets(properties).await
    }

    fn seed(&self) -> Result<Seed> {
        self.real.seed()
    }

    fn identify(&self, record: &Record) -> Facts {
        self.real.identify(record)
    }

    fn locate(&self, provider: &Record) -> Location {
        self.real.locate(provider)
    }
}

impl Saboteur {
    /// Nothing is journalled, which is the point. No refresh could notice it of a provider that cannot read.
    async fn remove_unseen(&self, record: &Record) -> Result<()> {
        if self.real.read(Lookup::of(record)).await?.is_some() && self.real.can_read(record).await? {
            let deleted = self.real.delete(record, &Intent(OperationId(usize::MAX))).await;
            self.storm.fault(
                if deleted.is_ok() {
                    "deleted behind the stack's back"
                } else {
                    "could not be deleted by itself"
                },
                &record.urn,
            );
        }
        Ok(())
    }
}

#[async_trait]
impl Provider for Saboteur {
    /// No answer is ever lost, since that could leave an object which nothing can find again.
    async fn apply(&self, proposal: Proposal<'_>, plan: &Plan, intent: &Intent) -> Result<Object, Failure> {
        let (call, urn) = (if proposal.prior.is_some() { "update" } else { "create" }, &proposal.wanted.urn);
        if !self.storm.strikes(call, urn) {
            return self.real.apply(proposal, plan, intent).await;
        }
        if self.storm.roll("early", urn) < 50 {
            return Err(self.storm.fault(&format!("its {call} was refused"), urn).into());
        }
        let object = self.real.apply(proposal, plan, intent).await?;
        Err(Failure::Partial(
            self.storm.fault(&format!("its {call} failed at the very end"), urn),
            object.into(),
        ))
    }

    async fn delete(&self, record: &Record, intent: &Intent) -> Result<(), Failure> {
        if self.storm.strikes("delete", &record.urn) {
            return Err(self.storm.fault("its delete was refused", &record.urn).into());
        }
        self.real.delete(record, intent).await
    }

    async fn read(&self, lookup: Lookup<'_>) -> Result<Option<Object>> {
        let victim = lock(&self.storm.victims).remove(lookup.urn);
        if let Some(record) = victim {
            self.remove_unseen(&record).await?;
        }
        if self.storm.strikes("read", lookup.urn) {
            return Err(self.storm.fault("its read failed", lookup.urn));
        }
        self.real.read(lookup).await
    }

    fn provenance(&self) -> Properties {
        self.real.provenance()
    }

    async fn check_config(&self, check: Check<'_>) -> Result<Properties> {
        self.real.check_config(check).await
    }

    async fn diff_config(&self, proposal: Proposal<'_>) -> Result<Diff> {
        self.real.diff_config(proposal).await
    }

    fn moves_with_config(&self, wanted: &Record) -> Result<bool> {
        self.real.moves_with_config(wanted)
    }

    async fn configure(&self, reference: &ProviderRef, config: &Properties) -> Result<()> {
        self.real.configure(reference, config).await
    }

    async fn check(&self, check: Check<'_>) -> Result<Properties> {
        self.real.check(check).await
    }

    fn conceal(&self, urn: &Urn, inputs: &mut Properties) {
        self.real.conceal(urn, inputs);
    }

    fn is_same_object(&self, old: &Record, new: &Record) -> bool {
        self.real.is_same_object(old, new)
    }

    async fn plan(&self, proposal: Proposal<'_>) -> Result<Plan> {
        self.real.plan(proposal).await
    }

    async fn predict(&self, proposal: Proposal<'_>, plan: &Plan) -> Result<Object> {
        self.real.predict(proposal, plan).await
    }

    async fn can_read(&self, record: &Record) -> Result<bool> {
        self.real.can_read(record).await
    }

    async fn whereabouts(&self) -> Result<Location> {
        self.real.whereabouts().await
    }

    async fn invoke(&self, token: &str, arguments: &Properties, preview: bool) -> Result<Properties> {
        self.real.invoke(token, arguments, preview).await
    }

    async fn construct(
        &self,
        component: Registration,
        monitor: Arc<dyn Monitor>,
    ) -> Result<(Urn, Properties), Fault> {
        self.real.construct(component, monitor).await
    }

    async fn call(
        &self,
        token: &str,
        arguments: &Properties,
        monitor: Arc<dyn Monitor>,
    ) -> Result<Properties> {
        self.real.call(token, arguments, monitor).await
    }

    async fn cancel(&self) {
        self.real.cancel().await;
    }
}
