//! The fake cloud's objects, and the provider in front of them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use purlin_core::identity::{Facts, Location, Nature};
use purlin_core::provider::*;
use purlin_core::{Error, Properties, PropertyPath, ProviderRef, Record, Result};

use crate::program::{Kind, USER};
use crate::world::{Mishap, World};

#[derive(Clone, Debug)]
pub struct Real {
    pub id: String,
    pub inputs: Properties,
    /// Tells apart objects that have had one handle.
    pub serial: usize,
    /// With the account after it, unless that is the first.
    pub region: String,
    /// The create that made it, or last overwrote it.
    pub origin: Record,
    /// By input, the serial of the object that it refers to.
    pub ties: BTreeMap<&'static str, usize>,
    /// Whether the user has said that it may be forgotten.
    pub is_released: bool,
}

#[derive(Default)]
pub struct Cloud {
    /// By handle, which each object has among its outputs.
    pub objects: BTreeMap<String, Real>,
    /// The handles whose delete the engine has been told of.
    pub deleted: BTreeSet<String>,
    /// Whether an object has changed behind the back of one of its records.
    pub has_drifted: bool,
    /// The handles of the objects that were deleted behind the stack's back, and have not been made again.
    pub vanished: BTreeSet<String>,
    /// The handles that a second create has taken in a way that only a table could show: by a new id, or without a read.
    pub overwritten_unseen: BTreeSet<String>,
    made: HashMap<String, usize>,
    serials: usize,
}

pub fn handle_in(record: &Record) -> Option<&str> {
    record.outputs.get("handle")?.as_str()
}

fn text<'a>(inputs: &'a Properties, key: &str) -> &'a str {
    inputs.get(key).and_then(|value| value.as_str()).unwrap_or_default()
}

fn handle_of(kind: Kind, region: &str, name: &str) -> String {
    if kind.has_key() { format!("{name}@{region}") } else { name.to_owned() }
}

/// What a table for the package would say. Without one, only what no provider could be asked for is known.
pub fn identify(record: &Record, has_table: bool) -> Facts {
    let named = |key| Nature::Named(record.inputs.get(key).and_then(|name| name.as_str()).map(String::from));
    let nature = match Kind::of(&record.urn) {
        Some(Kind::Faceless) => Nature::Virtual,
        Some(Kind::Part) => Nature::Part,
        Some(Kind::Serial) if has_table => Nature::Minted,
        Some(Kind::AutoNamed) if has_table => named("label"),
        Some(kind) if has_table && kind.has_key() => named("key"),
        _ => Nature::Unknown,
    };
    Facts { nature, ..Facts::unknown(record) }
}

/// The settings do not give the account away, so the provider has to be asked.
pub fn locate(provider: &Record) -> Location {
    let credentials = text(&provider.inputs, "account").into();
    let region = Some(text(&provider.inputs, "region").into());
    Location { service: Some(String::new()), credentials, account: None, region, is_ambient: false }
}

impl Cloud {
    /// An object that someone else has made, and that the stack need not account for until it imports it.
    pub fn plant(&mut self, origin: &Record, id: &str, region: &str) {
        let handle = handle_of(Kind::of(&origin.urn).unwrap(), region, id);
        self.serials += 1;
        let real = Real {
            id: id.into(),
            inputs: origin.inputs.clone(),
            serial: self.serials,
            region: region.into(),
            origin: origin.clone(),
            ties: BTreeMap::new(),
            is_released: true,
        };
        self.deleted.remove(&handle);
        self.objects.entry(handle).or_insert(real);
    }

