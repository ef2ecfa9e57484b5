use clap::Subcommand;
use purlin_core::{Result, err, suggest};
use purlin_state::Stack;
use purlin_workspace::Workspace;

use crate::errors::usage;

#[derive(Subcommand)]
pub enum Tag {
    /// List the tags
    #[command(alias = "list")]
    Ls {
        /// Print JSON
        #[arg(short, long)]
        json: bool,
    },
    /// Print a tag's value
    Get {
        /// The tag's name
        name: String,
        /// Print JSON
        #[arg(short, long)]
        json: bool,
    },
    /// Set a tag
    Set {
        /// The tag's name
        name: String,
        /// The tag's value
        value: String,
    },
    /// Remove a tag
    #[command(aliases = ["remove", "delete"])]
    Rm {
        /// The tag's name
        name: String,
    },
}

impl Tag {
    pub fn run(self, workspace: &Workspace, stack: &Stack) -> Result<()> {
        let writer =
            matches!(self, Tag::Set { .. } | Tag::Rm { .. }).then(|| workspace.lock(stack)).transpose()?;
        let (mut tags, ui) = (stack.tags()?, workspace.ui.as_ref());
        match self {
            Tag::Ls { json: true } => return ui.print_json(&tags),
            Tag::Ls { json: false } => {
                let rows = tags.into_iter().map(|(name, value)| vec![name, value]);
                return ui.print_table(&["NAME", "VALUE"], rows);
            }
            Tag::Get { name, json } => {
                let missing = || {
                    err!("the stack has no tag `{name}`")
                        .maybe_hint(suggest::near_or_all(&name, tags.keys().map(String::as_str)))
                };
                let value = tags.get(&name).ok_or_else(missing)?;
                return if json { ui.print_json(value) } else { ui.print(value) };
            }
            Tag::Set { name, value } => {
                let is_valid = (1..=40).contains(&name.len())
                    && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:".contains(c));
                if !is_valid || value.len() > 256 {
                    let rule = "a tag's name has up to 40 letters, digits, hyphens, underscores, periods and colons, and its value up to 256 bytes";
                    return Err(usage(rule));
                }
                tags.insert(name, value)
            }
            Tag::Rm { name } => tags.remove(&name),
        };
        writer.map_or(Ok(()), |writer| writer.set_tags(tags))
    }
}
