//! Whether a stack has fallen behind the stacks and environments that it reads.

use purlin_core::json::Secrets;
use purlin_core::{Result, StackRef};
use purlin_environments::{Catalog, Reference};
use purlin_state::{Part, Stack, State, Update, UsedRevision, UsedStack, part_of};
use serde::Serialize;

use crate::upstream::{digest, from_references};
use crate::workspace::Workspace;

/// How far back in the history the last update or destroy is looked for.
const RECENT: usize = 20;

pub struct StackStatus {
    /// The last update, of any kind.
    pub last: Option<Update>,
    pub resource_count: usize,
    pub is_destroyed: bool,
    /// Why it is stale, if it is.
    pub reasons: Vec<Reason>,
}

#[derive(Serialize)]
pub struct Reason {
    /// `stack`, `environment` or `update`.
    pub kind: &'static str,
    /// The stack or environment.
    pub name: Option<String>,
    pub message: String,
}

impl StackStatus {
    pub fn of(workspace: &Workspace, stack: &Stack) -> Result<Self> {
        let (state, uses, history) = (stack.load()?, stack.uses()?, stack.history(0, RECENT)?);
        let deployment = history.iter().find(|update| matches!(update.kind.as_str(), "update" | "destroy"));
        let is_destroyed =
            state.snapshot.records.is_empty() && deployment.is_some_and(|update| update.kind == "destroy");
        let unfinished = match deployment {
            _ if is_destroyed => None,
            None if history.len() < RECENT => Some("it has had no whole update"),
            _ if !state.snapshot.pending.is_empty() => Some("it has pending operations"),
            Some(update) if update.kind == "update" && update.result != "succeeded" => {
                Some("its last update failed")
            }
            _ => None,
        };
        let reason = |message: &str| Reason { kind: "update", name: None, message: message.into() };
        let mut reasons = Vec::from_iter(unfinished.map(reason));
        if !is_destroyed {
            let mut upstream = uses.upstream;
            if upstream.is_empty() {
                upstream = from_references(&state.snapshot, &stack.name.project);
            }
            for used in upstream.iter().filter(|used| used.stack != stack.name.to_string()) {
                reasons.extend(stack_change(workspace, &state, used)?);
            }
            let catalog = workspace.catalog()?;
            reasons.extend(uses.revisions.iter().filter_map(|used| environment_change(&catalog, used)));
        }
        let resource_count = state.snapshot.records.len();
        Ok(Self { last: history.into_iter().next(), resource_count, is_destroyed, reasons })
    }
}

/// `own` is the state of the stack that read it. What cannot be compared counts as changed.
fn stack_change(workspace: &Workspace, own: &State, used: &UsedStack) -> Result<Option<Reason>> {
    let name = StackRef::parse(&used.stack, None)?;
    let (what, label) =
        (if used.part == Part::Outputs { "outputs" } else { "shared resources" }, name.label());
    let reason = |message| Ok(Some(Reason { kind: "stack", name: Some(used.stack.clone()), message }));
    let Some(stack) = workspace.backend()?.find(&name)? else {
        return reason(format!("{label} no longer exists"));
    };
    let mut state = stack.load()?;
    let changed = || reason(format!("the {what} of {label} changed"));
    let Some(seen) = &used.digest else {
        return reason(format!("no whole update is known to have taken the {what} of {label}"));
    };
    if *seen != digest(&part_of(&state.snapshot, used.part), Secrets::Masked) {
        return changed();
    }
    let Some(sealed) = &used.secret_digest else { return Ok(None) };
    let open = |state: &State| workspace.keyring.open_state_quietly(state);
    let seen = open(own).and_then(|cipher| cipher.decrypt(sealed).ok());
    match seen.zip(open(&state).and_then(|cipher| state.unseal(cipher.as_ref()).ok())) {
        None => reason(format!("the secrets of {label} cannot be compared with the keys at hand")),
        Some((seen, ())) if seen != digest(&part_of(&state.snapshot, used.part), Secrets::Shown) => changed(),
        Some(_) => Ok(None),
    }
}

fn environment_change(catalog: &Catalog, used: &UsedRevision) -> Option<Reason> {
    let message = match Reference::parse(&used.id).and_then(|reference| catalog.get(&reference)) {
        Ok(now) if now.serial == used.serial => return None,
        Ok(now) => {
            format!("the environment {} changed, from revision {} to {}", used.id, used.revision, now.number)
        }
        Err(error) => error.to_string(),
    };
    Some(Reason { kind: "environment", name: Some(used.id.clone()), message })
}
