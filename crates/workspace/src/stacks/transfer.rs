//! Moves resources from one stack to another.

use std::sync::Arc;

use purlin_core::json::{Cipher, Secrets};
use purlin_core::{Context, Error, ErrorClass, Result, Snapshot, StackRef, Urn, count_of, err};
use purlin_planner::transfer::{self, BrokenEdge, Passage, Selection, Transfer, TransferMode};
use purlin_report::text::{Palette, Tone, one_line};
use purlin_state::{Stack, State, Writer};

use crate::workspace::Workspace;

pub struct Move {
    pub urns: Vec<String>,
    /// Either may be left to the selected stack.
    pub source: Option<String>,
    pub dest: Option<String>,
    pub include_parents: bool,
}

/// One of the two stacks, locked.
struct LockedStack {
    writer: Writer,
    state: State,
    /// Present once the state's secrets are in clear.
    cipher: Option<Arc<dyn Cipher>>,
}

impl Move {
    pub fn run(self, workspace: &Workspace, named: Option<&str>, yes: bool) -> Result<()> {
        let urns: Vec<_> = self.urns.iter().map(|text| Urn::parse(text)).collect::<Result<_>>()?;
        let [mut source, mut destination] = self.lock_both(workspace, named)?;
        let (from, to) = (source.name().clone(), destination.name().clone());
        let selection = Selection::new(&source.state.snapshot, &urns, self.include_parents)?;
        if selection.has_secrets(&source.state.snapshot) {
            source.unseal(workspace)?;
            destination.unseal(workspace)?;
        }
        let transfer = transfer::plan(&source.state.snapshot, &selection, &destination.state.snapshot, &to)?;
        workspace.ui.print(&describe(&transfer, &from, &to, workspace.ui.palette()))?;
        workspace.confirm(yes, "Do you want to perform this move?")?;

        let backups = [source.writer.back_up()?, destination.writer.back_up()?];
        source.save(transfer.guarded_source)?;
        let saved = destination.save(transfer.destination).and_then(|()| source.save(transfer.source));
        let hint = format!(
            "run the same command again; until then {from} keeps the resources, and will not delete them"
        );
        saved
            .context("the move is unfinished")
            .map_err(|error| error.each(|diagnostic| diagnostic.hint = Some(hint.clone())))?;

        let has_moved =
            |passage: &&Passage| matches!(passage.manner, TransferMode::Moved | TransferMode::AlreadyThere);
        let moved = count_of(transfer.passages.iter().filter(has_moved).count(), "resource");
        let (ui, backups) = (workspace.ui.as_ref(), backups.join("\n"));
        ui.note(format!("Moved {moved} from {from} to {to}. The earlier states are in\n{backups}"));
        ui.note(format!(
            "Now move their code. Until then, an update of {to} would delete them, and one of {from} create them anew."
        ));
        Ok(())
    }

    /// In the order of their names, so that two opposite moves cannot each wait for the other.
    fn lock_both(&self, workspace: &Workspace, named: Option<&str>) -> Result<[LockedStack; 2]> {
        let given = [&self.source, &self.dest].map(|name| name.as_deref().filter(|name| !name.is_empty()));
        if given == [None, None] {
            return Err(Error::new("at least one of --source and --dest must be given")
                .hint("the other defaults to the selected stack")
                .class(ErrorClass::Usage));
        }
        let (source, destination) =
            (workspace.stack(given[0].or(named))?, workspace.stack(given[1].or(named))?);
        if source.name == destination.name {
            return Err(err!("{} is both the source and the destination", source.name)
                .hint("name two stacks with --source and --dest")
                .class(ErrorClass::Usage));
        }
        if source.name < destination.name {
            Ok([LockedStack::lock(workspace, &source)?, LockedStack::lock(workspace, &destination)?])
        } else {
            let destination = LockedStack::lock(workspace, &destination)?;
            Ok([LockedStack::lock(workspace, &source)?, destination])
        }
    }
}

impl LockedStack {
    fn lock(workspace: &Workspace, stack: &Stack) -> Result<Self> {
        let writer = workspace.lock(stack)?;
        let state = super::valid_state(workspace, &writer)?;
        state.check_deployable().context(&stack.name)?;
        Ok(Self { writer, state, cipher: None })
    }

    fn name(&self) -> &StackRef {
        &self.writer.stack.name
    }

    /// A stack that Pulumi has created and never deployed has its key only in its config file.
    fn unseal(&mut self, workspace: &Workspace) -> Result<()> {
        let name = self.name().clone();
        let file = workspace.local_stack_file(&name)?;
        let mut open = || {
            workspace.keyring.unseal(&name, &mut self.state)?;
            workspace.keyring.ensure_key(&workspace.backend()?, &mut self.state, file.as_ref())?;
            workspace.keyring.open_state(&name, &self.state)
        };
        self.cipher = Some(open().with_context(|| format!("moving secrets takes the key of {name}"))?);
        Ok(())
    }

    fn save(&mut self, snapshot: Snapshot) -> Result<()> {
        let mut state = self.state.clone();
        state.snapshot = snapshot;
        self.writer.save(state, self.cipher.as_deref().map_or(Secrets::AlreadySealed, Secrets::Encrypted))
    }
}

fn describe(transfer: &Transfer, from: &StackRef, to: &StackRef, palette: Palette) -> String {
    let passage = |Passage { record, to, manner }: &Passage| {
        let note = match manner {
            TransferMode::Moved if record.condemned => " (replaced, and not yet deleted)",
            TransferMode::Moved => "",
            TransferMode::AlreadyThere => " (there already, from an earlier attempt)",
            TransferMode::ProviderCopied => " (copied)",
            TransferMode::ProviderMatched => " (the destination has it)",
            TransferMode::Pending => " (an operation of unknown outcome)",
        };
        let is_reparented = to.qualified_type() != record.urn.qualified_type();
        format!("{}{note}{}", record.urn, if is_reparented { format!(", as {to}") } else { String::new() })
    };
    let tie = |BrokenEdge { from, to, ways }: &BrokenEdge| {
        format!("{from} to {to} ({})", Vec::from_iter(ways.iter().map(String::as_str)).join(", "))
    };
    let (providers, resources): (Vec<_>, Vec<_>) = (transfer.passages.iter()).partition(|passage| {
        matches!(passage.manner, TransferMode::ProviderCopied | TransferMode::ProviderMatched)
    });
    let ties = |edges: &[BrokenEdge]| Vec::from_iter(edges.iter().map(tie));
    let sections: [(String, Vec<_>); 4] = [
        (format!("Moving from {from} to {to}:"), resources.into_iter().map(passage).collect()),
        ("Their providers:".into(), providers.into_iter().map(passage).collect()),
        ("What stays loses these dependencies:".into(), ties(&transfer.broken_in_source)),
        ("What moves loses these dependencies:".into(), ties(&transfer.broken_in_destination)),
    ];
    let section = |(heading, lines): &(String, Vec<String>)| {
        let body: String = lines.iter().map(|line| format!("  - {}\n", one_line(line))).collect();
        format!("{}\n{body}", palette.paint(Tone::Heading, heading))
    };
    sections.iter().filter(|(_, lines)| !lines.is_empty()).map(section).collect::<Vec<_>>().join("\n")
}
