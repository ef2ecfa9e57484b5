//! Secrets inside a definition: `fn::secret: TEXT` as typed, and `fn::secret: {ciphertext: ...}` at rest.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use purlin_config::Data;
use purlin_core::json::Cipher;
use purlin_core::path::Segment;
use purlin_core::{Error, Result};

use crate::language::has_reference;

pub(crate) const SECRET: &str = "fn::secret";
pub(crate) const CIPHERTEXT: &str = "ciphertext";
/// ESC's envelope: a magic word and a version, and after the content a CRC-32 of all that.
const HEADER: &[u8] = b"escx\0\0\0\x01";

pub(crate) enum Secret {
    Plain(String),
    Sealed(String),
}

impl Secret {
    pub fn of(data: &Data) -> Option<Self> {
        let argument = only(data, SECRET)?;
        match (argument, only(argument, CIPHERTEXT)) {
            (_, Some(ciphertext)) => Some(Self::Sealed(ciphertext.to_text())),
            (Data::Map(_) | Data::List(_) | Data::Null, _) => None,
            _ => Some(Self::Plain(argument.to_text())),
        }
    }

    pub fn into_data(self) -> Data {
        let argument = match self {
            Self::Plain(text) => Data::Text(text),
            Self::Sealed(ciphertext) => Data::map([(CIPHERTEXT, Data::Text(ciphertext))]),
        };
        Data::map([(SECRET, argument)])
    }
}

fn only<'a>(data: &'a Data, key: &str) -> Option<&'a Data> {
    if let Data::Map(map) = data { map.get(key).filter(|_| map.len() == 1) } else { None }
}

pub fn is_secret(data: &Data) -> bool {
    Secret::of(data).is_some()
}

/// Puts what `change` returns in the place of each secret. `path` is where `data` is.
pub(crate) fn replace(
    data: &mut Data,
    path: &mut Vec<Segment>,
    change: &mut impl FnMut(&[Segment], Secret) -> Result<Option<Secret>>,
) -> Result<()> {
    if let Some(secret) = Secret::of(data) {
        if let Some(changed) = change(path, secret)? {
            *data = changed.into_data();
        }
        return Ok(());
    }
    for (segment, child) in children(data) {
        path.push(segment);
        replace(child, path, change)?;
        path.pop();
    }
    Ok(())
}

pub(crate) fn children(data: &mut Data) -> Vec<(Segment, &mut Data)> {
    match data {
        Data::Map(map) => map.iter_mut().map(|(key, item)| (Segment::Key(key.clone()), item)).collect(),
        Data::List(items) => {
            items.iter_mut().enumerate().map(|(index, item)| (Segment::Index(index), item)).collect()
        }
        _ => Vec::new(),
    }
}

/// Decrypts the secrets, except one that would then read as if it held a reference.
pub(crate) fn reveal(data: &mut Data, mut decrypt: impl FnMut(&str) -> Result<String>) -> Result<()> {
    replace(data, &mut Vec::new(), &mut |_, secret| match secret {
        Secret::Sealed(ciphertext) => {
            Ok(Some(decrypt(&ciphertext)?).filter(|text| !has_reference(text)).map(Secret::Plain))
        }
        Secret::Plain(_) => Ok(None),
    })
}

/// A copy that can be stored without a key. Its secrets can be checked, but not opened.
pub fn blanked(data: &Data) -> Data {
    let mut copy = data.clone();
    _ = replace(&mut copy, &mut Vec::new(), &mut |_, _| Ok(Some(Secret::Sealed(String::new()))));
    copy
}

pub(crate) fn encrypt(cipher: &dyn Cipher, text: &str) -> Result<String> {
    let mut envelope = [HEADER, cipher.encrypt(text)?.as_bytes()].concat();
    envelope.extend(crc32fast::hash(&envelope).to_be_bytes());
    Ok(BASE64_STANDARD.encode(envelope))
}

pub(crate) fn decrypt(cipher: &dyn Cipher, ciphertext: &str) -> Result<String> {
    let checksum = |content: &[u8]| crc32fast::hash(content).to_be_bytes();
    let open = || {
        let envelope = BASE64_STANDARD.decode(ciphertext).ok()?;
        let (content, _) = envelope.split_last_chunk().filter(|(content, sum)| checksum(content) == **sum)?;
        cipher.decrypt(str::from_utf8(content.strip_prefix(HEADER)?).ok()?).ok()
    };
    open().ok_or_else(foreign)
}

pub(crate) fn foreign() -> Error {
    Error::new("a ciphertext is damaged, or was not made with this environment's key")
        .hint("give the secret in clear, as `env get --definition --show-secrets` prints it, and it is encrypted again")
}
