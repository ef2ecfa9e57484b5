//! A plugin that is on this machine already: an archive, an executable or a folder.

use std::fs::File;
use std::io::{Read, Seek};
use std::path::Path;

use purlin_core::{Error, Result};
use purlin_platform::{files, programs};
use walkdir::WalkDir;

use crate::cache::{given_checksum, verify};
use crate::{Plugin, tarball};

const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
/// Of scripts, ELF, Mach-O in its thin and fat forms, and Windows programs.
const PROGRAM_MAGIC: [&[u8]; 5] = [b"#!", b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"MZ"];

pub fn copy(plugin: &Plugin, path: &Path, destination: &Path) -> Result<()> {
    let metadata = fs_err::metadata(path)?;
    if metadata.is_dir() && plugin.checksums.is_empty() {
        return copy_folder(&fs_err::canonicalize(path)?, destination);
    }
    if !metadata.is_file() {
        let hint = "name an archive, or a folder without a checksum";
        return Err(Error::new("it is not a plain file").hint(hint));
    }
    let (mut file, mut start): (File, _) = (fs_err::File::open(path)?.into(), Vec::new());
    verify(&mut file, given_checksum(plugin))?;
    (&file).take(4).read_to_end(&mut start)?;
    file.rewind()?;
    if start.starts_with(GZIP_MAGIC) {
        return tarball::unpack(&mut file, destination);
    }
    if !PROGRAM_MAGIC.iter().any(|magic| start.starts_with(magic)) {
        return Err(Error::new("it is neither a .tar.gz file nor a program"));
    }
    fs_err::copy(path, destination.join(programs::file_name(&plugin.executable_name())))?;
    Ok(())
}

fn copy_folder(source: &Path, destination: &Path) -> Result<()> {
    if destination.starts_with(source) {
        return Err(Error::new("the plugin cache is inside it").hint("name the plugin's own folder"));
    }
    for entry in WalkDir::new(source).min_depth(1) {
        let entry = entry.map_err(std::io::Error::from)?;
        let copy = destination.join(entry.path().strip_prefix(source).unwrap_or(entry.path()));
        match entry.file_type() {
            kind if kind.is_dir() => fs_err::create_dir(copy)?,
            kind if kind.is_symlink() => files::link(&fs_err::read_link(entry.path())?, &copy)?,
            kind if kind.is_file() => _ = fs_err::copy(entry.path(), copy)?,
            _ => {}
        }
    }
    Ok(())
}
