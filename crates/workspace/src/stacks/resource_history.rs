//! One resource through a stack's history.

use std::collections::BTreeSet;

use purlin_core::{Diagnostic, Error, Result, Snapshot, Urn, err, suggest};
use purlin_planner::comparison::{self, ResourceChange, Verdict};
use purlin_planner::differences;
use purlin_state::{Stack, Update};

use super::versions::{self, not_compared};
use crate::exposure::Masking;
use crate::keyring::PastKeys;
use crate::workspace::Workspace;

pub struct ResourceHistory<'a> {
    pub workspace: &'a Workspace,
    pub stack: &'a Stack,
    pub keys: &'a PastKeys<'a>,
    pub reveals: bool,
}

impl ResourceHistory<'_> {
    /// The updates that changed it, newest first. It is followed through renames, and a name may stand for several.
    pub fn follow(
        &self,
        name: &str,
        skip: usize,
        limit: usize,
    ) -> Result<Vec<(Update, Vec<ResourceChange>)>> {
        let (updates, mut obstacle) = (self.stack.history(0, usize::MAX)?, None);
        let (mut found, mut former, mut known) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
        let masking = Masking::of_states(self.workspace, self.stack)?;
        let mut later = self.read(updates.len(), &masking, &mut obstacle)?.unwrap_or_default();
        let mut is_whole = true;
        for update in updates {
            let Some(earlier) = self.read(update.version - 1, &masking, &mut obstacle)? else {
                let message = format!("the states before version {} are no longer kept", update.version);
                self.workspace.ui.say(&Diagnostic::warning(message));
                is_whole = false;
                break;
            };
            known.extend(later.records.iter().map(|record| record.urn.name().to_owned()));
            let mut changes = comparison::compare(&earlier, &later).resources;
            let is_it = |urn: &Urn| urn.name() == name || urn.as_str() == name || former.contains(urn);
            changes.retain(|change| {
                change.verdict != Verdict::Undecided
                    && change.old.iter().chain([&change.record]).any(|record| is_it(&record.urn))
            });
            former.extend(changes.iter().filter_map(|change| Some(change.old.as_ref()?.urn.clone())));
            for added in changes.iter_mut().filter(|change| change.verdict == Verdict::Added) {
                added.inputs = differences::between(&Default::default(), &added.record.inputs);
            }
            found.extend((!changes.is_empty()).then_some((update, changes)));
            if found.len() >= skip.saturating_add(limit) {
                break;
            }
            later = earlier;
        }
        if found.is_empty() && is_whole {
            return Err(err!("no update of this stack has had a resource `{name}`")
                .maybe_hint(suggest::did_you_mean(name, known.iter().map(String::as_str))));
        }
        if let Some(obstacle) = &obstacle {
            self.workspace.ui.say(&not_compared(obstacle));
        }
        Ok(found.into_iter().skip(skip).collect())
    }

    fn read(
        &self,
        version: usize,
        masking: &Masking,
        obstacle: &mut Option<Error>,
    ) -> Result<Option<Snapshot>> {
        if version == 0 {
            return Ok(Some(Snapshot::default()));
        }
        let Some(state) = self.stack.kept_version(version)? else { return Ok(None) };
        let mut state = versions::under_present_name(self.stack, state)?;
        match self.keys.unseal(&mut state) {
            Err(error) if self.reveals => return Err(error),
            unsealed => *obstacle = obstacle.take().or(unsealed.err()),
        }
        masking.mark(&mut state.snapshot);
        if self.reveals {
            versions::reveal(&mut state.snapshot);
        }
        Ok(Some(state.snapshot))
    }
}
