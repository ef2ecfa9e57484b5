//! Walking and changing a parsed expression.

use cel::IdedExpr;
use cel::common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr};

use super::functions::NAMESPACES;

/// A namespace, such as `math` in `math.least(...)`, does not count as a child.
pub fn children(expression: &mut IdedExpr) -> Vec<&mut IdedExpr> {
    match &mut expression.expr {
        Expr::Call(call) => operands(call),
        Expr::Select(select) => vec![&mut select.operand],
        Expr::List(list) => list.elements.iter_mut().collect(),
        Expr::Map(map) => {
            let pairs = map.entries.iter_mut().filter_map(|entry| match &mut entry.expr {
                EntryExpr::MapEntry(entry) => Some([&mut entry.key, &mut entry.value]),
                _ => None,
            });
            pairs.flatten().collect()
        }
        Expr::Comprehension(comprehension) => {
            let ComprehensionExpr { iter_range, accu_init, loop_cond, loop_step, result, .. } =
                comprehension.as_mut();
            vec![iter_range, accu_init, loop_cond, loop_step, result]
        }
        _ => Vec::new(),
    }
}

pub fn operands(CallExpr { target, args, .. }: &mut CallExpr) -> Vec<&mut IdedExpr> {
    let is_namespace = |expression: &IdedExpr| matches!(&expression.expr, Expr::Ident(name) if NAMESPACES.contains(&name.as_str()));
    target.as_deref_mut().filter(|target| !is_namespace(target)).into_iter().chain(args).collect()
}

/// Passes the expression's value through a function.
pub fn wrap(expression: &mut IdedExpr, function: &str) {
    let inner = std::mem::take(expression);
    *expression = IdedExpr {
        id: inner.id,
        expr: Expr::Call(CallExpr { func_name: function.into(), target: None, args: vec![inner] }),
    };
}
