//! `hashivault://KEY`: the transit engine of HashiCorp Vault.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use purlin_cloud::vault::Vault;
use purlin_core::Result;
use purlin_http::{Answer, Call, segments};
use serde_json::json;
use zeroize::Zeroizing;

use crate::location::Location;
use crate::{KeyService, User, damaged};

pub struct Transit {
    engine: Vec<String>,
    key: Vec<String>,
}

impl Transit {
    pub fn at(location: Location) -> Result<Self> {
        location.allow_only(&["engine"])?;
        let engine = segments(location.option("engine").as_deref().unwrap_or("transit"))?;
        Ok(Self { engine, key: location.segments })
    }

    fn call(&self, user: &User, operation: &str, field: &str, value: &str) -> Result<Answer> {
        let vault = Vault::of_user(&user.variables)?;
        let url = vault.address([&self.engine[..], &[operation.to_owned()], &self.key].concat())?;
        let call = Call::json(url, &json!({ field: value })).hiding(value);
        vault.send(call, &format!("{operation} with this key"))
    }
}

impl KeyService for Transit {
    fn wrap(&self, user: &User, key: &[u8]) -> Result<Vec<u8>> {
        let answer = self.call(user, "encrypt", "plaintext", &BASE64_STANDARD.encode(key))?;
        answer.text("/data/ciphertext").map(String::into_bytes)
    }

    fn unwrap(&self, user: &User, wrapped: &[u8]) -> Result<Zeroizing<Vec<u8>>> {
        let ciphertext = str::from_utf8(wrapped).map_err(|_| damaged())?;
        self.call(user, "decrypt", "ciphertext", ciphertext)?.bytes("/data/plaintext").map(Zeroizing::new)
    }
}
