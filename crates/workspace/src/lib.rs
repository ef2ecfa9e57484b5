//! What purlin's commands do: open a project, its backend and its keys, and preview, confirm and apply.
//!
//! The caller passes in the folder, the variables and a [`Ui`]. Nothing here touches the process's own, so that several
//! workspaces can be at work in one process.

pub mod application;
mod backend;
pub mod config;
pub mod credentials;
pub mod deploy;
pub mod earlier_stacks;
pub mod erase_secrets;
pub mod exposure;
pub mod import;
pub mod keyring;
pub mod login;
mod other_stacks;
pub mod packages;
pub mod plugins;
pub mod policy;
pub mod remote;
pub mod runtime;
pub mod saved_plans;
pub mod schema;
pub mod scratch;
pub mod selection;
pub mod server;
pub mod source;
pub mod stack_environment;
mod stack_reader;
pub mod stacks;
pub mod staleness;
pub mod templates;
pub mod testing;
pub mod ui;
pub mod upstream;
pub mod variables;
pub mod watch;
mod workspace;

pub use purlin_platform::Variables;

pub use self::ui::Ui;
pub use self::workspace::{Workspace, WorkspaceOptions};
