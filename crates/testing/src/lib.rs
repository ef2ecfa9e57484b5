//! What `purlin test` puts between a program and its providers: mocks, faults and a guard.
//!
//! This crate is internal to purlin.

pub mod chaos;
pub mod guard;
mod import_ids;
mod intercept;
pub mod junit;
mod made_up;
pub mod mock;
mod script;

pub use intercept::intercept;
pub use script::Script;
