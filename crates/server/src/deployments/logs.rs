//! What a deployment prints, in pieces as it comes.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{Deployment, Status};
use crate::app::App;
use crate::database::{Db, sql};
use crate::refusal::Result;

const PIECES_AT_ONCE: usize = 50;
const POLL: Duration = Duration::from_millis(200);
const LONGEST_WAIT: u64 = 25;

#[derive(Default, Deserialize, IntoParams)]
#[serde(default)]
pub struct LogPosition {
    /// The `next` of the last answer.
    pub after: i64,
    /// Wait up to this many seconds, at most 25, for more text or another status.
    pub wait: u64,
}

#[derive(Serialize, ToSchema)]
pub struct Logs {
    /// Whole lines.
    pub text: String,
    pub next: i64,
    pub status: Status,
    /// The deployment has ended, and there is no more text.
    pub done: bool,
}

pub async fn append(db: &Db, deployment: i64, text: &str) -> Result<()> {
    sql!("INSERT INTO logs (deployment, text) VALUES (?, ?)", deployment, text).run(db).await
}

pub async fn read(app: &App, deployment: &Deployment, position: &LogPosition) -> Result<Logs> {
    let deadline = Instant::now() + Duration::from_secs(position.wait.min(LONGEST_WAIT));
    let mut status = deployment.status;
    loop {
        // The status was read first, so the text of a deployment that has ended is all there.
        let query = "SELECT id, text FROM logs WHERE deployment = ? AND id > ? ORDER BY id LIMIT ?";
        let pieces: Vec<(i64, String)> =
            sql!(query, deployment.id, position.after, PIECES_AT_ONCE).all(&app.db).await?;
        let has_news = !pieces.is_empty() || status != deployment.status || status.has_ended();
        if has_news || Instant::now() >= deadline || app.stopping.is_cancelled() {
            let next = pieces.last().map_or(position.after, |piece| piece.0);
            let done = status.has_ended() && pieces.len() < PIECES_AT_ONCE;
            return Ok(Logs { text: pieces.into_iter().map(|piece| piece.1).collect(), next, status, done });
        }
        tokio::time::sleep(POLL).await;
        status = super::get(&app.db, deployment.id).await?.status;
    }
}
