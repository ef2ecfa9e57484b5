use std::path::{Path, PathBuf};

/// Git for Windows has one. `cmd` would give a program's commands another meaning than they have elsewhere.
pub const SHELL: &str = "sh";
/// `python3` is often only an advertisement for the Store.
pub const PYTHONS: [&str; 2] = ["python", "python3"];
pub const VENV_PROGRAMS: &str = "Scripts";
pub const VENV_PYTHON: &str = r"Scripts\python.exe";

/// What can be started without naming an interpreter.
const ENDINGS: [&str; 4] = ["exe", "com", "cmd", "bat"];

pub fn is_executable(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| ENDINGS.iter().any(|ending| extension.eq_ignore_ascii_case(ending)))
        && path.is_file()
}

pub fn at(path: &Path) -> Option<PathBuf> {
    let completed = ENDINGS.iter().map(|ending| path.with_added_extension(ending));
    [path.to_owned()].into_iter().chain(completed).find(|path| is_executable(path))
}

pub fn script_name(tool: &str) -> String {
    format!("{tool}.cmd")
}
