//! What programs must read in order to run, wherever they are installed.
//!
//! The folder above a `bin` is seldom allowed whole: `~/.cargo`, `~/.pulumi` and `/opt/NAME` have credentials too.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::programs::is_executable;

/// Landlock itself guards what `/proc` has of other processes, apart from what `ps` shows.
const SYSTEM: &str = "/bin /sbin /lib /lib32 /lib64 /nix/store /gnu/store /snap /proc /sys/devices/system \
    /sys/fs/cgroup /sys/kernel/mm /run/systemd/resolve /run/resolvconf /var/lib/ca-certificates";
const SYSTEM_PREFIXES: [&str; 2] = ["/usr", "/usr/local"];
/// The rest of `/etc` may have a service's settings and keys. A last `*` stands for any text.
const ETC: &str = "alternatives ca-certificates crypto-policies debian_version fonts gai.conf gitattributes gitconfig \
    group host.conf hostname hosts java* ld.so.* ld-musl-* locale.alias localtime lsb-release mime.types networks \
    npmrc nsswitch.conf os-release passwd perl pip.conf pki/ca-trust pki/tls/cert.pem pki/tls/certs \
    pki/tls/openssl.cnf protocols python* resolv.conf services ssh/ssh_config ssh/ssh_config.d ssh/ssh_known_hosts \
    ssl/cert.pem ssl/certs ssl/openssl.cnf terminfo timezone wgetrc";
/// What an installation has beside its `bin`, with the folders of conda's compilers.
const INSTALLED: &str = "bin sbin lib lib32 lib64 libexec include share pyvenv.cfg ssl/cacert.pem ssl/cert.pem \
    ssl/openssl.cnf x86_64-* aarch64-*";
const HOMEBREW: &str = "Cellar opt etc/ca-certificates etc/openssl@3";
/// What pyenv, asdf and their like have beside their `shims`.
const MANAGED: &str = "bin libexec lib plugins pyenv.d version versions installs";
/// These mark Go, a JDK and Yarn, whose installations hold nothing else.
const SELF_CONTAINED: [&str; 3] = ["pkg/tool", "lib/jrt-fs.jar", "bin/yarn.js"];

#[derive(Default)]
struct Search {
    needed: Vec<PathBuf>,
    searched: BTreeSet<PathBuf>,
}

/// Each of `programs` is a program, or a folder of them.
pub fn needed_by(programs: &[PathBuf]) -> Vec<PathBuf> {
    let mut search = Search::default();
    search.needed.extend(SYSTEM.split_whitespace().map(PathBuf::from));
    search.add_parts(Path::new("/etc"), ETC);
    for prefix in SYSTEM_PREFIXES {
        search.add_parts(Path::new(prefix), INSTALLED);
    }
    for path in programs {
        if path.is_dir() {
            search.add_folder(path);
        } else if is_executable(path) {
            // A virtual environment's Python is a link, and needs what is at both ends.
            search.add_program(path);
            search.follow(path);
        } else {
            search.needed.push(path.clone());
        }
    }
    search.needed
}

impl Search {
    fn add_folder(&mut self, folder: &Path) {
        let Ok(folder) = folder.canonicalize() else { return };
        if !self.searched.insert(folder.clone()) {
            return;
        }
        match (folder.parent(), folder.file_name().and_then(|name| name.to_str())) {
            (Some(prefix), Some("bin" | "sbin")) => self.add_installation(prefix),
            (Some(manager), Some("shims")) => self.add_parts(manager, MANAGED),
            _ => {}
        }
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|kind| kind.is_symlink()) && is_executable(&entry.path()) {
                self.follow(&entry.path());
            }
        }
        self.needed.push(folder);
    }

    fn follow(&mut self, link: &Path) {
        if let Ok(program) = link.canonicalize()
            && !program.parent().is_some_and(|folder| self.searched.contains(folder))
        {
            self.add_program(&program);
        }
    }

    fn add_program(&mut self, program: &Path) {
        if let Some(packages) = program.ancestors().filter(|folder| folder.ends_with("node_modules")).last() {
            self.needed.push(packages.into());
        } else if let Some(folder) = program.parent().filter(|folder| folder.ends_with("bin")) {
            self.add_folder(folder);
        } else {
            self.needed.push(program.into());
        }
    }

    fn add_installation(&mut self, prefix: &Path) {
        if SELF_CONTAINED.iter().any(|mark| prefix.join(mark).exists()) {
            self.needed.push(prefix.into());
        }
        if prefix.join("Cellar").is_dir() {
            self.add_parts(prefix, HOMEBREW);
        }
        self.add_parts(prefix, INSTALLED);
        let settings = std::fs::read_to_string(prefix.join("pyvenv.cfg")).unwrap_or_default();
        if let Some(base) = settings.lines().find_map(|line| line.strip_prefix("home = ")) {
            self.add_folder(Path::new(base));
        }
    }

    fn add_parts(&mut self, folder: &Path, parts: &str) {
        for part in parts.split_whitespace() {
            let Some(start) = part.strip_suffix('*') else {
                self.needed.push(folder.join(part));
                continue;
            };
            let entries = folder.read_dir().into_iter().flatten().flatten();
            let fitting = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(start));
            self.needed.extend(fitting.map(|entry| entry.path()));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::access::publish;

    #[test]
    fn installations_are_found_through_links_and_their_credentials_are_left_out() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let needed = "python/bin/python python/lib/os.py venv/bin/poetry venv/lib/poetry.py go/bin/go go/src/fmt \
            go/pkg/tool/compile .pyenv/shims/python .pyenv/versions/3/python .cargo/bin/cargo single/tool \
            node/node_modules/npm/bin/npm node/node_modules/npm/index.js";
        let private = ".cargo/credentials.toml .aws/credentials python/etc/settings single/.env";
        for name in needed.split_whitespace().chain(private.split_whitespace()) {
            std::fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
            std::fs::write(root.join(name), "").unwrap();
            publish(&root.join(name), true).unwrap();
        }
        std::fs::create_dir(root.join("bin")).unwrap();
        for (link, target) in [
            ("bin/poetry", "venv/bin/poetry"),
            ("venv/bin/python", "python/bin/python"),
            ("bin/tool", "single/tool"),
            ("bin/npm", "node/node_modules/npm/bin/npm"),
        ] {
            std::os::unix::fs::symlink(root.join(target), root.join(link)).unwrap();
        }
        let found = needed_by(&["bin", "go/bin", ".pyenv/shims", ".cargo/bin"].map(|name| root.join(name)));
        let is_allowed = |name: &str| found.iter().any(|path| root.join(name).starts_with(path));
        assert_eq!(needed.split_whitespace().find(|name| !is_allowed(name)), None);
        assert_eq!(private.split_whitespace().find(|name| is_allowed(name)), None);
    }
}
