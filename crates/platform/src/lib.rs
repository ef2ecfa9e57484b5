//! All that differs between Linux, macOS and Windows. This file is the interface, which `unix` and `windows` fill.
//!
//! This crate is internal to purlin.

pub mod prompt;
pub mod sandbox;
#[cfg(unix)]
mod unix;
mod variables;
mod whole_file;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
use self::unix as os;
pub use self::variables::{Variables, boolean};
#[cfg(windows)]
use self::windows as os;

/// Who may use a file.
pub mod access {
    #[derive(Clone, Copy)]
    pub enum Access {
        /// As for any other new file there.
        Usual,
        /// The same, and it can be run.
        Program,
        /// Its owner alone.
        Private,
        /// Exactly this mode. Windows refuses all but the private ones and what `mode_of` gives.
        Mode(u32),
    }

    /// Fails where files have no modes.
    pub use crate::os::access::check_modes;
    /// Makes a folder and those above it. One that exists is left as it is.
    pub use crate::os::access::create_private_folder;
    /// Windows gives `0666` for every file, and `0777` for every folder.
    pub use crate::os::access::mode_of;
    /// For appending. A file that this creates is private.
    pub use crate::os::access::open_private;
    /// A private folder among the temporary files.
    pub use crate::os::access::private_folder;
    /// Lets everyone read a file that has been installed, and run it if it is a program.
    pub use crate::os::access::publish;
    pub use crate::os::access::set_mode;
}

pub mod files {
    /// Holds what must not outlive purlin, behind a path that other processes of the user can open.
    /// Linux keeps it in memory, except in a sandbox. Otherwise it is a private file with a `Sweeper`.
    pub use crate::os::files::SecretFile;
    /// Removes a file or folder if purlin dies while this is held.
    pub use crate::os::files::Sweeper;
    /// A file's number and time of creation, where the system has them. A move keeps both. A link is not followed.
    pub use crate::os::files::birth;
    /// Text that changes whenever the file does.
    pub use crate::os::files::change_stamp;
    /// A symbolic link, which Windows allows only in Developer Mode or to an administrator.
    pub use crate::os::files::link;
    pub use crate::os::files::open_folder;
    /// Creates the file if need be. It can be locked, and given to `truncate`.
    pub use crate::os::files::open_for_appending;
    /// Several threads may do so at once.
    pub use crate::os::files::read_exact_at;
    /// Makes the creation, renaming or removal of its entries durable.
    pub use crate::os::files::sync_folder;
    pub use crate::os::files::truncate;
    /// A small file that holds a path, and needs no privilege.
    pub use crate::os::files::{read_pointer, write_pointer};
    pub use crate::whole_file::{Existing, STAGING_PREFIX, WholeFile};
}

/// Requests to stop, from the keyboard or from the system.
pub mod interrupts {
    /// Needs a runtime. From the first one on, a request no longer ends the process.
    pub use crate::os::interrupts::Listener;
    /// Interrupts this process once for each of the first two items.
    pub use crate::os::interrupts::raise_for_each;
}

pub mod processes {
    /// What becomes of a group when purlin dies, however it dies.
    #[derive(Clone, Copy, PartialEq)]
    pub enum Orphans {
        Killed,
        /// A plugin that is killed in the middle of a write would leave a torn file. Windows has no such delay.
        KilledSoon,
        LiveOn,
    }

    /// A child and all that it starts. Ctrl-C does not reach them. It needs a runtime.
    pub use crate::os::group::Group;
    /// Sends a command's output and errors into one pipe, in the order of their writing.
    pub use crate::os::group::merge_output;
    /// As a shell would give it.
    pub use crate::os::stand_in::exit_code;
    /// A command that runs in purlin's place: each signal reaches it once, and it ends if purlin dies.
    pub use crate::os::stand_in::{Signal, StandIn};
}

/// Where programs are, and what they are called.
pub mod programs {
    use std::env::consts::EXE_SUFFIX;

    /// The names of Python, the likeliest first.
    pub use crate::os::programs::PYTHONS;
    /// A POSIX shell: its path, or its name if it has no fixed place.
    pub use crate::os::programs::SHELL;
    /// The program at a path, which may lack the ending that the system wants.
    pub use crate::os::programs::at;
    pub use crate::os::programs::is_executable;
    /// The name by which to start a tool that is installed as a script.
    pub use crate::os::programs::script_name;
    /// Within a Python virtual environment.
    pub use crate::os::programs::{VENV_PROGRAMS, VENV_PYTHON};

    /// The name of a compiled program's file.
    pub fn file_name(program: &str) -> String {
        format!("{program}{EXE_SUFFIX}")
    }

    /// The reverse of `file_name`.
    pub fn name_in(file_name: &str) -> &str {
        file_name.strip_suffix(EXE_SUFFIX).unwrap_or(file_name)
    }
}

pub mod sockets {
    /// To a socket that has a path. On Windows, plugins listen on loopback instead.
    pub use crate::os::sockets::connect;
    /// A private folder whose path leaves room for a socket's name.
    pub use crate::os::sockets::folder;
    /// The user of this machine who has connected from the first address to the second. Only Linux tells.
    pub use crate::os::sockets::user_of;

    /// Asks without connecting. A socket that is bound and does not listen is in nobody's way.
    pub fn is_listened_on(address: std::net::SocketAddr) -> bool {
        let bind = || {
            let socket = tokio::net::TcpSocket::new_v4()?;
            socket.set_reuseaddr(cfg!(unix))?;
            socket.bind(address)
        };
        bind().is_err()
    }
}

pub mod system {
    /// Variables without which no program works.
    pub use crate::os::system::ESSENTIAL_VARIABLES;
    /// Raises the limit on open files to this, as far as is allowed.
    pub use crate::os::system::allow_open_files;
    pub use crate::os::system::host_name;
    /// Runs `main` on a stack as large as Unix gives the first thread, and catches its panic.
    pub use crate::os::system::run_main;
    /// Where other tools keep the user's settings, given a way to read variables.
    pub use crate::os::system::settings_folder;
    pub use crate::os::system::user_name;
    /// The spelling under which to keep a variable, so that `PATH` finds Windows' `Path`.
    pub use crate::os::system::variable_name;
    /// The variables that name the home folder, and the one for temporary files.
    pub use crate::os::system::{HOME_VARIABLE, TEMP_VARIABLE};
}
