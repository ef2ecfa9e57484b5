//! `gs://BUCKET/FOLDER`, through the calls that Pulumi makes: emulators have conditions on no others.

use async_trait::async_trait;
use bytes::Bytes;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use purlin_cloud::Variables;
use purlin_cloud::bearer::{Bearer, with_hint};
use purlin_cloud::google::Access;
use purlin_core::diagnostic::with_causes;
use purlin_core::{Error, Result};
use reqwest::header::{CONTENT_TYPE, LAST_MODIFIED};
use reqwest::{Client, RequestBuilder, Response, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::address::Address;
use super::{CONNECT_TIMEOUT, Condition, REQUEST_TIMEOUT, Reply, Service, Setback};
use crate::{Blob, Listing, Version};

pub struct Bucket {
    client: Client,
    endpoint: String,
    name: String,
    bearer: Option<Bearer>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Page {
    items: Vec<Object>,
    prefixes: Vec<String>,
    next_page_token: String,
}

#[derive(Deserialize)]
struct Object {
    name: String,
    generation: Option<String>,
}

impl Bucket {
    pub fn open(address: &mut Address, variables: &Variables) -> Result<Self> {
        address.ignore(&["access_id", "private_key_path"]);
        let universe = address.option("universe_domain").unwrap_or("googleapis.com".into());
        let emulator = variables.text("STORAGE_EMULATOR_HOST");
        let is_anonymous = address.switch("anonymous")?.unwrap_or(false) || emulator.is_some();
        let endpoint = match emulator {
            Some(host) if host.contains("://") => host.trim_end_matches('/').to_owned(),
            Some(host) => format!("http://{host}"),
            None => format!("https://storage.{universe}"),
        };
        let variables = variables.clone();
        let bearer = Bearer::new(move || Access::find(&variables).map(|access| access.token));
        let client = Client::builder().connect_timeout(CONNECT_TIMEOUT).timeout(REQUEST_TIMEOUT).build();
        Ok(Self {
            client: client.map_err(|error| Error::new(with_causes(&error)))?,
            endpoint,
            name: escape(&address.bucket()?),
            bearer: (!is_anonymous).then_some(bearer),
        })
    }

    fn objects(&self) -> String {
        format!("{}/storage/v1/b/{}/o", self.endpoint, self.name)
    }

    /// `None` if the answer has the status `expected`.
    async fn send(
        &self,
        mut request: RequestBuilder,
        expected: Option<StatusCode>,
    ) -> Reply<Option<Response>> {
        if let Some(bearer) = &self.bearer {
            let token = bearer.token().await.map_err(|error| Setback::Lasting(with_hint(&error)))?;
            request = request.bearer_auth(token);
        }
        let response = request.send().await?;
        match response.status() {
            status if status.is_success() => Ok(Some(response)),
            status if Some(status) == expected => Ok(None),
            status => {
                let body = response.text().await.unwrap_or_default();
                let json: serde_json::Value = serde_json::from_str(&body).unwrap_or_default();
                Err(Setback::answered(status.as_u16(), json["error"]["message"].as_str()))
            }
        }
    }

    async fn ask<T: DeserializeOwned>(
        &self,
        request: RequestBuilder,
        expected: Option<StatusCode>,
    ) -> Reply<Option<T>> {
        let Some(response) = self.send(request, expected).await? else { return Ok(None) };
        serde_json::from_slice(&response.bytes().await?)
            .map_err(|error| Setback::Lasting(format!("the server's answer is malformed: {error}")))
    }
}

#[async_trait]
impl Service for Bucket {
    async fn get(&self, key: &str) -> Reply<Option<Blob>> {
        let request = self.client.get(format!("{}/{}/{}", self.endpoint, self.name, escape(key)));
        let Some(response) = self.send(request, Some(StatusCode::NOT_FOUND)).await? else { return Ok(None) };
        let header = |name: &str| response.headers().get(name)?.to_str().ok().map(str::to_owned);
        let modified = header(LAST_MODIFIED.as_str()).and_then(|time| jiff::fmt::rfc2822::parse(&time).ok());
        let version = Version { tag: None, generation: header("x-goog-generation") };
        let modified = modified.ok_or_else(|| Setback::Lasting("the server's answer has no time".into()))?;
        Ok(Some(Blob { modified: modified.timestamp(), version, bytes: response.bytes().await?.into() }))
    }

    async fn list(&self, folder: &str) -> Reply<Listing> {
        let (prefix, mut listing, mut token) = (format!("{folder}/"), Listing::default(), String::new());
        let inner = |key: &str| {
            Some(key.strip_prefix(&prefix)?.trim_end_matches('/').to_owned()).filter(|name| !name.is_empty())
        };
        loop {
            let mut url = format!("{}?delimiter=%2F&prefix={}", self.objects(), escape(&prefix));
            if !token.is_empty() {
                url += &format!("&pageToken={}", escape(&token));
            }
            let page: Page = self.ask(self.client.get(url), None).await?.unwrap_or_default();
            for object in page.items {
                if let Some(name) = inner(&object.name) {
                    listing.add_file(name, object.generation);
                }
            }
            listing.folders.extend(page.prefixes.iter().filter_map(|key| inner(key)));
            if page.next_page_token.is_empty() {
                return Ok(listing);
            }
            token = page.next_page_token;
        }
    }

    async fn put(&self, key: &str, content: Bytes, condition: &Condition) -> Reply<Option<Version>> {
        let condition = match condition {
            Condition::Always => String::new(),
            Condition::Absent => "&ifGenerationMatch=0".into(),
            Condition::Unchanged(old) => {
                format!(
                    "&ifGenerationMatch={}",
                    escape(old.generation.as_ref().ok_or(Setback::Unconditional)?)
                )
            }
        };
        let (endpoint, bucket, name) = (&self.endpoint, &self.name, escape(key));
        let url =
            format!("{endpoint}/upload/storage/v1/b/{bucket}/o?uploadType=media&name={name}{condition}");
        let request = self.client.post(url).header(CONTENT_TYPE, "application/octet-stream").body(content);
        let written: Option<Object> = self.ask(request, Some(StatusCode::PRECONDITION_FAILED)).await?;
        Ok(written.map(|object| Version { tag: None, generation: object.generation }))
    }

    async fn delete(&self, keys: &[String]) -> Reply<()> {
        for key in keys {
            let request = self.client.delete(format!("{}/{}", self.objects(), escape(key)));
            self.send(request, Some(StatusCode::NOT_FOUND)).await?;
        }
        Ok(())
    }

    fn most_deleted_at_once(&self) -> usize {
        1
    }
}

fn escape(text: &str) -> String {
    const RESERVED: &percent_encoding::AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(text, RESERVED).to_string()
}

impl From<reqwest::Error> for Setback {
    fn from(error: reqwest::Error) -> Self {
        let is_lasting = error.is_builder() || error.is_redirect();
        let why = with_causes(&error.without_url());
        if is_lasting { Self::Lasting(why) } else { Self::Passing(why) }
    }
}
