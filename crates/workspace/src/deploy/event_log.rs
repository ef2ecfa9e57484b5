//! `--event-log`: the events as lines of JSON, for a tool that drives purlin.

use purlin_core::{Context, Result};
use purlin_proto::event_stream::{self, Delivery};
use purlin_report::Sink;

use crate::ui::{Stream, Ui};

pub enum EventLog {
    File(fs_err::File),
    /// The address of an `Events` service.
    Remote(String),
}

impl EventLog {
    pub fn open(destination: &str) -> Result<Self> {
        Ok(match destination.strip_prefix("tcp://") {
            Some(address) => Self::Remote(address.to_owned()),
            None => Self::File(fs_err::File::create(destination)?),
        })
    }

    /// For one run of the engine.
    pub async fn sink(&self, ui: &dyn Ui) -> Result<(Sink, Option<Delivery>)> {
        Ok(match self {
            Self::File(file) => (ui.sink(Stream::EventLog(file.try_clone()?)), None),
            Self::Remote(address) => {
                let (lines, delivery) = event_stream::open(address).await.context("cannot send events")?;
                (Box::new(lines), Some(delivery))
            }
        })
    }
}
