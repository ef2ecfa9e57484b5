//! What a stack remembers about its resources.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::hook::Hooks;
use crate::json::{self, Cipher};
use crate::program::Extension;
use crate::redact::MASK;
use crate::view::View;
use crate::{Properties, ProviderRef, Result, TypeToken, Urn, Value, err};

/// A stack's resources, each after all that it refers to, and the operations of unknown outcome.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Snapshot {
    pub records: Vec<Arc<Record>>,
    pub pending: Vec<PendingOperation>,
}

impl Snapshot {
    /// The stack's own outputs.
    pub fn outputs(&self) -> Option<&Properties> {
        self.records.iter().find(|record| record.urn.is_root() && !record.condemned).map(|root| &root.outputs)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct PendingOperation {
    pub activity: Activity,
    pub record: Arc<Record>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    Creating,
    Updating,
    Deleting,
    Reading,
    Importing,
}

impl Activity {
    pub const ALL: [Activity; 5] =
        [Self::Creating, Self::Updating, Self::Deleting, Self::Reading, Self::Importing];

    pub fn name(self) -> &'static str {
        match self {
            Self::Creating => "creating",
            Self::Updating => "updating",
            Self::Deleting => "deleting",
            Self::Reading => "reading",
            Self::Importing => "importing",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub urn: Urn,
    pub type_token: TypeToken,
    /// False for a component, which has no provider and no id.
    pub custom: bool,
    /// While `secret_id` is sealed, this is what [`Record::stored_id`] gives.
    pub id: Option<String>,
    /// The id once more, if it has a secret in it and is therefore stored encrypted.
    pub secret_id: Option<Value>,
    pub inputs: Properties,
    /// Keys that start with `__` are the provider's own state, which is handed back to it untouched.
    pub outputs: Properties,
    pub views: Vec<View>,

    pub parent: Option<Urn>,
    pub provider: Option<ProviderRef>,
    /// What its provider has to be given before it knows this type.
    pub extension: Option<Arc<Extension>>,
    pub dependencies: Vec<Urn>,
    pub property_dependencies: BTreeMap<String, Vec<Urn>>,
    pub deleted_with: Option<Urn>,
    pub replace_with: Vec<Urn>,
    /// Dependencies on records that may be stored after this one, which Pulumi's fields cannot hold. They order deletes.
    pub later_dependencies: Vec<Urn>,
    /// The inputs that come from those records.
    pub later_property_dependencies: BTreeMap<String, Vec<Urn>>,

    /// Replaced, and waiting to be deleted. It may share its URN with its successor.
    pub condemned: bool,
    /// Deleted ahead of a replacement that does not exist yet.
    pub pending_replacement: bool,
    /// Only read: someone else owns the object.
    pub external: bool,
    /// One stack manages it for all of the project's. In the others it is also `external`.
    pub shared: bool,
    /// It was written by an update that did not finish, and so may have been meant to take another record's place.
    pub provisional: bool,
    pub tainted: bool,
    /// Why the object, which exists, did not become ready.
    pub init_errors: Vec<String>,
    pub refresh_before_update: bool,

    pub protect: bool,
    pub retain_on_delete: bool,
    pub additional_secret_outputs: Vec<String>,
    pub ignore_changes: Vec<String>,
    pub replace_on_changes: Vec<String>,
    pub hide_diffs: Vec<String>,
    pub replacement_trigger: Option<Value>,
    pub timeouts: Timeouts,
    /// Text, which is a secret for an object such as a password.
    pub import_id: Option<Value>,
    pub hooks: Hooks,

    /// Where the program was when it wrote the object, if the object's name is a path from there.
    pub folder: Option<String>,
    pub created: Option<String>,
    pub modified: Option<String>,
    /// Stored fields that purlin does not use, kept for Pulumi.
    pub other_fields: serde_json::Map<String, serde_json::Value>,
}

/// Why one record must come after another. Providers are not in here, since they are named by id too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edge {
    Parent,
    Dependency,
    PropertyDependency,
    DeletedWith,
    ReplaceWith,
}

impl Record {
    pub fn new(urn: Urn, type_token: TypeToken, custom: bool) -> Self {
        Self {
            urn,
            type_token,
            custom,
            id: None,
            secret_id: None,
            inputs: Properties::new(),
            outputs: Properties::new(),
            views: Vec::new(),
            parent: None,
            provider: None,
            extension: None,
            dependencies: Vec::new(),
            property_dependencies: BTreeMap::new(),
            deleted_with: None,
            replace_with: Vec::new(),
            later_dependencies: Vec::new(),
            later_property_dependencies: BTreeMap::new(),
            condemned: false,
            pending_replacement: false,
            external: false,
            shared: false,
            provisional: false,
            tainted: false,
            init_errors: Vec::new(),
            refresh_before_update: false,
            protect: false,
            retain_on_delete: false,
            additional_secret_outputs: Vec::new(),
            ignore_changes: Vec::new(),
            replace_on_changes: Vec::new(),
            hide_diffs: Vec::new(),
            replacement_trigger: None,
            timeouts: Timeouts::default(),
            import_id: None,
            hooks: Hooks::new(),
            folder: None,
            created: None,
            modified: None,
            other_fields: serde_json::Map::new(),
        }
    }

    /// Whether there is a real object behind this record: it is neither a component nor a provider.
    pub fn has_object(&self) -> bool {
        self.custom && !self.type_token.is_provider()
    }

    /// Whether it is a shared resource in a stack that does not manage it.
    pub fn is_shared_reference(&self) -> bool {
        self.shared && self.external
    }

    /// `None` for the stack itself, providers and stack references.
    pub fn ownership(&self) -> Option<&'static str> {
        let is_built_in = self.type_token.as_str().starts_with("pulumi:pulumi:");
        match self {
            _ if is_built_in || self.type_token.is_provider() => None,
            Self { shared: true, .. } => Some("shared"),
            Self { external: true, .. } => Some("imported"),
            _ => Some("dedicated"),
        }
    }

    pub fn id_or_empty(&self) -> &str {
        self.id.as_deref().unwrap_or_default()
    }

    pub fn has_secret_id(&self) -> bool {
        self.secret_id.as_ref().is_some_and(|id| id.secret)
    }

    pub fn has_sealed_id(&self) -> bool {
        self.secret_id.as_ref().is_some_and(Value::contains_sealed)
    }

    /// The id as it reads without the key. All copies of one record agree in it, and so stacks are compared by it.
    pub fn stored_id(&self) -> Option<String> {
        let created = self.created.as_deref().unwrap_or_default();
        if self.has_secret_id() { Some(format!("{MASK}{created}")) } else { self.id.clone() }
    }

    /// Makes this a record of the object that `other` has.
    pub fn continue_from(&mut self, other: &Record) {
        (self.id, self.secret_id) = (other.id.clone(), other.secret_id.clone());
        (self.created, self.folder) = (other.created.clone(), other.folder.clone());
        self.views = other.views.clone();
    }

    pub fn unseal(&mut self, cipher: &dyn Cipher) -> Result<()> {
        self.values_mut().try_for_each(|value| json::unseal(value, cipher))?;
        self.id = self.secret_id.as_ref().and_then(Value::as_str).map(String::from).or(self.id.take());
        Ok(())
    }

    pub fn import_text(&self) -> Option<&str> {
        self.import_id.as_ref()?.as_str()
    }

    /// How other records name this one as their provider.
    pub fn as_provider(&self) -> ProviderRef {
        ProviderRef { urn: self.urn.clone(), id: self.id_or_empty().to_owned() }
    }

    pub fn edges(&self) -> impl Iterator<Item = (Edge, &Urn)> {
        let by_property = self.property_dependencies.values().flatten();
        (self.parent.iter().map(|urn| (Edge::Parent, urn)))
            .chain(self.dependencies.iter().map(|urn| (Edge::Dependency, urn)))
            .chain(by_property.map(|urn| (Edge::PropertyDependency, urn)))
            .chain(self.deleted_with.iter().map(|urn| (Edge::DeletedWith, urn)))
            .chain(self.replace_with.iter().map(|urn| (Edge::ReplaceWith, urn)))
    }

    /// Each input with a resource that it comes from, wherever that is stored.
    pub fn input_sources(&self) -> impl Iterator<Item = (&String, &Urn)> {
        let by_input = self.property_dependencies.iter().chain(&self.later_property_dependencies);
        by_input.flat_map(|(key, urns)| urns.iter().map(move |urn| (key, urn)))
    }

    /// False if `source` was created after this record was last written, so that no input can have come from it.
    pub fn may_have_input_from(&self, source: &Record) -> bool {
        // Without its `Z`, a time in UTC sorts as text however many decimals it has.
        let [written, created] =
            [&self.modified, &source.created].map(|time| time.as_ref()?.strip_suffix('Z'));
        written.zip(created).is_none_or(|(written, created)| created <= written)
    }

    /// Rewrites every edge, and drops those for which `redirect` has no answer.
    pub fn redirect_edges(&mut self, mut redirect: impl FnMut(Edge, &Urn) -> Option<Urn>) {
        self.parent = self.parent.as_ref().and_then(|urn| redirect(Edge::Parent, urn));
        self.deleted_with = self.deleted_with.as_ref().and_then(|urn| redirect(Edge::DeletedWith, urn));
        let mut rewrite = |edge, urns: &mut Vec<Urn>| {
            *urns = urns.iter().filter_map(|urn| redirect(edge, urn)).collect();
            urns.sort();
            urns.dedup();
        };
        rewrite(Edge::Dependency, &mut self.dependencies);
        rewrite(Edge::ReplaceWith, &mut self.replace_with);
        for urns in self.property_dependencies.values_mut() {
            rewrite(Edge::PropertyDependency, urns);
        }
    }

    /// For an object that may be as either record has it.
    pub fn add_dependencies_of(&mut self, other: &Record) {
        let add = |urns: &mut Vec<Urn>, others: &[Urn]| {
            urns.extend(Vec::from_iter(others.iter().filter(|urn| !urns.contains(urn)).cloned()));
        };
        add(&mut self.dependencies, &other.dependencies);
        for (key, urns) in &other.property_dependencies {
            add(self.property_dependencies.entry(key.clone()).or_default(), urns);
        }
    }

    pub fn values(&self) -> impl Iterator<Item = &Value> {
        let options = self.replacement_trigger.iter().chain(&self.import_id).chain(&self.secret_id);
        let in_views = self.views.iter().flat_map(|view| view.inputs.values().chain(view.outputs.values()));
        self.inputs.values().chain(self.outputs.values()).chain(options).chain(in_views)
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        let options =
            self.replacement_trigger.iter_mut().chain(&mut self.import_id).chain(&mut self.secret_id);
        let in_views =
            self.views.iter_mut().flat_map(|view| view.inputs.values_mut().chain(view.outputs.values_mut()));
        self.inputs.values_mut().chain(self.outputs.values_mut()).chain(options).chain(in_views)
    }
}

/// In seconds. Zero leaves the choice to the provider.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Timeouts {
    pub create: f64,
    pub update: f64,
    pub delete: f64,
    pub read: f64,
}

