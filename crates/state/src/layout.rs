//! Where a stack's files are. `.pulumi/` is shared with Pulumi, and `.purlin/` is purlin's alone.

use purlin_core::StackRef;

pub const ROOT: &str = ".pulumi";
pub const META: &str = ".pulumi/meta.yaml";
pub const STACKS: &str = ".pulumi/stacks";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    ByProject,
    /// Before Pulumi 3.61, stacks had no project folders.
    Legacy,
}

impl Layout {
    /// Reads the text of [`META`].
    pub fn named_in(meta: &str) -> Option<Self> {
        match meta.lines().find_map(|line| line.strip_prefix("version:"))?.trim() {
            "1" => Some(Self::ByProject),
            "0" => Some(Self::Legacy),
            _ => None,
        }
    }
}

#[derive(Clone)]
pub struct Keys {
    /// `PROJECT/STACK`, or just `STACK`.
    stem: String,
    /// What a checkpoint calls its stack, and the folder of its locks.
    pub full_name: String,
}

impl Keys {
    pub fn new(layout: Layout, stack: &StackRef) -> Self {
        match layout {
            Layout::ByProject => Self { stem: stack.label(), full_name: stack.to_string() },
            Layout::Legacy => Self { stem: stack.name.clone(), full_name: stack.name.clone() },
        }
    }

    /// Without any suffix for compression.
    pub fn checkpoint(&self) -> String {
        format!("{STACKS}/{}.json", self.stem)
    }

    pub fn tags(&self) -> String {
        format!("{STACKS}/{}.pulumi-tags", self.stem)
    }

    pub fn history(&self) -> String {
        format!(".pulumi/history/{}", self.stem)
    }

    pub fn backups(&self) -> String {
        format!(".pulumi/backups/{}", self.stem)
    }

    pub fn locks(&self) -> String {
        format!(".pulumi/locks/{}", self.full_name)
    }

    pub fn journal(&self) -> String {
        format!(".purlin/journals/{}.journal", self.stem)
    }

    /// The folder of a remote journal's batches.
    pub fn batches(&self) -> String {
        format!(".purlin/batches/{}", self.stem)
    }

    pub fn uses(&self) -> String {
        format!(".purlin/uses/{}.json", self.stem)
    }

    pub fn index(&self) -> String {
        format!(".purlin/index/{}.json", self.stem)
    }

    pub fn summary(&self) -> String {
        format!(".purlin/summaries/{}.json", self.stem)
    }

    pub fn lease(&self) -> String {
        format!(".purlin/leases/{}.json", self.stem)
    }

    /// The file that the operating system locks for as long as a writer lives.
    pub fn guard(&self) -> String {
        format!(".purlin/locks/{}.lock", self.stem)
    }
}
