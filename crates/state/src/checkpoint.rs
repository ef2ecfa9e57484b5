//! Pulumi's checkpoint file, and the export that wraps the same deployment.

use std::collections::BTreeSet;
use std::sync::Arc;

use purlin_core::json::{Cipher, Secrets};
use purlin_core::version::{VERSION, refuse_newer};
use purlin_core::{Context, Error, Kind, Record, Result, Snapshot, Value, err};
use purlin_planner::{orphans, transfer};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json, json};
use sha2::{Digest, Sha256};

use crate::extensions::{self, Extensions};
use crate::record::{Decoded, Encoding, StoredOperation, is_default, null_as_default};
use crate::views;

const OLDEST_VERSION: u64 = 2;
const PLAIN_VERSION: u64 = 3;
/// Written only when a feature is in use, since older Pulumi releases cannot open it.
const FEATURE_VERSION: u64 = 4;

/// purlin's own feature. It makes Pulumi refuse the state, which would otherwise take a stand-in for the id.
const SECRET_IDS: &str = "purlinSecretIDs";

/// The features that purlin implements, and how to tell that a record uses one.
type Feature = (&'static str, fn(&Record) -> bool);
const SUPPORTED: [Feature; 8] = [
    ("views", |record| !record.views.is_empty() || record.other_fields.contains_key(views::OWNER)),
    ("extensionParameterization", |record| record.extension.is_some()),
    (SECRET_IDS, Record::has_secret_id),
    ("hooks", |record| !record.hooks.is_empty()),
    ("refreshBeforeUpdate", |record| record.refresh_before_update),
    ("taint", |record| record.tainted),
    ("replaceWith", |record| !record.replace_with.is_empty()),
    ("byteString", |record| {
        record.values().any(|value| value.any(&|value| matches!(value.kind, Kind::Bytes(_))))
    }),
];
/// Features whose data purlin keeps intact but does not act on.
const CARRIED: [&str; 1] = ["snippets-prototype"];

#[derive(Clone, Debug, Default)]
pub struct State {
    pub snapshot: Snapshot,
    pub secrets_provider: Option<SecretsProvider>,
    /// When the checkpoint was written.
    pub time: Option<String>,
    pub written_by: Option<String>,
    features: BTreeSet<String>,
    other_fields: Map<String, Json>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SecretsProvider {
    pub r#type: String,
    #[serde(default, skip_serializing_if = "Json::is_null")]
    pub state: Json,
}

impl SecretsProvider {
    pub fn passphrase(salt: &str) -> Self {
        Self { r#type: "passphrase".into(), state: json!({ "salt": salt }) }
    }

    /// Pulumi's type for every wrapped key.
    pub const WRAPPED: &str = "cloud";

    pub fn wrapped(url: &str, encrypted_key: &str) -> Self {
        Self { r#type: Self::WRAPPED.into(), state: json!({ "url": url, "encryptedkey": encrypted_key }) }
    }

    /// The URL of the secrets provider, and the data key that it has wrapped.
    pub fn wrapped_key(&self) -> Option<(&str, &str)> {
        let [url, key] = ["url", "encryptedkey"].map(|field| self.state[field].as_str());
        url.zip(key).filter(|_| self.r#type == Self::WRAPPED)
    }

    pub fn salt(&self) -> Option<&str> {
        self.state.get("salt")?.as_str().filter(|_| self.r#type == "passphrase")
    }
}

/// A stack file has `checkpoint`, and an export has `deployment`.
#[derive(Serialize, Deserialize)]
#[serde(bound(deserialize = "R: Deserialize<'de> + Default", serialize = "R: Serialize"))]
struct Envelope<R> {
    version: u64,
    #[serde(default, skip_serializing_if = "is_default", deserialize_with = "null_as_default")]
    features: BTreeSet<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    checkpoint: Option<Checkpoint<R>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    deployment: Option<Deployment<R>>,
}

/// Pulumi's `stack import` writes these keys with capitals.
#[derive(Serialize, Deserialize)]
#[serde(bound(deserialize = "R: Deserialize<'de> + Default", serialize = "R: Serialize"))]
struct Checkpoint<R> {
    #[serde(default, alias = "Stack")]
    stack: String,
    #[serde(alias = "Latest")]
    latest: Option<Deployment<R>>,
    #[serde(flatten, skip_serializing)]
    other: Map<String, Json>,
}

#[derive(Serialize, Deserialize, Default)]
#[serde(default, bound(deserialize = "R: Deserialize<'de> + Default", serialize = "R: Serialize"))]
struct Deployment<R> {
    manifest: Manifest,
    #[serde(skip_serializing_if = "Option::is_none")]
    secrets_providers: Option<SecretsProvider>,
    #[serde(skip_serializing_if = "Option::is_none")]
    resources: Option<R>,
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "null_as_default")]
    pending_operations: Vec<StoredOperation>,
    #[serde(skip_serializing_if = "Extensions::is_empty", deserialize_with = "null_as_default")]
    extensions: Extensions,
    #[serde(flatten)]
    other: Map<String, Json>,
}

#[derive(Serialize, Deserialize, Default)]
#[serde(default)]
struct Manifest {
    time: Option<String>,
    magic: String,
    version: Option<String>,
}

impl State {
    pub fn new(secrets_provider: Option<SecretsProvider>) -> Self {
        Self { secrets_provider, ..Self::default() }
    }

    /// Reads a stack file or an export. Secrets stay sealed.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let envelope = serde_json::from_slice::<Envelope<Vec<Decoded>>>(bytes)
            // Another format may not parse at all, and its version is the better thing to report.
            .or_else(|error| Self::check_format(bytes).and(Err(Error::new(malformed(&error)))))?;
        check_heading(envelope.version, &envelope.features)?;
        let deployment = match (envelope.checkpoint, envelope.deployment) {
            (Some(Checkpoint { latest: Some(deployment), .. }), _) => deployment,
            (Some(checkpoint), _) => {
                refuse_strays(&checkpoint.other, &["config", "Config"]).map(|()| Deployment::default())?
            }
            (None, Some(deployment)) => deployment,
            (None, None) => return Err(Error::new("it has neither a `checkpoint` nor a `deployment`")),
        };
        let resources = deployment.resources.unwrap_or_default();
        if resources.is_empty() {
            refuse_strays(&deployment.other, &["metadata", "snippets"])?;
        }
        let mut records =
            views::fold(resources.into_iter().map(|Decoded(record)| record).collect::<Result<_>>()?);
        let pending = deployment.pending_operations.into_iter().map(StoredOperation::decode);
        let mut pending = pending.collect::<Result<Vec<_>>>()?;
        for record in records.iter_mut().chain(pending.iter_mut().map(|operation| &mut operation.record)) {
            extensions::resolve(record, &deployment.extensions)?;
        }
        Ok(Self {
            snapshot: Snapshot { records, pending },
            secrets_provider: deployment.secrets_providers.filter(|provider| !provider.r#type.is_empty()),
            time: deployment.manifest.time,
            written_by: deployment.manifest.version,
            features: envelope.features,
            other_fields: deployment.other,
        })
    }

    /// Refuses a version or a feature that purlin does not know. What is merely damaged passes.
    pub(crate) fn check_format(bytes: &[u8]) -> Result<()> {
        #[derive(Deserialize)]
        struct Heading {
            version: u64,
            #[serde(default, deserialize_with = "null_as_default")]
            features: BTreeSet<String>,
        }
        serde_json::from_slice(bytes)
            .map_or(Ok(()), |Heading { version, features }| check_heading(version, &features))
    }

    /// Refuses a state that only Pulumi, or only a newer purlin, could deploy correctly.
    pub fn check_deployable(&self) -> Result<()> {
        self.snapshot.pending.iter().try_for_each(|operation| orphans::check_note(&operation.record))?;
        self.snapshot.records.iter().try_for_each(|record| transfer::check_note(record))?;
        if let Some(feature) = self.features.iter().find(|feature| CARRIED.contains(&feature.as_str())) {
            return Err(err!("the stack uses Pulumi's `{feature}` feature, which purlin does not support")
                .hint("purlin can show and export this stack; use Pulumi to deploy it"));
        }
        Ok(())
    }

    fn records(&self) -> impl Iterator<Item = &Arc<Record>> {
        self.snapshot.records.iter().chain(self.snapshot.pending.iter().map(|operation| &operation.record))
    }

    pub fn has_secrets(&self) -> bool {
        self.records().any(|record| record.values().any(Value::contains_secret))
    }

    /// In a state that has just been read, these are stored in clear, as in an export with `--show-secrets`.
    pub fn has_open_secrets(&self) -> bool {
        let is_open = |value: &Value| value.secret && !matches!(value.kind, Kind::Sealed(_));
        self.records().any(|record| record.values().any(|value| value.any(&is_open)))
    }

    pub fn has_sealed_secrets(&self) -> bool {
        self.records().any(|record| record.values().any(Value::contains_sealed))
    }

    pub fn unseal(&mut self, cipher: &dyn Cipher) -> Result<()> {
        let Snapshot { records, pending } = &mut self.snapshot;
        for record in records.iter_mut().chain(pending.iter_mut().map(|operation| &mut operation.record)) {
            if record.values().any(Value::contains_secret) {
                let urn = record.urn.clone();
                Arc::make_mut(record).unseal(cipher).context(urn)?;
            }
        }
        Ok(())
    }

    /// Whether purlin wrote it, and not Pulumi.
    pub fn is_purlins(&self) -> bool {
        self.written_by.as_ref().is_some_and(|version| version.ends_with("+purlin"))
    }

    /// Marks the state as written by this purlin, now.
    pub(crate) fn stamped(self) -> Self {
        let time = Some(jiff::Timestamp::now().to_string());
        Self { time, written_by: Some(format!("v{VERSION}+purlin")), ..self }
    }

    pub fn to_export(&self, secrets: Secrets<'_>) -> Result<Vec<u8>> {
        self.encode(None, secrets)
    }

    pub(crate) fn to_checkpoint(&self, stack: &str, secrets: Secrets<'_>) -> Result<Vec<u8>> {
        self.encode(Some(stack), secrets)
    }

    fn encode(&self, stack: Option<&str>, secrets: Secrets<'_>) -> Result<Vec<u8>> {
        // What is inside a sealed secret cannot be seen, so a feature that it may use has to stay listed.
        let stays = |name: &&String| {
            CARRIED.contains(&name.as_str()) || (*name == "byteString" && self.has_sealed_secrets())
        };
        let used = SUPPORTED.iter().filter(|(_, uses)| self.records().any(|record| uses(record)));
        let mut features = BTreeSet::from_iter(used.map(|(name, _)| name.to_string()));
        features.retain(|name| name != SECRET_IDS || !secrets.are_shown());
        features.extend(self.features.iter().filter(stays).cloned());

        let version = self.written_by.clone().unwrap_or_default();
        let magic = if version.is_empty() { String::new() } else { hex::encode(Sha256::digest(&version)) };
        let time = self.time.clone().unwrap_or_else(|| "0001-01-01T00:00:00Z".into());
        let records = Encoding { records: &self.snapshot.records, secrets, failure: Default::default() };
        let pending =
            self.snapshot.pending.iter().map(|operation| StoredOperation::encode(operation, secrets));
        let deployment = Deployment {
            manifest: Manifest { time: Some(time), magic, version: Some(version) },
            secrets_providers: self.secrets_provider.clone(),
            resources: (!self.snapshot.records.is_empty()).then_some(&records),
            pending_operations: pending.collect::<Result<_>>()?,
            extensions: extensions::of(self.records()),
            other: self.other_fields.clone(),
        };
        let version = if features.is_empty() { PLAIN_VERSION } else { FEATURE_VERSION };
        let mut envelope = Envelope { version, features, checkpoint: None, deployment: Some(deployment) };
        if let Some(stack) = stack {
            let latest = envelope.deployment.take();
            envelope.checkpoint = Some(Checkpoint { stack: stack.to_owned(), latest, other: Map::new() });
        }
        pretty(&envelope).map_err(|error| records.failure.take().unwrap_or(error))
    }
}

fn check_heading(version: u64, features: &BTreeSet<String>) -> Result<()> {
    refuse_newer("its format", version, FEATURE_VERSION)?;
    if version < OLDEST_VERSION {
        return Err(err!("its format has version {version}, which is older than purlin reads")
            .hint("let Pulumi update the stack once"));
    }
    let is_known =
        |name: &&String| CARRIED.contains(&name.as_str()) || SUPPORTED.iter().any(|(known, _)| known == name);
    match features.iter().find(|name| !is_known(name)) {
        Some(feature) => Err(err!("it uses the feature `{feature}`, which purlin {VERSION} does not know")
            .hint("use a newer purlin, or Pulumi, for this stack")),
        None => Ok(()),
    }
}

/// In a state that seems empty, an unknown key may be where its resources are.
fn refuse_strays(fields: &Map<String, Json>, known: &[&str]) -> Result<()> {
    match fields.keys().find(|key| !known.contains(&key.as_str())) {
        Some(key) => Err(err!("it is malformed: it has no resources, but an unknown key `{key}`")),
        None => Ok(()),
    }
}

/// The parser's message for a value of the wrong type quotes that value, which may be a secret.
fn malformed(error: &serde_json::Error) -> String {
    let text = error.to_string();
    let problem = match text.rsplit_once(", expected ") {
        Some((_, expected)) if error.is_data() => format!("expected {expected}"),
        _ => text,
    };
    format!("it is malformed: {problem}")
}

/// Indented as Pulumi indents its files.
pub(crate) fn pretty(value: &impl Serialize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let formatter = serde_json::ser::PrettyFormatter::with_indent(b"    ");
    let mut serializer = serde_json::Serializer::with_formatter(&mut bytes, formatter);
    value.serialize(&mut serializer).map_err(|error| Error::new(error.to_string()))?;
    bytes.push(b'\n');
    Ok(bytes)
}
