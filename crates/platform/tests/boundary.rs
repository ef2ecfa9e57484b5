//! Keeps code for one system out of the other crates.

use std::path::Path;

use walkdir::WalkDir;

const SIGNS: &[&str] = &[
    "::unix",
    "::windows",
    "os::fd",
    "(unix",
    "(windows)",
    "target_os",
    "target_family",
    "libc",
    "rustix",
    "signal-hook",
    "signal_hook",
    "tokio::signal",
    "windows-sys",
    "UnixStream",
    "UnixListener",
    "\"/bin/",
    "\"/dev/",
    "\"/proc/",
    "\"/tmp",
    "\"HOME\"",
    "\"bin/",
    ".exe\"",
];

/// By custom, a file's tests come last.
fn offending_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let code = text.lines().take_while(|line| *line != "mod tests {");
    (1..).zip(code).filter(|(_, line)| {
        !line.trim_start().starts_with("//") && SIGNS.iter().any(|sign| line.contains(sign))
    })
}

#[test]
fn only_this_crate_knows_the_system() {
    let own = Path::new(env!("CARGO_MANIFEST_DIR"));
    let entries = WalkDir::new(own.parent().unwrap()).into_iter().filter_entry(|entry| {
        entry.path() != own && !["tests", "tests.rs"].iter().any(|name| entry.file_name() == *name)
    });
    let (mut read, mut found) = (0, Vec::new());
    for path in entries.map(|entry| entry.unwrap().into_path()) {
        if path.extension().is_some_and(|ending| ending == "rs") || path.ends_with("Cargo.toml") {
            let text = std::fs::read_to_string(&path).unwrap();
            let place =
                |(number, line): (usize, &str)| format!("{}:{number}: {}", path.display(), line.trim());
            found.extend(offending_lines(&text).map(place));
            read += 1;
        }
    }
    assert!(read > 100, "only {read} files were found");
    assert!(found.is_empty(), "this belongs in crates/platform:\n{}", found.join("\n"));
}

#[test]
fn comments_and_tests_are_let_be() {
    let text = "// rustix\nuse std::os::unix::fs;\n#[cfg(windows)]\nmod tests {\n    use std::os::unix::fs;";
    assert_eq!(Vec::from_iter(offending_lines(text).map(|(number, _)| number)), [2, 3]);
}
