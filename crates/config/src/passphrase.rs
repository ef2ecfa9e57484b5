//! A key from a passphrase, as Pulumi derives it: PBKDF2-HMAC-SHA256.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use purlin_core::json::Cipher;
use purlin_core::{Error, Result};
use zeroize::Zeroizing;

use crate::cipher::{AesCipher, check_version, random_bytes, split};

const ROUNDS: u32 = 1_000_000;
/// A salt string ends with this word encrypted, by which a wrong passphrase is told from a right one.
const PROOF: &str = "pulumi";

/// A new key, and the salt string from which the same passphrase gives it again.
pub fn create(passphrase: &str) -> Result<(AesCipher, String)> {
    let salt = random_bytes::<8>()?;
    let cipher = derive(passphrase, &salt)?;
    let salt = format!("v1:{}:{}", BASE64_STANDARD.encode(salt), cipher.encrypt(PROOF)?);
    Ok((cipher, salt))
}

/// `None` if the passphrase is wrong.
pub fn open(passphrase: &str, salt: &str) -> Result<Option<AesCipher>> {
    check_version("the stack's encryption salt", salt)?;
    let parts = salt.strip_prefix("v1:").and_then(|rest| rest.split_once(':'));
    let parts = parts.and_then(|(salt, proof)| Some((BASE64_STANDARD.decode(salt).ok()?, proof)));
    let (salt, proof) = parts.filter(|(_, proof)| split(proof).is_some()).ok_or_else(|| {
        Error::new("the stack's encryption salt is malformed").hint("restore it from version control")
    })?;
    let cipher = derive(passphrase, &salt)?;
    Ok(cipher.decrypt(proof).is_ok_and(|word| word == PROOF).then_some(cipher))
}

fn derive(passphrase: &str, salt: &[u8]) -> Result<AesCipher> {
    let mut key = Zeroizing::new([0; 32]);
    pbkdf2::pbkdf2_hmac::<sha2::Sha256>(passphrase.as_bytes(), salt, ROUNDS, key.as_mut());
    AesCipher::new(&key)
}

/// A passphrase with 256 random bits.
pub fn generate() -> Result<String> {
    Ok(base64::prelude::BASE64_URL_SAFE_NO_PAD.encode(random_bytes::<32>()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Written by Pulumi 3.125.0 under the passphrase `test`.
    const SALT: &str = "v1:pwF+foKf1xU=:v1:gHZwn/GI1V9orOg6:F2Ki7fK9sgfSPfb00M9gREkysLa3YQ==";
    const SECRET: &str = "v1:39FmNumdrUDrrUo+:vse+J+DmkH7RgCjQ3pAnqB5ZtYa9UNR2jC41WHA=";

    #[test]
    fn pulumis_secrets_open() {
        let cipher = open("test", SALT).unwrap().unwrap();
        assert_eq!(cipher.decrypt(SECRET).unwrap(), "s3cr3t-config");
        assert!(cipher.decrypt(&SECRET.replace("vse", "vsf")).is_err());
        assert_ne!(cipher.encrypt("x").unwrap(), cipher.encrypt("x").unwrap());
    }

    #[test]
    fn a_wrong_passphrase_is_told_from_a_broken_salt() {
        assert!(open("wrong", SALT).unwrap().is_none());
        assert!(open("test", "v1:pwF+foKf1xU=:v1").is_err());
    }
}
