use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

pub const ESSENTIAL_VARIABLES: &[&str] = &["PATH"];
pub const HOME_VARIABLE: &str = "HOME";
pub const TEMP_VARIABLE: &str = "TMPDIR";

pub fn run_main(main: fn() -> ExitCode) -> Option<ExitCode> {
    std::panic::catch_unwind(main).ok()
}

pub fn host_name() -> OsString {
    OsString::from_vec(rustix::system::uname().nodename().to_bytes().to_vec())
}

pub fn user_name() -> Option<String> {
    let output = Command::new("id").arg("-un").output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

pub fn variable_name(name: String) -> String {
    name
}

pub fn settings_folder<'a>(variable: impl Fn(&str) -> Option<&'a str>) -> Option<PathBuf> {
    Some(Path::new(variable(HOME_VARIABLE)?).join(".config"))
}

pub fn allow_open_files(wanted: u64) {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    if current.is_some_and(|current| current < wanted) {
        let current = Some(maximum.unwrap_or(wanted).min(wanted));
        _ = setrlimit(Resource::Nofile, Rlimit { current, maximum });
    }
}
