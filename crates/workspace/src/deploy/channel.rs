//! Where a pass reports to, if not straight to standard output.

use std::io::Write;
use std::sync::{Arc, Mutex};

use purlin_core::lock;
use purlin_report::{Format, Sink};

use crate::ui::{Stream, Ui};

/// What has been written and not yet passed on.
type Held = Arc<Mutex<Vec<u8>>>;

#[derive(Clone)]
pub struct Channel {
    ui: Arc<dyn Ui>,
    pub label: String,
    pub format: Format,
    /// Whole lines go out at once. Otherwise everything waits for [`Self::take`].
    is_live: bool,
    held: Held,
}

impl Channel {
    pub fn held(ui: Arc<dyn Ui>, label: String, format: Format) -> Self {
        Self { ui, label, format, is_live: false, held: Held::default() }
    }

    /// Each line names the stack, since other stacks print too.
    pub fn live(ui: Arc<dyn Ui>, label: String, format: Format) -> Self {
        Self { is_live: true, ..Self::held(ui, label, format) }
    }

    pub fn sink(&self) -> Sink {
        Box::new(self.clone())
    }

    pub fn take(&self) -> Vec<u8> {
        std::mem::take(&mut lock(&self.held))
    }

    fn labelled(&self, line: &str) -> String {
        match line.strip_prefix('{').filter(|_| self.format == Format::EventStream) {
            Some(fields) => format!("{{\"stack\":{},{fields}\n", serde_json::json!(self.label)),
            None => format!("[{}] {line}\n", self.label),
        }
    }
}

impl Write for Channel {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        let mut held = lock(&self.held);
        held.extend(bytes);
        if self.is_live
            && let Some(end) = held.iter().rposition(|byte| *byte == b'\n')
        {
            let whole = Vec::from_iter(held.drain(..=end));
            let text = String::from_utf8_lossy(&whole);
            let lines = text.lines().filter(|line| !line.is_empty()).map(|line| self.labelled(line));
            self.ui.sink(Stream::Output).write_all(String::from_iter(lines).as_bytes())?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        self.ui.sink(Stream::Output).flush()
    }
}
