//! Reads and hashes assets and archives. The hashes must be Pulumi's, or a stack would differ from itself.
//!
//! Everything here blocks.

mod tar_header;

use std::collections::HashSet;
use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};

use purlin_core::asset::{Archive, ArchiveSource, Asset, AssetSource, Location, Member};
use purlin_core::{Error, Kind, Properties, Result, Value, err};
use purlin_fetch::http::Request;
use purlin_fetch::sha256_of;
use sha2::{Digest, Sha256};

pub fn lacks_hash(value: &Value) -> bool {
    matches!(&value.kind, Kind::Asset(asset) if asset.hash.is_none())
        || matches!(&value.kind, Kind::Archive(archive) if archive.hash.is_none())
}

/// Returns the links to folders that archives leave out.
pub fn hash_all(properties: &mut Properties, folder: &Path) -> Result<Vec<PathBuf>> {
    let (mut problems, mut links) = (Vec::new(), Vec::new());
    for (key, value) in properties {
        value.walk_mut(&mut |value| {
            let hashed = match &mut value.kind {
                Kind::Asset(asset) => hash_asset(asset, folder),
                Kind::Archive(archive) => hash_archive(archive, folder, &mut links),
                _ => Ok(()),
            };
            if let Err(error) = hashed {
                problems.push(error.context(format!("cannot read the asset in `{key}`")).property(key));
            }
        });
    }
    Error::gather(problems).map(|()| links)
}

pub fn read_asset(asset: &Asset, folder: &Path) -> Result<Vec<u8>> {
    match &asset.source {
        AssetSource::Text(text) => Ok(text.clone().into_bytes()),
        AssetSource::At(location) => {
            let mut content = Vec::new();
            open(location, folder)?.read_to_end(&mut content)?;
            Ok(content)
        }
    }
}

/// Writes an asset's content, or an archive as a zip file.
pub fn write_file(value: &Value, folder: &Path, file: &mut std::fs::File) -> Result<()> {
    let location = match &value.kind {
        Kind::Asset(asset) => match &asset.source {
            AssetSource::Text(text) => return Ok(file.write_all(text.as_bytes())?),
            AssetSource::At(location) => location,
        },
        Kind::Archive(archive) => match &archive.source {
            ArchiveSource::At(location) if matches!(Format::of(location), Some(Format::Zip)) => location,
            _ => return write_zip(archive, folder, file),
        },
        other => return Err(err!("{} is not an asset", other.describe())),
    };
    Ok(std::io::copy(&mut open(location, folder)?, file).map(drop)?)
}

/// The same files give the same bytes. All are executable, since an archive's hash ignores permissions.
fn write_zip(archive: &Archive, folder: &Path, file: &mut std::fs::File) -> Result<()> {
    let failed = |error: zip::result::ZipError| err!("cannot write a zip file: {error}");
    let (mut zip, mut seen) = (zip::ZipWriter::new(std::io::BufWriter::new(file)), HashSet::new());
    visit_files(archive, folder, "", &mut Vec::new(), &mut |name, size, content| {
        if seen.insert(name.to_owned()) {
            let options = zip::write::SimpleFileOptions::DEFAULT.unix_permissions(0o755);
            zip.start_file(name, options.large_file(size >= u32::MAX.into())).map_err(failed)?;
            std::io::copy(content, &mut zip)?;
        }
        Ok(())
    })?;
    Ok(zip.finish().map_err(failed)?.flush()?)
}

fn hash_asset(asset: &mut Asset, folder: &Path) -> Result<()> {
    if asset.hash.is_none() {
        asset.hash = Some(match &asset.source {
            AssetSource::Text(text) => hex::encode(Sha256::digest(text)),
            AssetSource::At(location) => sha256_of(&mut open(location, folder)?)?,
        });
    }
    Ok(())
}

/// An archive file is hashed as it is. Anything else is hashed as the tar file that Pulumi would make of it.
fn hash_archive(archive: &mut Archive, folder: &Path, links: &mut Vec<PathBuf>) -> Result<()> {
    if archive.hash.is_some() {
        return Ok(());
    }
    if let ArchiveSource::Members(members) = &mut archive.source {
        for member in members.values_mut() {
            match member {
                Member::Asset(asset) => hash_asset(asset, folder)?,
                Member::Archive(inner) => hash_archive(inner, folder, links)?,
            }
        }
    }
    archive.hash = Some(match &archive.source {
        ArchiveSource::At(location) if Format::of(location).is_some() => {
            sha256_of(&mut open(location, folder)?)?
        }
        _ => hash_as_tar(archive, folder, links)?,
    });
    Ok(())
}

fn hash_as_tar(archive: &Archive, folder: &Path, links: &mut Vec<PathBuf>) -> Result<String> {
    struct Sink(Sha256);
    impl Write for Sink {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            self.0.update(bytes);
            Ok(bytes.len())
        }

        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }
    let mut sink = Sink(Sha256::new());
    let mut seen = HashSet::new();
    visit_files(archive, folder, "", links, &mut |name, size, content| {
        if seen.insert(name.to_owned()) {
            sink.write_all(&tar_header::for_file(name, size))?;
            if std::io::copy(content, &mut sink)? != size {
                return Err(err!("{name} changed while it was being read"));
            }
            sink.write_all(tar_header::padding(size))?;
        }
        Ok(())
    })?;
    sink.write_all(&[0; 1024])?;
    Ok(hex::encode(sink.0.finalize()))
}

