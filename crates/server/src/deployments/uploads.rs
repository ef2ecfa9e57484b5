//! Projects that clients have sent. They are kept encrypted, since a folder may have anything in it.

use std::path::Path;

use purlin_platform::access::private_folder;
use purlin_store::Condition;
use walkdir::WalkDir;

use crate::access::Object;
use crate::app::{App, blocking, within_folder};
use crate::audit::Actor;
use crate::keys::{MasterKey, digest};
use crate::refusal::{Refusal, Result};

const MAX_UNPACKED: u64 = 2 << 30;

/// `root` is empty. Nothing is written outside it, and no link leads out of it.
pub fn unpack(archive: &[u8], root: &Path) -> Result<()> {
    purlin_fetch::unpack_at_most(&mut &*archive, &fs_err::canonicalize(root)?, MAX_UNPACKED)
        .map_err(Refusal::of_input)
}

/// Returns its id. It is unpacked once, so that a bad archive is refused while its sender is there.
pub async fn accept(app: &App, actor: &Actor, stack: &Object, archive: Vec<u8>) -> Result<String> {
    let archive = in_scratch_folder(move |folder| unpack(&archive, folder).map(|()| archive)).await?;
    keep(app, actor, stack, &archive).await
}

/// A new upload of these files, on top of an earlier one's.
pub async fn compose(
    app: &App,
    actor: &Actor,
    stack: &Object,
    base: Option<&str>,
    files: Vec<(String, String)>,
) -> Result<String> {
    let base = match base {
        Some(id) => Some(read(app, stack, id).await?),
        None => None,
    };
    let archive = in_scratch_folder(move |folder| {
        base.map(|archive| unpack(&archive, folder)).transpose()?;
        for (name, text) in files {
            fs_err::write(folder.join(&name), text)
                .map_err(|_| Refusal::invalid(format!("the upload has something in the place of {name}")))?;
        }
        let entries = WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter().flatten();
        let paths = entries.filter_map(|entry| Some(entry.path().strip_prefix(folder).ok()?.to_owned()));
        Ok(purlin_fetch::pack(folder, paths)?)
    });
    keep(app, actor, stack, &archive.await?).await
}

async fn in_scratch_folder<T: Send + 'static>(
    work: impl FnOnce(&Path) -> Result<T> + Send + 'static,
) -> Result<T> {
    let folder = private_folder("purlin-upload-")?;
    let path = folder.path().to_owned();
    let result = within_folder(folder.path(), move || work(&path)).await;
    blocking(move || Ok(folder.close()?)).await.and(result)
}

async fn keep(app: &App, actor: &Actor, stack: &Object, archive: &[u8]) -> Result<String> {
    let id = digest(archive);
    let key = key(stack, &id)?;
    // The same archive may be there already, in a form that must not be overwritten.
    stored(app, &key).await?;
    let sealed = app.master.seal(&key, archive)?;
    app.with_files(move |files| files.put(&key, &sealed, Condition::Always)).await?;
    actor.did(&app.db, "upload.created", &stack.to_string(), &id).await?;
    Ok(id)
}

pub async fn read(app: &App, stack: &Object, id: &str) -> Result<Vec<u8>> {
    let key = key(stack, id)?;
    let sealed = stored(app, &key).await?.ok_or_else(|| unknown(stack))?;
    Ok(app.master.open(&key, &key, &sealed)?)
}

async fn stored(app: &App, key: &str) -> Result<Option<Vec<u8>>> {
    let Some(blob) = app.file(key).await? else { return Ok(None) };
    MasterKey::check_format(key, &blob.bytes).map_err(Refusal::of_input)?;
    Ok(Some(blob.bytes))
}

fn key(stack: &Object, id: &str) -> Result<String> {
    let is_digest = id.len() == 64 && id.chars().all(|c| c.is_ascii_hexdigit());
    if is_digest { Ok(format!(".purlin/uploads/{}/{id}", stack.label())) } else { Err(unknown(stack)) }
}

fn unknown(stack: &Object) -> Refusal {
    Refusal::invalid(format!("the stack {} has no such upload", stack.label()))
}
