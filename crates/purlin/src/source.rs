//! Where a change comes from: the commit, the CI job and the user.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use purlin_core::lock;
use purlin_server::Overrides;
use purlin_vcs::{Facts, Repository, Source};

use crate::context::Context;
use crate::deploy::flags::Common;
use crate::environment::FACTS;

pub const USER: &str = "exec.user";

/// By their roots. Each is asked once, however many stacks it has.
#[derive(Default)]
pub struct Repositories(Mutex<HashMap<PathBuf, Arc<Repository>>>);

impl Repositories {
    /// It answers in the background.
    pub fn around(&self, folder: &Path) -> Option<Arc<Repository>> {
        let root = Repository::root_of(folder)?;
        let ask = || Arc::new(Repository::start_asking(root));
        Some(lock(&self.0).entry(root.to_owned()).or_insert_with(ask).clone())
    }
}

impl Context {
    /// Away from the project's folder, no repository says anything about the stack.
    pub fn source(&self, project: Option<&Path>, common: &Common) -> Source {
        let repository = project.and_then(|folder| self.repositories.around(folder));
        let mut source = purlin_vcs::source(
            repository.as_deref(),
            project.unwrap_or(&self.cwd),
            &self.environment.for_clouds(),
        );
        source.facts.extend(self.stated_facts());
        source.facts.entry(USER.into()).or_insert_with(|| self.author());
        source.facts.insert("exec.kind".into(), common.exec_kind.clone().unwrap_or_else(|| "cli".into()));
        source.facts.extend(common.exec_agent.clone().map(|agent| ("exec.agent".into(), agent)));
        source
    }

    /// Those of the deployment for which a worker has started this run.
    pub fn submitted_overrides(&self) -> Overrides {
        if self.is_supervised { Overrides::of(&self.stated_facts()) } else { Overrides::default() }
    }

    fn stated_facts(&self) -> Facts {
        self.environment.text(FACTS).and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
    }
}
