//! Which plugin a provider runs on, kept among its inputs just as Pulumi keeps it.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use purlin_core::program::{Options, Parameters, PluginChoice};
use purlin_core::provider::{CHECKSUMS, INTERNAL, PluginSpec};
use purlin_core::{Properties, Record, Result, Value, err};

const DOWNLOAD_URL: &str = "pluginDownloadURL";
const ENV_VAR_MAPPINGS: &str = "envVarMappings";
const PARAMETERS: &str = "parameterization";
const VERSION: &str = "version";

/// The name is part of the URN, so it must be the one that Pulumi gives.
pub(crate) fn default_name(choice: &PluginChoice) -> String {
    let mut name = String::from("default");
    if let Some(version) =
        choice.parameters.as_ref().map(|parameters| &parameters.version).or(choice.version.as_ref())
    {
        let version = version.trim_start_matches('v');
        let (release, build) = version.split_once('+').unwrap_or((version, ""));
        let (numbers, pre_release) = release.split_once('-').unwrap_or((release, ""));
        let parts = [numbers, pre_release, build].into_iter().flat_map(|part| part.split('.'));
        for part in parts.filter(|part| !part.is_empty()) {
            name.extend(["_", part]);
        }
    }
    if let Some(url) = &choice.download_url {
        let tidy = |part: &str| part.replace(|c: char| !c.is_ascii_alphanumeric() && !"_.-".contains(c), "_");
        let parts: Vec<_> = url.split('/').filter(|part| !part.is_empty()).map(tidy).collect();
        name.extend(["_", &parts.join("/")]);
    }
    name
}

pub(crate) fn store(inputs: &mut Properties, options: &Options) {
    let PluginChoice { version, download_url, checksums, parameters, .. } = &options.plugin;
    let mut internal = Properties::new();
    let mut keep =
        |key: &str, value: Option<Value>| internal.extend(value.map(|value| (key.to_owned(), value)));
    let object = |entries: Properties| (!entries.is_empty()).then(|| entries.into());
    let mut version = version.as_deref().map(|version| Value::from(version.trim_start_matches('v')));
    if let Some(parameters) = parameters {
        // The version on the outside is then the package's, and the plugin's goes inside.
        keep(VERSION, version.replace(parameters.version.as_str().into()));
        keep("name", Some(parameters.plugin.as_str().into()));
        keep(PARAMETERS, Some(BASE64_STANDARD.encode(&parameters.value).into()));
    }
    keep(DOWNLOAD_URL, download_url.as_deref().map(Value::from));
    let sums = checksums.iter().map(|(platform, sum)| (platform.clone(), Value::from(hex::encode(sum))));
    keep(CHECKSUMS, object(sums.collect()));
    let mappings = options.env_var_mappings.iter().map(|(from, to)| (from.clone(), Value::from(to.as_str())));
    keep(ENV_VAR_MAPPINGS, object(mappings.collect()));
    inputs.extend(version.map(|version| (VERSION.to_owned(), version)));
    inputs.extend(object(internal).map(|internal| (INTERNAL.to_owned(), internal)));
}

pub(crate) fn load(provider: &Record) -> Result<PluginSpec> {
    let (empty, package) = (Properties::new(), provider.type_token.package());
    let internal = provider.inputs.get(INTERNAL).and_then(Value::as_object).unwrap_or(&empty);
    let text = |value: Option<&Value>| value?.as_str().filter(|text| !text.is_empty()).map(str::to_owned);
    let entries = |key| {
        let entries = internal.get(key).and_then(Value::as_object).into_iter().flatten();
        entries.filter_map(|(key, value)| Some((key.clone(), text(Some(value))?)))
    };
    let damaged = |key| {
        err!("its stored `{key}` is malformed")
            .hint("repair it with `purlin stack export` and `stack import`")
    };
    let checksums = entries(CHECKSUMS)
        .map(|(platform, sum)| Ok((platform, hex::decode(sum).map_err(|_| damaged(CHECKSUMS))?)));
    let mut choice = PluginChoice {
        version: text(provider.inputs.get(VERSION)),
        download_url: text(internal.get(DOWNLOAD_URL).or(provider.inputs.get(DOWNLOAD_URL))),
        checksums: checksums.collect::<Result<_>>()?,
        ..PluginChoice::default()
    };
    if let Some(encoded) = internal.get(PARAMETERS) {
        let value = encoded.as_str().and_then(|text| BASE64_STANDARD.decode(text).ok());
        choice.parameters = Some(Parameters {
            plugin: text(internal.get("name")).unwrap_or_else(|| package.to_owned()),
            version: std::mem::replace(&mut choice.version, text(internal.get(VERSION))).unwrap_or_default(),
            value: value.ok_or_else(|| damaged(PARAMETERS))?,
        });
    }
    let env_var_mappings = entries(ENV_VAR_MAPPINGS).collect();
    Ok(PluginSpec { env_var_mappings, ..PluginSpec::new(package, choice) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn default_providers_get_pulumis_names() {
        let name = |version: Option<&str>, url: Option<&str>| {
            default_name(&PluginChoice {
                version: version.map(Into::into),
                download_url: url.map(Into::into),
                ..PluginChoice::default()
            })
        };
        assert_eq!(name(None, None), "default");
        assert_eq!(name(Some("v1.2.3-alpha.1+dev-x"), None), "default_1_2_3_alpha_1_dev-x");
        assert_eq!(
            name(Some("1.0.0"), Some("github://api.github.com/acme")),
            "default_1_0_0_github_/api.github.com/acme"
        );
    }
}
