//! `gs://BUCKET/FOLDER`.

use object_store::gcp::{GcpCredential, GoogleCloudStorageBuilder};
use purlin_cloud::bearer::Bearer;
use purlin_cloud::google::Access;
use purlin_core::Result;
use purlin_platform::Variables;

use super::address::Address;
use super::bucket::{Bucket, Connector, no_retries};

pub fn open(address: &mut Address, variables: &Variables) -> Result<Bucket> {
    address.ignore(&["access_id", "private_key_path"]);
    let universe = address.option("universe_domain").unwrap_or("googleapis.com".into());
    let emulator = variables.text("STORAGE_EMULATOR_HOST");
    let endpoint = match emulator {
        Some(host) if host.contains("://") => host.trim_end_matches('/').to_owned(),
        Some(host) => format!("http://{host}"),
        None => format!("https://storage.{universe}"),
    };
    let builder = GoogleCloudStorageBuilder::new()
        .with_bucket_name(address.bucket()?)
        .with_base_url(&endpoint)
        .with_http_connector(Connector::to(&endpoint)?)
        .with_retry(no_retries());
    let is_anonymous = address.switch("anonymous")?.unwrap_or(false) || emulator.is_some();
    let variables = variables.clone();
    // An empty token sends no header. The library's `with_skip_signature` would still sign in for writes.
    let bearer = Bearer::new(move || {
        let bearer = if is_anonymous { String::new() } else { Access::find(&variables)?.token };
        Ok(GcpCredential { bearer })
    });
    // Google deletes one object with each request.
    Ok(Bucket { most_deleted_at_once: 1, ..Bucket::new(builder.with_credentials(bearer).build())? })
}
