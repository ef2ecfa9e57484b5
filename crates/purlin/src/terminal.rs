//! Printing and asking. Data goes to standard output, and everything else to standard error.

use std::io::{IsTerminal, Write};
use std::sync::LazyLock;

use purlin_core::{Diagnostic, Error, ErrorClass, Event, Events, Result, Severity};
use purlin_platform::prompt::{self, Echo};
use purlin_report::Sink;
use purlin_report::text::{self, Palette};
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use crate::arguments::{Color, Global};
use crate::environment::Environment;
use crate::output::{self, Output};

/// A question has been called off. That ends the whole command, and not only the part that asked.
pub static CALLED_OFF: LazyLock<CancellationToken> = LazyLock::new(CancellationToken::new);

#[derive(Clone, Copy)]
pub struct Terminal {
    /// Whether there is a person to ask, and a screen to draw on.
    pub interactive: bool,
    /// Whether a person sees what is said, even if the data goes elsewhere.
    pub is_attended: bool,
    pub palette: Palette,
    error_palette: Palette,
    /// Starts each line of what is said.
    prefix: &'static str,
    /// What is printed goes to standard error too.
    is_aside: bool,
}

impl Terminal {
    pub fn new(global: Option<&Global>, environment: &Environment) -> Self {
        let is_dumb = environment.text("TERM") == Some("dumb");
        let palette = |is_terminal: bool| Palette {
            colored: match global.map_or(Color::Auto, |global| global.color) {
                Color::Auto => is_terminal && !is_dumb && environment.text("NO_COLOR").is_none(),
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
            prefix: "",
            is_aside: false,
        }
    }

    /// Leaves standard output to a document.
    pub fn aside(self) -> Self {
        Self { interactive: false, palette: self.error_palette, is_aside: true, ..self }
    }

    pub fn sink(self) -> Sink {
        if self.is_aside { Box::new(std::io::stderr()) } else { Box::new(output::stdout()) }
    }

    /// The few bytes are leaked, so that a terminal stays `Copy`.
    pub fn labelled(self, label: &str) -> Self {
        Self { prefix: format!("[{label}] ").leak(), ..self }
    }

    pub fn write(self, bytes: &[u8]) -> Result<()> {
        if self.is_aside {
            Output::new("the messages", std::io::stderr()).write_now(bytes)
        } else {
            output::stdout().write_now(bytes)
        }
    }

    pub fn print(self, line: &str) -> Result<()> {
        self.write(format!("{line}\n").as_bytes())
    }

    pub fn print_json(self, value: &impl Serialize) -> Result<()> {
        self.print(&serde_json::to_string_pretty(value).map_err(|error| Error::new(error.to_string()))?)
    }

    pub fn print_table(self, heading: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> Result<()> {
        let heading = heading.iter().map(|cell| self.palette.paint(text::Tone::Heading, cell)).collect();
        let rows = rows.into_iter().map(|row| row.iter().map(|cell| text::one_line(cell)).collect());
        self.print(&text::table(&[heading].into_iter().chain(rows).collect::<Vec<_>>()).join("\n"))
    }

    pub fn say(self, diagnostic: &Diagnostic) {
        let text = purlin_report::render_diagnostic(diagnostic, self.error_palette);
        let lines = String::from_iter(text.split('\n').map(|line| format!("{}{line}\n", self.prefix)));
        _ = std::io::stderr().write_all(lines.as_bytes());
    }

    /// For tools that run outside a deployment.
    pub fn events(self) -> Events {
        Events::new(move |event| match event {
            Event::Diagnostic(said) if said.severity != Severity::Debug => self.say(&said),
            _ => {}
        })
    }

    /// For a failure that stops nothing.
    pub fn warn(self, error: Error) {
        error
            .diagnostics
            .into_iter()
            .for_each(|own| self.say(&Diagnostic { severity: Severity::Warning, ..own }));
    }

    pub fn note(self, message: impl Into<String>) {
        self.say(&Diagnostic::info(message));
    }

    /// An interrupt, or the end of the input, is a cancellation.
    pub fn ask(self, question: &str) -> Result<String> {
        self.ask_with(question, Echo::Shown)
    }

    pub fn ask_secretly(self, question: &str) -> Result<String> {
        self.ask_with(question, Echo::Hidden)
    }

    fn ask_with(self, question: &str, echo: Echo) -> Result<String> {
        let question = self.error_palette.paint(text::Tone::Heading, question) + " ";
        let answer = prompt::ask(&question, echo)
            .map_err(|error| Error::from(error).context("cannot read the answer"))?;
        answer.ok_or_else(|| {
            CALLED_OFF.cancel();
            cancelled()
        })
    }

    pub fn confirm(self, question: &str) -> Result<()> {
        if is_yes(&self.ask(&format!("{question} [yes/no]"))?) { Ok(()) } else { Err(declined()) }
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

pub fn is_yes(answer: &str) -> bool {
    matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
}

pub fn declined() -> Error {
    Error::new("confirmation declined, so nothing was changed").class(ErrorClass::Cancelled)
}

pub fn needs_yes() -> Error {
    Error::new("--yes must be passed to proceed when running in non-interactive mode")
        .class(ErrorClass::Usage)
}
