//! Where a deployment's program comes from.

use std::path::{Component, Path};

use purlin_core::fits;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::refusal::{Refusal, Result, check_text};

#[derive(Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Source {
    /// A repository's URL, without credentials: the worker's git has those.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub git: Option<String>,
    /// A commit, tag or branch. It becomes a commit when the plan is made. Default: the default branch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    /// The id of an upload to this stack.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub upload: Option<String>,
    /// The project's folder within it.
    pub folder: String,
    /// Files or folders of artifact manifests within it.
    pub manifests: Vec<String>,
}

impl Source {
    pub fn check(&self, git_urls: &[String]) -> Result<()> {
        let is_plain = |part: Component<'_>| matches!(part, Component::Normal(_) | Component::CurDir);
        let stays_inside = |path: &String| !path.contains('\0') && Path::new(path).components().all(is_plain);
        if let Some(path) = self.manifests.iter().chain([&self.folder]).find(|path| !stays_inside(path)) {
            return Err(Refusal::invalid(format!("{path:?} is not a path within the source")));
        }
        match (&self.git, &self.revision, &self.upload) {
            (Some(url), revision, None) => {
                revision.iter().try_for_each(|text| check_text("the revision", text, 250))?;
                check_repository(url, git_urls)
            }
            (None, None, Some(_)) => Ok(()),
            _ => Err(Refusal::invalid("a source is either `git`, with its `revision`, or `upload`")),
        }
    }
}

fn check_repository(text: &str, allowed: &[String]) -> Result<()> {
    let has_credentials = url::Url::parse(text)
        .is_ok_and(|url| url.password().is_some() || (url.scheme() != "ssh" && !url.username().is_empty()));
    let (origin, path) = text.rsplit_once(':').unwrap_or(("", text));
    let path = if origin.contains("//") || path.starts_with("//") {
        path.trim_start_matches('/').split_once('/').map_or("", |parts| parts.1)
    } else {
        path
    };
    if has_credentials || path.contains('@') {
        return Err(Refusal::invalid("the repository's URL has credentials or a revision in it").hint(
            "give the workers a git credential helper or an SSH key, and name a revision with `revision`",
        ));
    }
    check_text("the repository's URL", text, 1000)?;
    // A pattern that names an owner must not be left through a dot segment, however that is spelt.
    if !purlin_fetch::git::is_url(text) || text.contains("/..") || text.contains(['%', '\\']) {
        return Err(Refusal::invalid("that is not the URL of a git repository"));
    }
    if !allowed.iter().any(|pattern| fits(pattern, text)) {
        return Err(Refusal::forbidden(format!("this server does not deploy from {text}"))
            .hint(format!("its --allow-git has {}", allowed.join(", "))));
    }
    Ok(())
}
