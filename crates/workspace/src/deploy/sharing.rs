//! A stack's part in its project's shared resources, with the states of the other stacks that this takes.

use std::collections::HashSet;
use std::sync::Arc;

use purlin_config::shared::Shared;
use purlin_core::{Context, Diagnostic, Result, Snapshot, StackRef, Urn, suggest};
use purlin_planner::sharing::{Peer, Selection, Sharing, is_managed};
use purlin_state::{Part, Stack, part_of};

use super::{Action, Request};
use crate::keyring::Keyring;
use crate::upstream::Upstream;
use crate::workspace::Workspace;

pub struct SharingRole {
    stack: StackRef,
    settings: Option<Shared>,
    selection: Selection,
    /// The shared stack, which may be this one.
    owner: Option<String>,
    /// Others may use what it has, even if the `Purlin.yaml` at hand does not say so.
    may_own_shared: bool,
}

impl SharingRole {
    pub fn new(
        workspace: &Workspace,
        stack: &Stack,
        base: &Snapshot,
        settings: Option<Shared>,
        request: &Request<'_>,
    ) -> Result<Self> {
        let mut owner = settings.as_ref().map(|shared| shared.stack.clone());
        // Away from the project's folder, or on an older branch, a run must still spare what the shared stack has taken over.
        let may_delete = matches!(request.action, Action::Update | Action::Destroy { .. });
        if owner.is_none() && may_delete && !request.job.is_mocked() {
            let mut lenders = workspace.backend()?.all_uses(Some(&stack.name.project))?.into_iter();
            owner =
                lenders.find(|(other, uses)| uses.lends && *other != stack.name).map(|(other, _)| other.name);
        }
        let may_own_shared = may_delete
            && (owner.as_ref() == Some(&stack.name.name)
                || base.records.iter().any(|record| record.shared && is_managed(record))
                || stack.uses()?.lends);
        let selection = match &settings {
            Some(shared) => {
                Selection::new(&shared.resources).map_err(|error| error.at(shared.site.clone()))?
            }
            None => Selection::default(),
        };
        Ok(Self { stack: stack.name.clone(), settings, selection, owner, may_own_shared })
    }

    pub fn is_on(&self) -> bool {
        self.settings.is_some()
    }

    pub fn is_owner(&self) -> bool {
        self.owner.as_ref() == Some(&self.stack.name)
    }

    pub fn may_own_shared(&self) -> bool {
        self.may_own_shared
    }

    pub fn uses_shared(&self) -> bool {
        self.is_on() && !self.is_owner()
    }

    /// Read afresh for each pass, since a confirmation can take any time.
    pub fn survey(
        &self,
        workspace: &Workspace,
        upstream: &Upstream,
        base: &Snapshot,
        action: &Action,
    ) -> Result<Sharing> {
        let is_update = action.is_update() && self.is_on();
        let mut sharing =
            Sharing { selection: self.selection.clone(), is_owner: self.is_owner(), ..Sharing::default() };
        if self.owner.is_none() && !self.may_own_shared {
            return Ok(sharing);
        }
        let ours = Peer::new(String::new(), base.clone(), HashSet::new());
        let has_something_to_hand_over = |other: &Snapshot| {
            let members = self.selection.members(other);
            let mut managed = other.records.iter().filter(|record| is_managed(record));
            managed.any(|record| members.contains(&record.urn) && ours.managed(&record.urn).is_none())
        };
        let backend = workspace.backend()?;
        let stacks = backend.list(Some(&self.stack.project))?;
        if self.may_own_shared || stacks.iter().all(|other| self.owner.as_ref() != Some(&other.name.name)) {
            backend.check_all_visible(&self.stack.project)?;
        }
        for other in stacks.iter().filter(|other| other.name != self.stack) {
            let is_owner = self.owner.as_ref() == Some(&other.name.name);
            if !is_owner && !self.may_own_shared {
                continue;
            }
            let needs_secrets = |state: &Snapshot| {
                is_update && (is_owner || self.is_owner() && has_something_to_hand_over(state))
            };
            let found =
                read(&workspace.keyring, upstream, other, needs_secrets, is_update && self.is_owner());
            let (name, part) = (&other.name.name, Part::SharedResources);
            let (snapshot, predicted) =
                found.with_context(|| format!("cannot read the stack {name}, for the shared resources"))?;
            if is_owner {
                upstream.readings.note(&other.name, part, || part_of(&snapshot, part));
            }
            let peer = Arc::new(Peer::new(name.clone(), snapshot, predicted));
            if is_owner { sharing.owner = Some(peer) } else { sharing.peers.push(peer) }
        }
        if let Some(name) = self.owner.clone().filter(|_| self.uses_shared() && sharing.owner.is_none()) {
            sharing.owner = Some(Arc::new(Peer::new(name, Snapshot::default(), HashSet::new())));
        }
        Ok(sharing)
    }

    /// Warns of shared names that match no resource: with a typo, every stack would get a resource of its own.
    pub fn idle_entries(&self, declared: &[Urn]) -> Vec<Diagnostic> {
        let Some(settings) = self.settings.as_ref().filter(|settings| !settings.is_inherited) else {
            return Vec::new();
        };
        let is_idle = |entry: &&String| {
            Selection::new(std::slice::from_ref(entry))
                .is_ok_and(|selection| !declared.iter().any(|urn| selection.names(urn)))
        };
        let warn = |entry: &String| {
            let message = format!("`{entry}` is listed as shared, but the program has no such resource");
            let hint = suggest::did_you_mean(entry, declared.iter().map(Urn::name));
            Diagnostic { hint, ..Diagnostic::warning(message).at(settings.site.clone()) }
        };
        settings.resources.iter().filter(is_idle).map(warn).collect()
    }
}

/// The stack's state, or what its preview has planned. Also returns the resources that are only planned.
fn read(
    keyring: &Keyring,
    upstream: &Upstream,
    stack: &Stack,
    needs_secrets: impl Fn(&Snapshot) -> bool,
    may_need_secrets: bool,
) -> Result<(Snapshot, HashSet<Urn>)> {
    if let Some(previewed) = upstream.preview_of(&stack.name) {
        return Ok((previewed.after.clone(), previewed.predicted.clone()));
    }
    let mut state = stack.load()?;
    if needs_secrets(&state.snapshot) {
        keyring.unseal(&stack.name, &mut state)?;
    } else if may_need_secrets {
        // Only the program knows the aliases under which this stack may have a shared resource.
        keyring.unseal_quietly(&mut state)?;
    }
    Ok((state.snapshot, HashSet::new()))
}
