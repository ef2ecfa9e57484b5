//! OpenID Connect: signing in with a code, and checking a CI system's token. Keys are fetched afresh each time.

use openidconnect::core::{
    CoreAuthenticationFlow, CoreClient, CoreIdToken, CoreIdTokenVerifier, CoreJsonWebKeySet,
    CoreJwsSigningAlgorithm as Algorithm, CoreProviderMetadata,
};
use openidconnect::{
    AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointMaybeSet, EndpointNotSet, EndpointSet,
    HttpRequest, HttpResponse, IssuerUrl, Nonce, OAuth2TokenResponse, PkceCodeChallenge, PkceCodeVerifier,
    RedirectUrl, Scope, TokenResponse,
};
use purlin_core::diagnostic::with_causes;
use purlin_core::{Error, err};
use purlin_http::{Call, decode_base64, is_private};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};
use url::Url;

use crate::options::Oidc;
use crate::refusal::{Refusal, Result};

/// Only algorithms with a public key are accepted, and none that uses a shared secret.
const ALGORITHMS: [Algorithm; 7] = [
    Algorithm::RsaSsaPkcs1V15Sha256,
    Algorithm::RsaSsaPkcs1V15Sha384,
    Algorithm::RsaSsaPkcs1V15Sha512,
    Algorithm::RsaSsaPssSha256,
    Algorithm::EcdsaP256Sha256,
    Algorithm::EcdsaP384Sha384,
    Algorithm::EdDsa,
];

type Client = CoreClient<
    EndpointSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointMaybeSet,
    EndpointMaybeSet,
>;

/// What the browser carries, sealed, from the start of a sign-in to its end.
#[derive(Serialize, Deserialize)]
pub struct Attempt {
    pub state: String,
    nonce: String,
    verifier: String,
}

pub struct Person {
    /// The issuer and its id for them.
    pub identity: String,
    pub name: String,
    pub groups: Vec<String>,
}

impl Oidc {
    /// Returns where to send the browser.
    pub async fn begin(&self, callback: String) -> Result<(Url, Attempt)> {
        let client = self.client(callback).await?;
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let flow = CoreAuthenticationFlow::AuthorizationCode;
        let (url, state, nonce) = client
            .authorize_url(flow, CsrfToken::new_random, Nonce::new_random)
            .add_scopes(self.scopes.iter().filter(|scope| *scope != "openid").cloned().map(Scope::new))
            .set_pkce_challenge(challenge)
            .url();
        let (state, nonce, verifier) = (state.into_secret(), nonce.secret().clone(), verifier.into_secret());
        Ok((url, Attempt { state, nonce, verifier }))
    }

    pub async fn finish(&self, callback: String, attempt: Attempt, code: String) -> Result<Person> {
        let client = self.client(callback).await?;
        let request = client.exchange_code(AuthorizationCode::new(code)).map_err(failed)?;
        let request = request.set_pkce_verifier(PkceCodeVerifier::new(attempt.verifier));
        let answer = request.request_async(&send).await.map_err(failed)?;
        let token = answer.id_token().ok_or_else(|| failed(Error::new("it gave no ID token")))?;
        let verifier = client.id_token_verifier().set_allowed_algs(ALGORITHMS);
        let subject =
            token.claims(&verifier, &Nonce::new(attempt.nonce)).map_err(failed)?.subject().to_string();

        let mut claims = claims_of(&token.to_string()).unwrap_or_default();
        let is_whole = [&self.name_claim, &self.groups_claim].iter().all(|claim| claims.contains_key(*claim));
        if let Some(url) = client.user_info_url()
            && !is_whole
        {
            let mut more: Map<String, Json> = get(url.as_str(), Some(answer.access_token().secret())).await?;
            if more.get("sub").and_then(Json::as_str) == Some(&subject) {
                more.append(&mut claims);
                claims = more;
            }
        }
        if self.name_claim == "email" && claims.get("email_verified") == Some(&Json::Bool(false)) {
            return Err(Refusal::forbidden("the identity provider has not verified your email address"));
        }
        let name =
            [&self.name_claim, "preferred_username"].iter().find_map(|claim| claims.get(*claim)?.as_str());
        Ok(Person {
            identity: format!("{} {subject}", self.issuer),
            name: name.unwrap_or(&subject).to_owned(),
            groups: texts_in(claims.get(&self.groups_claim)),
        })
    }

