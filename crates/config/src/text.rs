//! Text files as editors save them.

use std::fs::Permissions;
use std::io::{Read, Write};
use std::path::Path;

use purlin_core::{Error, Result};

/// The largest file that a person is taken to have written, in bytes.
pub const MAX_FILE: usize = 32 << 20;

/// How a text was saved, so that an edit can save it the same way.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Encoding {
    #[default]
    Utf8,
    Utf8WithMark,
    /// Lines end in a bare CR.
    Utf8WithReturns,
    Utf16Le,
    Utf16Be,
}

pub fn read(path: &Path) -> Result<(String, Encoding)> {
    read_from(fs_err::File::open(path)?).map_err(|error| error.context(path.display()))
}

/// For what a tool has written, such as a state or a schema, which may be of any size.
pub fn read_generated(path: &Path) -> Result<String> {
    Ok(decode(&fs_err::read(path)?).map_err(|error| error.context(path.display()))?.0)
}

pub fn read_from(source: impl Read) -> Result<(String, Encoding)> {
    let (text, encoding) = decode(&read_at_most(source, MAX_FILE)?)?;
    if text.contains('\n') || !text.contains('\r') {
        return Ok((text, encoding));
    }
    // YAML allows a bare CR, but edits and line numbers do not count it.
    let encoding = if encoding == Encoding::Utf8 { Encoding::Utf8WithReturns } else { encoding };
    Ok((text.replace('\r', "\n"), encoding))
}

/// Also stops reading a device or a pipe that has no end. `most` is in whole mebibytes.
pub fn read_at_most(source: impl Read, most: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if source.take(most as u64 + 1).read_to_end(&mut bytes)? > most {
        return Err(Error::new(format!("it is larger than {} MiB", most >> 20))
            .hint("keep large content in a file of its own, and pass that as an asset"));
    }
    Ok(bytes)
}

/// The text without its byte-order mark.
pub fn decode(bytes: &[u8]) -> Result<(String, Encoding)> {
    let broken = |line: usize, form: &str| {
        Error::new(format!("line {line} is not {form}")).hint("save the file as UTF-8")
    };
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        let (pairs, rest) = bytes.as_chunks();
        let units = pairs.iter().copied().map(unit);
        let text = String::from_iter(char::decode_utf16(units).map_while(Result::ok));
        let is_whole = rest.is_empty() && text.encode_utf16().count() == pairs.len();
        if is_whole {
            Ok(text)
        } else {
            Err(broken(text.split('\n').count(), "UTF-16, as the file's start is"))
        }
    };
    let utf8 = |bytes: &[u8]| match str::from_utf8(bytes) {
        Ok(text) => Ok(text.to_owned()),
        Err(error) => Err(broken(bytes[..error.valid_up_to()].split(|byte| *byte == b'\n').count(), "UTF-8")),
    };
    Ok(match bytes {
        [0xEF, 0xBB, 0xBF, rest @ ..] => (utf8(rest)?, Encoding::Utf8WithMark),
        [0xFF, 0xFE, rest @ ..] => (utf16(rest, u16::from_le_bytes)?, Encoding::Utf16Le),
        [0xFE, 0xFF, rest @ ..] => (utf16(rest, u16::from_be_bytes)?, Encoding::Utf16Be),
        _ => (utf8(bytes)?, Encoding::Utf8),
    })
}

/// Replaces a file in one step, through any link to it and keeping its permissions.
pub fn write(path: &Path, text: &str, encoding: Encoding) -> Result<()> {
    let marked = format!("\u{FEFF}{text}");
    let bytes = match encoding {
        Encoding::Utf8 => text.as_bytes().to_vec(),
        Encoding::Utf8WithReturns => text.replace('\n', "\r").into_bytes(),
        Encoding::Utf8WithMark => marked.into_bytes(),
        Encoding::Utf16Le => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        Encoding::Utf16Be => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    };
    // A device or a pipe must be written to, and not replaced.
    if path.metadata().is_ok_and(|found| !found.is_file()) {
        return Ok(fs_err::write(path, bytes)?);
    }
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
