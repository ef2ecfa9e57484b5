//! The command line: parses arguments, prompts and prints. `purlin_workspace` does the work.

mod allocator;
mod arguments;
mod child;
mod commands;
mod errors;
mod flags;
mod interrupts;
mod output;
mod progress;
mod remote;
mod terminal;

use std::process::ExitCode;
use std::sync::Arc;

use purlin_core::{Context, Diagnostic, ErrorClass, Result};
use purlin_traces::Traces;
use purlin_workspace::{Ui, Variables, Workspace, WorkspaceOptions, variables};

use crate::arguments::{Cli, Global};
use crate::terminal::Terminal;

/// Pulumi's code for a fault in the tool itself.
const INTERNAL_ERROR: u8 = 255;

fn main() -> ExitCode {
    allocator::tune();
    purlin_platform::system::run_main(run).unwrap_or(ExitCode::from(INTERNAL_ERROR))
}

fn run() -> ExitCode {
    let variables = read_variables();
    let parsed = finish_sandbox(&variables).and_then(|()| arguments::parse(&variables));
    let ui: Arc<dyn Ui> = Arc::new(Terminal::new(parsed.as_ref().ok().map(|cli| &cli.global), &variables));
    let result_file = variables.path(variables::RESULT_FILE);
    let result = parsed.and_then(|cli| execute(cli, variables, &ui));
    let Err(error) = output::with_failures(terminal::unless_called_off(result)) else {
        return ExitCode::SUCCESS;
    };
    for diagnostic in &error.diagnostics {
        ui.say(diagnostic);
    }
    if let Some(path) = result_file {
        _ = purlin_server::RunResult::of(&error).write(&path);
    }
    ExitCode::from(match error.class {
        ErrorClass::General | ErrorClass::OverLimit => 1,
        ErrorClass::Usage => 2,
        ErrorClass::NoSuchStack => 6,
        ErrorClass::UnexpectedChanges => 7,
        ErrorClass::Cancelled => 8,
        ErrorClass::Passed(code) => code,
    })
}

fn finish_sandbox(variables: &Variables) -> Result<()> {
    let Some(guards) = variables.text(variables::SANDBOX) else { return Ok(()) };
    purlin_platform::sandbox::guard_from_inside(guards).context("cannot complete the deployment's sandbox")
}

fn execute(Cli { global, command }: Cli, variables: Variables, ui: &Arc<dyn Ui>) -> Result<()> {
    if global.supervised {
        interrupts::interrupt_through_input()?;
    }
    if global.tracing.is_some() {
        ui.say(&Diagnostic::warning("--tracing has no effect").hint("use --otel-traces"));
    }
    let traces = Traces::start(&purlin_traces::Options {
        verbosity: global.verbosity.unwrap_or(0),
        to_stderr: global.logtostderr,
        endpoint: global.otel_traces.clone(),
        user_home: std::env::home_dir(),
    })?;
    if let Some(path) = &traces.log_file {
        ui.note(format!("The log is in {}", path.display()));
    }
    let result = tracing::info_span!("purlin")
        .in_scope(|| command.run(&open_workspace(&global, variables, ui.clone())?));
    if let Err(error) = traces.finish() {
        ui.warn(error);
    }
    result
}

fn read_variables() -> Variables {
    let named = std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value)));
    Variables(named.map(|(name, value)| (purlin_platform::system::variable_name(name), value)).collect())
}

fn open_workspace(global: &Global, variables: Variables, ui: Arc<dyn Ui>) -> Result<Workspace> {
    // The relative paths in other arguments start from there too.
    if let Some(folder) = &global.cwd {
        std::env::set_current_dir(folder).with_context(|| format!("cannot go to {}", folder.display()))?;
    }
    let options = WorkspaceOptions {
        folder: std::env::current_dir()?,
        variables,
        user_home: std::env::home_dir(),
        executable: std::env::current_exe().ok(),
        lock_timeout: global.lock_timeout.unwrap_or_default(),
        plugin_verbosity: if global.logflow { global.verbosity.unwrap_or(0) } else { 0 },
        full_stack_names: global.fully_qualify_stack_names,
    };
    Workspace::open(options, ui)
}
