//! `s3://BUCKET/FOLDER`, on AWS or a compatible server.

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use purlin_cloud::aws::{Account, GO_SDK_OPTIONS};
use purlin_core::{Error, Result};
use url::Url;

use super::address::Address;
use super::bucket::{Bucket, Connector, no_retries};

const DEFAULT_REGION: &str = "us-east-1";

pub fn open(address: &mut Address) -> Result<Bucket> {
    address.ignore(&GO_SDK_OPTIONS);
    let account = Account::load(address.option("profile").as_deref(), address.option("region").as_deref())?;
    let account = address.option("role").iter().fold(account, |account, role| account.assuming(role));
    open_as(address, &account)
}

pub fn open_as(address: &mut Address, account: &Account) -> Result<Bucket> {
    let (endpoint, bucket_is_in_host) = endpoint(address, account)?;
    let mut builder = AmazonS3Builder::new()
        .with_bucket_name(address.bucket()?)
        .with_region(account.region().unwrap_or(DEFAULT_REGION))
        .with_http_connector(Connector::to(&endpoint)?)
        .with_retry(no_retries())
        .with_endpoint(endpoint)
        .with_virtual_hosted_style_request(bucket_is_in_host)
        .with_credentials(account.credentials())
        .with_skip_signature(address.switch("anonymous")?.unwrap_or(false));
    let key = address.option("kmskeyid");
    let encryption = address.option("ssetype").or(key.as_ref().map(|_| "aws:kms".into()));
    let encryption = encryption.map(|kind| kind.to_lowercase().replace("aes256", "AES256"));
    for (name, value) in [("aws_server_side_encryption", encryption), ("aws_sse_kms_key_id", key)] {
        if let (Ok(name), Some(value)) = (name.parse::<AmazonS3ConfigKey>(), value) {
            builder = builder.with_config(name, value);
        }
    }
    Bucket::new(builder.build())
}

/// Also says whether the bucket's name is part of the host's.
fn endpoint(address: &mut Address, account: &Account) -> Result<(String, bool)> {
    let mut any_of = |names: &[&'static str]| {
        names.iter().try_fold(false, |any, name| address.switch(name).map(|is_on| is_on == Some(true) || any))
    };
    let scheme = if any_of(&["disableSSL", "disable_https"])? { "http" } else { "https" };
    let wants_path = any_of(&["s3ForcePathStyle", "use_path_style", "hostname_immutable"])?;
    let service = match (any_of(&["accelerate"])?, any_of(&["fips"])?) {
        (true, _) => "s3-accelerate",
        (false, true) => "s3-fips",
        (false, false) => "s3",
    };
    let dual = if any_of(&["dualstack"])? { ".dualstack" } else { "" };
    let region = account.region().unwrap_or(DEFAULT_REGION);
    let host = address.option("endpoint").or_else(|| account.endpoint("S3")).unwrap_or_else(|| {
        let place = if service == "s3-accelerate" { String::new() } else { format!(".{region}") };
        let country = if region.starts_with("cn-") { ".cn" } else { "" };
        format!("{service}{dual}{place}.amazonaws.com{country}")
    });
    let malformed =
        |_| Error::new("the endpoint is not a URL").hint("write it like https://s3.example.com:9000");
    let mut url = Url::parse(&if host.contains("://") { host } else { format!("{scheme}://{host}") })
        .map_err(malformed)?;

    // No certificate covers a name with a period in it, and an address or a bare name has no subdomains.
    let bucket = address.bucket()?;
    let domain = url.domain().filter(|domain| domain.contains('.') && !wants_path && !bucket.contains('.'));
    let host = domain.map(|domain| format!("{bucket}.{domain}"));
    if host.is_some() {
        url.set_host(host.as_deref()).map_err(malformed)?;
    }
    Ok((url.as_str().trim_end_matches('/').to_owned(), host.is_some()))
}
