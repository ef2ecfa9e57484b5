//! The server: a backend with roles, a queue of deployments, webhooks and a console.
//!
//! It runs no engine. Stacks and environments are read with the crates that the command line uses, and each
//! deployment is a child process of that command line. This crate is internal to purlin.

mod access;
mod api;
mod app;
mod audit;
mod console;
mod database;
mod deployments;
mod environments;
mod events;
mod files;
mod http;
mod keys;
mod options;
mod queue;
mod refusal;
mod serving;
mod stacks;
mod time;
mod upkeep;
mod webhooks;
mod words;
mod worker;

pub use deployments::overrides::Overrides;
pub use options::{JobPaths, Log, Oidc, Serve, ServerOptions, Work};
pub use serving::{STORE_PATIENCE, browse, serve, work};
pub use worker::result::RunResult;
