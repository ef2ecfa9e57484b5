//! Finds the passphrase, and derives each key at most once.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use purlin_config::StackFile;
use purlin_config::passphrase::{self, PassphraseCipher};
use purlin_core::json::Cipher;
use purlin_core::{Error, Result, lock};
use purlin_state::{SecretsProvider, State};

use crate::credentials;
use crate::environment::{Environment, PASSPHRASE, PASSPHRASE_FILE};
use crate::terminal::Terminal;

pub struct Keyring {
    environment: Environment,
    /// Holds the passphrase that purlin makes up when it is given none.
    generated: PathBuf,
    terminal: Terminal,
    /// By salt string.
    ciphers: Mutex<HashMap<String, Arc<dyn Cipher>>>,
    typed: Mutex<Option<String>>,
}

impl Keyring {
    pub fn new(environment: Environment, home: &Path, terminal: Terminal) -> Self {
        Self {
            environment,
            generated: home.join("purlin/passphrase"),
            terminal,
            ciphers: Mutex::default(),
            typed: Mutex::default(),
        }
    }

    pub fn is_given(&self) -> bool {
        self.environment.0.contains_key(PASSPHRASE) || self.environment.path(PASSPHRASE_FILE).is_some()
    }

    /// The passphrase in the environment, which may be empty, and the variable that gave it.
    fn given(&self) -> Result<Option<(String, &'static str)>> {
        match (self.environment.0.get(PASSPHRASE), self.environment.path(PASSPHRASE_FILE)) {
            (Some(passphrase), _) => Ok(Some((passphrase.to_string_lossy().into_owned(), PASSPHRASE))),
            (None, Some(path)) => Ok(Some((
                read_passphrase(&path).map_err(|error| error.context(PASSPHRASE_FILE))?,
                PASSPHRASE_FILE,
            ))),
            (None, None) => Ok(None),
        }
    }

    /// Makes a key, and returns its salt string.
    pub fn create(&self) -> Result<String> {
        let passphrase = match self.given()? {
            Some((passphrase, _)) => passphrase,
            None => self.generate()?,
        };
        let (cipher, salt) = PassphraseCipher::create(&passphrase)?;
        lock(&self.ciphers).insert(salt.clone(), Arc::new(cipher));
        Ok(salt)
    }

    fn generate(&self) -> Result<String> {
        // Never overwritten, not even by two first runs at once: other stacks may depend on it.
        let is_new = !self.generated.exists()
            && credentials::stage(&self.generated, format!("{}\n", passphrase::generate()?).as_bytes())?
                .persist_noclobber(&self.generated)
                .is_ok();
        let passphrase = read_passphrase(&self.generated)?;
        self.generated.parent().map(|folder| fs_err::File::open(folder)?.sync_all()).transpose()?;
        let (path, origin) = (
            self.generated.display(),
            if is_new { "one was generated into" } else { "purlin uses the one in" },
        );
        self.terminal.note(format!("No passphrase is set, so {origin} {path}"));
        self.terminal
            .note("Keep that file safe and back it up: without it, the stack's secrets cannot be decrypted.");
        Ok(passphrase)
    }

    fn try_passphrase(&self, passphrase: &str, salt: &str) -> Result<Option<Arc<dyn Cipher>>> {
        let cipher =
            PassphraseCipher::open(passphrase, salt)?.map(|cipher| Arc::new(cipher) as Arc<dyn Cipher>);
        lock(&self.ciphers).extend(cipher.clone().map(|cipher| (salt.to_owned(), cipher)));
        Ok(cipher)
    }

    /// Tries every passphrase that is at hand, and asks for none.
    pub fn open_quietly(&self, salt: &str) -> Option<Arc<dyn Cipher>> {
        let known = lock(&self.ciphers).get(salt).cloned();
        let candidates = [
            self.given().ok().flatten().map(|(passphrase, _)| passphrase),
            lock(&self.typed).clone(),
            read_passphrase(&self.generated).ok(),
        ];
        known.or_else(|| {
            candidates.iter().flatten().find_map(|passphrase| self.try_passphrase(passphrase, salt).ok()?)
        })
    }

