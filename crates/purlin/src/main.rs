//! The command line: parses arguments, prompts and prints. `purlin_workspace` does the work.

mod arguments;
mod child;
mod commands;
mod flags;
mod interrupts;
mod output;
mod progress;
mod remote;
mod terminal;

use std::process::ExitCode;
use std::sync::Arc;

use purlin_core::{Diagnostic, Error, ErrorClass, Result};
use purlin_workspace::{Ui, Variables, Workspace, WorkspaceOptions, variables};

use crate::arguments::Global;
use crate::terminal::Terminal;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Pulumi's code for a fault in the tool itself.
const INTERNAL_ERROR: u8 = 255;

fn main() -> ExitCode {
    purlin_platform::system::run_main(run).unwrap_or(ExitCode::from(INTERNAL_ERROR))
}

fn run() -> ExitCode {
    let variables = read_variables();
    if variables.flag(variables::SANDBOXED) {
        purlin_platform::sandbox::refuse_outside_callers();
    }
    let parsed = arguments::parse(&variables);
    let ui: Arc<dyn Ui> = Arc::new(Terminal::new(parsed.as_ref().ok().map(|cli| &cli.global), &variables));
    let result = parsed.and_then(|cli| {
        if cli.asks_for_logs {
            let warning =
                Diagnostic::warning("--verbose, --logtostderr, --logflow and --tracing have no effect");
            ui.say(&warning.hint("--debug and --timings show more of a deployment"));
        }
        cli.global.supervised.then(interrupts::interrupt_through_input).transpose()?;
        cli.command.run(&open_workspace(&cli.global, variables, ui.clone())?)
    });
    let Err(error) = output::with_failures(terminal::unless_called_off(result)) else {
        return ExitCode::SUCCESS;
    };
    error.diagnostics.iter().for_each(|diagnostic| ui.say(diagnostic));
    ExitCode::from(match error.class {
        ErrorClass::General => 1,
        ErrorClass::Usage => 2,
        ErrorClass::NoSuchStack => 6,
        ErrorClass::UnexpectedChanges => 7,
        ErrorClass::Cancelled => 8,
        ErrorClass::Passed(code) => code,
    })
}

fn read_variables() -> Variables {
    let named = std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value)));
    Variables(named.map(|(name, value)| (purlin_platform::system::variable_name(name), value)).collect())
}

fn open_workspace(global: &Global, variables: Variables, ui: Arc<dyn Ui>) -> Result<Workspace> {
    // The relative paths in other arguments start from there too.
    if let Some(folder) = &global.cwd {
        std::env::set_current_dir(folder)
            .map_err(|error| Error::from(error).context(format!("cannot go to {}", folder.display())))?;
    }
    let options = WorkspaceOptions {
        folder: std::env::current_dir()?,
        variables,
        user_home: std::env::home_dir(),
        executable: std::env::current_exe().ok(),
        lock_timeout: global.lock_timeout.unwrap_or_default(),
        full_stack_names: global.fully_qualify_stack_names,
    };
    Workspace::open(options, ui)
}
