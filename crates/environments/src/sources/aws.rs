//! `aws-login`, `aws-secrets` and `aws-parameter-store`.

use purlin_cloud::aws::{Account, Keys, Service, Session};
use purlin_core::Result;
use purlin_core::record::parse_duration;
use purlin_http::{Answer, Call};
use purlin_platform::Variables;
use serde_json::json;

use super::{each, optional, required};
use crate::value::Entries;
use crate::{Environments, Kind, Value};

/// The longest that a role allows unless it has been set up for more.
const DEFAULT_DURATION: &str = "1h";
const SECRETS_MANAGER: Service = Service { id: "Secrets Manager", name: "secretsmanager" };
const PARAMETER_STORE: Service = Service { id: "SSM", name: "ssm" };

/// Signs in with the `login` among the inputs, or else as whoever runs purlin.
pub fn account(inputs: &Value) -> Result<Account> {
    let account = Account::load(None, optional(inputs, "region"))?;
    Ok(inputs.get("login").map(keys).transpose()?.into_iter().fold(account, Account::with_keys))
}

fn keys(login: &Value) -> Result<Keys> {
    Ok(Keys {
        id: required(login, "accessKeyId")?.to_owned(),
        secret: required(login, "secretAccessKey")?.to_owned(),
        token: optional(login, "sessionToken").map(str::to_owned),
    })
}

pub fn login(environments: &Environments, inputs: &Value) -> Result<Value> {
    let given = inputs.under("static").unwrap_or_default();
    let policies = inputs.get("oidc").and_then(|role| role.get("policyArns"));
    let policies = policies.into_iter().flat_map(Value::children);
    let Keys { id, secret, token } = match inputs.get("oidc") {
        None => keys(&given)?,
        Some(role) => Account::load(None, None)?.open_session(Session {
            role: required(role, "roleArn")?.to_owned(),
            name: required(role, "sessionName")?.to_owned(),
            seconds: parse_duration(optional(role, "duration").unwrap_or(DEFAULT_DURATION))? as i32,
            policies: policies.map(|arn| arn.to_text(true)).collect(),
            identity_token: identity_token(&environments.variables)?,
        })?,
    };
    let entry =
        |key: &str, text: String, secret| (key.to_owned(), Value::from(text.as_str()).secret_if(secret));
    let id = entry("accessKeyId", id, given.get("accessKeyId").is_some_and(|id| id.secret));
    let token = token.map(|token| entry("sessionToken", token, true));
    Ok(Entries::from_iter([id, entry("secretAccessKey", secret, true)].into_iter().chain(token)).into())
}

/// purlin issues no tokens, so it presents that of the place where it runs.
fn identity_token(variables: &Variables) -> Result<Option<String>> {
    if let Some(token) = variables.file("AWS_WEB_IDENTITY_TOKEN_FILE")? {
        return Ok(Some(token.trim().to_owned()));
    }
    const GITHUB: &str = "ACTIONS_ID_TOKEN_REQUEST_URL";
    let Some(url) = variables.text(GITHUB) else { return Ok(None) };
    let Some(bearer) = variables.text("ACTIONS_ID_TOKEN_REQUEST_TOKEN") else { return Ok(None) };
    let mut url = purlin_http::address::<&str>(GITHUB, url, [])?;
    url.query_pairs_mut().append_pair("audience", "sts.amazonaws.com");
    Call::get(url).bearer(bearer)?.send()?.text("/value").map(Some)
}

pub fn secrets(_: &Environments, inputs: &Value) -> Result<Value> {
    let account = account(inputs)?;
    each(inputs, "get", |entry| {
        let mut body = json!({ "SecretId": required(entry, "secretId")? });
        for (input, field) in [("versionId", "VersionId"), ("versionStage", "VersionStage")] {
            if let Some(text) = optional(entry, input) {
                body[field] = text.into();
            }
        }
        let answer = account.call(&SECRETS_MANAGER, "secretsmanager.GetSecretValue", &body)?;
        let text = answer.text("/SecretString");
        let bytes = text.map(String::into_bytes).or_else(|_| answer.bytes("/SecretBinary"))?;
        Ok(Value::from_bytes(&bytes).secret_if(true))
    })
}

pub fn parameters(_: &Environments, inputs: &Value) -> Result<Value> {
    let account = account(inputs)?;
    each(inputs, "get", |entry| {
        let decrypt = entry.get("decrypt").is_some_and(|flag| matches!(flag.kind, Kind::Bool(true)));
        let body = json!({ "Name": required(entry, "name")?, "WithDecryption": decrypt });
        parameter(&account.call(&PARAMETER_STORE, "AmazonSSM.GetParameter", &body)?)
    })
}

fn parameter(answer: &Answer) -> Result<Value> {
    let text = answer.text("/Parameter/Value")?;
    match answer.text("/Parameter/Type")?.as_str() {
        "String" => Ok(text.as_str().into()),
        "StringList" => Ok(Vec::from_iter(text.split(',').map(Value::from)).into()),
        _ => Ok(Value::from(text.as_str()).secret_if(true)),
    }
}
