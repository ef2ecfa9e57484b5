//! The server that is the backend, and the token for it.

use purlin_cloud::server::{Server, TOKEN_PREFIX, with_json};
use purlin_core::policy::Audit;
use purlin_core::{ErrorClass, Result, StackRef, err};
use serde_json::Value as Json;

use crate::credentials::{Credentials, cloud_login, read_json};
use crate::variables::{ACCESS_TOKEN, ALLOW_HTTP, OWN_ACCESS_TOKEN};
use crate::workspace::Workspace;

/// Pulumi's key in its login file.
pub const TOKENS: &str = "accessTokens";

impl Credentials {
    /// A client for the server, with no token yet.
    pub fn server_at(&self, url: &str) -> Result<Server> {
        Server::new(url, self.variables.is_on(ALLOW_HTTP)).map_err(|error| error.class(ErrorClass::Usage))
    }

    /// Pulumi Cloud's token is never sent anywhere.
    pub fn token_for(&self, server: &Server) -> Result<Option<String>> {
        let credentials = read_json(&self.path())?;
        let mut tokens = credentials.get(TOKENS).and_then(Json::as_object).into_iter().flatten();
        let is_this = |url: &str| self.server_at(url).is_ok_and(|other| other.url() == server.url());
        let stored = tokens.find(|(url, _)| is_this(url)).and_then(|(_, token)| token.as_str());
        let shared = self.variables.text(ACCESS_TOKEN).filter(|token| token.starts_with(TOKEN_PREFIX));
        match self.variables.text(OWN_ACCESS_TOKEN).or(shared).or(stored) {
            Some(token) if token.starts_with("pul-") => Err(cloud_login()),
            token => Ok(token.map(str::to_owned)),
        }
    }

    pub fn signed_in_to(&self, url: &str) -> Result<Server> {
        let server = self.server_at(url)?;
        let token = self.token_for(&server)?.ok_or_else(|| {
            err!("you are not logged in to {}", server.url())
                .hint(format!("run `purlin login {}`, or set {OWN_ACCESS_TOKEN}", server.url()))
                .class(ErrorClass::Usage)
        })?;
        Ok(server.with_token(&token))
    }
}

impl Workspace {
    pub fn require_server(&self) -> Result<Server> {
        let location = self.backend_location()?;
        if !location.is_server() {
            return Err(err!("this needs a purlin server, and the backend is {}", location.shown())
                .hint("`purlin serve` starts one, and `purlin login URL` uses it")
                .class(ErrorClass::Usage));
        }
        self.credentials.signed_in_to(&location.url)
    }

    /// The name that changes are made under: the server's for this user, or else the system's.
    pub fn author(&self) -> String {
        let ask = || name_at(self.backend().ok()?.store().server()?).ok();
        self.author.get_or_init(|| ask().unwrap_or_else(|| self.variables.user())).clone()
    }

    /// For the console and webhooks. Someone who may only preview has nothing to report, so a refusal is no failure.
    pub fn report_findings(&self, stack: &StackRef, audit: &Audit) {
        let backend = self.backend().ok().filter(|_| !audit.packs.is_empty());
        if let Some(server) = backend.as_ref().and_then(|backend| backend.store().server()) {
            let path = format!("stacks/{}/policy-results", stack.label());
            let request = server.request(reqwest::Method::POST, &path, &[]);
            _ = with_json(request, audit).and_then(|request| server.send(request, true));
        }
    }
}

pub fn name_at(server: &Server) -> Result<String> {
    let me: Json = server.get("me", &[])?;
    let subject = me["subject"].as_str().unwrap_or_default();
    Ok(subject.strip_prefix("user:").unwrap_or(subject).to_owned())
}
