//! The web pages of a change.

use std::collections::BTreeMap;

use crate::Facts;

/// By `commit`, `pullRequest` and `build`. A host that is not known is taken to be laid out like GitHub.
pub fn links(facts: &Facts) -> BTreeMap<&'static str, String> {
    let fact = |key: &str| facts.get(key).map(String::as_str);
    let home = || Some(format!("https://{}/{}/{}", fact("vcs.kind")?, fact("vcs.owner")?, fact("vcs.repo")?));
    let signs = [fact("vcs.kind"), fact("ci.system")];
    let is = |word: &str| signs.iter().flatten().any(|value| value.to_lowercase().contains(word));
    let (commit, pull_request) = match fact("vcs.kind") {
        Some("github.com") => ("commit", "pull"),
        _ if is("gitlab") => ("-/commit", "-/merge_requests"),
        _ if is("bitbucket") => ("commits", "pull-requests"),
        _ => ("commit", "pull"),
    };
    let page = |kind: &str, key: &str| Some(format!("{}/{kind}/{}", home()?, fact(key)?));
    let pull_request = page(pull_request, "ci.pr.number").or_else(|| page(pull_request, "plan.ci.pr.number"));
    let build = fact("ci.build.url").map(str::to_owned);
    let pages = [("commit", page(commit, "git.head")), ("pullRequest", pull_request), ("build", build)];
    pages.into_iter().filter_map(|(name, page)| Some((name, page?))).collect()
}
