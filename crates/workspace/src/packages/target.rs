//! The project that gets the bindings, and the file in which it lists its dependencies.

use std::path::{Path, PathBuf};

use purlin_codegen::{Model, python, typescript};
use purlin_config::text;
use purlin_core::{ErrorClass, Result, err};
use purlin_languages::Codebase;

use super::cargo::{self, Manifest};
use super::{folder, node};

pub const SDKS: &str = "sdks";
const REQUIREMENTS: &str = "requirements.txt";

enum Language {
    Rust,
    Python,
    Node,
}

pub struct Target {
    language: Language,
    /// The folder of the file of dependencies, which also gets `sdks/`.
    home: PathBuf,
}

pub struct Link {
    pub needs_install: bool,
    pub advice: String,
}

impl Language {
    fn dependency_files(&self) -> &'static [&'static str] {
        match self {
            Self::Rust => &[cargo::FILE],
            Self::Python => &[REQUIREMENTS, "pyproject.toml"],
            Self::Node => &[node::FILE],
        }
    }
}

impl Target {
    /// `None` for YAML, which needs no bindings.
    pub fn of(program: &Codebase) -> Result<Option<Self>> {
        let language = match program.project.runtime.as_str() {
            "yaml" => return Ok(None),
            "rust" => Language::Rust,
            "python" => Language::Python,
            "nodejs" | "bun" => Language::Node,
            other => {
                return Err(err!("purlin generates no bindings for the runtime `{other}`")
                    .hint("it does for rust, python and nodejs; for this one, use `pulumi package add`")
                    .class(ErrorClass::Usage));
            }
        };
        let (root, files) = (program.project.root(), language.dependency_files());
        let is_within = |folder: &&Path| *folder == program.folder || folder.starts_with(root);
        let has_file = |folder: &&Path| files.iter().any(|name| folder.join(name).is_file());
        let home = program.folder.ancestors().take_while(is_within).find(has_file).unwrap_or(root);
        Ok(Some(Self { language, home: home.to_owned() }))
    }

    pub fn generate(&self, name: &str, model: &Model) -> Result<()> {
        let files = match self.language {
            Language::Rust => return Manifest::read(&self.home)?.generate(name, model),
            Language::Python => python::generate(model),
            Language::Node => typescript::generate(model),
        };
        folder::replace(&self.home.join(SDKS).join(name), &files)
    }

    pub fn link(&self, name: &str, model: &Model, modules: &[String]) -> Result<Link> {
        let place = format!("{SDKS}/{name}");
        match self.language {
            Language::Rust => Ok(Link {
                needs_install: false,
                advice: Manifest::read(&self.home)?.link(name, model, modules)?,
            }),
            Language::Python => self.link_python(&python::module_of(name), &place),
            Language::Node => self.link_node(&typescript::package_name(name), &place),
        }
    }

    /// Takes the bindings and their entry away. Returns whether there were any.
    pub fn unlink(&self, name: &str) -> Result<bool> {
        let (place, folder) = (format!("{SDKS}/{name}"), self.home.join(SDKS).join(name));
        let is_generated = folder::is_generated(&folder)?;
        let path = self.home.join(self.language.dependency_files()[0]);
        let text = if path.exists() { text::read(&path)? } else { Default::default() };
        let edited = match self.language {
            _ if !text.contains(&place) => text.clone(),
            Language::Rust => Manifest::read(&self.home)?.without(name),
            Language::Node => node::without_dependency(&text, &typescript::package_name(name)),
            Language::Python => {
                text.split_inclusive('\n').filter(|line| name_at(line.trim()) != Some(name)).collect()
            }
        };
        if edited != text {
            text::write(&path, &edited)?;
        }
        if is_generated {
            fs_err::remove_dir_all(folder)?;
        }
        Ok(is_generated || edited != text)
    }

    fn link_python(&self, module: &str, place: &str) -> Result<Link> {
        let (path, usage) = (self.home.join(REQUIREMENTS), format!("`import {module}`"));
        if self.home.join("pyproject.toml").exists() && !path.exists() {
            let advice =
                format!("Add it with `uv add ./{place}` or `poetry add ./{place}`, and then {usage}.");
            return Ok(Link { needs_install: false, advice });
        }
        let text = if path.exists() { text::read(&path)? } else { Default::default() };
        if !text.lines().any(|line| line.trim().trim_start_matches("./") == place) {
            let ending = if text.contains("\r\n") { "\r\n" } else { "\n" };
            let gap = if text.is_empty() || text.ends_with('\n') { "" } else { ending };
            text::write(&path, &format!("{text}{gap}./{place}{ending}"))?;
        }
        Ok(Link { needs_install: true, advice: format!("Use it with {usage}.") })
    }

    fn link_node(&self, package: &str, place: &str) -> Result<Link> {
        node::add_dependency(&self.home.join(node::FILE), package, &format!("file:{place}"))?;
        let advice = format!("Use it with `import * as NAME from \"{package}\"`.");
        Ok(Link { needs_install: true, advice })
    }

    /// Each package that is listed and not there, with the modules that the program is known to keep to.
    pub fn restore_sdk_and_find_missing(&self) -> Result<Vec<(String, Vec<String>)>> {
        if matches!(self.language, Language::Rust) && self.home.join(cargo::FILE).exists() {
            return Manifest::read(&self.home)?.restore_sdk_and_find_missing();
        }
        let files = self.language.dependency_files();
        let paths = files.iter().map(|name| self.home.join(name)).filter(|path| path.exists());
        let texts = paths.map(|path| text::read(&path)).collect::<Result<Vec<_>>>()?;
        let lines =
            texts.iter().flat_map(|text| text.lines()).filter(|line| !line.trim_start().starts_with('#'));
        let words = lines.flat_map(|line| line.split(|c: char| c.is_whitespace() || "\"':".contains(c)));
        let missing = words.filter_map(|path| name_at(path).filter(|_| !self.home.join(path).exists()));
        let mut names = Vec::from_iter(missing);
        names.dedup();
        Ok(names.into_iter().map(|name| (name.to_owned(), Vec::new())).collect())
    }
}

/// The package of a path such as `./sdks/aws`.
pub fn name_at(path: &str) -> Option<&str> {
    let name = path.trim_start_matches("./").strip_prefix(SDKS)?.strip_prefix('/')?.trim_end_matches('/');
    (name.starts_with(|c: char| c.is_ascii_alphanumeric()) && !name.contains('/')).then_some(name)
}
