//! The log of `--verbose`: a line for each event, and for the end of each span.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Mutex;

use purlin_core::Result;
use purlin_core::redact::mask_trace;
use tracing::Subscriber;
use tracing_subscriber::Layer;
use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::registry::LookupSpan;

pub enum Destination {
    Stderr,
    File(File, PathBuf),
}

impl Destination {
    /// As in Pulumi, the file is among the temporary ones. Only its owner can read it.
    pub fn open(to_stderr: bool) -> Result<Self> {
        if to_stderr {
            return Ok(Self::Stderr);
        }
        let file = tempfile::Builder::new().prefix("purlin.").suffix(".log").tempfile()?;
        let (file, path) = file.keep().map_err(io::Error::from)?;
        Ok(Self::File(file, path))
    }

    pub fn path(&self) -> Option<PathBuf> {
        if let Self::File(_, path) = self { Some(path.clone()) } else { None }
    }
}

impl Write for Destination {
    /// The formatter hands over a whole entry at once, so no secret is cut in two.
    fn write(&mut self, entry: &[u8]) -> io::Result<usize> {
        let mut text = String::from_utf8_lossy(entry).into_owned();
        mask_trace(&mut text);
        match self {
            Self::Stderr => io::stderr().write_all(text.as_bytes())?,
            Self::File(file, _) => file.write_all(text.as_bytes())?,
        }
        Ok(entry.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// `shows_starts` also reveals a span that never ends.
pub fn layer<S: Subscriber + for<'a> LookupSpan<'a>>(
    destination: Destination,
    shows_starts: bool,
) -> impl Layer<S> {
    let moments = if shows_starts { FmtSpan::NEW | FmtSpan::CLOSE } else { FmtSpan::CLOSE };
    let layer = tracing_subscriber::fmt::layer().with_target(false).log_internal_errors(false);
    layer.with_span_events(moments).with_writer(Mutex::new(destination))
}
