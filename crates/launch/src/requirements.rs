//! The metadata in which an SDK names the plugin that it needs: `pulumi-plugin.json`, or `pulumi` in `package.json`.

use purlin_core::program::PluginChoice;
use purlin_core::provider::PluginSpec;
use serde_json::Value as Json;

/// `name` and `version` are those of the SDK, for metadata that leaves them out.
pub fn plugin_of(metadata: &Json, name: &str, version: &str) -> Option<PluginSpec> {
    let text = |key: &str| metadata[key].as_str().filter(|text| !text.is_empty());
    let version = Some(text("version").unwrap_or(version).trim_start_matches('v'))
        .filter(|version| !version.is_empty());
    let choice = PluginChoice {
        version: version.map(Into::into),
        download_url: text("server").map(Into::into),
        ..PluginChoice::default()
    };
    (metadata["resource"] == true).then(|| PluginSpec::new(text("name").unwrap_or(name), choice))
}

pub fn read_json(path: &std::path::Path) -> Json {
    purlin_config::text::read(path).ok().and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default()
}
