//! Sends a deployment's events to the Automation API.

use std::io::{self, Write};
use std::time::Duration;

use purlin_core::Result;
use tokio::sync::mpsc::{self, UnboundedSender};
use tokio::task::JoinHandle;

use crate::rpc::EventRequest;
use crate::rpc::events_client::EventsClient;
use crate::transport;

/// How long a listener may take over the events that are left at the end.
const PATIENCE: Duration = Duration::from_secs(60);

/// Sends each line that is written to it. The stream ends when this is dropped.
pub struct Lines {
    unfinished: Vec<u8>,
    sender: UnboundedSender<EventRequest>,
}

pub struct Delivery(JoinHandle<()>);

pub async fn open(address: &str) -> Result<(Lines, Delivery)> {
    let mut client = EventsClient::new(transport::connect(address).await?);
    let (sender, mut receiver) = mpsc::unbounded_channel();
    let events = futures_util::stream::poll_fn(move |context| receiver.poll_recv(context));
    // A deployment goes on when nobody listens any more.
    let sending = tokio::spawn(async move { _ = client.stream_events(events).await });
    Ok((Lines { unfinished: Vec::new(), sender }, Delivery(sending)))
}

impl Delivery {
    pub async fn finish(self) {
        _ = tokio::time::timeout(PATIENCE, self.0).await;
    }
}

impl Write for Lines {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.unfinished.extend(piece);
            if self.unfinished.pop_if(|byte| *byte == b'\n').is_some() {
                let event = String::from_utf8_lossy(&std::mem::take(&mut self.unfinished)).into_owned();
                self.sender.send(EventRequest { event }).map_err(|_| io::ErrorKind::BrokenPipe)?;
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
