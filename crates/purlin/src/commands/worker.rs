use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use purlin_core::{Context, Result};
use purlin_platform::sandbox;
use purlin_platform::system::{ESSENTIAL_VARIABLES, HOME_VARIABLE, TEMP_VARIABLE};
use purlin_server::{JobPaths, Work};
use purlin_workspace::Workspace;
use purlin_workspace::variables::{
    ACCESS_TOKEN, ALLOW_HTTP, DATABASE, MASTER_KEY, OIDC_CLIENT_SECRET, OWN_ACCESS_TOKEN, PASSPHRASE,
    PASSPHRASE_FILE, PULUMI_HOME,
};

use super::serve::logs;
use crate::arguments::duration;
use crate::errors::usage;

const HEADING: &str = "Deployments";
/// None of them is a credential.
const ALWAYS_PASSED: [&str; 6] = ["LANG", "TZ", "SSL_CERT_FILE", "SSL_CERT_DIR", RUSTUP_HOME, ALLOW_HTTP];
const RUSTUP_HOME: &str = "RUSTUP_HOME";
/// The server's secrets, and the places that a deployment has its own of.
const NEVER_PASSED: [&str; 8] =
    [MASTER_KEY, DATABASE, OIDC_CLIENT_SECRET, HOME_VARIABLE, PULUMI_HOME, TEMP_VARIABLE, "PWD", "OLDPWD"];
/// The operator's own credentials, which a pattern such as `PULUMI_*` would pass on by accident.
const PASSED_ONLY_BY_NAME: [&str; 7] = [
    ACCESS_TOKEN,
    OWN_ACCESS_TOKEN,
    PASSPHRASE,
    PASSPHRASE_FILE,
    "PGPASSWORD",
    "PGPASSFILE",
    "CREDENTIALS_DIRECTORY",
];

#[derive(Args)]
pub struct Worker {
    /// The servers' database: postgres://USER@HOST/DATABASE
    #[arg(long, env = DATABASE, hide_env_values = true, value_name = "URL")]
    database: String,
    /// Where deployments reach the servers
    #[arg(long, value_name = "URL")]
    server: String,
    #[command(flatten)]
    jobs: Jobs,
}

#[derive(Args)]
pub struct Jobs {
    /// How many deployments may run at once. With 0, a server runs none itself
    #[arg(long = "jobs", default_value_t = 4, value_name = "N", help_heading = HEADING)]
    pub count: usize,
    /// Give each deployment a folder in this one [default: the system's temporary folder]
    #[arg(long, value_name = "DIR", help_heading = HEADING)]
    job_dir: Option<PathBuf>,
    /// Pass this variable of the worker's on to deployments, and let them read the paths in it. `*` stands for any text. Repeatable
    #[arg(long, value_name = "NAME", help_heading = HEADING)]
    job_env: Vec<String>,
    /// Let deployments read and run what is in this file or folder. Repeatable
    #[arg(long, conflicts_with = "job_wrapper", value_name = "PATH", help_heading = HEADING)]
    job_read: Vec<PathBuf>,
    /// Let deployments write this file or folder, which they all share. Repeatable
    #[arg(long, conflicts_with = "job_wrapper", value_name = "PATH", help_heading = HEADING)]
    job_write: Vec<PathBuf>,
    /// Let deployments reach the metadata service, and so use this machine's own role in its cloud
    #[arg(long, conflicts_with = "job_wrapper", help_heading = HEADING)]
    job_metadata: bool,
    /// Where the sandbox cannot isolate deployments, run everyone's all the same, and not only administrators'
    #[arg(long, help_heading = HEADING)]
    allow_unsandboxed_jobs: bool,
    /// Put this command in front of each run of purlin, to isolate it in place of the sandbox
    #[arg(long, value_name = "COMMAND", help_heading = HEADING)]
    job_wrapper: Option<String>,
    /// Interrupt a plan or an update that takes longer
    #[arg(long, default_value = "6h", value_name = "DURATION", value_parser = duration, help_heading = HEADING)]
    job_timeout: Duration,
}

impl Worker {
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        if self.jobs.count == 0 {
            return Err(usage("a worker needs --jobs of 1 or more"));
        }
        protect_this_process(Some(&self.database))?;
        let work = self.jobs.work(workspace, workspace.credentials.server_at(&self.server)?.url())?;
        let (announce, log) = logs(workspace);
        purlin_server::work(self.database, work, announce, log)
    }
}

impl Jobs {
    pub fn work(&self, workspace: &Workspace, server: &str) -> Result<Work> {
        let wrapper = shlex::split(self.job_wrapper.as_deref().unwrap_or_default())
            .ok_or_else(|| usage("--job-wrapper has a quote that is not closed"))?;
        let (environment, home) = (&workspace.variables, workspace.variables.path(HOME_VARIABLE));
        let mut variables =
            Vec::from_iter(environment.0.clone().into_iter().filter(|(name, _)| self.passes(name)));
        // A deployment has a home of its own, where rustup would not find its toolchains.
        if let Some(usual) = home.as_ref().map(|home| home.join(".rustup"))
            && environment.path(RUSTUP_HOME).is_none()
            && usual.is_dir()
        {
            variables.push((RUSTUP_HOME.into(), usual.into()));
        }
        let of_git =
            environment.0.iter().filter(|(name, _)| name.starts_with("GIT_") || name.starts_with("SSH_"));
        let paths = JobPaths {
            read: self.job_read.clone(),
            write: self.job_write.clone(),
            of_variables: variables.iter().flat_map(|(_, value)| paths_in(value)).collect(),
            of_git: of_git.flat_map(|(_, value)| paths_in(value)).collect(),
            home,
        };
        Ok(Work {
            server: server.to_owned(),
            folder: std::path::absolute(self.job_dir.clone().unwrap_or_else(std::env::temp_dir))?,
            jobs: self.count,
            timeout_seconds: self.job_timeout.as_secs().min(u32::MAX.into()),
            lease_seconds: workspace.lease_seconds()?,
            program: std::env::current_exe()?,
            wrapper: wrapper.into_iter().map(OsString::from).collect(),
            paths,
            allows_unsandboxed: self.allow_unsandboxed_jobs,
            allows_metadata: self.job_metadata,
            variables,
        })
    }

    fn passes(&self, name: &str) -> bool {
        if ESSENTIAL_VARIABLES.contains(&name) || ALWAYS_PASSED.contains(&name) {
            return true;
        }
        if NEVER_PASSED.contains(&name) {
            return false;
        }
        let fits =
            |pattern: &String| purlin_core::fits(pattern, name) && !PASSED_ONLY_BY_NAME.contains(&name);
        self.job_env.iter().any(|pattern| pattern == name || fits(pattern))
    }
}

/// The files and folders that a variable names, as a path, a list of paths or a `file://` URL.
fn paths_in(value: &OsStr) -> Vec<PathBuf> {
    let paths = match value.to_str().and_then(|text| text.split_once("://")) {
        Some(("file", path)) => vec![path.into()],
        Some(_) => Vec::new(),
        None => std::env::split_paths(value).collect(),
    };
    // A lone slash is more likely the path of a URL than a wish to allow everything.
    paths.into_iter().filter(|path| path.is_absolute() && path.parent().is_some()).collect()
}

/// Deployments run as the same user, and so could otherwise look into this process.
pub fn protect_this_process(database: Option<&str>) -> Result<()> {
    if let Some(url) = database {
        sandbox::hide_argument(url)
            .context("cannot hide --database from the list of processes")
            .map_err(|error| error.hint(format!("give it in {DATABASE} instead")))?;
    }
    Ok(sandbox::protect_this_process()?)
}
