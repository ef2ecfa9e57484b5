//! Secrets in Pulumi's format, which is the same whatever the key came from: AES-256-GCM.

use aws_lc_rs::aead::{AES_256_GCM, Aad, Nonce, RandomizedNonceKey};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use purlin_core::json::Cipher;
use purlin_core::version::refuse_newer;
use purlin_core::{Error, Result};

pub struct AesCipher {
    key: RandomizedNonceKey,
}

impl AesCipher {
    pub fn new(key: &[u8; 32]) -> Result<Self> {
        let key = RandomizedNonceKey::new(&AES_256_GCM, key).map_err(|_| Error::new("cannot make a key"))?;
        Ok(Self { key })
    }
}

impl Cipher for AesCipher {
    fn encrypt(&self, plaintext: &str) -> Result<String> {
        let mut bytes = plaintext.as_bytes().to_vec();
        let sealed = self.key.seal_in_place_append_tag(Aad::empty(), &mut bytes);
        let nonce = sealed.map_err(|_| Error::new("cannot encrypt"))?;
        Ok(format!("v1:{}:{}", BASE64_STANDARD.encode(nonce.as_ref()), BASE64_STANDARD.encode(bytes)))
    }

    fn decrypt(&self, ciphertext: &str) -> Result<String> {
        check_version("a secret's format", ciphertext)?;
        let open = || {
            let (nonce, mut bytes) = split(ciphertext)?;
            String::from_utf8(self.key.open_in_place(nonce, Aad::empty(), &mut bytes).ok()?.to_vec()).ok()
        };
        open().ok_or_else(|| {
            Error::new("a secret cannot be decrypted with this stack's key").hint(
                "it is damaged or was copied from another stack; `purlin config cp` copies secrets properly",
            )
        })
    }
}

/// Secrets and salts both start with `v1:`.
pub(crate) fn check_version(what: &str, text: &str) -> Result<()> {
    let version = text.strip_prefix('v').and_then(|rest| rest.split_once(':')?.0.parse().ok());
    version.map_or(Ok(()), |version| refuse_newer(what, version, 1))
}

pub(crate) fn split(ciphertext: &str) -> Option<(Nonce, Vec<u8>)> {
    let (nonce, bytes) = ciphertext.strip_prefix("v1:")?.split_once(':')?;
    let nonce = Nonce::try_assume_unique_for_key(&BASE64_STANDARD.decode(nonce).ok()?).ok()?;
    Some((nonce, BASE64_STANDARD.decode(bytes).ok()?))
}

pub fn random_bytes<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    aws_lc_rs::rand::fill(&mut bytes).map_err(|_| Error::new("the system gives no random numbers"))?;
    Ok(bytes)
}
