//! A DSSE envelope. Each `keyid` is the signer's public key, so that damage shows even to one who trusts no key.

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE};
use purlin_core::{Result, err};
use serde::{Deserialize, Serialize};

use crate::{PrivateKey, PublicKey};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Envelope {
    payload_type: String,
    payload: String,
    signatures: Vec<Signature>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Signature {
    keyid: String,
    sig: String,
}

impl Envelope {
    pub fn around(payload_type: &str, payload: &[u8]) -> Self {
        let payload = BASE64_STANDARD.encode(payload);
        Self { payload_type: payload_type.into(), payload, signatures: Vec::new() }
    }

    /// The payload, and who has signed it. Fails unless every signature holds.
    pub fn open(&self, payload_type: &str) -> Result<(Vec<u8>, Vec<PublicKey>)> {
        let damaged = |what: &str| err!("{what}, so it has been changed since it was signed");
        if self.payload_type != payload_type {
            return Err(err!("its envelope does not hold an {payload_type}"));
        }
        let payload = decode(&self.payload).ok_or_else(|| damaged("its payload is not base64"))?;
        let message = signed_form(payload_type, &payload);
        let verify = |Signature { keyid, sig }: &Signature| {
            let key =
                PublicKey::parse(keyid).map_err(|_| damaged("a signature's `keyid` is no public key"))?;
            let holds = decode(sig).is_some_and(|signature| key.verifies(&message, &signature));
            if holds { Ok(key) } else { Err(damaged(&format!("the signature of {key} does not match"))) }
        };
        Ok((payload, self.signatures.iter().map(verify).collect::<Result<_>>()?))
    }

    /// `payload` is what [`Self::open`] gave.
    pub fn sign(&mut self, payload: &[u8], key: &PrivateKey) {
        let keyid = key.public().to_string();
        self.signatures.retain(|signature| signature.keyid != keyid);
        let sig = BASE64_STANDARD.encode(key.sign(&signed_form(&self.payload_type, payload)));
        self.signatures.push(Signature { keyid, sig });
    }
}

/// DSSE's pre-authentication encoding.
fn signed_form(payload_type: &str, payload: &[u8]) -> Vec<u8> {
    [format!("DSSEv1 {} {payload_type} {} ", payload_type.len(), payload.len()).as_bytes(), payload].concat()
}

/// DSSE allows both alphabets.
fn decode(text: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(text).or_else(|_| BASE64_URL_SAFE.decode(text)).ok()
}
