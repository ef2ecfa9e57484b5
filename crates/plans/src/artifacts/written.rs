//! A manifest as it is written. The comments are what editors show.

use std::collections::BTreeMap;

use purlin_config::form::{self, Either, OneOrMany, Text};
use purlin_config::yaml::{Document, Entry, Node};
use purlin_core::{Result, suggest};
use schemars::JsonSchema;
use serde_json::Value as Json;

use super::manifest::{API_VERSION, ARTIFACT, RELEASE};

const ANNOTATIONS: &str = "annotations";

/// Artifacts and releases. Other tools may add keys of their own.
#[derive(JsonSchema)]
#[schemars(title = "A purlin manifest")]
pub struct File(pub OneOrMany<Either<Artifact, Release>>);

/// One file that a build has made.
#[derive(JsonSchema)]
#[schemars(rename_all = "camelCase")]
pub struct Artifact {
    #[schemars(extend("const" = API_VERSION))]
    pub api_version: String,
    #[schemars(extend("const" = ARTIFACT))]
    pub kind: String,
    pub metadata: Metadata,
    pub spec: ArtifactSpec,
}

/// A set of artifacts. If there is one, only its artifacts count.
#[derive(JsonSchema)]
#[schemars(rename_all = "camelCase")]
pub struct Release {
    #[schemars(extend("const" = API_VERSION))]
    pub api_version: String,
    #[schemars(extend("const" = RELEASE))]
    pub kind: String,
    pub metadata: Metadata,
    pub spec: ReleaseSpec,
}

#[derive(JsonSchema)]
pub struct Metadata {
    /// A program reads an artifact as the setting artifacts:NAME.
    pub name: Text,
    /// A release's `version` goes into plans and the history.
    pub labels: Option<BTreeMap<String, Json>>,
}

#[derive(JsonSchema)]
pub struct ArtifactSpec {
    /// By which releases list it.
    pub id: Text,
    /// From the manifest's folder.
    pub filename: Text,
    /// The file's digest, in 64 hexadecimal digits.
    #[schemars(extend("pattern" = "^(sha256:)?[0-9a-fA-F]{64}$"))]
    pub sha256: Text,
    /// Passed on to the program.
    pub annotations: Option<BTreeMap<String, Json>>,
}

#[derive(JsonSchema)]
pub struct ReleaseSpec {
    /// The ids of its artifacts.
    pub artifacts: Vec<Either<Text, Listed>>,
}

#[derive(JsonSchema)]
pub struct Listed {
    pub id: Text,
}

pub(super) fn refuse_slips(document: &Document, node: &Node) -> Result<()> {
    let is_release = node.get("kind").and_then(Node::text) == Some(RELEASE);
    let spec_keys = if is_release { form::keys::<ReleaseSpec>() } else { form::keys::<ArtifactSpec>() };
    let parts = [
        (Some(node), "a manifest", form::keys::<Artifact>()),
        (node.get("metadata"), "`metadata`", form::keys::<Metadata>()),
        (node.get("spec"), "`spec`", spec_keys),
    ];
    for (part, what, keys) in parts {
        let Some(part) = part else { continue };
        document.refuse_slips(part, what, &Vec::from_iter(keys.iter().map(String::as_str)))?;
    }
    // A misspelt `annotations` is refused even beside the right key, since the program would lack what is under it.
    let Some(spec) = node.get("spec") else { return Ok(()) };
    let is_slip =
        |entry: &&Entry| entry.key != ANNOTATIONS && !suggest::nearest(&entry.key, [ANNOTATIONS]).is_empty();
    let slip = document.entries(spec, "`spec`")?.iter().find(is_slip);
    slip.map_or(Ok(()), |slip| Err(document.unknown_key(slip, "`spec`", &[ANNOTATIONS])))
}
