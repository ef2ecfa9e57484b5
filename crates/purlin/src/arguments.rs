//! Parses the command line as Pulumi would, and names what Pulumi has and purlin lacks.

#[cfg(test)]
mod reference;
#[cfg(test)]
mod style;

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{BoolishValueParser, PathBufValueParser, TypedValueParser, ValueParser};
use clap::error::{ContextKind, ErrorKind};
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Args, CommandFactory, FromArgMatches, Parser, ValueEnum};
use purlin_core::version::PULUMI_VERSION;
use purlin_core::{Error, Result};
use purlin_workspace::Variables;
use purlin_workspace::credentials::no_home;
use purlin_workspace::variables::OPTION_PREFIX;

use crate::commands::{Command, shim};
use crate::errors::usage;
use crate::output;
use crate::remote::PASSED_ON;

const VERBOSITY: &str = "verbosity";

/// Pulumi's flags and commands that purlin refuses, because ignoring one could change a result.
const UNSUPPORTED: &[&str] = &[
    "--disable-integrity-checking",
    "--draft",
    "--from",
    "--import-file",
    "--output",
    "--override-env",
    "--strict",
    "config env init",
    "convert",
    "deployment settings",
    "env open-request",
    "env provider",
    "env referrer",
    "env rotate",
    "env schedule",
    "env settings",
    "env tag",
    "env version retract",
    "env webhook",
    "logs",
    "org",
    "policy compliance",
    "policy group",
    "policy install",
    "policy issue",
    "policy remove",
    "policy rm",
    "policy validate-config",
    "stack schedule",
    "stack webhook",
    "state upgrade",
];

