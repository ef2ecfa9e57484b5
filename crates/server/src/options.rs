//! What the command line decides.

use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use purlin_store::Remote;

/// Takes a line for the operator.
pub type Log = Arc<dyn Fn(&str) + Send + Sync>;

pub struct Serve {
    pub data: PathBuf,
    pub listen: SocketAddr,
    /// A PostgreSQL URL. Without one, SQLite is used.
    pub database: Option<String>,
    /// Without one, the database has the files.
    pub store: Option<Remote>,
    /// The master key's text. Without one, it is in the data folder.
    pub key: Option<String>,
    /// The certificate's and the private key's files.
    pub tls: Option<(PathBuf, PathBuf)>,
    pub new_admin_token: bool,
    pub settings: ServerOptions,
    /// Its `server` may be empty, for this one.
    pub worker: Option<Work>,
}

#[derive(Clone, Default)]
pub struct ServerOptions {
    /// Where people reach the server, without a last slash. Empty for the address that it listens on.
    pub url: String,
    pub oidc: Option<Oidc>,
    /// Patterns of hosts that webhooks may reach although they are internal.
    pub webhook_hosts: Vec<String>,
    /// Patterns of the repositories that may be deployed.
    pub git_urls: Vec<String>,
    pub max_upload: usize,
    /// Requests in a second, for each token.
    pub rate: u32,
    /// How long a silent deployment keeps its stack.
    pub lease_seconds: u32,
}

#[derive(Clone)]
pub struct Oidc {
    pub issuer: String,
    pub client_id: String,
    pub client_secret: Option<String>,
    pub scopes: Vec<String>,
    pub name_claim: String,
    pub groups_claim: String,
    /// Its members are administrators.
    pub admin_group: Option<String>,
}

pub struct Work {
    /// The URL that deployments use as their backend.
    pub server: String,
    /// Each deployment gets a folder in it.
    pub folder: PathBuf,
    pub jobs: usize,
    pub timeout_seconds: u64,
    pub lease_seconds: u32,
    /// purlin's own file.
    pub program: PathBuf,
    /// The words to put in front of it. With any, they take the place of the sandbox.
    pub wrapper: Vec<OsString>,
    pub paths: JobPaths,
    /// Whoever has `deploy` may submit, even where deployments cannot be isolated.
    pub allows_unsandboxed: bool,
    /// Deployments may ask the machine's metadata service for its credentials.
    pub allows_metadata: bool,
    /// All that a deployment gets of the worker's environment.
    pub variables: Vec<(String, OsString)>,
}

/// What the sandbox allows, beside the system's programs and a deployment's own folder.
pub struct JobPaths {
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    /// What `PATH` and the other variables that are passed on name.
    pub of_variables: Vec<PathBuf>,
    /// What the worker's variables for git and SSH name. Only its own git reads them.
    pub of_git: Vec<PathBuf>,
    /// The worker's home, which a deployment never gets whole.
    pub home: Option<PathBuf>,
}
