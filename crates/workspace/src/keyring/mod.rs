//! The keys of stacks' secrets. Each is derived or unwrapped when it is first needed, and at most once.

mod choice;
mod passphrases;
mod past;
mod stack_keys;

use std::collections::HashMap;
use std::fmt::Display;
use std::path::Path;
use std::sync::{Arc, Mutex};

use purlin_cloud::server::KEYS_URL;
use purlin_config::cipher::{AesCipher, random_bytes};
use purlin_config::{StackFile, StoredKey, passphrase};
use purlin_core::json::{Cipher, Secrets};
use purlin_core::{Context, Diagnostic, Error, Result, StackRef, err, lock};
use purlin_keys::{DataKey, Provider, User};
use purlin_state::{Backend, SecretsProvider, Stack, State};

pub use self::choice::SecretsChoice;
use self::choice::{DEFAULT, provider_url};
use self::passphrases::Passphrases;
pub use self::passphrases::create_once;
pub use self::past::PastKeys;
pub use self::stack_keys::StackKeys;
use crate::Variables;
use crate::ui::Ui;
use crate::variables::SECRETS_PROVIDER;

pub struct Keyring {
    pub passphrases: Passphrases,
    pub user: User,
    /// For new keys, unless another is asked for.
    usual_provider: Option<String>,
    /// Each has its own lock, so that many stacks can open theirs at once.
    ciphers: Mutex<HashMap<StoredKey, Arc<Mutex<Opened>>>>,
}

/// A provider's refusal is kept too, so that it is not asked again for each secret.
type Opened = Option<Result<Arc<dyn Cipher>>>;

impl Keyring {
    pub fn new(variables: Variables, home: &Path, ui: Arc<dyn Ui>) -> Self {
        let identity_file = home.join("purlin/age.txt");
        Self {
            user: User { variables: variables.clone(), identity_file, server: Default::default() },
            usual_provider: variables.text(SECRETS_PROVIDER).map(str::to_owned),
            passphrases: Passphrases::new(variables, home, ui),
            ciphers: Mutex::default(),
        }
    }

    /// Makes a key with the provider at `url`, or else from the passphrase. `backend` is where it will be stored.
    pub fn create(&self, backend: &Backend, url: Option<&str>) -> Result<StoredKey> {
        let Some(url) = url else { return self.create_from(&self.passphrases.for_new_key(backend)?) };
        let data_key = DataKey::new(random_bytes()?);
        let encrypted_key = Provider::parse(url)?.wrap(&self.user, &data_key)?;
        Ok(self.keep(StoredKey::Wrapped { url: url.to_owned(), encrypted_key }, AesCipher::new(&data_key)?))
    }

    /// Like [`Self::create`], but without a `url` it is the default provider's.
    pub fn create_for(&self, backend: &Backend, url: Option<&str>) -> Result<StoredKey> {
        self.create(backend, url.map_or_else(|| self.provider_url(backend, DEFAULT), |url| Ok(Some(url)))?)
    }

    /// `None` for a passphrase.
    pub fn provider_url<'a>(&'a self, backend: &Backend, provider: &'a str) -> Result<Option<&'a str>> {
        match self.usual_provider.as_deref().filter(|usual| *usual != DEFAULT) {
            _ if provider != DEFAULT => provider_url(provider),
            Some(usual) => provider_url(usual).context(SECRETS_PROVIDER),
            None => Ok(backend.store().server().map(|_| KEYS_URL)),
        }
    }

    pub fn create_from(&self, passphrase: &str) -> Result<StoredKey> {
        let (cipher, salt) = passphrase::create(passphrase)?;
        Ok(self.keep(StoredKey::Salt(salt), cipher))
    }

    fn keep(&self, key: StoredKey, cipher: AesCipher) -> StoredKey {
        lock(&self.ciphers).insert(key.clone(), Arc::new(Mutex::new(Some(Ok(Arc::new(cipher))))));
        key
    }

