//! Shows a download: as a bar on a terminal, and as one line elsewhere.

use std::cell::OnceCell;
use std::io::IsTerminal;

use indicatif::{ProgressBar, ProgressStyle};
use purlin_fetch::Progress;

use crate::terminal::Terminal;

/// Shows nothing unless `work` reports progress.
pub fn with_progress<T>(terminal: Terminal, label: &str, work: impl FnOnce(Progress) -> T) -> T {
    let start = |total: Option<u64>| {
        if !terminal.interactive || !std::io::stderr().is_terminal() {
            terminal.note(format!("Downloading {label}"));
            return ProgressBar::hidden();
        }
        let amount = if total.is_some() { "{wide_bar} {bytes}/{total_bytes}" } else { "{bytes}" };
        let style = ProgressStyle::with_template(&format!("Downloading {{msg}} {amount}"));
        ProgressBar::no_length()
            .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
            .with_message(label.to_owned())
    };
    let bar = OnceCell::new();
    let result = work(&|done, total| {
        bar.get_or_init(|| start(total)).update(|state| {
            state.set_len(total.unwrap_or(done));
            state.set_pos(done);
        });
    });
    bar.get().map(ProgressBar::finish_and_clear);
    result
}
