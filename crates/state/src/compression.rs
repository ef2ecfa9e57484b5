//! The compressed forms in which Pulumi may keep a file.

use std::borrow::Cow;
use std::io::{Read, Write};

use purlin_core::{Result, err};
use ruzstd::decoding::StreamingDecoder;
use ruzstd::encoding::{CompressionLevel, compress_to_vec};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Compression {
    #[default]
    None,
    Gzip,
    Zstd,
}

impl Compression {
    pub(crate) const ALL: [Self; 3] = [Self::Zstd, Self::Gzip, Self::None];

    pub(crate) fn suffix(self) -> &'static str {
        match self {
            Self::None => "",
            Self::Gzip => ".gz",
            Self::Zstd => ".zst",
        }
    }

    /// What is left of a file name that ends in `ending`, compressed or not.
    pub(crate) fn strip<'a>(name: &'a str, ending: &str) -> Option<&'a str> {
        Self::ALL.iter().find_map(|form| name.strip_suffix(form.suffix())?.strip_suffix(ending))
    }

    pub(crate) fn pack(self, plain: &[u8]) -> Result<Cow<'_, [u8]>> {
        Ok(Cow::Owned(match self {
            Self::None => return Ok(plain.into()),
            Self::Gzip => {
                let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
                encoder.write_all(plain)?;
                encoder.finish()?
            }
            Self::Zstd => compress_to_vec(plain, CompressionLevel::Fastest),
        }))
    }

    /// Goes by the content, as Pulumi does.
    pub(crate) fn of(stored: &[u8]) -> Self {
        match stored {
            [0x1F, 0x8B, ..] => Self::Gzip,
            [0x28, 0xB5, 0x2F, 0xFD, ..] => Self::Zstd,
            _ => Self::None,
        }
    }

    pub(crate) fn unpack(stored: Vec<u8>) -> Result<Vec<u8>> {
        Self::unpack_at_most(stored, u64::MAX)
    }

    /// `most` is in whole megabytes.
    pub fn unpack_at_most(stored: Vec<u8>, most: u64) -> Result<Vec<u8>> {
        let bytes = stored.as_slice();
        let decoder: Box<dyn Read> = match Self::of(bytes) {
            Self::Gzip => Box::new(flate2::read::MultiGzDecoder::new(bytes)),
            Self::Zstd => Box::new(StreamingDecoder::new(bytes).map_err(|error| err!("{error}"))?),
            Self::None => return Ok(stored),
        };
        let mut plain = Vec::new();
        if decoder.take(most.saturating_add(1)).read_to_end(&mut plain)? as u64 > most {
            return Err(err!("it unpacks to more than {} MB", most >> 20));
        }
        Ok(plain)
    }
}