/// Gets each file's name, size and content.
type Visitor<'a> = dyn FnMut(&str, u64, &mut dyn Read) -> Result<()> + 'a;

fn visit_files(
    archive: &Archive,
    folder: &Path,
    prefix: &str,
    links: &mut Vec<PathBuf>,
    visit: &mut Visitor<'_>,
) -> Result<()> {
    let within =
        |name: &str| if prefix.is_empty() { name.to_owned() } else { clean(&format!("{prefix}/{name}")) };
    match &archive.source {
        ArchiveSource::Members(members) => members.iter().try_for_each(|(name, member)| match member {
            Member::Asset(asset) => {
                let content = read_asset(asset, folder)?;
                visit(&within(name), content.len() as u64, &mut content.as_slice())
            }
            Member::Archive(inner) => visit_files(inner, folder, &within(name), links, visit),
        }),
        ArchiveSource::At(location) => {
            let mut visit =
                |name: &str, size, content: &mut dyn Read| visit(&within(&clean(name)), size, content);
            match (Format::of(location), location) {
                (Some(Format::Zip), _) => visit_zip(open(location, folder)?, &mut visit),
                (Some(Format::Tar), _) => visit_tar(open(location, folder)?, &mut visit),
                (Some(Format::TarGzip), _) => {
                    visit_tar(flate2::read::GzDecoder::new(open(location, folder)?), &mut visit)
                }
                (None, Location::Path(path)) if fs_err::metadata(folder.join(path))?.is_dir() => {
                    visit_folder(&folder.join(path), links, &mut visit)
                }
                (None, _) => Err(err!(
                    "{} is neither a folder nor a .zip, .jar, .tar, .tgz or .tar.gz file",
                    location.as_str()
                )),
            }
        }
    }
}

/// Links to files are followed, and links to folders are only noted.
fn visit_folder(root: &Path, links: &mut Vec<PathBuf>, visit: &mut Visitor<'_>) -> Result<()> {
    let entries = walkdir::WalkDir::new(root).sort_by_file_name().into_iter();
    for entry in entries.filter_entry(|entry| entry.file_name() != ".pulumi") {
        let entry = entry.map_err(|error| Error::new(error.to_string()))?;
        let file = fs_err::metadata(entry.path())?;
        if file.is_file() {
            let name = entry.path().strip_prefix(root).unwrap_or(entry.path());
            visit(&name.to_string_lossy(), file.len(), &mut fs_err::File::open(entry.path())?)?;
        } else if file.is_dir() && entry.depth() > 0 && entry.path_is_symlink() {
            links.push(entry.path().components().collect());
        }
    }
    Ok(())
}

fn visit_tar(source: impl Read, visit: &mut Visitor<'_>) -> Result<()> {
    for entry in tar::Archive::new(source).entries()? {
        let mut entry = entry?;
        if entry.header().entry_type().is_file() {
            let name = entry.path()?.to_string_lossy().into_owned();
            visit(&name, entry.size(), &mut entry)?;
        }
    }
    Ok(())
}

fn visit_zip(source: impl Read + Seek, visit: &mut Visitor<'_>) -> Result<()> {
    let unreadable = |error: zip::result::ZipError| err!("not a readable zip file: {error}");
    let mut archive = zip::ZipArchive::new(source).map_err(unreadable)?;
    for index in 0..archive.len() {
        let mut file = archive.by_index(index).map_err(unreadable)?;
        if !file.is_dir() {
            let name = String::from_utf8_lossy(file.name_raw()).into_owned();
            visit(&name, file.size(), &mut file)?;
        }
    }
    Ok(())
}

/// Resolves `.`, `..` and doubled slashes in the text alone.
fn clean(path: &str) -> String {
    let mut parts: Vec<&str> = Vec::new();
    for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if part == ".." && parts.last().is_some_and(|last| *last != "..") {
            parts.pop();
        } else {
            parts.push(part);
        }
    }
    format!("{}{}", if path.starts_with('/') { "/" } else { "" }, parts.join("/"))
}

enum Format {
    Tar,
    TarGzip,
    Zip,
}

impl Format {
    fn of(location: &Location) -> Option<Self> {
        let name: &str = match location {
            Location::Path(path) => path,
            Location::Uri(uri) => uri.split(['?', '#']).next().unwrap_or(uri),
        };
        match name.rsplit_once('.')? {
            (_, "tar") => Some(Self::Tar),
            (_, "tgz") => Some(Self::TarGzip),
            (stem, "gz") if stem.ends_with(".tar") => Some(Self::TarGzip),
            (_, "zip" | "jar") => Some(Self::Zip),
            _ => None,
        }
    }
}

/// A remote file is downloaded to a temporary one.
fn open(location: &Location, folder: &Path) -> Result<std::fs::File> {
    let path: PathBuf = match location {
        Location::Path(path) => folder.join(path),
        Location::Uri(uri) => {
            let url = url::Url::parse(uri).map_err(|error| err!("its URI is not valid: {error}"))?;
            match url.scheme() {
                "http" | "https" => {
                    return Ok(Request::new(url).download(&tempfile::env::temp_dir(), &|_, _| {})?);
                }
                "file" => url.to_file_path().map_err(|()| err!("{uri} is not a file on this machine"))?,
                scheme => {
                    return Err(err!("`{scheme}` URIs are not supported").hint("use file, http or https"));
                }
            }
        }
    };
    if path.is_dir() {
        return Err(err!("{} is a folder", path.display()).hint("use an archive for a folder"));
    }
    Ok(fs_err::File::open(path)?.into())
}
