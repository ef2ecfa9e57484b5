use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use purlin_cloud::server::Server;
use purlin_core::{Diagnostic, ErrorClass, Result};
use purlin_report::text::one_line;
use purlin_server::{Log, Oidc, STORE_PATIENCE, ServerOptions};
use purlin_store::Remote;
use purlin_workspace::Workspace;
use purlin_workspace::variables::{DATABASE, MASTER_KEY, OIDC_CLIENT_SECRET};

use super::worker::{Jobs, protect_this_process};
use crate::errors::usage;

const SIGN_IN: &str = "Sign-in";
const LIMITS: &str = "Limits";

#[derive(Args)]
pub struct Serve {
    /// The folder for the master key, and for the SQLite database
    #[arg(long, value_name = "DIR")]
    data: PathBuf,
    /// Where to listen
    #[arg(long, default_value = "127.0.0.1:8420", value_name = "ADDRESS:PORT", value_parser = address)]
    listen: SocketAddr,
    /// Where people reach the server [default: the address that it listens on]
    #[arg(long)]
    url: Option<String>,
    /// Use PostgreSQL, which several servers and workers can share: postgres://USER@HOST/DATABASE
    #[arg(long, env = DATABASE, hide_env_values = true, value_name = "URL")]
    database: Option<String>,
    /// Keep state in an s3://, gs:// or azblob:// bucket instead of the database
    #[arg(long, value_name = "URL")]
    store: Option<String>,
    /// Serve HTTPS with this chain of certificates, in PEM
    #[arg(long, requires = "tls_key", value_name = "FILE")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(long, requires = "tls_cert", value_name = "FILE")]
    tls_key: Option<PathBuf>,
    /// Print another token for the user `admin`, if all administrators are locked out
    #[arg(long)]
    new_admin_token: bool,

    /// The OpenID Connect provider. A client secret goes into PURLIN_OIDC_CLIENT_SECRET
    #[arg(long, requires = "oidc_client_id", value_name = "URL", help_heading = SIGN_IN)]
    oidc_issuer: Option<String>,
    /// The server's client id at that provider
    #[arg(long, requires = "oidc_issuer", value_name = "ID", help_heading = SIGN_IN)]
    oidc_client_id: Option<String>,
    /// A scope to ask for, beside openid. Repeatable
    #[arg(long, default_value = "email,profile", value_delimiter = ',', value_name = "SCOPE", help_heading = SIGN_IN)]
    oidc_scopes: Vec<String>,
    /// The claim that is a new user's name
    #[arg(long, default_value = "email", value_name = "CLAIM", help_heading = SIGN_IN)]
    oidc_name_claim: String,
    /// The claim that lists a user's groups
    #[arg(long, default_value = "groups", value_name = "CLAIM", help_heading = SIGN_IN)]
    oidc_groups_claim: String,
    /// Make this group's members administrators
    #[arg(long, requires = "oidc_issuer", value_name = "GROUP", help_heading = SIGN_IN)]
    oidc_admin_group: Option<String>,

    /// Let webhooks reach this internal HOST or HOST:PORT. `*` stands for any text. Repeatable
    #[arg(long, value_name = "HOST", help_heading = LIMITS)]
    allow_webhook_host: Vec<String>,
    /// Deploy only from repositories whose URL fits. Repeatable
    #[arg(long, default_values = ["https://*", "ssh://*", "git@*"], value_name = "PATTERN", help_heading = LIMITS)]
    allow_git: Vec<String>,
    /// The largest upload, in megabytes
    #[arg(long, default_value_t = 100, value_name = "MB", value_parser = clap::value_parser!(u16).range(1..=900), help_heading = LIMITS)]
    max_upload: u16,
    /// How many requests a token may make in a second, or 0 for no limit
    #[arg(long, default_value_t = 1000, value_name = "N", help_heading = LIMITS)]
    rate: u32,
    #[command(flatten)]
    jobs: Jobs,
}

impl Serve {
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        let (environment, (announce, log)) = (&workspace.variables, logs(workspace));
        protect_this_process(self.database.as_deref())?;
        let url = self.url.as_deref().map(public_url).transpose()?;
        if !self.listen.ip().is_loopback()
            && self.tls_cert.is_none()
            && !url.as_ref().is_some_and(|url| url.starts_with("https://"))
        {
            workspace.ui.say(&Diagnostic::warning("tokens and keys will cross the network in clear").hint(
                "give --tls-cert and --tls-key, or put a proxy with TLS in front and name it with --url",
            ));
        }
        let oidc = self.oidc_issuer.zip(self.oidc_client_id).map(|(issuer, client_id)| Oidc {
            issuer,
            client_id,
            client_secret: environment.text(OIDC_CLIENT_SECRET).map(str::to_owned),
            scopes: self.oidc_scopes,
            name_claim: self.oidc_name_claim,
            groups_claim: self.oidc_groups_claim,
            admin_group: self.oidc_admin_group,
        });
        let settings = ServerOptions {
            url: url.unwrap_or_default(),
            oidc,
            webhook_hosts: self.allow_webhook_host,
            git_urls: self.allow_git,
            max_upload: usize::from(self.max_upload) << 20,
            rate: self.rate,
            lease_seconds: workspace.lease_seconds()?,
        };
        let options = purlin_server::Serve {
            data: self.data,
            listen: self.listen,
            database: self.database,
            store: self.store.map(|url| Remote::open(&url, environment, STORE_PATIENCE)).transpose()?,
            key: environment.text(MASTER_KEY).map(str::to_owned),
            tls: self.tls_cert.zip(self.tls_key),
            new_admin_token: self.new_admin_token,
            settings,
            worker: (self.jobs.count > 0).then(|| self.jobs.work(workspace, "")).transpose()?,
        };
        purlin_server::serve(options, announce, log)
    }
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let port = text.strip_prefix("localhost:").or(text.strip_prefix(':'));
    let text = port.map_or(text.into(), |port| format!("127.0.0.1:{port}"));
    text.parse().map_err(|_| "write it like 127.0.0.1:8420 or 0.0.0.0:443")
}

fn public_url(text: &str) -> Result<String> {
    let url = Server::new(text, true).map_err(|error| error.class(ErrorClass::Usage))?.url().to_owned();
    if url.matches('/').count() > 2 {
        return Err(usage("--url cannot have a path").hint("give the server a host of its own"));
    }
    Ok(url)
}

/// Returns one function that prints to standard output, and one that logs to standard error.
pub fn logs(workspace: &Workspace) -> (Log, Log) {
    let (ui, printer) = (workspace.ui.clone(), workspace.ui.clone());
    let log = move |line: &str| ui.note(format!("{:.0} {}", jiff::Timestamp::now(), one_line(line)));
    let print = move |line: &str| printer.print(line).unwrap_or_else(|error| printer.warn(error));
    (Arc::new(print), Arc::new(log))
}
