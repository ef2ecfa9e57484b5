//! Printing and asking. Data goes to standard output, and everything else to standard error.

use std::io::{IsTerminal, Write};
use std::sync::{Arc, LazyLock};

use purlin_core::redact::Redactor;
use purlin_core::{Context, Diagnostic, Error, ErrorClass, Result};
use purlin_engine::Interrupts;
use purlin_platform::prompt::{self, Echo};
use purlin_report::Sink;
use purlin_report::text::{self, Palette};
use purlin_workspace::ui::Stream;
use purlin_workspace::{Ui, Variables};
use tokio_util::sync::CancellationToken;

use crate::arguments::{Color, Global};
use crate::output::{self, Output};
use crate::{child, interrupts, progress};

/// A question has been called off. That ends the whole command, and not only the part that asked.
pub static CALLED_OFF: LazyLock<CancellationToken> = LazyLock::new(CancellationToken::new);

#[derive(Clone)]
pub struct Terminal {
    interactive: bool,
    is_attended: bool,
    palette: Palette,
    error_palette: Palette,
    /// Starts each line of what is said.
    prefix: String,
    /// What is printed goes to standard error too.
    is_aside: bool,
}

impl Terminal {
    pub fn new(global: Option<&Global>, variables: &Variables) -> Self {
        let is_dumb = variables.text("TERM") == Some("dumb");
        let palette = |is_terminal: bool| Palette {
            colored: match global.map_or(Color::Auto, |global| global.color) {
                Color::Auto => is_terminal && !is_dumb && variables.text("NO_COLOR").is_none(),
                chosen => chosen == Color::Always,
            },
        };
        let (stdout, stderr) = (std::io::stdout().is_terminal(), std::io::stderr().is_terminal());
        let allowed = !global.is_some_and(|global| global.non_interactive);
        Self {
            interactive: allowed && !is_dumb && stdout && std::io::stdin().is_terminal(),
            is_attended: allowed && stderr,
            palette: palette(stdout),
            error_palette: palette(stderr),
            prefix: String::new(),
            is_aside: false,
        }
    }

    /// An interrupt, or the end of the input, is a cancellation.
    fn ask_with(&self, question: &str, echo: Echo) -> Result<String> {
        let question = self.error_palette.paint(text::Tone::Heading, question) + " ";
        let answer = prompt::ask(&question, echo).context("cannot read the answer")?;
        answer.ok_or_else(|| {
            CALLED_OFF.cancel();
            cancelled()
        })
    }
}

impl Ui for Terminal {
    fn is_interactive(&self) -> bool {
        self.interactive
    }

    fn is_attended(&self) -> bool {
        self.is_attended
    }

    fn palette(&self) -> Palette {
        self.palette
    }

    fn say(&self, diagnostic: &Diagnostic) {
        let text = purlin_report::render_diagnostic(diagnostic, self.error_palette);
        let lines = String::from_iter(text.split('\n').map(|line| format!("{}{line}\n", self.prefix)));
        _ = std::io::stderr().write_all(lines.as_bytes());
    }

    fn write(&self, bytes: &[u8]) -> Result<()> {
        if self.is_aside {
            Output::new("the messages", std::io::stderr()).write_now(bytes)
        } else {
            output::stdout().write_now(bytes)
        }
    }

    fn sink(&self, stream: Stream) -> Sink {
        match stream {
            Stream::Output if !self.is_aside => Box::new(output::stdout()),
            Stream::Output | Stream::Messages => Box::new(std::io::stderr()),
            Stream::EventLog(file) => Box::new(Output::new("the event log", file)),
        }
    }

    fn ask(&self, question: &str) -> Result<String> {
        self.ask_with(question, Echo::Shown)
    }

    fn ask_secretly(&self, question: &str) -> Result<String> {
        self.ask_with(question, Echo::Hidden)
    }

    /// A terminal would show what is typed, so it is not read.
    fn piped_line(&self) -> Result<Option<String>> {
        if std::io::stdin().is_terminal() {
            return Ok(None);
        }
        Ok(std::io::stdin().lines().next().transpose()?)
    }

    fn show_download(&self, label: &str) -> Box<dyn Fn(u64, Option<u64>) + '_> {
        Box::new(progress::show(self, label.to_owned()))
    }

    fn run_command(&self, command: std::process::Command, redactor: Option<Redactor>) -> Result<u8> {
        child::run(command, redactor)
    }

    fn listen_for_interrupts(&self) -> Result<Interrupts> {
        interrupts::listen()
    }

    fn labelled(&self, label: &str) -> Arc<dyn Ui> {
        Arc::new(Self { prefix: format!("[{label}] "), ..self.clone() })
    }

    fn aside(&self) -> Arc<dyn Ui> {
        Arc::new(Self { interactive: false, palette: self.error_palette, is_aside: true, ..self.clone() })
    }
}

/// The cancellation may have come back as another kind of failure, or may have been passed over as a missing key.
pub fn unless_called_off(result: Result<()>) -> Result<()> {
    if CALLED_OFF.is_cancelled() {
        return Err(result.err().unwrap_or_else(cancelled).class(ErrorClass::Cancelled));
    }
    result
}

fn cancelled() -> Error {
    Error::new("cancelled").class(ErrorClass::Cancelled)
}
