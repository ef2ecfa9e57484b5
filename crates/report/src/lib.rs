//! One fold of a deployment's events, and the renderers that turn it into text or JSON.
//!
//! Rendering happens on a thread of its own, so it never holds the engine up. This crate is internal to purlin.

pub mod comparison;
mod diagnostics;
mod diff;
pub mod drawing;
mod json;
mod labels;
mod live;
pub mod markdown;
mod plain;
pub mod policy;
pub mod review;
pub mod sarif;
pub mod since;
mod summary;
mod tally;
pub mod text;
pub mod timings;
pub mod tree;

use std::io::{BufWriter, Write};
use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

pub use diagnostics::{render as render_diagnostic, statement};
pub use labels::{brief_counts, describe_calls, heartbeat};
pub use plain::HEARTBEAT_SECONDS;
use purlin_core::step::Counts;
use purlin_core::{Event, Result, Severity, event};
pub use tally::Tally;
use text::Palette;

/// The live view is drawn at this rate, however many events come.
const FRAME: Duration = Duration::from_millis(100);
/// Events gather for this long, since waking a thread for each would cost more than printing it.
const PAUSE: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Format {
    /// A live view, and then a tree.
    Terminal,
    /// The tree alone, for output that is held back.
    Tree,
    /// A line for each event.
    #[default]
    Plain,
    /// One JSON document at the end, as `pulumi preview --json` prints.
    Digest,
    /// Nothing. The tally keeps the values of every step, as for `Digest`.
    Review,
    /// A line of JSON for each event, as `pulumi up --json` prints.
    EventStream,
}

#[derive(Clone, Debug, Default)]
pub struct Display {
    pub format: Format,
    pub palette: Palette,
    /// Such as `Updating (dev)`.
    pub title: String,
    pub preview: bool,
    /// How many steps there will probably be, for the progress bar.
    pub expected_steps: usize,
    /// Show every property of what is created, and the diffs off a terminal too.
    pub full_diffs: bool,
    pub show_sames: bool,
    pub show_replacement_steps: bool,
    pub show_reads: bool,
    /// Mark each resource as dedicated, shared or imported.
    pub show_ownership: bool,
    pub show_urns: bool,
    pub show_debug: bool,
    pub suppress_outputs: bool,
    /// With secrets masked.
    pub config: Vec<(String, String)>,
    pub show_config: bool,
}

/// How a deployment ended.
pub struct Conclusion {
    pub counts: Counts,
    pub succeeded: bool,
}

pub type Sink = Box<dyn Write + Send>;

/// The report neither draws nor prints until this returns.
pub type Interlude = Box<dyn FnOnce() + Send>;

trait Renderer {
    fn printer(&mut self) -> &mut Printer;

    fn begin(&mut self) {}

    /// `tally` already includes the event.
    fn event(&mut self, _event: &Event, _tally: &Tally) {}

    fn frame(&mut self, _tally: &Tally) {}

    fn give_way(&mut self, interlude: Interlude) {
        self.printer().flush();
        interlude();
    }

    fn end(&mut self, tally: &Tally, conclusion: &Conclusion);
}

enum Message {
    Event(Box<Event>),
    Interlude(Interlude),
    End(Conclusion),
}

pub struct Reporter {
    sender: Sender<Message>,
    thread: JoinHandle<Tally>,
}

impl Reporter {
    pub fn start(display: Display, sink: Sink) -> Result<Self> {
        let (sender, inbox) = mpsc::channel();
        let builder = std::thread::Builder::new().name("report".into());
        Ok(Self { sender, thread: builder.spawn(move || render(&display, sink, &inbox))? })
    }

    /// Takes the events to report.
    pub fn event_sink(&self) -> event::Sink {
        let sender = self.sender.clone();
        Box::new(move |event| _ = sender.send(Message::Event(Box::new(event))))
    }

    /// Returns a function that pauses the report for work that needs the screen, such as a question.
    pub fn interludes(&self) -> impl Fn(Interlude) + Send + Sync + use<> {
        let sender = self.sender.clone();
        move |interlude| _ = sender.send(Message::Interlude(interlude))
    }

    /// Returns when everything has been printed.
    pub fn finish(self, conclusion: Conclusion) -> Tally {
        _ = self.sender.send(Message::End(conclusion));
        self.thread.thread().unpark();
        self.thread.join().unwrap_or_default()
    }
}

fn render(display: &Display, sink: Sink, inbox: &Receiver<Message>) -> Tally {
    let out = Printer(BufWriter::new(sink));
    let mut renderer: Box<dyn Renderer> = match display.format {
        Format::Terminal | Format::Tree => Box::new(live::Live::new(display, out)),
        Format::Plain => Box::new(plain::Plain::new(display, out)),
        Format::Digest => Box::new(json::Digest { display, out }),
        Format::Review => Box::new(out),
        Format::EventStream => Box::new(json::EventStream { display, out, sequence: 0 }),
    };
    let mut tally = Tally::default();
    let mut next_frame = Instant::now();
    renderer.begin();
    renderer.printer().flush();
    loop {
        match inbox.try_recv() {
            Ok(Message::Event(event)) => {
                let is_muted = matches!(&*event, Event::Diagnostic(said) if said.severity == Severity::Debug && !display.show_debug);
                if !is_muted {
                    tally.add(&event, display);
                    renderer.event(&event, &tally);
                }
            }
            Ok(Message::Interlude(interlude)) => renderer.give_way(interlude),
            Ok(Message::End(conclusion)) => {
                renderer.end(&tally, &conclusion);
                renderer.printer().flush();
                return tally;
            }
            Err(TryRecvError::Empty) => {
                renderer.printer().flush();
                std::thread::park_timeout(PAUSE);
            }
            Err(TryRecvError::Disconnected) => return tally,
        }
        if Instant::now() >= next_frame {
            renderer.frame(&tally);
            next_frame = Instant::now() + FRAME;
        }
    }
}

/// A deployment goes on when nobody reads its output any more, so failures to print are dropped.
struct Printer(BufWriter<Sink>);

impl Renderer for Printer {
    fn printer(&mut self) -> &mut Printer {
        self
    }

    fn end(&mut self, _: &Tally, _: &Conclusion) {}
}

impl Printer {
    fn line(&mut self, text: &str) {
        _ = self.0.write_all(format!("{text}\n").as_bytes());
    }

    fn flush(&mut self) {
        _ = self.0.flush();
    }

    fn lines(&mut self, lines: &[String]) {
        if !lines.is_empty() {
            self.line(&lines.join("\n"));
        }
    }
}
