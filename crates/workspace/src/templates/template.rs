//! A template in Pulumi's format, made into a project's files and the config to ask for.

use std::path::{Path, PathBuf};

use purlin_config::declaration::full_key;
use purlin_config::{Data, text};
use purlin_core::path::Segment;
use purlin_core::{Context, Error, Result, err};

use super::render::{self, Values};

pub const PROJECT_FILES: [&str; 3] = ["Pulumi.yaml", "Pulumi.yml", "Pulumi.json"];

pub struct File {
    /// Within the project.
    pub path: PathBuf,
    pub bytes: Vec<u8>,
    pub is_program: bool,
}

#[derive(Default)]
pub struct Template {
    pub files: Vec<File>,
    pub prompts: Vec<Prompt>,
    /// The full keys that the template or the project declares secret.
    pub secret_keys: Vec<String>,
    pub quickstart: Option<String>,
    pub names_backend: bool,
}

pub struct Prompt {
    /// With its namespace.
    pub key: String,
    pub label: String,
    pub default: Option<Data>,
}

/// From the text of a project file.
pub fn description(text: String) -> Option<String> {
    let data = Data::from(render::parse("", &text).ok()?.root.as_ref());
    let texts = [field(&data, &["template", "description"]), field(&data, &["description"])];
    texts.into_iter().flatten().map(Data::to_text).find(|text| !render::has_placeholder(text))
}

impl Template {
    pub fn render(mut files: Vec<File>, values: &Values) -> Result<Self> {
        let mut template = Self::default();
        let project_file =
            PROJECT_FILES.iter().find(|name| files.iter().any(|file| file.path == Path::new(name)));
        for file in &mut files {
            if let Some(name) = project_file.filter(|name| file.path == Path::new(name)) {
                let text = text::decode(&file.bytes).context(name)?;
                file.bytes =
                    values.fill_yaml(name, &text, |data| template.make_project(data, values))?.into();
            } else if let Ok(text) = str::from_utf8(&file.bytes)
                && !text.contains('\0')
            {
                file.bytes = values.fill_file(&file.path, text).into();
            }
            if let Some(path) = file.path.to_str() {
                file.path = values.fill_path(path).into();
            }
        }
        Ok(Self { files, ..template })
    }

    /// Takes the `template` section out of the project file, and puts the user's choices in.
    fn make_project(&mut self, data: &mut Data, values: &Values) -> Result<()> {
        let runtime = field(data, &["runtime"]).cloned().ok_or_else(|| {
            Error::new("its Pulumi.yaml has no `runtime`").hint("add a line such as `runtime: yaml`")
        })?;
        self.read_config(data, &values.project)?;
        self.quickstart = field(data, &["template", "quickstart"]).map(Data::to_text);
        self.names_backend = field(data, &["backend"]).is_some();
        data.remove(&path(&["template"]));
        data.set(&path(&["name"]), Data::Text(values.project.clone()))?;
        match values.description.as_str() {
            "" => data.remove(&path(&["description"])),
            text => data.set(&path(&["description"]), Data::Text(text.to_owned()))?,
        }
        if !values.runtime_options.is_empty() && !runtime.is_structured() {
            data.set(&path(&["runtime"]), Data::Map([("name".to_owned(), runtime)].into()))?;
        }
        let mut options = values.runtime_options.iter();
        options.try_for_each(|(key, value)| data.set(&path(&["runtime", "options", key]), value.clone()))
    }

    fn read_config(&mut self, data: &Data, project: &str) -> Result<()> {
        let hint =
            "give each setting a `description`, a `default` and `secret: true` or `false`, as it needs";
        let malformed = |what: &str| err!("`{what}` in its Pulumi.yaml is malformed").hint(hint);
        if let Some(Data::Map(declared)) = field(data, &["config"]) {
            let is_secret = |declaration: &Data| field(declaration, &["secret"]) == Some(&Data::Bool(true));
            for (name, _) in declared.iter().filter(|(_, declaration)| is_secret(declaration)) {
                self.secret_keys.push(full_key(project, name)?);
            }
        }
        let settings = match field(data, &["template", "config"]) {
            None => return Ok(()),
            Some(Data::Map(settings)) => settings,
            Some(_) => return Err(malformed("template.config")),
        };
        for (name, setting) in settings {
            let key = full_key(project, name)?;
            match (setting, field(setting, &["secret"])) {
                (_, Some(Data::Bool(true))) => self.secret_keys.push(key.clone()),
                (Data::Map(_) | Data::Null, None | Some(Data::Bool(false))) => {}
                _ => return Err(malformed(&format!("template.config.{name}"))),
            }
            let label = field(setting, &["description"])
                .map_or_else(|| name.clone(), |text| format!("{} ({name})", text.to_text().trim()));
            self.prompts.push(Prompt { key, label, default: field(setting, &["default"]).cloned() });
        }
        Ok(())
    }
}

fn path(keys: &[&str]) -> Vec<Segment> {
    keys.iter().map(|key| Segment::Key((*key).into())).collect()
}

fn field<'a>(data: &'a Data, keys: &[&str]) -> Option<&'a Data> {
    data.get(&path(keys)).filter(|data| **data != Data::Null)
}
