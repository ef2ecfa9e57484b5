//! `s3://BUCKET/FOLDER`, on AWS or a compatible server.

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey, Checksum};
use purlin_cloud::aws::{Account, GO_SDK_OPTIONS, domain_of};
use purlin_core::{Error, Result};
use url::Url;

use super::address::Address;
use super::bucket::{Bucket, Connector, no_retries};

const DEFAULT_REGION: &str = "us-east-1";

pub fn open(address: &mut Address) -> Result<Bucket> {
    let account = Account::load(address.option("profile").as_deref(), address.option("region").as_deref())?;
    let account = address.option("role").iter().fold(account, |account, role| account.assuming(role));
    open_as(address, &account)
}

pub fn open_as(address: &mut Address, account: &Account) -> Result<Bucket> {
    let (endpoint, bucket_is_in_host) = endpoint(address, account)?;
    // Object Lock refuses a write that has no checksum, and some other makers' servers refuse one that has.
    let sends_checksums =
        address.option("request_checksum_calculation").is_some_and(|when| when == "when_supported")
            || is_of_aws(&endpoint);
    address.ignore(&GO_SDK_OPTIONS);
    let mut builder = AmazonS3Builder::new()
        .with_bucket_name(address.bucket()?)
        .with_region(account.region().unwrap_or(DEFAULT_REGION))
        .with_http_connector(Connector::trusting(&endpoint, &account.authorities)?)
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
    if sends_checksums {
        builder = builder.with_checksum_algorithm(Checksum::SHA256);
    }
    Bucket::new(builder.build())
}

fn is_of_aws(endpoint: &str) -> bool {
    let url = Url::parse(endpoint).ok();
    url.as_ref().and_then(Url::domain).is_some_and(|domain| domain.contains(".amazonaws."))
}

fn usual_host(region: &str, is_accelerated: bool, is_fips: bool, is_dual_stack: bool) -> String {
    let (dual, domain) = (if is_dual_stack { ".dualstack" } else { "" }, domain_of(region, false));
    match (is_accelerated, is_fips) {
        (true, _) => format!("s3-accelerate{dual}.{domain}"),
        (false, true) => format!("s3-fips{dual}.{region}.{domain}"),
        (false, false) => format!("s3{dual}.{region}.{domain}"),
    }
}

/// Also says whether the bucket's name is part of the host's.
fn endpoint(address: &mut Address, account: &Account) -> Result<(String, bool)> {
    let mut any_of = |names: &[&'static str]| {
        names.iter().try_fold(false, |any, name| address.switch(name).map(|is_on| is_on == Some(true) || any))
    };
    let scheme = if any_of(&["disableSSL", "disable_https"])? { "http" } else { "https" };
    let wants_path = any_of(&["s3ForcePathStyle", "use_path_style", "hostname_immutable"])?;
    let (is_accelerated, is_fips) = (any_of(&["accelerate"])?, any_of(&["fips"])? || account.uses_fips());
    let is_dual_stack = any_of(&["dualstack"])? || account.uses_dual_stack();
    let usual =
        || usual_host(account.region().unwrap_or(DEFAULT_REGION), is_accelerated, is_fips, is_dual_stack);
    let host = address.option("endpoint").or_else(|| account.endpoint("S3")).unwrap_or_else(usual);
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_partition_has_its_hosts_and_they_get_checksums() {
        for (host, expected) in [
            (usual_host("eu-west-1", false, false, false), "s3.eu-west-1.amazonaws.com"),
            (usual_host("us-gov-west-1", false, true, true), "s3-fips.dualstack.us-gov-west-1.amazonaws.com"),
            (usual_host("eusc-de-east-1", false, false, false), "s3.eusc-de-east-1.amazonaws.eu"),
            (usual_host("cn-north-1", false, false, true), "s3.dualstack.cn-north-1.amazonaws.com.cn"),
            (usual_host("eu-west-1", true, false, false), "s3-accelerate.amazonaws.com"),
        ] {
            assert_eq!(host, expected);
            assert!(is_of_aws(&format!("https://state.{host}")));
        }
        assert!(!is_of_aws("https://state.ams3.digitaloceanspaces.com"));
    }
}
