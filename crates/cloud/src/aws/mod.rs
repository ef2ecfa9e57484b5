//! The user's AWS region, endpoints and credentials, found where AWS's own tools look.

mod ca_bundle;
mod calls;
mod session;

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use aws_config::environment::EnvironmentVariableRegionProvider;
use aws_config::meta::region::RegionProviderChain;
use aws_config::profile::{ProfileFileCredentialsProvider, ProfileFileRegionProvider};
use aws_config::provider_config::ProviderConfig;
use aws_config::sts::AssumeRoleProvider;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_credential_types::Credentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider};
use aws_types::service_config::ServiceConfigKey;
use object_store::aws::{AwsCredential, AwsCredentialProvider};
use object_store::{CredentialProvider, StaticCredentialProvider};
use purlin_core::diagnostic::with_causes;
use purlin_core::{Error, Result};
use reqwest::Certificate;
use tokio::sync::Mutex;

use self::ca_bundle::CaBundle;
pub use self::calls::{Service, domain_of, is_region, json_call};
pub use self::session::Session;
use purlin_http::block_on;

/// Options in Pulumi's URLs that tune Go's SDK, and change nothing about which key or bucket is used.
pub const GO_SDK_OPTIONS: [&str; 4] =
    ["awssdk", "rate_limiter_capacity", "request_checksum_calculation", "response_checksum_validation"];
/// Where roles are assumed when no region is set.
const HOME_REGION: &str = "us-east-1";
const RENEW_BEFORE_EXPIRY: Duration = Duration::from_secs(5 * 60);
/// Long enough for a `credential_process` that asks for a second factor.
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Clone)]
pub struct Account {
    region: Option<Region>,
    settings: SdkConfig,
    credentials: AwsCredentialProvider,
    /// If there are any, these are trusted in place of the system's.
    pub authorities: Vec<Certificate>,
}

pub struct Keys {
    pub id: String,
    pub secret: String,
    pub token: Option<String>,
}

impl Account {
    /// Reads variables and files only: credentials are fetched when they are first used.
    ///
    /// A profile that is named here is the only source of credentials, even if variables hold keys.
    pub fn load(profile: Option<&str>, region: Option<&str>) -> Result<Self> {
        let given = |text: Option<&str>| text.filter(|text| !text.is_empty()).map(str::to_owned);
        block_on(Self::discover(given(profile), given(region).map(Region::new)))
    }

    async fn discover(profile: Option<String>, region: Option<Region>) -> Result<Self> {
        let region = match region {
            Some(region) => Some(region),
            None => configured_region(profile.as_deref()).await,
        };
        let role_region = region.clone().unwrap_or(Region::from_static(HOME_REGION));
        let loader = || {
            let loader = aws_config::defaults(BehaviorVersion::latest()).region(role_region.clone());
            profile.iter().fold(loader, |loader, profile| loader.profile_name(profile))
        };
        let mut settings = loader().load().await;
        let bundle = CaBundle::named_in(&settings)?;
        if let Some(bundle) = &bundle {
            settings = bundle.apply_to(loader()).load().await;
        }
        if let Some(profile) = &profile {
            let config = ProviderConfig::without_region()
                .with_region(Some(role_region.clone()))
                .with_behavior_version(Some(BehaviorVersion::latest()));
            let config = settings.http_client().into_iter().fold(config, ProviderConfig::with_http_client);
            let source =
                ProfileFileCredentialsProvider::builder().configure(&config).profile_name(profile).build();
            settings =
                settings.into_builder().credentials_provider(SharedCredentialsProvider::new(source)).build();
        }
        let source =
            settings.credentials_provider().ok_or_else(|| Error::new("AWS has no source of credentials"))?;
        let credentials = Arc::new(Renewing { source, profile, latest: Mutex::default() });
        let authorities = bundle.map(|bundle| bundle.authorities).unwrap_or_default();
        Ok(Self { region, settings, credentials, authorities })
    }

    /// The same account, acting in the role with this ARN.
    pub fn assuming(self, role: &str) -> Self {
        let role = AssumeRoleProvider::builder(role).session_name("purlin").configure(&self.settings);
        let source = SharedCredentialsProvider::new(block_on(role.build()));
        Self { credentials: Arc::new(Renewing { source, profile: None, latest: Mutex::default() }), ..self }
    }

