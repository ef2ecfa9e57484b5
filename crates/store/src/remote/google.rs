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
        .with_retry(no_retries())
        .with_skip_signature(address.switch("anonymous")?.unwrap_or(false) || emulator.is_some());
    let variables = variables.clone();
    let bearer = Bearer::new(move || Ok(GcpCredential { bearer: Access::find(&variables)?.token }));
    // Google deletes one object with each request.
    Ok(Bucket { most_deleted_at_once: 1, ..Bucket::new(builder.with_credentials(bearer).build())? })
}
