//! `AWS_CA_BUNDLE`, or a profile's `ca_bundle`: the authorities that are trusted in place of the system's.

use aws_config::{ConfigLoader, SdkConfig};
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
use aws_smithy_http_client::tls::{Provider, TlsContext, TrustStore};
use aws_smithy_http_client::{Builder, Connector};
use aws_types::service_config::ServiceConfigKey;
use purlin_core::{Context, Result, err};
use reqwest::Certificate;

pub struct CaBundle {
    pub authorities: Vec<Certificate>,
    context: TlsContext,
}

impl CaBundle {
    pub fn named_in(settings: &SdkConfig) -> Result<Option<Self>> {
        let key = ServiceConfigKey::builder().service_id("STS").env("AWS_CA_BUNDLE").profile("ca_bundle");
        let named =
            settings.service_config().zip(key.build().ok()).and_then(|(all, key)| all.load_config(key));
        let Some(path) = named.filter(|path| !path.is_empty()) else { return Ok(None) };
        let pem = fs_err::read(&path).context("cannot read the AWS CA bundle")?;
        let malformed = || err!("the AWS CA bundle {path} holds no certificate in PEM");
        let authorities = Certificate::from_pem_bundle(&pem).ok().filter(|found| !found.is_empty());
        let authorities = authorities.ok_or_else(malformed)?;
        // The SDK would panic on a certificate that is damaged inside its PEM.
        reqwest::Client::builder().tls_certs_only(authorities.clone()).build().map_err(|_| malformed())?;
        let trusted = TrustStore::empty().with_pem_certificate(pem);
        let context = TlsContext::builder().with_trust_store(trusted).build().map_err(|_| malformed())?;
        Ok(Some(Self { authorities, context }))
    }

    /// For the SDK's own calls, such as to assume a role. The plain builder would leave out the user's proxy.
    pub fn apply_to(&self, loader: ConfigLoader) -> ConfigLoader {
        let context = self.context.clone();
        loader.http_client(Builder::new().build_with_connector_fn(move |limits, runtime| {
            let mut connector = Connector::builder().proxy_config(ProxyConfig::from_env());
            connector.set_connector_settings(limits.cloned());
            connector.set_sleep_impl(runtime.and_then(|runtime| runtime.sleep_impl()));
            connector.tls_provider(Provider::Rustls(CryptoMode::AwsLc)).tls_context(context.clone()).build()
        }))
    }
}
