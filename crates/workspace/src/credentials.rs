//! Which backend to use, and the files under the Pulumi home in which that choice is kept.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use purlin_core::{Error, ErrorClass, Result, err};
use purlin_platform::files::WholeFile;
use purlin_store::without_credentials;
use serde_json::{Map, Value as Json};

use crate::Variables;
use crate::server::TOKENS;
use crate::variables::{ACCESS_TOKEN, BACKEND_URL, CREDENTIALS_PATH};
use crate::workspace::Workspace;

pub const LOCAL_URL: &str = "file://~";
const CLOUD_URL: &str = "https://api.pulumi.com";
/// The key of the backend's URL in the login file.
pub const CURRENT: &str = "current";
/// Marks a login file that Pulumi has encrypted with a key from the system's keychain.
const ENCRYPTED: &str = "$pulumiSecureStore";

pub struct Location {
    /// May hold a password.
    pub url: String,
    /// `None` for a backend across the network.
    pub folder: Option<PathBuf>,
}

impl Location {
    /// For a backend that the user has just named, to start using it. True if its folder is new.
    pub fn make_folder(&self) -> Result<bool> {
        let Some(folder) = self.folder.as_ref().filter(|folder| !folder.exists()) else { return Ok(false) };
        fs_err::create_dir_all(folder)?;
        Ok(true)
    }

    pub fn is_server(&self) -> bool {
        self.url.starts_with("https://") || self.url.starts_with("http://")
    }

    pub fn shown(&self) -> String {
        if self.folder.is_some() { self.url.clone() } else { without_credentials(&self.url) }
    }
}

/// The login file, and the variables that override it.
#[derive(Clone)]
pub struct Credentials {
    pub(crate) variables: Variables,
    pub(crate) home: PathBuf,
    pub(crate) user_home: Option<PathBuf>,
}

impl Credentials {
    /// A relative path starts from `base`.
    pub fn parse_location(&self, url: String, base: &Path) -> Result<Location> {
        let path = match url.split_once("://") {
            Some(("file", rest)) => {
                percent_decode_str(rest.split('?').next().unwrap_or(rest)).decode_utf8_lossy()
            }
            Some(("http" | "https", _)) if is_pulumis(&url) => return Err(cloud_login()),
            Some(_) => return Ok(Location { url, folder: None }),
            None => {
                let message =
                    "a backend's URL starts with file://, s3://, gs://, azblob://, postgres:// or https://";
                return Err(Error::new(message)
                    .hint("for a folder, write file://FOLDER")
                    .class(ErrorClass::Usage));
            }
        };
        let folder = match Path::new(path.as_ref()).strip_prefix("~") {
            Ok(rest) => self.user_home.as_ref().ok_or_else(no_home)?.join(rest),
            Err(_) => base.join(path.as_ref()),
        };
        Ok(Location { url, folder: Some(folder) })
    }

    /// A file in a form that purlin does not know may hold a login, so it must neither count as none nor be edited.
    pub fn read(&self) -> Result<Map<String, Json>> {
        let path = self.path();
        let login = read_json(&path)?;
        let is_known = match login.get(CURRENT) {
            Some(current) => current.is_string(),
            None if login.contains_key(ENCRYPTED) => {
                return Err(err!(
                    "Pulumi has encrypted the login in {}, so purlin cannot tell which backend it names",
                    path.display()
                )
                .hint(format!(
                    "set {BACKEND_URL} to the URL that `pulumi whoami -v` shows, or log in to Pulumi again with PULUMI_CREDENTIAL_STORE=plaintext"
                )));
            }
            None => login.is_empty() || login.contains_key(TOKENS) || login.contains_key("accounts"),
        };
        if !is_known {
            return Err(err!("the login in {} has a form that purlin does not know", path.display())
                .hint(format!("set {BACKEND_URL}, or move the file away and run `purlin login URL`")));
        }
        Ok(login)
    }

