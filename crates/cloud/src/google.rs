//! An access token for Google Cloud, from Pulumi's variables or the application default credentials.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use purlin_core::{Error, Result};
use purlin_platform::system::settings_folder;
use serde::Deserialize;
use serde_json::{Value as Json, json};
use url::Url;

use crate::Variables;
use crate::http::{self, Call};

const CREDENTIALS: &str = "GOOGLE_CREDENTIALS";
const ACCESS_TOKEN: &str = "GOOGLE_OAUTH_ACCESS_TOKEN";
const CREDENTIALS_FILE: &str = "GOOGLE_APPLICATION_CREDENTIALS";
const METADATA_HOST: &str = "GCE_METADATA_HOST";
const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
const TOKEN_SERVER: &str = "https://oauth2.googleapis.com/token";
const ASSERTION_SECONDS: u64 = 600;

pub struct Access {
    pub token: String,
    /// For messages.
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
        let credentials = serde_json::from_str::<Credentials>(&json).map_err(|_| {
            Error::new("they are malformed, or of a kind that purlin does not support")
                .hint(format!("set {ACCESS_TOKEN} to what `gcloud auth print-access-token` prints"))
        });
        let token = credentials.and_then(|credentials| credentials.token());
        let token =
            token.map_err(|error| error.context(format!("cannot use the Google credentials in {source}")))?;
        Ok(Self { token, source })
    }
}

fn gcloud_login(variables: &Variables) -> Option<PathBuf> {
    let usual = || Some(settings_folder(|name| variables.text(name))?.join("gcloud"));
    let folder = variables.text("CLOUDSDK_CONFIG").map(PathBuf::from).or_else(usual)?;
    Some(folder.join("application_default_credentials.json")).filter(|path| path.exists())
}

fn instance_token(variables: &Variables) -> Result<String> {
    let server = format!("http://{}", variables.text(METADATA_HOST).unwrap_or("169.254.169.254"));
    let path = "computeMetadata/v1/instance/service-accounts/default/token".split('/');
    let call = Call::to_metadata(http::address(METADATA_HOST, &server, path)?)
        .header("Metadata-Flavor", "Google")?;
    let answer = call.send().map_err(|failure| {
        let error = match failure.status {
            Some(_) => Error::from(failure).context("found no Google credentials"),
            None => Error::new("found no Google credentials"),
        };
        error.hint(format!("run `gcloud auth application-default login`, or set {CREDENTIALS_FILE}"))
    })?;
    answer.text("/access_token")
}

/// A file of application default credentials.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Credentials {
    ServiceAccount {
        client_email: String,
        private_key: String,
        #[serde(default)]
        private_key_id: String,
        token_uri: Option<String>,
    },
    AuthorizedUser {
        client_id: String,
        client_secret: String,
        refresh_token: String,
        token_uri: Option<String>,
    },
    /// Workload identity federation: another issuer's token is exchanged for Google's.
    ExternalAccount {
        audience: String,
        subject_token_type: String,
        token_url: String,
        credential_source: Subject,
        service_account_impersonation_url: Option<String>,
    },
    ImpersonatedServiceAccount {
        source_credentials: Box<Credentials>,
        service_account_impersonation_url: String,
        #[serde(default)]
        delegates: Vec<String>,
    },
}

