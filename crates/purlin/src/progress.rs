//! Shows a download: as a bar on a terminal, and as one line elsewhere.

use std::cell::OnceCell;
use std::io::IsTerminal;

use indicatif::{ProgressBar, ProgressStyle};
use purlin_workspace::Ui;

/// Shows nothing until progress is reported. The bar clears itself when it is dropped.
pub fn show(ui: &dyn Ui, label: String) -> impl Fn(u64, Option<u64>) {
    let start = move |total: Option<u64>| {
        if !ui.is_interactive() || !std::io::stderr().is_terminal() {
            ui.note(format!("Downloading {label}"));
            return ProgressBar::hidden();
        }
        let amount = if total.is_some() { "{wide_bar} {bytes}/{total_bytes}" } else { "{bytes}" };
        let style = ProgressStyle::with_template(&format!("Downloading {{msg}} {amount}"));
        ProgressBar::no_length()
            .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
            .with_message(label.clone())
    };
    let bar = OnceCell::new();
    move |done, total| {
        bar.get_or_init(|| start(total)).update(|state| {
            state.set_len(total.unwrap_or(done));
            state.set_pos(done);
        });
    }
}
