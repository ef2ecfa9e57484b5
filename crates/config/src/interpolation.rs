//! Splits a scalar at each `${...}`, as both programs and environments write them. `$$` is a dollar sign.

use std::ops::Range;

use purlin_core::Result;
use purlin_core::path::closing_brace;

use crate::yaml::Document;

pub const ESCAPING: &str = "write `$$` for a plain dollar sign";

pub enum Piece<'t> {
    Text(String),
    /// What is between the braces, and where it is in the file.
    Reference(&'t str, Range<usize>),
}

/// `text` is that of the scalar at `range`. Gives at least one piece.
pub fn split<'t>(document: &Document, text: &'t str, range: &Range<usize>) -> Result<Vec<Piece<'t>>> {
    let (mut pieces, mut literal, mut rest) = (Vec::new(), String::new(), text);
    let mut unsearched = range.clone();
    while let Some((before, after)) = rest.split_once('$') {
        literal.push_str(before);
        let Some(inside) = after.strip_prefix('{') else {
            literal.push('$');
            rest = after.strip_prefix('$').unwrap_or(after);
            continue;
        };
        let end = closing_brace(inside)
            .ok_or_else(|| document.error(range, "a `${` is not closed").hint(ESCAPING))?;
        let place = find(document, &format!("${{{}}}", &inside[..end]), &mut unsearched);
        pieces.extend((!literal.is_empty()).then(|| Piece::Text(std::mem::take(&mut literal))));
        pieces.push(Piece::Reference(&inside[..end], place.unwrap_or(range.clone())));
        rest = &inside[end + 1..];
    }
    literal.push_str(rest);
    pieces.extend((!literal.is_empty() || pieces.is_empty()).then_some(Piece::Text(literal)));
    Ok(pieces)
}

/// Folding shifts a scalar's text against its source. Escapes can hide a part, and then the search is given up.
fn find(document: &Document, part: &str, within: &mut Range<usize>) -> Option<Range<usize>> {
    let searched = std::mem::take(within);
    let start = searched.start + document.file.text.get(searched.clone())?.find(part)?;
    *within = start + part.len()..searched.end;
    Some(start..within.start)
}
