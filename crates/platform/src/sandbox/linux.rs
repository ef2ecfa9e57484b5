//! Landlock guards paths, signals and other processes. It needs no privilege, and binds root too.

use std::io::{Error, ErrorKind, Result};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetStatus, Scope,
};
use rustix::fs::{FileType, Mode, OFlags};
use rustix::process::{DumpableBehavior, set_dumpable_behavior};
use rustix::thread::{CapabilitySet, CapabilitySets, capabilities, set_capabilities};
use seccompiler::BpfProgram;
use tempfile::TempDir;
use tokio::process::Command;

pub(super) use super::supervisor::start as supervise;
use super::{Guards, Sandbox, on_new_thread, paths, supervisor, system_calls, toolchains};
use crate::unix::{access, sockets};

/// Before this version, any file could be truncated.
const OLDEST: ABI = ABI::V3;
const NEWEST: ABI = ABI::V9;
pub const SHARED_FOLDERS: &[&str] = &["/dev", "/tmp"];
const DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];
/// The place of `arg_start` among the fields of `/proc/PID/stat` that follow the program's name.
const ARGUMENTS_FIELD: usize = 45;

pub fn why_unavailable() -> Option<&'static str> {
    static REASON: OnceLock<Option<String>> = OnceLock::new();
    let find = || {
        if strict().handle_access(AccessFs::from_all(ABI::V1)).is_err() {
            let reason = "Landlock is missing from this kernel, turned off, or blocked by the container";
            return Some(reason.into());
        }
        if strict().handle_access(AccessFs::from_all(OLDEST)).is_err() {
            return Some("this kernel's Landlock is older than that of Linux 6.2".into());
        }
        // A container may answer queries about Landlock and still refuse to apply it.
        let failure = on_new_thread(|| confine_thread(&Sandbox::default())).err();
        failure.map(|error| format!("the system refuses to set up the sandbox: {error}"))
    };
    REASON.get_or_init(find).as_deref()
}

fn strict() -> Ruleset {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement)
}

pub fn way_out() -> Option<&'static str> {
    let reason = "purlin cannot watch their connections, which takes `pidfd_getfd` (in Docker, \
        `--cap-add SYS_PTRACE`) and a `ptrace_scope` below 2";
    (!supervisor::is_available()).then_some(reason)
}

pub(super) fn guards_of(sandbox: &Sandbox) -> Guards {
    Guards {
        write: Vec::from_iter(paths::resolve(&[], &sandbox.write, &sandbox.hidden).write),
        closed_port: sandbox.closed_port,
        allows_metadata: sandbox.allows_metadata,
        allows_abstract_sockets: strict().scope(Scope::AbstractUnixSocket).is_ok(),
    }
}

#[allow(unsafe_code)]
pub fn confine_command(sandbox: &Sandbox, command: &mut Command) -> Result<()> {
    let (mut rules, filter) = (Some(ruleset(sandbox)?), system_calls::filter()?);
    // SAFETY: all was prepared beforehand. The closure makes system calls, and neither allocates nor takes a lock.
    unsafe { command.pre_exec(move || enter(rules.take().ok_or(ErrorKind::InvalidInput)?, &filter)) };
    Ok(())
}

pub fn confine_thread(sandbox: &Sandbox) -> Result<()> {
    enter(ruleset(sandbox)?, &system_calls::filter()?)
}

/// This runs between `fork` and `exec`, so its errors carry no text.
fn enter(rules: RulesetCreated, filter: &BpfProgram) -> Result<()> {
    let status = rules.restrict_self().map_err(|_| Error::last_os_error())?;
    if status.ruleset == RulesetStatus::NotEnforced || !status.no_new_privs {
        return Err(ErrorKind::Unsupported.into());
    }
    // Root could load a module or read the kernel's memory. With `no_new_privs`, `exec` gives nothing back.
    // It keeps the right to pass files' modes, which Landlock bounds, so that other users' toolchains still work.
    let kept = capabilities(None)?.effective & CapabilitySet::DAC_OVERRIDE;
    let sets = CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() };
    set_capabilities(None, sets)?;
    seccompiler::apply_filter(filter).map_err(|_| Error::last_os_error())
}

