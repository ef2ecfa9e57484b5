//! `age://RECIPIENT,RECIPIENT`: one data key that each of several people opens with an identity of their own.

use std::collections::BTreeSet;
use std::io::{Read, Write};

use age::secrecy::ExposeSecret;
use age::{DecryptError, Decryptor, EncryptError, Encryptor, pq, x25519};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use purlin_core::version::refuse_newer;
use purlin_core::{Error, Result, err};
use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};
use zeroize::Zeroizing;

use crate::{KeyService, User, damaged};

pub const SCHEME: &str = "age";
const IDENTITIES: &str = "PURLIN_AGE_KEY";
const IDENTITY_FILE: &str = "PURLIN_AGE_KEY_FILE";
/// The version of the JSON inside the age file.
const VERSION: u64 = 1;

pub(crate) struct Recipients {
    names: BTreeSet<String>,
    keys: Vec<Box<dyn age::Recipient>>,
}

impl Recipients {
    #[expect(deprecated, reason = "X25519 is what `age-keygen` makes, and what teams have")]
    pub fn parse(list: &str) -> Result<Self> {
        let mut recipients = Self { names: BTreeSet::new(), keys: Vec::new() };
        for (index, name) in names(list).enumerate() {
            let key: Box<dyn age::Recipient> = if let Ok(key) = name.parse::<x25519::Recipient>() {
                Box::new(key)
            } else if let Ok(key) = name.parse::<pq::Recipient>() {
                Box::new(key)
            } else {
                let is_private = name.to_uppercase().contains("AGE-SECRET-KEY");
                let problem = if is_private { "a private key" } else { "not an age public key" };
                let hint =
                    "write age://age1...,age1... with what `purlin age-recipient` prints for each person";
                return Err(err!("recipient {} is {problem}", index + 1).hint(hint));
            };
            if recipients.names.insert(name.to_lowercase()) {
                recipients.keys.push(key);
            }
        }
        if recipients.keys.is_empty() { Err(Error::new("it names no recipient")) } else { Ok(recipients) }
    }

    /// An age file does not say whom it is for. This tells a list that was edited from the one that counts.
    fn digest(&self) -> String {
        let lines: String = self.names.iter().flat_map(|name| [name, "\n"]).collect();
        BASE64_STANDARD.encode(Sha256::digest(lines))
    }

    fn read(&self, contents: &[u8]) -> Result<Zeroizing<Vec<u8>>> {
        let contents: Json = serde_json::from_slice(contents).map_err(|_| damaged())?;
        refuse_newer("its format", contents["version"].as_u64().ok_or_else(damaged)?, VERSION)?;
        if contents["recipients"] != self.digest() {
            return Err(Error::new("it was made for other recipients than `secretsprovider` lists").hint(
                "editing that list lets no one in or out: restore it, and run `purlin stack change-secrets-provider` with the new one",
            ));
        }
        let key = contents["key"].as_str().and_then(|key| BASE64_STANDARD.decode(key).ok());
        key.map(Zeroizing::new).ok_or_else(damaged)
    }
}

impl KeyService for Recipients {
    fn wrap(&self, _: &User, key: &[u8]) -> Result<Vec<u8>> {
        let contents =
            json!({ "version": VERSION, "key": BASE64_STANDARD.encode(key), "recipients": self.digest() });
        let encryptor =
            Encryptor::with_recipients(self.keys.iter().map(AsRef::as_ref)).map_err(|error| match error {
                EncryptError::IncompatibleRecipients { .. } => {
                    Error::new("post-quantum recipients cannot be mixed with others")
                }
                other => Error::new(other.to_string()),
            })?;
        let mut file = encryptor.wrap_output(Vec::new())?;
        file.write_all(Zeroizing::new(contents.to_string()).as_bytes())?;
        Ok(file.finish()?)
    }

    fn unwrap(&self, user: &User, wrapped: &[u8]) -> Result<Zeroizing<Vec<u8>>> {
        let file = Decryptor::new_buffered(wrapped).map_err(|_| damaged())?;
        let identities = Identity::all_of(user)?;
        let reader = file.decrypt(identities.iter().map(|identity| identity.key.as_ref()));
        let mut reader = reader.map_err(|error| match error {
            DecryptError::NoMatchingKeys => not_a_recipient(user, &identities),
            _ => damaged(),
        })?;
        let mut contents = Zeroizing::new(Vec::new());
        reader.read_to_end(&mut contents).map_err(|_| damaged())?;
        self.read(&contents)
    }
}

fn not_a_recipient(user: &User, identities: &[Identity]) -> Error {
    let how = "with `purlin stack change-secrets-provider`";
    match identities.first() {
        Some(Identity { recipient, .. }) => {
            Error::new("you are not among its recipients").hint(format!("have {recipient} added to the list, {how}"))
        }
        None => err!("you have no age identity in {}", user.identity_file.display()).hint(format!(
            "set {IDENTITY_FILE} or {IDENTITIES}; or make one with `purlin age-recipient`, and have it added {how}"
        )),
    }
}

