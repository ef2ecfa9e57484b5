//! Secrets under a passphrase, in Pulumi's format: PBKDF2-HMAC-SHA256, then AES-256-GCM.

use aws_lc_rs::aead::{AES_256_GCM, Aad, Nonce, RandomizedNonceKey};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use purlin_core::json::Cipher;
use purlin_core::{Error, Result};
use zeroize::Zeroizing;

const ROUNDS: u32 = 1_000_000;
/// A salt string ends with this word encrypted, by which a wrong passphrase is told from a right one.
const PROOF: &str = "pulumi";

pub struct PassphraseCipher {
    key: RandomizedNonceKey,
}

impl PassphraseCipher {
    /// A new key, and the salt string from which the same passphrase gives it again.
    pub fn create(passphrase: &str) -> Result<(Self, String)> {
        let salt = random_bytes::<8>()?;
        let cipher = Self::derive(passphrase, &salt)?;
        let salt = format!("v1:{}:{}", BASE64_STANDARD.encode(salt), cipher.encrypt(PROOF)?);
        Ok((cipher, salt))
    }

    /// `None` if the passphrase is wrong.
    pub fn open(passphrase: &str, salt: &str) -> Result<Option<Self>> {
        let parts = salt.strip_prefix("v1:").and_then(|rest| rest.split_once(':'));
        let (salt, proof) = parts
            .and_then(|(salt, proof)| Some((BASE64_STANDARD.decode(salt).ok()?, proof)))
            .filter(|(_, proof)| split(proof).is_some())
            .ok_or_else(|| {
                Error::new("the stack's encryption salt is malformed").hint("restore it from version control")
            })?;
        let cipher = Self::derive(passphrase, &salt)?;
        Ok(cipher.decrypt(proof).is_ok_and(|word| word == PROOF).then_some(cipher))
    }

    fn derive(passphrase: &str, salt: &[u8]) -> Result<Self> {
        let mut key = Zeroizing::new([0; 32]);
        pbkdf2::pbkdf2_hmac::<sha2::Sha256>(passphrase.as_bytes(), salt, ROUNDS, key.as_mut());
        let key = RandomizedNonceKey::new(&AES_256_GCM, key.as_ref())
            .map_err(|_| Error::new("cannot make a key"))?;
        Ok(Self { key })
    }
}

impl Cipher for PassphraseCipher {
    fn encrypt(&self, plaintext: &str) -> Result<String> {
        let mut bytes = plaintext.as_bytes().to_vec();
        let nonce = self
            .key
            .seal_in_place_append_tag(Aad::empty(), &mut bytes)
            .map_err(|_| Error::new("cannot encrypt"))?;
        Ok(format!("v1:{}:{}", BASE64_STANDARD.encode(nonce.as_ref()), BASE64_STANDARD.encode(bytes)))
    }

    fn decrypt(&self, ciphertext: &str) -> Result<String> {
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

fn split(ciphertext: &str) -> Option<(Nonce, Vec<u8>)> {
    let (nonce, bytes) = ciphertext.strip_prefix("v1:")?.split_once(':')?;
    Some((
        Nonce::try_assume_unique_for_key(&BASE64_STANDARD.decode(nonce).ok()?).ok()?,
        BASE64_STANDARD.decode(bytes).ok()?,
    ))
}

/// A passphrase with 256 random bits.
pub fn generate() -> Result<String> {
    Ok(base64::prelude::BASE64_URL_SAFE_NO_PAD.encode(random_bytes::<32>()?))
}

fn random_bytes<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    aws_lc_rs::rand::fill(&mut bytes).map_err(|_| Error::new("the system gives no random numbers"))?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Written by Pulumi 3.125.0 under the passphrase `test`.
    const SALT: &str = "v1:pwF+foKf1xU=:v1:gHZwn/GI1V9orOg6:F2Ki7fK9sgfSPfb00M9gREkysLa3YQ==";
    const SECRET: &str = "v1:39FmNumdrUDrrUo+:vse+J+DmkH7RgCjQ3pAnqB5ZtYa9UNR2jC41WHA=";

    #[test]
    fn pulumis_secrets_open() {
        let cipher = PassphraseCipher::open("test", SALT).unwrap().unwrap();
        assert_eq!(cipher.decrypt(SECRET).unwrap(), "s3cr3t-config");
        assert!(cipher.decrypt(&SECRET.replace("vse", "vsf")).is_err());
        assert_ne!(cipher.encrypt("x").unwrap(), cipher.encrypt("x").unwrap());
    }

    #[test]
    fn a_wrong_passphrase_is_told_from_a_broken_salt() {
        assert!(PassphraseCipher::open("wrong", SALT).unwrap().is_none());
        assert!(PassphraseCipher::open("test", "v1:pwF+foKf1xU=:v1").is_err());
    }
}
