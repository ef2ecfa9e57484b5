//! Policy packs: running them, and managing those of the backend.

pub mod analysis;
pub mod examples;
pub mod groups;
pub mod packs;
pub mod signing;

use std::path::Path;

use purlin_core::Result;
use purlin_policy::Source;

use crate::runtime::run_interruptible;
use crate::workspace::Workspace;

pub fn install(workspace: &Workspace, folder: &Path) -> Result<()> {
    let source = Source::open(folder, &workspace.plugins.machine()?)?;
    if source.is_cel() {
        return Ok(());
    }
    run_interruptible(workspace.ui.as_ref(), source.codebase.install_dependencies(&workspace.ui.events()))
}
