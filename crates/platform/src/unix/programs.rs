use std::path::{Path, PathBuf};

use super::access::mode_of;

pub const SHELL: &str = "/bin/sh";
pub const PYTHONS: [&str; 2] = ["python3", "python"];
pub const VENV_PROGRAMS: &str = "bin";
pub const VENV_PYTHON: &str = "bin/python";

pub fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && mode_of(&file) & 0o111 != 0)
}

pub fn at(path: &Path) -> Option<PathBuf> {
    is_executable(path).then(|| path.to_owned())
}

pub fn script_name(tool: &str) -> String {
    tool.to_owned()
}
