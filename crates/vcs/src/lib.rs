//! Where a change comes from, and comments on its pull request.
//!
//! This crate is internal to purlin.

mod ci;
pub mod comments;
mod git;
mod links;

use std::collections::BTreeMap;
use std::path::Path;

pub use ci::is_ci;
pub use git::{Repository, describe_remote, files_in};
pub use links::links;
use purlin_platform::Variables;

/// Under Pulumi's keys, such as `git.head`.
pub type Facts = BTreeMap<String, String>;

/// What Pulumi reads where there is no repository.
const STATED: [(&str, &str); 10] = [
    ("git.head", "PULUMI_GIT_HEAD"),
    ("git.headName", "PULUMI_GIT_HEAD_NAME"),
    ("git.author", "PULUMI_GIT_AUTHOR"),
    ("git.author.email", "PULUMI_GIT_AUTHOR_EMAIL"),
    ("git.committer", "PULUMI_GIT_COMMITTER"),
    ("git.committer.email", "PULUMI_GIT_COMMITTER_EMAIL"),
    ("vcs.kind", "PULUMI_VCS_REPO_KIND"),
    ("vcs.owner", "PULUMI_VCS_REPO_OWNER"),
    ("vcs.repo", "PULUMI_VCS_REPO_NAME"),
    ("vcs.root", "PULUMI_VCS_REPO_ROOT"),
];

#[derive(Clone, Default)]
pub struct Source {
    pub facts: Facts,
    /// The first line of the commit's message.
    pub title: Option<String>,
}

/// For the project in `folder`. The repository knows best, and the CI system least.
pub fn source(repository: Option<&Repository>, folder: &Path, variables: &Variables) -> Source {
    let mut facts = ci::facts(variables);
    let stated = STATED.iter().filter_map(|(key, name)| Some((key, variables.text(name)?)));
    facts.extend(stated.map(|(key, value)| (key.to_string(), value.to_owned())));
    let mut title =
        variables.text("PULUMI_GIT_COMMIT_MESSAGE").and_then(|text| text.lines().next()).map(str::to_owned);
    if let Some(repository) = repository {
        let found = repository.source();
        if !found.facts.is_empty()
            && let Ok(within) = folder.strip_prefix(&repository.root)
        {
            let within = if within.as_os_str().is_empty() { Path::new(".") } else { within };
            facts.insert("vcs.root".into(), within.display().to_string());
        }
        facts.extend(found.facts);
        title = found.title.or(title);
    }
    Source { facts, title }
}
