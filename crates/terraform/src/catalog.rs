//! A provider's schemas, kept on disk so that a run reads only those of the types it uses.
//!
//! The file has a line that names its format, a line of JSON with the index, and then the schemas as the
//! provider sent them. It is only a cache: one that does not fit its binary is made again.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use purlin_core::{Result, err};
use purlin_platform::files::read_exact_at;
use purlin_proto::terraform::{Empty, IdentitySchemasReply, SchemaReply};
use serde::{Deserialize, Serialize};

use crate::install::fingerprint::{Fingerprint, store};
use crate::plugin::{Call, CallError, Plugin, Protocol};

const FORMAT: &str = "purlin terraform schemas 1";

pub struct Catalog {
    pub index: Index,
    body: Body,
}

#[derive(Deserialize, Serialize)]
pub struct Index {
    pub protocol: Protocol,
    pub plans_deletes: bool,
    /// Whether the provider works without having been asked for its schema.
    pub schema_call_optional: bool,
    pub provider: Span,
    pub resources: BTreeMap<String, Span>,
    pub data_sources: BTreeMap<String, Span>,
    pub identities: BTreeMap<String, Span>,
    length: usize,
}

/// Where a schema starts, its length, and its checksum.
#[derive(Clone, Copy, Deserialize, Serialize)]
pub struct Span(usize, usize, u32);

enum Body {
    Fetched(Vec<u8>),
    Stored { file: File, start: usize, path: PathBuf },
}

impl Catalog {
    pub fn open(folder: &Path, binary: &Fingerprint) -> Option<Self> {
        let path = binary.file_in(folder, "schemas");
        let mut reader = BufReader::new(File::open(&path).ok()?);
        let (mut heading, mut index) = (String::new(), String::new());
        let start = reader.read_line(&mut heading).ok()? + reader.read_line(&mut index).ok()?;
        if heading != heading_for(binary, &index) {
            return None;
        }
        let parsed: Index = serde_json::from_str(&index).ok()?;
        let file = reader.into_inner();
        let is_whole = file.metadata().ok()?.len() == (start + parsed.length) as u64;
        is_whole.then_some(Self { index: parsed, body: Body::Stored { file, start, path } })
    }

    pub async fn fetch(plugin: &Plugin, folder: &Path, binary: &Fingerprint) -> Result<Self> {
        let (schemas, identities) = tokio::join!(
            plugin.call::<_, SchemaReply>(Call::Schema, Empty {}),
            plugin.call::<_, IdentitySchemasReply>(Call::IdentitySchemas, Empty {})
        );
        let identities = match identities {
            Err(CallError::Unimplemented(_)) => IdentitySchemasReply::default(),
            reply => reply?,
        };
        let schemas = schemas?;
        plugin.judge(&schemas.diagnostics, None, None)?;
        plugin.judge(&identities.diagnostics, None, None)?;

        let mut body = Vec::new();
        let mut add = |schema: &Bytes| {
            body.extend_from_slice(schema);
            Span(body.len() - schema.len(), schema.len(), crc32fast::hash(schema))
        };
        let provider = add(&schemas.provider);
        let [resources, data_sources, identities] =
            [schemas.resources, schemas.data_sources, identities.schemas]
                .map(|schemas| schemas.into_iter().map(|(name, schema)| (name, add(&schema))).collect());
        let capabilities = schemas.capabilities.unwrap_or_default();
        let index = Index {
            protocol: plugin.protocol,
            plans_deletes: capabilities.plan_destroy,
            schema_call_optional: capabilities.schema_call_optional,
            provider,
            resources,
            data_sources,
            identities,
            length: body.len(),
        };
        if let Ok(line) = serde_json::to_string(&index).map(|json| json + "\n") {
            let heading = heading_for(binary, &line);
            store(&binary.file_in(folder, "schemas"), &[heading.as_bytes(), line.as_bytes(), &body]);
        }
        Ok(Self { index, body: Body::Fetched(body) })
    }

    pub fn read(&self, Span(offset, length, checksum): Span) -> Result<Vec<u8>> {
        match &self.body {
            Body::Fetched(body) => Ok(body[offset..offset + length].to_vec()),
            Body::Stored { file, start, path } => {
                let mut bytes = vec![0; length];
                if read_exact_at(file, &mut bytes, (start + offset) as u64).is_ok()
                    && crc32fast::hash(&bytes) == checksum
                {
                    return Ok(bytes);
                }
                _ = std::fs::remove_file(path);
                Err(err!("the cached schemas in {} were damaged", path.display())
                    .hint("run again, and they will be fetched afresh"))
            }
        }
    }
}

fn heading_for(binary: &Fingerprint, index: &str) -> String {
    format!("{FORMAT} {} {:08x}\n", binary.stamp, crc32fast::hash(index.as_bytes()))
}
