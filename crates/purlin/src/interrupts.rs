//! Turns Ctrl-C into the two stages of an interrupt.

use purlin_core::Result;
use purlin_engine::Interrupts;
use purlin_platform::interrupts::{Listener, raise_for_each};

use crate::terminal::CALLED_OFF;

pub fn listen() -> Result<Interrupts> {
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
