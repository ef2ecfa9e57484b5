//! Where a run's time went.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::Urn;

#[derive(Clone, Debug, Default)]
pub struct Timings {
    pub total: Duration,
    /// From its start to its end.
    pub program: Duration,
    /// The part of that in which it had no request open.
    pub program_alone: Duration,
    /// By package.
    pub providers: BTreeMap<String, Usage>,
    /// The waits for the journal.
    pub journal: Usage,
    /// The waits for `--parallel`, and for the limits of `Purlin.yaml`.
    pub queue: Usage,
    /// It ends with the last resource to finish, and each link is what the next was last waiting for.
    pub chain: Vec<Link>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// For how long at least one was under way.
    pub busy: Duration,
    pub count: usize,
}

#[derive(Clone, Debug)]
pub struct Link {
    pub urn: Urn,
    /// Such as `deleted`.
    pub outcome: &'static str,
    /// Since the start of the run.
    pub began: Duration,
    pub took: Duration,
}
