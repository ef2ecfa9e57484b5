//! An access token from Microsoft Entra, looked for in the order of Azure's own libraries.

use std::process::Stdio;
use std::time::Duration;

use purlin_core::{Error, Result};
use serde_json::Value as Json;
use tokio::process::Command;

use crate::Variables;
use crate::http::{self, Call};

const CLIENT: &str = "AZURE_CLIENT_ID";
const TENANT: &str = "AZURE_TENANT_ID";
const AUTHORITY: &str = "AZURE_AUTHORITY_HOST";
const IDENTITY_ENDPOINT: &str = "IDENTITY_ENDPOINT";
const METADATA_HOST: &str = "AZURE_POD_IDENTITY_AUTHORITY_HOST";
const CLI_TIMEOUT: Duration = Duration::from_secs(60);

pub fn token(variables: &Variables, resource: &str) -> Result<String> {
    let wants_cli = variables.is_on("AZURE_KEYVAULT_AUTH_VIA_CLI")
        || matches!(variables.text("AZURE_TOKEN_CREDENTIALS"), Some("dev" | "AzureCLICredential"));
    let token = if wants_cli {
        from_cli(variables, resource)
    } else if let Some(secret) = variables.text("AZURE_CLIENT_SECRET") {
        for_application(variables, resource, &[("client_secret", secret)], secret)
    } else if variables.text("AZURE_CLIENT_CERTIFICATE_PATH").is_some() {
        // Going on to the next source would act as someone else than was meant.
        Err(Error::new("client certificates are not supported")
            .hint("use `az login --service-principal`, and set AZURE_TOKEN_CREDENTIALS=dev"))
    } else if let Some(assertion) = variables.file("AZURE_FEDERATED_TOKEN_FILE")? {
        let kind = ("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer");
        for_application(
            variables,
            resource,
            &[kind, ("client_assertion", assertion.trim())],
            assertion.trim(),
        )
    } else {
        for_managed_identity(variables, resource).transpose().unwrap_or_else(|| from_cli(variables, resource))
    };
    token.map_err(|error| error.context("cannot sign in to Azure"))
}

fn for_application(
    variables: &Variables,
    resource: &str,
    proof: &[(&str, &str)],
    secret: &str,
) -> Result<String> {
    let needed = |name| variables.text(name).ok_or_else(|| Error::new(format!("{name} is not set")));
    let authority = variables.text(AUTHORITY).unwrap_or("https://login.microsoftonline.com");
    let url = http::address(AUTHORITY, authority, [needed(TENANT)?, "oauth2", "v2.0", "token"])?;
    let scope = format!("{resource}/.default");
    let fields = [("grant_type", "client_credentials"), ("client_id", needed(CLIENT)?), ("scope", &scope)];
    Call::form(url, &[&fields, proof].concat()).hiding(secret).send()?.text("/access_token")
}

/// `None` if this machine has no identity.
fn for_managed_identity(variables: &Variables, resource: &str) -> Result<Option<String>> {
    let hosted = variables.text(IDENTITY_ENDPOINT).zip(variables.text("IDENTITY_HEADER"));
    let (mut call, version) = match hosted {
        Some((endpoint, secret)) => {
            let call = Call::to_metadata(http::address::<&str>(IDENTITY_ENDPOINT, endpoint, [])?);
            (call.hiding(secret).header("X-IDENTITY-HEADER", secret)?, "2019-08-01")
        }
        None => {
            let server = variables.text(METADATA_HOST).unwrap_or("http://169.254.169.254");
            let url = http::address(METADATA_HOST, server, ["metadata", "identity", "oauth2", "token"])?;
            (Call::to_metadata(url).header("Metadata", "true")?, "2018-02-01")
        }
    };
    let client = variables.text(CLIENT).map(|client| ("client_id", client));
    call.url
        .query_pairs_mut()
        .extend_pairs([("api-version", version), ("resource", resource)])
        .extend_pairs(client);
    let token = call.send().map_err(Error::from).and_then(|answer| answer.text("/access_token"));
    if hosted.is_some() { token.map(Some) } else { Ok(token.ok()) }
}

fn from_cli(variables: &Variables, resource: &str) -> Result<String> {
    let mut command = Command::new(purlin_platform::programs::script_name("az"));
    command.args(["account", "get-access-token", "--output", "json", "--resource", resource]);
    command.args(variables.text(TENANT).iter().flat_map(|tenant| ["--tenant", tenant]));
    command.stdin(Stdio::null()).kill_on_drop(true);
    let output = crate::block_on(async move { tokio::time::timeout(CLI_TIMEOUT, command.output()).await })
        .map_err(|_| Error::new("`az` did not answer"))?
        .map_err(|error| {
            Error::new(format!("found no credentials, and cannot run `az`: {error}"))
                .hint(format!("run `az login`, or set {TENANT}, {CLIENT} and AZURE_CLIENT_SECRET"))
        })?;
    let json: Json = serde_json::from_slice(&output.stdout).unwrap_or_default();
    json["accessToken"].as_str().map(str::to_owned).ok_or_else(|| {
        let said = String::from_utf8_lossy(&output.stderr);
        Error::new(format!("`az` gave no token: {}", said.lines().next().unwrap_or("it did not say why")))
            .hint("run `az login`")
    })
}
