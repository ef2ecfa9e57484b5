use std::sync::Arc;

use clap::Args;
use purlin_config::Data;
use purlin_core::{Diagnostic, Error, Kind, Properties, Result, Value};
use purlin_planner::comparison::{self, is_undecided};
use purlin_planner::differences;
use purlin_report::comparison::Report;
use purlin_state::{Stack, State};

use super::history;
use crate::context::Context;
use crate::exposure::Masking;
use crate::keyring::PastKeys;

#[derive(Args)]
pub struct Diff {
    /// A version from `stack history`, or 0 for an empty stack [default: the one before the last update]
    from: Option<usize>,
    /// The version to compare it with [default: the present state]
    to: Option<usize>,
    /// Print JSON
    #[arg(short, long)]
    json: bool,
    /// Show secrets in clear
    #[arg(long)]
    show_secrets: bool,
    /// Show URNs instead of names
    #[arg(short = 'u', long)]
    show_urns: bool,
}

/// One of the two things that are compared.
#[derive(Default)]
struct Side {
    state: State,
    settings: Properties,
    /// The update whose settings these are.
    version: usize,
}

impl Diff {
    pub fn run(self, context: &Context, stack: &Stack) -> Result<()> {
        let latest = stack.history(0, 1)?.first().map_or(0, |update| update.version);
        let from = self.from.unwrap_or(latest.saturating_sub(1));
        let masking = Masking::of_states(context, stack)?;
        let read = |version| Side::read(stack, version, latest, &masking);
        let mut sides = [read(Some(from))?, read(self.to)?];

        let (keys, mut obstacle) = (PastKeys::new(context, stack), None);
        for side in &mut sides {
            let unsealed = [keys.unseal(&mut side.state), side.unseal_settings(&keys)];
            obstacle = obstacle.or(unsealed.into_iter().find_map(Result::err));
            masking.mark(&mut side.state.snapshot);
        }
        if self.show_secrets {
            obstacle.take().map_or(Ok(()), Err)?;
            sides.iter_mut().for_each(Side::reveal);
        }

        let [old, new] = &sides;
        let comparison = comparison::compare(&old.state.snapshot, &new.state.snapshot);
        let config = differences::between(&old.settings, &new.settings);
        let within = comparison.resources.iter().flat_map(|it| [&it.inputs, &it.outputs, &it.options]);
        if let Some(obstacle) = obstacle
            && within.chain([&comparison.outputs, &config]).flatten().any(is_undecided)
        {
            context.terminal.say(&not_compared(&obstacle));
        }
        let report = Report { from, to: self.to, comparison: &comparison, config: &config };
        if self.json {
            context.terminal.print_json(&report.to_json()?)
        } else {
            context.terminal.print(&report.to_text(context.terminal.palette, self.show_urns))
        }
    }
}

pub fn not_compared(obstacle: &Error) -> Diagnostic {
    let hint = obstacle.diagnostics.first().and_then(|diagnostic| diagnostic.hint.clone());
    Diagnostic { hint, ..Diagnostic::warning(format!("secrets are not compared: {obstacle}")) }
}

impl Side {
    /// The present state, which is `None`, goes with the settings of the latest update.
    fn read(stack: &Stack, version: Option<usize>, latest: usize, masking: &Masking) -> Result<Self> {
        let state = match version {
            Some(0) => return Ok(Self::default()),
            Some(version) => history::version(stack, version)?,
            None => stack.load()?,
        };
        let version = version.unwrap_or(latest);
        let mut update = stack.history(latest.saturating_sub(version), 1)?.pop().unwrap_or_default();
        masking.conceal(&mut update)?;
        let settings = history::settings(&update)?.into_iter().map(|(key, data)| (key, to_value(&data)));
        Ok(Self { state, settings: settings.collect(), version })
    }

    fn unseal_settings(&mut self, keys: &PastKeys<'_>) -> Result<()> {
        let mut failure = None;
        for setting in self.settings.values_mut() {
            setting.walk_mut(&mut |value| {
                let Kind::Sealed(ciphertext) = &value.kind else { return };
                match keys.decrypt_setting(self.version, ciphertext) {
                    Ok(text) => value.kind = Kind::String(text),
                    Err(error) => failure = Some(error),
                }
            });
        }
        failure.map_or(Ok(()), Err)
    }

    fn reveal(&mut self) {
        let stored =
            self.state.snapshot.records.iter_mut().flat_map(|record| Arc::make_mut(record).values_mut());
        stored
            .chain(self.settings.values_mut())
            .for_each(|value| value.walk_mut(&mut |it| it.secret = false));
    }
}

fn to_value(data: &Data) -> Value {
    if let Some(ciphertext) = data.ciphertext() {
        return Value::from(Kind::Sealed(ciphertext.to_owned())).secret_if(true);
    }
    match data {
        Data::Null => Value::default(),
        Data::Bool(flag) => (*flag).into(),
        // As a float, a long number would lose digits, and two could pass for one.
        Data::Number(digits) => {
            let exact = digits.parse::<f64>().ok().filter(|number| number.to_string() == *digits);
            exact.map_or_else(|| digits.as_str().into(), Value::from)
        }
        Data::Text(text) => text.as_str().into(),
        Data::List(items) => items.iter().map(to_value).collect::<Vec<_>>().into(),
        Data::Map(map) => {
            map.iter().map(|(key, item)| (key.clone(), to_value(item))).collect::<Properties>().into()
        }
    }
}
