//! Text files as editors save them.

use std::io::Read;
use std::path::Path;

use purlin_core::{Context, Result, err};
use purlin_platform::files::WholeFile;

/// The largest file that a person is taken to have written, in bytes.
pub const MAX_FILE: usize = 32 << 20;

const MARK: &str = "\u{FEFF}";

pub fn read(path: &Path) -> Result<String> {
    read_from(fs_err::File::open(path)?).context(path.display())
}

/// For what a tool has written, such as a state or a schema, which may be of any size.
pub fn read_generated(path: &Path) -> Result<String> {
    decode(&fs_err::read(path)?).context(path.display())
}

pub fn read_from(source: impl Read) -> Result<String> {
    let text = decode(&read_at_most(source, MAX_FILE)?)?;
    // YAML lets a bare CR end a line, but edits and line numbers count only LF.
    Ok(if text.contains('\n') { text } else { text.replace('\r', "\n") })
}

/// Also stops reading a device or a pipe that has no end. `most` is in whole mebibytes.
pub fn read_at_most(source: impl Read, most: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if source.take(most as u64 + 1).read_to_end(&mut bytes)? > most {
        return Err(err!("it is larger than {} MiB", most >> 20)
            .hint("keep large content in a file of its own, and pass that as an asset"));
    }
    Ok(bytes)
}

/// UTF-8, or what a byte-order mark says.
pub fn decode(bytes: &[u8]) -> Result<String> {
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if is_malformed {
        let line =
            text.split('\n').take_while(|line| !line.contains(char::REPLACEMENT_CHARACTER)).count() + 1;
        return Err(err!("line {line} is not {}", encoding.name()).hint("save the file as UTF-8"));
    }
    Ok(text.into_owned())
}

/// Replaces a file in one step, through any link to it. It keeps its permissions, and UTF-8's byte-order mark.
pub fn write(path: &Path, text: &str) -> Result<()> {
    // A device or a pipe must be written to, and not replaced.
    if path.metadata().is_ok_and(|found| !found.is_file()) {
        return Ok(fs_err::write(path, text)?);
    }
    touch(path)?;
    let marked = fs_err::read(path)?.starts_with(MARK.as_bytes()).then(|| format!("{MARK}{text}"));
    WholeFile::SHARED
        .write(&fs_err::canonicalize(path)?, marked.as_deref().unwrap_or(text).as_bytes())
        .map(drop)
}

/// Opening a file before it is replaced gives a new one the usual permissions, and refuses a read-only one.
pub(crate) fn touch(path: &Path) -> Result<()> {
    let path = std::path::absolute(path)?;
    fs_err::create_dir_all(path.parent().unwrap_or(&path))?;
    fs_err::OpenOptions::new().create(true).append(true).open(&path)?;
    Ok(())
}
