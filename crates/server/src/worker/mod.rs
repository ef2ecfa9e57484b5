//! Takes deployments from the queue, and runs each as a child process.

mod child;
mod folder;
mod isolation;
mod job;
pub(crate) mod result;
mod transcript;

use std::sync::Arc;
use std::time::Duration;

use purlin_platform::system::host_name;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use self::isolation::Isolation;
use self::job::Job;
use crate::access::{Kind, Object};
use crate::database::Db;
use crate::deployments::Deployment;
use crate::deployments::progress::{self, Outcome};
use crate::options::{Log, Work};
use crate::queue::{self, Handler, Task};
use crate::refusal::{Refusal, Result};

/// How often an outcome is offered to a database that is away.
const ATTEMPTS: u32 = 60;
const PAUSE: Duration = Duration::from_secs(1);

pub struct Worker {
    db: Arc<Db>,
    work: Work,
    isolation: Isolation,
    name: String,
    log: Log,
    /// Limits the running deployments, because the queue's own count starts afresh when it reconnects.
    slots: tokio::sync::Semaphore,
}

/// After `stopping`, it takes no more and returns when its deployments have ended.
pub async fn run(db: Arc<Db>, work: Work, isolation: Isolation, log: Log, stopping: CancellationToken) {
    let name = format!("{}:{}", host_name().display(), std::process::id());
    let (jobs, running) = (work.jobs, TaskTracker::new());
    let slots = tokio::sync::Semaphore::new(jobs);
    let worker = Arc::new(Worker { db: db.clone(), work, isolation, name, log: log.clone(), slots });
    let tracker = running.clone();
    let handler: Handler = Arc::new(move |task| {
        let worker = worker.clone();
        Box::pin(tracker.track_future(async move {
            let Task::Advance { stack } = task else { return Ok(()) };
            worker.advance(&Object::labelled(Kind::Stack, &stack)?).await
        }))
    });
    queue::consume(&db, queue::DEPLOYMENTS, jobs, handler, &log, &stopping).await;
    running.close();
    running.wait().await;
}

impl Worker {
    async fn advance(&self, stack: &Object) -> Result<()> {
        let _slot = self.slots.acquire().await.map_err(Refusal::fault)?;
        let Some(mut deployment) = progress::claim(&self.db, stack, &self.name).await? else { return Ok(()) };
        let mut job = Job::new(self);
        loop {
            let Deployment { id, stack, status, .. } = &deployment;
            (self.log)(&format!("deployment {id} of {stack}: {status}"));
            let outcome = job.run_phase(&deployment).await;
            match self.report(&deployment, &outcome).await? {
                Some(applying) => deployment = applying,
                None => return job.clear_away().await,
            }
        }
    }

    async fn report(&self, deployment: &Deployment, outcome: &Outcome) -> Result<Option<Deployment>> {
        for _ in 1..ATTEMPTS {
            match progress::conclude(&self.db, deployment, outcome).await {
                Ok(next) => return Ok(next),
                Err(_) => tokio::time::sleep(PAUSE).await,
            }
        }
        progress::conclude(&self.db, deployment, outcome).await
    }
}
