//! Signs that a stack which the backend lacks has been made before.
//!
//! Its state is then probably somewhere else: behind a login that is gone, in a folder that is not mounted, or under the
//! project's old name. A new stack in its place would create every resource a second time.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use purlin_config::project::EXTENSIONS;
use purlin_config::{Project, StackFile, StoredKey};
use purlin_core::{Error, ErrorClass, Result, StackRef};

use crate::keyring;
use crate::workspace::Workspace;

/// Why a missing stack would be created. `stack init` and `new` ask for a new one, and need no check.
#[derive(Clone, Copy)]
pub enum CreationCause<'a> {
    /// A deployment needs it, with this `--config-file`.
    Deployment(Option<&'a Path>),
    CreateFlag,
}

struct Sign {
    /// The name of the stack that was made.
    stack: String,
    /// Follows "but".
    reason: String,
    /// The project's earlier name, if the sign gives it.
    renamed_from: Option<String>,
}

impl Workspace {
    /// For a stack that the backend lacks, before it is created.
    pub fn check_is_new(&self, name: &StackRef, cause: CreationCause<'_>) -> Result<()> {
        let backend = self.backend()?;
        if let Some(place) = backend.history_of(name)? {
            let reason = format!("its history is still in {place}");
            return Err(self.refusal(name, &Sign { stack: name.name.clone(), reason, renamed_from: None })?);
        }
        let Some(project) = self.project_of(name)? else { return Ok(()) };
        let has_stacks = !backend.list(Some(&name.project))?.is_empty();
        let (config_file, any_stack_counts) = match cause {
            // This is the project's backend, and a new stack's config is often a copy of another's.
            CreationCause::CreateFlag if has_stacks || backend.has_backups_of(name)? => return Ok(()),
            CreationCause::CreateFlag => (None, false),
            CreationCause::Deployment(config_file) => (config_file, !has_stacks),
        };
        let mut files = vec![(name.name.clone(), self.stack_file_as_found(name, config_file)?)];
        if any_stack_counts {
            files.extend(config_files(project)?);
        }
        let spent = self.keys_of_destroyed_predecessors(project)?;
        files.retain(|(stack, file)| {
            file.has_secrets() || file.key().is_none_or(|key| !spent.contains(&(stack.clone(), key)))
        });
        let mut signs = self.signs_in_selections(project)?;
        signs.retain(|sign| any_stack_counts || sign.stack == name.name);
        signs.extend(files.into_iter().filter_map(|(stack, file)| sign_in_config(stack, &file)));
        let Some(sign) = signs.iter().min_by_key(|sign| sign.renamed_from.is_none()) else { return Ok(()) };
        Err(self.refusal(name, sign)?)
    }

    /// The usual advice for a missing stack is to create it, which is wrong for one that was made before.
    pub fn explain_missing(&self, name: &StackRef, error: Error, cause: CreationCause<'_>) -> Error {
        if error.class != ErrorClass::NoSuchStack {
            return error;
        }
        match self.check_is_new(name, cause) {
            Err(refusal) if refusal.class == ErrorClass::NoSuchStack => refusal,
            _ => error,
        }
    }

    fn signs_in_selections(&self, project: &Project) -> Result<Vec<Sign>> {
        let mut signs = Vec::new();
        for (selected_as, stack) in self.selections_in(project)? {
            let (reason, renamed_from) = if selected_as == project.name {
                (format!("the stack '{}' is selected in this folder", stack.name), None)
            } else if stack.project != project.name && self.may_have_resources(&stack)? {
                let (name, old) = (&stack.name, stack.project);
                (format!("this folder had the stack '{name}' when its project was called {old}"), Some(old))
            } else {
                continue;
            };
            signs.push(Sign { stack: stack.name, reason, renamed_from });
        }
        Ok(signs)
    }

    /// The empty stacks that this folder had under another project's name, each by its name and with its key.
    fn keys_of_destroyed_predecessors(&self, project: &Project) -> Result<Vec<(String, StoredKey)>> {
        let mut keys = Vec::new();
        for (selected_as, name) in self.selections_in(project)? {
            if selected_as != project.name
                && name.project != project.name
                && let Some(stack) = self.backend()?.find(&name)?
                && !self.may_have_resources(&name)?
                && let Some(key) = keyring::key_of(&stack.load()?)
            {
                keys.push((name.name, key));
            }
        }
        Ok(keys)
    }

    /// A folder can be used for a new project once the old one has been destroyed.
    fn may_have_resources(&self, name: &StackRef) -> Result<bool> {
        let backend = self.backend()?;
        let Some(stack) = backend.find(name)? else { return Ok(!backend.has_backups_of(name)?) };
        let snapshot = stack.load()?.snapshot;
        Ok(!snapshot.records.is_empty() || !snapshot.pending.is_empty())
    }

    fn refusal(&self, name: &StackRef, sign: &Sign) -> Result<Error> {
        let (stack, project) = (&name.name, &name.project);
        let old_name = sign.renamed_from.as_deref().unwrap_or("OLD");
        let moved = StackRef::new(project, &sign.stack).unwrap_or_else(|_| name.clone());
        let message = format!(
            "no stack named '{stack}' found in the project {project}, but {}\npurlin looked in {}",
            sign.reason,
            self.describe_backend()?
        );
        let steps = [
            "a new stack would create every resource again. To go on:".to_owned(),
            "    if the state is elsewhere, mount its folder, or run `purlin login URL`".to_owned(),
            format!(
                "    if the project was renamed, restore `name: {old_name}`; `purlin stack rename {moved}` then renames it"
            ),
            format!("    if you do mean a new stack, run `purlin stack init {stack}`"),
        ];
        Ok(Error::new(message).hint(steps.join("\n")).class(ErrorClass::NoSuchStack))
    }
}

fn sign_in_config(stack: String, file: &StackFile) -> Option<Sign> {
    let content = if file.key().is_some() {
        "a stack's key"
    } else if file.has_secrets() {
        "a stack's secrets"
    } else {
        file.secrets_provider()?;
        "a stack's secrets provider"
    };
    Some(Sign { stack, reason: format!("{} has {content}", file.path.display()), renamed_from: None })
}

/// Each with the name of its stack.
fn config_files(project: &Project) -> Result<Vec<(String, StackFile)>> {
    let mut files = Vec::new();
    for path in files_in(&project.stack_file_path("any").with_file_name(""))? {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if let Some((stack, extension)) = name.strip_prefix("Pulumi.").and_then(|rest| rest.rsplit_once('.'))
            && EXTENSIONS.contains(&extension)
        {
            files.push((stack.to_owned(), StackFile::load(&path, &project.name)?));
        }
    }
    Ok(files)
}

/// Sorted. A folder that does not exist has none.
pub fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = match fs_err::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}
