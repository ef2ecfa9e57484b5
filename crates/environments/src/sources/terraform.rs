//! `terraform-state`: the outputs in a state of Terraform or OpenTofu.

use std::collections::BTreeMap;

use purlin_core::{Error, Result, err};
use purlin_http::Call;
use purlin_store::Remote;
use serde_json::value::RawValue;

use super::{aws, optional, required};
use crate::producers::terraform_outputs;
use crate::{Environments, Value};

const HCP_TERRAFORM: &str = "app.terraform.io";
const MAX_STATE: usize = 512 << 20;

pub fn state(_: &Environments, inputs: &Value) -> Result<Value> {
    let backend = inputs.under("backend").unwrap_or_default();
    let bytes = match (backend.get("s3"), backend.get("remote")) {
        (Some(s3), _) => from_s3(s3)?,
        (_, Some(remote)) => from_remote(remote)?,
        _ => fs_err::read(required(&backend.under("local").unwrap_or_default(), "path")?)?,
    };
    Ok(Value::object([("outputs", outputs(&bytes)?)]))
}

/// The parser's own message is withheld, since a state is full of secrets.
fn outputs(state: &[u8]) -> Result<Value> {
    let fields: BTreeMap<String, &RawValue> = serde_json::from_slice(state).unwrap_or_default();
    let field = |name| fields.get(name).map(|raw| raw.get());
    match field("version") {
        _ if field("encrypted_data").is_some() => Err(Error::new("the state is encrypted by OpenTofu")
            .hint("pass `tofu output -json` to `purlin env import` instead")),
        Some("4") => Ok(terraform_outputs(&Value::from_json(field("outputs").unwrap_or("{}"))?)?.into()),
        _ => Err(Error::new("this is not a state of Terraform 0.12 or later")),
    }
}

fn from_s3(inputs: &Value) -> Result<Vec<u8>> {
    let (bucket, key) =
        (Remote::s3_bucket(required(inputs, "bucket")?, &aws::account(inputs)?)?, required(inputs, "key")?);
    let missing = || {
        err!("there is no state at {}", bucket.locate(key))
            .hint("a workspace other than `default` has its state at env:/WORKSPACE/KEY")
    };
    Ok(bucket.get(key)?.ok_or_else(missing)?.bytes)
}

fn from_remote(inputs: &Value) -> Result<Vec<u8>> {
    let (host, token) = (optional(inputs, "hostname").unwrap_or(HCP_TERRAFORM), required(inputs, "token")?);
    let server = if host.contains("://") { host.to_owned() } else { format!("https://{host}") };
    let address =
        |path: &[&str]| purlin_http::address("`hostname`", &server, ["api", "v2"].iter().chain(path));
    let get = |path: &[&str]| {
        let answer = Call::get(address(path)?).bearer(token)?.send();
        answer.map_err(|failure| failure.if_denied("check that the token may read this workspace's state"))
    };
    let workspace =
        ["organizations", required(inputs, "organization")?, "workspaces", required(inputs, "workspace")?];
    let version = get(&["workspaces", &get(&workspace)?.text("/data/id")?, "current-state-version"])?;
    let url = version.text("/data/attributes/hosted-state-download-url")?;
    let mut download = Call::get(purlin_http::address::<&str>("the state's address", &url, [])?);
    if download.url.origin() == address(&[])?.origin() {
        download = download.bearer(token)?;
    }
    (download.redirects, download.most_bytes) = (purlin_http::Redirects::Anywhere, MAX_STATE);
    Ok(download.send()?.body.to_vec())
}