/// Infrastructure as code: runs Pulumi programs, and keeps their state in a crash-safe journal.
#[derive(Parser)]
#[command(name = "purlin", version, args_override_self = true, max_term_width = 110)]
pub struct Cli {
    #[command(flatten)]
    pub global: Global,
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
    /// Write a log: 1 to 3 for resources and failures, 4 or more for every call and wait, 9 for their starts too
    #[arg(id = VERBOSITY, short = 'v', long = "verbose", value_name = "LEVEL")]
    pub verbosity: Option<u8>,
    /// Log to standard error, and not to a temporary file
    #[arg(long, global = true)]
    pub logtostderr: bool,
    /// Have plugins log too, among the messages
    #[arg(long, global = true)]
    pub logflow: bool,
    /// Export OpenTelemetry traces to a file://, grpc://, grpcs://, http:// or https:// address
    #[arg(long, global = true, value_name = "URL")]
    pub otel_traces: Option<String>,
    /// Pulumi's older kind of traces. It only gets a warning, so that scripts keep working.
    #[arg(long, global = true, hide = true)]
    pub tracing: Option<String>,
    #[arg(short, long, global = true, hide = true)]
    emoji: bool,
    /// A worker has started this run.
    #[arg(long, global = true, hide = true)]
    pub supervised: bool,
    /// Someone has approved its plan, with the environments as they were.
    #[arg(long, global = true, hide = true)]
    pub approved: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Color {
    Auto,
    Always,
    #[value(alias = "raw")]
    Never,
}

/// Prints help and ordinary usage errors itself, and then exits.
pub fn parse(variables: &Variables) -> Result<Cli> {
    let words = Vec::from_iter(std::env::args_os());
    let mut command = each_argument(definition(), start_at_home);
    if variables.0.keys().any(|name| name.starts_with(OPTION_PREFIX)) {
        command = each_argument(command, read_from_environment);
    }
    // Allowing `--flag=false` from the start would clutter the help of every flag.
    let matches = match command.clone().try_get_matches_from(&words) {
        Err(error) if error.kind() == ErrorKind::TooManyValues => {
            each_argument(command.clone(), allow_value).try_get_matches_from(&words)
        }
        matches => matches,
    };
    let explain = |error: clap::Error| {
        own_words_for(&error, &command, &words).unwrap_or_else(|| print_and_exit(&error))
    };
    let matches = matches.map_err(explain)?;
    refuse_misplaced(&command, &matches)?;
    let mut cli = Cli::from_arg_matches(&matches).map_err(explain)?;
    let levels = std::iter::successors(Some(&matches), |outer| Some(outer.subcommand()?.1));
    cli.global.verbosity = levels.filter_map(|level| level.try_get_one(VERBOSITY).ok()?).last().copied();
    Ok(cli)
}

/// Returns only if the help or the version cannot be written.
fn print_and_exit(error: &clap::Error) -> Error {
    let printed = if error.kind() == ErrorKind::DisplayVersion && shim::is_started_as_pulumi() {
        output::stdout().write_now(format!("{PULUMI_VERSION}\n").as_bytes())
    } else {
        output::stdout().check(error.print())
    };
    match printed {
        Err(failure) if !error.use_stderr() => failure,
        _ => std::process::exit(error.exit_code()),
    }
}

fn definition() -> clap::Command {
    with_output_flag(Cli::command()).mut_subcommands(limit_remote).mut_subcommands(with_verbosity)
}

/// `--verbose` cannot be a global flag, since `whoami` has a `--verbose` of its own.
fn with_verbosity(command: clap::Command) -> clap::Command {
    let command = command.mut_subcommands(with_verbosity);
    let clashes = |flag: &Arg| flag.get_long() == Some("verbose") || flag.get_short() == Some('v');
    if command.get_arguments().any(clashes) {
        return command;
    }
    let flag = Arg::new(VERBOSITY).short('v').long("verbose").value_parser(clap::value_parser!(u8));
    command.arg(flag.hide(true))
}

/// Returns purlin's wording of a usage error, or `None` if the parser's message will do.
fn own_words_for(error: &clap::Error, root: &clap::Command, words: &[OsString]) -> Option<Error> {
    let word = error.get(ContextKind::InvalidArg).or(error.get(ContextKind::InvalidSubcommand));
    let is_unknown = matches!(error.kind(), ErrorKind::UnknownArgument | ErrorKind::InvalidSubcommand);
    let is_pulumis = |word: &String| {
        let command = [path_in(root, words), vec![word]].concat().join(" ");
        UNSUPPORTED.contains(&if word.starts_with('-') { word } else { command.as_str() })
    };
    let may_quote = error.use_stderr() && error.kind() != ErrorKind::MissingRequiredArgument;
    if let Some(word) = word.map(ToString::to_string).filter(|word| is_unknown && is_pulumis(word)) {
        let hint = "docs/coming-from-pulumi.md lists what purlin has; Pulumi can work on the same stacks";
        return Some(usage(format!("purlin does not support Pulumi's `{word}` here")).hint(hint));
    }
    (may_quote && words.iter().any(is_secret_flag)).then(|| {
        usage("the command line is not valid, and is not repeated since it may hold a secret")
            .hint("write `--secret KEY VALUE`, with the value in quotes, and `--` before a leading dash")
    })
}

/// The names of the commands that the words lead through.
fn path_in<'a>(mut command: &'a clap::Command, words: &[OsString]) -> Vec<&'a str> {
    let descend = |word| {
        command = command.find_subcommand(word)?;
        Some(command.get_name())
    };
    words.iter().skip(1).filter_map(descend).collect()
}

/// `stack` and `config` have flags of their own, which `stack --json ls` would otherwise drop.
fn refuse_misplaced(parent: &clap::Command, matches: &ArgMatches) -> Result<()> {
    let Some((name, matches)) = matches.subcommand() else { return Ok(()) };
    let Some(command) = parent.find_subcommand(name) else { return Ok(()) };
    let is_given = |id: &str| matches.value_source(id) == Some(ValueSource::CommandLine);
    let local = command.get_arguments().filter(|flag| !flag.is_global_set() && flag.get_id() != VERBOSITY);
    let given = local.filter(|flag| is_given(flag.get_id().as_str())).find_map(Arg::get_long);
    if let Some((flag, inner)) = given.zip(matches.subcommand_name()) {
        return Err(usage(format!("--{flag} before `{inner}` is a flag of `{}` alone", command.get_name()))
            .hint(format!("put it after `{inner}`, or leave it out")));
    }
    refuse_misplaced(command, matches)
}

