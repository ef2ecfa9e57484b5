//! A copy of the environment's variables. The command line makes it once, and passes it down.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::PathBuf;

use purlin_core::{Result, err};

#[derive(Clone, Default)]
pub struct Variables(pub HashMap<String, OsString>);

impl Variables {
    /// Trimmed, since tokens are often pasted with a newline. An empty variable counts as unset.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.to_str().map(str::trim).filter(|text| !text.is_empty())
    }

    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.0.get(name).filter(|path| !path.is_empty()).map(PathBuf::from)
    }

    pub fn user(&self) -> String {
        let named = self.text("USER").or(self.text("LOGNAME")).map(str::to_owned);
        named.or_else(crate::system::user_name).unwrap_or_else(|| "unknown".into())
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.text(name).and_then(boolean).unwrap_or(false)
    }

    /// The text of the file that a variable names. The path is not quoted, since a key may be there by mistake.
    pub fn file(&self, name: &str) -> Result<Option<String>> {
        let text = self.text(name).map(fs_err::read_to_string).transpose();
        text.map_err(|error| err!("cannot read the file that {name} names: {}", error.kind()))
    }
}

/// As Pulumi's URLs and variables spell one.
pub fn boolean(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "1" | "t" | "true" => Some(true),
        "0" | "f" | "false" => Some(false),
        _ => None,
    }
}
