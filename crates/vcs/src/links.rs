//! The web pages of a change.

use std::collections::BTreeMap;

use crate::Facts;

/// By `commit`, `pullRequest` and `build`. A host that is not known is taken to be laid out like GitHub.
pub fn links(facts: &Facts) -> BTreeMap<&'static str, String> {
    let fact = |key: &str| facts.get(key).map(String::as_str);
    let home = || Some(format!("https://{}/{}/{}", fact("vcs.kind")?, fact("vcs.owner")?, fact("vcs.repo")?));
    let is = |word: &str| {
        [fact("vcs.kind"), fact("ci.system")]
            .into_iter()
            .flatten()
            .any(|value| value.to_lowercase().contains(word))
    };
    let (commit, pull_request) = match () {
        () if fact("vcs.kind") == Some("github.com") => ("commit", "pull"),
        () if is("gitlab") => ("-/commit", "-/merge_requests"),
        () if is("bitbucket") => ("commits", "pull-requests"),
        () => ("commit", "pull"),
    };
    let page = |kind: &str, key: &str| Some(format!("{}/{kind}/{}", home()?, fact(key)?));
    let pages = [
        ("commit", page(commit, "git.head")),
        (
            "pullRequest",
            page(pull_request, "ci.pr.number").or_else(|| page(pull_request, "plan.ci.pr.number")),
        ),
        ("build", fact("ci.build.url").map(str::to_owned)),
    ];
    pages.into_iter().filter_map(|(name, page)| Some((name, page?))).collect()
}
