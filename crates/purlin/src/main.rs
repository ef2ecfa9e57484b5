//! The command line, and the wiring of everything below it.

mod application;
mod arguments;
mod backend;
mod commands;
mod context;
mod credentials;
mod deploy;
mod earlier_stacks;
mod environment;
mod exposure;
mod foresight;
mod keyring;
mod neighbours;
mod other_stacks;
mod output;
mod planning;
mod plugins;
mod policing;
mod remote;
mod scratch;
mod selection;
mod server;
mod source;
mod stack_environment;
mod staleness;
mod terminal;
mod trial;
mod upstream;

use std::process::ExitCode;

use purlin_core::{Diagnostic, ErrorClass};

use crate::context::Context;
use crate::environment::Environment;
use crate::terminal::Terminal;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Pulumi's code for a fault in the tool itself.
const INTERNAL_ERROR: u8 = 255;

fn main() -> ExitCode {
    purlin_platform::system::run_main(run).unwrap_or(ExitCode::from(INTERNAL_ERROR))
}

fn run() -> ExitCode {
    let environment = Environment::capture();
    if environment.flag(environment::SANDBOXED) {
        purlin_platform::sandbox::refuse_outside_callers();
    }
    let parsed = arguments::parse(&environment);
    let terminal = Terminal::new(parsed.as_ref().ok().map(|cli| &cli.global), &environment);
    let result = parsed.and_then(|cli| {
        if cli.asks_for_logs {
            let warning =
                Diagnostic::warning("--verbose, --logtostderr, --logflow and --tracing have no effect");
            terminal.say(&warning.hint("--debug and --timings show more of a deployment"));
        }
        cli.global.supervised.then(deploy::interrupt_through_input).transpose()?;
        cli.command.run(&Context::new(&cli.global, environment, terminal)?)
    });
    let Err(error) = output::with_failures(terminal::unless_called_off(result)) else {
        return ExitCode::SUCCESS;
    };
    error.diagnostics.iter().for_each(|diagnostic| terminal.say(diagnostic));
    ExitCode::from(match error.class {
        ErrorClass::General => 1,
        ErrorClass::Usage => 2,
        ErrorClass::NoSuchStack => 6,
        ErrorClass::UnexpectedChanges => 7,
        ErrorClass::Cancelled => 8,
        ErrorClass::Passed(code) => code,
    })
}
