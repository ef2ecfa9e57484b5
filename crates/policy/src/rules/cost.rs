//! Bounds the memory of one evaluation. The library counts loops, but a few steps that each double a value are enough.

use std::cell::Cell;

use cel::common::ast::{CallExpr, Expr, operators};
use cel::common::types::{CelBytes, CelList, CelMap, CelOptional, CelString};
use cel::common::value::{CowVal, Val};
use cel::{ExecutionError, IdedExpr};

use super::tree::{children, wrap};

pub const COUNTED: &str = "@counted";
pub const REPEATED: &str = "@repeated";
/// In bytes, of all that is built.
const BUDGET: usize = 512 << 20;
const NODE_WEIGHT: usize = 64;
/// These put their argument in as many times as their target says.
const MULTIPLYING: [&str; 2] = ["replace", "join"];

thread_local! {
    static SPENT: Cell<usize> = const { Cell::new(0) };
}

/// An overrun fails the whole, even where `||` has outvoted it.
pub fn within_budget<T>(evaluate: impl FnOnce() -> Result<T, ExecutionError>) -> Result<T, ExecutionError> {
    SPENT.set(0);
    let result = evaluate();
    spend(0).and(result)
}

pub fn is_overrun(error: &ExecutionError) -> bool {
    matches!(error, ExecutionError::IterationBudgetExceeded { .. }) || *error == overrun()
}

fn overrun() -> ExecutionError {
    ExecutionError::function_error("the rule", format!("it builds more than {} MiB of values", BUDGET >> 20))
}

fn spend(bytes: usize) -> Result<(), ExecutionError> {
    SPENT.set(SPENT.get().saturating_add(bytes));
    if SPENT.get() > BUDGET { Err(overrun()) } else { Ok(()) }
}

pub fn counted<'b, 'v>(mut arguments: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let value = arguments.pop().ok_or_else(overrun)?;
    spend(weight(value.as_ref())).map(|()| value)
}

/// Takes a target and what is put into it, and gives the target if the result can fit.
pub fn repeated<'b, 'v>(arguments: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let Ok([target, sought, inserted]) = <[_; 3]>::try_from(arguments) else { return Err(overrun()) };
    let text = |value: &CowVal<'b, 'v>| value.downcast_ref::<CelString>().map(|text| text.inner().to_owned());
    let times = match (text(&target), text(&sought)) {
        (Some(whole), Some(sought)) => whole.matches(&sought).count(),
        _ => target.downcast_ref::<CelList>().map_or(0, |list| list.inner().len()),
    };
    spend(times.saturating_mul(text(&inserted).map_or(0, |text| text.len()))).map(|()| target)
}

fn weight(value: &dyn Val) -> usize {
    if let Some(text) = value.downcast_ref::<CelString>() {
        text.inner().len()
    } else if let Some(bytes) = value.downcast_ref::<CelBytes>() {
        bytes.inner().len()
    } else if let Some(list) = value.downcast_ref::<CelList>() {
        list.inner().iter().map(|item| NODE_WEIGHT + weight(item.as_ref())).sum()
    } else if let Some(map) = value.downcast_ref::<CelMap>() {
        map.values().map(|item| NODE_WEIGHT + weight(item.as_ref())).sum()
    } else {
        value.downcast_ref::<CelOptional>().and_then(CelOptional::inner).map_or(0, weight)
    }
}

/// Makes the expression count whatever it builds.
pub fn meter(expression: &mut IdedExpr) {
    children(expression).into_iter().for_each(meter);
    match &mut expression.expr {
        Expr::List(_) | Expr::Map(_) => children(expression).into_iter().for_each(|part| wrap(part, COUNTED)),
        Expr::Call(call) if builds(call) => {
            foresee(call);
            wrap(expression, COUNTED);
        }
        _ => {}
    }
}

/// A loop's `+` onto its result is counted by the item that it adds.
fn builds(call: &CallExpr) -> bool {
    let is_accumulator =
        |operand: &IdedExpr| matches!(&operand.expr, Expr::Ident(name) if name.starts_with('@'));
    match call.func_name.as_str() {
        operators::ADD => !call.args.iter().any(is_accumulator),
        "or" | "orValue" | "value" => false,
        name => name.starts_with(char::is_alphabetic) && !name.contains('@'),
    }
}

/// The arguments are evaluated twice for this, so only those that hold no such call themselves are taken.
fn foresee(call: &mut CallExpr) {
    let arguments = match call.args.as_slice() {
        _ if !MULTIPLYING.contains(&call.func_name.as_str()) => return,
        [separator] => [separator.clone(), separator.clone()],
        [sought, inserted, ..] => [sought.clone(), inserted.clone()],
        [] => return,
    };
    let mut arguments = Vec::from(arguments);
    if let Some(target) = call.target.as_deref_mut()
        && !arguments.iter_mut().any(has_foresight)
    {
        wrap(target, REPEATED);
        if let Expr::Call(wrapper) = &mut target.expr {
            wrapper.args.extend(arguments);
        }
    }
}

fn has_foresight(expression: &mut IdedExpr) -> bool {
    matches!(&expression.expr, Expr::Call(call) if call.func_name == REPEATED)
        || children(expression).into_iter().any(has_foresight)
}
