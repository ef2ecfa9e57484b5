//! Choosing the backend, and forgetting it. The choice is shared with Pulumi.

use purlin_cloud::server::Server;
use purlin_core::{Error, ErrorClass, Result, err};
use purlin_report::text::one_line;
use purlin_store::without_credentials;
use serde_json::{Map, Value as Json, json};

use crate::credentials::{CURRENT, LOCAL_URL, url_of, write_json};
use crate::server::{TOKENS, name_at};
use crate::variables::{BACKEND_URL, OWN_ACCESS_TOKEN};
use crate::workspace::Workspace;

/// Without a `url`, it is the present backend.
pub fn log_in(workspace: &Workspace, url: Option<String>, oidc_token: Option<&str>) -> Result<()> {
    let (mut credentials, mut user) = (workspace.credentials.read()?, workspace.variables.user());
    let chosen = url.map(|url| workspace.credentials.parse_location(url, &workspace.folder)).transpose()?;
    if let Some(chosen) = &chosen
        && chosen.make_folder()?
    {
        workspace.ui.note(format!("{} did not exist, and is now an empty backend.", chosen.url));
    }
    let mut location = chosen.map_or_else(|| workspace.backend_location(), Ok)?;
    if let Some(folder) = &location.folder {
        // A relative URL would name another backend in every folder.
        if !location.url.starts_with("file:///") && !location.url.starts_with(LOCAL_URL) {
            location.url = url_of(&fs_err::canonicalize(folder)?);
        }
    }
    if location.is_server() {
        let server = workspace.credentials.server_at(&location.url)?;
        let token;
        (token, user) = sign_in(workspace, &server, oidc_token)?;
        location.url = server.url().to_owned();
        let mut tokens = credentials.get(TOKENS).and_then(Json::as_object).cloned().unwrap_or_default();
        tokens.insert(location.url.clone(), token.into());
        credentials.insert(TOKENS.into(), tokens.into());
    } else if oidc_token.is_some() {
        return Err(Error::new("--oidc-token is for a purlin server")
            .hint("give the server's URL, or leave the flag out")
            .class(ErrorClass::Usage));
    } else {
        workspace.open_backend(&location)?;
    }
    let url = &location.url;
    credentials.insert(CURRENT.into(), url.as_str().into());
    write_json(&workspace.credentials.path(), credentials)?;
    workspace.ui.print(&format!("Logged in as {} ({})", one_line(&user), location.shown()))?;
    if !workspace.backend_location().is_ok_and(|current| current.url == *url) {
        workspace.ui.warn(err!("{BACKEND_URL}, or `backend` in Pulumi.yaml, overrides this here"));
    }
    Ok(())
}

/// Returns a token that the server takes, and the name that it has there.
fn sign_in(workspace: &Workspace, server: &Server, oidc_token: Option<&str>) -> Result<(String, String)> {
    let check = |token: String| {
        name_at(&server.clone().with_token(&token)).map(|name| (token.trim().to_owned(), name))
    };
    if let Some(given) = oidc_token {
        let given = given.strip_prefix("file://").map_or(Ok(given.to_owned()), fs_err::read_to_string)?;
        let issued: Json = server.post("token-exchange", &json!({ "token": given }))?;
        return check(issued["token"].as_str().unwrap_or_default().to_owned());
    }
    let known = match workspace.credentials.token_for(server)?.map(check) {
        Some(Ok(signed_in)) => return Ok(signed_in),
        Some(refused) if workspace.variables.text(OWN_ACCESS_TOKEN).is_some() => return refused,
        known => known,
    };
    let question = format!("Paste a token from {}/tokens:", server.url());
    let typed = match workspace.ui.is_interactive() {
        true => workspace.ui.ask_secretly(&question)?,
        false => workspace.ui.piped_line()?.unwrap_or_default(),
    };
    if !typed.trim().is_empty() {
        return check(typed);
    }
    known.unwrap_or_else(|| {
        let url = server.url();
        let hint =
            format!("create one at {url}/tokens, and give it in {OWN_ACCESS_TOKEN} or on standard input");
        Err(err!("{url} needs a token").hint(hint).class(ErrorClass::Usage))
    })
}

pub fn log_out(workspace: &Workspace, url: Option<String>, all: bool) -> Result<()> {
    let mut credentials = if all { Map::new() } else { workspace.credentials.read()? };
    let current = credentials.get(CURRENT).and_then(Json::as_str).map(str::to_owned);
    let url = url.or(current.clone());
    credentials.retain(|key, _| key != CURRENT || url != current);
    for by_url in credentials.values_mut().filter_map(Json::as_object_mut) {
        by_url.retain(|known, _| Some(known) != url.as_ref());
    }
    // Keys of a later Pulumi alone would not look like a login file.
    if !credentials.is_empty() && !credentials.contains_key(CURRENT) {
        credentials.entry(TOKENS).or_insert_with(|| Map::new().into());
    }
    write_json(&workspace.credentials.path(), credentials)?;
    workspace.ui.print(&match url {
        _ if all => "Logged out of everything".into(),
        Some(url) => format!("Logged out of {}", without_credentials(&url)),
        None => "Not logged in".into(),
    })
}
