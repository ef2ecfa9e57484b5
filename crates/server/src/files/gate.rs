//! Who may read, write and delete each file.

use std::collections::BTreeMap;

use bytes::Bytes;
use purlin_core::StackRef;
use purlin_environments::Revision;
use purlin_policy::Registry;
use purlin_state::{Compression, Stack, State};
use purlin_store::Condition;

use super::place::{Part, Place};
use super::{MAX_FILE, stale};
use crate::access::{Object, Principal, Role};
use crate::app::{App, blocking};
use crate::keys::WrappedKey;
use crate::refusal::{Refusal, Result};
use crate::stacks::rules;

/// The key and the content of the file that says which layout the backend has.
pub const META: (&str, &[u8]) = (".pulumi/meta.yaml", b"version: 1\n");
const MAX_PROBE: usize = 64;
const MAX_UNPACKED: u64 = 4 * MAX_FILE as u64;
const GIVEN: &str = "what was sent";

pub fn check_read(principal: &Principal, place: &Place) -> Result<()> {
    match place.object() {
        Some(object) => principal.require(Role::Read, object),
        // Whoever previews a stack must be able to run its packs.
        None => principal.require_somewhere(Role::Read),
    }
}

pub async fn check_write(
    app: &App,
    principal: &Principal,
    place: &Place,
    content: &Bytes,
    condition: &Condition,
) -> Result<()> {
    check_role(app, principal, place).await?;
    if let (Place::Revision(environment, serial), Condition::Unchanged(_)) = (place, condition) {
        return check_erasure(app, principal, environment, *serial, content).await;
    }
    if is_permanent(place) && !matches!(condition, Condition::Absent) {
        return Err(permanent());
    }
    match place {
        Place::Meta if content != META.1 => Err(permanent()),
        Place::Probe if content.len() > MAX_PROBE => Err(Refusal::invalid("that is too large for a probe")),
        Place::Stack(stack, Part::Checkpoint) => {
            let plain = unpacked(content).await?;
            let state = blocking(move || State::parse(&plain).map_err(Refusal::of_input)).await?;
            claim_key(app, principal, stack, WrappedKey::of_state(&state)).await
        }
        Place::Stack(_, Part::HistoryEntry | Part::Copy) => unpacked(content).await.map(drop),
        Place::Stack(stack, Part::Tags) => {
            let tags = Stack::parse_tags(content, GIVEN).map_err(Refusal::of_input)?;
            check_tags(app, principal, stack, tags).await
        }
        Place::Revision(environment, serial) => {
            let name = environment.environment();
            let revision = Revision::parse(&name, *serial, content, GIVEN).map_err(Refusal::of_input)?;
            let last = app.with_catalog(move |catalog| catalog.last_serial(&name));
            check_is_next(*serial, last.await?)?;
            if ![0, *serial].contains(&revision.number) {
                let message = format!("the next revision's number is {serial}, so use a newer purlin");
                return Err(Refusal::invalid(message));
            }
            claim_key(app, principal, environment, WrappedKey::of_stored(revision.key.as_ref())).await
        }
        Place::Governance(number) => check_governance(app, principal, *number, content).await,
        _ => Ok(()),
    }
}

/// Pins rely on a revision, and a ciphertext may hold any value. So only an administrator may encrypt one afterwards.
async fn check_erasure(
    app: &App,
    principal: &Principal,
    environment: &Object,
    serial: u64,
    content: &[u8],
) -> Result<()> {
    let name = environment.environment();
    let erased = Revision::parse(&name, serial, content, GIVEN).map_err(|_| permanent())?;
    let stored = app.with_catalog(move |catalog| catalog.at_serial(&name, serial));
    if !erased.only_conceals(&stored.await?) {
        return Err(permanent());
    }
    principal.require(Role::Administer, environment)?;
    claim_key(app, principal, environment, WrappedKey::of_stored(erased.key.as_ref())).await
}

