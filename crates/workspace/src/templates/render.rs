//! Fills in `${PROJECT}` and `${DESCRIPTION}`, quoted as each kind of file needs.

use std::path::Path;

use purlin_config::yaml::Document;
use purlin_config::{Data, edit};
use purlin_core::Result;
use purlin_report::text::one_line;

const PLACEHOLDERS: [&str; 2] = ["${PROJECT}", "${DESCRIPTION}"];
/// Plain words, since the braces of a placeholder are not valid everywhere in YAML.
const STAND_INS: [&str; 2] = ["__PROJECT__NAME__", "__PROJECT__DESCRIPTION__"];

pub struct Values {
    pub project: String,
    pub description: String,
    pub runtime_options: Vec<(String, Data)>,
}

impl Values {
    pub fn fill_path(&self, path: &str) -> String {
        path.replace(PLACEHOLDERS[0], &self.project)
    }

    pub fn fill_file(&self, path: &Path, text: &str) -> String {
        let fill = |text: &str, description: &str| replace(text, PLACEHOLDERS, [&self.project, description]);
        let yaml_document = |text: &str| {
            if !has_placeholder(text) {
                return text.to_owned();
            }
            let filled = self.fill_yaml("a template", text, |_| Ok(()));
            // Templates for other tools, such as Helm, only look like YAML.
            filled.unwrap_or_else(|_| fill(text, &one_line(&self.description)))
        };
        match path.extension().and_then(|extension| extension.to_str()) {
            Some("yaml" | "yml") => documents(text).into_iter().map(yaml_document).collect(),
            // A crate's name has no dots.
            _ if path.ends_with("Cargo.toml") && self.project.contains('.') => self.fill_file(
                Path::new("a.toml"),
                &text.replace(PLACEHOLDERS[0], &self.project.replace('.', "-")),
            ),
            Some("json" | "toml") => {
                let quoted = Data::Text(self.description.clone()).to_json();
                fill(text, &quoted[1..quoted.len() - 1])
            }
            _ => fill(text, &self.description),
        }
    }

    /// Keeps comments and layout where it can. `change` gets the data with its placeholders filled in.
    pub fn fill_yaml(
        &self,
        name: &str,
        text: &str,
        change: impl FnOnce(&mut Data) -> Result<()>,
    ) -> Result<String> {
        let document = parse(name, text)?;
        let mut data = self.fill_data(Data::from(document.root.as_ref()));
        change(&mut data)?;
        let edited = edit::rewrite(&document, &data).unwrap_or_else(|_| data.to_yaml(0));
        // Those that are left are in comments.
        Ok(replace(&edited, STAND_INS, [&self.project, &one_line(&self.description)]))
    }

    fn fill_data(&self, data: Data) -> Data {
        let fill = |text: &str| replace(text, STAND_INS, [&self.project, &self.description]);
        match data {
            Data::Text(text) => Data::Text(fill(&text)),
            Data::List(items) => Data::List(items.into_iter().map(|item| self.fill_data(item)).collect()),
            Data::Map(map) => {
                Data::Map(map.into_iter().map(|(key, item)| (fill(&key), self.fill_data(item))).collect())
            }
            other => other,
        }
    }
}

pub fn parse(name: &str, text: &str) -> Result<Document> {
    Document::parse(name.to_owned(), replace(text, PLACEHOLDERS, STAND_INS))
}

pub fn has_placeholder(text: &str) -> bool {
    PLACEHOLDERS.iter().chain(&STAND_INS).any(|word| text.contains(word))
}

/// The description goes in last, so nothing in it is replaced.
fn replace(text: &str, from: [&str; 2], to: [&str; 2]) -> String {
    text.replace(from[0], to[0]).replace(from[1], to[1])
}

/// Each `---` line is a piece of its own, so that an edit cannot lose it.
fn documents(text: &str) -> Vec<&str> {
    let (mut pieces, mut start, mut at) = (Vec::new(), 0, 0);
    for line in text.split_inclusive('\n') {
        if line.trim_end() == "---" {
            pieces.extend([&text[start..at], line]);
            start = at + line.len();
        }
        at += line.len();
    }
    pieces.push(&text[start..]);
    pieces
}
