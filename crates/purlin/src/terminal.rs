//! Printing and asking. Data goes to standard output, and everything else to standard error.

use std::io::{ErrorKind, IsTerminal, Write};

use purlin_core::{Diagnostic, Error, ErrorClass, Event, Events, Result, Severity};
use purlin_report::Sink;
use purlin_report::text::{self, Palette};
use serde::Serialize;

use crate::arguments::{Color, Global};
use crate::environment::Environment;

#[derive(Clone, Copy)]
pub struct Terminal {
    /// Whether there is a person to ask, and a screen to draw on.
    pub interactive: bool,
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
        let allowed = !global.is_some_and(|global| global.non_interactive) && !is_dumb;
        Self {
            interactive: allowed && stdout && std::io::stdin().is_terminal(),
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
        if self.is_aside { Box::new(std::io::stderr()) } else { Box::new(std::io::stdout()) }
    }

    /// The few bytes are leaked, so that a terminal stays `Copy`.
    pub fn labelled(self, label: &str) -> Self {
        Self { prefix: format!("[{label}] ").leak(), ..self }
    }

    /// A reader that has gone away, as `head` does, is no failure. A full disk is.
    pub fn write(self, bytes: &[u8]) -> Result<()> {
        let mut sink = self.sink();
        match sink.write_all(bytes).and_then(|()| sink.flush()) {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                Err(Error::from(error).context("cannot write the output"))
            }
            _ => Ok(()),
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

    /// The end of the input is an empty answer.
    pub fn ask(self, question: &str) -> Result<String> {
        _ = write!(std::io::stderr(), "{} ", self.error_palette.paint(text::Tone::Heading, question));
        let mut answer = String::new();
        std::io::stdin().read_line(&mut answer)?;
        Ok(answer.trim_end_matches(['\r', '\n']).to_owned())
    }

    pub fn ask_secretly(self, question: &str) -> Result<String> {
        _ = write!(std::io::stderr(), "{} ", self.error_palette.paint(text::Tone::Heading, question));
        Ok(console::Term::stdout().read_secure_line()?)
    }

    pub fn confirm(self, question: &str) -> Result<()> {
        if is_yes(&self.ask(&format!("{question} [yes/no]"))?) { Ok(()) } else { Err(declined()) }
    }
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
