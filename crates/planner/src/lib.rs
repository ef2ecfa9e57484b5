//! The decisions of a deployment, and the fold of its journal, as plain functions.
//!
//! Nothing here touches I/O, a clock, randomness or a runtime. This crate is internal to purlin.

pub mod aliases;
pub mod change;
pub mod comparison;
pub mod conformity;
pub mod credentials;
pub mod differences;
pub mod edits;
pub mod identity;
pub mod ignore;
pub mod integrity;
pub mod ledger;
pub mod naming;
pub mod orphans;
pub mod pending;
pub mod plan_constraint;
pub mod removal;
pub mod renames;
pub mod repair;
pub mod sharing;
pub mod targets;
pub mod transfer;

pub use ledger::Ledger;

#[cfg(test)]
mod fixtures;
#[cfg(test)]
mod samples;
