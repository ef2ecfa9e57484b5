//! Output that must not be lost unnoticed.
//!
//! A deployment goes on when it cannot print, since stopping would leave its work half done. So each failure to write is
//! noted here, and the command fails when it has finished.

use std::io::{self, ErrorKind, Write};
use std::sync::Mutex;
use std::time::Duration;

use purlin_core::{Error, Result, err, lock};

/// How long to wait for a reader that has made its pipe non-blocking.
const PAUSE: Duration = Duration::from_millis(5);

/// The first failure of each output, by the output's name.
static FAILURES: Mutex<Vec<(&str, Error)>> = Mutex::new(Vec::new());

pub struct Output<W> {
    name: &'static str,
    writer: W,
}

pub fn stdout() -> Output<io::Stdout> {
    Output::new("the output", io::stdout())
}

impl<W: Write> Output<W> {
    pub fn new(name: &'static str, writer: W) -> Self {
        Self { name, writer }
    }

    /// For a caller that can stop at once.
    pub fn write_now(&mut self, bytes: &[u8]) -> Result<()> {
        let written = self.write_all(bytes).and_then(|()| self.flush());
        self.check(written)
    }

    /// For what a library has written to the same place.
    pub fn check(&self, written: io::Result<()>) -> Result<()> {
        written.err().and_then(|error| self.failure(&error)).map_or(Ok(()), Err)
    }

    /// A reader that has gone away, as `head` does, is no failure. A full disk is.
    fn failure(&self, error: &io::Error) -> Option<Error> {
        (error.kind() != ErrorKind::BrokenPipe).then(|| err!("cannot write {}: {error}", self.name))
    }

    fn attempt<T>(&mut self, mut write: impl FnMut(&mut W) -> io::Result<T>) -> io::Result<T> {
        loop {
            match write(&mut self.writer) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) if error.kind() == ErrorKind::WouldBlock => std::thread::sleep(PAUSE),
                Err(error) => {
                    let mut failures = lock(&FAILURES);
                    if failures.iter().all(|(name, _)| *name != self.name) {
                        failures.extend(self.failure(&error).map(|failure| (self.name, failure)));
                    }
                    return Err(error);
                }
                written => return written,
            }
        }
    }
}

impl<W: Write> Write for Output<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.attempt(|writer| writer.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.attempt(W::flush)
    }
}

/// Adds the failures to write to a command's result. The command's own failure decides the exit code.
pub fn with_failures(result: Result<()>) -> Result<()> {
    let failures = std::mem::take(&mut *lock(&FAILURES)).into_iter().map(|(_, failure)| failure);
    let Err(mut error) = result else {
        let hint = "the command has done its work and saved it, and only this output is incomplete";
        return Error::gather(failures.map(|failure| failure.hint(hint)));
    };
    for diagnostic in failures.flat_map(|failure| failure.diagnostics) {
        if error.diagnostics.iter().all(|said| said.message != diagnostic.message) {
            error.diagnostics.push(diagnostic);
        }
    }
    Err(error)
}
