//! `gcpkms://projects/P/locations/L/keyRings/R/cryptoKeys/K`: Google Cloud KMS.

use std::cell::OnceCell;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use purlin_core::{Error, Result, err};
use serde_json::json;
use zeroize::Zeroizing;

use crate::location::Location;
use crate::{KeyService, User};
use purlin_cloud::google::Access;
use purlin_http::{Answer, Call};

const ENDPOINT: &str = "https://cloudkms.googleapis.com";
/// The variable that gcloud reads for the same purpose.
const ENDPOINT_OVERRIDE: &str = "CLOUDSDK_API_ENDPOINT_OVERRIDES_CLOUDKMS";
const AUTHENTICATED_DATA: &str = "additional_authenticated_data";

pub struct Kms {
    /// The parts of the key's resource name.
    name: Vec<String>,
    authenticated_data: Option<Vec<u8>>,
    access: OnceCell<Result<Access>>,
}

impl Kms {
    pub fn at(location: Location) -> Result<Self> {
        location.allow_only(&[AUTHENTICATED_DATA])?;
        let collections = ["projects", "locations", "keyRings", "cryptoKeys"];
        if location.segments.len() != 8 || !location.segments.iter().step_by(2).eq(collections) {
            return Err(Error::new("it does not name a key")
                .hint("write gcpkms://projects/PROJECT/locations/LOCATION/keyRings/RING/cryptoKeys/KEY"));
        }
        let authenticated_data = location.option(AUTHENTICATED_DATA).map(|text| {
            purlin_http::decode_base64(&text).ok_or_else(|| err!("`{AUTHENTICATED_DATA}` is not base64"))
        });
        let authenticated_data = authenticated_data.transpose()?;
        Ok(Self { name: location.segments, authenticated_data, access: OnceCell::new() })
    }

    fn call(&self, user: &User, method: &str, field: &str, bytes: &[u8]) -> Result<Answer> {
        let access =
            self.access.get_or_init(|| Access::find(&user.variables)).as_ref().map_err(Error::clone)?;
        let path = format!("v1/{}:{method}", self.name.join("/"));
        let endpoint = user.variables.text(ENDPOINT_OVERRIDE).unwrap_or(ENDPOINT);
        let url = purlin_http::address(ENDPOINT_OVERRIDE, endpoint, path.split('/'))?;
        let value = BASE64_STANDARD.encode(bytes);
        let mut body = json!({ field: value });
        if let Some(data) = &self.authenticated_data {
            body["additionalAuthenticatedData"] = BASE64_STANDARD.encode(data).into();
        }
        let call = Call::json(url, &body).hiding(&value).bearer(&access.token)?;
        let hint = format!("check that the account from {} may {method} with this key", access.source);
        call.send().map_err(|failure| failure.if_denied(&hint))
    }
}

impl KeyService for Kms {
    fn wrap(&self, user: &User, key: &[u8]) -> Result<Vec<u8>> {
        self.call(user, "encrypt", "plaintext", key)?.bytes("/ciphertext")
    }

    fn unwrap(&self, user: &User, wrapped: &[u8]) -> Result<Zeroizing<Vec<u8>>> {
        self.call(user, "decrypt", "ciphertext", wrapped)?.bytes("/plaintext").map(Zeroizing::new)
    }
}