    pub fn open(&self, salt: &str) -> Result<Arc<dyn Cipher>> {
        if let Some(cipher) = lock(&self.ciphers).get(salt) {
            return Ok(cipher.clone());
        }
        if let Some((passphrase, variable)) = self.given()? {
            let elsewhere = if self.generated.exists() {
                format!(", or unset it to use {}", self.generated.display())
            } else {
                String::new()
            };
            return self.try_passphrase(&passphrase, salt)?.ok_or_else(|| {
                Error::new(format!(
                    "incorrect passphrase: the one in {variable} does not open this stack's secrets"
                ))
                .hint(format!("set the passphrase that the stack was created with{elsewhere}"))
            });
        }
        if let Some(cipher) = self.open_quietly(salt) {
            return Ok(cipher);
        }
        for _ in (0..3).filter(|_| self.terminal.interactive) {
            let passphrase = self.terminal.ask_secretly("Enter the stack's passphrase:")?;
            if let Some(cipher) = self.try_passphrase(&passphrase, salt)? {
                *lock(&self.typed) = Some(passphrase);
                return Ok(cipher);
            }
            self.terminal.note("That is an incorrect passphrase.");
        }
        Err(Error::new("this stack's secrets need their passphrase").hint(format!(
            "set {PASSPHRASE} or {PASSPHRASE_FILE}; if purlin generated it, restore {}",
            self.generated.display()
        )))
    }

    pub fn salt_of(&self, file: &StackFile) -> Result<Option<String>> {
        match file.secrets_provider() {
            Some(url) => Err(unsupported(url.split(':').next().unwrap_or_default())),
            None => Ok(file.salt()),
        }
    }

    /// The key of the settings file's secrets.
    pub fn open_file(&self, file: &StackFile) -> Result<Arc<dyn Cipher>> {
        self.open(&self.salt_of(file)?.ok_or_else(|| {
            Error::new(format!("{} has secrets but no `encryptionsalt`", file.path.display()))
                .hint("restore that line; if Pulumi Cloud encrypted them, set each again with `purlin config set --secret`")
        })?)
    }

    /// The key of the state's secrets.
    pub fn open_state(&self, state: &State) -> Result<Arc<dyn Cipher>> {
        let provider = state
            .secrets_provider
            .as_ref()
            .ok_or_else(|| Error::new("the state has secrets but names no secrets provider"))?;
        self.open(provider.salt().ok_or_else(|| unsupported(&provider.r#type))?)
    }

    /// Decrypts the state's secrets, if it has any.
    pub fn unseal(&self, state: &mut State) -> Result<()> {
        if state.has_secrets() { state.unseal(self.open_state(state)?.as_ref()) } else { Ok(()) }
    }

    /// Gives a state that has no key yet the settings file's, or a new one. True if it needed one.
    pub fn equip(&self, state: &mut State, file: Option<&StackFile>) -> Result<bool> {
        if state.secrets_provider.is_some() {
            return Ok(false);
        }
        let salt =
            file.map(|file| self.salt_of(file)).transpose()?.flatten().map_or_else(|| self.create(), Ok)?;
        state.secrets_provider = Some(SecretsProvider::passphrase(&salt));
        Ok(true)
    }
}

#[derive(clap::Args)]
pub struct SecretsChoice {
    /// For a new stack. Only `passphrase` is supported
    #[arg(long, value_name = "PROVIDER")]
    secrets_provider: Option<String>,
}

impl SecretsChoice {
    pub fn check(&self) -> Result<()> {
        match self.secrets_provider.as_deref() {
            None | Some("passphrase" | "default") => Ok(()),
            Some(url) => Err(unsupported(url.split(':').next().unwrap_or_default())),
        }
    }
}

fn unsupported(provider: &str) -> Error {
    Error::new(format!("the `{provider}` secrets provider is not supported"))
        .hint("purlin encrypts with a passphrase: run `pulumi stack change-secrets-provider passphrase`, or export with --show-secrets")
}

fn read_passphrase(path: &Path) -> Result<String> {
    Ok(fs_err::read_to_string(path)?.trim().to_owned())
}
