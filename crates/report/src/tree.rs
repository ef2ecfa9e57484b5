//! Resources drawn under their parents.

use std::collections::{HashMap, HashSet};

use purlin_core::Urn;
use purlin_core::step::Op;

use crate::tally::{Ended, Tally};
use crate::text::{self, Tone};
use crate::{Display, diff, labels};

/// One node's place in a drawn tree.
pub struct Branch {
    /// Its position among the nodes that were given.
    pub index: usize,
    /// What goes in front of its name.
    pub stem: String,
    /// What goes in front of the lines below it.
    pub trunk: String,
}

/// Takes each node's URN and parent. A node whose parent is not among them goes at the top.
pub fn arrange(nodes: &[(&Urn, Option<&Urn>)]) -> Vec<Branch> {
    let positions: HashMap<_, _> =
        nodes.iter().enumerate().rev().map(|(index, (urn, _))| (*urn, index)).collect();
    let mut children = vec![Vec::new(); nodes.len()];
    let mut tops = Vec::new();
    for (index, (_, parent)) in nodes.iter().enumerate() {
        match parent.and_then(|parent| positions.get(parent)) {
            Some(parent) => children[*parent].push(index),
            None => tops.push(index),
        }
    }
    let mut branches = Vec::new();
    let mut stack: Vec<_> =
        tops.into_iter().rev().map(|index| (index, String::new(), String::new())).collect();
    while let Some((index, stem, indent)) = stack.pop() {
        for (from_end, child) in children[index].iter().rev().enumerate() {
            let (twig, below) = if from_end == 0 { ("└─ ", "   ") } else { ("├─ ", "│  ") };
            stack.push((*child, format!("{indent}{twig}"), format!("{indent}{below}")));
        }
        let trunk = indent + if children[index].is_empty() { "   " } else { "│  " };
        branches.push(Branch { index, stem, trunk });
    }
    branches
}

/// A row for each resource that has something to show, and for its ancestors.
pub(crate) fn of_steps(tally: &Tally, display: &Display) -> Vec<String> {
    let rows = rows(tally, display);
    let nodes: Vec<_> = rows.iter().map(|row| (row.step.urn(), row.step.record.parent.as_ref())).collect();
    let branches = arrange(&nodes);
    let cells: Vec<_> = branches.iter().map(|branch| cells(rows[branch.index], branch, display)).collect();
    let mut lines = Vec::new();
    for (line, branch) in text::table(&cells).into_iter().zip(&branches) {
        lines.push(line);
        if display.preview || display.full_diffs {
            let trunk = display.palette.paint(Tone::Faint, &branch.trunk);
            let details = diff::of_step(&rows[branch.index].step, display);
            lines.extend(details.iter().map(|line| format!("     {trunk}{line}")));
        }
    }
    lines
}

/// Of a resource's several steps, the row shows the one that matters most.
fn rows<'a>(tally: &'a Tally, display: &Display) -> Vec<&'a Ended> {
    let weight = |Ended { step, succeeded, .. }: &Ended| {
        let is_minor = matches!(step.op, Op::DeleteReplaced | Op::Refresh | Op::Discard);
        (!succeeded, display.shows(step), !is_minor, step.op != Op::Update)
    };
    let mut rows: HashMap<&Urn, &Ended> = HashMap::new();
    for ended in &tally.ended {
        let row = rows.entry(ended.step.urn()).or_insert(ended);
        if weight(ended) > weight(row) {
            *row = ended;
        }
    }
    let mut wanted = HashSet::new();
    for row in rows.values().filter(|row| !row.succeeded || display.shows(&row.step)) {
        let mut ancestry =
            std::iter::successors(Some(*row), |row| rows.get(row.step.record.parent.as_ref()?).copied());
        ancestry.all(|row| wanted.insert(row.step.urn()));
    }
    // Steps end in any order, and a tree should not change from one run to the next.
    let mut rows: Vec<_> = rows.into_values().filter(|row| wanted.contains(row.step.urn())).collect();
    rows.sort_by_key(|row| (row.step.urn().name(), row.step.urn()));
    rows
}

fn cells(row: &Ended, branch: &Branch, display: &Display) -> Vec<String> {
    let (step, palette) = (&row.step, display.palette);
    let is_shown = !row.succeeded || display.shows(step);
    let (symbol, tone) = labels::symbol(if is_shown { step.op } else { Op::Same });
    let (mut status, status_tone) = labels::status(step, display.stage_after(row.succeeded));
    if let Some(took) = row.took
        && !display.preview
    {
        status += &format!(" ({})", text::duration(took));
    }
    let mut notes = labels::notes(step, display);
    notes.extend(diff::brief(step).filter(|_| !display.preview && !display.full_diffs));
    vec![
        palette.paint(tone, &format!(" {symbol}")),
        palette.paint(Tone::Faint, &branch.stem)
            + &palette.paint(if is_shown { tone } else { Tone::Plain }, &display.name_of(step)),
        palette.paint(Tone::Faint, &labels::short_type(step)),
        if is_shown { palette.paint(status_tone, &status) } else { String::new() },
        notes.join("; "),
    ]
}
