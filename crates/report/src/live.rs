//! On a terminal: the running steps and the overall progress, and at the end a tree.

use std::collections::BTreeMap;

use console::Term;
use indicatif::{HumanBytes, ProgressBar, ProgressDrawTarget, ProgressStyle};
use purlin_core::{Event, Severity, count_of};

use crate::labels::{self, Stage};
use crate::tally::Tally;
use crate::text::{self, Tone, one_line};
use crate::{Conclusion, Display, Format, Interlude, Printer, Renderer, diagnostics, summary, tree};

const BAR_WIDTH: usize = 24;
const MAX_RUNNING: usize = 16;

pub struct Live<'a> {
    display: &'a Display,
    out: Printer,
    /// Used only as a region that can be redrawn without harm to the scrollback.
    region: ProgressBar,
    /// What programs and plugins printed since the last frame.
    printed: Vec<String>,
    /// By what is being downloaded: the bytes so far, and in all.
    downloads: BTreeMap<String, (u64, Option<u64>)>,
}

impl<'a> Live<'a> {
    pub fn new(display: &'a Display, out: Printer) -> Self {
        let style =
            ProgressStyle::with_template("{msg}").unwrap_or_else(|_| ProgressStyle::default_spinner());
        let is_hidden = display.format == Format::Tree;
        let target = if is_hidden { ProgressDrawTarget::hidden() } else { ProgressDrawTarget::stdout() };
        let region = ProgressBar::with_draw_target(None, target).with_style(style);
        Self { display, out, region, printed: Vec::new(), downloads: BTreeMap::new() }
    }

    fn progress(&self, tally: &Tally) -> String {
        let (done, running, failed) = (tally.ended.len(), tally.running.len(), tally.failed_count());
        // A program reveals its resources as it goes, so the total is only ever the best guess.
        let total = self.display.expected_steps.max(done + running + tally.calls_ahead_of_steps().len());
        let (palette, bar) = (self.display.palette, self.bar(done as u64, total as u64));
        let mut steps = count_of(total, "step");
        if failed > 0 {
            steps += &palette.paint(Tone::Alarm, &format!(", {failed} failed"));
        }
        format!(" {bar}  {done} of {steps}  {}", text::duration(tally.began.elapsed()))
    }

    fn bar(&self, done: u64, total: u64) -> String {
        let filled = (BAR_WIDTH as u64 * done.min(total)).checked_div(total).unwrap_or(0) as usize;
        let palette = self.display.palette;
        palette.paint(Tone::Added, &"━".repeat(filled))
            + &palette.paint(Tone::Faint, &"─".repeat(BAR_WIDTH - filled))
    }

    fn flush_printed(&mut self) {
        let (printed, out) = (std::mem::take(&mut self.printed), &mut self.out);
        if !printed.is_empty() {
            self.region.suspend(|| {
                out.lines(&printed);
                out.flush();
            });
        }
    }
}

impl Renderer for Live<'_> {
    fn printer(&mut self) -> &mut Printer {
        &mut self.out
    }

    fn begin(&mut self) {
        self.out.lines(&summary::opening(self.display));
    }

    fn event(&mut self, event: &Event, _: &Tally) {
        match event {
            Event::Diagnostic(diagnostic) if diagnostic.severity < Severity::Warning => {
                self.printed.push(diagnostics::render(diagnostic, self.display.palette));
            }
            Event::Download { label, progress: Some(bytes) } => {
                _ = self.downloads.insert(label.clone(), *bytes)
            }
            Event::Download { label, progress: None } => _ = self.downloads.remove(label),
            _ => {}
        }
    }

    fn frame(&mut self, tally: &Tally) {
        self.flush_printed();
        let (height, width) = Term::stdout().size();
        let room = usize::from(height).saturating_sub(4).min(MAX_RUNNING);
        let palette = self.display.palette;
        // A long name or type must not push the status and the time off the screen.
        let fit = |text: &str| {
            console::truncate_str(text, usize::from(width).saturating_sub(30).max(16) / 2, "…").into_owned()
        };
        let describe = |running: &crate::tally::Running| {
            let ((status, tone), step) = (labels::status(&running.step, Stage::Running), &running.step);
            vec![
                palette.paint(tone, &format!(" {}", labels::symbol(step.op).0)),
                fit(&self.display.name_of(step)),
                palette.paint(Tone::Faint, &fit(&labels::short_type(step))),
                palette.paint(tone, &status),
                text::duration(running.since.elapsed()),
                one_line(&running.status),
            ]
        };
        let calls = tally.calls_ahead_of_steps();
        let waits = calls.iter().map(|call| {
            let status = palette.paint(Tone::Faint, &format!("waiting for {}", call.method));
            vec![
                String::new(),
                fit(&one_line(&call.about)),
                String::new(),
                status,
                labels::age_of(call),
                String::new(),
            ]
        });
        let rows = tally.running.values().map(describe).chain(waits);
        let mut lines = text::table(&Vec::from_iter(rows.take(room)));
        lines.extend(
            text::and_more(tally.running.len() + calls.len(), room).map(|more| format!("     {more}")),
        );
        lines.extend(self.downloads.iter().map(|(label, (done, total))| {
            format!(" {}  {} of {}", self.bar(*done, total.unwrap_or(0)), HumanBytes(*done), one_line(label))
        }));
        lines.push(self.progress(tally));
        let columns = usize::from(width).saturating_sub(1);
        let fitted = Vec::from_iter(lines.iter().map(|line| console::truncate_str(line, columns, "…")));
        self.region.set_message(fitted.join("\n"));
    }

    fn give_way(&mut self, interlude: Interlude) {
        self.flush_printed();
        self.region.suspend(interlude);
    }

    /// Warnings and errors come after the tree, where they cannot scroll away.
    fn end(&mut self, tally: &Tally, conclusion: &Conclusion) {
        self.flush_printed();
        self.region.finish_and_clear();
        self.out.lines(&tree::of_steps(tally, self.display));
        for diagnostic in tally.warnings_and_errors() {
            self.out.line(&format!("\n{}", diagnostics::render(diagnostic, self.display.palette)));
        }
        self.out.lines(&summary::closing(tally, conclusion, self.display));
    }
}
