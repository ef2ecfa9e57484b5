//! The messages, with Pulumi's field numbers and only the fields that are used. Declared here, they need no build script.

use std::collections::BTreeMap;

use prost::Message;
use prost_types::{Struct, Value};

pub enum Severity {
    Debug,
    Info,
    Warning,
    Error,
}

#[derive(Clone, Message)]
pub struct Register {
    #[prost(string, tag = "1")]
    pub type_token: String,
    #[prost(string, tag = "2")]
    pub name: String,
    #[prost(string, tag = "3")]
    pub parent: String,
    #[prost(bool, tag = "4")]
    pub custom: bool,
    #[prost(message, optional, tag = "5")]
    pub object: Option<Struct>,
    #[prost(bool, optional, tag = "6")]
    pub protect: Option<bool>,
    #[prost(string, repeated, tag = "7")]
    pub dependencies: Vec<String>,
    #[prost(string, tag = "8")]
    pub provider: String,
    #[prost(btree_map = "string, message", tag = "9")]
    pub property_dependencies: BTreeMap<String, Urns>,
    #[prost(bool, tag = "10")]
    pub delete_before_replace: bool,
    #[prost(string, tag = "11")]
    pub version: String,
    #[prost(string, repeated, tag = "12")]
    pub ignore_changes: Vec<String>,
    #[prost(bool, tag = "13")]
    pub accept_secrets: bool,
    #[prost(string, repeated, tag = "14")]
    pub additional_secret_outputs: Vec<String>,
    #[prost(string, tag = "16")]
    pub import_id: String,
    #[prost(message, optional, tag = "17")]
    pub custom_timeouts: Option<Timeouts>,
    #[prost(bool, tag = "18")]
    pub delete_before_replace_defined: bool,
    #[prost(bool, tag = "19")]
    pub supports_partial_values: bool,
    #[prost(bool, tag = "20")]
    pub remote: bool,
    #[prost(bool, tag = "21")]
    pub accept_resources: bool,
    #[prost(btree_map = "string, string", tag = "22")]
    pub providers: BTreeMap<String, String>,
    #[prost(string, repeated, tag = "23")]
    pub replace_on_changes: Vec<String>,
    #[prost(string, tag = "24")]
    pub plugin_download_url: String,
    #[prost(bool, optional, tag = "25")]
    pub retain_on_delete: Option<bool>,
    #[prost(message, repeated, tag = "26")]
    pub aliases: Vec<Alias>,
    #[prost(string, tag = "27")]
    pub deleted_with: String,
    #[prost(message, repeated, tag = "31")]
    pub transforms: Vec<Callback>,
    #[prost(bool, tag = "32")]
    pub supports_result_reporting: bool,
    #[prost(string, tag = "33")]
    pub package_ref: String,
    #[prost(message, optional, tag = "34")]
    pub hooks: Option<HookNames>,
    #[prost(string, repeated, tag = "37")]
    pub hide_diffs: Vec<String>,
    #[prost(string, repeated, tag = "38")]
    pub replace_with: Vec<String>,
    #[prost(message, optional, tag = "39")]
    pub replacement_trigger: Option<Value>,
    #[prost(btree_map = "string, string", tag = "41")]
    pub env_var_mappings: BTreeMap<String, String>,
}

#[derive(Clone, Message)]
pub struct Registered {
    #[prost(string, tag = "1")]
    pub urn: String,
    #[prost(string, tag = "2")]
    pub id: String,
    #[prost(message, optional, tag = "3")]
    pub object: Option<Struct>,
    #[prost(btree_map = "string, message", tag = "6")]
    pub property_dependencies: BTreeMap<String, Urns>,
    #[prost(int32, tag = "7")]
    pub result: i32,
    #[prost(bool, tag = "8")]
    pub unknown: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct Urns {
    #[prost(string, repeated, tag = "1")]
    pub urns: Vec<String>,
}

#[derive(Clone, Message)]
pub struct Timeouts {
    #[prost(string, tag = "1")]
    pub create: String,
    #[prost(string, tag = "2")]
    pub update: String,
    #[prost(string, tag = "3")]
    pub delete: String,
    #[prost(string, tag = "4")]
    pub read: String,
}

#[derive(Clone, Message)]
pub struct Alias {
    #[prost(string, optional, tag = "1")]
    pub urn: Option<String>,
    #[prost(message, optional, tag = "2")]
    pub spec: Option<AliasSpec>,
}

#[derive(Clone, Message)]
pub struct AliasSpec {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "2")]
    pub type_token: String,
    #[prost(string, tag = "3")]
    pub stack: String,
    #[prost(string, tag = "4")]
    pub project: String,
    #[prost(string, optional, tag = "5")]
    pub parent_urn: Option<String>,
    #[prost(bool, optional, tag = "6")]
    pub no_parent: Option<bool>,
}

