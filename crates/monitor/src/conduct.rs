//! What a program has done so far, by which its end is judged.

use std::sync::atomic::{AtomicBool, Ordering};

use purlin_core::{Diagnostic, Severity, Urn};
use tokio_util::sync::CancellationToken;

#[derive(Default)]
struct Flag(AtomicBool);

impl Flag {
    fn raise_if(&self, condition: bool) {
        self.0.fetch_or(condition, Ordering::SeqCst);
    }

    fn is_raised(&self) -> bool {
        self.0.load(Ordering::SeqCst)
    }
}

#[derive(Default)]
pub struct Conduct {
    cut_off: Flag,
    logged_error: Flag,
    stack_outputs: Flag,
    has_hooks: Flag,
    will_signal: Flag,
    signalled: Flag,
    /// The program is done, and is kept waiting because the deletes may need its hooks.
    pub lingers: CancellationToken,
    pub released: CancellationToken,
}

impl Conduct {
    /// Notes that the engine has stopped serving the program, whose failure then needs no explanation.
    pub fn cut_off(&self) {
        self.cut_off.raise_if(true);
    }

    pub fn is_cut_off(&self) -> bool {
        self.cut_off.is_raised()
    }

    pub fn has_logged_error(&self) -> bool {
        self.logged_error.is_raised()
    }

    pub fn has_stack_outputs(&self) -> bool {
        self.stack_outputs.is_raised()
    }

    /// The best proof of a whole run that the program's SDK can give.
    pub fn has_finished(&self) -> bool {
        self.signalled.is_raised() || (self.has_stack_outputs() && !self.will_signal.is_raised())
    }

    /// An SDK that knows of hooks also says when it is done.
    pub(crate) fn expect_signal(&self) {
        self.will_signal.raise_if(true);
    }

    pub(crate) fn note_outputs(&self, urn: &Urn) {
        self.stack_outputs.raise_if(urn.is_root());
    }

    pub(crate) fn note_hook(&self) {
        self.has_hooks.raise_if(true);
    }

    /// A program without hooks is let go at once, so that its exit status too is known before any delete.
    pub(crate) async fn signal(&self) {
        self.signalled.raise_if(true);
        if self.has_hooks.is_raised() {
            self.lingers.cancel();
            self.released.cancelled().await;
        }
    }

    pub(crate) fn admit(&self, diagnostic: &Diagnostic) -> bool {
        let is_error = diagnostic.severity == Severity::Error;
        self.logged_error.raise_if(is_error);
        !(is_error && self.is_cut_off())
    }
}
