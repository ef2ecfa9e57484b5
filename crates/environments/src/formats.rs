//! Values as text, in the forms that ESC prints.

use purlin_config::Data;
use purlin_core::Site;
use purlin_core::redact::MASK;

use crate::{Kind, Value};

pub const UNKNOWN: &str = "[unknown]";

impl Value {
    pub fn to_data(&self, show_secrets: bool) -> Data {
        self.to_data_with(&mut |value| (value.secret && !show_secrets).then(|| Data::Text(MASK.into())))
    }

    /// `stand_in` is asked about each value first, from the outside in.
    pub fn to_data_with(&self, stand_in: &mut impl FnMut(&Value) -> Option<Data>) -> Data {
        stand_in(self).unwrap_or_else(|| match &self.kind {
            Kind::Null => Data::Null,
            Kind::Bool(flag) => Data::Bool(*flag),
            Kind::Number(digits) => Data::Number(digits.to_string()),
            Kind::Text(text) => Data::Text(text.to_string()),
            Kind::Bytes(bytes) => Data::Text(String::from_utf8_lossy(bytes).into_owned()),
            Kind::List(items) => Data::List(items.iter().map(|item| item.to_data_with(stand_in)).collect()),
            Kind::Map { entries, .. } => Data::Map(
                entries.iter().map(|(key, item)| (key.clone(), item.to_data_with(stand_in))).collect(),
            ),
            Kind::Unknown { .. } => Data::Text(UNKNOWN.into()),
        })
    }

    /// What interpolation and `fn::toString` make of it.
    pub fn to_text(&self, show_secrets: bool) -> String {
        plain_text(&self.to_data(show_secrets))
    }

    /// With each value's marks, where it was written, and what it overrides.
    pub fn to_detailed(&self, show_secrets: bool) -> Data {
        self.detailed_over(&self.overridden, show_secrets)
    }

    fn detailed_over(&self, overridden: &[Value], show_secrets: bool) -> Data {
        let detailed = |child: &Value| child.to_detailed(show_secrets);
        let content = match &self.kind {
            _ if self.secret && !show_secrets => Data::Text(MASK.into()),
            Kind::Unknown { .. } => Data::Null,
            Kind::List(items) => Data::List(items.iter().map(detailed).collect()),
            Kind::Map { entries, .. } => {
                Data::Map(entries.iter().map(|(key, item)| (key.clone(), detailed(item))).collect())
            }
            _ => self.to_data(show_secrets),
        };
        let base =
            overridden.split_first().map(|(base, rest)| ("base", base.detailed_over(rest, show_secrets)));
        let trace = Data::map([("def", range(self.origin.as_ref()))].into_iter().chain(base));
        let marks =
            [("secret", self.secret), ("unknown", self.is_unknown())].into_iter().filter(|(_, on)| *on);
        let marks = marks.map(|(name, on)| (name, Data::Bool(on)));
        Data::map([("value", content)].into_iter().chain(marks).chain([("trace", trace)]))
    }
}

fn range(site: Option<&Site>) -> Data {
    let position = |offset: fn(&Site) -> usize| {
        let (line, column) =
            site.map_or((0, 0), |site| Site::new(&site.file, offset(site)..offset(site)).line_and_column());
        let fields = [("line", line), ("column", column), ("byte", site.map_or(0, offset))];
        Data::map(fields.map(|(name, number)| (name, Data::Number(number.to_string()))))
    };
    Data::map([
        ("environment", Data::Text(site.map(|site| site.file.name.clone()).unwrap_or_default())),
        ("begin", position(|site| site.range.start)),
        ("end", position(|site| site.range.end)),
    ])
}

fn plain_text(data: &Data) -> String {
    let quoted = |item: &Data| double_quoted(&plain_text(item));
    let parts: Vec<_> = match data {
        Data::List(items) => items.iter().map(quoted).collect(),
        Data::Map(map) => map.iter().map(|(key, item)| double_quoted(key) + "=" + &quoted(item)).collect(),
        _ => return data.to_text(),
    };
    parts.join(",")
}

/// With the escapes that Go and dotenv readers both know. Every other character stands for itself.
pub fn double_quoted(text: &str) -> String {
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => quoted.extend(['\\', c]),
            '\x07' => quoted.push_str(r"\a"),
            '\x08' => quoted.push_str(r"\b"),
            '\t' => quoted.push_str(r"\t"),
            '\n' => quoted.push_str(r"\n"),
            '\x0b' => quoted.push_str(r"\v"),
            '\x0c' => quoted.push_str(r"\f"),
            '\r' => quoted.push_str(r"\r"),
            _ => quoted.push(c),
        }
    }
    quoted + "\""
}

/// In double quotes, as ESC has it, unless a shell would act on something inside them.
pub fn shell_quoted(text: &str) -> String {
    if text.contains(['$', '`', '"', '\\', '!']) { purlin_core::quoted(text) } else { format!("\"{text}\"") }
}