    /// The same region and endpoints, with these keys in place of the user's.
    pub fn with_keys(self, Keys { id, secret, token }: Keys) -> Self {
        let keys = AwsCredential { key_id: id, secret_key: secret, token };
        Self { credentials: Arc::new(StaticCredentialProvider::new(keys)), ..self }
    }

    pub fn region(&self) -> Option<&str> {
        self.region.as_ref().map(AsRef::as_ref)
    }

    /// The address that the user has set for a service such as `S3` or `KMS`, in place of AWS's own.
    pub fn endpoint(&self, service: &str) -> Option<String> {
        let key =
            ServiceConfigKey::builder().service_id(service).env("AWS_ENDPOINT_URL").profile("endpoint_url");
        let specific = self.settings.service_config().zip(key.build().ok());
        let specific = specific.and_then(|(settings, key)| settings.load_config(key));
        specific.or_else(|| self.settings.endpoint_url().map(str::to_owned)).filter(|url| !url.is_empty())
    }

    /// As `AWS_USE_FIPS_ENDPOINT` or the profile says.
    pub fn uses_fips(&self) -> bool {
        self.settings.use_fips() == Some(true)
    }

    pub fn uses_dual_stack(&self) -> bool {
        self.settings.use_dual_stack() == Some(true)
    }

    pub fn credentials(&self) -> AwsCredentialProvider {
        self.credentials.clone()
    }
}

/// Instance metadata is not asked, since that stalls every command that runs outside AWS.
async fn configured_region(profile: Option<&str>) -> Option<Region> {
    let mut from_profile = ProfileFileRegionProvider::builder();
    if let Some(profile) = profile {
        from_profile = from_profile.profile_name(profile);
    }
    let chain = RegionProviderChain::first_try(EnvironmentVariableRegionProvider::new())
        .or_else(from_profile.build());
    chain.region().await.filter(|region| !region.as_ref().is_empty())
}

/// Credentials that are kept until they are about to expire.
struct Renewing {
    source: SharedCredentialsProvider,
    profile: Option<String>,
    latest: Mutex<Option<Credentials>>,
}

impl Renewing {
    async fn current(&self) -> Result<Credentials, String> {
        let lasts = |credentials: &&Credentials, margin: Duration| {
            credentials.expiry().is_none_or(|expiry| SystemTime::now() + margin < expiry)
        };
        let mut latest = self.latest.lock().await;
        if let Some(fresh) = latest.as_ref().filter(|credentials| lasts(credentials, RENEW_BEFORE_EXPIRY)) {
            return Ok(fresh.clone());
        }
        let fetched = tokio::time::timeout(PATIENCE, self.source.provide_credentials()).await;
        match fetched.unwrap_or_else(|_| Err(CredentialsError::provider_timed_out(PATIENCE))) {
            Ok(credentials) => Ok(latest.insert(credentials).clone()),
            Err(failure) => {
                let still_valid = latest.as_ref().filter(|credentials| lasts(credentials, Duration::ZERO));
                still_valid.cloned().ok_or_else(|| self.explain(&failure))
            }
        }
    }

    fn explain(&self, failure: &CredentialsError) -> String {
        match (&self.profile, failure) {
            (None, CredentialsError::CredentialsNotLoaded(_)) => {
                "found no AWS credentials: set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
                    .to_owned()
            }
            (None, _) => format!("cannot get AWS credentials: {}", with_causes(failure)),
            (Some(profile), _) => {
                let cause = std::error::Error::source(failure).unwrap_or(failure);
                format!("cannot get credentials from the AWS profile `{profile}`: {}", with_causes(cause))
            }
        }
    }
}

impl fmt::Debug for Renewing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Renewing").field("profile", &self.profile).finish_non_exhaustive()
    }
}

#[async_trait]
impl CredentialProvider for Renewing {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let credentials = self.current().await;
        let credentials =
            credentials.map_err(|why| object_store::Error::Generic { store: "AWS", source: why.into() })?;
        Ok(Arc::new(AwsCredential {
            key_id: credentials.access_key_id().to_owned(),
            secret_key: credentials.secret_access_key().to_owned(),
            token: credentials.session_token().map(str::to_owned),
        }))
    }
}