#[derive(Clone, Message)]
pub struct Read {
    #[prost(string, tag = "1")]
    pub id: String,
    #[prost(string, tag = "2")]
    pub type_token: String,
    #[prost(string, tag = "3")]
    pub name: String,
    #[prost(string, tag = "4")]
    pub parent: String,
    #[prost(message, optional, tag = "5")]
    pub object: Option<Struct>,
    #[prost(string, repeated, tag = "6")]
    pub dependencies: Vec<String>,
    #[prost(string, tag = "7")]
    pub provider: String,
    #[prost(string, tag = "8")]
    pub version: String,
    #[prost(bool, tag = "9")]
    pub accept_secrets: bool,
    #[prost(string, repeated, tag = "10")]
    pub additional_secret_outputs: Vec<String>,
    #[prost(bool, tag = "12")]
    pub accept_resources: bool,
    #[prost(string, tag = "13")]
    pub plugin_download_url: String,
    #[prost(string, tag = "16")]
    pub package_ref: String,
}

#[derive(Clone, Message)]
pub struct Found {
    #[prost(string, tag = "1")]
    pub urn: String,
    #[prost(message, optional, tag = "2")]
    pub properties: Option<Struct>,
    #[prost(int32, tag = "3")]
    pub result: i32,
    #[prost(bool, tag = "4")]
    pub unknown: bool,
    #[prost(string, tag = "5")]
    pub id: String,
}

#[derive(Clone, Message)]
pub struct Outputs {
    #[prost(string, tag = "1")]
    pub urn: String,
    #[prost(message, optional, tag = "2")]
    pub outputs: Option<Struct>,
}

#[derive(Clone, Message)]
pub struct Invoke {
    #[prost(string, tag = "1")]
    pub token: String,
    #[prost(message, optional, tag = "2")]
    pub arguments: Option<Struct>,
    #[prost(string, tag = "3")]
    pub provider: String,
    #[prost(string, tag = "4")]
    pub version: String,
    #[prost(bool, tag = "5")]
    pub accept_resources: bool,
    #[prost(string, tag = "6")]
    pub plugin_download_url: String,
    #[prost(string, tag = "9")]
    pub package_ref: String,
    #[prost(string, tag = "15")]
    pub parent: String,
}

#[derive(Clone, Message)]
pub struct Invoked {
    #[prost(message, optional, tag = "1")]
    pub result: Option<Struct>,
    #[prost(message, repeated, tag = "2")]
    pub failures: Vec<Failure>,
    #[prost(bool, tag = "3")]
    pub unknown: bool,
}

#[derive(Clone, Message)]
pub struct Failure {
    #[prost(string, tag = "1")]
    pub property: String,
    #[prost(string, tag = "2")]
    pub reason: String,
}

#[derive(Clone, Message)]
pub struct RegisterPackage {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "2")]
    pub version: String,
    #[prost(string, tag = "3")]
    pub download_url: String,
    #[prost(message, optional, tag = "5")]
    pub parameterization: Option<Parameterization>,
}

#[derive(Clone, Message)]
pub struct Parameterization {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "2")]
    pub version: String,
    #[prost(bytes = "vec", tag = "3")]
    pub value: Vec<u8>,
}

#[derive(Clone, Message)]
pub struct PackageReference {
    #[prost(string, tag = "1")]
    pub reference: String,
}

#[derive(Clone, Message)]
pub struct Log {
    #[prost(int32, tag = "1")]
    pub severity: i32,
    #[prost(string, tag = "2")]
    pub message: String,
    #[prost(string, tag = "3")]
    pub urn: String,
}

#[derive(Clone, Message)]
pub struct Callback {
    #[prost(string, tag = "1")]
    pub target: String,
    #[prost(string, tag = "2")]
    pub token: String,
}

#[derive(Clone, Message)]
pub struct CallbackCall {
    #[prost(string, tag = "1")]
    pub token: String,
    #[prost(bytes = "vec", tag = "2")]
    pub request: Vec<u8>,
}

#[derive(Clone, Message)]
pub struct CallbackAnswer {
    #[prost(bytes = "vec", tag = "1")]
    pub response: Vec<u8>,
}

#[derive(Clone, Message)]
pub struct RegisterHook {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, optional, tag = "2")]
    pub callback: Option<Callback>,
}

#[derive(Clone, Message)]
pub struct HookNames {
    #[prost(string, repeated, tag = "1")]
    pub before_create: Vec<String>,
    #[prost(string, repeated, tag = "2")]
    pub after_create: Vec<String>,
    #[prost(string, repeated, tag = "3")]
    pub before_update: Vec<String>,
    #[prost(string, repeated, tag = "4")]
    pub after_update: Vec<String>,
    #[prost(string, repeated, tag = "5")]
    pub before_delete: Vec<String>,
    #[prost(string, repeated, tag = "6")]
    pub after_delete: Vec<String>,
    #[prost(string, repeated, tag = "7")]
    pub on_error: Vec<String>,
}

#[derive(Clone, Message)]
pub struct HookCall {
    #[prost(string, tag = "1")]
    pub urn: String,
    #[prost(string, tag = "2")]
    pub id: String,
    #[prost(string, tag = "3")]
    pub name: String,
    #[prost(message, optional, tag = "5")]
    pub new_inputs: Option<Struct>,
    #[prost(message, optional, tag = "6")]
    pub old_inputs: Option<Struct>,
    #[prost(message, optional, tag = "7")]
    pub new_outputs: Option<Struct>,
    #[prost(message, optional, tag = "8")]
    pub old_outputs: Option<Struct>,
}

