//! macOS and Windows, where purlin has no sandbox.

use std::io::{Error, ErrorKind, Result};
use std::path::Path;

use tempfile::TempDir;
use tokio::process::Command;

use super::{Guards, Sandbox};

const REASON: &str = "the sandbox needs Linux";
pub const SHARED_FOLDERS: &[&str] = &[];

pub fn why_unavailable() -> Option<&'static str> {
    Some(REASON)
}

pub fn way_out() -> Option<&'static str> {
    None
}

pub fn confine_command(sandbox: &Sandbox, _: &mut Command) -> Result<()> {
    confine_thread(sandbox)
}

pub fn confine_thread(_: &Sandbox) -> Result<()> {
    Err(Error::new(ErrorKind::Unsupported, REASON))
}

pub(super) fn guards_of(_: &Sandbox) -> Guards {
    Guards::default()
}

pub(super) fn supervise(_: Guards) -> Result<()> {
    Ok(())
}

pub fn shorter_temp_folder(_: &Path) -> Result<Option<TempDir>> {
    Ok(None)
}

pub fn hide_argument(_: &str) -> Result<()> {
    Ok(())
}

pub fn protect_this_process() -> Result<()> {
    Ok(())
}