    /// `owner` is whose secrets the key guards, for the user who is asked for its passphrase.
    pub fn open(&self, key: &StoredKey, owner: &dyn Display) -> Result<Arc<dyn Cipher>> {
        self.open_with(key, |salt| self.passphrases.open(salt, owner))
    }

    /// Asks the user nothing.
    pub fn open_quietly(&self, key: &StoredKey) -> Option<Arc<dyn Cipher>> {
        self.open_with(key, |salt| self.passphrases.open_quietly(salt).ok_or_else(Error::default)).ok()
    }

    /// Opens the state's key, if it has one and nobody need be asked.
    pub(crate) fn open_state_quietly(&self, state: &State) -> Option<Arc<dyn Cipher>> {
        self.open_quietly(&key_of(state)?)
    }

    fn open_with(
        &self,
        key: &StoredKey,
        derive: impl Fn(&str) -> Result<AesCipher>,
    ) -> Result<Arc<dyn Cipher>> {
        let slot = lock(&self.ciphers).entry(key.clone()).or_default().clone();
        let mut opened = lock(&slot);
        if let Some(known) = &*opened {
            return known.clone();
        }
        let cipher = match key {
            StoredKey::Salt(salt) => Ok(derive(salt)?),
            StoredKey::Wrapped { url, encrypted_key } => Provider::parse(url)
                .and_then(|provider| provider.unwrap(&self.user, encrypted_key))
                .and_then(|data_key| AesCipher::new(&data_key)),
        };
        opened.insert(cipher.map(|cipher| Arc::new(cipher) as _)).clone()
    }

    /// The key of the config file's secrets.
    pub fn open_file(&self, file: &StackFile) -> Result<Arc<dyn Cipher>> {
        let key = file.key().ok_or_else(|| {
            let line = if file.secrets_provider().is_some() { "encryptedkey" } else { "encryptionsalt" };
            err!("{} has secrets but no `{line}`", file.path.display())
                .hint("restore that line; if Pulumi Cloud encrypted them, set each again with `purlin config set --secret`")
        })?;
        self.open(&key, &file.path.display())
    }

    /// The key of the state's secrets.
    pub fn open_state(&self, stack: &StackRef, state: &State) -> Result<Arc<dyn Cipher>> {
        let kind = state.secrets_provider.as_ref().map(|provider| provider.r#type.as_str());
        let key = key_of(state).ok_or_else(|| match kind {
            None => Error::new("the state has secrets but names no secrets provider"),
            Some("passphrase" | SecretsProvider::WRAPPED) => {
                err!("the state's `secrets_providers` is malformed")
                    .hint("restore it from a backup of the state")
            }
            Some(other) => err!("the `{other}` secrets provider is not supported")
                .hint("run `pulumi stack change-secrets-provider`, or export with --show-secrets"),
        })?;
        self.open(&key, &stack.label())
    }

    /// The state's key. Deriving one takes a while, so where nobody need be asked that waits for its first use.
    pub fn open_on_demand(self: &Arc<Self>, stack: &StackRef, state: &State) -> Result<Arc<dyn Cipher>> {
        match key_of(state) {
            Some(key @ StoredKey::Salt(_)) if self.passphrases.is_at_hand() => {
                Ok(Arc::new(OnDemand(self.clone(), key)))
            }
            _ => self.open_state(stack, state),
        }
    }

    /// Derives the state's key on another thread, if that needs no question, so that it is there when it is opened.
    pub(crate) fn derive_ahead(self: &Arc<Self>, state: &State) {
        if let Some(key @ StoredKey::Salt(_)) = key_of(state) {
            let keyring = self.clone();
            _ = std::thread::Builder::new().spawn(move || keyring.open_quietly(&key));
        }
    }

    /// Decrypts the state's secrets, if it has any.
    pub fn unseal(&self, stack: &StackRef, state: &mut State) -> Result<()> {
        if state.has_secrets() { state.unseal(self.open_state(stack, state)?.as_ref()) } else { Ok(()) }
    }

    /// Like [`Self::unseal`], but the secrets stay sealed if the key does not open without a question.
    pub(crate) fn unseal_quietly(&self, state: &mut State) -> Result<()> {
        let cipher = if state.has_secrets() { self.open_state_quietly(state) } else { None };
        cipher.map_or(Ok(()), |cipher| state.unseal(cipher.as_ref()))
    }

    /// Gives a state that has no key yet the config file's, or a new one. True if it needed one.
    pub fn ensure_key(&self, backend: &Backend, state: &mut State, file: Option<&StackFile>) -> Result<bool> {
        if state.secrets_provider.is_some() {
            return Ok(false);
        }
        let create = || self.create_for(backend, file.and_then(StackFile::secrets_provider).as_deref());
        state.secrets_provider = Some(provider_of(&file.and_then(StackFile::key).map_or_else(create, Ok)?));
        Ok(true)
    }
}

struct OnDemand(Arc<Keyring>, StoredKey);

impl OnDemand {
    /// Asks nothing, since a deployment's display has the terminal by now.
    fn open(&self) -> Result<Arc<dyn Cipher>> {
        self.0.open_quietly(&self.1).ok_or_else(|| err!("incorrect passphrase for this stack's secrets"))
    }
}

impl Cipher for OnDemand {
    fn encrypt(&self, plaintext: &str) -> Result<String> {
        self.open()?.encrypt(plaintext)
    }