    fn create(&mut self, wanted: &Record, region: &str) -> Result<String> {
        let (kind, name) = (Kind::of(&wanted.urn).unwrap(), wanted.urn.name());
        let mut fresh =
            || format!("{name}{}", self.made.entry(name.into()).and_modify(|made| *made += 1).or_insert(1));
        let key = match kind {
            _ if kind.has_key() => text(&wanted.inputs, "key").to_owned(),
            Kind::AutoNamed => text(&wanted.inputs, "label").to_owned(),
            _ => fresh(),
        };
        let id = match kind {
            Kind::Faceless => "none".into(),
            Kind::Keyed => fresh(),
            Kind::Scoped | Kind::Blind => USER.into(),
            Kind::Part => "whole".into(),
            _ => key.clone(),
        };
        let handle = handle_of(kind, region, &key);
        let earlier = self.objects.get(&handle).filter(|earlier| !earlier.is_released);
        if earlier.is_some() && (kind.is_exclusive() || !kind.has_key()) {
            return Err(Error::new(format!("{key} already exists")));
        }
        if earlier.is_some() && matches!(kind, Kind::Keyed | Kind::Blind) {
            self.overwritten_unseen.insert(handle.clone());
        }
        self.vanished.remove(&handle);
        self.has_drifted |= earlier.is_some();
        self.serials += 1;
        let real = Real {
            id,
            inputs: Properties::new(),
            serial: earlier.map_or(self.serials, |earlier| earlier.serial),
            region: region.into(),
            origin: wanted.clone(),
            ties: BTreeMap::new(),
            is_released: false,
        };
        self.objects.insert(handle.clone(), real);
        self.deleted.remove(&handle);
        self.update(&handle, wanted).map(|()| handle)
    }

    fn update(&mut self, handle: &str, wanted: &Record) -> Result<()> {
        let tie = |key| Some((key, self.objects.get(text(&wanted.inputs, key))?.serial));
        let ties = ["bound", "uses"].into_iter().filter_map(tie).collect();
        let real = self.objects.get_mut(handle).ok_or_else(|| Error::new(format!("{handle} is gone")))?;
        (real.inputs, real.ties) = (wanted.inputs.clone(), ties);
        Ok(())
    }

    fn describe(&self, handle: &str) -> Option<Object> {
        let Real { id, inputs, .. } = self.objects.get(handle)?;
        let outputs = inputs.clone().into_iter().chain([("handle".into(), handle.into())]).collect();
        Some(Object { inputs: Some(inputs.clone()), ..Object::new(Some(id.clone()), outputs) })
    }
}

pub struct Fake {
    pub world: World,
    pub region: OnceLock<String>,
}

impl Fake {
    fn region(&self) -> &str {
        self.region.get().expect("the provider is configured")
    }

    /// `change` gives the object as it then is.
    async fn mutate(
        &self,
        (verb, record): (&'static str, &Record),
        intent: &Intent,
        change: impl FnOnce(&mut Cloud) -> Result<Object>,
    ) -> Result<Object, Failure> {
        let call = format!("{verb} {}", record.urn.name());
        self.world.facts().mutations.push((verb, record.clone()));
        let mishap = self.world.start_call(&call, intent).await;
        let error = Error::new(format!("{call} failed"));
        let done = match mishap {
            Some(Mishap::Refused | Mishap::Lost | Mishap::KilledBefore) => Err(error.clone()),
            _ => change(&mut self.world.facts().cloud),
        };
        self.world.end_call(mishap).await;
        match (mishap, done) {
            (Some(Mishap::Lost | Mishap::Unanswered), _) => Err(Failure::Unanswered(error)),
            (Some(Mishap::Partial), Ok(object)) if object.id.is_some() => {
                Err(Failure::Partial(error, object.into()))
            }
            (_, Err(error)) if error.to_string().ends_with("exists") => Err(Failure::NameTaken(error)),
            (_, done) => Ok(done?),
        }
    }

    fn check_reach(&self, record: &Record) {
        let mut facts = self.world.facts();
        let real = handle_in(record).and_then(|handle| facts.cloud.objects.get(handle));
        if record.external || real.is_some_and(|real| real.region != self.region()) {
            facts.broken.push(format!("{} is not this provider's to change", record.urn));
        }
    }
}

fn replacing(proposal: Proposal<'_>, keys: &[&str]) -> Diff {
    let differs = |key: &&&str| {
        proposal.prior.is_some_and(|prior| prior.inputs.get(key) != proposal.wanted.inputs.get(key))
    };
    let fatal = |key: &&str| ChangedPath { path: PropertyPath::key(key), forces_replacement: true };
    Diff { paths: keys.iter().filter(differs).map(fatal).collect(), ..Diff::default() }
}

#[async_trait]
impl Provider for Fake {
    async fn diff_config(&self, proposal: Proposal<'_>) -> Result<Diff> {
        Ok(replacing(proposal, &["region"]))
    }

    async fn configure(&self, _: &ProviderRef, config: &Properties) -> Result<()> {
        let region = [text(config, "region"), text(config, "account")].concat();
        self.region.set(region).expect("a provider is configured once");
        Ok(())
    }

