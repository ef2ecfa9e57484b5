//! Opening a backend, and locking its stacks.

use std::io::ErrorKind;
use std::path::Path;
use std::time::Duration;

use purlin_core::{Error, ErrorClass, Result, err};
use purlin_report::text::one_line;
use purlin_state::{Backend, BackendOptions, Claim, Compression, Stack, Writer};
use purlin_store::{Folder, Remote, Store};

use crate::credentials::Location;
use crate::variables::{GZIP, LEASE_SECONDS, ZSTD};
use crate::workspace::Workspace;

const DEFAULT_LEASE_SECONDS: u32 = 30;

impl Workspace {
    pub fn open_backend(&self, location: &Location) -> Result<Backend> {
        let compression = if self.variables.is_on(ZSTD) {
            Compression::Zstd
        } else if GZIP.iter().any(|name| self.variables.is_on(name)) {
            Compression::Gzip
        } else {
            Compression::None
        };
        let lease_seconds = self.lease_seconds()?;
        let patience = Duration::from_secs(lease_seconds.into()) * 2;
        let store = match &location.folder {
            Some(folder) => {
                // The default one is made with the first stack.
                if location.url != self.credentials.default_url() {
                    require_folder(folder)?;
                }
                Store::Folder(Folder::new(folder.clone()))
            }
            None if location.is_server() => {
                let server = self.credentials.signed_in_to(&location.url)?;
                _ = self.keyring.user.server.set(server.clone());
                Store::Remote(Remote::of_server(server, patience))
            }
            None => Store::Remote(Remote::open(&location.url, &self.variables, patience)?),
        };
        let options = BackendOptions { compression, lease_seconds, local_files: self.home.join("purlin") };
        Backend::open(store, options)
    }

    /// For a stack that nothing else will see.
    pub fn backend_in(&self, folder: &Path) -> Result<Backend> {
        let options = BackendOptions {
            compression: Compression::None,
            lease_seconds: DEFAULT_LEASE_SECONDS,
            local_files: folder.to_owned(),
        };
        Backend::open(Store::Folder(Folder::new(folder.to_owned())), options)
    }

    pub fn lease_seconds(&self) -> Result<u32> {
        let Some(text) = self.variables.text(LEASE_SECONDS) else { return Ok(DEFAULT_LEASE_SECONDS) };
        text.parse().ok().filter(|seconds| (1..=3600).contains(seconds)).ok_or_else(|| {
            err!("{LEASE_SECONDS} must be a whole number from 1 to 3600").class(ErrorClass::Usage)
        })
    }

    pub fn claim<T>(&self, take: impl FnOnce(&Claim<'_>) -> T) -> T {
        let on_wait = |reason: &str| self.ui.note(one_line(reason));
        take(&Claim { username: self.variables.user(), patience: self.lock_timeout, on_wait: &on_wait })
    }

    pub fn lock(&self, stack: &Stack) -> Result<Writer> {
        self.claim(|claim| stack.lock(claim)).inspect(|writer| self.report_recovery(writer))
    }

    pub fn report_recovery(&self, Writer { recovery, .. }: &Writer) {
        if recovery.replayed {
            self.ui.note("The last run on this stack was cut off. What it had done has been recovered from its journal.");
        }
        for journal in &recovery.set_aside {
            let listed: String =
                journal.objects.iter().map(|object| format!("\n{}", one_line(object))).collect();
            let error = err!(
                "a journal did not fit the state, and is now {}. It knows of these, which the state lacks:{listed}",
                journal.place
            );
            self.ui.warn(error.hint("import or delete them, and run `purlin refresh`"));
        }
    }
}

/// A folder that is misspelt or not mounted must not pass for a backend with no stacks.
fn require_folder(folder: &Path) -> Result<()> {
    let problem = match fs_err::metadata(folder) {
        Ok(found) if found.is_dir() => return Ok(()),
        Ok(_) => "is a file",
        Err(error) if error.kind() == ErrorKind::NotFound => "does not exist",
        Err(error) => return Err(Error::from(error).context("cannot open the backend")),
    };
    Err(err!("the backend's folder {} {problem}", folder.display()).hint(
        "mount it, or correct the URL, which `purlin whoami -v` shows; for a new backend, create the folder",
    ))
}
