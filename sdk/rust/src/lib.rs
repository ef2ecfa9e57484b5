//! Infrastructure as code in Rust. purlin builds and runs a project that has `runtime: rust`.
//!
//! ```no_run
//! use purlin::builtin::fs::{File, FileArgs};
//! use purlin::builtin::random::{Password, PasswordArgs};
//!
//! fn main() -> std::process::ExitCode {
//!     purlin::run(|ctx| {
//!         let password = Password::new(ctx, "admin", PasswordArgs::new().length(24));
//!         let content = purlin::format!("PASSWORD={}", password.result());
//!         let file = File::new(ctx, "settings", FileArgs::new().path("settings.env").content(content));
//!         ctx.export("path", file.path());
//!         Ok(())
//!     })
//! }
//! ```
//!
//! Declaring a resource returns at once. What it will have is an [`Output`], which other resources take as an [`Input`].
//! `purlin package add NAME` generates the types of any other provider. [`mocks`] runs a program under `cargo test`.

// The generated `builtin` is written as any package's bindings are.
extern crate self as purlin;

mod asset;
#[doc(hidden)]
#[allow(missing_docs)]
pub mod bindings;
#[rustfmt::skip]
pub mod builtin;
mod config;
mod context;
#[allow(missing_docs)]
mod decode;
mod hook;
mod input;
mod invoke;
pub mod mocks;
mod options;
mod output;
mod protocol;
mod resource;
mod session;
mod stack_reference;
mod tasks;
mod transform;
mod value;

pub use asset::{Archive, Asset};
pub use config::Config;
pub use context::Context;
pub use hook::{ErrorHook, Hook, HookEvent, Moment};
pub use input::{Always, Input, Maybe, Property};
pub use options::{Alias, Options};
pub use output::{Output, ToOutput};
pub use resource::{Provider, Reference, Resource};
pub use serde_json::{Value as Json, json};
pub use session::run;
pub use stack_reference::StackReference;
pub use transform::Draft;

/// Any error will do, and so will text: `Err("no region".into())`.
pub type Error = Box<dyn std::error::Error>;

/// An error ends the deployment, and nothing is deleted.
pub type Result<T = ()> = std::result::Result<T, Error>;
