//! Wakes a worker or a server for work that the other tables describe.
//!
//! A task commits with the change that calls for it, and may come twice: its handler claims the work in those tables.

use std::sync::Arc;
use std::time::Duration;

use apalis::layers::WorkerBuilderExt;
use apalis::prelude::{BackendExt, BoxDynError, TaskBuilder, WorkerBuilder, WorkerError};
use apalis_postgres::PostgresStorage;
use apalis_sqlite::SqliteStorage;
use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use crate::database::{Db, sql};
use crate::keys::random_text;
use crate::options::Log;
use crate::refusal::{Refusal, Result};
use crate::time::{DAY, Time};

pub const DEPLOYMENTS: &str = "deployments";
pub const DELIVERIES: &str = "deliveries";
const POLL: Duration = Duration::from_millis(200);
const HEARTBEAT: Duration = Duration::from_secs(2);
const MISSED_HEARTBEATS: usize = 5;
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(2);

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Task {
    /// Run the stack's next deployment, unless one is running.
    Advance { stack: String },
    /// `attempt` counts from 0.
    Deliver { delivery: i64, attempt: usize },
}

pub type Handler = Arc<dyn Fn(Task) -> BoxFuture<'static, Result<()>> + Send + Sync>;

impl Task {
    pub async fn push(self, transaction: &Db, delay_seconds: u64) -> Result<()> {
        let queue = if let Self::Advance { .. } = self { DEPLOYMENTS } else { DELIVERIES };
        let content = serde_json::to_vec(&self).map_err(Refusal::fault)?;
        let tasks = vec![TaskBuilder::new(content).run_in_seconds(delay_seconds).max_attempts(1000).build()];
        match transaction {
            Db::InSqlite(open) => apalis_sqlite::queries::push_tasks(&mut **open.lock().await, queue, &tasks)
                .await
                .map_err(Refusal::fault),
            Db::InPostgres(open) => {
                apalis_postgres::queries::push_tasks(&mut **open.lock().await, queue, tasks)
                    .await
                    .map_err(Refusal::fault)
            }
            _ => Err(Refusal::fault("a task was queued outside a transaction")),
        }
    }
}

/// Takes tasks until `stopping`, and does not wait for their handlers then. It outlasts an absence of the database.
pub async fn consume(
    db: &Db,
    queue: &str,
    most: usize,
    handler: Handler,
    log: &Log,
    stopping: &CancellationToken,
) {
    while !stopping.is_cancelled() {
        let (handler, own_log, own_stop) = (handler.clone(), log.clone(), stopping.clone());
        let handle = move |task: Task| {
            // The handler is spawned, so that it goes on if the queue's connection fails.
            let (handling, log, stopping) = (tokio::spawn(handler(task)), own_log.clone(), own_stop.clone());
            async move {
                // While the library waits for tasks it leaves its transaction open, which would lock all of SQLite.
                let handled = stopping.run_until_cancelled(handling).await.ok_or("its worker is stopping")?;
                let Err(refusal) = handled? else { return Ok(()) };
                log(&format!("a task failed, and will be tried again: {}", refusal.message));
                tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
                Err::<(), BoxDynError>(refusal.message.into())
            }
        };
        let (name, stop) = (format!("{queue}-{}", random_text().unwrap_or_default()), stopping.clone());
        let stop = async move {
            stop.cancelled().await;
            Ok::<_, WorkerError>(())
        };
        macro_rules! run {
            ($storage:ty, $config:ty, $pool:expr) => {{
                let config = <$config>::default().queue(queue).batch_size(1);
                let config = config.heartbeat_interval(HEARTBEAT).missed_heartbeats(MISSED_HEARTBEATS);
                let storage = <$storage>::new($pool).with_config(config).poll_with_interval(POLL);
                let worker = WorkerBuilder::new(name).backend(storage).concurrency(most).build(handle);
                // It asks the database whenever its task is woken, so two in one task would keep each other busy.
                tokio::spawn(worker.run_until(stop)).await.map_err(Refusal::fault).and_then(|result| result.map_err(Refusal::fault))
            }};
        }
        let ended = match db {
            Db::Sqlite(pool) => run!(SqliteStorage<Task>, apalis_sqlite::Config, pool),
            Db::Postgres(pool) => run!(PostgresStorage<Task>, apalis_postgres::Config, pool),
            _ => return,
        };
        if let Err(error) = ended {
            log(&format!("the queue of {queue} failed: {}", error.message));
            stopping.run_until_cancelled(tokio::time::sleep(PAUSE_AFTER_FAILURE)).await;
        }
    }
}

pub async fn forget_done(db: &Db) -> Result<()> {
    let before = Time::now().plus(-DAY).0 / 1000;
    let (table, moment) = if db.is_postgres() { ("apalis.jobs", "to_timestamp(?)") } else { ("Jobs", "?") };
    sql!(format!("DELETE FROM {table} WHERE status = 'Done' AND done_at < {moment}"), before).run(db).await
}
