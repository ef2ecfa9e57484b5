//! CEL has no unknowns, so reading one is made an error. `&&`, `||`, `all` and `exists` outvote errors where they can.

use std::any::Any;
use std::cell::Cell;

use cel::common::ast::{Expr, LiteralValue, operators};
use cel::common::types::{CelBool, CelList, CelMap, CelOptional, Type, UNKNOWN_TYPE};
use cel::common::value::{CowVal, Val};
use cel::{ExecutionError, IdedExpr};

use super::tree::{children, operands, wrap};

pub const KNOWN: &str = "@known";
pub const PRESENT: &str = "@present";
pub const AMONG: &str = "@among";
/// These look at no item of a list or map, or fail by themselves on an unknown.
const SHALLOW: [&str; 12] = [
    operators::LOGICAL_AND,
    operators::LOGICAL_OR,
    operators::CONDITIONAL,
    operators::INDEX,
    operators::OPT_INDEX,
    operators::OPT_SELECT,
    operators::ADD,
    "size",
    "or",
    "orValue",
    "hasValue",
    "value",
];

static TYPE: Type = UNKNOWN_TYPE;

thread_local! {
    static WAS_READ: Cell<bool> = const { Cell::new(false) };
}

#[derive(Clone, Debug)]
pub struct Unknown;

impl Val for Unknown {
    /// Every error about a value asks for its type.
    fn get_type(&self) -> &Type {
        WAS_READ.set(true);
        &TYPE
    }

    fn cel_type() -> &'static Type {
        &TYPE
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v> {
        Box::new(Self)
    }

    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }
}

/// Also says whether an unknown was read.
pub fn watching<T>(evaluate: impl FnOnce() -> T) -> (T, bool) {
    WAS_READ.set(false);
    (evaluate(), WAS_READ.get())
}

fn is_in(value: &dyn Val) -> bool {
    if let Some(list) = value.downcast_ref::<CelList>() {
        list.inner().iter().any(|item| is_in(item.as_ref()))
    } else if let Some(map) = value.downcast_ref::<CelMap>() {
        map.values().any(|item| is_in(item.as_ref()))
    } else if let Some(optional) = value.downcast_ref::<CelOptional>() {
        optional.inner().is_some_and(is_in)
    } else {
        value.as_any().is_some_and(<dyn Any>::is::<Unknown>)
    }
}

fn refusal() -> ExecutionError {
    WAS_READ.set(true);
    ExecutionError::function_error(KNOWN, "it is not known yet")
}

pub fn known<'b, 'v>(mut arguments: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    arguments.pop().filter(|value| !is_in(value.as_ref())).ok_or_else(refusal)
}

pub fn present<'b, 'v>(mut arguments: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    arguments.pop().filter(|value| !value.as_any().is_some_and(<dyn Any>::is::<Unknown>)).ok_or_else(refusal)
}

/// `in`, which is true as soon as a known item is the one.
pub fn among<'b, 'v>(arguments: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let [item, all] = arguments.as_slice() else { return Err(refusal()) };
    let container = all
        .as_container()
        .ok_or_else(|| ExecutionError::no_such_overload("in", vec![all.get_type().name().into()]))?;
    match container.contains(item.as_ref())? {
        false if all.downcast_ref::<CelList>().is_some() && is_in(all.as_ref()) => Err(refusal()),
        is_found => Ok(CowVal::owned(CelBool::from(is_found))),
    }
}

/// The same expression, with every function's arguments checked. Equality would take an unknown for just another value.
pub fn guarded(expression: &IdedExpr) -> IdedExpr {
    let mut copy = expression.clone();
    guard(&mut copy);
    copy
}

fn guard(expression: &mut IdedExpr) {
    children(expression).into_iter().for_each(guard);
    let Expr::Call(call) = &mut expression.expr else { return };
    let is_membership = call.func_name == operators::IN;
    if is_membership {
        call.func_name = AMONG.into();
    } else if SHALLOW.contains(&call.func_name.as_str()) || call.func_name.contains('@') {
        return;
    }
    let mut operands = operands(call);
    operands.truncate(if is_membership { 1 } else { operands.len() });
    // A list or map is not null, whatever is in it.
    let has_null = operands.iter().any(|operand| matches!(&operand.expr, Expr::Literal(LiteralValue::Null)));
    for operand in operands {
        wrap(operand, if has_null { PRESENT } else { KNOWN });
    }
}