    async fn locate_account(&self) -> Result<Location> {
        let account = self.region().split_once('/').map_or("0", |(_, account)| account);
        Ok(Location { account: Some(account.into()), ..Location::default() })
    }

    async fn check(&self, check: Check<'_>) -> Result<Properties> {
        self.world.question("check").await?;
        let mut inputs = check.inputs.clone();
        if Kind::of(check.urn) == Some(Kind::AutoNamed) {
            let fresh = || format!("{}-{}", check.urn.name(), hex::encode(&check.seed[..4])).into();
            inputs.insert(
                "label".into(),
                check.old_inputs.and_then(|old| old.get("label").cloned()).unwrap_or_else(fresh),
            );
        }
        Ok(inputs)
    }

    async fn plan(&self, proposal: Proposal<'_>) -> Result<Plan> {
        self.world.question("plan").await?;
        let delete_first = Kind::of(&proposal.wanted.urn).is_some_and(Kind::is_exclusive);
        let diff = Diff { delete_first, ..replacing(proposal, &["fixed", "bound", "key", "label"]) };
        Ok(Plan { diff, token: Some(Arc::new(proposal.prior.is_some())) })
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
        prior.into_iter().for_each(|prior| self.check_reach(prior));
        let _changing = prior.map(|prior| self.world.facts().start_changing(prior));
        let call = (if prior.is_some() { "update" } else { "create" }, wanted);
        self.mutate(call, intent, |cloud| {
            let handle = match prior.map(|prior| handle_in(prior).unwrap()) {
                Some(handle) => cloud.update(handle, wanted).map(|()| handle.to_owned())?,
                None => cloud.create(wanted, self.region())?,
            };
            Ok(Object { inputs: None, ..cloud.describe(&handle).unwrap() })
        })
        .await
    }

    async fn delete(&self, record: &Record, intent: &Intent) -> Result<(), Failure> {
        let handle = handle_in(record).unwrap();
        self.check_reach(record);
        self.world.facts().watch_delete(record);
        let _changing = self.world.facts().start_changing(record);
        let existed = self.world.facts().cloud.objects.contains_key(handle);
        let remove = |cloud: &mut Cloud| {
            cloud.objects.remove(handle);
            Ok(Object::default())
        };
        self.mutate(("delete", record), intent, remove).await?;
        self.world.facts().cloud.deleted.extend(existed.then(|| handle.into()));
        Ok(())
    }

    async fn read(&self, Lookup { urn, id, outputs, .. }: Lookup<'_>) -> Result<Option<Object>> {
        self.world.question("read").await?;
        self.world.facts().watch_read(urn, id, outputs);
        if self.world.facts().unreadable.is_some_and(|start| id.starts_with(start)) {
            return Err(Error::new("a read failed"));
        }
        let (cloud, kind) = (&self.world.facts().cloud, Kind::of(urn).unwrap());
        let known = |key| outputs.map_or("", |outputs| text(outputs, key));
        let name = match kind {
            Kind::Faceless | Kind::Blind => {
                return Ok(outputs.map(|outputs| Object::new(Some(id.into()), outputs.clone())));
            }
            Kind::Lookup => {
                return Ok(Some(Object::new(Some(id.into()), [("handle".into(), id.into())].into())));
            }
            // These need more than their id. The user imports one by its handle.
            Kind::Keyed | Kind::Scoped | Kind::Part if known("handle").is_empty() => {
                id.split('@').next().unwrap()
            }
            Kind::Keyed | Kind::Scoped => known("key"),
            Kind::Part => known("handle"),
            _ => id,
        };
        let handle = handle_of(kind, self.region(), name);
        let is_here = |real: &Real| real.region == self.region() && Kind::of(&real.origin.urn) == Some(kind);
        let found = cloud.describe(&handle).filter(|_| is_here(&cloud.objects[&handle]));
        // Any id that it has ever had will do.
        let keeps_id = kind == Kind::Keyed && !known("handle").is_empty();
        Ok(found.map(|object| if keeps_id { Object { id: Some(id.into()), ..object } } else { object }))
    }

    async fn can_read(&self, record: &Record) -> Result<bool> {
        Ok(Kind::of(&record.urn).is_some_and(Kind::can_be_read))
    }

    async fn invoke(&self, token: &str, _: &Properties, _: bool) -> Result<Properties> {
        Err(Error::new(format!("there is no function {token}")))
    }
}
