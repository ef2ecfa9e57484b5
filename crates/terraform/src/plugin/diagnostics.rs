//! A provider's errors and warnings, and the paths in them, in the program's terms.

use purlin_core::path::Segment;
use purlin_core::{Diagnostic, Error, PropertyPath, Result, Severity, Urn};
use purlin_proto::terraform::attribute_path::step::Selector;
use purlin_proto::terraform::{self as wire, AttributePath};

use super::Plugin;
use crate::shape::Type;

pub const WARNING: i32 = 2;

/// One step into a Terraform value.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// An attribute, or a map's key.
    Key(String),
    Index(usize),
}

impl Plugin {
    /// Passes on the warnings, and fails with the errors. `about` is the type of the value that they concern.
    pub fn judge(
        &self,
        diagnostics: &[wire::Diagnostic],
        about: Option<&Type>,
        urn: Option<&Urn>,
    ) -> Result<()> {
        let (warnings, errors): (Vec<_>, Vec<_>) = diagnostics
            .iter()
            .map(|diagnostic| Diagnostic { urn: urn.cloned(), ..translate(diagnostic, about) })
            .partition(|diagnostic| diagnostic.severity == Severity::Warning);
        for warning in warnings {
            self.events.say(warning);
        }
        Error::gather([Error { diagnostics: errors, ..Error::default() }])
    }
}

fn translate(diagnostic: &wire::Diagnostic, about: Option<&Type>) -> Diagnostic {
    let path = about.zip(diagnostic.attribute.as_ref()).map(|(about, path)| locate(about, &steps_of(path)));
    let path = path.filter(|path| !path.0.is_empty());
    let place = path.as_ref().map(|path| format!("`{path}`")).unwrap_or_default();
    let parts = [place.as_str(), diagnostic.summary.trim(), diagnostic.detail.trim()];
    let message = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ");
    let severity = if diagnostic.severity == WARNING { Severity::Warning } else { Severity::Error };
    let message = if message.is_empty() { "the provider gave no reason".into() } else { message };
    let property = path.and_then(|path| Some(path.first_key()?.to_owned()));
    Diagnostic { property, ..Diagnostic::new(severity, message) }
}

pub fn steps_of(path: &AttributePath) -> Vec<Step> {
    let step = |selector: &Selector| match selector {
        Selector::Attribute(key) | Selector::Key(key) => Some(Step::Key(key.clone())),
        Selector::Index(index) => usize::try_from(*index).ok().map(Step::Index),
    };
    path.steps.iter().map_while(|part| step(part.selector.as_ref()?)).collect()
}

/// As much of a path as a program can name. It ends at a secret, whose keys are secret too.
pub fn locate(mut r#type: &Type, steps: &[Step]) -> PropertyPath {
    let (mut segments, mut single) = (Vec::new(), false);
    for step in steps {
        match (r#type, step) {
            (Type::Object(_), Step::Key(key)) if let Some(field) = r#type.field(key) => {
                segments.push(Segment::Key(field.name.clone()));
                if field.sensitive {
                    break;
                }
                (r#type, single) = (&field.r#type, field.single);
                continue;
            }
            (Type::List(_) | Type::Set(_), Step::Index(_)) if single => r#type = r#type.item(0),
            (Type::List(_) | Type::Tuple(_) | Type::Dynamic, Step::Index(index)) => {
                segments.push(Segment::Index(*index));
                r#type = r#type.item(*index);
            }
            (Type::Map(_) | Type::Dynamic, Step::Key(key)) => {
                segments.push(Segment::Key(key.clone()));
                r#type = r#type.entry(key);
            }
            _ => break,
        }
        single = false;
    }
    PropertyPath(segments)
}
