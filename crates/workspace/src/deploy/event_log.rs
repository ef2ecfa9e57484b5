//! `--event-log`: the events as lines of JSON, for a tool that drives purlin.

use std::io::Write;
use std::sync::{Arc, Mutex};

use purlin_core::{Context, Result, lock};
use purlin_proto::event_stream::{self, Delivery};
use purlin_report::Sink;

use crate::ui::{Stream, Ui};

pub enum EventLog {
    File(fs_err::File),
    /// The address of an `Events` service.
    Remote(String),
}

/// The lines of a preview that the user has skipped. They are sent only if it fails.
#[derive(Clone, Default)]
pub struct HeldLines(Arc<Mutex<Vec<u8>>>);

impl Write for HeldLines {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        lock(&self.0).write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

impl EventLog {
    pub async fn send(&self, held: HeldLines, ui: &dyn Ui) -> Result<()> {
        let (mut sink, delivery) = self.sink(ui).await?;
        sink.write_all(&lock(&held.0))?;
        drop(sink);
        if let Some(delivery) = delivery {
            delivery.finish().await;
        }
        Ok(())
    }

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
