//! What to import, in the form of Pulumi's import file.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use purlin_config::text;
use purlin_core::program::PluginChoice;
use purlin_core::provider::{Host, PluginSpec};
use purlin_core::schema::Schema;
use purlin_core::urn::package_of;
use purlin_core::{Context, Error, Result, StackRef, TypeToken, Urn, err, suggest};
use purlin_engine::Import;
use purlin_state::null_as_default;
use serde::Deserialize;

/// Each level lengthens the URN, so no real tree comes near it.
const MAX_ANCESTORS: usize = 256;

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
        let (version, download_url) = (self.version.clone(), self.plugin_download_url.clone());
        PluginChoice { version, download_url, ..PluginChoice::default() }
    }
}

impl ImportFile {
    pub fn read(path: &Path) -> Result<Self> {
        serde_json::from_str(&text::read(path)?).map_err(|error| {
            err!("{} is malformed: {error}", path.display())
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
        let by_name = self.resources.iter().rev().map(|spec| (spec.name.as_str(), spec)).collect();
        let (names, mut seen) = (Names { stack, table: &self.name_table, by_name }, HashSet::new());
        let mut import = |spec: &Spec| {
            let id = spec.id.clone().filter(|id| !id.is_empty());
            if spec.name.is_empty() || id.is_some() == spec.component {
                return Err(err!("it needs a `type`, a `name`, and either an `id` or `\"component\": true`"));
            }
            let urn = names.urn_of(spec, 0)?;
            if !seen.insert(urn.clone()) {
                return Err(Error::new("it is listed twice"));
            }
            let look_up =
                |name: &Option<String>| name.as_ref().map(|name| names.urn_named(name, 0)).transpose();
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
        let explained = |spec: &Spec| import(spec).with_context(|| format!("cannot import `{}`", spec.name));
        self.resources.iter().map(explained).collect()
    }
}

/// What the `parent` and `provider` of a resource can name.
struct Names<'a> {
    stack: &'a StackRef,
    table: &'a BTreeMap<String, String>,
    by_name: HashMap<&'a str, &'a Spec>,
}

impl Names<'_> {
    fn urn_of(&self, spec: &Spec, depth: usize) -> Result<Urn> {
        if depth > MAX_ANCESTORS {
            return Err(err!("its parents form a cycle, or are more than {MAX_ANCESTORS}")
                .hint("check each `parent`"));
        }
        let parent = spec.parent.as_ref().map(|name| self.urn_named(name, depth + 1)).transpose()?;
        let name = spec.logical_name.as_ref().unwrap_or(&spec.name);
        Ok(Urn::new(self.stack, parent.as_ref(), &spec.r#type, name))
    }

    fn urn_named(&self, name: &str, depth: usize) -> Result<Urn> {
        match (self.table.get(name), self.by_name.get(name)) {
            (Some(urn), _) => Urn::parse(urn),
            (None, Some(spec)) => self.urn_of(spec, depth),
            (None, None) => {
                let known = self.table.keys().map(String::as_str).chain(self.by_name.keys().copied());
                Err(err!("`{name}` is neither in `nameTable` nor among the resources")
                    .maybe_hint(suggest::did_you_mean(name, known)))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cycle_of_parents_in_a_large_file_is_refused() {
        let spec = |number: usize| Spec {
            r#type: "a:b:C".into(),
            name: number.to_string(),
            component: true,
            parent: Some("0".into()),
            ..Spec::default()
        };
        let file = ImportFile { resources: (0..50_000).map(spec).collect(), ..ImportFile::default() };
        let error = file.imports(&StackRef::new("demo", "dev").unwrap(), true).err().unwrap();
        assert!(error.to_string().starts_with("cannot import `0`: its parents form a cycle"), "{error}");
    }
}
