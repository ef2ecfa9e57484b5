//! A plugin that runs from its source code.

use std::path::Path;

use purlin_core::{Events, Result, err};
use purlin_launch::Codebase;

/// Left in a downloaded plugin's folder. It is empty until the dependencies are whole.
const MARKER: &str = ".purlin-installed";

/// Installs the dependencies of a plugin that was downloaded, once. A local one is its owner's to look after.
pub async fn install_dependencies(source: &Codebase, events: &Events) -> Result<()> {
    let cache = &source.machine.plugins;
    let is_under =
        |folder: &Path| folder.canonicalize().is_ok_and(|folder| source.folder.starts_with(folder));
    if !is_under(&cache.folder) && !is_under(&cache.git_folder()) {
        return Ok(());
    }
    let path = source.folder.join(MARKER);
    let is_done = || path.metadata().is_ok_and(|marker| marker.len() > 0);
    if is_done() {
        return Ok(());
    }
    let marker = fs_err::OpenOptions::new().create(true).append(true).open(&path)?;
    let waiting = tokio::task::spawn_blocking(move || marker.file().lock().map(|()| marker));
    let _turn = waiting.await.map_err(|error| err!("cannot lock {}: {error}", path.display()))??;
    if !is_done() {
        source.install_dependencies(events).await?;
        fs_err::write(&path, "yes\n")?;
    }
    Ok(())
}
