//! What to import, in the form of Pulumi's import file.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use purlin_config::text;
use purlin_core::program::PluginChoice;
use purlin_core::provider::{Host, PluginSpec};
use purlin_core::schema::Schema;
use purlin_core::urn::package_of;
use purlin_core::{Error, Result, StackRef, TypeToken, Urn};
use purlin_engine::Import;
use purlin_state::null_as_default;
use serde::Deserialize;

/// By package.
pub type Schemas = HashMap<String, Arc<Schema>>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct ImportFile {
    /// URNs of resources that the stack has, by the names that `parent` and `provider` use.
    #[serde(deserialize_with = "null_as_default")]
    pub name_table: BTreeMap<String, String>,
    pub resources: Vec<Spec>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Spec {
    pub r#type: String,
    /// Its name in this file and in generated code, and in the URN unless there is a `logical_name`.
    pub name: String,
    pub logical_name: Option<String>,
    pub id: Option<String>,
    pub component: bool,
    /// Whether a plugin constructs the component. Its record is the same either way.
    #[serde(rename = "remote")]
    pub _remote: bool,
    pub parent: Option<String>,
    pub provider: Option<String>,
    pub version: Option<String>,
    pub plugin_download_url: Option<String>,
    pub properties: Vec<String>,
}

impl Spec {
    pub fn package(&self) -> &str {
        package_of(&self.r#type)
    }

    fn plugin(&self) -> PluginChoice {
        PluginChoice {
            version: self.version.clone(),
            download_url: self.plugin_download_url.clone(),
            ..PluginChoice::default()
        }
    }
}

impl ImportFile {
    pub fn read(path: &Path) -> Result<Self> {
        serde_json::from_str(&text::read(path)?.0).map_err(|error| {
            Error::new(format!("{} is malformed: {error}", path.display()))
                .hint(r#"it should look like {"resources": [{"type": ..., "name": ..., "id": ...}]}"#)
        })
    }

    /// Expands short types to the full tokens that a program will use. The schemas are kept for the code.
    pub async fn resolve_types(&mut self, host: &dyn Host) -> Result<Schemas> {
        let mut schemas = Schemas::new();
        for spec in self.resources.iter_mut().filter(|spec| !spec.component) {
            let Some(schema) = host.schema(&PluginSpec::new(spec.package(), spec.plugin())).await? else {
                continue;
            };
            spec.r#type = schema.resource(&spec.r#type)?.0;
            schemas.insert(spec.package().to_owned(), schema);
        }
        Ok(schemas)
    }

    /// In the order of `resources`.
    pub fn imports(&self, stack: &StackRef, protect: bool) -> Result<Vec<Import>> {
        let mut seen = HashSet::new();
        let import = |spec: &Spec| {
            let id = spec.id.clone().filter(|id| !id.is_empty());
            if spec.name.is_empty() || id.is_some() == spec.component {
                return Err(Error::new(
                    "it needs a `type`, a `name`, and either an `id` or `\"component\": true`",
                ));
            }
            let urn = self.urn_of(spec, stack, 0)?;
            if !seen.insert(urn.clone()) {
                return Err(Error::new("it is listed twice"));
            }
            let look_up =
                |name: &Option<String>| name.as_ref().map(|name| self.named(name, stack, 0)).transpose();
            Ok(Import {
                urn,
                type_token: TypeToken::parse(&spec.r#type)?,
                id,
                parent: look_up(&spec.parent)?,
                provider: look_up(&spec.provider)?,
                plugin: spec.plugin(),
                protect,
            })
        };
        let contexts = self.resources.iter().map(|spec| format!("cannot import `{}`", spec.name));
        self.resources
            .iter()
            .map(import)
            .zip(contexts)
            .map(|(result, context)| result.map_err(|error| error.context(context)))
            .collect()
    }

    fn urn_of(&self, spec: &Spec, stack: &StackRef, depth: usize) -> Result<Urn> {
        if depth > self.resources.len() {
            return Err(Error::new("its parents form a cycle"));
        }
        let parent = spec.parent.as_ref().map(|name| self.named(name, stack, depth + 1)).transpose()?;
        Ok(Urn::new(stack, parent.as_ref(), &spec.r#type, spec.logical_name.as_ref().unwrap_or(&spec.name)))
    }

    fn named(&self, name: &str, stack: &StackRef, depth: usize) -> Result<Urn> {
        match (self.name_table.get(name), self.resources.iter().find(|spec| spec.name == name)) {
            (Some(urn), _) => Urn::parse(urn),
            (None, Some(spec)) => self.urn_of(spec, stack, depth),
            (None, None) => {
                Err(Error::new(format!("`{name}` is neither in `nameTable` nor among the resources")))
            }
        }
    }
}
