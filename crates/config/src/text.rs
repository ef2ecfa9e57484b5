//! Text files as editors save them.

use std::fs::Permissions;
use std::io::Write;
use std::path::Path;

use purlin_core::{Error, Result};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Encoding {
    #[default]
    Utf8,
    Utf8WithMark,
    Utf16Le,
    Utf16Be,
}

pub fn read(path: &Path) -> Result<(String, Encoding)> {
    let (text, encoding) = decode(&fs_err::read(path)?).map_err(|error| error.context(path.display()))?;
    // Lines may end in a bare CR, which YAML allows but edits and line numbers do not count.
    Ok((if text.contains('\n') { text } else { text.replace('\r', "\n") }, encoding))
}

/// The text without its byte-order mark.
pub fn decode(bytes: &[u8]) -> Result<(String, Encoding)> {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| match bytes.as_chunks() {
        (pairs, []) => String::from_utf16(&pairs.iter().copied().map(unit).collect::<Vec<_>>()).ok(),
        _ => None,
    };
    let utf8 = |bytes: &[u8]| match str::from_utf8(bytes) {
        Ok(text) => Ok(text.to_owned()),
        Err(error) => {
            let line = bytes[..error.valid_up_to()].split(|byte| *byte == b'\n').count();
            Err(Error::new(format!("line {line} is not UTF-8")).hint("save the file as UTF-8"))
        }
    };
    let broken =
        || Error::new("the file starts as UTF-16 but does not go on so").hint("save the file as UTF-8");
    Ok(match bytes {
        [0xEF, 0xBB, 0xBF, rest @ ..] => (utf8(rest)?, Encoding::Utf8WithMark),
        [0xFF, 0xFE, rest @ ..] => (utf16(rest, u16::from_le_bytes).ok_or_else(broken)?, Encoding::Utf16Le),
        [0xFE, 0xFF, rest @ ..] => (utf16(rest, u16::from_be_bytes).ok_or_else(broken)?, Encoding::Utf16Be),
        _ => (utf8(bytes)?, Encoding::Utf8),
    })
}

/// Replaces a file in one step, through any link to it and keeping its permissions.
pub fn write(path: &Path, text: &str, encoding: Encoding) -> Result<()> {
    let marked = format!("\u{FEFF}{text}");
    let bytes = match encoding {
        Encoding::Utf8 => text.as_bytes().to_vec(),
        Encoding::Utf8WithMark => marked.into_bytes(),
        Encoding::Utf16Le => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        Encoding::Utf16Be => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    };
    let permissions = touch(path)?;
    let path = fs_err::canonicalize(path)?;
    let replace = || {
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
        file.write_all(&bytes)?;
        file.as_file().set_permissions(permissions)?;
        file.as_file().sync_all()?;
        file.persist(&path).map(drop).map_err(|error| error.error)
    };
    replace().map_err(|error| Error::from(error).context(format!("cannot write {}", path.display())))
}

/// Opening a file before it is replaced gives a new one the usual permissions, and refuses a read-only one.
pub(crate) fn touch(path: &Path) -> Result<Permissions> {
    let path = std::path::absolute(path)?;
    fs_err::create_dir_all(path.parent().unwrap_or(&path))?;
    Ok(fs_err::OpenOptions::new().create(true).append(true).open(&path)?.metadata()?.permissions())
}
