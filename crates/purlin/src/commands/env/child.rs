//! Runs the user's command in purlin's place: each signal reaches it once, and its output is masked.

use std::io::{ErrorKind, Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use purlin_core::redact::{MaskedStream, Redactor};
use purlin_core::{Error, ErrorClass, Result, lock};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;

use crate::scratch::LastWill;

/// What a terminal sends to a whole process group.
const FOR_THE_GROUP: [i32; 3] = [SIGINT, SIGQUIT, SIGHUP];
/// How long the output may be silent after the exit. Something in the background may hold the pipes for ever.
const SILENCE: Duration = Duration::from_millis(500);

enum Event {
    Signal { number: i32, is_from_terminal: bool },
    Exited(std::io::Result<ExitStatus>),
    Closed,
}

/// Returns its exit code, as a shell would give it.
pub fn run(mut command: Command, redactor: Option<Redactor>) -> Result<u8> {
    let (sender, events) = mpsc::channel();
    let mut signals = SignalsInfo::<WithOrigin>::new(signals_to_pass_on())?;
    // In purlin's group it can use the terminal. In its own, a signal to purlin's group does not reach it twice.
    let has_own_group = std::fs::File::open("/dev/tty").is_err();
    if has_own_group {
        command.process_group(0);
    }
    if redactor.is_some() {
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
    }
    let mut child = command.spawn().map_err(|error| {
        let code = if error.kind() == ErrorKind::NotFound { 127 } else { 126 };
        Error::from(error)
            .context(format!("cannot run {}", command.get_program().display()))
            .class(ErrorClass::Passed(code))
    })?;
    let (id, pid) = (child.id(), Pid::from_child(&child));
    let will = LastWill::new(r#"kill -s TERM "$0""#, id.to_string().as_ref());
    let mut pumps = Vec::new();
    if let Some(redactor) = redactor.map(Arc::new) {
        pumps
            .extend(child.stdout.take().map(|pipe| Pump::start(pipe, std::io::stdout(), &redactor, &sender)));
        pumps
            .extend(child.stderr.take().map(|pipe| Pump::start(pipe, std::io::stderr(), &redactor, &sender)));
    }
    let on_signal = sender.clone();
    std::thread::spawn(move || {
        let event = |origin: signal_hook::low_level::siginfo::Origin| Event::Signal {
            number: origin.signal,
            is_from_terminal: origin.process.is_none() && origin.signal != SIGHUP,
        };
        signals.forever().try_for_each(|origin| on_signal.send(event(origin)))
    });
    std::thread::spawn(move || sender.send(Event::Exited(child.wait())));

    let mut open = pumps.len();
    let status = loop {
        match events.recv().map_err(|_| Error::new("lost sight of the command"))? {
            Event::Exited(status) => break status?,
            Event::Closed => open -= 1,
            // The terminal has sent it to the command too, and Terraform takes a second one as an order to abort.
            Event::Signal { is_from_terminal: true, .. } if !has_own_group => {}
            Event::Signal { number, .. } => {
                let send = if has_own_group && FOR_THE_GROUP.contains(&number) {
                    kill_process_group
                } else {
                    kill_process
                };
                _ = Signal::from_named_raw(number).map(|signal| send(pid, signal));
            }
        }
    };
    drop(will);
    drain(&events, &pumps, open);
    let mut failures = pumps.iter().filter_map(|pump| lock(pump).failure.take());
    if let Some(failure) = failures.find(|failure| failure.kind() != ErrorKind::BrokenPipe) {
        return Err(Error::from(failure).context("cannot write the command's output"));
    }
    Ok(status.code().or(status.signal().map(|signal| 128 + signal)).map_or(1, |code| code as u8))
}

/// A hang-up that is ignored, as under `nohup`, must stay so for the command. Only Linux tells whether it is.
fn signals_to_pass_on() -> impl Iterator<Item = i32> {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask =
        status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    let is_ignored =
        move |signal: &i32| *signal == SIGHUP && mask.is_some_and(|mask| mask >> (signal - 1) & 1 == 1);
    [SIGINT, SIGQUIT, SIGHUP, SIGTERM, SIGUSR1, SIGUSR2].into_iter().filter(move |signal| !is_ignored(signal))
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
    pumps.iter().for_each(|pump| lock(pump).finish());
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
        let pump = Arc::new(Mutex::new(Self {
            stream: MaskedStream::new(redactor.clone()),
            sink: Box::new(sink),
            reads: 0,
            failure: None,
        }));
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
