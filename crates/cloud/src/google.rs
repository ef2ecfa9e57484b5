//! An access token for Google Cloud, from Pulumi's variables or the application default credentials.

use std::path::PathBuf;
use std::time::Duration;

use google_cloud_auth::credentials::{
    AccessTokenCredentials, external_account, external_account_authorized_user, impersonated, mds,
    service_account, user_account,
};
use purlin_core::diagnostic::with_causes;
use purlin_core::redact::Redactor;
use purlin_core::{Context, Error, Result};
use purlin_http::retry::{Patience, USUAL_PATIENCE, retry};
use purlin_http::{Failure, block_on};
use purlin_platform::Variables;
use purlin_platform::system::settings_folder;
use serde_json::Value as Json;

const CREDENTIALS: &str = "GOOGLE_CREDENTIALS";
const ACCESS_TOKEN: &str = "GOOGLE_OAUTH_ACCESS_TOKEN";
const CREDENTIALS_FILE: &str = "GOOGLE_APPLICATION_CREDENTIALS";
const METADATA_HOST: &str = "GCE_METADATA_HOST";
/// Set in every pod.
const KUBERNETES: &str = "KUBERNETES_SERVICE_HOST";
/// GKE's metadata server refuses a new pod for its first seconds.
const WAIT_IN_A_POD: Duration = Duration::from_secs(20);
const TIMEOUT: Duration = Duration::from_secs(15);

pub struct Access {
    pub token: String,
    /// Where the credentials came from, for messages.
    pub source: String,
}

impl Access {
    pub fn find(variables: &Variables) -> Result<Self> {
        let (source, json) = if let Some(json) = variables.text(CREDENTIALS) {
            // Google's Terraform provider also takes a path here. The value is not quoted, as it may be a key.
            (CREDENTIALS.to_owned(), fs_err::read_to_string(json).unwrap_or_else(|_| json.to_owned()))
        } else if let Some(token) = variables.text(ACCESS_TOKEN) {
            return Ok(Self { token: token.to_owned(), source: ACCESS_TOKEN.to_owned() });
        } else if let Some(json) = variables.file(CREDENTIALS_FILE)? {
            (CREDENTIALS_FILE.to_owned(), json)
        } else if let Some(path) = gcloud_login(variables) {
            (path.display().to_string(), fs_err::read_to_string(path)?)
        } else {
            return Ok(Self { token: instance_token(variables)?, source: "the metadata server".to_owned() });
        };
        let token = token_for(serde_json::from_str(&json).unwrap_or_default());
        let token = token.with_context(|| format!("cannot use the Google credentials in {source}"))?;
        Ok(Self { token, source })
    }
}

fn gcloud_login(variables: &Variables) -> Option<PathBuf> {
    let usual = || Some(settings_folder(|name| variables.text(name))?.join("gcloud"));
    let folder = variables.text("CLOUDSDK_CONFIG").map(PathBuf::from).or_else(usual)?;
    Some(folder.join("application_default_credentials.json")).filter(|path| path.exists())
}

fn instance_token(variables: &Variables) -> Result<String> {
    let host = variables.text(METADATA_HOST).map(|host| format!("http://{host}"));
    let patience = variables.text(KUBERNETES).map_or(Patience::Tries(1), |_| Patience::For(WAIT_IN_A_POD));
    let token = block_on(async move {
        let ask = || async {
            let instance =
                host.iter().fold(mds::Builder::default(), |instance, host| instance.with_endpoint(host));
            let token = fetch(instance.build_access_token_credentials().ok()).await;
            token.map_err(|failure| Failure::transient(failure.error))
        };
        retry(patience, ask).await
    });
    token.map_err(|failure| {
        tracing::info!(error = %failure.error, "the metadata server gave no token");
        Error::new("found no Google credentials")
            .hint(format!("run `gcloud auth application-default login`, or set {CREDENTIALS_FILE}"))
    })
}

/// `json` is a file of application default credentials.
fn token_for(json: Json) -> Result<String> {
    let mut redactor = Redactor::default();
    learn_secrets(&json, &mut redactor);
    let token = block_on(async move { retry(USUAL_PATIENCE, || fetch(credentials(json.clone()))).await });
    token.map_err(|failure| failure.error.each(|said| redactor.mask(&mut said.message)))
}

/// The library's own error is dropped, since it may quote a key.
fn credentials(json: Json) -> Option<AccessTokenCredentials> {
    let credentials = match json["type"].as_str()? {
        "service_account" => service_account::Builder::new(json).build_access_token_credentials(),
        "authorized_user" => user_account::Builder::new(json).build_access_token_credentials(),
        "impersonated_service_account" => impersonated::Builder::new(json).build_access_token_credentials(),
        "external_account" => external_account::Builder::new(json).build_access_token_credentials(),
        "external_account_authorized_user" => {
            external_account_authorized_user::Builder::new(json).build_access_token_credentials()
        }
        _ => return None,
    };
    credentials.ok()
}

async fn fetch(credentials: Option<AccessTokenCredentials>) -> Result<String, Failure> {
    let credentials = credentials.ok_or_else(|| {
        Error::new("they are malformed, or of a kind that purlin does not support")
            .hint(format!("set {ACCESS_TOKEN} to what `gcloud auth print-access-token` prints"))
    })?;
    match tokio::time::timeout(TIMEOUT, credentials.access_token()).await {
        Ok(Ok(access)) => Ok(access.token),
        Ok(Err(error)) if error.is_transient() => Err(Failure::transient(Error::new(with_causes(&error)))),
        Ok(Err(error)) => Err(Error::new(with_causes(&error)).into()),
        Err(_) => Err(Failure::transient(Error::new("Google's token server did not answer"))),
    }
}

/// The library quotes a server's answer, which may repeat what was sent.
fn learn_secrets(json: &Json, redactor: &mut Redactor) {
    for (key, value) in json.as_object().into_iter().flatten() {
        match (key.as_str(), value) {
            ("private_key" | "client_secret" | "refresh_token" | "Authorization", Json::String(secret)) => {
                redactor.learn(secret)
            }
            _ => learn_secrets(value, redactor),
        }
    }
}
