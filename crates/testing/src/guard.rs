//! Keeps a throwaway stack from coming to own, and so from destroying, an object that is not its own.
//!
//! Many creates overwrite what they find. So a test creates only what provably did not exist, or what is allowed.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use purlin_core::identity::{Facts, Nature, ObjectKey};
use purlin_core::policy::{Finding, Pack, Policy, Subject};
use purlin_core::provider::{Check, Failure, Host, Intent, Lookup, Object, Plan, Proposal, Provider};
use purlin_core::step::Op;
use purlin_core::{Error, Kind, Properties, Record, Result, Urn, Value, err, fits, lock};
use purlin_policy::rules::type_fits;
use purlin_providers::{BETWEEN_PARTS, texts_of_script};

use crate::import_ids::import_id;
use crate::intercept::{Interceptor, intercept};

/// The types that make up a text at random, each with the output that has it.
const RANDOM_TEXTS: [(&str, &str); 6] = [
    ("purlin:random:Password", "result"),
    ("random:index:RandomId", "hex"),
    ("random:index:RandomPassword", "result"),
    ("random:index:RandomPet", "id"),
    ("random:index:RandomString", "result"),
    ("random:index:RandomUuid", "result"),
];
/// A shorter text could be in a name by chance.
const SHORTEST_RANDOM_TEXT: usize = 6;
/// The types whose delete takes every member that a read finds, and not just those in these inputs.
const EXCLUSIVE_LISTS: [(&str, &[&str]); 2] =
    [("aws:iam:GroupMembership", &["users"]), ("aws:iam:PolicyAttachment", &["users", "roles", "groups"])];

/// Lasts for the whole test.
pub struct Guard {
    pack: Pack,
    /// The throwaway stack's name, which is random.
    stack: String,
    /// Patterns of logical names and of types.
    allowed: Vec<String>,
    /// The names that providers have made up at random, by resource.
    generated: Mutex<HashMap<Urn, Vec<String>>>,
    created: Mutex<Owned>,
}

/// The objects that are provably the test's own.
#[derive(Default)]
struct Owned {
    keys: HashSet<ObjectKey>,
    marks: HashMap<Urn, Marks>,
}

/// What shows in another name that it belongs to one of the test's objects.
struct Marks {
    /// These are random, so a name that contains one is new.
    random: Vec<String>,
    /// These refer to the object, so what is named by one of them is new.
    handles: Vec<String>,
}

/// The guard in one preview or update.
struct Pass {
    guard: Arc<Guard>,
    host: Arc<dyn Host>,
    /// What a preview foresees is no proof for the update.
    predicted: Mutex<Owned>,
}

enum Verdict {
    /// With the id by which it was looked for, if it was.
    New(Option<String>),
    /// It may go ahead, and proves nothing about others.
    Allowed,
}

impl Guard {
    pub fn new(stack: &str, allowed: Vec<String>) -> Arc<Self> {
        let (pack, generated, created) = Default::default();
        Arc::new(Self { pack, stack: stack.to_owned(), allowed, generated, created })
    }

    pub fn around(self: &Arc<Self>, host: Arc<dyn Host>) -> Arc<dyn Host> {
        intercept(host.clone(), Arc::new(Pass { guard: self.clone(), host, predicted: Mutex::default() }))
    }

    fn allows(&self, urn: &Urn) -> bool {
        let is_it = |pattern: &String| fits(pattern, urn.name()) || type_fits(pattern, urn.type_name());
        self.allowed.iter().any(is_it)
    }

    fn generated_for(&self, record: &Record) -> Vec<String> {
        let (mut names, inputs) =
            (lock(&self.generated).get(&record.urn).cloned().unwrap_or_default(), texts_in(&record.inputs));
        names.retain(|name| inputs.contains(name));
        names
    }
}

impl Pass {
    /// `None` for an update that leaves the object what it is.
    async fn judge(
        &self,
        real: &dyn Provider,
        proposal: Proposal<'_>,
        is_preview: bool,
    ) -> Result<Option<Verdict>> {
        let wanted = &Record { id: None, outputs: Properties::new(), ..proposal.wanted.clone() };
        let facts = self.host.identify(wanted);
        if let Some(prior) = proposal.prior {
            let is_renamed = matches!(facts.nature, Nature::Named(Some(_)))
                && self.host.identify(prior).nature != facts.nature;
            if !is_renamed {
                return Ok(None);
            }
        }
        if self.is_own(&with_all_members(wanted)) {
            return Ok(Some(Verdict::New(None)));
        }
        let may_get_name = matches!(facts.nature, Nature::Named(None) | Nature::Scripted(_) | Nature::Part);
        if may_get_name && is_preview && wanted.inputs.values().any(Value::contains_unknown) {
            return Ok(Some(Verdict::Allowed));
        }
        match prove_absent(real, wanted, &facts).await {
            Ok(id) => Ok(Some(Verdict::New(id))),
            Err(_) if self.guard.allows(&wanted.urn) => Ok(Some(Verdict::Allowed)),
            Err(doubt) => Err(refusal(wanted, &facts, &doubt)),
        }
    }

