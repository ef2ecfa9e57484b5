//! The JSON API. Handlers only take a request apart; the modules beside this one do the work.

mod backend;
mod deployments;
mod environments;
mod identity;
mod operations;
mod stacks;
mod webhooks;

pub use self::operations::export_audit;
use crate::http::Route;

pub fn routes() -> Vec<Route> {
    let parts = [
        operations::routes(),
        identity::routes(),
        backend::routes(),
        stacks::routes(),
        environments::routes(),
        deployments::routes(),
        webhooks::routes(),
    ];
    parts.into_iter().flatten().collect()
}
