//! Checksums of files, and the lists of them that releases publish.

use std::io::Read;

use purlin_core::{Result, err};
use sha1::Sha1;
use sha2::{Digest, Sha256};

/// In hex.
pub fn sha256_of(source: &mut dyn Read) -> Result<String> {
    digest::<Sha256>(source)
}

/// Some releases list SHA-1, which still shows a damaged download.
pub enum Checksum {
    Sha256(String),
    Sha1(String),
}

impl Checksum {
    /// Reads the output of `shasum` or `sha256sum`.
    pub fn listed(list: &str, file: &str) -> Option<Self> {
        let mut lines = list.lines().filter_map(|line| line.trim().split_once(char::is_whitespace));
        let is_file = |path: &str| path.trim_start_matches([' ', '*']).rsplit('/').next() == Some(file);
        let (sum, _) = lines.rfind(|(_, path)| is_file(path))?;
        let sum = hex::decode(sum).ok()?;
        match sum.len() {
            32 => Some(Self::Sha256(hex::encode(sum))),
            20 => Some(Self::Sha1(hex::encode(sum))),
            _ => None,
        }
    }

    pub fn verify(&self, source: &mut dyn Read) -> Result<()> {
        let (expected, actual) = match self {
            Self::Sha256(expected) => (expected, digest::<Sha256>(source)?),
            Self::Sha1(expected) => (expected, digest::<Sha1>(source)?),
        };
        if *expected == actual {
            return Ok(());
        }
        Err(err!("the archive does not match its checksum: it has {actual}, not {expected}")
            .hint("nothing was installed; try again, and if it stays so, tell the plugin's makers"))
    }
}

fn digest<D: Digest>(source: &mut dyn Read) -> Result<String> {
    let (mut hash, mut buffer) = (D::new(), vec![0; 1 << 16]);
    loop {
        match source.read(&mut buffer) {
            Ok(0) => return Ok(hex::encode(hash.finalize())),
            Ok(length) => hash.update(&buffer[..length]),
            Err(error) if error.kind() == std::io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error.into()),
        }
    }
}
