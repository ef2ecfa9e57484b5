//! Tells when a project's files have changed. The system's notices only say when to look.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use ignore::{DirEntry, WalkBuilder};
use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use purlin_core::{Diagnostic, Result, err};
use sha2::{Digest, Sha256};
use tokio::sync::Notify;

use crate::Ui;

/// An editor saves in several steps.
const QUIET: Duration = Duration::from_millis(10);
/// How often to wait for quiet, when something keeps writing.
const MOST_WAITS: usize = 20;
/// A larger file counts as changed whenever its time does.
const LARGEST_COMPARED: u64 = 1 << 20;
/// A file that changes in so many runs in a row is taken to be written by them.
const RESTLESS: usize = 5;
const BUILT: [&str; 3] = ["node_modules", "__pycache__", "obj"];
/// A virtual environment, and cargo's folder.
const MARKS_OF_BUILT: [&str; 2] = ["pyvenv.cfg", "CACHEDIR.TAG"];

#[derive(Clone)]
struct Version {
    stamp: (u64, Option<SystemTime>),
    digest: Option<Vec<u8>>,
}

pub struct Files {
    roots: Vec<PathBuf>,
    watcher: RecommendedWatcher,
    stirred: Arc<Notify>,
    versions: BTreeMap<PathBuf, Version>,
    /// In how many runs in a row each has changed.
    streaks: BTreeMap<PathBuf, usize>,
    ui: Arc<dyn Ui>,
}

impl Files {
    pub fn watch(roots: Vec<PathBuf>, ui: Arc<dyn Ui>) -> Result<Self> {
        if let Some(missing) = roots.iter().find(|root| !root.exists()) {
            return Err(err!("there is no {} to watch", missing.display()).hint("check --path"));
        }
        let stirred = Arc::new(Notify::new());
        let stir = stirred.clone();
        let listen = move |event: notify::Result<notify::Event>| {
            if !event.is_ok_and(|event| event.kind.is_access()) {
                stir.notify_one();
            }
        };
        let (watcher, (versions, streaks)) =
            (notify::recommended_watcher(listen).map_err(refusal)?, Default::default());
        let mut files = Self { roots, watcher, stirred, versions, streaks, ui };
        files.look().map(|_| files)
    }

    /// Call it after each run. Returns one of the files that have changed since that began.
    pub async fn next_change(&mut self) -> Result<PathBuf> {
        let during = self.look()?;
        self.streaks = during
            .into_iter()
            .map(|path| (path.clone(), self.streaks.get(&path).unwrap_or(&0) + 1))
            .collect();
        for (path, _) in self.streaks.iter().filter(|(_, streak)| **streak == RESTLESS) {
            let message =
                format!("{} changes during every run, so that starts no more of them", path.display());
            self.ui.say(&Diagnostic::warning(message).hint("if the run writes it, add it to .gitignore"));
        }
        let mut changed =
            self.streaks.iter().find(|(_, streak)| **streak < RESTLESS).map(|(path, _)| path.clone());
        while changed.is_none() {
            self.stirred.notified().await;
            for _ in 0..MOST_WAITS {
                if tokio::time::timeout(QUIET, self.stirred.notified()).await.is_err() {
                    break;
                }
            }
            changed = self.look()?.pop_first();
        }
        Ok(changed.unwrap_or_default())
    }

    /// Returns the files that have come, gone or changed since the last look.
    fn look(&mut self) -> Result<BTreeSet<PathBuf>> {
        let (mut earlier, mut changed) = (std::mem::take(&mut self.versions), BTreeSet::new());
        let mut paths = BTreeSet::new();
        for entry in self.roots.iter().flat_map(|root| entries_in(root)) {
            let is_folder = entry.path().is_dir();
            // A file that is saved by renaming another is watched through its folder.
            let folder = if is_folder {
                Some(entry.path())
            } else {
                entry.path().parent().filter(|_| entry.depth() == 0)
            };
            match folder.map(|folder| self.watcher.watch(folder, RecursiveMode::NonRecursive)) {
                Some(Err(error)) if matches!(error.kind, notify::ErrorKind::MaxFilesWatch) => {
                    return Err(refusal(error));
                }
                _ => paths.extend((!is_folder).then(|| entry.into_path())),
            }
        }
        // A stack's settings count even if git is told to ignore them.
        let listed = self.roots.iter().flat_map(std::fs::read_dir).flatten().flatten();
        paths.extend(
            listed
                .filter(|entry| is_settings(&entry.file_name().to_string_lossy()))
                .map(|entry| entry.path()),
        );
        for path in paths {
            let old = earlier.remove(&path);
            let Some(new) = Version::of(&path, old.as_ref()) else {
                changed.extend(old.map(|_| path));
                continue;
            };
            if old
                .is_none_or(|old| old.digest != new.digest || new.digest.is_none() && old.stamp != new.stamp)
            {
                changed.insert(path.clone());
            }
            self.versions.insert(path, new);
        }
        changed.extend(earlier.into_keys());
        Ok(changed)
    }
}

impl Version {
    fn of(path: &Path, old: Option<&Self>) -> Option<Self> {
        let metadata = path.metadata().ok().filter(std::fs::Metadata::is_file)?;
        let stamp = (metadata.len(), metadata.modified().ok());
        // Two saves within one tick of the file system's clock get the same time.
        let is_settled = stamp.1.and_then(|time| time.elapsed().ok()).is_some_and(|age| age.as_secs() >= 60);
        let read = || std::fs::read(path).ok().map(|content| Sha256::digest(content).to_vec());
        let known = old.filter(|old| old.stamp == stamp && is_settled).cloned();
        Some(
            known.unwrap_or_else(|| Self {
                stamp,
                digest: (stamp.0 <= LARGEST_COMPARED).then(read).flatten(),
            }),
        )
    }
}

fn entries_in(root: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    let is_source = |entry: &DirEntry| {
        let (name, path) = (entry.file_name().to_string_lossy(), entry.path());
        if path.is_dir() {
            let is_built =
                BUILT.contains(&&*name) || MARKS_OF_BUILT.iter().any(|mark| path.join(mark).exists());
            return !name.starts_with('.') && !is_built;
        }
        !(name.starts_with(".#")
            || name.starts_with('#')
            || [".swp", ".swx", "~"].iter().any(|end| name.ends_with(end)))
    };
    WalkBuilder::new(root)
        .hidden(false)
        .require_git(false)
        .follow_links(true)
        .filter_entry(is_source)
        .build()
        .flatten()
}

fn is_settings(name: &str) -> bool {
    (name.starts_with("Pulumi.") || name.starts_with("Purlin."))
        && [".yaml", ".yml", ".json"].iter().any(|end| name.ends_with(end))
}

fn refusal(error: notify::Error) -> purlin_core::Error {
    err!("cannot watch the project's files: {error}")
        .hint("name fewer folders with --path, or raise the system's limit on watched files")
}
