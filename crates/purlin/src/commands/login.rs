//! `login`, `logout` and `whoami`. The choice of backend is shared with Pulumi.

use std::io::IsTerminal;

use clap::Args;
use purlin_cloud::server::Server;
use purlin_core::stack::ORGANIZATION;
use purlin_core::{Diagnostic, Error, ErrorClass, Result};
use purlin_report::text::one_line;
use purlin_store::without_credentials;
use serde_json::{Map, Value as Json, json};

use crate::context::Context;
use crate::credentials::{CURRENT, LOCAL_URL, Location, url_of, write_json};
use crate::environment::{BACKEND_URL, OWN_ACCESS_TOKEN};
use crate::server::{TOKENS, name_at};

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
    pub fn run(self, context: &Context) -> Result<()> {
        let (mut credentials, mut user) = (context.read_login()?, context.environment.user());
        let chosen = self.backend.url().map(|url| Location::parse(url, &context.cwd)).transpose()?;
        if let Some(chosen) = &chosen
            && chosen.make_folder()?
        {
            context.terminal.note(format!("{} did not exist, and is now an empty backend.", chosen.url));
        }
        let mut location = chosen.map_or_else(|| context.backend_location(), Ok)?;
        if let Some(folder) = &location.folder {
            // A relative URL would name another backend in every folder.
            if !location.url.starts_with("file:///") && !location.url.starts_with(LOCAL_URL) {
                location.url = url_of(&fs_err::canonicalize(folder)?);
            }
        }
        if location.is_server() {
            let server = context.server_at(&location.url)?;
            let token;
            (token, user) = sign_in(context, &server, self.oidc_token.as_deref())?;
            location.url = server.url().to_owned();
            let mut tokens = credentials.get(TOKENS).and_then(Json::as_object).cloned().unwrap_or_default();
            tokens.insert(location.url.clone(), token.into());
            credentials.insert(TOKENS.into(), tokens.into());
        } else if self.oidc_token.is_some() {
            return Err(Error::new("--oidc-token is for a purlin server")
                .hint("give the server's URL, or leave the flag out")
                .class(ErrorClass::Usage));
        } else {
            context.open_backend(&location)?;
        }
        let url = &location.url;
        credentials.insert(CURRENT.into(), url.as_str().into());
        write_json(&context.credentials_path(), credentials)?;
        context.terminal.print(&format!("Logged in as {} ({})", one_line(&user), location.shown()))?;
        if !context.backend_location().is_ok_and(|current| current.url == *url) {
            context.terminal.say(&Diagnostic::warning(format!(
                "{BACKEND_URL}, or `backend` in Pulumi.yaml, overrides this here"
            )));
        }
        Ok(())
    }
}

/// Returns a token that the server takes, and the name that it has there.
fn sign_in(context: &Context, server: &Server, oidc_token: Option<&str>) -> Result<(String, String)> {
    let check = |token: String| {
        name_at(&server.clone().with_token(&token)).map(|name| (token.trim().to_owned(), name))
    };
    if let Some(given) = oidc_token {
        let given = given.strip_prefix("file://").map_or(Ok(given.to_owned()), fs_err::read_to_string)?;
        let issued: Json = server.post("token-exchange", &json!({ "token": given }))?;
        return check(issued["token"].as_str().unwrap_or_default().to_owned());
    }
    let known = match context.token_for(server)?.map(check) {
        Some(Ok(signed_in)) => return Ok(signed_in),
        Some(refused) if context.environment.text(OWN_ACCESS_TOKEN).is_some() => return refused,
        known => known,
    };
    let question = format!("Paste a token from {}/tokens:", server.url());
    let typed = match context.terminal.interactive {
        true => context.terminal.ask_secretly(&question)?,
        false if std::io::stdin().is_terminal() => String::new(),
        false => std::io::stdin().lines().next().transpose()?.unwrap_or_default(),
    };
    if !typed.trim().is_empty() {
        return check(typed);
    }
    known.unwrap_or_else(|| {
        Err(Error::new(format!("{} needs a token", server.url()))
            .hint(format!(
                "create one at {}/tokens, and give it in {OWN_ACCESS_TOKEN} or on standard input",
                server.url()
            ))
            .class(ErrorClass::Usage))
    })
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
        let mut credentials = if self.all { Map::new() } else { context.read_login()? };
        let current = credentials.get(CURRENT).and_then(Json::as_str).map(str::to_owned);
        let url = self.backend.url().or(current.clone());
        credentials.retain(|key, _| key != CURRENT || url != current);
        for by_url in credentials.values_mut().filter_map(Json::as_object_mut) {
            by_url.retain(|known, _| Some(known) != url.as_ref());
        }
        // Keys of a later Pulumi alone would not look like a login file.
        if !credentials.is_empty() && !credentials.contains_key(CURRENT) {
            credentials.entry(TOKENS).or_insert_with(|| Map::new().into());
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
        let location = context.backend_location()?;
        let user = if location.is_server() {
            one_line(&name_at(&context.require_server()?)?)
        } else {
            context.environment.user()
        };
        let url = location.shown();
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
