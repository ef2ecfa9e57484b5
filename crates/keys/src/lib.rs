//! A stack's secrets are encrypted with a random data key. This crate wraps that key with a key service or
//! for age recipients, and unwraps it again. It is internal to purlin.

mod aws;
mod azure;
mod google;
mod location;
pub mod recipients;
mod server;
mod vault;

use std::path::PathBuf;
use std::sync::OnceLock;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use purlin_cloud::server::Server;
use purlin_core::{Context, Error, Result, err};
use purlin_platform::Variables;
use zeroize::Zeroizing;

use crate::location::Location;

pub type DataKey = Zeroizing<[u8; 32]>;

/// Where the credentials of whoever runs purlin are looked for.
pub struct User {
    pub variables: Variables,
    /// The file of age identities that is used when no variable names another.
    pub identity_file: PathBuf,
    /// Set once a backend that is a server has been opened.
    pub server: OnceLock<Server>,
}

/// Whatever holds the key that wraps a data key. Making one touches neither a file nor the network.
trait KeyService {
    fn wrap(&self, user: &User, key: &[u8]) -> Result<Vec<u8>>;
    fn unwrap(&self, user: &User, wrapped: &[u8]) -> Result<Zeroizing<Vec<u8>>>;
}

/// What a `secretsprovider` URL names.
pub struct Provider {
    label: String,
    service: Box<dyn KeyService>,
}

impl Provider {
    pub fn parse(url: &str) -> Result<Self> {
        let unsupported = |name: &str| {
            err!("{name} secrets provider is not supported").hint(
                "use `passphrase`, or a URL that starts with age://, awskms://, azurekeyvault://, gcpkms:// or hashivault://",
            )
        };
        // Text that is no URL is not quoted, since it may be a passphrase in the wrong place.
        let (scheme, rest) = url.split_once("://").ok_or_else(|| unsupported("that"))?;
        let service = match scheme {
            recipients::SCHEME => recipients::Recipients::parse(rest).map(boxed),
            "awskms" => Location::parse(rest).and_then(aws::Kms::at).map(boxed),
            "azurekeyvault" => Location::parse(rest).and_then(azure::KeyVault::at).map(boxed),
            "gcpkms" => Location::parse(rest).and_then(google::Kms::at).map(boxed),
            "hashivault" => Location::parse(rest).and_then(vault::Transit::at).map(boxed),
            "purlin" => server::Keys::at(url).map(boxed),
            _ => return Err(unsupported(&format!("the `{scheme}`"))),
        };
        let service = service.with_context(|| format!("the {scheme}:// URL is malformed"))?;
        Ok(Self { label: label(url), service })
    }

    /// Returns the text of `encryptedkey`. It is unwrapped once, so that no one is locked out by their own key.
    pub fn wrap(&self, user: &User, key: &DataKey) -> Result<String> {
        let wrapped = self.service.wrap(user, key.as_ref());
        let wrapped = wrapped.with_context(|| format!("cannot make a key with {}", self.label))?;
        let opened = self.service.unwrap(user, &wrapped).and_then(|opened| {
            if **opened == **key { Ok(()) } else { Err(Error::new("it came back changed")) }
        });
        opened.with_context(|| format!("you could not open a key made with {}", self.label))?;
        Ok(BASE64_STANDARD.encode(wrapped))
    }

    pub fn unwrap(&self, user: &User, encrypted_key: &str) -> Result<DataKey> {
        let unwrap = || {
            let text: String = encrypted_key.split_whitespace().collect();
            let wrapped = BASE64_STANDARD.decode(text).ok().filter(|bytes| !bytes.is_empty());
            let key = self.service.unwrap(user, &wrapped.ok_or_else(damaged)?)?;
            key.as_slice().try_into().map(Zeroizing::new).map_err(|_| damaged())
        };
        unwrap().with_context(|| format!("cannot open the key with {}", self.label))
    }
}

/// A provider's URL as messages show it: without options, and without a long list of recipients.
pub fn label(url: &str) -> String {
    match url.split_once("://") {
        Some((recipients::SCHEME, _)) => recipients::SCHEME.to_owned(),
        _ => url.split('?').next().unwrap_or_default().to_owned(),
    }
}

fn boxed(service: impl KeyService + 'static) -> Box<dyn KeyService> {
    Box::new(service)
}

fn damaged() -> Error {
    Error::new("its `encryptedkey` is malformed")
        .hint("restore it from version control, or from a backup of the state")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pulumis_urls_parse() {
        for url in [
            "awskms://1234abcd-12ab-34cd-56ef-1234567890ab?region=us-east-1",
            "awskms://alias/team?region=eu-west-1&awssdk=v2&profile=ops&context_project=shop",
            "awskms:///arn:aws:kms:us-east-1:111122223333:key/1234abcd?endpoint=localhost:4566&disableSSL=true",
            "azurekeyvault://team.vault.azure.net/keys/stacks",
            "azurekeyvault://team.vault.azure.cn/keys/stacks/0f1e?algorithm=RSA-OAEP",
            "gcpkms://projects/example.com:shop/locations/global/keyRings/team/cryptoKeys/stacks",
            "hashivault://stacks?engine=team/transit",
        ] {
            assert!(Provider::parse(url).is_ok(), "{url}");
        }
    }

    #[test]
    fn a_malformed_url_is_explained_and_what_may_be_secret_is_not_quoted() {
        for (url, phrase) in [
            ("hunter2", "not supported"),
            ("kms://hunter2", "the `kms` secrets provider"),
            ("awskms://", "names no key"),
            ("awskms://arn:aws:kms:us-east-1:111122223333:key/1234", "three slashes"),
            ("awskms://alias/a?regoin=us-east-1", "unknown option `regoin`"),
            ("awskms://alias/a?region=a&region=b", "`region` twice"),
            ("awskms://alias/a?fips=maybe", "true or false"),
            ("awskms://key:hunter2@alias/a", "credentials"),
            ("azurekeyvault://example.com/keys/a", "VAULT.vault.azure.net"),
            ("azurekeyvault://team.vault.azure.net/secrets/a", "VAULT.vault.azure.net"),
            ("gcpkms://projects/shop/keyRings/team", "projects/PROJECT"),
            ("hashivault://a/../../sys/seal", "`..`"),
            ("hashivault://a?engine=../sys", "`..`"),
            ("hashivault://a?token=hunter2", "unknown option `token`"),
            ("age://", "names no recipient"),
            ("age://AGE-SECRET-KEY-1hunter2", "private key"),
            ("age://age1hunter2", "recipient 1 is not"),
        ] {
            let message = format!("{:?}", Provider::parse(url).err().expect(url));
            assert!(message.contains(phrase) && !message.contains("hunter2"), "{url}: {message}");
        }
    }
}
