//! Keeps a process, and all that it starts, to the paths that it is given. Only Linux can, with Landlock.

#[cfg(not(target_os = "linux"))]
mod elsewhere;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
mod paths;
#[cfg(target_os = "linux")]
mod supervisor;
#[cfg(target_os = "linux")]
mod system_calls;
#[cfg(target_os = "linux")]
mod toolchains;

use std::io::{Error, Result};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use tokio::process::Command;

#[cfg(not(target_os = "linux"))]
use self::elsewhere as os;
#[cfg(target_os = "linux")]
use self::linux as os;
/// The system's folders that all processes have in common, which no sandbox should allow whole.
pub use self::os::SHARED_FOLDERS;
/// Overwrites a text in this process's command line, which every other process can read.
pub use self::os::hide_argument;
/// Closes this process's memory and variables to the user's other processes, and its open files to its children.
pub use self::os::protect_this_process;
/// A private folder to use in place of a temporary one whose path leaves no room for a socket's name.
pub use self::os::shorter_temp_folder;
/// How a process could get out of the sandbox on this machine.
pub use self::os::way_out;
/// Why this machine has no sandbox, if it has none.
pub use self::os::why_unavailable;

/// What runs on a confined thread may recurse as deeply as on any other.
const STACK_SIZE: usize = 16 << 20;

/// All that is not named here is refused. A path that does not exist is passed over.
#[derive(Clone, Default)]
pub struct Sandbox {
    /// These can be read and run. One that is a socket can be connected to.
    pub read: Vec<PathBuf>,
    /// Programs and folders of programs, which can be read with their installations and the system's own.
    /// With `None`, not even the system's can be run.
    pub programs: Option<Vec<PathBuf>>,
    pub write: Vec<PathBuf>,
    /// These are left out of any path that contains them. What is named within one is still allowed.
    pub hidden: Vec<PathBuf>,
    /// It cannot be connected to, on any host. This and the next take a process that calls `guard_from_inside`.
    pub closed_port: Option<u16>,
    /// The clouds' metadata services give out the machine's own credentials.
    pub allows_metadata: bool,
    /// Otherwise, only Unix sockets in `write` can be connected to.
    pub allows_all_sockets: bool,
}

/// The part of a sandbox that its first process enforces.
#[derive(Default, Deserialize, Serialize)]
struct Guards {
    /// Without links, and with nothing hidden in them.
    write: Vec<PathBuf>,
    closed_port: Option<u16>,
    allows_metadata: bool,
    /// An abstract socket has no path, so only Landlock can tell whose it is.
    allows_abstract_sockets: bool,
}

impl Sandbox {
    /// What its first process has to give to `guard_from_inside`.
    pub fn guards(&self) -> Result<String> {
        serde_json::to_string(&os::guards_of(self)).map_err(Error::other)
    }

    /// The command is confined before it starts, or else it fails to start.
    pub fn confine(&self, command: &mut Command) -> Result<()> {
        os::confine_command(self, command)
    }

    /// Runs `work` on a thread that is confined if this machine has a sandbox. No link can then lead it elsewhere.
    pub fn run<T: Send>(&self, work: impl FnOnce() -> T + Send) -> Result<T> {
        if why_unavailable().is_some() {
            return Ok(work());
        }
        on_new_thread(|| os::confine_thread(self).map(|()| work()))
    }
}

/// For the first process in a sandbox, before it starts a thread. It closes what Landlock leaves open.
pub fn guard_from_inside(guards: &str) -> Result<()> {
    os::supervise(serde_json::from_str(guards)?)
}

/// A thread cannot leave its sandbox, so it must not be one of a pool.
fn on_new_thread<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, work)?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
