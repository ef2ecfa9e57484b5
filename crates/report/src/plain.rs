//! Off a terminal: one line for each event, as it happens.

use purlin_core::step::{Op, Step};
use purlin_core::{Diagnostic, Event, Severity};

use crate::labels::{self, Stage};
use crate::tally::Tally;
use crate::text::{self, one_line};
use crate::{Conclusion, Display, Printer, Renderer, diagnostics, diff, summary};

/// A log is never silent for longer, since some CI services end a job that is.
pub const HEARTBEAT_SECONDS: usize = 10;
/// An error with this many lines of other things after it is said again at the end.
const SCROLLED_AWAY: usize = 5;

pub struct Plain<'a> {
    display: &'a Display,
    out: Printer,
    silent_seconds: usize,
    lines_after_error: Option<usize>,
}

impl<'a> Plain<'a> {
    pub fn new(display: &'a Display, out: Printer) -> Self {
        Self { display, out, silent_seconds: 0, lines_after_error: None }
    }

    fn print(&mut self, text: &str) {
        self.out.line(text);
        self.silent_seconds = 0;
        self.lines_after_error = self.lines_after_error.map(|count| count + text.lines().count());
    }

    fn headline(&self, step: &Step, stage: Stage) -> String {
        let (status, tone) = labels::status(step, stage);
        let (type_name, name) = (one_line(step.record.type_token.as_str()), self.display.name_of(step));
        let (symbol, _) = labels::symbol(step.op);
        self.display.palette.paint(tone, &format!(" {symbol} {type_name} {name} {status}"))
    }
}

impl Renderer for Plain<'_> {
    fn printer(&mut self) -> &mut Printer {
        &mut self.out
    }

    fn begin(&mut self) {
        self.out.lines(&summary::opening(self.display));
    }

    fn event(&mut self, event: &Event, tally: &Tally) {
        let display = self.display;
        match event {
            Event::StepStarted { step, .. }
                if !display.preview && step.op != Op::Refresh && display.shows(step) =>
            {
                self.print(&self.headline(step, Stage::Running));
            }
            Event::StepEnded { step, succeeded, .. } if !succeeded || display.shows(step) => {
                let took = tally.ended.last().and_then(|ended| ended.took).filter(|_| !display.preview);
                let mut words = vec![self.headline(step, display.stage_after(*succeeded))];
                words.extend(took.map(|took| format!("({})", text::duration(took))));
                words.extend(diff::brief(step));
                let notes = labels::notes(step, display);
                if !notes.is_empty() {
                    words.push(format!("({})", notes.join("; ")));
                }
                let mut lines = vec![words.join(" ")];
                if display.full_diffs {
                    lines.extend(diff::of_step(step, display).iter().map(|line| format!("      {line}")));
                }
                self.print(&lines.join("\n"));
            }
            Event::Diagnostic(diagnostic) if diagnostic.severity == Severity::Error => {
                self.out.line(&diagnostics::render(diagnostic, display.palette));
                self.lines_after_error.get_or_insert(0);
            }
            Event::Diagnostic(diagnostic) => self.print(&diagnostics::render(diagnostic, display.palette)),
            Event::Waiting(calls) if self.silent_seconds + 1 >= HEARTBEAT_SECONDS => {
                self.print(&labels::heartbeat(calls))
            }
            Event::Waiting(_) => self.silent_seconds += 1,
            Event::Status { urn, text } if !text.is_empty() => {
                self.print(&diagnostics::render(&Diagnostic::info(text).about(urn), display.palette))
            }
            _ => {}
        }
    }

    fn end(&mut self, tally: &Tally, conclusion: &Conclusion) {
        if self.lines_after_error.is_some_and(|count| count >= SCROLLED_AWAY) {
            self.out.lines(&summary::errors(tally, self.display));
        }
        self.out.lines(&summary::closing(tally, conclusion, self.display));
    }
}
