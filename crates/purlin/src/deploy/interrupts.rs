//! The runtime of a deployment, and Ctrl-C.

use purlin_core::{Error, ErrorClass, Result};
use purlin_engine::Interrupts;
use purlin_platform::interrupts::{Listener, raise_for_each};

use crate::terminal::{CALLED_OFF, Terminal, declined, is_yes};

/// Values nest deeply, and are walked recursively.
pub const STACK_SIZE: usize = 16 << 20;

/// On one thread: the engine mostly waits, and waking others would cost more than its work does.
pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().thread_stack_size(STACK_SIZE).build()?;
    let result = runtime.block_on(work);
    // A download that an interrupt left behind is not worth waiting for.
    runtime.shutdown_background();
    result
}

/// Dropping the work ends the processes that it has started.
pub async fn until_interrupted<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let done = listen_for_interrupts()?.stop.run_until_cancelled(work).await;
    done.unwrap_or_else(|| Err(Error::new("interrupted").class(ErrorClass::Cancelled)))
}

/// For work that has several runtimes, or none, and so cannot have one of them listen.
pub fn listen_in_background() -> Result<Interrupts> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let interrupts = runtime.block_on(async { listen_for_interrupts() })?;
    std::thread::Builder::new().spawn(move || runtime.block_on(std::future::pending::<()>()))?;
    Ok(interrupts)
}

pub fn listen_for_interrupts() -> Result<Interrupts> {
    let interrupts = Interrupts { stop: CALLED_OFF.child_token(), ..Interrupts::default() };
    let mut listener = Listener::new()?.with_hang_up()?;
    let stages = [interrupts.stop.clone(), interrupts.abandon.clone()];
    tokio::spawn(async move {
        for stage in stages {
            listener.next().await;
            stage.cancel();
        }
    });
    Ok(interrupts)
}

/// For a worker's child: each line of input is an interrupt, and so is its end, which is the worker's death.
pub fn interrupt_through_input() -> Result<()> {
    std::thread::Builder::new().spawn(|| {
        raise_for_each(std::io::stdin().lines().map_while(|line| line.ok().map(drop)).chain([()]));
    })?;
    Ok(())
}

/// `details` can show more, before the question is asked again.
pub async fn confirm(
    terminal: Terminal,
    interrupts: &Interrupts,
    noun: &str,
    details: Option<impl Fn() -> String>,
) -> Result<()> {
    let choices = if details.is_some() { "yes/no/details" } else { "yes/no" };
    loop {
        let question = format!("Do you want to perform this {noun}? [{choices}]");
        let asking = tokio::task::spawn_blocking(move || terminal.ask(&question));
        let answer =
            interrupts.stop.run_until_cancelled(asking).await.and_then(Result::ok).ok_or_else(declined)??;
        match (answer.trim().to_lowercase().as_str(), &details) {
            (answer, _) if is_yes(answer) => return terminal.print(""),
            ("d" | "details", Some(details)) => terminal.print(&format!("{}\n", details()))?,
            ("n" | "no" | "", _) => return Err(declined()),
            _ => {}
        }
    }
}
