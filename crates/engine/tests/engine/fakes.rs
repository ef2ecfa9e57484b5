use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use futures_util::future::join_all;
use purlin_core::journal::{Effect, Entry, Journal};
use purlin_core::program::{Alias, AliasSpec, Fault, Monitor, Program, Registered, Registration, Role};
use purlin_core::provider::*;
use purlin_core::schema::Schema;
use purlin_core::value::properties;
use purlin_core::*;
use purlin_engine::{Deployment, Interrupts, Operation, Outcome, Settings};
use purlin_planner::targets::Patterns;
use purlin_planner::{Ledger, integrity};
use tokio::sync::OnceCell;

const THING: &str = "fake:index:Thing";

/// A change to `fixed` needs a replacement, as does a change to what it is `bound` to.
#[derive(Clone, Debug, Default)]
pub struct Thing {
    pub name: String,
    pub size: u8,
    pub fixed: u8,
    pub bound: Option<String>,
    pub uses: Option<String>,
    pub parent: Option<String>,
    pub was: Option<String>,
    pub delete_first: bool,
    pub protect: bool,
    pub replace_with: Option<String>,
}

pub fn thing(name: &str) -> Thing {
    Thing { name: name.into(), ..Thing::default() }
}

pub fn name(name: &str) -> Option<String> {
    Some(name.into())
}

pub fn patterns(names: &[&str]) -> Patterns {
    Patterns::new(names.iter().map(|name| format!("**::{name}"))).unwrap()
}

pub fn stack() -> StackRef {
    StackRef::new("demo", "dev").unwrap()
}

pub fn up(things: &[Thing]) -> Operation {
    Operation::Update(Arc::new(Things { things: things.to_vec(), crashes: false }))
}

pub fn crashing(things: &[Thing]) -> Operation {
    Operation::Update(Arc::new(Things { things: things.to_vec(), crashes: true }))
}

struct Things {
    things: Vec<Thing>,
    crashes: bool,
}

#[async_trait]
impl Program for Things {
    async fn run(&self, monitor: Arc<dyn Monitor>) -> Result<(), Fault> {
        let root = Urn::root(&stack());
        monitor.register(Registration::new(TypeToken::root(), root.name(), Role::Component)).await?;
        let done: HashMap<_, _> = self.things.iter().map(|thing| (&thing.name, OnceCell::new())).collect();
        let declare = async |thing: &Thing| {
            let need = async |name: &Option<String>| -> Result<Option<Registered>, Fault> {
                let Some(cell) = name.as_ref().and_then(|name| done.get(name)) else { return Ok(None) };
                while !cell.initialized() {
                    tokio::task::yield_now().await;
                }
                Result::clone(cell.get().unwrap()).map(Some)
            };
            let mut registration = Registration::new(TypeToken::parse(THING)?, &thing.name, Role::Managed);
            registration.inputs = properties([
                ("size", f64::from(thing.size).into()),
                ("fixed", f64::from(thing.fixed).into()),
            ]);
            for (key, other) in [("bound", need(&thing.bound).await?), ("uses", need(&thing.uses).await?)] {
                let id = |other: Registered| Value {
                    dependencies: vec![other.urn],
                    ..other.id.map_or_else(Value::unknown, Value::from)
                };
                registration.inputs.extend(other.map(|other| (key.to_owned(), id(other))));
            }
            registration.parent = Some(need(&thing.parent).await?.map_or(root.clone(), |parent| parent.urn));
            let options = &mut registration.options;
            options.aliases.extend(
                thing
                    .was
                    .clone()
                    .map(|name| Alias::Spec(AliasSpec { name: Some(name), ..AliasSpec::default() })),
            );
            options.replace_with.extend(need(&thing.replace_with).await?.map(|leader| leader.urn));
            (options.delete_before_replace, options.protect) =
                (Some(thing.delete_first), Some(thing.protect));
            monitor.register(registration).await
        };
        let results = join_all(
            self.things
                .iter()
                .map(async |thing| done[&thing.name].get_or_init(|| declare(thing)).await.clone()),
        )
        .await;
        results.into_iter().try_for_each(|result| result.map(drop))?;
        if self.crashes { Err(Error::new("the program has a bug").into()) } else { Ok(()) }
    }
}

/// The cloud, the journal and the stored state of one stack.
#[derive(Clone, Default)]
pub struct World(pub Arc<Mutex<Facts>>);

