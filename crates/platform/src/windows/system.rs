use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

pub const ESSENTIAL_VARIABLES: &[&str] =
    &["PATH", "PATHEXT", "COMSPEC", "SYSTEMDRIVE", "SYSTEMROOT", "WINDIR"];
pub const HOME_VARIABLE: &str = "USERPROFILE";
pub const TEMP_VARIABLE: &str = "TMP";

/// The first thread has an eighth of it.
const STACK_SIZE: usize = 8 << 20;

pub fn run_main(main: fn() -> ExitCode) -> Option<ExitCode> {
    std::thread::Builder::new().stack_size(STACK_SIZE).spawn(main).ok()?.join().ok()
}

pub fn host_name() -> OsString {
    whoami::hostname().unwrap_or_else(|_| "localhost".into()).into()
}

pub fn user_name() -> Option<String> {
    whoami::username().ok()
}

pub fn variable_name(name: String) -> String {
    name.to_ascii_uppercase()
}

pub fn settings_folder<'a>(variable: impl Fn(&str) -> Option<&'a str>) -> Option<PathBuf> {
    variable("APPDATA").map(PathBuf::from)
}

/// A process may have millions of handles as it is.
pub fn allow_open_files(_: u64) {}
