//! Hooks: functions in a program that run around a resource's steps.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::{Record, Result};

/// The names are those in Pulumi's state.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum HookPoint {
    BeforeCreate,
    AfterCreate,
    BeforeUpdate,
    AfterUpdate,
    BeforeDelete,
    AfterDelete,
    OnError,
}

/// A resource knows its hooks by name, so that one can run when the resource has left the program.
pub type Hooks = BTreeMap<HookPoint, Vec<String>>;

#[derive(Clone)]
pub struct NamedHook {
    pub name: String,
    pub function: Arc<dyn Hook>,
    /// Error hooks have names of their own.
    pub is_for_errors: bool,
    pub runs_in_preview: bool,
    pub may_fail: bool,
}

#[async_trait]
pub trait Hook: Send + Sync {
    /// Returns whether a failed operation should be tried again.
    async fn run(&self, occasion: HookCall<'_>) -> Result<bool>;
}

#[derive(Clone, Copy)]
pub struct HookCall<'a> {
    pub point: HookPoint,
    /// Absent for a create.
    pub old: Option<&'a Record>,
    /// Absent for a delete.
    pub new: Option<&'a Record>,
    /// For an error hook: the errors so far, the latest first.
    pub errors: &'a [String],
}

impl HookCall<'_> {
    pub fn operation(&self) -> &'static str {
        match (self.old, self.new) {
            (None, _) => "create",
            (_, None) => "delete",
            _ => "update",
        }
    }
}
