//! A deployment's output on its way to the database. The run never waits for that.

use std::sync::Mutex;
use std::time::Duration;

use purlin_core::lock;
use purlin_core::redact::MASK;
use purlin_report::text::many_lines;
use tokio_util::sync::CancellationToken;

use crate::database::Db;
use crate::deployments::logs;

const PAUSE: Duration = Duration::from_millis(200);
/// For each phase.
const MAX_LOG: usize = 16 << 20;

#[derive(Default)]
pub struct Transcript {
    lines: Mutex<Lines>,
    closed: CancellationToken,
}

#[derive(Default)]
struct Lines {
    waiting: String,
    total: usize,
    token: Option<String>,
    reason: Option<String>,
}

impl Transcript {
    pub fn hide(&self, token: &str) {
        lock(&self.lines).token = Some(token.to_owned());
    }

    pub fn add(&self, line: &str) {
        let (line, mut lines) = (self.masked(line), lock(&self.lines));
        if lines.total < MAX_LOG {
            lines.total += line.len() + 1;
            lines.waiting += &format!("{line}\n");
            if lines.total >= MAX_LOG {
                lines.waiting +=
                    &format!("The log has reached {} MB, and the rest is left out.\n", MAX_LOG >> 20);
            }
        }
    }

    /// Why the run says that it has failed. Its own output has that already.
    pub fn set_reason(&self, reason: &str) {
        let reason = self.masked(reason);
        lock(&self.lines).reason = Some(reason);
    }

    pub fn reason(&self) -> Option<String> {
        lock(&self.lines).reason.clone()
    }

    fn masked(&self, line: &str) -> String {
        lock(&self.lines).token.iter().fold(many_lines(line), |line, token| line.replace(token, MASK))
    }

    pub fn close(&self) {
        self.closed.cancel();
    }

    /// Returns once it is closed.
    pub async fn store(&self, db: &Db, deployment: i64) {
        let mut unsent = String::new();
        loop {
            let is_last = self.closed.run_until_cancelled(tokio::time::sleep(PAUSE)).await.is_none();
            unsent += &std::mem::take(&mut lock(&self.lines).waiting);
            if !unsent.is_empty() && logs::append(db, deployment, &unsent).await.is_ok() {
                unsent.clear();
            }
            if is_last {
                return;
            }
        }
    }
}
