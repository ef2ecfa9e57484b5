//! `awskms://KEY`: AWS Key Management Service.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use purlin_cloud::aws::{Account, GO_SDK_OPTIONS, Service, is_region, json_call};
use purlin_core::{Error, Result};
use purlin_http::Answer;
use serde_json::{Value as Json, json};
use url::Url;
use zeroize::Zeroizing;

use crate::location::Location;
use crate::{KeyService, User};

const KMS: Service = Service { id: "KMS", name: "kms" };
const CONTEXT_PREFIX: &str = "context_";
const OPTIONS: [&str; 7] = ["region", "profile", "role", "endpoint", "disableSSL", "fips", "dualstack"];
/// Like [`GO_SDK_OPTIONS`], these change nothing about which key is used.
const IGNORED_OPTIONS: [&str; 2] = ["hostname_immutable", "s3ForcePathStyle"];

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
        location.allow_only(&[&OPTIONS[..], &GO_SDK_OPTIONS, &IGNORED_OPTIONS].concat())?;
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
        account.region().or(of_arn).filter(|region| is_region(region)).ok_or_else(|| {
            Error::new("no valid AWS region is set").hint("add ?region=REGION to the URL, or set AWS_REGION")
        })
    }

    fn endpoint(&self, account: &Account, region: &str) -> Result<Url> {
        let scheme = if self.location.is_on("disableSSL")? { "http" } else { "https" };
        let endpoint = match self.location.option("endpoint").or_else(|| account.endpoint(KMS.id)) {
            Some(endpoint) if endpoint.contains("://") => endpoint,
            Some(host) => format!("{scheme}://{host}"),
            None => {
                let is_fips = self.location.is_on("fips")? || account.uses_fips();
                let is_dual = self.location.is_on("dualstack")? || account.uses_dual_stack();
                format!("https://{}", KMS.host(region, is_fips, is_dual))
            }
        };
        purlin_http::address("the KMS endpoint", &endpoint, [""])
    }

    fn call(&self, action: &str, mut body: Json) -> Result<Answer> {
        if !self.context.is_empty() {
            body["EncryptionContext"] = json!(self.context);
        }
        let account = self.account()?;
        let region = self.region(account)?;
        let call = json_call(self.endpoint(account, region)?, &format!("TrentService.{action}"), &body)?;
        let call = call.hiding(body["Plaintext"].as_str().unwrap_or_default());
        Ok(account.sign(call, &KMS, region)?.send()?)
    }
}

impl KeyService for Kms {
    fn wrap(&self, _: &User, key: &[u8]) -> Result<Vec<u8>> {
        let body = json!({ "KeyId": self.key_id, "Plaintext": BASE64_STANDARD.encode(key) });
        self.call("Encrypt", body)?.bytes("/CiphertextBlob")
    }

    /// The ciphertext names its key, so it still opens after an alias has moved on to another.
    fn unwrap(&self, _: &User, wrapped: &[u8]) -> Result<Zeroizing<Vec<u8>>> {
        let body = json!({ "CiphertextBlob": BASE64_STANDARD.encode(wrapped) });
        self.call("Decrypt", body)?.bytes("/Plaintext").map(Zeroizing::new)
    }
}
