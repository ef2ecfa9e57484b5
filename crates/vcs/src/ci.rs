//! What a CI system says of its job, in its variables.

use purlin_platform::Variables;
use serde_json::Value as Json;
use url::Url;

use crate::Facts;

const KEYS: [&str; 8] = [
    "ci.build.id",
    "ci.build.number",
    "ci.build.type",
    "ci.build.url",
    "ci.pr.number",
    "ci.pr.headSHA",
    "git.headName",
    "exec.user",
];

/// Each has the variable that gives it away, Pulumi's name for it, and its variables for [`KEYS`], with `-` for none.
const SYSTEMS: [(&str, &str, &str); 13] = [
    (
        "GITHUB_ACTIONS",
        "GitHub Actions",
        "GITHUB_RUN_ID GITHUB_RUN_NUMBER GITHUB_EVENT_NAME - - GITHUB_SHA GITHUB_REF GITHUB_ACTOR",
    ),
    (
        "GITLAB_CI",
        "GitLab CI/CD",
        "CI_PIPELINE_ID CI_PIPELINE_IID CI_PIPELINE_SOURCE CI_JOB_URL CI_MERGE_REQUEST_IID CI_COMMIT_SHA CI_COMMIT_REF_NAME GITLAB_USER_LOGIN",
    ),
    (
        "CIRCLECI",
        "CircleCI",
        "CIRCLE_BUILD_NUM - - CIRCLE_BUILD_URL CIRCLE_PR_NUMBER CIRCLE_SHA1 CIRCLE_BRANCH CIRCLE_USERNAME",
    ),
    (
        "BUILDKITE",
        "Buildkite",
        "BUILDKITE_BUILD_ID BUILDKITE_BUILD_NUMBER BUILDKITE_SOURCE BUILDKITE_BUILD_URL BUILDKITE_PULL_REQUEST BUILDKITE_COMMIT BUILDKITE_BRANCH BUILDKITE_BUILD_CREATOR",
    ),
    (
        "TRAVIS",
        "Travis CI",
        "TRAVIS_JOB_ID TRAVIS_JOB_NUMBER TRAVIS_EVENT_TYPE TRAVIS_BUILD_WEB_URL TRAVIS_PULL_REQUEST TRAVIS_PULL_REQUEST_SHA TRAVIS_BRANCH",
    ),
    (
        "TF_BUILD",
        "Azure Pipelines",
        "BUILD_BUILDID BUILD_BUILDNUMBER BUILD_REASON - SYSTEM_PULLREQUEST_PULLREQUESTNUMBER BUILD_SOURCEVERSION BUILD_SOURCEBRANCH BUILD_REQUESTEDFOR",
    ),
    (
        "BITBUCKET_COMMIT",
        "Atlassian Bitbucket Pipelines",
        "BITBUCKET_BUILD_NUMBER - - - BITBUCKET_PR_ID BITBUCKET_COMMIT BITBUCKET_BRANCH",
    ),
    (
        "CF_BUILD_URL",
        "Codefresh",
        "CF_BUILD_ID - - CF_BUILD_URL CF_PULL_REQUEST_NUMBER CF_REVISION CF_BRANCH",
    ),
    ("JENKINS_URL", "Jenkins", "BUILD_NUMBER - - BUILD_URL CHANGE_ID GIT_COMMIT GIT_BRANCH"),
    ("CODEBUILD_BUILD_ARN", "AWS CodeBuild", "CODEBUILD_BUILD_ID CODEBUILD_BUILD_NUMBER"),
    (
        "DRONE",
        "Drone",
        "DRONE_BUILD_NUMBER - DRONE_BUILD_EVENT DRONE_BUILD_LINK DRONE_PULL_REQUEST DRONE_COMMIT_SHA",
    ),
    ("TEAMCITY_VERSION", "TeamCity", "BUILD_NUMBER"),
    ("SEMAPHORE", "Semaphore", "SEMAPHORE_JOB_ID"),
];
/// For a system that the user names in `PULUMI_CI_SYSTEM`.
const GENERIC: &str = "PULUMI_CI_BUILD_ID PULUMI_CI_BUILD_NUMBER PULUMI_CI_BUILD_TYPE PULUMI_CI_BUILD_URL PULUMI_PR_NUMBER PULUMI_CI_PULL_REQUEST_SHA PULUMI_CI_BRANCH_NAME";

/// Most systems set `CI`, whether or not purlin knows them.
pub fn is_ci(variables: &Variables) -> bool {
    let says_so = |text: &str| text != "0" && !text.eq_ignore_ascii_case("false");
    variables.text("CI").is_some_and(says_so) || !facts(variables).is_empty()
}

pub fn facts(variables: &Variables) -> Facts {
    if variables.text("PULUMI_DISABLE_CI_DETECTION").is_some() {
        return Facts::new();
    }
    let known = SYSTEMS.into_iter().find(|(sign, ..)| variables.text(sign).is_some());
    let named = variables.text("PULUMI_CI_SYSTEM").map(|name| (name, GENERIC));
    let Some((system, names)) = named.or(known.map(|(_, name, all)| (name, all))) else {
        return Facts::new();
    };
    let values =
        KEYS.into_iter().zip(names.split(' ')).filter_map(|(key, name)| Some((key, variables.text(name)?)));
    let values = values.filter(|(_, value)| *value != "false").chain([("ci.system", system)]);
    let mut facts: Facts = values.map(|(key, value)| (key.to_owned(), value.to_owned())).collect();
    if system == SYSTEMS[0].1 {
        facts.extend(of_github(variables));
    }
    if let Some(mut url) = facts.remove("ci.build.url").and_then(|text| Url::parse(&text).ok()) {
        _ = (url.set_username(""), url.set_password(None));
        facts.insert("ci.build.url".into(), url.into());
    }
    facts
}

fn of_github(variables: &Variables) -> Facts {
    let server = variables.text("GITHUB_SERVER_URL").unwrap_or("https://github.com");
    let run = variables.text("GITHUB_REPOSITORY").zip(variables.text("GITHUB_RUN_ID"));
    let event = github_event(variables);
    let head = |key: &str| event["pull_request"]["head"][key].as_str().map(str::to_owned);
    let facts = [
        ("ci.build.url", run.map(|(repository, id)| format!("{server}/{repository}/actions/runs/{id}"))),
        ("ci.pr.number", github_pull_request(variables).map(|number| number.to_string())),
        ("ci.pr.headSHA", head("sha")),
        ("git.headName", head("ref")),
    ];
    facts.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect()
}

pub fn github_pull_request(variables: &Variables) -> Option<u64> {
    let event = github_event(variables);
    let of_comment =
        || event["issue"]["number"].as_u64().filter(|_| event["issue"].get("pull_request").is_some());
    let by_ref = || variables.text("GITHUB_REF")?.strip_prefix("refs/pull/")?.split('/').next()?.parse().ok();
    event["pull_request"]["number"].as_u64().or(event["number"].as_u64()).or_else(of_comment).or_else(by_ref)
}

fn github_event(variables: &Variables) -> Json {
    let text = variables.text("GITHUB_EVENT_PATH").and_then(|path| std::fs::read(path).ok());
    text.and_then(|text| serde_json::from_slice(&text).ok()).unwrap_or_default()
}
