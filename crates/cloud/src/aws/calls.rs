//! Signed calls to the AWS services that speak JSON.

use std::sync::Arc;

use object_store::aws::{AwsAuthorizer, AwsCredential};
use object_store::client::HttpRequest;
use purlin_core::{Error, Result, err};
use serde_json::Value as Json;
use url::Url;

use super::Account;
use purlin_http::{Answer, Call};

pub struct Service {
    /// The service's name in the variables and profiles that set its endpoint.
    pub id: &'static str,
    /// The service's name in hosts and signatures.
    pub name: &'static str,
}

impl Service {
    pub fn host(&self, region: &str, is_fips: bool, is_dual_stack: bool) -> String {
        let domain = domain_of(region, is_dual_stack);
        format!("{}{}.{region}.{domain}", self.name, if is_fips { "-fips" } else { "" })
    }
}

/// The domain of a region's partition.
pub fn domain_of(region: &str, is_dual_stack: bool) -> &'static str {
    match (region.split('-').next(), is_dual_stack) {
        (Some("cn"), false) => "amazonaws.com.cn",
        (Some("cn"), true) => "api.amazonwebservices.com.cn",
        (Some("eusc"), false) => "amazonaws.eu",
        (Some("eusc"), true) => "api.amazonwebservices.eu",
        (_, false) => "amazonaws.com",
        (_, true) => "api.aws",
    }
}

/// A region is checked because it becomes part of a host's name.
pub fn is_region(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'-')
}

pub fn json_call(endpoint: Url, target: &str, body: &Json) -> Result<Call> {
    Call::post(endpoint, "application/x-amz-json-1.1", body.to_string()).header("X-Amz-Target", target)
}

impl Account {
    /// Calls the service in the account's region, at the service's usual endpoint or the one that the user has set.
    pub fn call(&self, service: &Service, target: &str, body: &Json) -> Result<Answer> {
        let region = self.region().filter(|region| is_region(region));
        let hint = "give `region`, or set AWS_REGION";
        let region = region.ok_or_else(|| Error::new("no valid AWS region is set").hint(hint))?;
        let usual = || format!("https://{}", service.host(region, self.uses_fips(), self.uses_dual_stack()));
        let endpoint = self.endpoint(service.id).unwrap_or_else(usual);
        let call = json_call(purlin_http::address("the AWS endpoint", &endpoint, [""])?, target, body)?;
        Ok(self.sign(call, service, region)?.send()?)
    }

    pub fn sign(&self, mut call: Call, service: &Service, region: &str) -> Result<Call> {
        let credential = self.credential()?;
        let token = credential.token.as_deref().unwrap_or_default();
        // The signer would panic on these.
        if credential.key_id.chars().chain(token.chars()).any(char::is_control) {
            return Err(Error::new(
                "the AWS access key id or session token has a line break or another control character",
            ));
        }
        let mut request = HttpRequest::new(call.body.clone().into());
        *request.method_mut() = reqwest::Method::POST;
        *request.uri_mut() =
            call.url.as_str().parse().map_err(|_| Error::new("the AWS endpoint is malformed"))?;
        *request.headers_mut() = call.headers;
        AwsAuthorizer::new(&credential, service.name, region)
            .try_authorize(&mut request, None)
            .map_err(|error| err!("cannot sign the request: {error}"))?;
        call.headers = request.into_parts().0.headers;
        call.tls.authorities = self.authorities.clone();
        Ok(call.hiding(token))
    }

    fn credential(&self) -> Result<Arc<AwsCredential>> {
        let source = self.credentials();
        purlin_http::block_on(async move { source.get_credential().await }).map_err(|error| match error {
            object_store::Error::Generic { source, .. } => Error::new(source.to_string()),
            other => Error::new(other.to_string()),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_partition_has_its_own_domain() {
        let kms = Service { id: "KMS", name: "kms" };
        assert_eq!(kms.host("eu-west-1", false, false), "kms.eu-west-1.amazonaws.com");
        assert_eq!(kms.host("us-gov-west-1", true, true), "kms-fips.us-gov-west-1.api.aws");
        assert_eq!(kms.host("cn-north-1", false, false), "kms.cn-north-1.amazonaws.com.cn");
    }
}