/// Reads a duration such as `1h30m` or `2.5s` as seconds. Empty text is zero.
pub fn parse_duration(text: &str) -> Result<f64> {
    let invalid = || err!("`{text}` is not a duration").hint("write it like 30s, 5m or 1h30m");
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut rest = if text == "0" { "" } else { text };
    let mut seconds = 0.0;
    while !rest.is_empty() {
        let (number, after) = rest.split_at(rest.find(|c| !is_numeric(c)).ok_or_else(invalid)?);
        let (unit, after) = after.split_at(after.find(is_numeric).unwrap_or(after.len()));
        let scale = match unit {
            "h" => 3600.0,
            "m" => 60.0,
            "s" => 1.0,
            "ms" => 1e-3,
            "us" | "µs" => 1e-6,
            "ns" => 1e-9,
            _ => return Err(invalid()),
        };
        seconds += number.parse::<f64>().map_err(|_| invalid())? * scale;
        rest = after;
    }
    if seconds.is_finite() { Ok(seconds) } else { Err(invalid()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_read_as_seconds() {
        assert_eq!(
            ["", "90s", "1h30m", "1.5m"].map(|text| parse_duration(text).unwrap()),
            [0.0, 90.0, 5400.0, 90.0]
        );
        for text in ["5", "m", "5 minutes", "-1s", "1.2.3s"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }
}
