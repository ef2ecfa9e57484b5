//! What keeps a deployment from the server's files, from the operator's, and from other deployments.

use std::path::{Path, PathBuf};

use purlin_platform::sandbox::{self, SHARED_FOLDERS, Sandbox};

use crate::database::Db;
use crate::deployments::administrators_only::AdministratorsOnly;
use crate::options::{Log, Work};
use crate::refusal::{Refusal, Result};

/// The name of each deployment's folder starts with this.
pub const FOLDER_PREFIX: &str = "purlin-job-";
/// What git needs in a home that is also the temporary folder or the data folder, and so cannot be read whole.
const GIT_READS: [&str; 5] = [".gitconfig", ".git-credentials", ".netrc", ".config", ".ssh"];
const GIT_WRITES: [&str; 2] = [".ssh/known_hosts", ".cache"];

pub struct Isolation {
    /// For runs of purlin. `None` with a wrapper, or on a machine that has no sandbox.
    for_runs: Option<Sandbox>,
    for_git: Sandbox,
    server_files: Vec<PathBuf>,
    pub administrators_only: Option<AdministratorsOnly>,
}

impl Isolation {
    /// `server_files` are the data folder and the keys, if this worker is part of a server.
    pub async fn new(db: &Db, work: &Work, server_files: &[PathBuf], log: &Log) -> Result<Self> {
        let server_files = Vec::from_iter(server_files.iter().filter_map(|path| path.canonicalize().ok()));
        // Deployments have their folders in these, and the server unpacks uploads there.
        let mut hidden = vec![work.folder.clone(), std::env::temp_dir()];
        hidden.extend(SHARED_FOLDERS.iter().map(PathBuf::from).chain(server_files.iter().cloned()));
        let (for_git, mut for_runs) = (for_git(work, hidden.clone()), None);
        let mut weakness = None;
        if work.wrapper.is_empty() {
            weakness = sandbox::why_unavailable().map(str::to_owned);
            if weakness.is_none() {
                weakness = sandbox::way_out().map(str::to_owned);
                for_runs = Some(self::for_runs(work, hidden, db.port_without_password().await?, log)?);
            }
        }
        let administrators_only = match weakness {
            Some(reason) if work.allows_unsandboxed => {
                log(&format!("Whoever may deploy can gain all that this process has: {reason}."));
                None
            }
            Some(reason) => Some(AdministratorsOnly { reason }),
            None => None,
        };
        if let Some(rule) = &administrators_only {
            log(&rule.notice());
        }
        Ok(Self { for_runs, for_git, server_files, administrators_only })
    }

    pub fn has_sandbox(&self) -> bool {
        self.for_runs.is_some()
    }

    pub fn for_run(&self, folders: [&Path; 2]) -> Option<Sandbox> {
        let mut sandbox = self.for_runs.clone()?;
        sandbox.write.extend(folders.map(Path::to_owned));
        Some(sandbox)
    }

    pub fn for_checkout(&self, folder: &Path, url: &str) -> Sandbox {
        let mut sandbox = self.for_git.clone();
        sandbox.write.push(folder.to_owned());
        // A repository on this machine may lie among the temporary files. Git also tries its name with `.git`.
        for url in [url.to_owned(), format!("{url}.git")] {
            let path = url.strip_prefix("file://").and_then(|path| Path::new(path).canonicalize().ok());
            sandbox.read.extend(path.filter(|path| !self.is_private(path)));
        }
        sandbox
    }

    fn is_private(&self, path: &Path) -> bool {
        self.server_files.iter().any(|private| path.starts_with(private))
            || path.iter().any(|name| name.to_string_lossy().starts_with(FOLDER_PREFIX))
    }
}

fn for_runs(work: &Work, mut hidden: Vec<PathBuf>, closed_port: Option<u16>, log: &Log) -> Result<Sandbox> {
    let paths = &work.paths;
    // Some system accounts have a folder of programs as their home.
    if let Some(home) = paths.home.as_ref().filter(|home| !home.ends_with("bin") && !home.ends_with("sbin")) {
        hidden.extend([home.clone(), home.join("share"), home.join(".local/share")]);
    }
    for (flag, granted) in [("--job-read", &paths.read), ("--job-write", &paths.write)] {
        for path in granted {
            check_grant(flag, path, &hidden)?;
        }
    }
    if let Some(port) = closed_port {
        log(&format!(
            "The database asks for no password, so deployments may not connect to port {port} of any host."
        ));
    }
    Ok(Sandbox {
        read: [paths.read.as_slice(), std::slice::from_ref(&work.program)].concat(),
        programs: Some(paths.of_variables.clone()),
        write: paths.write.clone(),
        hidden,
        closed_port,
        allows_metadata: work.allows_metadata,
        allows_all_sockets: false,
    })
}

/// The sandbox would pass over such a path without a word.
fn check_grant(flag: &str, path: &Path, hidden: &[PathBuf]) -> Result<()> {
    let refusal = |why: &str| Refusal::invalid(format!("{flag} cannot allow {}: {why}", path.display()));
    let real = path.canonicalize().map_err(|error| refusal(&error.to_string()).hint("create it first"))?;
    if hidden.iter().any(|private| private.canonicalize().is_ok_and(|private| private == real)) {
        return Err(refusal("it has the server's secrets, the operator's, or other deployments' files")
            .hint("name only what deployments need in it"));
    }
    Ok(())
}

/// Git runs nothing from the repository, and needs the worker's credentials, wherever its config says they are.
fn for_git(work: &Work, hidden: Vec<PathBuf>) -> Sandbox {
    let paths = &work.paths;
    let (mut read, mut write) = ([paths.of_git.clone(), paths.read.clone()].concat(), paths.write.clone());
    read.push(std::path::MAIN_SEPARATOR_STR.into());
    if let Some(home) = &paths.home {
        read.extend(GIT_READS.map(|name| home.join(name)).into_iter().chain([home.clone()]));
        write.extend(GIT_WRITES.map(|name| home.join(name)));
    }
    let programs = Some(paths.of_variables.clone());
    Sandbox { read, programs, write, hidden, allows_all_sockets: true, ..Sandbox::default() }
}