impl Credentials {
    fn token(&self) -> Result<String> {
        let token_server = |named: &Option<String>| address(named.as_deref().unwrap_or(TOKEN_SERVER));
        let grant = |server: Url, fields: &[(&str, &str)], secret: &str| {
            Call::form(server, fields).hiding(secret).send()?.text("/access_token")
        };
        match self {
            Self::ServiceAccount { client_email, private_key, private_key_id, token_uri } => {
                let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
                let server = token_server(token_uri)?;
                let claims = json!({
                    "iss": client_email, "scope": SCOPE, "aud": server.as_str(), "iat": now, "exp": now + ASSERTION_SECONDS,
                });
                let assertion = sign(&claims, private_key, private_key_id)
                    .ok_or_else(|| Error::new("their `private_key` is not an RSA key in PEM"))?;
                let fields = [
                    ("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"),
                    ("assertion", &assertion),
                ];
                grant(server, &fields, &assertion)
            }
            Self::AuthorizedUser { client_id, client_secret, refresh_token, token_uri } => {
                let fields = [
                    ("grant_type", "refresh_token"),
                    ("client_id", client_id),
                    ("client_secret", client_secret),
                    ("refresh_token", refresh_token),
                ];
                grant(token_server(token_uri)?, &fields, refresh_token)
                    .map_err(|error| error.hint("run `gcloud auth application-default login` again"))
            }
            Self::ExternalAccount {
                audience,
                subject_token_type,
                token_url,
                credential_source,
                service_account_impersonation_url,
            } => {
                let subject = credential_source.token()?;
                let fields = [
                    ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"),
                    ("requested_token_type", "urn:ietf:params:oauth:token-type:access_token"),
                    ("audience", audience),
                    ("scope", SCOPE),
                    ("subject_token_type", subject_token_type),
                    ("subject_token", &subject),
                ];
                let token = grant(address(token_url)?, &fields, &subject)?;
                match service_account_impersonation_url {
                    Some(account) => impersonate(account, &token, &[]),
                    None => Ok(token),
                }
            }
            Self::ImpersonatedServiceAccount {
                source_credentials,
                service_account_impersonation_url,
                delegates,
            } => impersonate(service_account_impersonation_url, &source_credentials.token()?, delegates),
        }
    }
}

/// Where an external account's own token is.
#[derive(Deserialize)]
struct Subject {
    file: Option<PathBuf>,
    url: Option<String>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    #[serde(default)]
    format: Json,
    /// Present when the source is AWS, whose `url` gives no token.
    environment_id: Option<String>,
}

impl Subject {
    fn token(&self) -> Result<String> {
        let text = match (&self.file, &self.url) {
            (Some(path), _) => fs_err::read_to_string(path)?,
            (None, Some(url)) if self.environment_id.is_none() => {
                let add =
                    |call: Call, (name, value): (&String, &String)| call.hiding(value).header(name, value);
                let call = self.headers.iter().try_fold(Call::get(address(url)?), add)?;
                String::from_utf8_lossy(&call.send()?.body).into_owned()
            }
            _ => {
                return Err(Error::new(
                    "purlin supports a `credential_source` only if it is a file or a URL",
                )
                .hint(format!("set {ACCESS_TOKEN} instead")));
            }
        };
        let Some(field) = self.format["subject_token_field_name"].as_str() else {
            return Ok(text.trim().to_owned());
        };
        let json: Json = serde_json::from_str(&text).unwrap_or_default();
        let token = json[field].as_str().map(str::to_owned);
        token.ok_or_else(|| Error::new(format!("their `credential_source` gives no `{field}`")))
    }
}

fn address(url: &str) -> Result<Url> {
    http::address::<&str>("an address in them", url, [])
}

fn impersonate(account: &str, token: &str, delegates: &[String]) -> Result<String> {
    let body = json!({ "scope": [SCOPE], "delegates": delegates });
    Call::json(address(account)?, &body).bearer(token)?.send()?.text("/accessToken")
}

/// A JSON Web Token.
fn sign(claims: &Json, pem: &str, key_id: &str) -> Option<String> {
    let der: String = pem.lines().map(str::trim).filter(|line| !line.starts_with("-----")).collect();
    let der = BASE64_STANDARD.decode(der).ok()?;
    let key = RsaKeyPair::from_pkcs8(&der).or_else(|_| RsaKeyPair::from_der(&der)).ok()?;
    let header = json!({ "alg": "RS256", "typ": "JWT", "kid": key_id });
    let message = [&header, claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let mut signature = vec![0; key.public_modulus_len()];
    key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), message.as_bytes(), &mut signature).ok()?;
    Some(format!("{message}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
}
