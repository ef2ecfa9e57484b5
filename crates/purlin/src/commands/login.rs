//! `login`, `logout` and `whoami`. The choice of backend is shared with Pulumi.

use clap::Args;
use purlin_core::stack::ORGANIZATION;
use purlin_core::{Diagnostic, Result};
use purlin_store::without_credentials;
use serde_json::{Value as Json, json};

use crate::context::Context;
use crate::credentials::{LOCAL_URL, Location, read_json, url_of, write_json};
use crate::environment::BACKEND_URL;

#[derive(Args)]
pub struct BackendChoice {
    /// file://FOLDER, s3://BUCKET, gs://BUCKET, azblob://CONTAINER or postgres://HOST/DATABASE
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
}

impl Login {
    pub fn run(self, context: &Context) -> Result<()> {
        let chosen = self.backend.url().map(|url| Location::parse(url, &context.cwd));
        let mut location = chosen.unwrap_or_else(|| context.backend_location())?;
        if let Some(folder) = &location.folder {
            fs_err::create_dir_all(folder)?;
            // A relative URL would name another backend in every folder.
            if !location.url.starts_with("file:///") && !location.url.starts_with(LOCAL_URL) {
                location.url = url_of(&fs_err::canonicalize(folder)?);
            }
        }
        context.open_backend(&location)?;
        let url = &location.url;
        let mut credentials = read_json(&context.credentials_path())?;
        credentials.insert("current".into(), url.as_str().into());
        write_json(&context.credentials_path(), credentials)?;
        context.terminal.print(&format!(
            "Logged in as {} ({})",
            context.environment.user(),
            location.shown()
        ))?;
        if !context.backend_location().is_ok_and(|current| current.url == *url) {
            context.terminal.say(&Diagnostic::warning(format!(
                "{BACKEND_URL}, or `backend` in Pulumi.yaml, overrides this here"
            )));
        }
        Ok(())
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
    pub fn run(self, context: &Context) -> Result<()> {
        let mut credentials = read_json(&context.credentials_path())?;
        let current = credentials.get("current").and_then(Json::as_str).map(str::to_owned);
        let url = self.backend.url().or(current.clone());
        credentials.retain(|key, _| !self.all && (key != "current" || url != current));
        for by_url in credentials.values_mut().filter_map(Json::as_object_mut) {
            by_url.retain(|known, _| Some(known) != url.as_ref());
        }
        write_json(&context.credentials_path(), credentials)?;
        context.terminal.print(&match url {
            _ if self.all => "Logged out of everything".into(),
            Some(url) => format!("Logged out of {}", without_credentials(&url)),
            None => "Not logged in".into(),
        })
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
    pub fn run(self, context: &Context) -> Result<()> {
        let (user, url) = (context.environment.user(), context.backend_location()?.shown());
        match (self.json, self.verbose) {
            (true, _) => context
                .terminal
                .print_json(&json!({"user": user, "organizations": [ORGANIZATION], "url": url})),
            (false, true) => context
                .terminal
                .print(&format!("User: {user}\nOrganizations: {ORGANIZATION}\nBackend URL: {url}")),
            (false, false) => context.terminal.print(&user),
        }
    }
}
