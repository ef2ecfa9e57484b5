//! Makes `docs/reference.md` of the parser's definition, and holds the page to it.

use std::collections::HashMap;
use std::path::Path;

use clap::{Arg, ArgAction, Command};

use super::{definition, is_switch};

const REWRITE: &str = "REWRITE_REFERENCE";
/// An option that so many commands have alike is described once.
const SHARED_FROM: usize = 3;
const NO_HEADING: &str = "Common";

/// Lists each command with its whole name, before its subcommands.
pub fn commands(root: &Command) -> Vec<(String, &Command)> {
    let inner = root.get_subcommands().filter(|subcommand| !subcommand.is_hide_set()).flat_map(commands);
    let inner = inner.map(|(path, command)| (format!("{} {path}", root.get_name()), command));
    [(root.get_name().to_owned(), root)].into_iter().chain(inner).collect()
}

pub fn shown_arguments(command: &Command) -> impl Iterator<Item = &Arg> {
    command.get_arguments().filter(|argument| !argument.is_hide_set())
}

pub fn help_of(argument: &Arg) -> String {
    argument.get_help().map(ToString::to_string).unwrap_or_default()
}

pub fn value_name(argument: &Arg) -> String {
    argument.get_value_names().unwrap_or_default().join(" ")
}

fn heading_of(option: &Arg) -> &str {
    option.get_help_heading().unwrap_or(NO_HEADING)
}

fn as_typed(argument: &Arg) -> String {
    let (value, Some(long)) = (value_name(argument), argument.get_long()) else {
        return value_name(argument);
    };
    let short = argument.get_short().map(|short| format!("-{short}, ")).unwrap_or_default();
    let value = match argument.get_num_args().is_some_and(|count| count.min_values() == 0) {
        _ if is_switch(argument) => String::new(),
        true if argument.is_require_equals_set() => format!("[={value}]"),
        true => format!(" [{value}]"),
        false => format!(" {value}"),
    };
    format!("{short}--{long}{value}")
}

fn describe(argument: &Arg) -> String {
    let mut line = format!("- `{}`: {}", as_typed(argument), help_of(argument));
    let possible = argument.get_possible_values();
    let values = Vec::from_iter(possible.iter().map(|value| value.get_name().to_owned()));
    let defaults = argument.get_default_values().iter().map(|value| value.to_string_lossy().into_owned());
    let notes = [
        ("one of", !argument.is_hide_possible_values_set(), values),
        ("default", !argument.is_hide_default_value_set(), defaults.collect()),
        ("variable", true, Vec::from_iter(argument.get_env().map(|name| name.display().to_string()))),
    ];
    for (label, is_shown, words) in notes {
        if is_shown && !words.is_empty() && !is_switch(argument) {
            line += &format!(" [{label}: `{}`]", words.join("`, `"));
        }
    }
    line + "\n"
}

fn identity(option: &Arg) -> (String, String) {
    (heading_of(option).to_owned(), describe(option))
}

fn synopsis(path: &str, command: &Command) -> String {
    let needed =
        shown_arguments(command).filter(|argument| argument.is_positional() || argument.is_required_set());
    let words = needed.map(|argument| {
        let dashes = if argument.is_last_set() { "-- " } else { "" };
        let more = if matches!(argument.get_action(), ArgAction::Append) { "..." } else { "" };
        let name = argument.get_long().map(|long| format!("--{long} ")).unwrap_or_default();
        let word = format!("{dashes}{name}{}{more}", value_name(argument));
        if argument.is_required_set() { format!(" {word}") } else { format!(" [{word}]") }
    });
    path.to_owned() + &String::from_iter(words)
}

/// The shared options, by heading. Of several options with one name, only the commonest counts as shared.
struct Shared<'a>(Vec<(&'a str, Vec<&'a Arg>)>);

