//! A stack's configuration as programs and providers receive it.

use std::collections::BTreeMap;

/// By full key, `namespace:name`.
pub type Config = BTreeMap<String, ConfigValue>;

#[derive(Clone, Default, PartialEq)]
pub struct ConfigValue {
    /// The value as it was typed, decrypted. Lists and objects are JSON.
    pub text: String,
    pub structured: bool,
    pub secret: bool,
}

/// Whether text is a whole number as it would be printed, so that `12345` is one and `012345` is not.
pub fn is_plain_integer(text: &str) -> bool {
    text.parse::<i128>().is_ok_and(|number| number.to_string() == text)
}
