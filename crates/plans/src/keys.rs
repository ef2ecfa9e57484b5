//! Ed25519 keys, in the forms that OpenSSL writes.

use std::fmt;

use aws_lc_rs::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use purlin_core::{Error, Result};
use zeroize::Zeroizing;

const PREFIX: &str = "ed25519:";
/// What comes before the key's 32 bytes in a SubjectPublicKeyInfo.
const DER_HEAD: [u8; 12] = [0x30, 0x2a, 0x30, 0x05, 0x06, 0x03, 0x2b, 0x65, 0x70, 0x03, 0x21, 0x00];

pub struct PrivateKey(Ed25519KeyPair);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PublicKey([u8; 32]);

impl PrivateKey {
    /// Also returns it as PEM.
    pub fn generate() -> Result<(Self, Zeroizing<String>)> {
        let failed = |_| Error::new("cannot make a key");
        let pair = Ed25519KeyPair::generate().map_err(failed)?;
        let body = Zeroizing::new(BASE64_STANDARD.encode(pair.to_pkcs8v1().map_err(failed)?));
        let pem = format!("-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----\n", *body);
        Ok((Self(pair), pem.into()))
    }

    pub fn parse(text: &str) -> Result<Self> {
        let pair = pem_body(text, "PRIVATE KEY")
            .and_then(|der| Ed25519KeyPair::from_pkcs8_maybe_unchecked(&der).ok());
        pair.map(Self).ok_or_else(|| {
            Error::new("this is not an unencrypted Ed25519 private key in PKCS #8 PEM")
                .hint("make one with `purlin plan keygen` or `openssl genpkey -algorithm ed25519`")
        })
    }

    pub fn public(&self) -> PublicKey {
        PublicKey(std::array::from_fn(|place| self.0.public_key().as_ref()[place]))
    }

    pub fn sign(&self, message: &[u8]) -> Vec<u8> {
        self.0.sign(message).as_ref().to_vec()
    }
}

impl PublicKey {
    /// `ed25519:BASE64`, or PEM.
    pub fn parse(text: &str) -> Result<Self> {
        let bytes = match text.trim().strip_prefix(PREFIX) {
            Some(encoded) => BASE64_STANDARD.decode(encoded).ok(),
            None => pem_body(text, "PUBLIC KEY").and_then(|der| Some(der.strip_prefix(&DER_HEAD)?.to_vec())),
        };
        bytes.and_then(|bytes| bytes.try_into().ok()).map(Self).ok_or_else(|| {
            Error::new("this is not an Ed25519 public key")
                .hint(format!("give it as {PREFIX}BASE64, or in PEM"))
        })
    }

    pub fn is_written_out(text: &str) -> bool {
        text.trim_start().starts_with(PREFIX) || text.contains("-----BEGIN")
    }

    pub fn verifies(&self, message: &[u8], signature: &[u8]) -> bool {
        UnparsedPublicKey::new(&ED25519, self.0).verify(message, signature).is_ok()
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{PREFIX}{}", BASE64_STANDARD.encode(self.0))
    }
}

fn pem_body(text: &str, label: &str) -> Option<Zeroizing<Vec<u8>>> {
    let body = text.split_once(&format!("-----BEGIN {label}-----"))?.1.split_once("-----END")?.0;
    let encoded = Zeroizing::new(String::from_iter(body.split_whitespace()));
    BASE64_STANDARD.decode(encoded).ok().map(Zeroizing::new)
}