    fn decrypt(&self, ciphertext: &str) -> Result<String> {
        self.open()?.decrypt(ciphertext)
    }
}

/// `None` if the state has no key of a kind that purlin knows.
pub fn key_of(state: &State) -> Option<StoredKey> {
    let provider = state.secrets_provider.as_ref()?;
    match provider.wrapped_key() {
        Some((url, key)) => Some(StoredKey::Wrapped { url: url.into(), encrypted_key: key.into() }),
        None => provider.salt().map(|salt| StoredKey::Salt(salt.to_owned())),
    }
}

pub fn provider_of(key: &StoredKey) -> SecretsProvider {
    match key {
        StoredKey::Salt(salt) => SecretsProvider::passphrase(salt),
        StoredKey::Wrapped { url, encrypted_key } => SecretsProvider::wrapped(url, encrypted_key),
    }
}

pub(crate) fn create_empty_stack(backend: &Backend, name: &StackRef, key: &StoredKey) -> Result<Stack> {
    backend.create(name, State::new(Some(provider_of(key))), Secrets::AlreadySealed)
}

/// Writes the state's key back into a file that shows that it had one. A file that cannot be written stays as it is.
pub fn restore_key(file: &mut StackFile, state: &State) {
    let had_key = file.has_secrets() || file.names_secrets_provider();
    let key = key_of(state).filter(|key| key.url() == file.secrets_provider().as_deref());
    if let Some(key) = key.filter(|_| had_key && file.key().is_none()) {
        _ = file.set_key(key).and_then(|()| file.save());
    }
}

/// Pulumi would put the state under the file's key, and so let an old checkout undo a change of provider.
pub fn disagreement(file: &StackFile, state: &State) -> Option<Diagnostic> {
    let (url, stored) = (file.secrets_provider(), key_of(state)?);
    ((url.is_some() || file.key().is_some()) && url.as_deref() != stored.url()).then(|| {
        let (key, path) = (label(stored.url()), file.path.display());
        Diagnostic::warning(format!(
            "the state stays under {key}, though {path} has another `secretsprovider`"
        ))
        .hint("get the latest version of that file, or run `purlin stack change-secrets-provider`")
    })
}

pub fn label(url: Option<&str>) -> String {
    url.map_or_else(|| "a passphrase".into(), purlin_keys::label)
}
