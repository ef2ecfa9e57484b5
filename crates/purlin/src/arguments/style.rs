//! Holds all commands, arguments and flags to one style.

use std::any::TypeId;
use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Arg, ArgAction, Command};

use super::reference::{commands, help_of, shown_arguments, value_name};
use super::{definition, is_switch};

/// A command that has one of these names has them all.
const SYNONYMS: [&[&str]; 4] =
    [&["ls", "list"], &["rm", "remove", "delete"], &["cp", "copy"], &["mv", "move"]];
/// Switches that mean the same everywhere: the long name, the short one, and how the help starts.
const SWITCHES: [(&str, Option<char>, &str); 3] = [
    ("json", Some('j'), "Print JSON"),
    ("yes", Some('y'), "Go ahead without asking"),
    ("show-secrets", None, "Show secrets in clear"),
];

fn fault_in_help(help: &str) -> Option<&'static str> {
    let faults = [
        (!help.starts_with(char::is_uppercase), "needs help that starts with a capital"),
        (help.ends_with('.'), "has help with a final full stop"),
        (help.contains("Default:"), "must write `[default: ...]`"),
    ];
    faults.into_iter().find_map(|(applies, fault)| applies.then_some(fault))
}

fn fault_in_command(command: &Command) -> Option<&'static str> {
    let names = BTreeSet::from_iter(command.get_all_aliases().chain([command.get_name()]));
    let is_partial =
        |set: &&[&str]| (1..set.len()).contains(&set.iter().filter(|name| names.contains(*name)).count());
    let about = command.get_about().map(ToString::to_string).unwrap_or_default();
    fault_in_help(&about).or(SYNONYMS.iter().any(is_partial).then_some("lacks a usual alias"))
}

fn fault_in_argument(argument: &Arg) -> Option<&'static str> {
    let (help, kind) = (help_of(argument), argument.get_value_parser().type_id());
    let is_one_of = |kinds: &[TypeId]| !argument.is_positional() && kinds.iter().any(|other| kind == *other);
    let value_names: &[&str] = match argument.get_long() {
        _ if kind == TypeId::of::<PathBuf>() => &["FILE", "DIR", "PATH"],
        _ if is_one_of(&[TypeId::of::<Duration>()]) => &["DURATION"],
        _ if is_one_of(&[TypeId::of::<usize>(), TypeId::of::<u64>(), TypeId::of::<NonZeroUsize>()]) => &["N"],
        Some("stack" | "source" | "dest") => &["STACK"],
        _ => &[],
    };
    let usual = SWITCHES.iter().find(|(long, ..)| is_switch(argument) && argument.get_long() == Some(long));
    let is_repeatable = !argument.is_positional() && matches!(argument.get_action(), ArgAction::Append);
    let faults = [
        (
            !value_names.is_empty() && !value_names.contains(&value_name(argument).as_str()),
            "names its value unlike others",
        ),
        (
            usual.is_some_and(|(_, short, start)| argument.get_short() != *short || !help.starts_with(start)),
            "differs from its namesakes",
        ),
        (is_repeatable != help.contains(". Repeatable"), "must say `Repeatable` if it is, and only then"),
    ];
    fault_in_help(&help).or(faults.into_iter().find_map(|(applies, fault)| applies.then_some(fault)))
}

#[test]
fn all_commands_speak_with_one_voice() {
    let (root, mut faults) = (definition(), Vec::new());
    for (path, command) in commands(&root) {
        faults.extend(fault_in_command(command).map(|fault| format!("`{path}` {fault}")));
        for argument in shown_arguments(command) {
            faults.extend(
                fault_in_argument(argument).map(|fault| format!("`{path}`: {} {fault}", argument.get_id())),
            );
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