    fn logged_in_url(&self) -> Result<Option<String>> {
        let credentials = self.read()?;
        let current = credentials.get(CURRENT).and_then(Json::as_str).filter(|url| !url.is_empty());
        // With only a token, Pulumi would use its cloud. An empty local state would create everything twice.
        Ok(current.or(self.variables.text(ACCESS_TOKEN).map(|_| CLOUD_URL)).map(str::to_owned))
    }

    /// Inside the Pulumi home. For the usual home, that is where `login --local` has it too.
    pub fn default_url(&self) -> String {
        let root = self.home.parent().filter(|_| self.home.ends_with(".pulumi")).unwrap_or(&self.home);
        if self.user_home.as_deref() == Some(root) { LOCAL_URL.into() } else { url_of(root) }
    }

    pub fn path(&self) -> PathBuf {
        self.variables.path(CREDENTIALS_PATH).unwrap_or_else(|| self.home.clone()).join("credentials.json")
    }
}

impl Workspace {
    pub fn backend_location(&self) -> Result<Location> {
        self.choose_backend().map(|(location, _)| location)
    }

    /// Where the backend is, and why it is that one.
    pub fn describe_backend(&self) -> Result<String> {
        Ok(format!("{}, {}", self.backend()?.locate(), self.choose_backend()?.1))
    }

    /// Also says what has decided it.
    fn choose_backend(&self) -> Result<(Location, String)> {
        let project = self.project()?;
        let (url, base, reason) = if let Some(url) = self.variables.text(BACKEND_URL) {
            (url.to_owned(), self.origin.as_path(), format!("as {BACKEND_URL} says"))
        } else if let Some(project) = project
            && let Some(url) = &project.backend_url
        {
            (url.clone(), project.root(), "as `backend` in Pulumi.yaml says".to_owned())
        } else if let Some(url) = self.credentials.logged_in_url()? {
            (url, self.origin.as_path(), "where you are logged in".to_owned())
        } else {
            let reason =
                format!("the default, since there is no login in {}", self.credentials.path().display());
            (self.credentials.default_url(), self.origin.as_path(), reason)
        };
        Ok((self.credentials.parse_location(url, base)?, reason))
    }
}

pub fn url_of(folder: &Path) -> String {
    format!("file://{}", folder.to_string_lossy().replace('%', "%25").replace('?', "%3F"))
}

pub fn no_home() -> Error {
    Error::new("there is no home folder").hint("set HOME, or PULUMI_HOME and PULUMI_BACKEND_URL")
}

fn is_pulumis(url: &str) -> bool {
    url::Url::parse(url)
        .is_ok_and(|url| url.domain().is_some_and(|host| format!(".{host}").ends_with(".pulumi.com")))
}

pub fn cloud_login() -> Error {
    let steps = [
        "move the stack to a backend of your own:",
        "    pulumi stack export --show-secrets --file stack.json",
        "    pulumi config --show-secrets    # note the secrets, which only Pulumi Cloud can decrypt",
        "    purlin login --local",
        "    purlin stack init STACK",
        "    purlin stack import --file stack.json && rm stack.json",
        "    purlin config set --secret KEY VALUE    # for each of those secrets",
    ];
    Error::new("you are logged in to Pulumi Cloud, which purlin cannot use")
        .hint(steps.join("\n"))
        .class(ErrorClass::Usage)
}

/// A file that does not exist is an empty object. One that cannot be reached, or a link that leads nowhere, is an error.
pub fn read_json(path: &Path) -> Result<Map<String, Json>> {
    if path.symlink_metadata().is_err_and(|error| error.kind() == ErrorKind::NotFound) {
        return Ok(Map::new());
    }
    // The parser's own words could quote a token.
    serde_json::from_slice(&fs_err::read(path)?).map_err(|error| {
        err!("{} is malformed at line {}", path.display(), error.line()).hint("repair or delete the file")
    })
}

pub fn write_json(path: &Path, object: Map<String, Json>) -> Result<()> {
    WholeFile::PRIVATE.write(path, format!("{:#}\n", Json::Object(object)).as_bytes()).map(drop)
}