impl<'a> Shared<'a> {
    fn among(commands: &[(String, &'a Command)]) -> Self {
        let all = commands.iter().flat_map(|(_, command)| shown_arguments(command));
        let options = Vec::from_iter(all.filter(|argument| !argument.is_positional()));
        let mut counts = HashMap::new();
        for option in &options {
            *counts.entry(identity(option)).or_insert(0) += 1;
        }
        let count = |option: &Arg| counts[&identity(option)];
        let mut shared = Self(Vec::new());
        for option in options.iter().filter(|option| count(option) >= SHARED_FROM) {
            let heading = heading_of(option);
            if shared.0.iter().all(|(known, _)| *known != heading) {
                shared.0.push((heading, Vec::new()));
            }
            let (_, group) = shared.0.iter_mut().find(|(known, _)| *known == heading).unwrap();
            match group.iter_mut().find(|known| known.get_long() == option.get_long()) {
                Some(conflict) if count(conflict) < count(option) => *conflict = option,
                Some(_) => {}
                None => group.push(option),
            }
        }
        shared
    }

    /// Takes the shared ones out of `options`, and says which they are.
    fn take_from(&self, options: &mut Vec<&Arg>) -> Vec<String> {
        let mention = |(heading, group): &(&str, Vec<&Arg>)| {
            let mut take =
                |shared: &Arg| options.extract_if(.., |it| identity(it) == identity(shared)).count();
            let taken = group.iter().filter(|option| take(option) > 0);
            let names = Vec::from_iter(taken.filter_map(|option| option.get_long()));
            let link = format!("[{heading}](#{})", heading.to_lowercase().replace(' ', "-"));
            match names.len() {
                0 => None,
                count if count == group.len() => Some(format!("all of {link}")),
                _ => Some(format!("`--{}` of {link}", names.join("` `--"))),
            }
        };
        self.0.iter().filter_map(mention).collect()
    }
}

fn section(path: &str, command: &Command, shared: &Shared<'_>) -> String {
    let level = if path.matches(' ').count() > 1 { "###" } else { "##" };
    let mut text = format!("\n{level} `{}`\n\n{}.", synopsis(path, command), command.get_about().unwrap());
    text.extend(command.get_after_help().map(|more| format!(" {more}")));
    let aliases = Vec::from_iter(command.get_all_aliases());
    text.extend((!aliases.is_empty()).then(|| format!(" Also called `{}`.", aliases.join("`, `"))));
    let handed_down =
        shown_arguments(command).filter(|argument| argument.is_global_set() && command.has_subcommands());
    let handed_down = Vec::from_iter(handed_down.filter_map(Arg::get_long));
    if !handed_down.is_empty() {
        text += &format!(" Its subcommands take `--{}` too.", handed_down.join("`, `--"));
    }
    let (positionals, mut options): (Vec<_>, Vec<_>) =
        shown_arguments(command).partition(|argument| argument.is_positional());
    let mentions = shared.take_from(&mut options);
    let mut lines = Vec::from_iter(positionals.into_iter().chain(options).map(describe));

    lines.extend((!mentions.is_empty()).then(|| format!("- Shared: {}\n", mentions.join("; "))));
    format!("{text}\n{}{}", if lines.is_empty() { "" } else { "\n" }, lines.concat())
}

fn page(root: &Command) -> String {
    let commands = &commands(root)[1..];
    let shared = Shared::among(commands);
    let mut page = format!(
        "# Command reference\n\n\
         <!-- Generated. `{REWRITE}=1 cargo test --workspace --bin purlin reference` writes it again. -->\n\n\
         Every command, with what its `--help` says. [Command line](cli.md) has exit codes and variables, and\n\
         [Coming from Pulumi](coming-from-pulumi.md) the flags that are accepted only for Pulumi's sake.\n\
         A switch also takes `=true` or `=false`.\n\n## Shared options\n\n### Every command\n\n"
    );
    page.extend(shown_arguments(root).map(describe));
    for (heading, group) in &shared.0 {
        page += &format!("\n### {heading}\n\n");
        page.extend(group.iter().map(|option| describe(option)));
    }
    page.extend(commands.iter().map(|(path, command)| section(path, command, &shared)));
    page
}

#[test]
fn the_reference_is_current() {
    let (path, page) =
        (Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/reference.md"), page(&definition()));
    if std::env::var_os(REWRITE).is_some() {
        fs_err::write(&path, &page).unwrap();
    }
    let written = fs_err::read_to_string(path).unwrap().replace("\r\n", "\n");
    let difference = similar::TextDiff::from_lines(&written, &page).unified_diff().to_string();
    assert!(difference.is_empty(), "{difference}\nset {REWRITE}=1 to write docs/reference.md again");
}