    fn is_own(&self, wanted: &Record) -> bool {
        let facts = self.host.identify(wanted);
        let (created, predicted) = (lock(&self.guard.created), lock(&self.predicted));
        let is_ours = |key: &ObjectKey| created.keys.contains(key) || predicted.keys.contains(key);
        let marks_of = |urn: &Urn| [created.marks.get(urn), predicted.marks.get(urn)].into_iter().flatten();
        let generated = self.guard.generated_for(wanted);
        let mut random = vec![self.guard.stack.clone()];
        for urn in BTreeSet::from_iter(wanted.edges().map(|(_, urn)| urn)) {
            random.extend(marks_of(urn).flat_map(|marks| &marks.random).cloned());
        }
        let package = wanted.type_token.package();
        match &facts.nature {
            Nature::Minted | Nature::Virtual => true,
            Nature::Scripted(_) => {
                texts_of_script(wanted, "delete").iter().flatten().any(|text| contains_any(text, &random))
            }
            // The built-in package refuses to create what exists, and Pulumi's own has no objects.
            _ if matches!(package, "purlin" | "pulumi") => true,
            _ if facts.containers.iter().any(is_ours) => true,
            Nature::Named(Some(_)) if facts.key(wanted).as_ref().is_some_and(is_ours) => true,
            Nature::Named(Some(_)) => {
                // An id may be a mere word, which another input has by chance.
                let is_handle = |key: &str, text: &String| {
                    let sources = wanted.property_dependencies.get(key).into_iter().flatten();
                    sources.flat_map(marks_of).any(|marks| marks.handles.contains(text))
                };
                let fixed = names_in(&self.host.identify(&with_other_texts(wanted, is_handle)));
                names_in(&facts).iter().all(|name| {
                    contains_any(name, &generated) || contains_any(name, &random) || !fixed.contains(name)
                })
            }
            Nature::Named(None) | Nature::Unknown if !generated.is_empty() => true,
            // Given `namePrefix` or the like in place of a name, the aws provider adds a unique ending.
            Nature::Named(None) => {
                package == "aws" && wanted.inputs.keys().any(|key| key.ends_with("Prefix"))
            }
            Nature::Unknown | Nature::Part => false,
        }
    }

    fn note(&self, owned: &Mutex<Owned>, wanted: &Record, object: &Object, verdict: Option<Verdict>) {
        let Some(Verdict::New(looked_for)) = verdict else { return };
        let record = Record { id: object.id.clone(), outputs: object.outputs.clone(), ..wanted.clone() };
        let facts = self.host.identify(&record);
        let output = |key: &str| match key {
            "id" => record.id.clone(),
            _ => record.outputs.get(key)?.as_str().map(str::to_owned),
        };
        let mut marks = Marks { random: self.guard.generated_for(wanted), handles: Vec::new() };
        if let Some((_, key)) =
            RANDOM_TEXTS.iter().find(|(token, _)| type_fits(token, record.type_token.as_str()))
        {
            marks.random.extend(output(key).filter(|text| text.len() >= SHORTEST_RANDOM_TEXT));
        }
        if matches!(facts.nature, Nature::Named(_) | Nature::Minted) {
            marks.handles.extend([looked_for, output("id"), output("arn")].into_iter().flatten());
            // An id that is only a part of the name, as a key in a bucket is, fits other objects too.
            let is_part = |handle: &str| match &facts.nature {
                Nature::Named(Some(name)) => {
                    name != handle && name.split(BETWEEN_PARTS).any(|part| part == handle)
                }
                _ => false,
            };
            marks.handles.retain(|handle| !handle.is_empty() && !is_part(handle));
        }
        let mut owned = lock(owned);
        owned.keys.extend(facts.key(&record));
        owned.marks.insert(record.urn, marks);
    }
}

#[async_trait]
impl Interceptor for Pass {
    /// A name is random if the provider makes up another from another seed.
    async fn check(&self, real: &dyn Provider, check: Check<'_>) -> Result<Properties> {
        let checked = real.check(check).await?;
        let (given, stem) = (texts_in(check.inputs), check.urn.name().to_lowercase());
        let mut names = texts_in(&checked);
        names.retain(|text| !given.contains(text) && text.to_lowercase().contains(&stem));
        if check.old_inputs.is_none() && !names.is_empty() {
            let seed = Vec::from_iter(check.seed.iter().map(|byte| !byte));
            let again = texts_in(&real.check(Check { seed: &seed, ..check }).await?);
            lock(&self.guard.generated)
                .insert(check.urn.clone(), names.difference(&again).cloned().collect());
        }
        Ok(checked)
    }

