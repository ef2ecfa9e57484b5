//! What the user is told of an object that is kept, or of a delete that is refused.

use purlin_core::identity::Nature;
use purlin_core::{Diagnostic, Error, Record};
use purlin_planner::identity::Described;
use purlin_planner::renames;

use super::Holders;
use crate::identity::{Holder, Home};

impl Holders {
    pub(super) fn explain_keeping(&self, record: &Record, keeper: &Holder, reason: &str) -> Diagnostic {
        let (name, id, theirs) = (record.urn.name(), record.id_or_empty(), &keeper.object.record);
        let other = label(keeper);
        let (message, hint) = if let Home::Stack(_) = keeper.home {
            (
                format!(
                    "`{name}` is let go and not deleted, since {other} holds the same object ({id}): {reason}"
                ),
                "that stack manages it from now on".into(),
            )
        } else if theirs.external {
            (
                format!("`{name}` is forgotten and not deleted, since {other} reads the same object ({id})"),
                "the stack no longer manages that object; `retainOnDelete` says so outright".into(),
            )
        } else if theirs.urn == record.urn {
            (
                format!(
                    "the old `{name}` is not deleted, since its replacement is the same object ({id}): {reason}"
                ),
                "set `deleteBeforeReplace` to have it made afresh".into(),
            )
        } else {
            let advice = renames::alias_advice(&record.urn, &theirs.urn, self.run.alias_syntax);
            (
                format!("`{name}` is not deleted, since {other} holds the same object ({id}): {reason}"),
                format!("a rename needs no create or delete if it has an alias: {advice}"),
            )
        };
        Diagnostic::warning(message).hint(hint).about(&record.urn)
    }

    pub(super) fn unsure(&self, going: &Described, other: &Holder, reason: &str) -> Error {
        let (old, new) = (&going.record.urn, &other.object.record.urn);
        let is_unmade = other.object.record.id.is_none();
        let (stack, urn) = (old.quoted_stack(), old.quoted());
        let mut ways = Vec::new();
        if old == new && is_unmade {
            let advice = "set `deleteBeforeReplace`, so that the old one goes first";
            ways.push(format!("if it is one object, {advice}"));
        } else if is_unmade && !going.record.condemned {
            let advice = renames::alias_advice(old, new, self.run.alias_syntax);
            ways.push(format!("if it is one object, {advice}"));
            ways.extend(renames::rename_advice(old, new));
        } else if !going.record.condemned {
            let advice = format!("forget the old record: purlin state delete --stack {stack} {urn}");
            ways.push(format!("if it is one object, {advice}"));
        }
        ways.push(format!("if they are two objects, add --distinct {urn}"));
        if going.facts.nature == Nature::Unknown {
            let token = &going.record.type_token;
            ways.push(format!(
                "to settle it for good, say what names a {token} under `identity` in Purlin.yaml"
            ));
        }
        let name = old.name();
        let subject = if going.record.condemned { format!("the old `{name}`") } else { format!("`{name}`") };
        let other = if old == new { "its replacement".into() } else { label(other) };
        let message = format!("{subject} would be deleted, but {other} may be the same object: {reason}");
        Error::new(message).hint(ways.join("\n    ")).about(old)
    }
}

fn label(holder: &Holder) -> String {
    let name = holder.object.record.urn.name();
    match &holder.home {
        Home::Here(_) => format!("`{name}`"),
        Home::Stack(stack) => format!("`{name}` in the stack {}", stack.name),
    }
}

pub(super) fn cannot_tell(going: &Record, other: &Holder, error: Error) -> Error {
    let error = error.context(format!("cannot tell whether {} holds the same object", label(other)));
    let hint = format!("try again, or if they are two objects, add --distinct {}", going.urn.quoted());
    error.hint(hint).about(&going.urn)
}

pub(super) fn would_take_content(container: &Record, content: &Holder) -> Error {
    let (outer, inner, record) = (container.urn.name(), label(content), &content.object.record);
    let message =
        format!("`{outer}` would be deleted with all that is in it, but {inner} is in it and stays");
    let mut hint = format!("keep `{outer}`, or give it `retainOnDelete`, or first move or delete {inner}");
    if record.retain_on_delete {
        let (stack, urn) = (record.urn.quoted_stack(), record.urn.quoted());
        hint += &format!("\n    if it need not be retained, run: purlin state delete --stack {stack} {urn}");
    }
    Error::new(message).hint(hint).about(&container.urn)
}

pub(super) fn would_revoke(going: &Record, other: &Holder) -> Error {
    let (name, urn, other) = (going.urn.name(), going.urn.quoted(), label(other));
    let message = format!("deleting `{name}` would also take away some of what {other} grants");
    let hint =
        format!("to go ahead, add --distinct {urn}, and then grant that again with `purlin up --refresh`");
    Error::new(message).hint(hint).about(&going.urn)
}
