//! Runs the user's command in purlin's place: each signal reaches it once, and its output is masked.

use std::io::{ErrorKind, Read, Write};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use purlin_core::redact::{MaskedStream, Redactor};
use purlin_core::{Error, ErrorClass, Result, lock};
use purlin_platform::processes::{Signal, StandIn, exit_code};

/// How long the output may be silent after the exit. Something in the background may hold the pipes for ever.
const SILENCE: Duration = Duration::from_millis(500);

enum Event {
    Signal(Signal),
    Exited(std::io::Result<ExitStatus>),
    Closed,
}

/// Returns its exit code, as a shell would give it.
pub fn run(mut command: Command, redactor: Option<Redactor>) -> Result<u8> {
    let (sender, events) = mpsc::channel();
    if redactor.is_some() {
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
    }
    let signals = sender.clone();
    let on_signal = move |signal| _ = signals.send(Event::Signal(signal));
    let (mut child, stand_in) = StandIn::spawn(&mut command, on_signal).map_err(|error| {
        let code = if error.kind() == ErrorKind::NotFound { 127 } else { 126 };
        let context = format!("cannot run {}", command.get_program().display());
        Error::from(error).context(context).class(ErrorClass::Passed(code))
    })?;
    let mut pumps = Vec::new();
    if let Some(redactor) = redactor.map(Arc::new) {
        let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
        pumps.extend(stdout.map(|pipe| Pump::start(pipe, std::io::stdout(), &redactor, &sender)));
        pumps.extend(stderr.map(|pipe| Pump::start(pipe, std::io::stderr(), &redactor, &sender)));
    }
    std::thread::spawn(move || sender.send(Event::Exited(child.wait())));

    let mut open = pumps.len();
    let status = loop {
        match events.recv().map_err(|_| Error::new("lost sight of the command"))? {
            Event::Exited(status) => break status?,
            Event::Closed => open -= 1,
            Event::Signal(signal) => stand_in.pass_on(signal),
        }
    };
    drop(stand_in);
    drain(&events, &pumps, open);
    let mut failures = pumps.iter().filter_map(|pump| lock(pump).failure.take());
    if let Some(failure) = failures.find(|failure| failure.kind() != ErrorKind::BrokenPipe) {
        return Err(Error::from(failure).context("cannot write the command's output"));
    }
    Ok(exit_code(status))
}

fn drain(events: &Receiver<Event>, pumps: &[Arc<Mutex<Pump>>], mut open: usize) {
    let reads = || pumps.iter().map(|pump| lock(pump).reads).sum::<usize>();
    while open > 0 {
        let before = reads();
        match events.recv_timeout(SILENCE) {
            Ok(Event::Closed) => open -= 1,
            Err(_) if reads() > before => {}
            _ => break,
        }
    }
    for pump in pumps {
        lock(pump).finish();
    }
}

struct Pump {
    stream: MaskedStream,
    sink: Box<dyn Write + Send>,
    reads: usize,
    failure: Option<std::io::Error>,
}

impl Pump {
    fn start(
        mut pipe: impl Read + Send + 'static,
        sink: impl Write + Send + 'static,
        redactor: &Arc<Redactor>,
        events: &Sender<Event>,
    ) -> Arc<Mutex<Self>> {
        let stream = MaskedStream::new(redactor.clone());
        let pump = Arc::new(Mutex::new(Self { stream, sink: Box::new(sink), reads: 0, failure: None }));
        let (shared, events) = (pump.clone(), events.clone());
        std::thread::spawn(move || {
            let mut buffer = vec![0; 64 << 10];
            // If the reader has gone, the pipe is closed too, and the command learns of it as it would without purlin.
            loop {
                match pipe.read(&mut buffer) {
                    Ok(length @ 1..) if lock(&shared).pass_on(&buffer[..length]) => {}
                    Err(error) if error.kind() == ErrorKind::Interrupted => {}
                    _ => break,
                }
            }
            events.send(Event::Closed)
        });
        pump
    }

    /// False once the output cannot be written.
    fn pass_on(&mut self, bytes: &[u8]) -> bool {
        self.reads += 1;
        let masked = self.stream.push(bytes);
        self.write(&masked)
    }

    fn finish(&mut self) {
        let rest = self.stream.finish();
        self.write(&rest);
    }

    fn write(&mut self, bytes: &[u8]) -> bool {
        if self.failure.is_none() {
            self.failure = self.sink.write_all(bytes).and_then(|()| self.sink.flush()).err();
        }
        self.failure.is_none()
    }
}
