//! An error or warning as text: what, where, and what to do.

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use purlin_core::{Diagnostic, Severity, Site, Urn};

use crate::text::{Palette, Tone, many_lines, one_line};

pub fn render(diagnostic: &Diagnostic, palette: Palette) -> String {
    let mut text = match diagnostic.severity {
        Severity::Error => palette.paint(Tone::Alarm, "error: "),
        Severity::Warning => palette.paint(Tone::Changed, "warning: "),
        Severity::Debug => palette.paint(Tone::Faint, "debug: "),
        Severity::Info => String::new(),
    };
    text += &statement(diagnostic).replace('\n', "\n    ");
    if let Some(site) = &diagnostic.site {
        text += &format!("\n{}", excerpt(site, palette));
    }
    if let Some(hint) = &diagnostic.hint {
        text += &format!("\n{} {}", palette.paint(Tone::Heading, "hint:"), many_lines(hint));
    }
    text
}

/// The message, after the resource that it is about unless it names that itself.
pub fn statement(diagnostic: &Diagnostic) -> String {
    let message = many_lines(&diagnostic.message);
    let is_named = |urn: &Urn| message.contains(&format!("`{}`", urn.name()));
    match &diagnostic.urn {
        Some(urn) if !urn.is_root() && !urn.is_default_provider() && !is_named(urn) => {
            format!("{} ({}): {message}", one_line(urn.name()), one_line(urn.type_name()))
        }
        _ => message,
    }
}

/// Only the one line is quoted, since that is the one that was checked for secrets.
fn excerpt(site: &Site, palette: Palette) -> String {
    let (line, start) = (site.line(), site.range.start - site.line_start());
    if !site.quotable || start >= line.len() {
        return format!("  --> {}", one_line(&site.to_string()));
    }
    let span = start..(start + site.range.len()).min(line.len());
    let snippet = Snippet::source(line)
        .line_start(site.line_and_column().0)
        .path(&site.file.name)
        .annotation(AnnotationKind::Primary.span(span));
    let renderer = if palette.colored { Renderer::styled() } else { Renderer::plain() };
    renderer.render(&[Group::with_level(Level::ERROR).element(snippet)])
}
