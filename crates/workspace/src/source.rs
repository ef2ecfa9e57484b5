//! Where a change comes from: the commit, the CI job and the user.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use purlin_core::lock;
use purlin_vcs::{Facts, Repository, Source};

use crate::Variables;
use crate::deploy::Job;
use crate::variables::FACTS;
use crate::workspace::Workspace;

pub const USER: &str = "exec.user";

/// Git repositories by their roots. Each is queried once, however many stacks it has.
#[derive(Default)]
pub struct Repositories(Mutex<HashMap<PathBuf, Arc<Repository>>>);

impl Repositories {
    /// Starts to query the repository that has this folder. Git runs in the background.
    pub fn around(&self, folder: &Path) -> Option<Arc<Repository>> {
        let root = Repository::root_of(folder)?;
        let ask = || Arc::new(Repository::start_asking(root));
        Some(lock(&self.0).entry(root.to_owned()).or_insert_with(ask).clone())
    }

    /// For a command that goes on while commits are made.
    pub fn forget(&self) {
        lock(&self.0).clear();
    }
}

impl Job {
    /// Away from the project's folder, no repository says anything about the stack.
    pub fn source(&self, workspace: &Workspace, project: Option<&Path>) -> Source {
        let repository = project.and_then(|folder| self.repositories.around(folder));
        let folder = project.unwrap_or(&workspace.folder);
        let mut source = purlin_vcs::source(repository.as_deref(), folder, &workspace.variables);
        source.facts.extend(stated_facts(&workspace.variables));
        source.facts.entry(USER.into()).or_insert_with(|| workspace.author());
        let kind = self.options.exec_kind.as_deref().unwrap_or("cli");
        source.facts.insert("exec.kind".into(), kind.into());
        source.facts.extend(self.options.exec_agent.clone().map(|agent| ("exec.agent".into(), agent)));
        source
    }
}

/// What a worker says about the deployment for which it has started this run.
pub fn stated_facts(variables: &Variables) -> Facts {
    variables.text(FACTS).and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
}