    async fn predict(&self, real: &dyn Provider, proposal: Proposal<'_>, plan: &Plan) -> Result<Object> {
        let verdict = self.judge(real, proposal, true).await?;
        let object = real.predict(proposal, plan).await?;
        self.note(&self.predicted, proposal.wanted, &object, verdict);
        Ok(object)
    }

    async fn apply(
        &self,
        real: &dyn Provider,
        proposal: Proposal<'_>,
        plan: &Plan,
        intent: &Intent,
    ) -> Result<Object, Failure> {
        let verdict = self.judge(real, proposal, false).await?;
        let object = real.apply(proposal, plan, intent).await?;
        self.note(&self.guard.created, proposal.wanted, &object, verdict);
        Ok(object)
    }
}

#[async_trait]
impl Policy for Guard {
    fn pack(&self) -> &Pack {
        &self.pack
    }

    async fn judge_resource(&self, Subject { step, .. }: &Subject) -> Result<Vec<Finding>> {
        if step.record.import_id.is_some() && matches!(step.op, Op::Import | Op::ImportReplacement) {
            let name = step.urn().name();
            return Err(err!("`{name}` would import an object, which the test would then destroy")
                .hint("take the option `import` off once the real stack has the object, or test with --mock")
                .about(step.urn()));
        }
        Ok(Vec::new())
    }
}

/// Returns the id by which it was looked for, or else why it may exist.
async fn prove_absent(real: &dyn Provider, wanted: &Record, facts: &Facts) -> Result<Option<String>, String> {
    let id = import_id(wanted, facts);
    let lookup = match (&facts.nature, &id) {
        (Nature::Named(_), Some(id)) => Lookup::by_id(wanted, id),
        (Nature::Named(None), None) => return Err("its inputs do not say all of its name".into()),
        (Nature::Named(_), None) => return Err("its name is not new, and purlin cannot look it up".into()),
        (Nature::Scripted(_), _) => Lookup { id: wanted.urn.name(), ..Lookup::of(wanted) },
        (Nature::Part, _) => return Err("it changes a part of an object that is not the test's".into()),
        _ => {
            let token = &wanted.type_token;
            return Err(format!("purlin does not know what names an object of the type {token}"));
        }
    };
    let failed = |error: Error| format!("looking for it failed ({error})");
    if !real.can_read(wanted).await.map_err(failed)? {
        return Err("nothing can tell whether it exists".into());
    }
    match real.read(lookup).await.map_err(failed)? {
        Some(_) => Err("it exists already".into()),
        None => Ok(id),
    }
}

fn refusal(wanted: &Record, facts: &Facts, doubt: &str) -> Error {
    let name = wanted.urn.name();
    let remedy = match facts.nature {
        Nature::Named(_) => "put the stack's name in its name, or leave that to be generated",
        Nature::Scripted(_) => "put the stack's name in what it deletes, or give it `exists`",
        Nature::Unknown => "declare the type's identity in Purlin.yaml",
        _ => "let the test create the whole object",
    };
    err!("the test could overwrite and destroy an object that `{name}` stands for: {doubt}")
        .hint(format!("{remedy}. If nothing can be lost, pass --allow '{name}', or list it under `allow` in Purlin.test.yaml"))
        .about(&wanted.urn)
}

/// The record as its delete will take it, with a member that stands for everybody else's.
fn with_all_members(record: &Record) -> Record {
    let mut whole = record.clone();
    for (_, keys) in EXCLUSIVE_LISTS.iter().filter(|(token, _)| type_fits(token, record.type_token.as_str()))
    {
        whole.inputs.extend(keys.iter().map(|key| (key.to_string(), vec![Value::from("*")].into())));
    }
    whole
}

/// Changes the chosen texts of each input, so that the names which depend on them change too.
fn with_other_texts(record: &Record, is_chosen: impl Fn(&str, &String) -> bool) -> Record {
    let mut other = record.clone();
    for (key, value) in &mut other.inputs {
        value.walk_mut(&mut |part| {
            if let Kind::String(text) = &mut part.kind
                && is_chosen(key, text)
            {
                text.push_str("-other");
            }
        });
    }
    other
}

/// The name of each thing that a delete would take.
fn names_in(facts: &Facts) -> Vec<String> {
    match &facts.nature {
        Nature::Named(Some(name)) if facts.members.is_empty() => vec![name.clone()],
        _ => facts.members.clone(),
    }
}

/// A canonical name may be in lower case.
fn contains_any(text: &str, parts: &[String]) -> bool {
    let text = text.to_lowercase();
    parts.iter().any(|part| text.contains(&part.to_lowercase()))
}

fn texts_in(inputs: &Properties) -> BTreeSet<String> {
    let mut texts = BTreeSet::new();
    for value in inputs.values() {
        value.walk(&mut |part| texts.extend(part.as_str().map(str::to_owned)));
    }
    texts
}
