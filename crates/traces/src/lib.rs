//! Sends the spans and events of `tracing` to a log, and to an OpenTelemetry collector. All of it passes the redactor.
//!
//! This crate is internal to purlin.

mod export;
mod log;

use std::path::PathBuf;

use purlin_core::{Result, err};
use tracing::Level;
use tracing_subscriber::Layer;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;

use crate::export::Export;

#[derive(Default)]
pub struct Options {
    /// As Pulumi's `--verbose` counts it. With 0 there is no log.
    pub verbosity: u8,
    pub to_stderr: bool,
    /// A `file://`, `grpc://`, `grpcs://`, `http://` or `https://` URL.
    pub endpoint: Option<String>,
    /// What `~` stands for in a `file://` URL.
    pub user_home: Option<PathBuf>,
}

#[derive(Default)]
pub struct Traces {
    pub log_file: Option<PathBuf>,
    export: Option<Export>,
}

impl Traces {
    /// For the whole process, and so at most once.
    pub fn start(options: &Options) -> Result<Self> {
        if options.verbosity == 0 && options.endpoint.is_none() {
            return Ok(Self::default());
        }
        purlin_core::redact::learn_for_traces();
        let export =
            options.endpoint.as_ref().map(|url| Export::to(url, options.user_home.as_deref())).transpose()?;
        let (mut log, mut log_file) = (None, None);
        if options.verbosity > 0 {
            let destination = log::Destination::open(options.to_stderr)?;
            log_file = destination.path();
            let level = if options.verbosity <= 3 { Level::INFO } else { Level::DEBUG };
            log = Some(log::layer(destination, options.verbosity >= 9).with_filter(only_purlin(level)));
        }
        let spans = export.as_ref().map(|export| export.layer().with_filter(only_purlin(Level::DEBUG)));
        tracing::subscriber::set_global_default(tracing_subscriber::registry().with(log).with(spans))
            .map_err(|error| err!("internal error: {error}"))?;
        Ok(Self { log_file, export })
    }

    /// Exports the last spans. Fails if any could not be delivered.
    pub fn finish(self) -> Result<()> {
        self.export.map_or(Ok(()), Export::finish)
    }
}

/// The libraries' own traces may hold credentials, which the redactor does not know.
fn only_purlin(level: Level) -> Targets {
    Targets::new().with_target("purlin", level)
}
