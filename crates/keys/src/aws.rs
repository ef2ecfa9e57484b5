//! `awskms://KEY`: AWS Key Management Service.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use object_store::aws::{AwsAuthorizer, AwsCredential};
use object_store::client::HttpRequest;
use purlin_cloud::aws::Account;
use purlin_core::{Error, Result};
use serde_json::{Value as Json, json};
use url::Url;
use zeroize::Zeroizing;

use crate::location::Location;
use crate::{Keeper, User};
use purlin_cloud::http::{self, Answer, Call};

const CONTEXT_PREFIX: &str = "context_";
const OPTIONS: [&str; 7] = ["region", "profile", "role", "endpoint", "disableSSL", "fips", "dualstack"];
/// These tune Go's SDK, and change nothing about which key is used.
const IGNORED_OPTIONS: [&str; 6] = [
    "awssdk",
    "hostname_immutable",
    "rate_limiter_capacity",
    "request_checksum_calculation",
    "response_checksum_validation",
    "s3ForcePathStyle",
];

pub struct Kms {
    key_id: String,
    context: BTreeMap<String, String>,
    location: Location,
    account: OnceCell<Result<Account>>,
}

impl Kms {
    pub fn at(mut location: Location) -> Result<Self> {
        let context = location.options.extract_if(.., |name, _| name.starts_with(CONTEXT_PREFIX));
        let context = context.map(|(name, value)| (name[CONTEXT_PREFIX.len()..].to_owned(), value)).collect();
        location.allow_only(&[&OPTIONS[..], &IGNORED_OPTIONS].concat())?;
        ["disableSSL", "fips", "dualstack"].iter().try_for_each(|name| location.is_on(name).map(drop))?;
        let key_id = location.segments.join("/");
        if key_id.starts_with("arn:") && !location.is_rooted {
            return Err(Error::new("an ARN needs three slashes before it").hint("write awskms:///arn:..."));
        }
        Ok(Self { key_id, context, location, account: OnceCell::new() })
    }

    fn account(&self) -> Result<&Account> {
        let load = || {
            let (profile, region) = (self.location.option("profile"), self.location.option("region"));
            let account = Account::load(profile.as_deref(), region.as_deref())?;
            Ok(self.location.option("role").iter().fold(account, |account, role| account.assuming(role)))
        };
        self.account.get_or_init(load).as_ref().map_err(Error::clone)
    }

    fn region<'a>(&'a self, account: &'a Account) -> Result<&'a str> {
        let of_arn = self.key_id.strip_prefix("arn:").and_then(|arn| arn.split(':').nth(2));
        let is_name = |region: &&str| {
            !region.is_empty() && region.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'-')
        };
        account.region().or(of_arn).filter(is_name).ok_or_else(|| {
            Error::new("no valid AWS region is set").hint("add ?region=REGION to the URL, or set AWS_REGION")
        })
    }

    fn endpoint(&self, user: &User, account: &Account, region: &str) -> Result<Url> {
        let scheme = if self.location.is_on("disableSSL")? { "http" } else { "https" };
        let endpoint = match self.location.option("endpoint").or_else(|| account.endpoint("KMS")) {
            Some(endpoint) if endpoint.contains("://") => endpoint,
            Some(host) => format!("{scheme}://{host}"),
            None => {
                let is_fips = self.location.is_on("fips")? || user.variables.is_on("AWS_USE_FIPS_ENDPOINT");
                let is_dual =
                    self.location.is_on("dualstack")? || user.variables.is_on("AWS_USE_DUALSTACK_ENDPOINT");
                format!("https://{}", host(region, is_fips, is_dual))
            }
        };
        http::address("the KMS endpoint", &endpoint, [""])
    }

    fn call(&self, user: &User, action: &str, mut body: Json) -> Result<Answer> {
        if !self.context.is_empty() {
            body["EncryptionContext"] = json!(self.context);
        }
        let account = self.account()?;
        let region = self.region(account)?;
        let call =
            Call::post(self.endpoint(user, account, region)?, "application/x-amz-json-1.1", body.to_string())
                .hiding(body["Plaintext"].as_str().unwrap_or_default())
                .header("X-Amz-Target", &format!("TrentService.{action}"))?;
        Ok(sign(call, credential(account)?.as_ref(), region)?.send()?)
    }
}

impl Keeper for Kms {
    fn wrap(&self, user: &User, key: &[u8]) -> Result<Vec<u8>> {
        let body = json!({ "KeyId": self.key_id, "Plaintext": BASE64_STANDARD.encode(key) });
        self.call(user, "Encrypt", body)?.bytes("/CiphertextBlob")
    }

    /// The ciphertext names its key, so it still opens after an alias has moved on to another.
    fn unwrap(&self, user: &User, wrapped: &[u8]) -> Result<Zeroizing<Vec<u8>>> {
        let body = json!({ "CiphertextBlob": BASE64_STANDARD.encode(wrapped) });
        self.call(user, "Decrypt", body)?.bytes("/Plaintext").map(Zeroizing::new)
    }
}

fn host(region: &str, is_fips: bool, is_dual_stack: bool) -> String {
    let domain = match (region.split('-').next(), is_dual_stack) {
        (Some("cn"), false) => "amazonaws.com.cn",
        (Some("cn"), true) => "api.amazonwebservices.com.cn",
        (Some("eusc"), false) => "amazonaws.eu",
        (Some("eusc"), true) => "api.amazonwebservices.eu",
        (_, false) => "amazonaws.com",
        (_, true) => "api.aws",
    };
    format!("kms{}.{region}.{domain}", if is_fips { "-fips" } else { "" })
}

fn credential(account: &Account) -> Result<Arc<AwsCredential>> {
    let source = account.credentials();
    purlin_cloud::block_on(async move { source.get_credential().await }).map_err(|error| match error {
        object_store::Error::Generic { source, .. } => Error::new(source.to_string()),
        other => Error::new(other.to_string()),
    })
}

fn sign(mut call: Call, credential: &AwsCredential, region: &str) -> Result<Call> {
    let token = credential.token.as_deref().unwrap_or_default();
    // The signer would panic on these.
    if credential.key_id.chars().chain(token.chars()).any(char::is_control) {
        return Err(Error::new(
            "the AWS access key id or session token has a line break or another control character",
        ));
    }
    let mut request = HttpRequest::new(call.body.clone().into());
    *request.method_mut() = reqwest::Method::POST;
    *request.uri_mut() =
        call.url.as_str().parse().map_err(|_| Error::new("the KMS endpoint is malformed"))?;
    *request.headers_mut() = call.headers;
    AwsAuthorizer::new(credential, "kms", region)
        .try_authorize(&mut request, None)
        .map_err(|error| Error::new(format!("cannot sign the request: {error}")))?;
    call.headers = request.into_parts().0.headers;
    Ok(call.hiding(token))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_partition_has_its_own_domain() {
        assert_eq!(host("eu-west-1", false, false), "kms.eu-west-1.amazonaws.com");
        assert_eq!(host("us-gov-west-1", true, true), "kms-fips.us-gov-west-1.api.aws");
        assert_eq!(host("cn-north-1", false, false), "kms.cn-north-1.amazonaws.com.cn");
    }
}