pub async fn check_delete(app: &App, principal: &Principal, place: &Place) -> Result<()> {
    check_role(app, principal, place).await?;
    match place {
        _ if is_permanent(place) => Err(permanent()),
        Place::Stack(stack, Part::Tags) => check_tags(app, principal, stack, BTreeMap::new()).await,
        _ => Ok(()),
    }
}

async fn check_role(app: &App, principal: &Principal, place: &Place) -> Result<()> {
    match place {
        Place::Stack(stack, _) => rules::check_may_write(&app.db, principal, stack).await,
        Place::Revision(environment, _) | Place::Tag(environment, _) => {
            principal.require(Role::Deploy, environment)
        }
        Place::Pack => principal.require_everywhere(Role::ManagePolicy),
        Place::Governance(_) => principal.require_somewhere(Role::ManagePolicy),
        // Any reader may write these, so that a client is refused at its real write, where the message says more.
        Place::Meta | Place::Probe => principal.require_somewhere(Role::Read),
    }
}

fn is_permanent(place: &Place) -> bool {
    matches!(place, Place::Meta | Place::Revision(..) | Place::Pack | Place::Governance(_))
}

fn permanent() -> Refusal {
    Refusal::forbidden("that file is created once, and never changed")
}

/// A gap would hide the files that come after it.
fn check_is_next(number: u64, last: u64) -> Result<()> {
    match number.checked_sub(last) {
        Some(1) => Ok(()),
        Some(0) | None => Err(stale()),
        Some(_) => Err(Refusal::invalid(format!("the next number is {}", last + 1))),
    }
}

async fn unpacked(content: &Bytes) -> Result<Vec<u8>> {
    let content = content.clone();
    blocking(move || Compression::unpack_at_most(content.into(), MAX_UNPACKED).map_err(Refusal::of_input))
        .await
}

async fn claim_key(app: &App, principal: &Principal, object: &Object, key: Option<WrappedKey>) -> Result<()> {
    let Some(key) = key else { return Ok(()) };
    key.give_to(&app.db, principal, object).await
}

/// Dropping a tag must not be a way out of a policy group.
async fn check_tags(
    app: &App,
    principal: &Principal,
    stack: &Object,
    tags: BTreeMap<String, String>,
) -> Result<()> {
    let name = stack.stack();
    let left = app.with_backend(move |backend| {
        let Some(before) = backend.find(&name)?.map(|stack| stack.tags()).transpose()? else {
            return Ok(None);
        };
        let mut groups = Registry(backend.store().clone()).governance()?.groups.into_iter();
        let left = groups.find(|(_, group)| group.has(&name, &before) && !group.has(&name, &tags));
        Ok(left.map(|(name, _)| name))
    });
    match left.await? {
        Some(group) if !principal.may(Role::ManagePolicy, stack) => {
            let lack = principal.lacks(Role::ManagePolicy, &stack.to_string()).message;
            let message =
                format!("these tags would take the stack out of the policy group {group}, and {lack}");
            Err(Refusal::forbidden(message))
        }
        _ => Ok(()),
    }
}

/// An exemption is for one stack, and takes the role there. Anything else takes it everywhere.
async fn check_governance(app: &App, principal: &Principal, number: u64, content: &[u8]) -> Result<()> {
    let after = Registry::parse_governance(content, GIVEN).map_err(Refusal::of_input)?;
    let (last, before) = app.with_backend(|backend| Registry(backend.store().clone()).latest()).await?;
    check_is_next(number, last)?;
    if (&before.signers, &before.groups) != (&after.signers, &after.groups) {
        return principal.require_everywhere(Role::ManagePolicy);
    }
    let (old, new) = (&before.exemptions, &after.exemptions);
    let removed = old.iter().filter(|exemption| !new.contains(exemption));
    let added = new.iter().filter(|exemption| !old.contains(exemption));
    for exemption in removed.chain(added) {
        principal.require(Role::ManagePolicy, &(&StackRef::parse(&exemption.stack, None)?).into())?;
    }
    Ok(())
}
