//! The names of types, resources and providers.

use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use crate::{Result, StackRef, err};

const PREFIX: &str = "urn:pulumi:";
const PROVIDER_PREFIX: &str = "pulumi:providers:";
const ROOT_TYPE: &str = "pulumi:pulumi:Stack";

/// A type such as `aws:s3/bucket:Bucket`. Components may use any text that fits in a URN.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TypeToken(Arc<str>);

impl TypeToken {
    pub fn parse(text: &str) -> Result<Self> {
        if text.is_empty() || text.contains("::") || text.ends_with(':') {
            let hint = "a type looks like `package:module:Name`";
            return Err(err!("`{text}` is not a valid resource type").hint(hint));
        }
        Ok(Self(text.into()))
    }

    pub fn root() -> Self {
        Self(ROOT_TYPE.into())
    }

    pub fn provider(package: &str) -> Result<Self> {
        Self::parse(&format!("{PROVIDER_PREFIX}{package}"))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_provider(&self) -> bool {
        self.0.starts_with(PROVIDER_PREFIX)
    }

    pub fn package(&self) -> &str {
        package_of(&self.0)
    }
}

/// The package whose plugin handles a type or function. A provider's type gives the package it provides.
pub fn package_of(token: &str) -> &str {
    token.strip_prefix(PROVIDER_PREFIX).unwrap_or_else(|| token.split(':').next().unwrap_or(token))
}

/// `urn:pulumi:STACK::PROJECT::PARENTTYPE$TYPE::NAME`. The name is all that follows the third `::`.
///
/// It carries its hash, since a stack can have an edge for each pair of resources, and each is looked up often.
#[derive(Clone, PartialOrd, Ord, Eq)]
pub struct Urn(Arc<str>, u64);

impl PartialEq for Urn {
    fn eq(&self, other: &Self) -> bool {
        self.1 == other.1 && (Arc::ptr_eq(&self.0, &other.0) || self.0 == other.0)
    }
}

impl Hash for Urn {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u64(self.1);
    }
}

impl fmt::Debug for Urn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Urn").field(&self.0).finish()
    }
}

impl serde::Serialize for Urn {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.0)
    }
}

impl<'de> serde::Deserialize<'de> for Urn {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(&String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

impl Urn {
    pub fn parse(text: &str) -> Result<Self> {
        match text.strip_prefix(PREFIX) {
            Some(rest) if parts(rest).count() == 4 => Ok(Self::of(text)),
            _ => Err(err!("`{text}` is not a URN").hint(
                "a URN looks like urn:pulumi:STACK::PROJECT::TYPE::NAME; `purlin stack --show-urns` lists them",
            )),
        }
    }

    fn of(text: &str) -> Self {
        Self(text.into(), foldhash::quality::FixedState::default().hash_one(text))
    }

    pub fn from_parts(stack: &str, project: &str, qualified_type: &str, name: &str) -> Self {
        Self::of(&format!("{PREFIX}{stack}::{project}::{qualified_type}::{name}"))
    }

    /// The root stack is left out of its children's chain of types.
    pub fn new(stack: &StackRef, parent: Option<&Urn>, type_name: &str, name: &str) -> Self {
        let parent = parent.filter(|parent| !parent.is_root());
        let ancestors = parent.map(|parent| format!("{}$", parent.qualified_type())).unwrap_or_default();
        Self::from_parts(&stack.name, &stack.project, &(ancestors + type_name), name)
    }

    pub fn root(stack: &StackRef) -> Self {
        Self::new(stack, None, ROOT_TYPE, &format!("{}-{}", stack.project, stack.name))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn stack(&self) -> &str {
        self.part(0)
    }

    pub fn project(&self) -> &str {
        self.part(1)
    }

    pub fn qualified_type(&self) -> &str {
        self.part(2)
    }

    pub fn type_name(&self) -> &str {
        self.qualified_type().rsplit('$').next().unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        self.part(3)
    }

    pub fn with_name(&self, name: &str) -> Self {
        Self::from_parts(self.stack(), self.project(), self.qualified_type(), name)
    }

    pub fn is_root(&self) -> bool {
        self.qualified_type() == ROOT_TYPE
    }

    pub fn is_default_provider(&self) -> bool {
        let name = self.name();
        self.qualified_type().starts_with(PROVIDER_PREFIX)
            && (name == "default" || name.starts_with("default_"))
    }

    /// The URN as one word of a shell command.
    pub fn quoted(&self) -> String {
        crate::quoted(&self.0)
    }

    /// Its stack as one word of a shell command. Only a state from elsewhere could make that need quotes.
    pub fn quoted_stack(&self) -> String {
        let is_plain = self.stack().chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        if is_plain { self.stack().to_owned() } else { crate::quoted(self.stack()) }
    }

    fn part(&self, index: usize) -> &str {
        parts(&self.0[PREFIX.len()..]).nth(index).unwrap_or_default()
    }
}

/// Like `splitn(4, "::")`, which spends more on preparing its search than a URN takes to read.
fn parts(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = Some(text);
    (0..4).map_while(move |index| {
        let text = rest.take()?;
        let end = text.as_bytes().windows(2).position(|pair| pair == b"::").filter(|_| index < 3);
        rest = end.map(|end| &text[end + 2..]);
        Some(&text[..end.unwrap_or(text.len())])
    })
}

/// One configured provider, written `URN::ID`. The id tells a replaced provider from its successor.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ProviderRef {
    pub urn: Urn,
    pub id: String,
}

impl ProviderRef {
    pub fn parse(text: &str) -> Result<Self> {
        text.rsplit_once("::")
            .and_then(|(urn, id)| Some(Self { urn: Urn::parse(urn).ok()?, id: id.to_owned() }))
            .ok_or_else(|| err!("`{text}` does not refer to a provider as URN::ID"))
    }
}

impl fmt::Display for TypeToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Display for Urn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Display for ProviderRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}::{}", self.urn, self.id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_name_is_all_after_the_third_separator() {
        let urn = Urn::parse("urn:pulumi:dev::demo::a:b:C$d:e:F::a::b::c").unwrap();
        assert_eq!(
            (urn.stack(), urn.project(), urn.type_name(), urn.name()),
            ("dev", "demo", "d:e:F", "a::b::c")
        );
        assert_eq!(ProviderRef::parse(&format!("{urn}::7")).unwrap().urn, urn);
    }

    #[test]
    fn the_root_is_left_out_of_the_type_chain() {
        let stack = StackRef::new("demo", "dev").unwrap();
        let group = Urn::new(&stack, Some(&Urn::root(&stack)), "a:b:Group", "g");
        assert_eq!(Urn::new(&stack, Some(&group), "a:b:C", "c").qualified_type(), "a:b:Group$a:b:C");
    }

    #[test]
    fn malformed_names_are_refused() {
        for text in ["", "web", "urn:pulumi:dev::demo::type"] {
            assert!(Urn::parse(text).is_err(), "{text}");
        }
        assert!(TypeToken::parse("a::B").is_err());
    }
}
