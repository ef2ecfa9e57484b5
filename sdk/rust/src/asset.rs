//! Files and sets of files. purlin compares them by content.

use std::fmt;

use serde_json::json;

use crate::decode::Decode;
use crate::input::{self, Node};
use crate::value::{ARCHIVE, ASSET, SIGNATURE};
use crate::{Always, Input, Json, Property, Result};

/// One file. For one that depends on an output, use `output.map(Asset::text)`.
#[derive(Clone)]
pub struct Asset(Node);

/// A set of files.
#[derive(Clone)]
pub struct Archive(Node);

fn located(signature: &str, key: &str, text: String) -> Node {
    Node::Ready(json!({ SIGNATURE: signature, key: text }))
}

impl Asset {
    /// One with this content.
    pub fn text(content: impl Into<String>) -> Self {
        Self(located(ASSET, "text", content.into()))
    }

    /// A relative path starts at the program's folder.
    pub fn file(path: impl Into<String>) -> Self {
        Self(located(ASSET, "path", path.into()))
    }

    /// One that is downloaded.
    pub fn remote(url: impl Into<String>) -> Self {
        Self(located(ASSET, "uri", url.into()))
    }
}

impl Archive {
    /// A folder, or a zip or tar file. A relative path starts at the program's folder.
    pub fn file(path: impl Into<String>) -> Self {
        Self(located(ARCHIVE, "path", path.into()))
    }

    /// One that is downloaded.
    pub fn remote(url: impl Into<String>) -> Self {
        Self(located(ARCHIVE, "uri", url.into()))
    }

    /// These assets or archives, by their names in it.
    pub fn of(members: impl IntoIterator<Item = (impl Into<String>, impl Input<Asset>)>) -> Self {
        let fields =
            [(SIGNATURE, Node::Ready(ARCHIVE.into())), ("assets", Node::Object(input::fields(members)))];
        Self(Node::Object(fields.map(|(key, node)| (key.to_owned(), node)).into()))
    }
}

macro_rules! given_as {
    ($kind:ident: $($wanted:ty),+) => {
        $(impl Input<$wanted> for $kind {
            type Presence = Always;

            fn into_property(self) -> Property<$wanted> {
                self.0.typed()
            }
        })+

        impl Decode for $kind {
            fn decode(value: Json) -> Result<Self> {
                Ok(Self(Node::Ready(value)))
            }
        }

        impl fmt::Debug for $kind {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(concat!(stringify!($kind), "(..)"))
            }
        }
    };
}

given_as!(Asset: Asset, Json);
// In Pulumi's schemas, an asset stands for either.
given_as!(Archive: Archive, Asset, Json);
