//! Where an aws provider points. Pulumi's plugin wraps Terraform's provider, so this serves both.

use std::collections::BTreeSet;
use std::time::Duration;

use purlin_core::identity::Location;
use purlin_core::json::{self, Secrets};
use purlin_core::provider::{INTERNAL, Provider};
use purlin_core::{Properties, Record, Result, Value, err};
use sha2::{Digest, Sha256};
use url::Url;

pub const PACKAGE: &str = "aws";
const PATIENCE: Duration = Duration::from_secs(30);

// Config keys have several spellings, so they are matched by their letters alone and in the singular.
const CREDENTIALS: [&str; 5] =
    ["accesskey", "ec2metadataserviceendpoint", "profile", "sharedconfigfile", "sharedcredentialsfile"];
/// In the order in which they are assumed.
const ROLES: [&str; 2] = ["assumerolewithwebidentity", "assumerole"];
const PUBLIC_DOMAINS: [&str; 3] = [".amazonaws.com", ".amazonaws.com.cn", ".api.aws"];
/// By how their regions start. Each has accounts and bucket names of its own.
const PARTITIONS: [&str; 5] = ["cn-", "eu-iso", "eusc-", "us-gov-", "us-iso"];

pub fn locate(provider: &Record) -> Location {
    let config = &provider.inputs;
    let region = config_value(config, "region").and_then(|region| region.scalar_text());
    let service = endpoints(config).map(|endpoints| {
        let in_partition = |start: &&str| region.as_ref().is_some_and(|region| region.starts_with(start));
        let mut places = BTreeSet::from_iter(endpoints.into_iter().map(|(_, url)| url));
        places.extend(PARTITIONS.into_iter().find(in_partition).map(str::to_owned));
        Vec::from_iter(places).join(" ")
    });
    let roles = roles(config);
    let allowed = config_value(config, "allowedaccountid").map(items).unwrap_or_default();
    let account = match (roles.last(), &allowed[..]) {
        (Some(role), _) if let Some(arn) = role.as_str() => arn.split(':').nth(4).map(str::to_owned),
        (_, [only]) => only.scalar_text(),
        _ => None,
    };
    Location {
        service,
        credentials: credentials(provider, roles),
        account: account.filter(|account| !account.is_empty()),
        region,
        is_ambient: false,
    }
}

/// `config` is what the provider was configured with.
pub async fn locate_account(provider: &dyn Provider, config: &Properties) -> Result<Location> {
    // The keys are then for some other service, and must not be sent to Amazon's STS.
    let lacks_sts =
        |found: Vec<(String, String)>| !found.is_empty() && found.iter().all(|(name, _)| name != "sts");
    if endpoints(config).is_none_or(lacks_sts) {
        return Ok(Location::default());
    }
    let ask = async {
        let none = Properties::new();
        let caller = provider.invoke("aws:index/getCallerIdentity:getCallerIdentity", &none, false).await?;
        let region = provider.invoke("aws:index/getRegion:getRegion", &none, false).await?;
        let text = |result: &Properties, key| result.get(key)?.scalar_text().filter(|text| !text.is_empty());
        Ok(Location {
            account: text(&caller, "accountId"),
            region: text(&region, "region").or_else(|| text(&region, "name")),
            ..Location::default()
        })
    };
    tokio::time::timeout(PATIENCE, ask).await.map_err(|_| {
        err!("the provider did not say within {} seconds which account it is in", PATIENCE.as_secs())
            .hint("check its credentials, or name the account in its setting `allowedAccountIds`")
    })?
}

fn config_value(config: &Properties, letters: &str) -> Option<Value> {
    let is_it = |key: &str| {
        let key = key.replace('_', "").to_lowercase();
        key.strip_suffix('s').unwrap_or(&key) == letters
    };
    let is_set = |value: &Value| !value.is_null() && value.as_str() != Some("");
    let (_, value) = config.iter().find(|(key, value)| is_it(key) && is_set(value))?;
    // Stack config and the SDKs give every list and object as JSON text.
    let text = value.as_str().filter(|text| text.trim_start().starts_with(['[', '{']));
    Some(text.and_then(json::parse).unwrap_or_else(|| value.clone()))
}

/// A list's items, or a single value as the only one.
fn items(value: Value) -> Vec<Value> {
    value.as_array().map_or_else(|| vec![value.clone()], <[_]>::to_vec)
}

fn is_hidden(value: &Value) -> bool {
    value.contains_unknown() || value.contains_sealed()
}

