//! Runs the `git` program, which never gets to ask a question.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::{Command, Stdio};

use purlin_core::{Error, Result, err};

use super::address::Address;

/// Set when purlin runs in a git hook, where they would turn these commands on the user's own repository.
const REPOSITORY_VARIABLES: [&str; 7] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_NAMESPACE",
];
/// A server checks out what its users name, and git has no need of its secrets.
const SERVER_VARIABLES: [&str; 4] =
    ["PURLIN_MASTER_KEY", "PURLIN_DATABASE", "PURLIN_OIDC_CLIENT_SECRET", "PGPASSWORD"];
const NO_PROMPTS: [(&str, &str); 4] = [
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GCM_INTERACTIVE", "never"),
    ("SSH_ASKPASS", "false"),
    ("SSH_ASKPASS_REQUIRE", "force"),
];
const GIT_CONFIG: [&str; 4] =
    ["http.lowSpeedLimit=1", "http.lowSpeedTime=60", "core.hooksPath=/dev/null", "maintenance.auto=false"];

pub struct Remote<'a> {
    pub address: &'a Address,
    /// Empty at first.
    pub folder: &'a Path,
}

impl Remote<'_> {
    /// The commit of each reference.
    pub fn references(&self) -> Result<BTreeMap<String, String>> {
        self.git(&["init", "--quiet"])?;
        let list =
            self.git(&["ls-remote", "--", &self.address.remote, "HEAD", "refs/heads/*", "refs/tags/*"])?;
        // An annotated tag is followed by its commit, which replaces it.
        let pairs = list.lines().filter_map(|line| line.split_once('\t'));
        Ok(pairs.map(|(commit, name)| (name.trim_end_matches("^{}").into(), commit.into())).collect())
    }

    /// Returns the commit.
    pub fn check_out_reference(&self, name: &str) -> Result<String> {
        self.git(&["fetch", "--quiet", "--depth=1", "--", &self.address.remote, name])?;
        self.check_out("FETCH_HEAD")
    }

    /// A short name can be looked up only in the whole history. Returns the full one.
    pub fn check_out_commit(&self, commit: &str) -> Result<String> {
        let branches = "refs/heads/*:refs/remotes/origin/*";
        self.git(&["fetch", "--quiet", "--tags", "--", &self.address.remote, branches])?;
        self.check_out(commit)
    }

    fn check_out(&self, revision: &str) -> Result<String> {
        let commit = self
            .git(&["rev-parse", "--verify", &format!("{revision}^{{commit}}")])
            .map_err(|_| err!("it has no commit {revision}").hint("check what follows the `@`"))?;
        self.git(&["checkout", "--quiet", "--detach", &commit])?;
        fs_err::remove_dir_all(self.folder.join(".git"))?;
        Ok(commit)
    }

    fn git(&self, arguments: &[&str]) -> Result<String> {
        let mut command = Command::new("git");
        command.args(GIT_CONFIG.iter().flat_map(|option| ["-c", option])).args(arguments);
        for name in REPOSITORY_VARIABLES.into_iter().chain(SERVER_VARIABLES) {
            command.env_remove(name);
        }
        let output = (command.current_dir(self.folder).envs(NO_PROMPTS).stdin(Stdio::null()).output())
            .map_err(|error| Error::from(error).context("cannot run `git`").hint("install git"))?;
        if !output.status.success() {
            let said = self.address.without_credentials(String::from_utf8_lossy(&output.stderr).trim());
            return Err(Error::new(said)
                .hint("check the URL; a private repository needs a git credential helper or an SSH agent"));
        }
        Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }
}
