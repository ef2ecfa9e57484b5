//! CEL's standard library and extensions, with a few functions of purlin's.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex};

use cel::common::functions::Function;
use cel::common::types::{CelBool, CelInt, CelString, DYN_TYPE, STRING_TYPE};
use cel::common::value::CowVal;
use cel::{DeclarationError, Env, ExecutionError, RuntimeOptions, extensions};
use purlin_core::{json, lock};
use regex_lite::Regex;

use super::{cost, unknowns, variables};

pub const NAMESPACES: [&str; 7] = ["cel", "ip", "lists", "math", "optional", "sets", "strings"];
/// CEL's loops always end, but nested ones can run for days without a limit.
const MOST_ITERATIONS: u64 = 5_000_000;

type Outcome<'b, 'v> = Result<CowVal<'b, 'v>, ExecutionError>;

pub static ENVIRONMENT: LazyLock<Arc<Env>> =
    LazyLock::new(|| Arc::new(environment().expect("no name is declared twice")));

fn environment() -> Result<Env, DeclarationError> {
    let mut env = Env::stdlib().with_optional_support(true);
    env.set_options(RuntimeOptions::default().with_max_iterations(MOST_ITERATIONS));
    let libraries = [
        extensions::bindings,
        extensions::lists,
        extensions::math,
        extensions::network,
        extensions::sets,
        extensions::strings,
        extensions::two_var_comprehensions,
    ];
    libraries.into_iter().try_for_each(|library| env.add_extension(library))?;
    let functions: [(&str, Vec<_>, Function); 8] = [
        (cost::COUNTED, vec![DYN_TYPE], cost::counted),
        (cost::REPEATED, vec![DYN_TYPE, DYN_TYPE, DYN_TYPE], cost::repeated),
        (unknowns::KNOWN, vec![DYN_TYPE], unknowns::known),
        (unknowns::PRESENT, vec![DYN_TYPE], unknowns::present),
        (unknowns::AMONG, vec![DYN_TYPE, DYN_TYPE], unknowns::among),
        ("fromJson", vec![DYN_TYPE], from_json),
        ("compareVersions", vec![STRING_TYPE, STRING_TYPE], compare_versions),
        ("matches", vec![STRING_TYPE, STRING_TYPE], matches),
    ];
    for (name, arguments, function) in functions {
        env.add_overload(name, name, arguments, function)?;
    }
    env.add_member_overload("matches", "string_matches", STRING_TYPE, vec![STRING_TYPE], matches)?;
    Ok(env)
}

fn text<'a>(arguments: &'a [CowVal<'_, '_>], place: usize) -> &'a str {
    arguments.get(place).and_then(|value| value.downcast_ref::<CelString>()).map_or("", |text| text.inner())
}

/// A value that is not a string passes as it is, since a program may give a policy document either way.
fn from_json<'b, 'v>(mut arguments: Vec<CowVal<'b, 'v>>) -> Outcome<'b, 'v> {
    if let Some(other) = arguments.pop_if(|value| value.downcast_ref::<CelString>().is_none()) {
        return Ok(other);
    }
    let value = json::parse(text(&arguments, 0));
    let value = value.ok_or_else(|| ExecutionError::function_error("fromJson", "the text is not JSON"))?;
    Ok(CowVal::Owned(variables::convert(&value, false)))
}

/// By the numbers that each starts with, so `5.7.mysql_aurora.2` equals `5.7`.
fn compare_versions<'b, 'v>(arguments: Vec<CowVal<'b, 'v>>) -> Outcome<'b, 'v> {
    let numbers = |place| {
        let parts = text(&arguments, place).trim_start_matches('v').split(['.', '-', '+']);
        let numbers = Vec::from_iter(parts.map_while(|part| part.parse::<u64>().ok()));
        Some(numbers).filter(|numbers| !numbers.is_empty()).ok_or_else(|| {
            ExecutionError::function_error("compareVersions", "a version must start with a number")
        })
    };
    let (a, b) = (numbers(0)?, numbers(1)?);
    let mut orders =
        (0..a.len().max(b.len())).map(|place| a.get(place).unwrap_or(&0).cmp(b.get(place).unwrap_or(&0)));
    Ok(CowVal::owned(CelInt::from(orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal) as i64)))
}

/// The library's own would compile the pattern for each resource.
fn matches<'b, 'v>(arguments: Vec<CowVal<'b, 'v>>) -> Outcome<'b, 'v> {
    static COMPILED: LazyLock<Mutex<HashMap<String, Regex>>> = LazyLock::new(Mutex::default);
    let (mut compiled, pattern) = (lock(&COMPILED), text(&arguments, 1));
    if !compiled.contains_key(pattern) {
        let regex = Regex::new(pattern).map_err(|error| ExecutionError::function_error("matches", error))?;
        compiled.insert(pattern.into(), regex);
    }
    Ok(CowVal::owned(CelBool::from(compiled[pattern].is_match(text(&arguments, 0)))))
}
