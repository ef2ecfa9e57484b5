use std::path::PathBuf;

use clap::{Args, Subcommand};
use purlin_core::{Diagnostic, Result, listed};
use purlin_plans::artifacts::{self, Addition, Release};
use purlin_workspace::Workspace;
use serde_json::json;

use crate::errors::usage;

fn usual_manifest() -> PathBuf {
    let [usual, other] = ["manifest.yaml", "manifest.yml"].map(PathBuf::from);
    if other.exists() && !usual.exists() { other } else { usual }
}

#[derive(Subcommand)]
pub enum ArtifactCommand {
    /// Put a file and its digest in a manifest
    Add(Add),
    /// Check every artifact against its digest
    Verify(Verify),
}

#[derive(Args)]
pub struct Add {
    /// What the build has made
    file: PathBuf,
    /// What programs call it [default: the file's name, up to its first dot]
    #[arg(long)]
    name: Option<String>,
    /// The file of manifests to write. It is JSON if its name says so [default: manifest.yaml]
    #[arg(long, value_name = "FILE")]
    manifest: Option<PathBuf>,
    /// What releases call it [default: made from the name and the digest]
    #[arg(long)]
    id: Option<String>,
    /// A label for its manifest. Repeatable
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    label: Vec<(String, String)>,
    /// An annotation, which the program gets. Repeatable
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    annotation: Vec<(String, String)>,
    /// Also list it in this release
    #[arg(long, value_name = "NAME")]
    release: Option<String>,
    /// The release's version
    #[arg(long, requires = "release")]
    version: Option<String>,
}

#[derive(Args)]
pub struct Verify {
    /// Files or folders of manifests [default: manifest.yaml]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[arg(long, hide = true)]
    manifest: Vec<PathBuf>,
    /// Print JSON
    #[arg(short, long)]
    json: bool,
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').filter(|(key, _)| !key.is_empty()).ok_or("write KEY=VALUE")?;
    Ok((key.into(), value.into()))
}

impl ArtifactCommand {
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        match self {
            Self::Add(command) => command.run(workspace),
            Self::Verify(command) => command.run(workspace),
        }
    }
}

impl Add {
    fn run(self, workspace: &Workspace) -> Result<()> {
        let Self { file, name, id, label: labels, annotation: annotations, release, version, .. } = self;
        let manifest = self.manifest.unwrap_or_else(usual_manifest);
        if !file.is_file() {
            return Err(usage(format!("{} is not a file", file.display()))
                .hint("an artifact is one file, so pack a folder first"));
        }
        let name =
            name.unwrap_or_else(|| file.file_prefix().unwrap_or_default().to_string_lossy().into_owned());
        let added =
            artifacts::add(&manifest, &Addition { file, name, id, labels, annotations, release, version })?;
        let (name, path, id, sha256) = (&added.name, manifest.display(), &added.id, &added.sha256);
        workspace.ui.note(format!("Added {name} to {path}, with the id {id} and sha256 {sha256}"));
        Ok(())
    }
}

impl Verify {
    fn run(self, workspace: &Workspace) -> Result<()> {
        let mut paths = [self.paths, self.manifest].concat();
        if paths.is_empty() {
            paths.push(usual_manifest());
        }
        let (release, ui) = (Release::load(&paths)?, workspace.ui.as_ref());
        if !release.left_out.is_empty() {
            let left_out = listed(&release.left_out);
            let message = format!("in no release, and so neither checked nor deployed: {left_out}");
            ui.say(&Diagnostic::warning(message).hint("`purlin artifact add --release NAME` lists one"));
        }
        let artifacts = release.artifacts.iter();
        if self.json {
            let entries = artifacts.map(|artifact| json!({"name": artifact.name, "id": artifact.id, "sha256": artifact.sha256, "path": artifact.path.to_string_lossy()}));
            return ui
                .print_json(&json!({"releases": release.releases, "artifacts": Vec::from_iter(entries)}));
        }
        let rows = artifacts
            .map(|artifact| vec![artifact.name.clone(), artifact.id.clone(), artifact.sha256.clone()]);
        ui.print_table(&["NAME", "ID", "SHA256"], rows)?;
        let of_release =
            Some(release.label()).filter(|label| !label.is_empty()).map(|label| format!(" of {label}"));
        ui.note(format!("Every artifact{} has its digest.", of_release.unwrap_or_default()));
        Ok(())
    }
}
