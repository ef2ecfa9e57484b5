//! Finds the passphrase: in the environment, in the file that purlin made up, or by asking.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Once};

use purlin_config::cipher::AesCipher;
use purlin_config::passphrase;
use purlin_core::{Context, Error, ErrorClass, Result, err, lock};
use purlin_platform::files::{Existing, WholeFile};
use purlin_state::Backend;

use crate::Variables;
use crate::ui::Ui;
use crate::variables::{PASSPHRASE, PASSPHRASE_FILE, SECRETS_PROVIDER};

pub struct Passphrases {
    variables: Variables,
    home: PathBuf,
    /// Holds the passphrase that purlin makes up when it is given none.
    generated: PathBuf,
    ui: Arc<dyn Ui>,
    typed: Mutex<Vec<String>>,
    /// Held while the user may be asked, since one answer often serves several stacks.
    asking: Mutex<()>,
    announced: Once,
}

impl Passphrases {
    pub fn new(variables: Variables, home: &Path, ui: Arc<dyn Ui>) -> Self {
        Self {
            variables,
            home: home.to_owned(),
            generated: home.join("purlin/passphrase"),
            ui,
            typed: Mutex::default(),
            asking: Mutex::default(),
            announced: Once::new(),
        }
    }

    pub fn is_given(&self) -> bool {
        self.variables.0.contains_key(PASSPHRASE) || self.variables.path(PASSPHRASE_FILE).is_some()
    }

    pub(super) fn is_at_hand(&self) -> bool {
        self.is_given() || self.generated.exists()
    }

    /// The passphrase in the environment, which may be empty, and the variable that gave it.
    fn given(&self) -> Result<Option<(String, &'static str)>> {
        if let Some(passphrase) = self.variables.0.get(PASSPHRASE) {
            return Ok(Some((passphrase.to_string_lossy().into_owned(), PASSPHRASE)));
        }
        let Some(path) = self.variables.path(PASSPHRASE_FILE) else { return Ok(None) };
        Ok(Some((read_passphrase(&path).context(PASSPHRASE_FILE)?, PASSPHRASE_FILE)))
    }

    /// From now on, this one is tried too.
    pub fn remember(&self, passphrase: &str) {
        lock(&self.typed).push(passphrase.to_owned());
    }

    /// Asks for the passphrase that is to replace the present one.
    pub fn ask_for_new(&self) -> Result<String> {
        let ui = self.ui.as_ref();
        let passphrase = if ui.is_interactive() { ask_twice(ui)? } else { read_line(ui)? };
        if passphrase.is_empty() {
            ui.warn(err!("the new passphrase is empty, so anyone can decrypt the secrets"));
        }
        Ok(passphrase)
    }

    /// Refuses to rely on a generated passphrase that is likely to be lost while this backend lives on.
    pub fn check_lasts(&self, backend: &Backend) -> Result<()> {
        if self.is_given() || backend.is_within(&self.home) {
            return Ok(());
        }
        let risk = if purlin_vcs::is_ci(&self.variables) {
            "would be lost with this CI runner"
        } else if !self.ui.is_attended() && !self.generated.exists() {
            "could be lost, since nobody is at a terminal to be told to keep it"
        } else {
            return Ok(());
        };
        Err(err!(
            "no passphrase is set, and a generated one in {} {risk}\nThe secrets in {} could then never be decrypted",
            self.generated.display(),
            backend.locate()
        )
        .hint(format!("set {PASSPHRASE} or {PASSPHRASE_FILE}, or name a key service or age recipients in {SECRETS_PROVIDER}")))
    }

    pub(super) fn for_new_key(&self, backend: &Backend) -> Result<String> {
        if let Some((passphrase, _)) = self.given()? {
            return Ok(passphrase);
        }
        self.check_lasts(backend)?;
        let is_new = !self.generated.exists()
            && create_once(&self.generated, &format!("{}\n", passphrase::generate()?))?;
        let passphrase = read_passphrase(&self.generated)?;
        let origin = if is_new { "one was generated into" } else { "purlin uses the one in" };
        self.announced.call_once(|| {
            self.ui.note(format!("No passphrase is set, so {origin} {}", self.generated.display()));
            self.ui.note("Keep that file safe and back it up: without it, your secrets cannot be decrypted.");
        });
        Ok(passphrase)
    }

    /// Tries every passphrase that is at hand, and asks for none.
    pub(super) fn open_quietly(&self, salt: &str) -> Option<AesCipher> {
        let given = self.given().ok().flatten().map(|(passphrase, _)| passphrase);
        let typed = lock(&self.typed).clone();
        first_that_opens(given.into_iter().chain(typed).chain(read_passphrase(&self.generated)), salt)
    }

    pub(super) fn open(&self, salt: &str, owner: &dyn Display) -> Result<AesCipher> {
        if let Some((passphrase, variable)) = self.given()? {
            let typed = lock(&self.typed).clone();
            return passphrase::open(&passphrase, salt)?
                .or_else(|| first_that_opens(typed, salt))
                .ok_or_else(|| {
                    let mut hint = "set the passphrase that they were encrypted with".to_owned();
                    if self.generated.exists() {
                        hint += &format!(", or unset it to use {}", self.generated.display());
                    }
                    err!("incorrect passphrase: the one in {variable} does not open the secrets of {owner}")
                        .hint(hint)
                });
        }
        let _turn = self.ui.is_interactive().then(|| lock(&self.asking));
        if let Some(cipher) = self.open_quietly(salt) {
            return Ok(cipher);
        }
        for _ in (0..3).filter(|_| self.ui.is_interactive()) {
            let passphrase =
                self.ui.ask_secretly(&format!("Enter the passphrase for the secrets of {owner}:"))?;
            if let Some(cipher) = passphrase::open(&passphrase, salt)? {
                self.remember(&passphrase);
                return Ok(cipher);
            }
            self.ui.note("That is an incorrect passphrase.");
        }
        Err(err!("the secrets of {owner} need their passphrase").hint(format!(
            "set {PASSPHRASE} or {PASSPHRASE_FILE}; if purlin generated it, restore {}",
            self.generated.display()
        )))
    }
}

fn ask_twice(ui: &dyn Ui) -> Result<String> {
    let passphrase = ui.ask_secretly("Enter the new passphrase for the secrets:")?;
    if passphrase == ui.ask_secretly("Enter it again:")? {
        Ok(passphrase)
    } else {
        Err(Error::new("the two passphrases differ, so nothing was changed").hint("run this again"))
    }
}

/// No input at all is a mistake, and not an empty passphrase.
fn read_line(ui: &dyn Ui) -> Result<String> {
    let Some(line) = ui.piped_line()? else {
        return Err(Error::new("the new passphrase is needed")
            .hint("give it on standard input, from a file or a pipe")
            .class(ErrorClass::Usage));
    };
    Ok(line.trim().to_owned())
}

fn first_that_opens(candidates: impl IntoIterator<Item = String>, salt: &str) -> Option<AesCipher> {
    candidates.into_iter().find_map(|candidate| passphrase::open(&candidate, salt).ok()?)
}

fn read_passphrase(path: &Path) -> Result<String> {
    Ok(fs_err::read_to_string(path)?.trim().to_owned())
}

/// A private file that is never overwritten, not even by two first runs at once: stacks may depend on it.
/// False if it was there already.
pub fn create_once(path: &Path, content: &str) -> Result<bool> {
    let is_new =
        WholeFile { existing: Existing::Keep, ..WholeFile::PRIVATE }.write(path, content.as_bytes())?;
    path.parent().map(purlin_platform::files::sync_folder).transpose()?;
    Ok(is_new)
}
