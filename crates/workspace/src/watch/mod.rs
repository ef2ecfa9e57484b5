//! Previews or deploys a stack each time that its files are saved.

mod files;

use std::cell::{Cell, RefCell};
use std::path::PathBuf;
use std::sync::Arc;

use purlin_core::{Events, Result};
use purlin_engine::Interrupts;
use purlin_planner::plan_constraint::Planned;
use purlin_proto::standby::Standby;
use purlin_report::since;
use purlin_report::text::one_line;
use purlin_state::Stack;
use tokio::runtime::Runtime;

use self::files::Files;
use crate::deploy::{self, Request};
use crate::saved_plans::concealed;
use crate::{Ui, Workspace, runtime};

/// What one deployment gets from the watch, and leaves for the next.
pub(crate) struct Round<'a> {
    pub runtime: &'a Runtime,
    pub interrupts: Interrupts,
    /// Started while the watch waited.
    pub ready: Cell<Arc<Standby>>,
    pub next: Arc<Standby>,
    /// The last preview that was whole.
    last: &'a RefCell<Option<Vec<Planned>>>,
}

impl Round<'_> {
    pub fn compare(&self, planned: Vec<Planned>, events: &Events, ui: &dyn Ui) {
        let now = Vec::from_iter(planned.into_iter().map(|step| concealed(step, events)));
        if let Some(last) = self.last.take() {
            // A failure to write is reported when the command ends.
            _ = ui.print(&format!("{}\n", since::describe(&last, &now, events, ui.palette())));
        }
        self.last.replace(Some(now));
    }
}

/// Goes on until it is interrupted. Without `paths`, it watches the project's folder.
pub fn run<'a>(
    workspace: &Workspace,
    stack: &Stack,
    paths: &[PathBuf],
    request: impl Fn(&Workspace) -> Result<Request<'a>>,
) -> Result<()> {
    let (runtime, ui, root) = (runtime::new()?, &workspace.ui, workspace.require_project()?.root());
    let interrupts = runtime.block_on(async { ui.listen_for_interrupts() })?;
    let roots = paths.iter().map(|path| root.join(path)).chain(paths.is_empty().then(|| root.to_owned()));
    let mut files = Files::watch(roots.collect(), ui.clone())?;
    let (last, mut ready) = (RefCell::default(), Arc::default());
    let result = loop {
        let next = Arc::new(Standby::deferred());
        let (stop, abandon) = (interrupts.stop.child_token(), interrupts.abandon.child_token());
        let own = Interrupts { stop, abandon };
        let round = Round { runtime: &runtime, interrupts: own, ready: Cell::new(ready), next, last: &last };
        // The project's files are read again.
        let workspace = workspace.for_project_in(&workspace.folder);
        let deployed =
            request(&workspace).and_then(|request| deploy::run_round(&workspace, stack, request, &round));
        if interrupts.stop.is_cancelled() {
            break deployed;
        }
        deployed.err().into_iter().flat_map(|error| error.diagnostics).for_each(|error| ui.say(&error));
        ready = round.next;
        let waiting = async {
            ui.print("Watching for changes. Ctrl-C ends it.")?;
            ready.start_deferred();
            files.next_change().await
        };
        match runtime.block_on(interrupts.stop.run_until_cancelled(waiting)) {
            Some(Ok(path)) => {
                let name = path.strip_prefix(root).unwrap_or(&path).to_string_lossy();
                ui.print(&format!("\n{} has changed.", one_line(&name)))?;
            }
            ended => break ended.map_or(Ok(()), |failed| failed.map(drop)),
        }
    };
    runtime.shutdown_background();
    result
}
