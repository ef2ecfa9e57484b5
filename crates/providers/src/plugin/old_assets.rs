//! A record's assets go to a plugin as their hashes, since their files may have changed or gone.
//!
//! Given the path, a bridged provider would fail without the file, or keep today's content under the old hash.

use std::collections::HashMap;

use purlin_core::asset::{ArchiveSource, AssetSource};
use purlin_core::{Kind, Properties};

/// Puts the sources back into what a plugin has repeated.
pub fn restore(reply: &mut Properties, originals: [Option<&Properties>; 2]) {
    let mut known = HashMap::new();
    for value in originals.into_iter().flatten().flat_map(Properties::values) {
        value.walk(&mut |part| {
            if let Some((key, false)) = describe(&part.kind) {
                known.insert(key, part.kind.clone());
            }
        });
    }
    for value in reply.values_mut().filter(|_| !known.is_empty()) {
        value.walk_mut(&mut |part| {
            if let Some((key, true)) = describe(&part.kind)
                && let Some(original) = known.get(&key)
            {
                part.kind = original.clone();
            }
        });
    }
}

/// Its kind and hash, and whether that is all there is to it.
fn describe(kind: &Kind) -> Option<((&'static str, String), bool)> {
    let (hash, is_bare) = match kind {
        Kind::Asset(asset) => (&asset.hash, asset.source == AssetSource::Text(String::new())),
        Kind::Archive(archive) => {
            (&archive.hash, archive.source == ArchiveSource::Members(Default::default()))
        }
        _ => return None,
    };
    Some(((kind.describe(), hash.clone()?), is_bare))
}
