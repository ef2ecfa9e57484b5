//! Pulumi's Kubernetes plugin, whose tokens are `kubernetes:GROUP/VERSION:KIND` for any group.

use purlin_core::identity::{Facts, Location, Nature, ObjectKey};
use purlin_core::{PropertyPath, Record};

use super::name::{self, BETWEEN_PARTS, Found};

pub const PACKAGE: &str = "kubernetes";
const NAMESPACE: &str = "kubernetes:core:Namespace";
const HELM_RELEASE: &str = "kubernetes:helm.sh:Release";

/// The built-in kinds that lie in no namespace. For other groups, only a created object shows it.
const CLUSTER_KINDS: [&str; 24] = [
    "APIService",
    "CSIDriver",
    "CSINode",
    "CertificateSigningRequest",
    "ClusterRole",
    "ClusterRoleBinding",
    "CustomResourceDefinition",
    "DeviceClass",
    "FlowSchema",
    "IngressClass",
    "MutatingWebhookConfiguration",
    "Namespace",
    "Node",
    "PersistentVolume",
    "PodSecurityPolicy",
    "PriorityClass",
    "PriorityLevelConfiguration",
    "RuntimeClass",
    "StorageClass",
    "ValidatingAdmissionPolicy",
    "ValidatingAdmissionPolicyBinding",
    "ValidatingWebhookConfiguration",
    "VolumeAttachment",
    "VolumeAttributesClass",
];

/// Each of these settings says which cluster is meant, in Pulumi's plugin or in Terraform's provider.
const CHOOSING: [&str; 5] = ["cluster", "configContext", "configContextCluster", "context", "host"];

pub fn locate(provider: &Record) -> Location {
    // `kubeconfig` is either a file's path or its text, and only a file changes unseen.
    let has_text = name::text(provider, "kubeconfig").is_some_and(|text| text.contains("clusters"));
    let is_chosen = CHOOSING.iter().any(|key| name::get(&provider.inputs, key).is_some());
    Location { is_ambient: !has_text && !is_chosen, ..Location::default() }
}

/// For both kinds of plugin.
pub fn uid(record: &Record) -> Option<String> {
    if record.type_token.package() != PACKAGE {
        return None;
    }
    match name::find(&record.outputs, &PropertyPath::parse_leniently("metadata.uid")) {
        Found::Value(uid) => uid.as_str().map(String::from),
        _ => None,
    }
}

pub fn identify(record: &Record) -> Option<Facts> {
    let (api_version, kind) = record.type_token.as_str().split_once(':')?.1.split_once(':')?;
    let (group, version) = api_version.split_once('/')?;
    if !version.strip_prefix('v')?.starts_with(|first: char| first.is_ascii_digit()) || group == "index" {
        return None;
    }
    // A custom kind may itself end in one of these words.
    let is_real_kind = name::text(record, "kind") == Some(kind);
    if kind.ends_with("Patch") && !is_real_kind {
        return Some(Facts { nature: Nature::Part, ..Facts::unknown(record) });
    }
    if kind.ends_with("List") && name::get(&record.inputs, "items").is_some() {
        return None;
    }
    let family = format!("{PACKAGE}:{}:{kind}", current_group(group, kind));
    let prefix = if family == HELM_RELEASE { "" } else { "metadata." };
    let [name, namespace] = ["name", "namespace"].map(|key| find(record, &format!("{prefix}{key}")));
    let is_built_in = !group.contains('.') || group.ends_with(".k8s.io");
    let namespace = match namespace {
        _ if is_built_in && CLUSTER_KINDS.contains(&kind) => Some(""),
        Found::Value(namespace) => namespace.as_str(),
        // Until the create, it may yet get the default namespace of the provider's context.
        Found::Absent if record.id.is_some() => Some(""),
        _ => None,
    };
    let name = if let Found::Value(name) = name { name.as_str() } else { None };
    let full_name = namespace.zip(name).map(|(namespace, name)| match namespace {
        "" => name.to_owned(),
        _ => format!("{namespace}{BETWEEN_PARTS}{name}"),
    });
    let container = namespace.filter(|namespace| !namespace.is_empty());
    let container = container.map(|name| ObjectKey { family: NAMESPACE.into(), name: name.into() });
    Some(Facts {
        nature: Nature::Named(full_name),
        containers: Vec::from_iter(container),
        deletes_contents: family == NAMESPACE,
        serial: uid(record),
        family,
        ..Facts::default()
    })
}

fn find<'a>(record: &'a Record, path: &str) -> Found<'a> {
    let path = PropertyPath::parse_leniently(path);
    match (name::find(&record.outputs, &path), name::find(&record.inputs, &path)) {
        (found @ Found::Value(_), _) | (found, Found::Absent) | (_, found) => found,
    }
}

/// The kinds of the old group `extensions` are the same objects as those of the groups that they moved to.
fn current_group<'a>(group: &'a str, kind: &str) -> &'a str {
    match (group, kind) {
        ("extensions", "Ingress" | "NetworkPolicy") => "networking.k8s.io",
        ("extensions", "PodSecurityPolicy") => "policy",
        ("extensions", _) => "apps",
        _ => group,
    }
}
