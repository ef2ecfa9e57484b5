//! `purlin://server`: the server that is the backend holds the key, and logs who opens it.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use purlin_cloud::server::KEYS_URL;
use purlin_core::{Error, Result, err};
use serde_json::{Value as Json, json};
use zeroize::Zeroizing;

use crate::{KeyService, User};

pub struct Keys;

impl Keys {
    pub fn at(url: &str) -> Result<Self> {
        if url == KEYS_URL { Ok(Self) } else { Err(err!("write {KEYS_URL}")) }
    }
}

fn call(user: &User, path: &str, (given, bytes): (&str, &[u8]), wanted: &str) -> Result<Vec<u8>> {
    let server = user.server.get().ok_or_else(|| {
        Error::new("the backend is not a purlin server").hint("run `purlin login` with the server's URL")
    })?;
    let answer: Json = server.post(path, &json!({ given: BASE64_STANDARD.encode(bytes) }))?;
    let bytes = answer[wanted].as_str().and_then(|text| BASE64_STANDARD.decode(text).ok());
    bytes.ok_or_else(|| err!("the server's answer has no valid `{wanted}`"))
}

impl KeyService for Keys {
    fn wrap(&self, user: &User, key: &[u8]) -> Result<Vec<u8>> {
        call(user, "keys/wrap", ("key", key), "encryptedKey")
    }

    fn unwrap(&self, user: &User, wrapped: &[u8]) -> Result<Zeroizing<Vec<u8>>> {
        call(user, "keys/unwrap", ("encryptedKey", wrapped), "key").map(Zeroizing::new)
    }
}