fn names(list: &str) -> impl Iterator<Item = &str> {
    list.split(|c: char| c == ',' || c.is_whitespace()).filter(|name| !name.is_empty())
}

/// The recipients in a provider's URL, or `None` if it is not age's.
pub fn listed_in(url: &str) -> Option<BTreeSet<&str>> {
    Some(names(url.strip_prefix(SCHEME)?.strip_prefix("://")?).collect())
}

/// The recipients that the user's identities answer to.
pub fn of(user: &User) -> Result<Vec<String>> {
    Ok(Identity::all_of(user)?.into_iter().map(|identity| identity.recipient).collect())
}

/// The text of a file with one new identity, laid out as `age-keygen` does it.
#[expect(
    deprecated,
    reason = "a post-quantum recipient has 2,000 characters, and cannot join a list of others"
)]
pub fn generate_identity() -> Zeroizing<String> {
    let identity = x25519::Identity::generate();
    let secret = identity.to_string();
    Zeroizing::new(format!("# public key: {}\n{}\n", identity.to_public(), secret.expose_secret()))
}

struct Identity {
    key: Box<dyn age::Identity>,
    recipient: String,
}

impl Identity {
    /// Empty only if no variable is set and the usual file does not exist.
    fn all_of(user: &User) -> Result<Vec<Self>> {
        let usual = &user.identity_file;
        let (source, text) = match (user.variables.text(IDENTITIES), user.variables.file(IDENTITY_FILE)?) {
            (Some(text), _) => (IDENTITIES.to_owned(), text.to_owned()),
            (None, Some(text)) => (format!("the file in {IDENTITY_FILE}"), text),
            (None, None) if !usual.exists() => return Ok(Vec::new()),
            (None, None) => (usual.display().to_string(), fs_err::read_to_string(usual)?),
        };
        let text = Zeroizing::new(text);
        let lines = text.trim_start_matches('\u{FEFF}').lines().map(str::trim).enumerate();
        let keys = lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#')).map(|(index, line)| {
            Self::parse(line).ok_or_else(|| {
                err!("line {} of {source} is not an age identity", index + 1)
                    .hint("it should start with AGE-SECRET-KEY-; SSH keys, plugins and encrypted files are not supported")
            })
        });
        let identities = keys.collect::<Result<Vec<_>>>()?;
        if identities.is_empty() { Err(err!("{source} holds no age identity")) } else { Ok(identities) }
    }

    fn parse(line: &str) -> Option<Self> {
        match (line.parse::<x25519::Identity>(), line.parse::<pq::Identity>()) {
            (Ok(key), _) => Some(Self { recipient: key.to_public().to_string(), key: Box::new(key) }),
            (_, Ok(key)) => Some(Self { recipient: key.to_public().to_string(), key: Box::new(key) }),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Provider;

    fn person(identities: &str) -> (User, String) {
        let user = User {
            server: Default::default(),
            variables: purlin_platform::Variables([(IDENTITIES.to_owned(), identities.into())].into()),
            identity_file: "".into(),
        };
        let recipient = of(&user).unwrap().remove(0);
        (user, recipient)
    }

    #[test]
    fn the_list_may_be_reordered_but_not_changed() {
        let [(first, a), (second, b), (third, c)] = [(); 3].map(|()| person(&generate_identity()));
        let key = Zeroizing::new([7; 32]);
        let wrapped = Provider::parse(&format!("age://{a},{b}")).unwrap().wrap(&first, &key).unwrap();
        let open = |user, url: String| {
            Provider::parse(&url).unwrap().unwrap(user, &wrapped).map_err(|error| error.to_string())
        };
        assert_eq!(open(&second, format!("age://{b}, {a},{b}")), Ok(key));
        assert!(open(&first, format!("age://{a}")).unwrap_err().contains("other recipients"));
        assert!(open(&third, format!("age://{a},{b},{c}")).unwrap_err().contains("not among its recipients"));
    }

    #[test]
    fn post_quantum_recipients_work_among_themselves() {
        let (user, recipient) = person(pq::Identity::generate().to_string().expose_secret());
        let (_, classic) = person(&generate_identity());
        let wrap = |url: String| Provider::parse(&url).unwrap().wrap(&user, &Zeroizing::new([7; 32]));
        assert!(wrap(format!("age://{recipient}")).is_ok());
        assert!(
            wrap(format!("age://{recipient},{classic}")).unwrap_err().to_string().contains("cannot be mixed")
        );
    }

    #[test]
    fn a_newer_format_is_refused_by_name() {
        let recipients = Recipients::parse(&person(&generate_identity()).1).unwrap();
        assert!(recipients.read(br#"{"version": 2}"#).unwrap_err().to_string().contains("version 2"));
    }
}
