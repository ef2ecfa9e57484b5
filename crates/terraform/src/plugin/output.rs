//! What a provider prints. It is always read, since a provider blocks on a full pipe, and shown only on request.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use purlin_core::{Diagnostic, Events, lock};
use purlin_proto::terraform::{Empty, Printed};
use tonic::codegen::http::uri::PathAndQuery;
use tonic::transport::Channel;
use tonic::{Request, Status};
use tonic_prost::ProstCodec;

const KEPT_LINES: usize = 12;
const LONGEST_LINE: usize = 1 << 20;
/// How long the last lines may take to arrive after an exit.
const STRAGGLERS: Duration = Duration::from_millis(100);

pub struct Output {
    label: String,
    audience: Option<Events>,
    /// The start of a panic, or else the latest lines that are not log entries.
    kept: Mutex<VecDeque<String>>,
}

impl Output {
    pub fn new(label: &str, audience: Option<Events>) -> Self {
        Self { label: label.to_owned(), audience, kept: Mutex::default() }
    }

    pub fn listener(self: &Arc<Self>) -> impl Fn(String) + use<> {
        let output = self.clone();
        move |line| output.on_line(line)
    }

    fn on_line(&self, line: String) {
        if let Some(events) = &self.audience {
            events.say(Diagnostic::info(format!("{}: {line}", self.label)));
        }
        let is_panic = |line: &String| line.starts_with("panic:") || line.starts_with("fatal error:");
        // A log entry may hold a request's body.
        let is_log = line.starts_with('{')
            || ["[TRACE]", "[DEBUG]", "[INFO]"].iter().any(|level| line.contains(level));
        let mut kept = lock(&self.kept);
        let has_panic = kept.front().is_some_and(is_panic);
        if is_log || line.trim().is_empty() || (has_panic && kept.len() == KEPT_LINES) {
            return;
        }
        if is_panic(&line) && !has_panic {
            kept.clear();
        } else if kept.len() == KEPT_LINES {
            kept.pop_front();
        }
        kept.push_back(line);
    }

    /// For the end of an error message.
    pub async fn last_words(&self) -> String {
        tokio::time::sleep(STRAGGLERS).await;
        lock(&self.kept).iter().map(|line| format!("\n{line}")).collect()
    }

    /// After its handshake, a provider sends what it prints through a stream.
    pub async fn follow_stream(self: Arc<Self>, channel: Channel) -> Result<(), Status> {
        let path = PathAndQuery::from_static("/plugin.GRPCStdio/StreamStdio");
        let codec = ProstCodec::<Empty, Printed>::default();
        let mut client = super::ready(&channel).await?;
        let mut stream = client.server_streaming(Request::new(Empty {}), path, codec).await?.into_inner();
        // Only whole lines are passed on, since a secret cut in two would not be masked.
        let mut line = Vec::new();
        while let Some(printed) = stream.message().await? {
            for piece in printed.data.split_inclusive(|byte| *byte == b'\n') {
                line.extend_from_slice(piece);
                if line.ends_with(b"\n") || line.len() > LONGEST_LINE {
                    self.on_line(String::from_utf8_lossy(&std::mem::take(&mut line)).trim_end().to_owned());
                }
            }
        }
        Ok(())
    }
}
