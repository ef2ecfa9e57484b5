//! What `git` says of a checkout. It is asked in the background, and may be slow or missing.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use purlin_core::lock;
use url::Url;

use crate::{Facts, Source};

const PATIENCE: Duration = Duration::from_secs(10);
const COMMIT_KEYS: [&str; 5] =
    ["git.head", "git.author", "git.author.email", "git.committer", "git.committer.email"];

pub struct Repository {
    pub root: PathBuf,
    /// Each is more complete than the one before.
    answers: Mutex<Receiver<Source>>,
    source: OnceLock<Source>,
}

impl Repository {
    pub fn root_of(folder: &Path) -> Option<&Path> {
        folder.ancestors().find(|folder| folder.join(".git").exists())
    }

    pub fn start_asking(root: &Path) -> Self {
        let ((sender, answers), folder) = (mpsc::channel(), root.to_owned());
        _ = std::thread::Builder::new().spawn(move || {
            let mut source = ask(&folder);
            _ = sender.send(source.clone());
            // This is the slow one in a large repository.
            let status =
                git(&folder, &["status", "--porcelain"]).filter(|_| source.facts.contains_key("git.head"));
            source.facts.extend(status.map(|listed| ("git.dirty".into(), (!listed.is_empty()).to_string())));
            _ = sender.send(source);
        });
        Self { root: root.to_owned(), answers: Mutex::new(answers), source: OnceLock::new() }
    }

    pub(crate) fn source(&self) -> Source {
        let answers = std::iter::from_fn(|| lock(&self.answers).recv_timeout(PATIENCE).ok());
        self.source.get_or_init(|| answers.last().unwrap_or_default()).clone()
    }
}

/// The files below a folder that git has or would add, as seen from there. `None` outside a repository.
pub fn files_in(folder: &Path) -> Option<Vec<PathBuf>> {
    let list = git(folder, &["ls-files", "-z", "--cached", "--others", "--exclude-standard"])?;
    Some(list.split_terminator('\0').map(PathBuf::from).collect())
}

fn git(folder: &Path, arguments: &[&str]) -> Option<String> {
    let mut command = Command::new("git");
    command.arg("--no-optional-locks").args(arguments).current_dir(folder).stdin(Stdio::null());
    let output = command.output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim_end().to_owned())
}

fn ask(folder: &Path) -> Source {
    let format = "--format=%H%x00%an%x00%ae%x00%cn%x00%ce%x00%s";
    let commit = git(folder, &["log", "-1", "--no-show-signature", format]).unwrap_or_default();
    let mut fields = commit.split('\0').filter(|_| !commit.is_empty()).map(str::to_owned);
    let mut facts: Facts = COMMIT_KEYS.into_iter().map(str::to_owned).zip(fields.by_ref()).collect();
    facts.extend(git(folder, &["symbolic-ref", "--quiet", "HEAD"]).map(|name| ("git.headName".into(), name)));
    let url_of = |remote: &str| git(folder, &["config", "--get", &format!("remote.{remote}.url")]);
    let remote = url_of("origin").or_else(|| url_of(git(folder, &["remote"])?.lines().next()?));
    facts.extend(remote.and_then(|remote| describe_remote(&remote)).into_iter().flatten());
    Source { facts, title: fields.next().filter(|title| !title.is_empty()) }
}

/// Only the host and the path are taken, so no credential is.
pub fn describe_remote(remote: &str) -> Option<Facts> {
    let url = match remote.split_once(':') {
        Some((_, rest)) if rest.starts_with("//") => Url::parse(remote).ok()?,
        Some((host, path)) if !host.contains('/') => Url::parse(&format!("ssh://{host}/{path}")).ok()?,
        _ => return None,
    };
    // A password with a slash in it spills into the path.
    if url[url::Position::BeforePath..].contains('@') {
        return None;
    }
    let path = url.path().trim_matches('/');
    let (owner, repository) = path.strip_suffix(".git").unwrap_or(path).rsplit_once('/')?;
    let port = url.port().filter(|_| url.scheme().starts_with("http")).map(|port| format!(":{port}"));
    let kind = format!("{}{}", url.host_str()?, port.unwrap_or_default());
    let owner = owner.trim_end_matches("/_git");
    let facts = [("vcs.kind", kind.as_str()), ("vcs.owner", owner), ("vcs.repo", repository)];
    Some(facts.into_iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remote_loses_its_credentials() {
        let describe =
            |remote| describe_remote(remote).map(|facts| Vec::from_iter(facts.into_values()).join(" "));
        let remotes = [
            "https://user:secret@example.com/acme/shop.git",
            "https://secret@example.com/acme/shop/?token=secret",
            "git@example.com:acme/shop.git",
            "ssh://git@example.com:2222/acme/shop",
        ];
        assert!(remotes.into_iter().all(|remote| describe(remote).unwrap() == "example.com acme shop"));
        assert_eq!(describe("https://example.com/a/b/c.git").unwrap(), "example.com a/b c");
        assert_eq!(["/srv/git/shop", "https://user:12/secret@example.com/a/b"].map(describe), [None, None]);
    }
}
