//! The user, as the library sees them.

use std::process::Command;
use std::sync::Arc;

use purlin_core::redact::Redactor;
use purlin_core::{Diagnostic, Error, ErrorClass, Event, Events, Result, Severity};
use purlin_engine::Interrupts;
use purlin_report::Sink;
use purlin_report::text::{self, Palette};
use serde::Serialize;

/// Whoever reads the output, answers the questions and may interrupt.
pub trait Ui: Send + Sync + 'static {
    /// Whether there is a person to ask, and a screen to draw on.
    fn is_interactive(&self) -> bool;

    /// Whether a person sees the messages, even if the output goes elsewhere.
    fn is_attended(&self) -> bool {
        self.is_interactive()
    }

    /// The colours of the output.
    fn palette(&self) -> Palette {
        Palette::default()
    }

    /// Shows a message, apart from the output.
    fn say(&self, diagnostic: &Diagnostic);

    /// Adds to the output.
    fn write(&self, bytes: &[u8]) -> Result<()>;

    /// Opens a stream for a deployment's report. The deployment goes on if a write to it fails.
    fn sink(&self, stream: Stream) -> Sink;

    fn ask(&self, question: &str) -> Result<String>;

    /// Does not show the answer as it is typed.
    fn ask_secretly(&self, question: &str) -> Result<String>;

    /// The next line that a script has piped in, if there is one.
    fn piped_line(&self) -> Result<Option<String>> {
        Ok(None)
    }

    /// Returns what to call with the bytes done and the total. Dropping it ends the download's display.
    fn show_download(&self, _label: &str) -> Box<dyn Fn(u64, Option<u64>) + '_> {
        Box::new(|_, _| {})
    }

    /// Runs a command of the user's, masks the redactor's secrets in its output, and returns its exit code.
    fn run_command(&self, command: Command, redactor: Option<Redactor>) -> Result<u8>;

    /// Called inside a runtime, when work begins that must wind down in order.
    fn listen_for_interrupts(&self) -> Result<Interrupts> {
        Ok(Interrupts::default())
    }

    /// The same user, with each message marked as being about this stack.
    fn labelled(&self, label: &str) -> Arc<dyn Ui>;

    /// The same user, with the output among the messages, so that the real output is free for a document.
    fn aside(&self) -> Arc<dyn Ui>;
}

pub enum Stream {
    Output,
    Messages,
    EventLog(fs_err::File),
}

impl dyn Ui {
    pub fn print(&self, line: &str) -> Result<()> {
        self.write(format!("{line}\n").as_bytes())
    }

    pub fn print_json(&self, value: &impl Serialize) -> Result<()> {
        self.print(&serde_json::to_string_pretty(value).map_err(|error| Error::new(error.to_string()))?)
    }

    pub fn print_table(&self, heading: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> Result<()> {
        let heading = heading.iter().map(|cell| self.palette().paint(text::Tone::Heading, cell)).collect();
        let rows = rows.into_iter().map(|row| row.iter().map(|cell| text::one_line(cell)).collect());
        self.print(&text::table(&[heading].into_iter().chain(rows).collect::<Vec<_>>()).join("\n"))
    }

    /// For a failure that stops nothing.
    pub fn warn(&self, error: Error) {
        for diagnostic in error.diagnostics {
            self.say(&Diagnostic { severity: Severity::Warning, ..diagnostic });
        }
    }

    pub fn note(&self, message: impl Into<String>) {
        self.say(&Diagnostic::info(message));
    }

    pub fn confirm(&self, question: &str) -> Result<()> {
        if is_yes(&self.ask(&format!("{question} [yes/no]"))?) { Ok(()) } else { Err(declined()) }
    }

    /// Shows a numbered menu, and returns the place of the option whose number or text is typed.
    pub fn choose(&self, question: &str, options: &[String]) -> Result<usize> {
        let rows =
            (1..).zip(options).map(|(number, option)| vec![format!("  {number}"), text::one_line(option)]);
        self.note(text::table(&Vec::from_iter(rows)).join("\n"));
        loop {
            let answer = self.ask(&format!("{question} [1-{}]", options.len()))?;
            let numbered = answer.trim().parse::<usize>().ok().and_then(|number| number.checked_sub(1));
            match numbered
                .filter(|place| *place < options.len())
                .or(options.iter().position(|own| own == answer.trim()))
            {
                Some(place) => return Ok(place),
                None if answer.trim().is_empty() => return Err(declined()),
                None => {}
            }
        }
    }

    /// Shows the messages of tools that run outside a deployment.
    pub fn events(self: &Arc<Self>) -> Events {
        let ui = self.clone();
        Events::new(move |event| match event {
            Event::Diagnostic(said) if said.severity != Severity::Debug => ui.say(&said),
            _ => {}
        })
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
