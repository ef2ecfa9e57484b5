use std::path::PathBuf;

use clap::Args;
use purlin_core::{Result, suggest};
use purlin_workspace::templates::destination;
use purlin_workspace::templates::template::File;
use purlin_workspace::{Workspace, policy};

use crate::errors::usage;

/// In a template, where the pack's name goes.
const PLACEHOLDER: &str = "my-policies";

macro_rules! template {
    ($name:literal: $($file:literal),*) => {
        ($name, &[$(($file, include_str!(concat!("../../../starters/policies/", $name, "/", $file)))),*])
    };
}

const TEMPLATES: [(&str, &[(&str, &str)]); 4] = [
    template!("cel": "PulumiPolicy.yaml", "tests/examples.yaml"),
    template!("aws": "PulumiPolicy.yaml", "tests/examples.yaml"),
    template!("python": "PulumiPolicy.yaml", "tests/examples.yaml", ".gitignore", "__main__.py", "requirements.txt"),
    template!("typescript": "PulumiPolicy.yaml", "tests/examples.yaml", ".gitignore", "index.ts", "package.json", "tsconfig.json"),
];

#[derive(Args)]
pub struct New {
    /// One of cel, python and typescript, or aws for the starter pack
    #[arg(default_value = "cel")]
    template: String,
    /// Where to put the pack [default: this folder]
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,
    /// The pack's name [default: the folder's]
    #[arg(short, long)]
    name: Option<String>,
    /// Overwrite files that are there
    #[arg(short, long)]
    force: bool,
    /// Only write the files: install nothing
    #[arg(short, long)]
    generate_only: bool,
    #[arg(short, long, hide = true)]
    offline: bool,
}

impl New {
    pub fn run(self, workspace: &Workspace) -> Result<()> {
        // Pulumi's are called `aws-python` and the like.
        let is_meant = |name: &str| {
            name == self.template || self.template.strip_prefix("aws-") == Some(name) && name != "cel"
        };
        let (_, template) = TEMPLATES.into_iter().find(|(name, _)| is_meant(name)).ok_or_else(|| {
            usage(format!("there is no template `{}` for policy packs", self.template))
                .maybe_hint(suggest::near_or_all(&self.template, TEMPLATES.map(|(name, _)| name)))
        })?;
        let folder = workspace.folder.join(self.dir.unwrap_or_default());
        let folder_name = folder.file_name().unwrap_or_default().to_string_lossy();
        let is_invalid = |c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c);
        let name = self.name.unwrap_or_else(|| folder_name.replace(is_invalid, "-"));
        purlin_core::stack::check_name("policy pack", &name)?;
        let file = |(path, text): &(&str, &str)| File {
            path: path.into(),
            bytes: text.replace(PLACEHOLDER, &name).into_bytes(),
            is_program: false,
        };
        let files = Vec::from_iter(template.iter().map(file));
        destination::check(&folder, &files, self.force)?;
        destination::write(&folder, &files)?;
        if !self.generate_only {
            policy::install(workspace, &folder)?;
        }
        workspace.ui.note(format!("Created the policy pack {name}. `purlin policy test` runs its examples, and --policy-pack holds a stack to it."));
        Ok(())
    }
}
