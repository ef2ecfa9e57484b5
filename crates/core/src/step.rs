//! The things that happen to a resource, as they are reported.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use crate::{PropertyPath, Record, Urn, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Op {
    Create,
    Update,
    Delete,
    /// Creates the successor. The old object goes in a `DeleteReplaced`, before or after.
    Replace,
    DeleteReplaced,
    Import,
    /// An import that takes the place of a managed object.
    ImportReplacement,
    Read,
    /// Forgets a resource that was only read.
    Discard,
    /// Ends as `Same`, `Update` or `Delete`, after what it finds.
    Refresh,
    Same,
}

impl Op {
    /// Pulumi's name, as used in JSON and history.
    pub fn name(self) -> &'static str {
        match self {
            Op::Create => "create",
            Op::Update => "update",
            Op::Delete => "delete",
            Op::Replace => "replace",
            Op::DeleteReplaced => "delete-replaced",
            Op::Import => "import",
            Op::ImportReplacement => "import-replacement",
            Op::Read => "read",
            Op::Discard => "discard",
            Op::Refresh => "refresh",
            Op::Same => "same",
        }
    }

    /// A replacement counts as a whole. Its deletion counts only as the remainder of an earlier run's.
    pub fn counted_as(self, has_replacement: bool) -> Option<Op> {
        match self {
            Op::DeleteReplaced => (!has_replacement).then_some(Op::Delete),
            Op::ImportReplacement => Some(Op::Replace),
            Op::Read | Op::Discard => None,
            op => Some(op),
        }
    }

    /// As in "it would be ...".
    pub fn participle(self) -> &'static str {
        match self {
            Op::Create => "created",
            Op::Update => "updated",
            Op::Delete | Op::DeleteReplaced => "deleted",
            Op::Replace => "replaced",
            Op::Import | Op::ImportReplacement => "imported",
            Op::Read | Op::Refresh => "only read",
            Op::Discard => "forgotten",
            Op::Same => "left as it is",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        use Op::*;
        let changes = [Create, Update, Delete, Replace, DeleteReplaced, Import, ImportReplacement];
        changes.into_iter().chain([Read, Discard, Refresh, Same]).find(|op| op.name() == name)
    }

    pub fn is_change(self) -> bool {
        !matches!(self, Op::Same | Op::Read | Op::Discard | Op::Refresh)
    }
}

pub type Counts = BTreeMap<Op, usize>;

#[derive(Clone, Debug)]
pub struct Step {
    pub op: Op,
    pub old: Option<Arc<Record>>,
    /// For a delete, the same as `old`.
    pub record: Arc<Record>,
    pub changes: Vec<PropertyChange>,
    pub replacement: Option<Replacement>,
    /// The real object is left alone although its record goes.
    pub retained: bool,
    /// For a create: the outputs that are the provider's defaults for inputs left out.
    pub defaults: Vec<String>,
    /// The inputs that come from the project's defaults for the type.
    pub type_defaults: Vec<PropertyPath>,
}

impl Step {
    pub fn new(op: Op, old: Option<Arc<Record>>, record: Arc<Record>) -> Self {
        Self {
            op,
            old,
            record,
            changes: Vec::new(),
            replacement: None,
            retained: false,
            defaults: Vec::new(),
            type_defaults: Vec::new(),
        }
    }

    pub fn urn(&self) -> &Urn {
        &self.record.urn
    }

    /// Whether an object goes for good, even if another takes its place.
    pub fn destroys(&self) -> bool {
        let is_final =
            matches!(self.op, Op::Delete | Op::DeleteReplaced | Op::Replace | Op::ImportReplacement);
        is_final && self.record.custom && !self.record.type_token.is_provider()
    }

    /// Default providers come and go unannounced, as in Pulumi.
    pub fn is_hidden(&self) -> bool {
        self.urn().is_default_provider()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct PropertyChange {
    pub path: PropertyPath,
    pub old: Option<Value>,
    pub new: Option<Value>,
    pub forces_replacement: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Replacement {
    pub order: ReplaceOrder,
    pub because: ReplaceReason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReplaceOrder {
    CreateFirst,
    DeleteFirst,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ReplaceReason {
    Properties(Vec<PropertyPath>),
    Requested,
    Tainted,
    Trigger,
    NeverReady,
    ProviderChanged,
    /// Tied by `replaceWith` or `deletedWith` to a resource that is being replaced.
    Follows(Urn),
    AlreadyDeleted,
    WasExternal,
    /// In the words of a saved plan.
    Stated(String),
}

impl fmt::Display for ReplaceReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Properties(paths) => {
                let names: Vec<_> = paths.iter().map(PropertyPath::to_string).collect();
                write!(f, "{} cannot change in place", names.join(", "))
            }
            Self::Requested => f.write_str("--replace names it"),
            Self::Tainted => f.write_str("it is tainted"),
            Self::Trigger => f.write_str("its replacementTrigger changed"),
            Self::NeverReady => f.write_str("it never became ready"),
            Self::ProviderChanged => f.write_str("its provider changed"),
            Self::Follows(urn) => write!(f, "`{}` is replaced", urn.name()),
            Self::AlreadyDeleted => f.write_str("it was deleted ahead of a replacement"),
            Self::WasExternal => f.write_str("it was only read until now"),
            Self::Stated(reason) => f.write_str(reason),
        }
    }
}
