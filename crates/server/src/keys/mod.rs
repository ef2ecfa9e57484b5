//! The keys of stacks' and environments' secrets. The server wraps each, and decides who gets it back.
//!
//! A wrapped key is no secret: it is in the stack's config file. So a key belongs to its holders, and a stack or an
//! environment becomes one only through someone who could open that key already.

mod master;

use aws_lc_rs::digest::{SHA256, digest as hash};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use purlin_cloud::server::KEYS_URL;
use purlin_config::StoredKey;
use purlin_config::cipher::{AesCipher, random_bytes};
use purlin_state::{SecretsProvider, State};

pub use self::master::{KEY_FILE, MasterKey};
use crate::access::{Object, Principal, Role};
use crate::app::App;
use crate::database::{Db, sql};
use crate::refusal::{Refusal, Result};

/// Until it has a holder, a key is for whoever made it.
const MAKER: &str = "maker:";

pub struct WrappedKey(Vec<u8>);

pub fn random_text() -> Result<String> {
    Ok(BASE64_URL_SAFE_NO_PAD.encode(random_bytes::<32>()?))
}

pub fn digest(bytes: &[u8]) -> String {
    hex::encode(hash(&SHA256, bytes))
}

impl WrappedKey {
    pub fn parse(text: &str) -> Option<Self> {
        BASE64_STANDARD.decode(String::from_iter(text.split_whitespace())).ok().map(Self)
    }

    /// `None` if it is under another secrets provider.
    pub fn of_state(state: &State) -> Option<Self> {
        let (url, key) = state.secrets_provider.as_ref().and_then(SecretsProvider::wrapped_key)?;
        if url == KEYS_URL { Self::parse(key) } else { None }
    }

    pub fn of_stored(key: Option<&StoredKey>) -> Option<Self> {
        match key? {
            StoredKey::Wrapped { url, encrypted_key } if url == KEYS_URL => Self::parse(encrypted_key),
            _ => None,
        }
    }

    pub fn to_text(&self) -> String {
        BASE64_STANDARD.encode(&self.0)
    }

    pub async fn wrap(app: &App, principal: &Principal, key: &[u8; 32]) -> Result<Self> {
        let wrapped = Self(app.master.seal("key", key)?);
        wrapped.add_holder(&app.db, &format!("{MAKER}{}", principal.actor.name)).await?;
        Ok(wrapped)
    }

    /// For someone who is to see secrets. That is logged before they get the key.
    pub async fn unwrap(&self, app: &App, principal: &Principal, purpose: &str) -> Result<[u8; 32]> {
        let holder = self.admit(&app.db, principal).await?;
        let key = self.open(app)?;
        if !holder.starts_with(MAKER) {
            principal.actor.did(&app.db, "secrets.read", &holder, purpose).await?;
        }
        Ok(key)
    }

    /// For comparing secrets without showing them. `None` unless it is that object's own.
    pub async fn cipher_within(&self, app: &App, object: &Object) -> Result<Option<AesCipher>> {
        let is_own = self.holders(&app.db).await?.contains(&object.to_string());
        match self.open(app) {
            Ok(key) if is_own => Ok(Some(AesCipher::new(&key)?)),
            _ => Ok(None),
        }
    }

    pub async fn give_to(&self, db: &Db, principal: &Principal, object: &Object) -> Result<()> {
        if self.holders(db).await?.contains(&object.to_string()) {
            return Ok(());
        }
        self.admit(db, principal).await?;
        self.settle_with(db, object).await
    }

    /// Gives a key that has no holder to `object`, which was in the store before the database knew of it.
    pub async fn adopt(&self, db: &Db, object: &Object) -> Result<()> {
        if self.holders(db).await?.is_empty() { self.settle_with(db, object).await } else { Ok(()) }
    }

    async fn settle_with(&self, db: &Db, object: &Object) -> Result<()> {
        self.add_holder(db, &object.to_string()).await?;
        let delete = "DELETE FROM key_holders WHERE digest = ? AND holder LIKE ?";
        sql!(delete, digest(&self.0), format!("{MAKER}%")).run(db).await
    }

    async fn add_holder(&self, db: &Db, holder: &str) -> Result<()> {
        let insert = "INSERT INTO key_holders VALUES (?, ?) ON CONFLICT DO NOTHING";
        sql!(insert, digest(&self.0), holder).run(db).await
    }

    async fn holders(&self, db: &Db) -> Result<Vec<String>> {
        let select = "SELECT holder FROM key_holders WHERE digest = ? ORDER BY holder";
        sql!(select, digest(&self.0)).texts(db).await
    }

    /// Returns the holder that gives the right.
    async fn admit(&self, db: &Db, principal: &Principal) -> Result<String> {
        let holders = self.holders(db).await?;
        let admits = |holder: &&String| match holder.strip_prefix(MAKER) {
            Some(maker) => maker == principal.actor.name,
            None => Object::parse(holder).is_some_and(|object| principal.may(Role::ReadSecrets, &object)),
        };
        match (holders.iter().find(admits), holders.iter().find_map(|holder| Object::parse(holder))) {
            (Some(holder), _) => Ok(holder.clone()),
            (None, Some(object)) => Err(principal.lacks(Role::ReadSecrets, &object.to_string())),
            (None, None) if principal.may_everywhere(Role::ReadSecrets) => Ok("an unused key".into()),
            (None, None) => Err(Refusal::forbidden("no stack or environment of this server has that key")),
        }
    }

    fn open(&self, app: &App) -> Result<[u8; 32]> {
        let key = app.master.open("key", "the key", &self.0);
        key.and_then(|key| key.try_into().map_err(|_| master::damaged("the key"))).map_err(Refusal::of_input)
    }
}

/// A removed stack stays the holder of a key that nothing else has, since its backups are under that key.
pub async fn release(db: &Db, object: &Object) -> Result<()> {
    let delete = "DELETE FROM key_holders WHERE holder = ? AND EXISTS \
        (SELECT 1 FROM key_holders other WHERE other.digest = key_holders.digest AND other.holder <> ?)";
    sql!(delete, object.to_string(), object.to_string()).run(db).await
}
