//! One stack, read from its files.

use purlin_config::cipher::AesCipher;
use purlin_core::exposure::Exposure;
use purlin_core::{ErrorClass, err};
use purlin_planner::comparison::{self, Comparison};
use purlin_state::{State, exposure};

use super::UpdateSummary;
use crate::access::{Object, Principal};
use crate::app::App;
use crate::http::{Page, Paging};
use crate::keys::WrappedKey;
use crate::refusal::{Refusal, Result};

/// Loads the state with its secrets sealed.
pub async fn state(app: &App, stack: &Object) -> Result<State> {
    let name = stack.stack();
    app.with_backend(move |backend| backend.at(name).load()).await
}

/// Loads the state with its secrets in clear, and logs that they were read.
pub async fn revealed(app: &App, principal: &Principal, stack: &Object, what: &str) -> Result<State> {
    let mut state = state(app, stack).await?;
    if state.has_secrets() {
        let key = WrappedKey::of_state(&state).ok_or_else(not_held)?;
        state.unseal(&AesCipher::new(&key.unwrap(app, principal, what).await?)?)?;
    }
    Ok(state)
}

pub fn not_held() -> Refusal {
    Refusal::conflict("these secrets are under a key that the server does not hold")
        .hint("read them with the command line, or run `change-secrets-provider purlin://server`")
}

/// The secrets stay marked, and so are masked wherever they are drawn. False if some stay sealed.
pub async fn unseal_to_compare(app: &App, stack: &Object, state: &mut State) -> Result<bool> {
    if let Some(key) = WrappedKey::of_state(state)
        && state.has_secrets()
        && let Some(cipher) = key.cipher_within(app, stack).await?
    {
        _ = state.unseal(&cipher);
    }
    Ok(!state.has_sealed_secrets())
}

/// Newest first. The cursor is a version.
pub async fn updates(app: &App, stack: &Object, paging: &Paging) -> Result<Page<UpdateSummary>> {
    let (name, before, limit) = (stack.stack(), paging.number()?, paging.limit()?);
    let updates = app.with_backend(move |backend| {
        let stack = backend.get(&name)?;
        let latest = stack.history(0, 1)?.first().map_or(0, |update| update.version);
        let before = before.map_or(latest + 1, |version| usize::try_from(version).unwrap_or(0));
        stack.history((latest + 1).saturating_sub(before), limit + 1)
    });
    let updates = Vec::from_iter(updates.await?.into_iter().map(UpdateSummary::from));
    paging.page(updates, |update| update.version.to_string())
}

/// An update, and how the state that it left differs from the one before.
pub async fn update(app: &App, stack: &Object, version: usize) -> Result<(UpdateSummary, Comparison)> {
    let name = stack.stack();
    let read = app.with_backend(move |backend| {
        let stack = backend.get(&name)?;
        let latest = stack.history(0, 1)?.first().map_or(0, |update| update.version);
        let missing = || err!("{} has no version {version}", name.label()).class(ErrorClass::NoSuchStack);
        let update =
            stack.history(latest.checked_sub(version).ok_or_else(missing)?, 1)?.pop().ok_or_else(missing)?;
        let pruned =
            |version| err!("the state of version {version} has been pruned").class(ErrorClass::NoSuchStack);
        let kept = |version| stack.kept_version(version)?.ok_or_else(|| pruned(version));
        let mut before = if version > 1 { kept(version - 1)? } else { State::default() };
        let (mut after, mut exposed) = (kept(version)?, Exposure::default());
        for update in stack.readable_history(latest - version + 2)? {
            exposure::note_settings(&mut exposed, &update.config);
        }
        let texts = exposure::secret_texts(&name, &exposed, &[]);
        texts.mark_snapshot(&mut before.snapshot);
        texts.mark_snapshot(&mut after.snapshot);
        Ok((update, before, after))
    });
    let (update, mut before, mut after) = read.await?;
    for state in [&mut before, &mut after] {
        unseal_to_compare(app, stack, state).await?;
        hide_credentials(state);
    }
    Ok((update.into(), comparison::compare(&before.snapshot, &after.snapshot)))
}

/// Hides the providers' credentials, which a provider need not have marked as secret.
pub fn hide_credentials(state: &mut State) {
    for record in state.snapshot.records.iter_mut().filter(|record| record.type_token.is_provider()) {
        let record = std::sync::Arc::make_mut(record);
        for config in [&mut record.inputs, &mut record.outputs] {
            *config = purlin_planner::credentials::anonymous(config);
        }
    }
}