#[derive(Default)]
pub struct Facts {
    pub state: Snapshot,
    pub objects: BTreeSet<String>,
    /// Such as `create a`. Each fails once.
    pub faults: Vec<String>,
    pub calls: Vec<String>,
    pub errors: Vec<String>,
    pub region: String,
    /// A call at which the user presses Ctrl-C, and how many times.
    pub interrupt_at: Option<(String, usize)>,
    pub journal_breaks_after: Option<usize>,
    interrupts: Interrupts,
    entries: Vec<Entry>,
    durable: usize,
    made: HashMap<String, usize>,
}

impl World {
    pub fn facts(&self) -> std::sync::MutexGuard<'_, Facts> {
        lock(&self.0)
    }

    pub fn run(&self, operation: Operation) -> Outcome {
        self.run_with(operation, Settings::default())
    }

    /// Also checks what must hold of every run: each prefix of its journal is valid, and the whole is the result.
    pub fn run_with(&self, operation: Operation, settings: Settings) -> Outcome {
        let base = self.facts().state.clone();
        let outcome = self.deploy(operation, settings, true);
        let mut ledger = Ledger::new(&base);
        for entry in std::mem::take(&mut self.facts().entries) {
            entry.iter().for_each(|effect| ledger.apply(effect).unwrap());
            integrity::check(&ledger.snapshot()).unwrap();
        }
        assert_eq!(ledger.snapshot(), outcome.snapshot);
        self.facts().state = outcome.snapshot.clone();
        outcome
    }

    pub fn preview(&self, operation: Operation) -> Outcome {
        let outcome = self.deploy(operation, Settings::default(), false);
        assert_eq!(self.calls(), "");
        outcome
    }

    fn deploy(&self, operation: Operation, settings: Settings, for_real: bool) -> Outcome {
        let mut facts = self.facts();
        (facts.calls, facts.errors, facts.durable, facts.interrupts) = Default::default();
        let world = self.clone();
        let region = config::Setting { text: facts.region.clone(), ..Default::default() };
        let deployment = Deployment {
            stack: stack(),
            config: [("fake:region".to_owned(), region)].into(),
            base: facts.state.clone(),
            settings: Settings {
                parallel: if settings.parallel == 0 { 4 } else { settings.parallel },
                ..settings
            },
            journal: for_real.then(|| Arc::new(self.clone()) as Arc<dyn Journal>),
            host: Arc::new(self.clone()),
            events: Events::new(move |event| {
                if let Event::Diagnostic(Diagnostic { severity: Severity::Error, message, .. }) = event {
                    world.facts().errors.push(message);
                }
            }),
            interrupts: facts.interrupts.clone(),
        };
        drop(facts);
        tokio::runtime::Builder::new_current_thread()
            .enable_time()
            .build()
            .unwrap()
            .block_on(deployment.run(operation))
    }

    pub fn calls(&self) -> String {
        self.facts().calls.join(", ")
    }

    /// The records that have objects, as `id`, with `!` if condemned and `?` if deleted ahead of a replacement.
    pub fn recorded(&self) -> String {
        let state = self.facts().state.clone();
        let mark = |record: &Record| {
            if record.condemned {
                "!"
            } else if record.pending_replacement {
                "?"
            } else {
                ""
            }
        };
        let ids = state
            .records
            .iter()
            .filter(|record| record.has_object())
            .map(|record| format!("{}{}", record.id_or_empty(), mark(record)));
        Vec::from_iter(ids.collect::<BTreeSet<_>>()).join(" ")
    }

    async fn mutate(&self, verb: &str, record: &Record, intent: &Intent) -> Result<(), Failure> {
        let call = format!("{verb} {}", record.urn.name());
        let (presses, interrupts) = {
            let mut facts = self.facts();
            let begun = facts.entries[..facts.durable]
                .iter()
                .flatten()
                .filter(|effect| matches!(effect, Effect::Begin(_)))
                .count();
            assert!(facts.state.pending.len() + begun > intent.0.0, "{call} ran ahead of its intent");
            facts.calls.push(call.clone());
            (
                facts.interrupt_at.take_if(|(at, _)| *at == call).map_or(0, |(_, presses)| presses),
                facts.interrupts.clone(),
            )
        };
        [interrupts.stop, interrupts.abandon].iter().take(presses).for_each(|stage| stage.cancel());
        for _ in 0..call.bytes().map(usize::from).sum::<usize>() % 5 + 1 {
            tokio::task::yield_now().await;
        }
        let mut facts = self.facts();
        let fault = facts
            .faults
            .iter()
            .position(|fault| *fault == call)
            .map(|position| facts.faults.remove(position));
        if fault.is_some() || presses == 2 {
            Err(Error::new(format!("{call} failed")).into())
        } else {
            Ok(())
        }
    }
}

