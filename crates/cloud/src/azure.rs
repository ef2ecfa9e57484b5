//! An access token from Microsoft Entra, looked for in the order of Azure's other libraries.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use azure_core::credentials::TokenCredential;
use azure_core::error::ErrorKind;
use azure_core::http::headers::Headers;
use azure_core::http::{AsyncRawResponse, ClientOptions, HttpClient, Method, Request, StatusCode, Transport};
use azure_identity::{
    AzureCliCredential, AzureCliCredentialOptions, ClientSecretCredential, ClientSecretCredentialOptions,
    ManagedIdentityCredential, ManagedIdentityCredentialOptions, UserAssignedId, WorkloadIdentityCredential,
    WorkloadIdentityCredentialOptions,
};
use purlin_core::diagnostic::with_causes;
use purlin_core::{Context, Error, Result, err};
use purlin_http::{Call, block_on};
use purlin_platform::Variables;
use url::form_urlencoded;

const CLIENT: &str = "AZURE_CLIENT_ID";
const TENANT: &str = "AZURE_TENANT_ID";
const SECRET: &str = "AZURE_CLIENT_SECRET";
const FEDERATED_TOKEN: &str = "AZURE_FEDERATED_TOKEN_FILE";
const METADATA_HOST: &str = "AZURE_POD_IDENTITY_AUTHORITY_HOST";
const TIMEOUT: Duration = Duration::from_secs(60);

pub fn token(variables: &Variables, resource: &str) -> Result<String> {
    sign_in(variables, &format!("{resource}/.default")).context("cannot sign in to Azure")
}

fn sign_in(variables: &Variables, scope: &str) -> Result<String> {
    let given = |name| variables.text(name).map(str::to_owned);
    let needed = |name| given(name).ok_or_else(|| err!("{name} is not set"));
    let sender = Sender { metadata_host: given(METADATA_HOST) };
    let client_options =
        ClientOptions { transport: Some(Transport::new(Arc::new(sender))), ..Default::default() };
    let from_cli = || {
        let options = AzureCliCredentialOptions { tenant_id: given(TENANT), ..Default::default() };
        fetch(AzureCliCredential::new(Some(options)), scope)
            .map_err(|error| error.hint(format!("run `az login`, or set {TENANT}, {CLIENT} and {SECRET}")))
    };
    if variables.is_on("AZURE_KEYVAULT_AUTH_VIA_CLI")
        || matches!(variables.text("AZURE_TOKEN_CREDENTIALS"), Some("dev" | "AzureCLICredential"))
    {
        from_cli()
    } else if let Some(secret) = given(SECRET) {
        let options = Some(ClientSecretCredentialOptions { client_options });
        fetch(ClientSecretCredential::new(&needed(TENANT)?, needed(CLIENT)?, secret.into(), options), scope)
    } else if variables.text("AZURE_CLIENT_CERTIFICATE_PATH").is_some() {
        // Going on to the next source would act as someone else than was meant.
        Err(Error::new("client certificates are not supported")
            .hint("use `az login --service-principal`, and set AZURE_TOKEN_CREDENTIALS=dev"))
    } else if variables.file(FEDERATED_TOKEN)?.is_some() {
        let mut options = WorkloadIdentityCredentialOptions::default();
        options.credential_options.client_options = client_options;
        (options.tenant_id, options.client_id) = (Some(needed(TENANT)?), Some(needed(CLIENT)?));
        options.token_file_path = variables.path(FEDERATED_TOKEN);
        fetch(WorkloadIdentityCredential::new(Some(options)), scope)
    } else {
        let user_assigned_id = given(CLIENT).map(UserAssignedId::ClientId);
        let options = ManagedIdentityCredentialOptions { user_assigned_id, client_options };
        let is_hosted = given("IDENTITY_ENDPOINT").is_some()
            && given("IDENTITY_HEADER").is_some()
            && given("IDENTITY_SERVER_THUMBPRINT").is_none();
        match fetch(ManagedIdentityCredential::new(Some(options)), scope) {
            Err(error) if !is_hosted => {
                tracing::info!(%error, "this machine has no managed identity");
                from_cli()
            }
            token => token,
        }
    }
}

fn fetch(credential: azure_core::Result<Arc<impl TokenCredential + 'static>>, scope: &str) -> Result<String> {
    let scope = scope.to_owned();
    let access = async move { credential?.get_token(&[&scope], None).await };
    match block_on(async { tokio::time::timeout(TIMEOUT, access).await }) {
        Ok(Ok(access)) => Ok(access.token.secret().to_owned()),
        Ok(Err(error)) => Err(Error::new(with_causes(&error))),
        Err(_) => Err(Error::new("no token came in time")),
    }
}

/// Sends the library's requests. Its own retries would wait for over a minute on a machine outside Azure.
#[derive(Debug)]
struct Sender {
    metadata_host: Option<String>,
}

impl Sender {
    fn call(&self, request: &Request) -> Result<Call> {
        let mut call = Call::get(request.url().clone());
        if request.method() == Method::Post {
            let body = azure_core::Bytes::from(request.body());
            // A token that was written to its file with a line break would be refused.
            let fields = form_urlencoded::parse(&body).map(|(name, value)| (name, value.trim().to_owned()));
            let fields = Vec::from_iter(fields);
            let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(&fields).finish();
            call = Call::post(call.url, "application/x-www-form-urlencoded", form);
            let secrets =
                fields.iter().filter(|(name, _)| name == "client_secret" || name == "client_assertion");
            return Ok(secrets.fold(call, |call, (_, secret)| call.hiding(secret)));
        }
        call.is_to_metadata = true;
        if let Some(host) = &self.metadata_host
            && call.url.path().starts_with("/metadata/")
        {
            call.url = purlin_http::address(METADATA_HOST, host, call.url.path().split('/').skip(1))?;
            call.url.set_query(request.url().query());
        }
        for (name, value) in request.headers().iter() {
            call = call.header(name.as_str(), value.as_str())?;
        }
        Ok(call)
    }
}

#[async_trait]
impl HttpClient for Sender {
    async fn execute_request(&self, request: &Request) -> azure_core::Result<AsyncRawResponse> {
        let failed = |error: Error| azure_core::Error::with_message(ErrorKind::Credential, error.to_string());
        let answer = self.call(request).map_err(failed)?.send_async().await;
        let body = answer.map_err(|failure| failed(failure.error))?.body.to_vec();
        Ok(AsyncRawResponse::from_bytes(StatusCode::Ok, Headers::new(), body))
    }
}
