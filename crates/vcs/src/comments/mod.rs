//! One comment on a pull request, which later runs update.

mod client;

use purlin_core::{ErrorClass, Result, err};
use purlin_http::Failure;
use purlin_http::retry::{USUAL_PATIENCE, retry_blocking};
use purlin_platform::Variables;
use reqwest::Method;
use serde_json::{Value as Json, json};

use self::client::Client;
use crate::ci;

#[derive(Clone, Copy, PartialEq)]
pub enum Service {
    GitHub,
    GitLab,
}

/// What the user has said. The rest comes from the CI system's variables.
pub struct ThreadOptions {
    pub service: Option<Service>,
    pub api_url: Option<String>,
    pub repository: Option<String>,
    pub number: Option<u64>,
}

pub struct Thread<'a> {
    service: Service,
    client: Client<'a>,
    /// The path of its comments.
    comments: String,
    /// The path of one of them, but for the id.
    comment: String,
}

pub struct Posted {
    pub is_new: bool,
    pub url: Option<String>,
}

/// Whose comments may be ours.
enum Author {
    Id(Json),
    /// A GitHub app's token cannot ask who it is.
    AnyBot,
    Unknown,
}

impl<'a> Thread<'a> {
    pub fn find(options: ThreadOptions, variables: &Variables, on_wait: &'a dyn Fn(String)) -> Result<Self> {
        let first = |names: &[&str]| names.iter().find_map(|name| variables.text(name)).map(str::to_owned);
        let lacking =
            |what: &str, hint: &str| err!("{what} is not known").hint(hint).class(ErrorClass::Usage);
        let signs = [
            ("GITLAB_CI", Service::GitLab),
            ("GITHUB_ACTIONS", Service::GitHub),
            ("CI_API_V4_URL", Service::GitLab),
            ("GITHUB_REPOSITORY", Service::GitHub),
        ];
        let detected = signs.into_iter().find(|(sign, _)| variables.text(sign).is_some());
        let service = options.service.or(detected.map(|(_, service)| service));
        let service = service.ok_or_else(|| lacking("the service", "pass --service github or gitlab"))?;
        let (tokens, api, usual_api): (&[_], _, _) = match service {
            Service::GitHub => (&["GITHUB_TOKEN", "GH_TOKEN"], "GITHUB_API_URL", "https://api.github.com"),
            Service::GitLab => (&["GITLAB_TOKEN"], "CI_API_V4_URL", "https://gitlab.com/api/v4"),
        };
        let repository = options.repository.or_else(|| match service {
            Service::GitHub => first(&["GITHUB_REPOSITORY"]),
            Service::GitLab => first(&["CI_MERGE_REQUEST_PROJECT_ID", "CI_PROJECT_ID", "CI_PROJECT_PATH"]),
        });
        let number = options.number.or(match service {
            Service::GitHub => ci::github_pull_request(variables),
            Service::GitLab => first(&["CI_MERGE_REQUEST_IID"]).and_then(|text| text.parse().ok()),
        });
        let repository = repository.ok_or_else(|| lacking("the repository", "pass --repo OWNER/NAME"))?;
        let number = number.ok_or_else(|| lacking("the pull request", "pass --pr NUMBER"))?;
        let hint = format!("set {} to one that may write comments", tokens[0]);
        let token = first(tokens).ok_or_else(|| lacking("the token", &hint))?;
        let (comments, comment) = service.paths(&repository, number)?;
        let api = options.api_url.or_else(|| first(&[api])).unwrap_or_else(|| usual_api.into());
        Ok(Self { service, client: Client::new(service, &api, token.trim(), on_wait)?, comments, comment })
    }

    /// The comment that starts with `marker` gets the new body, which must start with it too.
    pub fn post(&self, marker: &str, body: &str) -> Result<Posted> {
        let (author, content) = (self.author()?, json!({ "body": body }));
        let edit = if self.service == Service::GitHub { Method::PATCH } else { Method::PUT };
        // A post that got no clear answer may have landed, so each try first looks for the comment.
        Ok(retry_blocking(USUAL_PATIENCE, || {
            let earlier = self.earlier(marker, &author)?;
            let mut sent = match earlier {
                Some(id) => self.client.send(edit.clone(), &format!("{}/{id}", self.comment), &content),
                None => self.client.send(Method::POST, &self.comments, &content),
            };
            if let Err(failure) = &mut sent {
                // Someone may have deleted the comment since it was found.
                failure.is_transient |= earlier.is_some() && failure.status == Some(404);
            }
            Ok(Posted { is_new: earlier.is_none(), url: sent?["html_url"].as_str().map(str::to_owned) })
        })?)
    }

    fn author(&self) -> Result<Author> {
        match self.client.get("user") {
            Ok(user) if !user["id"].is_null() => Ok(Author::Id(user["id"].clone())),
            Err(Failure { status: Some(403), .. }) if self.service == Service::GitHub => Ok(Author::AnyBot),
            Ok(_) | Err(Failure { status: Some(404), .. }) => Ok(Author::Unknown),
            Err(failure) => Err(failure.into()),
        }
    }

    /// Anyone can start a comment with the marker, and could then rewrite what passes for the preview.
    fn earlier(&self, marker: &str, author: &Author) -> Result<Option<u64>> {
        let is_ours = |comment: &Json| {
            let writer = comment.get("user").unwrap_or(&comment["author"]);
            let is_by_us = match author {
                Author::Id(id) => writer["id"] == *id,
                Author::AnyBot => writer["type"] == "Bot",
                Author::Unknown => true,
            };
            is_by_us && comment["body"].as_str().is_some_and(|body| body.starts_with(marker))
        };
        Ok(self.client.search(&self.comments, is_ours)?.and_then(|comment| comment["id"].as_u64()))
    }
}

impl Service {
    fn paths(self, repository: &str, number: u64) -> Result<(String, String)> {
        let is_plain = |part: &str| {
            !part.trim_matches('.').is_empty()
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        let has_right_depth = self == Self::GitLab || repository.matches('/').count() == 1;
        if !repository.split('/').all(is_plain) || !has_right_depth {
            let error = err!("`{repository}` is not a repository");
            return Err(error.hint("write OWNER/NAME").class(ErrorClass::Usage));
        }
        Ok(match self {
            Self::GitHub => (
                format!("repos/{repository}/issues/{number}/comments"),
                format!("repos/{repository}/issues/comments"),
            ),
            Self::GitLab => {
                let notes =
                    format!("projects/{}/merge_requests/{number}/notes", repository.replace('/', "%2F"));
                (notes.clone(), notes)
            }
        })
    }
}