    async fn client(&self, callback: String) -> Result<Client> {
        let issuer = IssuerUrl::new(self.issuer.clone()).map_err(failed)?;
        let metadata = CoreProviderMetadata::discover_async(issuer, &send).await.map_err(failed)?;
        let secret = self.client_secret.clone().map(ClientSecret::new);
        let client =
            CoreClient::from_provider_metadata(metadata, ClientId::new(self.client_id.clone()), secret);
        Ok(client.set_redirect_uri(RedirectUrl::new(callback).map_err(failed)?))
    }
}

/// The discovery document is read by hand: a CI system's has no authorization endpoint, which the library demands.
pub async fn verify(token: &str, issuer: &str, audience: &str) -> Result<()> {
    let description = format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/'));
    let description: Json = get(&description, None).await?;
    let keys: CoreJsonWebKeySet = get(description["jwks_uri"].as_str().unwrap_or_default(), None).await?;
    let (audience, issuer) = (ClientId::new(audience.into()), IssuerUrl::new(issuer.into()).map_err(failed)?);
    let verifier = CoreIdTokenVerifier::new_public_client(audience, issuer, keys)
        .set_allowed_algs(ALGORITHMS)
        .set_other_audience_verifier_fn(|_| true);
    let starts = claims_of(token).and_then(|claims| claims.get("nbf")?.as_i64());
    if starts.is_some_and(|starts| starts > jiff::Timestamp::now().as_second() + 60) {
        return Err(Refusal::invalid("it is not valid yet"));
    }
    let token: CoreIdToken = token.parse().map_err(|_| Refusal::invalid("it is malformed"))?;
    let checked = token.claims(&verifier, |_: Option<&Nonce>| Ok(()));
    checked.map(drop).map_err(|error| Refusal::invalid(with_causes(&error)))
}

/// Reads a token's claims without verifying it.
pub fn claims_of(token: &str) -> Option<Map<String, Json>> {
    serde_json::from_slice(&decode_base64(token.split('.').nth(1)?)?).ok()
}

/// A claim with one value need not be a list.
pub fn texts_in(claim: Option<&Json>) -> Vec<String> {
    let items = claim
        .into_iter()
        .flat_map(|claim| claim.as_array().map_or(std::slice::from_ref(claim), Vec::as_slice));
    items.filter_map(Json::as_str).map(str::to_owned).collect()
}

pub fn check_address(text: &str) -> Result<Url> {
    let url = Url::parse(text).ok().filter(is_private);
    url.ok_or_else(|| Refusal::invalid("an identity provider's address starts with https://"))
}

async fn get<T: DeserializeOwned>(url: &str, token: Option<&str>) -> Result<T> {
    let mut request = axum::http::Request::get(url).header("accept", "application/json");
    if let Some(token) = token {
        request = request.header("authorization", format!("Bearer {token}"));
    }
    let answer = send(request.body(Vec::new()).map_err(failed)?).await.map_err(failed)?;
    match serde_json::from_slice(answer.body()) {
        Ok(content) if answer.status().is_success() => Ok(content),
        _ => Err(failed(err!("{url} answered {}, and not as expected", answer.status()))),
    }
}

async fn send(request: HttpRequest) -> Result<HttpResponse, Error> {
    let url = check_address(&request.uri().to_string())?;
    let (parts, body) = request.into_parts();
    let mut call = Call::get(url);
    (call.method, call.headers, call.body) = (parts.method, parts.headers, body);
    let answer = call.exchange().await?;
    let mut response = HttpResponse::new(answer.body.to_vec());
    (*response.status_mut(), *response.headers_mut()) = (answer.status, answer.headers);
    Ok(response)
}

fn failed(error: impl std::error::Error) -> Refusal {
    let message = format!("the identity provider failed: {}", with_causes(&error));
    Refusal::new(axum::http::StatusCode::BAD_GATEWAY, message)
}
