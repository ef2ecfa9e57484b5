use std::io::Read;

use clap::Args;
use purlin_core::Result;
use purlin_workspace::Workspace;
use reqwest::Method;

use crate::errors::usage;

#[derive(Args)]
pub struct Api {
    /// One of GET, POST, PUT and DELETE
    method: String,
    /// The route below /api, with any query, such as `stacks?q=prod`. `openapi.json` describes them all
    path: String,
    /// The JSON to send, or `-` for standard input
    body: Option<String>,
}

impl Api {
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        let known = [Method::GET, Method::POST, Method::PUT, Method::DELETE];
        let Some(method) = known.into_iter().find(|it| it.as_str().eq_ignore_ascii_case(&self.method)) else {
            return Err(usage("the method must be GET, POST, PUT or DELETE")
                .hint("write it like `purlin api GET stacks`"));
        };
        let (server, may_repeat) = (workspace.require_server()?, method == Method::GET);
        let (path, query) = self.path.split_once('?').unwrap_or((&self.path, ""));
        let path = path.trim_start_matches('/');
        let pairs = Vec::from_iter(url::form_urlencoded::parse(query.as_bytes()));
        let query = Vec::from_iter(pairs.iter().map(|(name, value)| (name.as_ref(), value.as_ref())));
        let mut body = self.body.clone().unwrap_or_default().into_bytes();
        if body == b"-" {
            body.clear();
            std::io::stdin().read_to_end(&mut body)?;
        }
        let request = server.request(method, path.strip_prefix("api/").unwrap_or(path), &query).body(body);
        let answer = server.send(request.header("content-type", "application/json"), may_repeat)?;
        let is_json = answer.header("content-type") == Some("application/json");
        match answer.json::<serde_json::Value>() {
            Ok(json) if is_json => workspace.ui.print_json(&json),
            _ => workspace.ui.write(&answer.body),
        }
    }
}