/// Returns the name of the first flag that is paired with `true`.
pub fn first_given<const N: usize>(flags: [(&'static str, bool); N]) -> Option<&'static str> {
    flags.into_iter().find_map(|(flag, is_given)| is_given.then_some(flag))
}

fn is_secret_flag(word: &OsString) -> bool {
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
    // A deploying command has an `--output` of its own, which prints a summary and not the events.
    if !has_switch("json") || has_switch("show_sames") {
        return command;
    }
    let output = Arg::new("output").long("output").hide(true).value_parser(["default", "text", "json"]);
    command.arg(output).mut_arg("json", |json| json.default_value_if("output", "json", "true"))
}

/// Makes `--remote` conflict with every flag that the server would not get, so that none is silently ignored.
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

/// Shells leave the `~` of `--file=~/x` as it is, and nobody means a folder of that name.
fn start_at_home(argument: Arg) -> Arg {
    if argument.get_value_parser().type_id() != ValueParser::path_buf().type_id() {
        return argument;
    }
    argument.value_parser(PathBufValueParser::new().try_map(|path| match path.strip_prefix("~") {
        Ok(rest) => std::env::home_dir().map(|home| home.join(rest)).ok_or_else(|| no_home().to_string()),
        Err(_) => Ok(path),
    }))
}

fn read_from_environment(argument: Arg) -> Arg {
    // A flag has only one variable, and its own must not be lost.
    if argument.get_env().is_some() {
        return argument;
    }
    let Some(long) = argument.get_long() else { return argument };
    let name = format!("{OPTION_PREFIX}{}", long.to_uppercase().replace('-', "_"));
    let argument =
        if is_switch(&argument) { argument.value_parser(BoolishValueParser::new()) } else { argument };
    argument.env(name).hide_env(true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_definition_is_sound_in_all_its_forms() {
        definition().debug_assert();
        each_argument(each_argument(definition(), read_from_environment), allow_value).debug_assert();
    }

    /// The message, or `None` if the line is taken.
    fn refusal(line: &str) -> Option<String> {
        let (root, words) = (definition(), Vec::from_iter(line.split(' ').map(OsString::from)));
        match root.clone().try_get_matches_from(&words) {
            Ok(matches) => refuse_misplaced(&root, &matches).err().map(|error| error.to_string()),
            Err(error) => {
                Some(own_words_for(&error, &root, &words).map_or(error.to_string(), |ours| ours.to_string()))
            }
        }
    }

    #[test]
    fn a_flag_that_would_be_ignored_is_refused_by_name() {
        for (line, flag) in [
            ("purlin up --remote --exec-kind auto.local", "--exec-kind"),
            ("purlin destroy --remote --exec-agent tool", "--exec-agent"),
            ("purlin stack --json ls", "--json"),
            ("purlin config --show-secrets env ls", "--show-secrets"),
            ("purlin policy test --json --format sarif", "--format"),
            ("purlin import --file all.json --properties size", "--properties"),
        ] {
            assert!(refusal(line).is_some_and(|message| message.contains(flag)), "{line}");
        }
        for line in
            ["purlin --verbose 3 stack -s dev ls --json", "purlin stack --json", "purlin policy test -j"]
        {
            assert_eq!(refusal(line), None);
        }
    }

    #[test]
    fn a_secret_is_not_repeated() {
        for line in ["purlin config set --secret key two s3cr3t", "purlin config set key --secret --s3cr3t"] {
            assert!(!refusal(line).unwrap().contains("s3cr3t"), "{line}");
        }
        assert!(refusal("purlin config set --secret").unwrap().contains("<KEY>"));
    }

    #[test]
    fn only_pulumis_commands_are_called_so() {
        let is_pulumis = |line| refusal(line).unwrap().contains("Pulumi's");
        assert!(is_pulumis("purlin config -s dev env init") && is_pulumis("purlin esc tag"));
        assert!(!is_pulumis("purlin init") && !is_pulumis("purlin plan edit"));
    }

    #[test]
    fn a_flag_keeps_a_variable_of_its_own() {
        let root = each_argument(definition(), read_from_environment);
        let mut flags = root.find_subcommand("serve").unwrap().get_arguments();
        let database = flags.find(|flag| flag.get_id() == "database").unwrap();
        assert_eq!(database.get_env().unwrap(), purlin_workspace::variables::DATABASE);
    }
}
