//! `azurekeyvault://VAULT.vault.azure.net/keys/KEY[/VERSION]`: Azure Key Vault.

use std::cell::OnceCell;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use purlin_core::{Error, Result};
use serde_json::json;
use zeroize::Zeroizing;

use crate::location::Location;
use crate::{KeyService, User};
use purlin_http::Call;

const API_VERSION: &str = "api-version=7.4";

pub struct KeyVault {
    host: String,
    /// What a token must be for. It follows from the host, so no host is sent a token that is good at another.
    resource: String,
    /// The key's name, and perhaps its version.
    key: Vec<String>,
    algorithm: String,
    token: OnceCell<Result<String>>,
}

impl KeyVault {
    pub fn at(location: Location) -> Result<Self> {
        location.allow_only(&["algorithm"])?;
        let is_host =
            |host: &str| host.bytes().all(|c| c.is_ascii_alphanumeric() || matches!(c, b'-' | b'.'));
        if let [host, collection, key @ ..] = location.segments.as_slice()
            && is_host(host)
            && collection == "keys"
            && matches!(key.len(), 1 | 2)
            && let Some((_, cloud)) = host.split_once(".vault.")
        {
            let (host, resource) = (host.clone(), format!("https://vault.{cloud}"));
            let algorithm = location.option("algorithm").unwrap_or_else(|| "RSA-OAEP-256".into());
            return Ok(Self { host, resource, key: key.to_vec(), algorithm, token: OnceCell::new() });
        }
        Err(Error::new("it does not name a key")
            .hint("write azurekeyvault://VAULT.vault.azure.net/keys/KEY/VERSION"))
    }

    fn call(&self, user: &User, operation: &str, bytes: &[u8]) -> Result<Vec<u8>> {
        let token = self.token.get_or_init(|| purlin_cloud::azure::token(&user.variables, &self.resource));
        let path = ["keys"].into_iter().chain(self.key.iter().map(String::as_str)).chain([operation]);
        let mut url = purlin_http::address("the vault", &format!("https://{}", self.host), path)?;
        url.set_query(Some(API_VERSION));
        let value = BASE64_URL_SAFE_NO_PAD.encode(bytes);
        let call = Call::json(url, &json!({ "alg": self.algorithm, "value": value })).hiding(&value);
        let answer = call.bearer(token.as_ref().map_err(Error::clone)?)?.send().map_err(|failure| {
            if failure.status == Some(400) && operation == "decrypt" && self.key.len() == 1 {
                let hint =
                    "if the key has been rotated, the URL must end in the version that was in use before";
                failure.error.hint(hint)
            } else {
                failure.if_denied(&format!("check that your Azure identity may {operation} with this key"))
            }
        })?;
        answer.bytes("/value")
    }
}

impl KeyService for KeyVault {
    /// Pulumi stores the ciphertext as the text in which Azure sends it.
    fn wrap(&self, user: &User, key: &[u8]) -> Result<Vec<u8>> {
        Ok(BASE64_URL_SAFE_NO_PAD.encode(self.call(user, "encrypt", key)?).into_bytes())
    }

    /// A few of Pulumi's releases stored the bytes themselves.
    fn unwrap(&self, user: &User, wrapped: &[u8]) -> Result<Zeroizing<Vec<u8>>> {
        let ciphertext = BASE64_URL_SAFE_NO_PAD.decode(wrapped).unwrap_or_else(|_| wrapped.to_vec());
        self.call(user, "decrypt", &ciphertext).map(Zeroizing::new)
    }
}
