//! Says what a run waits for: once a second, and at each interrupt.

use std::sync::Arc;
use std::time::Duration;

use purlin_core::{Diagnostic, Event, Events};
use purlin_engine::Interrupts;
use purlin_report::{HEARTBEAT_SECONDS, describe_calls, heartbeat};

use crate::ui::Ui;

/// It goes on until it is dropped.
pub async fn report(interrupts: Interrupts, events: Events) {
    tokio::join!(tick(&events), acknowledge(&interrupts, &events));
}

/// For a preview whose report nobody sees.
pub async fn report_unseen(ui: Arc<dyn Ui>, events: Events) {
    loop {
        tokio::time::sleep(Duration::from_secs(HEARTBEAT_SECONDS as u64)).await;
        ui.note(events.redact(&heartbeat(&events.calls().list())));
    }
}

async fn tick(events: &Events) {
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        let mut calls = events.calls().list();
        calls.retain(|call| call.seconds > 0);
        events.calls().tick();
        events.send(Event::Waiting(calls));
    }
}

async fn acknowledge(interrupts: &Interrupts, events: &Events) {
    let say = |text: &str| {
        let calls = describe_calls(&events.calls().list()).map(|calls| format!("\nWaiting for {calls}"));
        events.say(Diagnostic::info(text.to_owned() + &calls.unwrap_or_default()));
    };
    interrupts.stop.cancelled().await;
    say(
        "Interrupted: the running steps will finish, and no others start. Press Ctrl-C again to cancel them too.",
    );
    interrupts.abandon.cancelled().await;
    say("Asking the providers to cancel. What they leave unanswered is recorded as pending.");
}
