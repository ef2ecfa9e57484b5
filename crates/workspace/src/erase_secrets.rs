//! Encrypts values that have become secret, wherever the past still has them in clear.
//!
//! States go first, then history entries, then revisions, so that a run that is killed leaves the next one its clues.

use std::collections::BTreeSet;
use std::path::Path;

use purlin_core::exposure::Exposure;
use purlin_core::secret_texts::SecretTexts;
use purlin_core::{Error, Result, count_of, err};
use purlin_environments::{Depth, Name, Revisions};
use purlin_state::Stack;
use purlin_state::exposure::{note_settings, secret_texts};

use crate::exposure::{environments_of, note_file};
use crate::keyring::PastKeys;
use crate::stack_environment::StackEnvironment;
use crate::workspace::Workspace;

const OUT_OF_REACH: &str = "Out of purlin's reach are a bucket's earlier versions, backups of the backend, git, \
    saved plans, exports and logs. If others could read those, change the secret itself.";

pub fn from_stack(workspace: &Workspace, stack: &Stack, config_file: Option<&Path>) -> Result<()> {
    let mut eraser = Eraser::new(workspace);
    let mut environments = environments_of(&stack.readable_history(usize::MAX)?);
    environments.extend(workspace.environments()?.published_by(&stack.name)?);
    for name in environments {
        eraser.add_environment(name)?;
    }
    let secrets = eraser.erase_from_stack(stack, config_file)?;
    eraser.finish(&secrets)
}

pub fn from_environment(workspace: &Workspace, name: &Name) -> Result<()> {
    let catalog = workspace.environments()?.catalog;
    if catalog.last_serial(name)? == 0 {
        catalog.latest(name)?;
    }
    let mut eraser = Eraser::new(workspace);
    eraser.add_environment(name.clone())?;
    for stack in workspace.backend()?.list(None)? {
        if environments_of(&stack.readable_history(usize::MAX)?).contains(name)
            && let Err(error) = eraser.erase_from_stack(&stack, None)
        {
            eraser.failures.push(error.context(stack.name.label()));
        }
    }
    eraser.finish(&[])
}

struct Eraser<'a> {
    workspace: &'a Workspace,
    environments: Vec<(Name, Revisions)>,
    /// What is or was secret in those.
    inherited: Vec<String>,
    files: usize,
    failures: Vec<Error>,
}

impl<'a> Eraser<'a> {
    fn new(workspace: &'a Workspace) -> Self {
        Self { workspace, environments: Vec::new(), inherited: Vec::new(), files: 0, failures: Vec::new() }
    }

    fn add_environment(&mut self, name: Name) -> Result<()> {
        let environments = self.workspace.environments()?;
        let revisions = environments.revisions(&name)?;
        self.inherited.extend(revisions.exposure.texts.iter().cloned());
        match environments.secrets_of(&revisions) {
            Ok(secrets) => self.inherited.extend(secrets),
            Err(error) => self.failures.push(error),
        }
        self.environments.push((name, revisions));
        Ok(())
    }

    /// Returns the stack's own secret config values, past and present.
    fn erase_from_stack(&mut self, stack: &Stack, config_file: Option<&Path>) -> Result<Vec<String>> {
        let workspace = self.workspace;
        let mut writer = workspace.lock(stack)?;
        let (keys, mut exposure, mut secrets) =
            (PastKeys::new(workspace, stack), Exposure::default(), BTreeSet::new());
        if let Some(project) = workspace.project_of(&stack.name)? {
            let file = workspace.stack_file(&stack.name, config_file)?;
            let ciphertexts = note_file(&mut exposure, workspace, &file);
            let decrypt = |ciphertext: &String| workspace.keyring.open_file(&file)?.decrypt(ciphertext);
            match ciphertexts.iter().map(decrypt).collect::<Result<Vec<_>>>() {
                Ok(found) => secrets.extend(found),
                Err(error) => self.failures.push(error),
            }
            // What comes from a source such as Vault is in no file.
            match StackEnvironment::of_file(workspace, project, &file, Depth::Opened) {
                Ok(environment) => secrets.extend(environment.secrets),
                Err(error) => self.failures.push(error),
            }
        }
        let mut tried = BTreeSet::new();
        for update in stack.readable_history(usize::MAX)? {
            for ciphertext in note_settings(&mut exposure, &update.config) {
                // An earlier key may be gone, and with it the knowledge of what that secret was.
                if tried.insert(ciphertext.clone()) {
                    secrets.extend(keys.decrypt_config_value(update.version, &ciphertext).ok());
                }
            }
        }
        let secrets = Vec::from_iter(secrets.into_iter().chain(exposure.texts.iter().cloned()));
        let texts = secret_texts(&stack.name, &exposure, &[secrets.as_slice(), &self.inherited].concat());
        let erased = writer.erase(&workspace.backend()?, &exposure, &texts, &|state| keys.of_state(state))?;
        self.files += erased.files;
        self.failures.extend(erased.failures);
        for name in erased.in_names {
            let warning = err!("a secret stays in the name or id of `{name}`, until that is replaced");
            workspace.ui.warn(warning);
        }
        Ok(secrets)
    }

    fn finish(mut self, of_stack: &[String]) -> Result<()> {
        let ui = self.workspace.ui.as_ref();
        if !self.failures.is_empty() {
            let hint = "mend or delete what is named above, or give the key that it was written under, and run this again";
            let summary = err!("secrets are encrypted in {}, but not in all", count_of(self.files, "file"));
            self.failures.push(summary.hint(hint));
            return Error::gather(self.failures);
        }
        for (name, revisions) in &self.environments {
            let public = revisions.exposure.public.iter().cloned();
            let texts = SecretTexts::new(public, self.inherited.iter().chain(of_stack));
            let (count, remaining) = self.workspace.environments()?.erase(revisions, &texts)?;
            self.files += count;
            if !remaining.is_empty() {
                let numbers = Vec::from_iter(remaining.iter().map(u64::to_string)).join(", ");
                let hint = "it is in a value that is still plain, in a comment, or beside a reference";
                ui.warn(err!("a secret stays in clear in these revisions of {name}: {numbers}").hint(hint));
            }
        }
        ui.note(match self.files {
            0 => "No stored file had a secret setting to encrypt.".to_owned(),
            count => format!("Secrets that were in clear are now encrypted in {}.", count_of(count, "file")),
        });
        ui.note(OUT_OF_REACH);
        Ok(())
    }
}
