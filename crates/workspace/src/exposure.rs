//! Hides a config value that has become secret wherever a stack's past is shown, and warns that the past has it.

use std::collections::{BTreeMap, BTreeSet};

use purlin_config::resolve::Resolved;
use purlin_config::{Data, StackFile};
use purlin_core::exposure::Exposure;
use purlin_core::path::Segment;
use purlin_core::secret_texts::SecretTexts;
use purlin_core::{Result, Snapshot, err};
use purlin_environments::{Name, Reference};
use purlin_state::exposure::{StoredSettings, mark_earlier, note_settings, seal_settings, secret_texts};
use purlin_state::{Stack, Update};
use serde_json::value::RawValue;

use crate::deploy::history::revisions_of;
use crate::keyring::PastKeys;
use crate::workspace::Workspace;

/// How far back `config set` looks for a value that the config file no longer had.
const RECENT_UPDATES: usize = 20;

/// What to hide in earlier versions. It is found without a key.
pub struct Masking {
    exposure: Exposure,
    texts: SecretTexts,
    present: Snapshot,
}

impl Masking {
    /// Masks only the config and messages of these updates, which must be the newest.
    pub fn of_config(workspace: &Workspace, stack: &Stack, updates: &[Update]) -> Self {
        let exposure = exposure_of(workspace, stack, updates);
        Self { texts: secret_texts(&stack.name, &exposure, &[]), exposure, present: Snapshot::default() }
    }

    /// For states too, which also hold what came from environments.
    pub fn of_states(workspace: &Workspace, stack: &Stack) -> Result<Self> {
        let updates = stack.readable_history(usize::MAX)?;
        let (exposure, mut inherited) = (exposure_of(workspace, stack, &updates), Vec::new());
        for name in environments_of(&updates) {
            // On a server, a reader of the stack need not be one of its environments.
            if let Ok(revisions) = workspace.environments()?.revisions(&name) {
                inherited.extend(revisions.exposure.texts);
            }
        }
        let texts = secret_texts(&stack.name, &exposure, &inherited);
        // Going back must work when the present state is damaged.
        let present = if texts.is_empty() { None } else { stack.load().ok() };
        Ok(Self { exposure, texts, present: present.unwrap_or_default().snapshot })
    }

    /// Returns whether it had a secret in clear.
    pub fn mark(&self, snapshot: &mut Snapshot) -> bool {
        mark_earlier(&self.texts, snapshot, &self.present)
    }

    /// The exposed config values become secrets that [`PastKeys`] opens.
    pub fn conceal(&self, update: &mut Update) -> Result<()> {
        self.texts.mask(&mut update.message);
        seal_settings(&mut update.config, &self.exposure, &self.texts, |text| Ok(PastKeys::stand_in(text)))
            .map(drop)
    }
}

/// Away from the project's folder, the history alone tells what is secret.
fn exposure_of(workspace: &Workspace, stack: &Stack, updates: &[Update]) -> Exposure {
    let mut exposure = Exposure::default();
    if let Ok(file) = workspace.stack_file_as_found(&stack.name, None) {
        note_file(&mut exposure, workspace, &file);
    }
    for update in updates {
        note_settings(&mut exposure, &update.config);
    }
    exposure
}

/// Returns the file's ciphertexts. A value that the project declares secret counts as one.
pub fn note_file(exposure: &mut Exposure, workspace: &Workspace, file: &StackFile) -> Vec<String> {
    let declarations = workspace.project().ok().flatten().into_iter().flat_map(|project| &project.config);
    for declared in declarations.filter(|declared| declared.secret) {
        exposure.note_secret(&[Segment::Key(declared.key.clone())]);
        exposure.texts.extend(declared.default.as_ref().map(|default| Data::from(default).to_text()));
    }
    note_settings(exposure, &stored(&file.settings()))
}

fn stored(settings: &BTreeMap<String, Data>) -> StoredSettings {
    let store =
        |(key, data): (&String, &Data)| Some((key.clone(), RawValue::from_string(data.to_json()).ok()?));
    settings.iter().filter_map(store).collect()
}

/// All that these updates used, also through others.
pub fn environments_of(updates: &[Update]) -> BTreeSet<Name> {
    let used = updates.iter().flat_map(revisions_of);
    used.filter_map(|used| Some(Reference::parse(&used.id).ok()?.name)).collect()
}

/// After an edit of the config file, which had the values `before`.
pub fn warn_of_edit(workspace: &Workspace, stack: &Stack, before: &BTreeMap<String, Data>, file: &StackFile) {
    let [mut now, mut earlier] = [Exposure::default(), Exposure::default()];
    let (before, after) = (stored(before), stored(&file.settings()));
    note_settings(&mut now, &after);
    note_settings(&mut earlier, &before);
    if now.secret_places().all(|place| earlier.is_secret(place)) {
        return;
    }
    let updates = stack.readable_history(RECENT_UPDATES).unwrap_or_default();
    for update in &updates {
        note_settings(&mut now, &update.config);
    }
    if updates.len() == RECENT_UPDATES {
        note_settings(&mut now, &before);
    }
    if !now.texts.is_empty() {
        warn(workspace, stack);
    }
}

/// Before a deployment: marks the secret config values that the state has in clear, and returns what finds them.
pub fn protect(
    workspace: &Workspace,
    stack: &Stack,
    settings: &BTreeMap<String, Data>,
    resolved: &Resolved,
    snapshot: &mut Snapshot,
) -> SecretTexts {
    if resolved.secrets.is_empty() {
        return SecretTexts::default();
    }
    let mut exposure = Exposure::default();
    note_settings(&mut exposure, &stored(settings));
    let plain = resolved.config.values().filter(|setting| !setting.secret);
    exposure.public.extend(plain.map(|setting| setting.text.clone()));
    let mut texts = secret_texts(&stack.name, &exposure, &resolved.secrets);
    for setting in resolved.config.values().filter(|setting| setting.secret && setting.structured) {
        texts.learn_structure(&setting.text, &resolved.secrets);
    }
    let mut is_exposed = !texts.mark_snapshot(snapshot).is_empty();
    for last in stack.readable_history(1).unwrap_or_default() {
        note_settings(&mut exposure, &last.config);
    }
    // The value that a new secret replaces may still be in the state too.
    secret_texts(&stack.name, &exposure, &[]).mark_snapshot(snapshot);
    is_exposed |= !exposure.texts.is_empty();
    if is_exposed {
        warn(workspace, stack);
    }
    texts
}

fn warn(workspace: &Workspace, stack: &Stack) {
    let name = workspace.stack_label(&stack.name);
    let error =
        err!("a setting that is secret now is still in clear in the stack's earlier states or history");
    let hint = format!(
        "run `purlin stack erase-secrets --stack {name}`, and change the value if others have seen it"
    );
    workspace.ui.warn(error.hint(hint));
}
