//! Off a terminal: one line for each event, as it happens.

use purlin_core::step::{Op, Step};
use purlin_core::{Diagnostic, Event};

use crate::labels::{self, Stage};
use crate::tally::Tally;
use crate::text::{self, one_line};
use crate::{Conclusion, Display, Printer, Renderer, diagnostics, diff, summary};

pub struct Plain<'a> {
    pub display: &'a Display,
    pub out: Printer,
}

impl Plain<'_> {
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
                self.out.line(&self.headline(step, Stage::Running));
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
                self.out.lines(&lines);
            }
            Event::Diagnostic(diagnostic) => self.out.line(&diagnostics::render(diagnostic, display.palette)),
            Event::Status { urn, text } => {
                self.out.line(&diagnostics::render(&Diagnostic::info(text).about(urn), display.palette))
            }
            _ => {}
        }
    }

    fn end(&mut self, tally: &Tally, conclusion: &Conclusion) {
        self.out.lines(&summary::closing(tally, conclusion, self.display));
    }
}
