//! `hashivault://KEY`: the transit engine of HashiCorp Vault.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use purlin_core::{Error, Result};
use reqwest::{Certificate, Identity};
use serde_json::json;
use zeroize::Zeroizing;

use crate::location::{self, Location};
use crate::{Keeper, User, damaged};
use purlin_cloud::http::{self, Answer, Call, Tls};

pub struct Transit {
    engine: Vec<String>,
    key: Vec<String>,
}

impl Transit {
    pub fn at(location: Location) -> Result<Self> {
        location.allow_only(&["engine"])?;
        let engine = location::segments(location.option("engine").as_deref().unwrap_or("transit"))?;
        Ok(Self { engine, key: location.segments })
    }

    fn call(&self, user: &User, operation: &str, field: &str, value: &str) -> Result<Answer> {
        let first = |names: [&'static str; 2]| {
            names.into_iter().find_map(|name| Some((name, user.variables.text(name)?)))
        };
        let (variable, server) = first(["VAULT_SERVER_URL", "VAULT_ADDR"])
            .ok_or_else(|| Error::new("Vault's address is not set").hint("set VAULT_ADDR and VAULT_TOKEN"))?;
        let path = [&["v1".to_owned()][..], &self.engine, &[operation.to_owned()], &self.key].concat();
        let mut call = Call::json(http::address(variable, server, path)?, &json!({ field: value }))
            .hiding(value)
            .header("X-Vault-Request", "true")?;
        // A standby server sends its callers on to the active one.
        call.follows_redirect = true;
        call.tls = tls(user)?;
        // An agent that stands in front of Vault adds its own token.
        let token = first(["VAULT_SERVER_TOKEN", "VAULT_TOKEN"]);
        if let Some((_, token)) = token {
            call = call.hiding(token).header("X-Vault-Token", token)?;
        }
        if let Some(namespace) = user.variables.text("VAULT_NAMESPACE") {
            call = call.header("X-Vault-Namespace", namespace)?;
        }
        call.send().map_err(|failure| match token {
            Some((variable, _)) => failure.if_denied(&format!(
                "check that the token in {variable} is still valid, and that its policy lets it {operation} with this key"
            )),
            None => failure.if_denied("set VAULT_TOKEN; after `vault login`, `vault print token` gives it"),
        })
    }
}

impl Keeper for Transit {
    fn wrap(&self, user: &User, key: &[u8]) -> Result<Vec<u8>> {
        let answer = self.call(user, "encrypt", "plaintext", &BASE64_STANDARD.encode(key))?;
        answer.text("/data/ciphertext").map(String::into_bytes)
    }

    fn unwrap(&self, user: &User, wrapped: &[u8]) -> Result<Zeroizing<Vec<u8>>> {
        let ciphertext = str::from_utf8(wrapped).map_err(|_| damaged())?;
        self.call(user, "decrypt", "ciphertext", ciphertext)?.bytes("/data/plaintext").map(Zeroizing::new)
    }
}

fn tls(user: &User) -> Result<Tls> {
    let authorities = user.variables.file("VAULT_CACERT")?.map(|pem| {
        let found = Certificate::from_pem_bundle(pem.as_bytes()).ok().filter(|found| !found.is_empty());
        found.ok_or_else(|| Error::new("the file in VAULT_CACERT holds no certificate in PEM"))
    });
    let identity = user
        .variables
        .file("VAULT_CLIENT_CERT")?
        .zip(user.variables.file("VAULT_CLIENT_KEY")?)
        .map(|(certificate, key)| {
            Identity::from_pem(format!("{certificate}\n{key}").as_bytes()).map_err(|_| {
                Error::new("VAULT_CLIENT_CERT and VAULT_CLIENT_KEY are not a certificate and a key in PEM")
            })
        });
    Ok(Tls {
        authorities: authorities.transpose()?.unwrap_or_default(),
        identity: identity.transpose()?,
        skips_verification: user.variables.is_on("VAULT_SKIP_VERIFY"),
    })
}
