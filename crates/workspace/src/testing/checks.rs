//! The checks of one test, and how each has fared.

use std::sync::Arc;
use std::time::{Duration, Instant};

use purlin_core::{Error, ErrorClass, Result, count_of, err};
use purlin_engine::Interrupts;
use purlin_report::render_diagnostic;
use purlin_report::text::{Tone, many_lines, one_line};
use purlin_testing::junit::{Check, Outcome};

use crate::runtime::listen_in_background;
use crate::ui::Ui;

pub struct Checks {
    pub all: Vec<Check>,
    pub interrupts: Interrupts,
    ui: Arc<dyn Ui>,
    /// The class of the first failure.
    class: Option<ErrorClass>,
}

impl Checks {
    pub fn new(ui: Arc<dyn Ui>) -> Result<Self> {
        Ok(Self { all: Vec::new(), interrupts: listen_in_background(&*ui)?, ui, class: None })
    }

    pub fn are_stopped(&self) -> bool {
        self.class.is_some() || self.interrupts.stop.is_cancelled()
    }

    /// Skips the check after a failure or an interrupt.
    pub fn run(&mut self, name: &str, work: impl FnOnce() -> Result<()>) {
        if self.are_stopped() {
            self.all.push(Check { name: name.into(), took: Duration::ZERO, outcome: Outcome::Skipped });
        } else {
            self.run_always(name, work);
        }
    }

    pub fn run_always(&mut self, name: &str, work: impl FnOnce() -> Result<()>) {
        let began = Instant::now();
        let mut outcome = Outcome::Passed;
        if let Err(error) = work() {
            self.class.get_or_insert(error.class);
            let texts = error.diagnostics.iter().map(|said| render_diagnostic(said, Default::default()));
            let texts = Vec::from_iter(texts.map(|text| text.trim_start_matches("error: ").to_owned()));
            outcome = Outcome::Failed(texts.join("\n"));
        }
        self.all.push(Check { name: name.into(), took: began.elapsed(), outcome });
    }

    /// A command that has failed gives its exit code.
    pub fn conclude(&self) -> Result<()> {
        let (ui, mut failed) = (self.ui.as_ref(), 0);
        ui.print(&ui.palette().paint(Tone::Heading, "Checks:"))?;
        for Check { name, outcome, .. } in &self.all {
            let (tone, word, why) = match outcome {
                Outcome::Passed => (Tone::Added, "ok  ", ""),
                Outcome::Skipped => (Tone::Faint, "skip", ""),
                Outcome::Failed(why) => (Tone::Alarm, "FAIL", why.as_str()),
            };
            failed += usize::from(tone == Tone::Alarm);
            let details = String::from_iter(many_lines(why).lines().map(|line| format!("\n         {line}")));
            ui.print(&format!("    {} {}{details}", ui.palette().paint(tone, word), one_line(name)))?;
        }
        let class = match self.class {
            _ if self.interrupts.stop.is_cancelled() => {
                return Err(Error::new("test cancelled").class(ErrorClass::Cancelled));
            }
            Some(passed @ ErrorClass::Passed(_)) => passed,
            Some(_) => ErrorClass::General,
            None => return Ok(()),
        };
        Err(err!("{} failed", count_of(failed, "check")).class(class))
    }
}
