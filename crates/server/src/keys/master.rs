//! The one key that the database does not have. All that the server keeps secret is under it.

use std::path::Path;

use aws_lc_rs::aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};
use aws_lc_rs::hmac;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use purlin_config::cipher::random_bytes;
use purlin_core::{Error, err};
use purlin_platform::files::{Existing, WholeFile, sync_folder};

use crate::database::{Db, sql};
use crate::refusal::{Refusal, Result};

pub const KEY_FILE: &str = "master.key";
/// The first byte of all that is sealed. The nonce and the AES-256-GCM ciphertext follow.
const FORMAT: u8 = 1;

pub struct MasterKey {
    sealing: RandomizedNonceKey,
    hashing: hmac::Key,
}

impl MasterKey {
    fn new(bytes: &[u8; 32]) -> Result<Self> {
        let derive =
            |purpose: &str| hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, bytes), purpose.as_bytes());
        let sealing =
            RandomizedNonceKey::new(&AES_256_GCM, derive("sealing").as_ref()).map_err(Refusal::fault)?;
        Ok(Self { sealing, hashing: hmac::Key::new(hmac::HMAC_SHA256, derive("hashing").as_ref()) })
    }

    pub fn random() -> Result<Self> {
        Self::new(&random_bytes()?)
    }

    /// A key is made only for a database that has never had one, and a wrong one is refused.
    pub async fn load(db: &Db, given: Option<String>, data: &Path) -> Result<Self> {
        let path = data.join(KEY_FILE);
        let wrong = |message: &str| {
            Refusal::fault(message).hint(format!("put its key in {} or in PURLIN_MASTER_KEY", path.display()))
        };
        let known = || sql!("SELECT value FROM installation WHERE name = 'master key'").texts(db);
        let text = match given {
            Some(text) => text,
            None if path.exists() => fs_err::read_to_string(&path)?,
            None if known().await?.is_empty() => create(data)?,
            None => return Err(wrong("the database has a master key, and this server does not")),
        };
        let bytes = hex::decode(text.trim()).ok().and_then(|bytes| bytes.try_into().ok());
        let key = Self::new(&bytes.ok_or_else(|| {
            Refusal::fault("the master key must be 64 hex digits").hint("`openssl rand -hex 32` makes one")
        })?)?;
        let check = key.hash(b"check");
        let insert = "INSERT INTO installation VALUES ('master key', ?) ON CONFLICT DO NOTHING";
        sql!(insert, &check).run(db).await?;
        if known().await? == [check] { Ok(key) } else { Err(wrong("the database has another master key")) }
    }

    /// What is sealed for one purpose does not open for another.
    pub fn seal(&self, purpose: &str, plain: &[u8]) -> Result<Vec<u8>> {
        let mut bytes = plain.to_vec();
        let nonce =
            self.sealing.seal_in_place_append_tag(Aad::from(purpose), &mut bytes).map_err(Refusal::fault)?;
        Ok([&[FORMAT][..], nonce.as_ref(), &bytes].concat())
    }

    /// Refuses what a newer purlin has sealed.
    pub fn check_format(place: &str, sealed: &[u8]) -> purlin_core::Result<()> {
        let format = sealed.first().copied().unwrap_or_default();
        purlin_core::version::refuse_newer(place, format.into(), FORMAT.into())
    }

    /// `what` names it in an error.
    pub fn open(&self, purpose: &str, what: &str, sealed: &[u8]) -> purlin_core::Result<Vec<u8>> {
        Self::check_format(what, sealed)?;
        self.decrypt(purpose, sealed).ok_or_else(|| damaged(what))
    }

    fn decrypt(&self, purpose: &str, sealed: &[u8]) -> Option<Vec<u8>> {
        let (nonce, bytes) = sealed.strip_prefix(&[FORMAT])?.split_first_chunk::<NONCE_LEN>()?;
        let mut bytes = bytes.to_vec();
        let length =
            self.sealing.open_in_place(Nonce::from(nonce), Aad::from(purpose), &mut bytes).ok()?.len();
        bytes.truncate(length);
        Some(bytes)
    }

    pub fn seal_text(&self, purpose: &str, text: &str) -> Result<String> {
        Ok(BASE64_URL_SAFE_NO_PAD.encode(self.seal(purpose, text.as_bytes())?))
    }

    pub fn open_text(&self, purpose: &str, what: &str, sealed: &str) -> purlin_core::Result<String> {
        let sealed = BASE64_URL_SAFE_NO_PAD.decode(sealed).map_err(|_| damaged(what))?;
        String::from_utf8(self.open(purpose, what, &sealed)?).map_err(|_| damaged(what))
    }

    /// A digest from which a weak secret cannot be guessed.
    pub fn hash(&self, bytes: &[u8]) -> String {
        hex::encode(hmac::sign(&self.hashing, bytes))
    }
}

pub(super) fn damaged(what: &str) -> Error {
    err!("{what} is damaged, or another server has made it")
}

fn create(data: &Path) -> Result<String> {
    let (text, path) = (hex::encode(random_bytes::<32>()?), data.join(KEY_FILE));
    let file = WholeFile { existing: Existing::Keep, ..WholeFile::PRIVATE };
    if !file.write(&path, format!("{text}\n").as_bytes())? {
        let error = err!("another server has just made {}", path.display());
        return Err(error.hint("start this one again").into());
    }
    sync_folder(data)?;
    Ok(text)
}
