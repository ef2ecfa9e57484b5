//! Pulumi's ways to name a folder in a repository.

use std::path::Path;

use purlin_core::{Error, Result};

const SCHEMES: [&str; 5] = ["https", "http", "ssh", "git", "file"];

pub struct Address {
    /// What `git` is given.
    pub remote: String,
    /// The user and password in it, if any.
    credentials: Option<String>,
    /// After `@`.
    pub revision: Option<String>,
    /// Whether `path` starts with a branch, as after `/tree/`. Only the remote can say where its name ends.
    pub starts_with_branch: bool,
    pub path: Vec<String>,
}

pub fn is_url(text: &str) -> bool {
    split_origin(text).is_some()
}

impl Address {
    pub fn parse(text: &str) -> Result<Self> {
        let malformed = || {
            Error::new("the git URL is malformed")
                .hint("write it like https://HOST/OWNER/REPOSITORY[/FOLDER][@TAG]")
        };
        let (origin, rest) = split_origin(text).ok_or_else(malformed)?;
        let (rest, revision) =
            rest.rsplit_once('@').map_or((rest, None), |(rest, revision)| (rest, Some(revision)));
        let parts: Vec<_> = rest.split('/').filter(|part| !part.is_empty()).collect();
        let host = origin.rsplit(['@', '/']).find(|part| !part.is_empty()).unwrap_or_default();
        if parts.is_empty()
            || text.contains(char::is_control)
            || rest.contains(['?', '#'])
            || parts.contains(&"..")
            || [host, parts[0]].iter().any(|part| part.starts_with('-'))
            || revision.is_some_and(|revision| revision.is_empty() || revision.starts_with('-'))
            // A slash in a password makes the rest of it look like a path.
            || (origin.starts_with("http") && url::Url::parse(&origin).is_err())
        {
            return Err(malformed());
        }
        let (repository, path) = parts.split_at(repository_length(&origin, &parts));
        let (starts_with_branch, path) = match path {
            ["tree", rest @ ..] | ["-", "tree", rest @ ..] if !rest.is_empty() && revision.is_none() => {
                (true, rest)
            }
            _ => (false, path),
        };
        let credentials = origin.split_once("://").filter(|(scheme, _)| scheme.starts_with("http"));
        Ok(Self {
            remote: format!("{origin}{}", repository.join("/")),
            credentials: credentials.and_then(|(_, rest)| Some(rest.rsplit_once('@')?.0.to_owned())),
            revision: revision.map(str::to_owned),
            starts_with_branch,
            path: path.iter().map(|part| part.to_string()).collect(),
        })
    }

    pub fn shown(&self) -> String {
        self.without_credentials(&self.remote)
    }

    /// A user's name may be a token too.
    pub fn without_credentials(&self, text: &str) -> String {
        let Some(credentials) = &self.credentials else { return text.to_owned() };
        let user = credentials.split(':').next().unwrap_or_default();
        text.replace(&format!("{credentials}@"), "").replace(&format!("//{user}@"), "//")
    }
}

/// The origin keeps its last separator.
fn split_origin(text: &str) -> Option<(String, &str)> {
    if let Some((scheme, rest)) = text.split_once("://") {
        let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
        // Pulumi's `git://` only marks a repository, which it then reaches over HTTPS.
        let used = if scheme == "git" { "https" } else { scheme };
        return SCHEMES.contains(&scheme).then(|| (format!("{used}://{authority}/"), path));
    }
    let is_name = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    if let Some((login, path)) = text.split_once(':')
        && login.split_once('@').is_some_and(|(user, host)| is_name(user) && is_name(host))
    {
        return Some((format!("{login}:{}", if path.starts_with('/') { "/" } else { "" }), path));
    }
    let (host, path) = text.split_once('/')?;
    let has_domain =
        host.rsplit_once('.').is_some_and(|(_, top)| top.starts_with(|c: char| c.is_ascii_lowercase()));
    (is_name(host) && has_domain && (path.contains('/') || path.contains(".git")))
        .then(|| (format!("https://{host}/"), path))
}

/// How many parts of the path name the repository.
fn repository_length(origin: &str, parts: &[&str]) -> usize {
    let position = |is_it: fn(&str) -> bool| parts.iter().position(|part| is_it(part));
    let is_repository = |length: &usize| {
        let folder = Path::new("/").join(parts[..*length].join("/"));
        folder.join(".git").exists() || (folder.join("HEAD").is_file() && folder.join("objects").is_dir())
    };
    let marked = position(|part| part.ends_with(".git")).map(|at| at + 1);
    if origin.starts_with("file:") {
        return (1..=parts.len()).rfind(is_repository).or(marked).unwrap_or(parts.len());
    }
    // Azure's and GitLab's repositories can be deeper than OWNER/NAME.
    let deep = position(|part| part == "_git").map(|at| at + 2).or(position(|part| part == "-"));
    marked.or(deep).unwrap_or(2).min(parts.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pulumis_forms_are_read() {
        for (text, expected) in [
            ("github.com/o/r/a/b@v1.0.0", "https://github.com/o/r a/b v1.0.0"),
            ("git://example.com/g/s/r.git/a", "https://example.com/g/s/r.git a "),
            ("https://me:pw@example.com/o/r/tree/main/a", "https://example.com/o/r main/a "),
            ("https://example.com/g/s/r/-/tree/main", "https://example.com/g/s/r main "),
            ("https://dev.azure.com/o/p/_git/r/a", "https://dev.azure.com/o/p/_git/r a "),
            ("git@example.com:o/r.git/a@abc123", "git@example.com:o/r.git a abc123"),
            ("ssh://git@example.com:22/o/r", "ssh://git@example.com:22/o/r  "),
        ] {
            let own = Address::parse(text).unwrap();
            assert_eq!(
                format!("{} {} {}", own.shown(), own.path.join("/"), own.revision.unwrap_or_default()),
                expected
            );
        }
    }

    #[test]
    fn other_texts_are_not_taken() {
        for text in
            ["aws", "./a.b/c/d", "../x", "hashicorp/aws", "--upload-pack=a.b/c/d", "ext::sh -c x", "-x@h:r"]
        {
            assert!(!is_url(text), "{text}");
        }
        for text in
            ["ssh://-oX=y/o/r", "example.com/o/r@--help", "example.com/o/r/../x", "https://me:p/w@h/o/r"]
        {
            assert!(Address::parse(text).is_err(), "{text}");
        }
    }
}
