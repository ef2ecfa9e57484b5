//! Asking a person for one line. An interrupt ends the question instead of the process, so that the caller can
//! release what it holds.

use std::io::{ErrorKind, Result, Write};
use std::sync::{Condvar, Mutex, PoisonError};

use purlin_core::lock;

use crate::os::prompt::{HiddenInput, Watch};

#[derive(Clone, Copy, PartialEq)]
pub enum Echo {
    Shown,
    Hidden,
}

struct State {
    is_asking: bool,
    /// Once this is set, no more questions are asked. A thread may still be waiting for the last one's answer.
    is_interrupted: bool,
    answer: Option<Result<String>>,
}

static STATE: Mutex<State> = Mutex::new(State { is_asking: false, is_interrupted: false, answer: None });
static CHANGED: Condvar = Condvar::new();
/// Threads take turns to ask.
static TURN: Mutex<()> = Mutex::new(());

/// Prints the question to standard error, and reads the answer from standard input, which must be a terminal.
///
/// `None` if the input ends, or if the process is interrupted, be it now or earlier.
pub fn ask(question: &str, echo: Echo) -> Result<Option<String>> {
    let _turn = lock(&TURN);
    let _watch = Watch::start()?;
    {
        let mut state = lock(&STATE);
        if state.is_interrupted {
            return Ok(None);
        }
        state.is_asking = true;
    }
    let answer = read_answer(question, echo);
    let mut state = lock(&STATE);
    state.is_asking = false;
    state.is_interrupted |= matches!(answer, Ok(None));
    if state.is_interrupted { Ok(None) } else { answer }
}

fn read_answer(question: &str, echo: Echo) -> Result<Option<String>> {
    let hidden = if echo == Echo::Hidden { Some(HiddenInput::start()?) } else { None };
    _ = std::io::stderr().write_all(question.as_bytes());
    // A read cannot be called off, so it gets a thread that can be left behind.
    std::thread::Builder::new().spawn(|| {
        let mut line = String::new();
        let read = std::io::stdin().read_line(&mut line);
        lock(&STATE).answer = Some(read.map(|_| line));
        CHANGED.notify_all();
    })?;
    let waiting = CHANGED.wait_while(lock(&STATE), |state| state.answer.is_none() && !state.is_interrupted);
    let read = waiting.unwrap_or_else(PoisonError::into_inner).answer.take();
    drop(hidden);
    let answer = match read {
        Some(Ok(line)) if line.ends_with('\n') => Some(line.trim_end_matches(['\r', '\n']).to_owned()),
        Some(Err(error)) if error.kind() == ErrorKind::InvalidData => return Err(error),
        // A terminal that has been closed gives an error where a pipe would end.
        _ => None,
    };
    if echo == Echo::Hidden || answer.is_none() {
        _ = std::io::stderr().write_all(b"\n");
    }
    Ok(answer)
}

/// What the process was doing when it was interrupted.
#[derive(PartialEq)]
pub(crate) enum Interrupted {
    Question,
    /// The process is winding down already.
    Again,
    Work,
}

pub(crate) fn interrupt() -> Interrupted {
    let mut state = lock(&STATE);
    let was_interrupted = std::mem::replace(&mut state.is_interrupted, true);
    CHANGED.notify_all();
    match (state.is_asking, was_interrupted) {
        (true, _) => Interrupted::Question,
        (false, true) => Interrupted::Again,
        (false, false) => Interrupted::Work,
    }
}
