//! The file in which a failed run tells its worker why.

use std::path::Path;

use purlin_core::{Error, Result};
use purlin_platform::files::WholeFile;
use serde::{Deserialize, Serialize};

const MAX_REASON: usize = 500;
const MAX_FILE: u64 = 64 << 10;

#[derive(Serialize, Deserialize)]
pub struct RunResult {
    reason: String,
}

impl RunResult {
    /// Later errors follow from the first.
    pub fn of(error: &Error) -> Self {
        let first = error.cause.as_deref().or(error.diagnostics.first());
        let statement = first.map(purlin_report::statement).unwrap_or_default();
        Self { reason: statement.chars().take(MAX_REASON).collect() }
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        let file = WholeFile { is_synced: false, ..WholeFile::SHARED };
        file.write(path, serde_json::json!(self).to_string().as_bytes()).map(drop)
    }

    /// Removes the file. The program has run beside it, so it is input like any other.
    pub(super) fn take_reason(path: &Path) -> Option<String> {
        let is_plain = path.symlink_metadata().is_ok_and(|found| found.is_file() && found.len() <= MAX_FILE);
        let bytes = if is_plain { std::fs::read(path).ok() } else { None };
        _ = std::fs::remove_file(path);
        let Self { reason } = serde_json::from_slice(&bytes?).ok()?;
        Some(reason.lines().next()?.chars().take(MAX_REASON).collect())
    }
}