/// The services that are not Amazon's own, each with its URL. `None` if that cannot be seen.
fn endpoints(config: &Properties) -> Option<Vec<(String, String)>> {
    let mut found = Vec::new();
    for block in config_value(config, "endpoint").map(items).unwrap_or_default() {
        if is_hidden(&block) {
            return None;
        }
        for (service, url) in block.as_object()? {
            let Some(text) = url.as_str().filter(|text| !text.is_empty()) else { continue };
            let url = Url::parse(text).ok();
            let host = url.as_ref().and_then(Url::host_str).unwrap_or(text);
            if PUBLIC_DOMAINS.iter().any(|domain| host.ends_with(domain)) {
                continue;
            }
            let host = if host == "localhost" { "127.0.0.1" } else { host };
            let port = url.as_ref().and_then(Url::port).map(|port| format!(":{port}")).unwrap_or_default();
            let path = url.as_ref().map_or("", |url| url.path().trim_end_matches('/'));
            found.push((service.clone(), format!("{host}{port}{path}")));
        }
    }
    Some(found)
}

/// The ARN of each role that is assumed. A session's name, length and tags do not choose the account.
fn roles(config: &Properties) -> Vec<Value> {
    let blocks = ROLES.into_iter().filter_map(|letters| config_value(config, letters)).flat_map(items);
    let role = |block: Value| match block.as_object() {
        Some(fields) => config_value(fields, "rolearn"),
        None => Some(block),
    };
    blocks.filter_map(role).collect()
}

fn credentials(provider: &Record, roles: Vec<Value>) -> String {
    let mut chosen = Properties::new();
    for letters in CREDENTIALS {
        if let Some(value) = config_value(&provider.inputs, letters) {
            chosen.insert(letters.into(), items(value).into());
        }
    }
    if !roles.is_empty() {
        chosen.insert("roles".into(), roles.into());
    }
    let internal = provider.inputs.get(INTERNAL).and_then(Value::as_object);
    if let Some(mappings) = internal.and_then(|internal| internal.get("envVarMappings")) {
        chosen.insert("variables".into(), mappings.clone());
    }
    if chosen.is_empty() {
        return String::new();
    }
    let chosen = Value::from(chosen);
    let text = match json::encode(&chosen, Secrets::Shown) {
        Ok(json) if !is_hidden(&chosen) => json.to_string(),
        // Config that cannot be seen equals no other provider's.
        _ => format!("{} {}", provider.urn, provider.id_or_empty()),
    };
    hex::encode(Sha256::digest(text))
}

#[cfg(test)]
mod tests {
    use purlin_core::{TypeToken, Urn};
    use serde_json::{Value as Json, json};

    use super::*;

    fn provider(name: &str, config: Json) -> Record {
        let token = TypeToken::provider(PACKAGE).unwrap();
        let mut record = Record::new(Urn::from_parts("dev", "demo", token.as_str(), name), token, true);
        record.inputs = json::decode(config).unwrap().as_object().unwrap().clone();
        record
    }

    fn location(config: Json) -> Location {
        locate(&provider("a", config))
    }

    #[test]
    fn the_last_role_or_the_one_allowed_account_gives_the_account() {
        let role = |account| json!({"roleArn": format!("arn:aws:iam::{account}:role/ci")});
        let chain = json!([role("111"), role("222")]);
        let cases = [
            (json!({"assumeRoles": chain}), Some("222")),
            (json!({"assumeRoles": chain.to_string()}), Some("222")),
            (
                json!({"assumeRole": role("111").to_string(), "assumeRoleWithWebIdentity": role("333")}),
                Some("111"),
            ),
            (json!({"allowed_account_ids": "[\"444\"]"}), Some("444")),
            (json!({"allowedAccountIds": ["444", "555"]}), None),
            (json!({"profile": "prod"}), None),
        ];
        for (config, account) in cases {
            assert_eq!(location(config).account.as_deref(), account);
        }
    }

    #[test]
    fn only_config_that_chooses_a_place_changes_the_location() {
        let base =
            json!({"region": "eu-west-1", "profile": "a", "endpoints": [{"s3": "http://localhost:5000/"}]});
        let with = |key: &str, value: Json| {
            let mut config = base.clone();
            config[key] = value;
            location(config)
        };
        let usual = location(base.clone());
        let both = json!([{"s3": "http://127.0.0.1:5000", "iam": "http://127.0.0.1:5000"}]);
        assert_eq!(with("endpoints", both.to_string().into()), usual);
        for key in ["defaultTags", "maxRetries", "version", "token", "skipRegionValidation"] {
            assert_eq!(with(key, "1".into()), usual);
        }
        for key in ["profile", "accessKey", "sharedConfigFiles"] {
            assert_ne!(with(key, "b".into()).credentials, usual.credentials);
        }
        let public = with("endpoints", json!([{"s3": "https://s3-fips.us-east-1.amazonaws.com"}]));
        assert_eq!(public.service.unwrap(), "");
        assert_ne!(with("region", "cn-north-1".into()).service, usual.service);
    }

    #[test]
    fn config_that_cannot_be_seen_equals_no_other() {
        let [first, second] = ["a", "b"].map(|name| {
            let mut record = provider(name, json!({}));
            record.inputs.extend(["assumeRoles", "endpoints"].map(|key| (key.to_owned(), Value::unknown())));
            locate(&record)
        });
        assert_ne!(first.credentials, second.credentials);
        assert_eq!((first.service, first.account), (None, None));
    }
}