fn ruleset(sandbox: &Sandbox) -> Result<RulesetCreated> {
    let (mut guarded, mut scopes) = (AccessFs::from_all(NEWEST), Scope::from_all(NEWEST));
    if sandbox.allows_all_sockets {
        guarded.remove(AccessFs::ResolveUnix);
        scopes.remove(Scope::AbstractUnixSocket);
    }
    // A kernel takes as much of this as it knows.
    let create = || Ruleset::default().handle_access(guarded)?.scope(scopes)?.create();
    let mut rules = create().map_err(Error::other)?;
    let (mut read, mut write) = (sandbox.read.clone(), sandbox.write.clone());
    if let Some(programs) = &sandbox.programs {
        read.extend(toolchains::needed_by(programs));
        write.extend(DEVICES.map(PathBuf::from));
    }
    let allowed = paths::resolve(&read, &write, &sandbox.hidden);
    let writing = guarded & !(AccessFs::MakeBlock | AccessFs::MakeChar);
    for (paths, rights) in [(allowed.read, AccessFs::from_read(NEWEST)), (allowed.write, writing)] {
        for path in paths {
            let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
            let Ok(file) = rustix::fs::open(&path, flags, Mode::empty()) else { continue };
            let rights = match FileType::from_raw_mode(rustix::fs::fstat(&file)?.st_mode) {
                FileType::Directory => rights,
                // The supervisor goes by the right to write.
                FileType::Socket => (AccessFs::ResolveUnix | AccessFs::WriteFile) & guarded,
                _ => rights & AccessFs::from_file(NEWEST),
            };
            rules = rules.add_rule(PathBeneath::new(file, rights)).map_err(Error::other)?;
        }
    }
    Ok(rules)
}

pub fn shorter_temp_folder(usual: &Path) -> Result<Option<TempDir>> {
    if sockets::has_room(usual) {
        return Ok(None);
    }
    access::private_folder_in(Path::new("/tmp"), "purlin-").map(Some)
}

pub fn hide_argument(text: &str) -> Result<()> {
    let (line, status) = (fs_err::read("/proc/self/cmdline")?, fs_err::read("/proc/self/stat")?);
    let status = String::from_utf8_lossy(&status);
    let field = status.rsplit_once(')').and_then(|(_, rest)| rest.split_whitespace().nth(ARGUMENTS_FIELD));
    let start: u64 = field.and_then(|field| field.parse().ok()).ok_or(ErrorKind::InvalidData)?;
    for (address, window) in (start..).zip(line.windows(text.len().max(1))) {
        if window == text.as_bytes() {
            let memory = fs_err::OpenOptions::new().write(true).open("/proc/self/mem")?;
            memory.file().write_all_at(&vec![b'*'; text.len()], address)?;
        }
    }
    Ok(())
}

#[allow(unsafe_code)]
pub fn protect_this_process() -> Result<()> {
    // Files that purlin opens have the flag already, but not those that it was started with.
    for entry in fs_err::read_dir("/proc/self/fd")? {
        let number = entry?.file_name().to_str().and_then(|name| name.parse::<i32>().ok());
        if let Some(number) = number.filter(|number| *number > libc::STDERR_FILENO) {
            // SAFETY: the call takes no pointer, and only fails for a number that has been closed since.
            unsafe { libc::fcntl(number, libc::F_SETFD, libc::FD_CLOEXEC) };
        }
    }
    Ok(set_dumpable_behavior(DumpableBehavior::NotDumpable)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_does_not_lead_a_confined_thread_out_and_other_threads_stay_free() {
        assert_eq!(why_unavailable(), None);
        let (inside, outside) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let (key, link) = (outside.path().join("key"), inside.path().join("link"));
        std::fs::write(&key, "key").unwrap();
        std::os::unix::fs::symlink(&key, &link).unwrap();
        let sandbox = Sandbox { write: vec![inside.path().into()], ..Sandbox::default() };
        let attempts = || {
            let written = std::fs::write(inside.path().join("file"), "");
            [written.is_ok(), std::fs::read(&link).is_ok(), std::fs::write(&link, "").is_ok()]
        };
        assert_eq!(sandbox.run(attempts).unwrap(), [true, false, false]);
        assert_eq!(std::fs::read_to_string(link).unwrap(), "key");
    }
}