#[derive(Clone, Message)]
pub struct ErrorHookCall {
    #[prost(string, tag = "1")]
    pub urn: String,
    #[prost(string, tag = "2")]
    pub id: String,
    #[prost(string, tag = "3")]
    pub name: String,
    #[prost(message, optional, tag = "5")]
    pub new_inputs: Option<Struct>,
    #[prost(message, optional, tag = "6")]
    pub old_inputs: Option<Struct>,
    #[prost(message, optional, tag = "7")]
    pub old_outputs: Option<Struct>,
    #[prost(string, repeated, tag = "9")]
    pub errors: Vec<String>,
}

#[derive(Clone, Message)]
pub struct HookAnswer {
    #[prost(string, tag = "1")]
    pub error: String,
    #[prost(bool, tag = "2")]
    pub retry: bool,
}

#[derive(Clone, Message)]
pub struct TransformCall {
    #[prost(string, tag = "1")]
    pub type_token: String,
    #[prost(string, tag = "2")]
    pub name: String,
    #[prost(message, optional, tag = "5")]
    pub properties: Option<Struct>,
    #[prost(bytes = "vec", tag = "6")]
    pub options: Vec<u8>,
}

#[derive(Clone, Message)]
pub struct TransformAnswer {
    #[prost(message, optional, tag = "1")]
    pub properties: Option<Struct>,
    #[prost(bytes = "vec", tag = "2")]
    pub options: Vec<u8>,
}

#[derive(Clone, Message)]
pub struct TransformOptions {
    #[prost(string, repeated, tag = "1")]
    pub depends_on: Vec<String>,
    #[prost(bool, optional, tag = "2")]
    pub protect: Option<bool>,
    #[prost(string, repeated, tag = "3")]
    pub ignore_changes: Vec<String>,
    #[prost(string, repeated, tag = "4")]
    pub replace_on_changes: Vec<String>,
    #[prost(string, tag = "5")]
    pub version: String,
    #[prost(message, repeated, tag = "6")]
    pub aliases: Vec<Alias>,
    #[prost(string, tag = "7")]
    pub provider: String,
    #[prost(message, optional, tag = "8")]
    pub custom_timeouts: Option<Timeouts>,
    #[prost(string, tag = "9")]
    pub plugin_download_url: String,
    #[prost(bool, optional, tag = "10")]
    pub retain_on_delete: Option<bool>,
    #[prost(string, tag = "11")]
    pub deleted_with: String,
    #[prost(bool, optional, tag = "12")]
    pub delete_before_replace: Option<bool>,
    #[prost(string, repeated, tag = "13")]
    pub additional_secret_outputs: Vec<String>,
    #[prost(btree_map = "string, string", tag = "14")]
    pub providers: BTreeMap<String, String>,
    #[prost(message, optional, tag = "16")]
    pub hooks: Option<HookNames>,
    #[prost(string, tag = "17")]
    pub import_id: String,
    #[prost(string, repeated, tag = "18")]
    pub hide_diffs: Vec<String>,
    #[prost(string, repeated, tag = "19")]
    pub replace_with: Vec<String>,
    #[prost(message, optional, tag = "20")]
    pub replacement_trigger: Option<Value>,
}

impl Read {
    pub fn of(id: String, own: Register) -> Self {
        Self {
            id,
            type_token: own.type_token,
            name: own.name,
            parent: own.parent,
            object: own.object,
            dependencies: own.dependencies,
            provider: own.provider,
            version: own.version,
            accept_secrets: own.accept_secrets,
            additional_secret_outputs: own.additional_secret_outputs,
            accept_resources: own.accept_resources,
            plugin_download_url: own.plugin_download_url,
            package_ref: own.package_ref,
        }
    }
}

impl From<Found> for Registered {
    fn from(Found { urn, properties, result, unknown, id }: Found) -> Self {
        Self { urn, id, object: properties, result, unknown, ..Self::default() }
    }
}

impl From<Register> for TransformOptions {
    fn from(own: Register) -> Self {
        Self {
            depends_on: own.dependencies,
            delete_before_replace: own.delete_before_replace_defined.then_some(own.delete_before_replace),
            protect: own.protect,
            ignore_changes: own.ignore_changes,
            replace_on_changes: own.replace_on_changes,
            version: own.version,
            aliases: own.aliases,
            provider: own.provider,
            custom_timeouts: own.custom_timeouts,
            plugin_download_url: own.plugin_download_url,
            retain_on_delete: own.retain_on_delete,
            deleted_with: own.deleted_with,
            additional_secret_outputs: own.additional_secret_outputs,
            providers: own.providers,
            hooks: own.hooks,
            import_id: own.import_id,
            hide_diffs: own.hide_diffs,
            replace_with: own.replace_with,
            replacement_trigger: own.replacement_trigger,
        }
    }
}
