//! What every server does in the background. Any number may do it at once.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::access::tokens;
use crate::app::App;
use crate::database::sql;
use crate::deployments::{causes, progress};
use crate::files::changes;
use crate::queue::{self, Handler, Task};
use crate::stacks::survey;
use crate::time::{HOUR, Time};
use crate::webhooks::deliveries;

const TICK: Duration = Duration::from_secs(1);
const DELIVERIES_AT_ONCE: usize = 16;

pub async fn run(app: Arc<App>) {
    let shared = app.clone();
    let deliver: Handler = Arc::new(move |task| {
        let app = shared.clone();
        Box::pin(async move {
            let Task::Deliver { delivery, attempt } = task else { return Ok(()) };
            deliveries::attempt(&app, delivery, attempt).await
        })
    });
    let delivering =
        queue::consume(&app.db, queue::DELIVERIES, DELIVERIES_AT_ONCE, deliver, &app.log, &app.stopping);
    let surveying = app.stopping.run_until_cancelled(async {
        app.report("reading the store's stacks", survey::survey(&app, false).await);
        app.report("reading the store's environments", survey::adopt_environment_keys(&app).await);
    });
    tokio::join!(delivering, surveying, tick(&app));
}

async fn tick(app: &App) {
    let lease = i64::from(app.settings.lease_seconds);
    let (mut listening_since, mut tidied) = (Time::now(), None::<Instant>);
    while app.stopping.run_until_cancelled(tokio::time::sleep(TICK)).await.is_some() {
        if let Err(refusal) = sql!("SELECT 1").run(&app.db).await {
            // No worker can write a heartbeat while the database is down, so that time does not count as silence.
            app.report("asking the database", Err(refusal));
            listening_since = Time::now();
            continue;
        }
        let silent_since = Time::now().plus(-lease);
        if listening_since < silent_since {
            let interrupted = progress::interrupt_silent(&app.db, silent_since).await;
            app.report("looking for silent deployments", interrupted);
        }
        app.report("queueing what is due", causes::queue_due(&app.db).await);
        app.report("following up earlier writes", changes::settle_abandoned(app).await);
        if tidied.is_none_or(|last| last.elapsed().as_secs() as i64 >= HOUR) {
            tidied = Some(Instant::now());
            app.throttle.tidy();
            app.report("forgetting expired tokens", tokens::forget_expired(&app.db).await);
            app.report("forgetting old deliveries", deliveries::forget_old(&app.db).await);
            app.report("forgetting old tasks", queue::forget_done(&app.db).await);
        }
    }
}
