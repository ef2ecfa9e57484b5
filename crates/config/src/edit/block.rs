//! Edits in a list or mapping that is laid out by indentation.

use super::splices::{before_on_line, margin};
use super::{Changes, Editor, Member};
use crate::Data;
use crate::yaml::{Node, Style};

impl Editor<'_> {
    pub(super) fn edit_block(&mut self, node: &Node, changes: Changes<'_, '_>) -> Option<()> {
        let Changes { members, added } = changes;
        let first = match members.first() {
            Some(member) => self.marker_of(member)?,
            None => node.range.start + self.text.get(node.range.clone())?.find("<<")?,
        };
        let indent = before_on_line(self.text, first).chars().count();
        for (place, member) in members.iter().enumerate() {
            match member.wanted {
                Some(wanted) if self.reconcile(member.value, wanted) => {}
                Some(wanted) => self.replace_member(member, wanted, indent)?,
                None => self.remove_member(member, members.get(place + 1))?,
            }
        }
        if added.spans_lines() {
            self.splices.insert_lines_after(self.end_of(node), added.to_yaml(indent));
        }
        Some(())
    }

    fn replace_member(&mut self, member: &Member<'_, '_>, wanted: &Data, indent: usize) -> Option<()> {
        let (node, start) = (member.value, self.after_marker(member)?);
        let (end, line) = (self.end_of(node).max(start), wanted.to_yaml(0));
        let is_emptied_block = node.style == Style::Block && !wanted.spans_lines() && member.entry.is_some();
        if is_emptied_block && let Some(Changes { members, .. }) = Changes::between(node, wanted) {
            // The brackets go after any anchor, and the comments stay.
            let rest = self.text[start..].lines().next()?;
            let at = start + rest.split('#').next()?.trim_end().len();
            self.splices.replace(at..at, format!(" {}", line.trim_end()));
            return members.iter().try_for_each(|inner| self.remove_member(inner, None));
        }
        let is_inline = node.style != Style::Block && (start..end).contains(&node.range.start);
        match (member.entry, wanted.spans_lines()) {
            (_, false) if is_inline && !node.is_null() => {
                self.splices.replace(node.range.start..end, line.trim_end());
            }
            (Some(_), true) => {
                self.splices.replace(start..end, "");
                self.splices.insert_lines_after(end, wanted.to_yaml(indent + 2));
            }
            _ => self.splices.replace(start..end, format!(" {}", wanted.to_yaml(indent + 2).trim())),
        }
        Some(())
    }

    fn remove_member(&mut self, member: &Member<'_, '_>, next: Option<&Member<'_, '_>>) -> Option<()> {
        let start = self.marker_of(member)?;
        if margin(self.text, start).is_some() {
            self.splices.remove_lines(start..self.end_of(member.value).max(self.after_marker(member)?));
        } else {
            // The member shares its line with the dash of an outer list, so the next member moves up.
            self.splices.replace(start..self.marker_of(next.filter(|next| next.wanted.is_some())?)?, "");
        }
        Some(())
    }

    /// Where its key or its dash is.
    fn marker_of(&self, member: &Member<'_, '_>) -> Option<usize> {
        if member.entry.is_some() {
            return Some(member.start());
        }
        let before = self.text.get(..member.start())?;
        let is_dash = |at: &usize| self.text[at + 1..].chars().next().is_none_or(char::is_whitespace);
        let is_code = |at: &usize| before_on_line(self.text, *at).chars().all(|c| " -".contains(c));
        before.rmatch_indices('-').map(|(at, _)| at).filter(is_dash).find(is_code)
    }

    /// Just after its colon or its dash.
    fn after_marker(&self, member: &Member<'_, '_>) -> Option<usize> {
        match member.entry {
            Some(entry) => Some(entry.key_range.end + self.text[entry.key_range.end..].find(':')? + 1),
            None => Some(self.marker_of(member)? + 1),
        }
    }
}
