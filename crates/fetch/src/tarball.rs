//! Unpacks an archive, which is not trusted to stay in its folder or to be small.

use std::cell::Cell;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use flate2::read::GzDecoder;
use purlin_core::{Error, Result, err};
use purlin_platform::{access, files};
use tar::{Archive, EntryType};

use crate::MAX_UNPACKED;

const MAX_ENTRIES: usize = 500_000;
/// The `tar` crate holds an entry's long names and attributes in memory.
const MAX_HEADERS: u64 = 1 << 20;

pub fn unpack(source: &mut dyn Read, root: &Path) -> Result<()> {
    unpack_at_most(source, root, MAX_UNPACKED)
}

/// `root` is empty, and has no link in its path. `most` is in whole gigabytes.
pub fn unpack_at_most(source: &mut dyn Read, root: &Path, most: u64) -> Result<()> {
    let allowance = Cell::new(MAX_HEADERS);
    let mut archive = Archive::new(Metered { source: GzDecoder::new(source), allowance: &allowance });
    let (mut room, mut links) = (most, Vec::new());
    for (index, entry) in archive.entries().map_err(unreadable)?.enumerate() {
        let mut entry = entry.map_err(unreadable)?;
        if entry.size() > room || index >= MAX_ENTRIES {
            return Err(err!("the archive unpacks to more than {} GB or {MAX_ENTRIES} files", most >> 30));
        }
        room -= entry.size();
        allowance.set(entry.size() + MAX_HEADERS);
        let name = entry.path().map_err(unreadable)?.into_owned();
        let target = entry.link_name().map_err(unreadable)?.unwrap_or_default().into_owned();
        let path = within(root, &name)?;
        fs_err::create_dir_all(path.parent().unwrap_or(root))?;
        match entry.header().entry_type() {
            EntryType::Directory => fs_err::create_dir_all(&path)?,
            EntryType::Regular => {
                let is_program = entry.header().mode().is_ok_and(|mode| mode & 0o111 != 0);
                let mut file = fs_err::File::create(&path)?;
                if io::copy(&mut entry, &mut file).map_err(unreadable)? != entry.size() {
                    return Err(unreadable(io::ErrorKind::UnexpectedEof.into()));
                }
                access::publish(&path, is_program)?;
                file.sync_all()?;
            }
            EntryType::Link => fs_err::hard_link(within(root, &target)?, &path)?,
            EntryType::Symlink => links.push((name, target)),
            EntryType::XGlobalHeader => {}
            _ => return Err(err!("{name:?} in the archive is not a file, a folder or a link")),
        }
    }
    // The checksum of the compressed stream is at its very end.
    io::copy(&mut archive.into_inner(), &mut io::sink()).map_err(unreadable)?;
    make_links(root, &links)
}

/// Links come last, so that nothing is written through one. Only then can a chain of them be followed.
fn make_links(root: &Path, links: &[(PathBuf, PathBuf)]) -> Result<()> {
    for (name, target) in links {
        files::link(target, &root.join(name)).map_err(|error| match error.kind() {
            io::ErrorKind::Unsupported => error.into(),
            _ => leads_out(name),
        })?;
    }
    let stays = |name, target: &Path| {
        target.is_relative() && root.join(name).canonicalize().is_ok_and(|end| end.starts_with(root))
    };
    links.iter().find(|(name, target)| !stays(name, target)).map_or(Ok(()), |(name, _)| Err(leads_out(name)))
}

fn within(root: &Path, name: &Path) -> Result<PathBuf> {
    let is_plain = name.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    if is_plain { Ok(root.join(name)) } else { Err(leads_out(name)) }
}

fn leads_out(name: &Path) -> Error {
    err!("{name:?} in the archive does not lead to a file within it")
}

fn unreadable(error: io::Error) -> Error {
    Error::from(error).context("cannot unpack the archive as a .tar.gz file")
}

struct Metered<'a, R> {
    source: R,
    allowance: &'a Cell<u64>,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.source.read(buffer)?;
        let left = self.allowance.get().checked_sub(length as u64);
        self.allowance.set(left.ok_or_else(|| io::Error::other("it has too much besides its files"))?);
        Ok(length)
    }
}