#[async_trait]
impl Journal for World {
    fn append(&self, entry: Entry) {
        self.facts().entries.push(entry);
    }

    async fn flush(&self) -> Result<()> {
        tokio::task::yield_now().await;
        let mut facts = self.facts();
        if facts.journal_breaks_after.is_some_and(|calls| facts.calls.len() >= calls) {
            return Err(Error::new("the disk is full"));
        }
        facts.durable = facts.entries.len();
        Ok(())
    }
}

#[async_trait]
impl Host for World {
    fn seed(&self) -> Result<Seed> {
        Ok(Seed::default())
    }

    async fn launch(&self, _: &PluginSpec) -> Result<Arc<dyn Provider>> {
        Ok(Arc::new(self.clone()))
    }

    async fn schema(&self, _: &PluginSpec) -> Result<Option<Arc<Schema>>> {
        Ok(None)
    }

    async fn hash_assets(&self, _: &mut Properties) -> Result<()> {
        Ok(())
    }
}

fn replacing(proposal: Proposal<'_>, keys: &[&str]) -> Diff {
    let differs = |key: &&&str| {
        proposal.prior.is_some_and(|prior| prior.inputs.get(**key) != proposal.wanted.inputs.get(**key))
    };
    let paths = keys
        .iter()
        .filter(differs)
        .map(|key| ChangedPath { path: PropertyPath::key(key), forces_replacement: true });
    Diff { paths: paths.collect(), ..Diff::default() }
}

#[async_trait]
impl Provider for World {
    async fn diff_config(&self, proposal: Proposal<'_>) -> Result<Diff> {
        Ok(replacing(proposal, &["region"]))
    }

    async fn check(&self, check: Check<'_>) -> Result<Properties> {
        Ok(check.inputs.clone())
    }

    async fn plan(&self, proposal: Proposal<'_>) -> Result<Plan> {
        Ok(Plan {
            diff: replacing(proposal, &["fixed", "bound"]),
            token: Some(Arc::new(proposal.prior.is_some())),
        })
    }

    async fn predict(&self, _: Proposal<'_>, _: &Plan) -> Result<Object> {
        Ok(Object::default())
    }

    async fn apply(
        &self,
        Proposal { prior, wanted }: Proposal<'_>,
        plan: &Plan,
        intent: &Intent,
    ) -> Result<Object, Failure> {
        assert_eq!(
            plan.token.as_ref().unwrap().downcast_ref(),
            Some(&prior.is_some()),
            "the plan is not this step's"
        );
        self.mutate(if prior.is_some() { "update" } else { "create" }, wanted, intent).await?;
        let mut facts = self.facts();
        let id = prior.and_then(|prior| prior.id.clone()).unwrap_or_else(|| {
            let made = facts.made.entry(wanted.urn.name().into()).or_default();
            *made += 1;
            format!("{}{made}", wanted.urn.name())
        });
        assert_eq!(facts.objects.insert(id.clone()), prior.is_none(), "{id} was updated although it is gone");
        Ok(Object::new(Some(id), wanted.inputs.clone()))
    }

    async fn delete(&self, record: &Record, intent: &Intent) -> Result<(), Failure> {
        self.mutate("delete", record, intent).await?;
        assert!(
            self.facts().objects.remove(record.id_or_empty()),
            "{} was deleted twice",
            record.id_or_empty()
        );
        Ok(())
    }

    async fn read(&self, lookup: Lookup<'_>) -> Result<Option<Object>> {
        let exists = self.facts().objects.contains(lookup.id);
        Ok(exists.then(|| Object::new(Some(lookup.id.into()), lookup.outputs.cloned().unwrap_or_default())))
    }

    async fn invoke(&self, token: &str, _: &Properties, _: bool) -> Result<Properties> {
        Err(Error::new(format!("there is no function {token}")))
    }
}
