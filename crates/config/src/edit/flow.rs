//! Edits in a list or mapping in brackets, as all of JSON's are.

use super::splices::margin;
use super::{Changes, Editor, Member};
use crate::Data;
use crate::spelling::flow_text;
use crate::yaml::Node;

/// How a collection with a line for each member is indented.
#[derive(Clone, Copy)]
struct Layout<'a> {
    margin: &'a str,
    step: &'a str,
}

impl<'a> Editor<'a> {
    /// An empty collection is left to the caller, since it shows no style to keep to.
    pub(super) fn edit_flow(&mut self, node: &Node, changes: Changes<'_, '_>) -> Option<()> {
        let Changes { members, added } = changes;
        let last = members.last()?;
        let closing =
            self.end_of(node).checked_sub(1).filter(|at| matches!(self.text.as_bytes()[*at], b']' | b'}'))?;
        let layout =
            margin(self.text, last.start()).zip(margin(self.text, closing)).map(|(margin, outer)| Layout {
                margin,
                step: margin.strip_prefix(outer).filter(|step| !step.is_empty()).unwrap_or("  "),
            });
        let added = self.spell_members(&added, layout);
        let ends_in_comma = self.comma_after(last).is_some();
        let last_kept = members.iter().rposition(|member| member.wanted.is_some());
        for (place, member) in members.iter().enumerate() {
            let (comma, end) = (self.comma_after(member), self.end_of(member.value));
            let Some(wanted) = member.wanted else {
                self.remove_in_flow(member, comma, last_kept.is_some_and(|kept| kept < place));
                continue;
            };
            if !self.reconcile(member.value, wanted) {
                self.splices.replace(member.value.range.start..end, self.spell(wanted, layout));
            }
            match (comma, Some(place) != last_kept || ends_in_comma || !added.is_empty()) {
                (None, true) => self.splices.replace(end..end, ","),
                (Some(comma), false) => self.splices.replace(comma..comma + 1, ""),
                _ => {}
            }
        }
        let end = self.comma_after(last).map_or(self.end_of(last.value), |comma| comma + 1);
        let tail = if ends_in_comma { "," } else { "" };
        match layout {
            _ if added.is_empty() => {}
            Some(Layout { margin, .. }) => {
                let lines = added.join(&format!(",\n{margin}"));
                self.splices.insert_lines_after(end, format!("{margin}{lines}{tail}\n"));
            }
            None => {
                let space = if last_kept.is_some() { " " } else { "" };
                self.splices.replace(end..end, format!("{space}{}{tail}", added.join(", ")));
            }
        }
        Some(())
    }

    /// A member that has a line to itself goes with that line. Any other goes with the space beside it.
    fn remove_in_flow(&mut self, member: &Member<'_, '_>, comma: Option<usize>, follows_all_kept: bool) {
        let (start, end) = (member.start(), comma.map_or(self.end_of(member.value), |comma| comma + 1));
        let rest = self.text[end..].trim_start_matches([' ', '\t']);
        if margin(self.text, start).is_some() && rest.starts_with(['\r', '\n', '#']) {
            self.splices.remove_lines(start..end);
        } else if follows_all_kept {
            self.splices.replace(self.text[..start].trim_end_matches(' ').len()..end, "");
        } else {
            self.splices.replace(start..self.text.len() - rest.len(), "");
        }
    }

    fn comma_after(&self, member: &Member<'_, '_>) -> Option<usize> {
        let mut rest = self.text[self.end_of(member.value)..].trim_start();
        while rest.starts_with('#') {
            rest = rest.split_once('\n')?.1.trim_start();
        }
        rest.starts_with(',').then(|| self.text.len() - rest.len())
    }

    fn spell_members(&self, added: &Data, layout: Option<Layout<'a>>) -> Vec<String> {
        match added {
            Data::Map(map) => {
                let entry = |(key, item): (&String, _)| {
                    format!("{}: {}", flow_text(key, self.is_json), self.spell(item, layout))
                };
                map.iter().map(entry).collect()
            }
            Data::List(items) => items.iter().map(|item| self.spell(item, layout)).collect(),
            _ => Vec::new(),
        }
    }

    fn spell(&self, data: &Data, layout: Option<Layout<'a>>) -> String {
        match layout {
            Some(Layout { margin, step }) if self.is_json => {
                data.to_indented_json(step).replace('\n', &format!("\n{margin}"))
            }
            _ => data.to_flow(self.is_json),
        }
    }
}
