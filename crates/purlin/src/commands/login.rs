//! `login`, `logout` and `whoami`. The choice of backend is shared with Pulumi.

use clap::Args;
use purlin_core::Result;
use purlin_core::stack::ORGANIZATION;
use purlin_report::text::one_line;
use purlin_workspace::credentials::LOCAL_URL;
use purlin_workspace::server::name_at;
use purlin_workspace::{Workspace, login};
use serde_json::json;

#[derive(Args)]
pub struct BackendChoice {
    /// The backend: file://FOLDER, s3://BUCKET, gs://BUCKET, azblob://CONTAINER, postgres://HOST/DATABASE, or a server's https://HOST
    url: Option<String>,
    /// Short for file://~
    #[arg(short, long, conflicts_with = "url")]
    local: bool,
    #[arg(short, long, hide = true, conflicts_with_all = ["url", "local"])]
    cloud_url: Option<String>,
}

impl BackendChoice {
    fn url(self) -> Option<String> {
        self.url.or(self.cloud_url).or(self.local.then(|| LOCAL_URL.into()))
    }
}

#[derive(Args)]
pub struct Login {
    #[command(flatten)]
    backend: BackendChoice,
    /// In CI, exchange the job's OIDC token for one of the server's: the token, or file://PATH
    #[arg(long, value_name = "TOKEN")]
    oidc_token: Option<String>,
}

impl Login {
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        login::log_in(workspace, self.backend.url(), self.oidc_token.as_deref())
    }
}

#[derive(Args)]
pub struct Logout {
    #[command(flatten)]
    backend: BackendChoice,
    /// Forget every backend, and Pulumi's access tokens with them
    #[arg(long, conflicts_with_all = ["url", "local"])]
    all: bool,
}

impl Logout {
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        login::log_out(workspace, self.backend.url(), self.all)
    }
}

#[derive(Args)]
pub struct Whoami {
    /// Show the backend too
    #[arg(short, long)]
    verbose: bool,
    /// Print JSON
    #[arg(short, long)]
    json: bool,
}

impl Whoami {
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        let location = workspace.backend_location()?;
        let user = if location.is_server() {
            one_line(&name_at(&workspace.require_server()?)?)
        } else {
            workspace.variables.user()
        };
        let (url, ui) = (location.shown(), workspace.ui.as_ref());
        if self.json {
            ui.print_json(&json!({"user": user, "organizations": [ORGANIZATION], "url": url}))
        } else if self.verbose {
            ui.print(&format!("User: {user}\nOrganizations: {ORGANIZATION}\nBackend URL: {url}"))
        } else {
            ui.print(&user)
        }
    }
}
