//! A Rust project's `Cargo.toml`, and its copy of the SDK.

use std::path::{Path, PathBuf};

use purlin_codegen::{Files, Model, rust};
use purlin_core::{Error, Result};
use toml_edit::{Array, DocumentMut, InlineTable, Item, Value};

use super::folder;
use super::source::relative_to;
use super::target::{SDKS, name_at};

pub const FILE: &str = "Cargo.toml";
const SDK: &str = "purlin-sdk";
const DEPENDENCIES: &str = "dependencies";

/// The SDK is in no registry, so the binary carries it, however that was installed.
macro_rules! sdk {
    ($($file:literal),+ $(,)?) => {
        [$(($file, include_str!(concat!("../../../../../sdk/rust/", $file)))),+]
    };
}

#[rustfmt::skip]
const SDK_FILES: &[(&str, &str)] = &sdk![
    "Cargo.toml", "src/lib.rs", "src/asset.rs", "src/bindings.rs", "src/config.rs", "src/context.rs", "src/decode.rs",
    "src/hook.rs", "src/input.rs", "src/invoke.rs", "src/mocks.rs", "src/options.rs", "src/output.rs", "src/resource.rs",
    "src/session.rs", "src/stack_reference.rs", "src/tasks.rs", "src/transform.rs", "src/value.rs",
    "src/builtin/mod.rs", "src/builtin/exec/mod.rs", "src/builtin/fs/mod.rs", "src/builtin/random/mod.rs",
    "src/protocol/mod.rs", "src/protocol/grpc.rs", "src/protocol/messages.rs",
];

pub struct Manifest {
    home: PathBuf,
    document: DocumentMut,
}

impl Manifest {
    pub fn read(home: &Path) -> Result<Self> {
        let path = home.join(FILE);
        let document: DocumentMut = fs_err::read_to_string(&path)?
            .parse()
            .map_err(|error| Error::new(format!("{}: {error}", path.display())))?;
        if document.get(DEPENDENCIES).is_some_and(|own| !own.is_table_like()) {
            return Err(Error::new(format!("{}: `{DEPENDENCIES}` is not a table", path.display())));
        }
        Ok(Self { home: fs_err::canonicalize(home)?, document })
    }

    fn dependencies(&self) -> impl Iterator<Item = (&str, &Item)> {
        self.document.get(DEPENDENCIES).and_then(Item::as_table_like).into_iter().flat_map(|all| all.iter())
    }

    /// The key under which the program depends on a crate, and how.
    fn dependency(&self, name: &str) -> Option<(&str, &Item)> {
        self.dependencies()
            .find(|(key, own)| own.get("package").and_then(Item::as_str).unwrap_or(key) == name)
    }

    /// The bindings must have the very SDK that the program has.
    pub fn generate(&self, name: &str, model: &Model) -> Result<()> {
        let place = self.home.join(SDKS).join(name);
        let mut sdk = match self.dependency(SDK).and_then(|(_, own)| own.clone().into_value().ok()) {
            Some(Value::InlineTable(own)) => own,
            Some(version) => InlineTable::from_iter([("version", version)]),
            None => InlineTable::from_iter([("path", format!("{SDKS}/{SDK}"))]),
        };
        if let Some(path) = sdk.get("path").and_then(Value::as_str).filter(|path| !path.starts_with('/')) {
            let path = crate::remote::packing::plain(&self.home.join(path));
            sdk.insert("path", relative_to(&place, &path).into());
        }
        sdk.remove("package");
        sdk.fmt();
        folder::replace(&place, &rust::generate(model, sdk.to_string().trim()))
    }

    /// Returns what to do next.
    pub fn link(mut self, name: &str, model: &Model, modules: &[String]) -> Result<String> {
        let (own, features) = (rust::crate_name(name), rust::features(model));
        let key = self.dependency(&own).map_or(own.as_str(), |(key, _)| key).to_owned();
        let lacks_sdk = self.dependency(SDK).is_none();
        let all = self.document.entry(DEPENDENCIES).or_insert_with(toml_edit::table);
        if lacks_sdk {
            all[SDK]["path"] = toml_edit::value(format!("{SDKS}/{SDK}"));
        }
        if !all.get(&key).is_some_and(Item::is_table_like) {
            all[&key] = toml_edit::value(InlineTable::new());
        }
        all[&key]["path"] = toml_edit::value(format!("{SDKS}/{name}"));
        let wanted = Array::from_iter(modules.iter().filter(|module| features.contains_key(module)));
        if !wanted.is_empty() {
            all[&key]["features"] = toml_edit::value(wanted);
        }
        let has_features = all[&key].get("features").is_some();
        all[&key].as_inline_table_mut().into_iter().for_each(InlineTable::fmt);
        fs_err::write(self.home.join(FILE), self.document.to_string())?;
        self.restore_sdk_and_find_missing()?;
        let usage = format!("Use it as `{}`.", key.replace('-', "_"));
        Ok(match features.keys().next().filter(|_| !has_features) {
            Some(first) => format!(
                "{usage} Each module is a feature, to be named in {FILE}: `features = [\"{first}\"]`."
            ),
            None => usage,
        })
    }

    pub fn restore_sdk_and_find_missing(&self) -> Result<Vec<(String, Vec<String>)>> {
        let mut missing = Vec::new();
        for (_, own) in self.dependencies() {
            let path = own.get("path").and_then(Item::as_str).filter(|path| !self.home.join(path).exists());
            match path.and_then(name_at) {
                Some(SDK) => {
                    let files = Files::from_iter(
                        SDK_FILES.iter().map(|(name, text)| (name.to_string(), text.to_string())),
                    );
                    folder::replace(&self.home.join(SDKS).join(SDK), &files)?;
                }
                Some(name) => {
                    let features = own.get("features").and_then(Item::as_array).into_iter().flatten();
                    missing.push((
                        name.to_owned(),
                        features.filter_map(Value::as_str).map(str::to_owned).collect(),
                    ));
                }
                None => {}
            }
        }
        Ok(missing)
    }
}
