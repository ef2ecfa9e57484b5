//! A store that holds stacks.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use purlin_core::json::Secrets;
use purlin_core::{Error, ErrorClass, Result, StackRef, err, suggest};
use purlin_store::{Listing, Store, concurrently};

use crate::layout::{Keys, Layout, META, ROOT, STACKS};
use crate::{Compression, Stack, State};

#[derive(Clone)]
pub struct Backend {
    store: Store,
    layout: Layout,
    options: Arc<BackendOptions>,
}

pub struct BackendOptions {
    /// The compression of new stacks, and of those in a folder that are deployed.
    pub compression: Compression,
    /// How long the lease on a remote stack lasts when its holder stops renewing it.
    pub lease_seconds: u32,
    /// A folder on this machine for rescued journals and liveness files, whatever the store is.
    pub local_files: PathBuf,
}

impl Backend {
    /// Writes nothing: the layout is made along with the first stack.
    pub fn open(store: Store, options: BackendOptions) -> Result<Self> {
        let layout = match store.get(META)? {
            Some(meta) => Layout::named_in(&String::from_utf8_lossy(&meta)).ok_or_else(|| {
                err!("{} does not name a layout that purlin knows", store.locate(META))
                    .hint("it should say `version: 1`; if a newer tool wrote it, use a newer purlin")
            })?,
            None if stack_names(&store.list(STACKS)?).is_empty() => Layout::ByProject,
            None => Layout::Legacy,
        };
        Ok(Self { store, layout, options: Arc::new(options) })
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Where a person would find the state.
    pub fn locate(&self) -> String {
        self.store.locate(ROOT)
    }

    /// Whether the state lies in this folder of the machine, and so would be lost along with it.
    pub fn is_within(&self, folder: &Path) -> bool {
        let Store::Folder(root) = &self.store else { return false };
        resolved(&root.path(ROOT)).starts_with(resolved(folder))
    }

    pub fn has_projects(&self) -> bool {
        self.layout == Layout::ByProject
    }

    /// The stacks of one project, or of all. The legacy layout does not tell projects apart.
    pub fn list(&self, project: Option<&str>) -> Result<Vec<Stack>> {
        Ok(self.list_checkpoints(project)?.into_iter().map(|(stack, _)| stack).collect())
    }

    /// Each stack with the revision of its checkpoint, if the store tells that.
    pub(crate) fn list_checkpoints(&self, project: Option<&str>) -> Result<Vec<(Stack, Option<String>)>> {
        let folders = match (self.layout, project) {
            (Layout::Legacy, _) => vec![(project.unwrap_or("project").to_owned(), STACKS.to_owned())],
            (Layout::ByProject, Some(project)) => vec![(project.to_owned(), format!("{STACKS}/{project}"))],
            (Layout::ByProject, None) => {
                let projects = self.store.list(STACKS)?.folders.into_iter();
                projects.map(|project| (project.clone(), format!("{STACKS}/{project}"))).collect()
            }
        };
        let listings = concurrently(&folders, |(_, folder)| self.store.list(folder));
        let mut stacks = Vec::new();
        for ((project, _), listing) in folders.iter().zip(listings) {
            let listing = listing?;
            for name in stack_names(&listing).iter().filter_map(|name| StackRef::new(project, name).ok()) {
                let revision = checkpoint_revision(&listing, &name.name);
                stacks.push((self.at(name), revision));
            }
        }
        Ok(stacks)
    }

    /// The stacks that are wanted, each with a text that changes whenever its state does.
    /// A stack that has a journal gets none, since its state changes with no write to its checkpoint.
    pub fn revisions(
        &self,
        project: Option<&str>,
        is_wanted: impl Fn(&Stack) -> bool,
    ) -> Result<Vec<(Stack, Option<String>)>> {
        let mut stacks = self.list(project)?;
        stacks.retain(&is_wanted);
        if stacks.is_empty() {
            return Ok(Vec::new());
        }
        // The journals come first, so that an update which ends meanwhile shows in its checkpoint.
        let at_rest = concurrently(&stacks, |stack| {
            matches!(stack.find_journal(), Ok(None)).then(|| stack.name.clone())
        });
        let at_rest = HashSet::<_>::from_iter(at_rest.into_iter().flatten());
        let mut stacks = self.list_checkpoints(project)?;
        stacks.retain(|(stack, _)| is_wanted(stack));
        for (stack, revision) in &mut stacks {
            if !at_rest.contains(&stack.name) {
                *revision = None;
            }
        }
        Ok(stacks)
    }

    /// Fails if a server hides some of the project's stacks from the user.
    pub fn check_all_visible(&self, project: &str) -> Result<()> {
        if self.has_projects() && self.store.list(&format!("{STACKS}/{project}"))?.is_partial {
            return Err(err!("the project {project} has stacks that you may not read")
                .hint(format!("its shared resources need the role `read` on stack:{project}/*")));
        }
        Ok(())
    }

    /// The stack of this name, whether or not it exists.
    pub fn at(&self, name: StackRef) -> Stack {
        let keys = Keys::new(self.layout, &name);
        Stack { store: self.store.clone(), keys, options: self.options.clone(), name }
    }

    pub fn find(&self, name: &StackRef) -> Result<Option<Stack>> {
        Ok(self.list(Some(&name.project))?.into_iter().find(|stack| stack.name == *name))
    }

    pub fn get(&self, name: &StackRef) -> Result<Stack> {
        self.find(name)?.ok_or_else(|| {
            let others = self.list(Some(&name.project)).unwrap_or_default();
            let near = suggest::did_you_mean(&name.name, others.iter().map(|stack| stack.name.name.as_str()));
            let unless =
                self.store.server().map_or("", |_| ", unless it is there and you lack the role `read`");
            let create = format!("create it with `purlin stack init {}`{unless}", name.name);
            let error = err!("no stack named '{}' found in the project {}", name.name, name.project);
            error.hint(near.unwrap_or(create)).class(ErrorClass::NoSuchStack)
        })
    }

    /// Where the stack's history is, if it has one. Removing a stack leaves none, but losing its checkpoint does.
    pub fn history_of(&self, name: &StackRef) -> Result<Option<String>> {
        let stack = self.at(name.clone());
        Ok((!stack.history_keys()?.is_empty()).then(|| self.store.locate(&stack.keys.history())))
    }

    /// Backups outlast a stack's removal, and so show that it has been here.
    pub fn has_backups_of(&self, name: &StackRef) -> Result<bool> {
        Ok(!self.store.list(&Keys::new(self.layout, name).backups())?.files.is_empty())
    }

    pub fn check_free(&self, name: &StackRef) -> Result<()> {
        if self.find(name)?.is_some() { Err(already_exists(name)) } else { Ok(()) }
    }

    pub fn create(&self, name: &StackRef, state: State, secrets: Secrets<'_>) -> Result<Stack> {
        self.check_free(name)?;
        self.store.check_writable()?;
        if self.layout == Layout::ByProject {
            self.store.create(META, b"version: 1\n")?;
        }
        let stack = self.at(name.clone());
        let compression = self.options.compression;
        let plain = state.stamped().to_checkpoint(&stack.keys.full_name, secrets)?;
        let content = compression.pack(&plain)?;
        let created = self.store.create(&stack.checkpoint_key(compression), &content)?;
        if created { Ok(stack) } else { Err(already_exists(name)) }
    }
}

/// Resolves the symbolic links in the part of the path that exists.
fn resolved(path: &Path) -> PathBuf {
    let resolve = |start: &Path| Some(start.canonicalize().ok()?.join(path.strip_prefix(start).ok()?));
    path.ancestors().find_map(resolve).unwrap_or_else(|| path.to_owned())
}

fn already_exists(name: &StackRef) -> Error {
    err!("stack '{name}' already exists").hint(format!("`purlin stack select {}` selects it", name.name))
}

fn stack_names(listing: &Listing) -> BTreeSet<&str> {
    listing.files.iter().filter_map(|file| Compression::strip(file, ".json")).collect()
}

/// The revision covers every compressed form of the checkpoint, since the newest of them counts.
pub(crate) fn checkpoint_revision(listing: &Listing, name: &str) -> Option<String> {
    let forms = Compression::ALL.map(|form| format!("{name}.json{}", form.suffix()));
    let present = forms.iter().filter(|file| listing.files.binary_search(file).is_ok());
    let revisions: Option<Vec<_>> = present.map(|file| listing.revisions.get(file).cloned()).collect();
    Some(revisions?.join(" "))
}
