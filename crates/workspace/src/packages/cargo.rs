//! A Rust project's `Cargo.toml`, and its copy of the SDK.

use std::path::{Path, PathBuf};

use purlin_codegen::{Files, Model, rust};
use purlin_config::text;
use purlin_core::{Result, err};
use similar::{Algorithm, DiffTag, capture_diff_slices};
use toml_edit::{Array, DocumentMut, InlineTable, Item, Value};

use super::folder;
use super::source::relative_to;
use super::target::{SDKS, name_at};

pub const FILE: &str = "Cargo.toml";
const SDK: &str = "purlin-sdk";
const DEPENDENCIES: &str = "dependencies";

/// The SDK is in no registry, so the binary carries it, however that was installed. `build.rs` lists its files.
const SDK_FILES: &[(&str, &str)] = &include!(concat!(env!("OUT_DIR"), "/sdk_files.rs"));

pub struct Manifest {
    home: PathBuf,
    /// As it was read.
    text: String,
    document: DocumentMut,
}

impl Manifest {
    pub fn read(home: &Path) -> Result<Self> {
        let path = home.join(FILE);
        let text = text::read(&path)?;
        let document: DocumentMut = text.parse().map_err(|error| err!("{}: {error}", path.display()))?;
        if document.get(DEPENDENCIES).is_some_and(|item| !item.is_table_like()) {
            return Err(err!("{}: `{DEPENDENCIES}` is not a table", path.display()));
        }
        Ok(Self { home: fs_err::canonicalize(home)?, text, document })
    }

    fn dependencies(&self) -> impl Iterator<Item = (&str, &Item)> {
        self.document.get(DEPENDENCIES).and_then(Item::as_table_like).into_iter().flat_map(|all| all.iter())
    }

    /// The key under which the program depends on a crate, and how.
    fn dependency(&self, name: &str) -> Option<(&str, &Item)> {
        self.dependencies()
            .find(|(key, dependency)| dependency.get("package").and_then(Item::as_str).unwrap_or(key) == name)
    }

    /// The bindings must depend on the same copy of the SDK as the program.
    pub fn generate(&self, name: &str, model: &Model) -> Result<()> {
        let place = self.home.join(SDKS).join(name);
        let mut sdk = match self.dependency(SDK).and_then(|(_, item)| item.clone().into_value().ok()) {
            Some(Value::InlineTable(table)) => table,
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
        set(&mut all[&key], "path", format!("{SDKS}/{name}").into());
        let wanted = Array::from_iter(modules.iter().filter(|module| features.contains_key(module)));
        if !wanted.is_empty() {
            set(&mut all[&key], "features", wanted.into());
        }
        let has_features = all[&key].get("features").is_some();

        let edited = with_line_ends_of(&self.text, &self.document.to_string());
        text::write(&self.home.join(FILE), &edited)?;
        self.restore_sdk_and_find_missing()?;
        let usage = format!("Use it as `{}`.", key.replace('-', "_"));
        let Some(first) = features.keys().next().filter(|_| !has_features) else { return Ok(usage) };
        Ok(format!("{usage} Each module is a feature, to be named in {FILE}: `features = [\"{first}\"]`."))
    }

    /// The file's text without the package's bindings.
    pub fn without(mut self, name: &str) -> String {
        let key = self.dependency(&rust::crate_name(name)).map(|(key, _)| key.to_owned());
        if let Some((all, key)) =
            self.document.get_mut(DEPENDENCIES).and_then(Item::as_table_like_mut).zip(key)
        {
            all.remove(&key);
        }
        with_line_ends_of(&self.text, &self.document.to_string())
    }

    pub fn restore_sdk_and_find_missing(&self) -> Result<Vec<(String, Vec<String>)>> {
        let mut missing = Vec::new();
        for (_, item) in self.dependencies() {
            let path = item.get("path").and_then(Item::as_str).filter(|path| !self.home.join(path).exists());
            match path.and_then(name_at) {
                Some(SDK) => {
                    let files = SDK_FILES.iter().map(|(name, text)| (name.to_string(), text.to_string()));
                    folder::replace(&self.home.join(SDKS).join(SDK), &Files::from_iter(files))?;
                }
                Some(name) => {
                    let features = item.get("features").and_then(Item::as_array).into_iter().flatten();
                    let modules = features.filter_map(Value::as_str).map(str::to_owned).collect();
                    missing.push((name.to_owned(), modules));
                }
                None => {}
            }
        }
        Ok(missing)
    }
}

/// A value that is there keeps the spaces and the comment around it.
fn set(table: &mut Item, key: &str, mut value: Value) {
    if let Some(old) = table.get_mut(key).and_then(Item::as_value_mut) {
        *value.decor_mut() = old.decor().clone();
        *old = value;
    } else {
        table[key] = Item::Value(value);
        if let Some(inline) = table.as_inline_table_mut() {
            inline.fmt();
        }
    }
}

/// toml_edit ends every line with a bare newline. Those that it has not changed get their own end back.
fn with_line_ends_of(original: &str, edited: &str) -> String {
    let (old, new) = (Vec::from_iter(original.lines()), Vec::from_iter(edited.lines()));
    let whole = Vec::from_iter(original.split_inclusive('\n'));
    let ending = if original.contains("\r\n") { "\r\n" } else { "\n" };
    let mut text = String::new();
    for change in capture_diff_slices(Algorithm::Myers, &old, &new) {
        let (tag, in_old, in_new) = change.as_tag_tuple();
        if tag == DiffTag::Equal {
            text.extend(whole[in_old].iter().copied());
            continue;
        }
        if !text.is_empty() && !text.ends_with('\n') {
            text.push_str(ending);
        }
        text.extend(new[in_new].iter().flat_map(|line| [*line, ending]));
    }
    text
}
