use std::io::Result;
use std::path::Path;

use tempfile::TempDir;
use tokio::net::UnixStream;

use super::access::private_folder_in;
pub use super::connections::user_of;

/// A socket's whole path has to fit in 104 bytes.
const LONGEST_TEMP_DIR: usize = 60;

pub fn folder(prefix: &str) -> Result<TempDir> {
    let usual = std::env::temp_dir();
    private_folder_in(if has_room(&usual) { &usual } else { Path::new("/tmp") }, prefix)
}

pub(crate) fn has_room(folder: &Path) -> bool {
    folder.is_absolute() && folder.as_os_str().len() <= LONGEST_TEMP_DIR
}

pub async fn connect(path: &Path) -> Result<UnixStream> {
    UnixStream::connect(path).await
}
