//! Parses the command line as Pulumi would, and names what Pulumi has and purlin lacks.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::BoolishValueParser;
use clap::error::{ContextKind, ErrorKind};
use clap::{Arg, ArgAction, Args, CommandFactory, FromArgMatches, Parser, ValueEnum};
use purlin_core::{Error, ErrorClass, Result};

use crate::commands::Command;
use crate::environment::{Environment, OPTION_PREFIX};
use crate::remote::PASSED_ON;

/// Pulumi's flags and commands that purlin refuses, because ignoring one could change a result.
const UNSUPPORTED: &[&str] = &[
    "--attach-debugger",
    "--disable-integrity-checking",
    "--draft",
    "--from",
    "--ignore-protect",
    "--import-file",
    "--output",
    "--override-env",
    "--strict",
    "compliance",
    "convert",
    "edit",
    "group",
    "init",
    "install",
    "issue",
    "logs",
    "open-request",
    "org",
    "provider",
    "referrer",
    "remove",
    "retract",
    "rm",
    "rotate",
    "schedule",
    "settings",
    "tag",
    "upgrade",
    "validate-config",
    "watch",
    "webhook",
];

/// Infrastructure as code: runs Pulumi programs, and keeps their state in a crash-safe journal.
#[derive(Parser)]
#[command(name = "purlin", version, args_override_self = true, max_term_width = 110)]
pub struct Cli {
    #[command(flatten)]
    pub global: Global,
    #[command(flatten)]
    _logging: Logging,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// Run as if started in this folder
    #[arg(short = 'C', long, global = true, value_name = "DIR")]
    pub cwd: Option<PathBuf>,
    /// When to use colours
    #[arg(long, global = true, value_enum, default_value_t = Color::Auto, value_name = "WHEN")]
    pub color: Color,
    /// Never ask a question, and print plain lines
    #[arg(long, global = true)]
    pub non_interactive: bool,
    /// Print stack names as organization/PROJECT/STACK
    #[arg(short = 'Q', long, global = true)]
    pub fully_qualify_stack_names: bool,
    /// Wait this long for a locked stack, such as 30s or 10m
    #[arg(long, global = true, value_name = "DURATION", value_parser = duration)]
    pub lock_timeout: Option<Duration>,
    #[arg(short, long, global = true, hide = true)]
    emoji: bool,
    /// A worker has started this run.
    #[arg(long, global = true, hide = true)]
    pub supervised: bool,
    /// Someone has approved its plan, with the environments as they were.
    #[arg(long, global = true, hide = true)]
    pub approved: bool,
}

/// Pulumi's flags for its own logs. They are accepted, and change nothing.
#[derive(Args, Default)]
pub struct Logging {
    #[arg(short, long, hide = true)]
    verbose: Option<u8>,
    #[arg(long, hide = true)]
    logtostderr: bool,
    #[arg(long, hide = true)]
    logflow: bool,
    #[arg(long, hide = true)]
    tracing: Option<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Color {
    Auto,
    Always,
    #[value(alias = "raw")]
    Never,
}

/// Prints help and ordinary usage errors itself, and then exits.
pub fn parse(environment: &Environment) -> Result<Cli> {
    let mut command = with_output_flag(Cli::command()).mut_subcommands(limit_remote);
    if environment.0.keys().any(|name| name.starts_with(OPTION_PREFIX)) {
        command = each_argument(command, read_from_environment);
    }
    // Allowing `--flag=false` from the start would clutter the help of every flag.
    let matches = match command.clone().try_get_matches() {
        Err(error) if error.kind() == ErrorKind::TooManyValues => {
            each_argument(command, allow_value).try_get_matches()
        }
        matches => matches,
    };
    matches.and_then(|matches| Cli::from_arg_matches(&matches)).map_err(|error| {
        let word = error
            .get(ContextKind::InvalidArg)
            .or(error.get(ContextKind::InvalidSubcommand))
            .map(ToString::to_string);
        let is_unknown = matches!(error.kind(), ErrorKind::UnknownArgument | ErrorKind::InvalidSubcommand);
        match word.filter(|word| is_unknown && UNSUPPORTED.contains(&word.as_str())) {
            Some(word) => Error::new(format!("purlin does not support Pulumi's `{word}` here"))
                .hint("docs/coming-from-pulumi.md lists what purlin has; Pulumi can work on the same stacks")
                .class(ErrorClass::Usage),
            None if error.use_stderr() && std::env::args_os().any(is_secret_flag) => {
                Error::new("the command line is not valid, and is not repeated since it may hold a secret")
                    .hint("write `--secret KEY VALUE`, with quotes around the value, and `--` before one that starts with a dash")
                    .class(ErrorClass::Usage)
            }
            None => error.exit(),
        }
    })
}

fn is_secret_flag(word: OsString) -> bool {
    word == "--secret" || word.as_encoded_bytes().starts_with(b"--secret=")
}

/// A bare number is seconds.
pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().or_else(|| purlin_core::record::parse_duration(text).ok());
    seconds
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .ok_or("write it like 30s, 5m or 1h30m")
}

/// Newer Pulumi releases spell `--json` as `--output json`.
fn with_output_flag(command: clap::Command) -> clap::Command {
    let command = command.mut_subcommands(with_output_flag);
    let has_switch =
        |id: &str| command.get_arguments().any(|argument| argument.get_id() == id && is_switch(argument));
    // For a deployment it would mean a summary, and not the events.
    if !has_switch("json") || has_switch("show_sames") {
        return command;
    }
    let output = Arg::new("output").long("output").hide(true).value_parser(["default", "text", "json"]);
    command.arg(output).mut_arg("json", |json| json.default_value_if("output", "json", "true"))
}

/// A flag that the server would not get must not be ignored.
fn limit_remote(command: clap::Command) -> clap::Command {
    let ids = Vec::from_iter(command.get_arguments().map(|argument| argument.get_id().to_string()));
    if !ids.iter().any(|id| id == "remote") {
        return command;
    }
    let others = ids.into_iter().filter(|id| !id.starts_with("remote") && !PASSED_ON.contains(&id.as_str()));
    command.mut_arg("remote", |remote| remote.conflicts_with_all(others))
}

fn each_argument(command: clap::Command, change: fn(Arg) -> Arg) -> clap::Command {
    command.mut_args(change).mut_subcommands(|subcommand| each_argument(subcommand, change))
}

fn is_switch(argument: &Arg) -> bool {
    matches!(argument.get_action(), ArgAction::SetTrue)
}

fn allow_value(argument: Arg) -> Arg {
    if !is_switch(&argument) {
        return argument;
    }
    let optional = argument.action(ArgAction::Set).num_args(0..=1).require_equals(true);
    optional.default_missing_value("true").default_value("false").value_parser(BoolishValueParser::new())
}

fn read_from_environment(argument: Arg) -> Arg {
    let Some(name) =
        argument.get_long().map(|long| format!("{OPTION_PREFIX}{}", long.to_uppercase().replace('-', "_")))
    else {
        return argument;
    };
    let argument =
        if is_switch(&argument) { argument.value_parser(BoolishValueParser::new()) } else { argument };
    argument.env(name).hide_env(true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_definition_is_sound_in_all_its_forms() {
        with_output_flag(Cli::command()).mut_subcommands(limit_remote).debug_assert();
        each_argument(each_argument(Cli::command(), read_from_environment), allow_value).debug_assert();
    }
}
