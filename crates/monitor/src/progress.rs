//! What a program has done so far, which tells whether it ran to its end.

use std::sync::atomic::{AtomicBool, Ordering};

use purlin_core::{Diagnostic, Severity, Urn};
use tokio_util::sync::CancellationToken;

#[derive(Default)]
struct Flag(AtomicBool);

impl Flag {
    fn set_if(&self, condition: bool) {
        self.0.fetch_or(condition, Ordering::SeqCst);
    }

    fn is_set(&self) -> bool {
        self.0.load(Ordering::SeqCst)
    }
}

#[derive(Default)]
pub struct Progress {
    cut_off: Flag,
    logged_error: Flag,
    stack_outputs: Flag,
    has_hooks: Flag,
    will_signal: Flag,
    signalled: Flag,
    /// The program has declared something, so the costly part of its start is over.
    pub has_loaded: CancellationToken,
    /// The program is done, and is kept waiting because the deletes may need its hooks.
    pub awaits_release: CancellationToken,
    pub released: CancellationToken,
}

impl Progress {
    /// Notes that the engine has stopped serving the program, whose failure then needs no explanation.
    pub fn cut_off(&self) {
        self.cut_off.set_if(true);
    }

    pub fn is_cut_off(&self) -> bool {
        self.cut_off.is_set()
    }

    pub fn has_logged_error(&self) -> bool {
        self.logged_error.is_set()
    }

    pub fn has_stack_outputs(&self) -> bool {
        self.stack_outputs.is_set()
    }

    /// The best proof of a whole run that the program's SDK can give.
    pub fn has_finished(&self) -> bool {
        self.signalled.is_set() || (self.has_stack_outputs() && !self.will_signal.is_set())
    }

    /// An SDK that knows of hooks also says when it is done.
    pub(crate) fn expect_signal(&self) {
        self.will_signal.set_if(true);
    }

    pub(crate) fn note_outputs(&self, urn: &Urn) {
        self.stack_outputs.set_if(urn.is_root());
    }

    pub(crate) fn note_hook(&self) {
        self.has_hooks.set_if(true);
    }

    /// A program without hooks is let go at once, so that its exit status too is known before any delete.
    pub(crate) async fn signal(&self) {
        self.signalled.set_if(true);
        if self.has_hooks.is_set() {
            self.awaits_release.cancel();
            self.released.cancelled().await;
        }
    }

    /// Returns whether to show it: the errors of a program that the engine has stopped are only noise.
    pub(crate) fn note_log(&self, diagnostic: &Diagnostic) -> bool {
        let is_error = diagnostic.severity == Severity::Error;
        self.logged_error.set_if(is_error);
        !(is_error && self.is_cut_off())
    }
}
