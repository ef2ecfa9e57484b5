//! Where the credentials of whoever runs purlin are looked for.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::PathBuf;

use purlin_core::{Error, Result};

pub struct User {
    pub variables: HashMap<String, OsString>,
    /// The file of age identities that is used when no variable names another.
    pub identity_file: PathBuf,
}

impl User {
    /// Trimmed, since tokens are often pasted with a newline. An empty variable counts as unset.
    pub(crate) fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name)?.to_str().map(str::trim).filter(|text| !text.is_empty())
    }

    pub(crate) fn is_on(&self, name: &str) -> bool {
        self.variable(name).and_then(crate::location::boolean).unwrap_or(false)
    }

    /// The text of the file that a variable names. The path is not quoted, since a key may be there by mistake.
    pub(crate) fn file(&self, name: &str) -> Result<Option<String>> {
        let text = self.variable(name).map(fs_err::read_to_string).transpose();
        text.map_err(|error| Error::new(format!("cannot read the file that {name} names: {}", error.kind())))
    }
}
