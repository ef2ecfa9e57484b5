//! GET with retries and limits. No error holds a URL's password or query.

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::path::Path;
use std::time::Duration;

use purlin_core::{Error, err};
use purlin_http::retry::{USUAL_PATIENCE, retry_blocking};
use purlin_http::{Failure, Redirects, shown};
use reqwest::blocking::{ClientBuilder, Response};
use reqwest::header::ACCEPT;
use url::Url;

use crate::Progress;

const MAX_DOCUMENT: u64 = 32 << 20;
const MAX_DOWNLOAD: u64 = 4 << 30;
/// For each wait on data.
const TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Request {
    pub url: Url,
    pub accept: &'static str,
    /// It does not follow a redirect to another host.
    pub token: Option<String>,
}

impl Request {
    pub fn new(url: Url) -> Self {
        Self { url, accept: "*/*", token: None }
    }

    /// Also returns where it was found, which its links are relative to.
    pub fn text(&self) -> Result<(String, Url), Failure> {
        self.retry(|| {
            let (response, mut bytes) = (self.send()?, Vec::new());
            let at = response.url().clone();
            receive(response, &mut bytes, MAX_DOCUMENT, &|_, _| {})?;
            Ok((String::from_utf8_lossy(&bytes).into_owned(), at))
        })
    }

    /// The file has no name, so even a kill leaves nothing. It is in `folder` because `/tmp` is often small.
    pub fn download(&self, folder: &Path, progress: Progress) -> Result<File, Failure> {
        self.retry(|| {
            fs_err::create_dir_all(folder).map_err(Error::from)?;
            let mut file = tempfile::tempfile_in(folder).map_err(Error::from)?;
            receive(self.send()?, &mut file, MAX_DOWNLOAD, progress)?;
            file.rewind().map_err(Error::from)?;
            Ok(file)
        })
    }

    fn retry<T>(&self, attempt: impl FnMut() -> Result<T, Failure>) -> Result<T, Failure> {
        retry_blocking(USUAL_PATIENCE, attempt)
            .map_err(|failure| failure.context(format!("cannot get {}", shown(&self.url))))
    }

    fn send(&self) -> Result<Response, Failure> {
        let client =
            ClientBuilder::from(purlin_http::client(&self.url, Redirects::Anywhere)).timeout(TIMEOUT).build();
        let mut request =
            client.map_err(Failure::of_client)?.get(self.url.clone()).header(ACCEPT, self.accept);
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        request.send().and_then(Response::error_for_status).map_err(Failure::of_client)
    }
}

fn receive(
    mut response: Response,
    sink: &mut dyn Write,
    limit: u64,
    progress: Progress,
) -> Result<(), Failure> {
    let (total, mut done, mut buffer) = (response.content_length(), 0, vec![0; 1 << 16]);
    loop {
        if done.max(total.unwrap_or(0)) > limit {
            return Err(err!("it is larger than {} MB", limit >> 20).into());
        }
        progress(done, total);
        let broke_off = |_| Failure::transient(err!("the download broke off after {done} bytes"));
        let length = response.read(&mut buffer).map_err(broke_off)?;
        if length == 0 {
            return Ok(());
        }
        sink.write_all(&buffer[..length]).map_err(Error::from)?;
        done += length as u64;
    }
}
