//! `azblob://CONTAINER/FOLDER`.

use std::collections::HashMap;

use object_store::azure::{AzureConfigKey, AzureCredential, MicrosoftAzureBuilder};
use purlin_cloud::azure;
use purlin_cloud::bearer::Bearer;
use purlin_core::{Error, Result};
use purlin_platform::{Variables, boolean};

use super::address::Address;
use super::bucket::{Bucket, Connector, no_retries};

/// What a token must be for.
const RESOURCE: &str = "https://storage.azure.com";

pub fn open(address: &mut Address, variables: &Variables) -> Result<Bucket> {
    let variable = |name: &str| variables.text(name).map(str::to_owned);
    let connection =
        variable("AZURE_STORAGE_CONNECTION_STRING").or(variable("AZURE_STORAGEBLOB_CONNECTIONSTRING"));
    let connection: HashMap<_, _> =
        connection.iter().flat_map(|text| text.split(';')).filter_map(|part| part.split_once('=')).collect();
    let connected = |name: &str| connection.get(name).map(ToString::to_string);

    let account =
        address.option("storage_account").or(variable("AZURE_STORAGE_ACCOUNT")).or(connected("AccountName"));
    let account = account.ok_or_else(|| {
        Error::new("no storage account is named")
            .hint("add ?storage_account=NAME, or set AZURE_STORAGE_ACCOUNT")
    })?;
    let mut setting = |option, name| address.option(option).or(variable(name));
    let protocol = setting("protocol", "AZURE_STORAGE_PROTOCOL").or(connected("DefaultEndpointsProtocol"));
    let protocol = protocol.unwrap_or("https".into());
    let domain = setting("domain", "AZURE_STORAGE_DOMAIN");
    let [is_emulator, is_cdn] =
        [("localemu", "AZURE_STORAGE_IS_LOCAL_EMULATOR"), ("cdn", "AZURE_STORAGE_IS_CDN")]
            .map(|(option, name)| setting(option, name).is_some_and(|text| boolean(&text) == Some(true)));
    let endpoint = match domain {
        Some(domain) if is_emulator || domain.starts_with("localhost") || domain.starts_with("127.0.0.1") => {
            format!("{protocol}://{domain}/{account}")
        }
        Some(domain) if is_cdn => format!("{protocol}://{domain}"),
        Some(domain) => format!("{protocol}://{account}.{domain}"),
        None => {
            let suffix = connected("EndpointSuffix").unwrap_or("core.windows.net".into());
            connected("BlobEndpoint").unwrap_or_else(|| format!("{protocol}://{account}.blob.{suffix}"))
        }
    };

    let builder = MicrosoftAzureBuilder::new()
        .with_account(account)
        .with_container_name(address.bucket()?)
        .with_http_connector(Connector::to(&endpoint)?)
        .with_retry(no_retries())
        .with_endpoint(endpoint);
    let key = variable("AZURE_STORAGE_KEY").or(connected("AccountKey"));
    let signature = variable("AZURE_STORAGE_SAS_TOKEN").or(connected("SharedAccessSignature"));
    let variables = variables.clone();
    let sign_in = move || azure::token(&variables, RESOURCE).map(AzureCredential::BearerToken);
    let builder = match (key, signature) {
        (Some(key), _) => builder.with_access_key(key),
        (None, Some(signature)) => builder.with_config(AzureConfigKey::SasKey, signature),
        (None, None) => builder.with_credentials(Bearer::new(sign_in)),
    };
    Bucket::new(builder.build())
}
