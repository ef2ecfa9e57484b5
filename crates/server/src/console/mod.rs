//! The console: pages drawn on the server, which work without their one script.
//!
//! Templates escape all that they are given. Only other templates and the graph's SVG are put in as they are.

mod administration;
mod deployments;
mod environments;
mod frame;
mod policy;
mod sign_in;
mod stack;
mod stacks;
mod tint;
mod tokens;
mod webhooks;

pub use self::frame::refused;
use crate::http::{Access, Call, Input, Interface, Route, Untyped};
use crate::refusal::{Refusal, Result};

pub fn routes() -> Vec<Route> {
    let parts = [
        vec![local("GET /assets/{name}", Access::Public, asset)],
        sign_in::routes(),
        stacks::routes(),
        stack::routes(),
        deployments::routes(),
        environments::routes(),
        policy::routes(),
        tokens::routes(),
        administration::routes(),
        webhooks::routes(),
    ];
    parts.into_iter().flatten().collect()
}

fn page<I: Input, F: Future<Output = Result<Untyped>> + Send + 'static>(
    line: &'static str,
    access: Access,
    handler: fn(Call, I) -> F,
) -> Route {
    Route { face: Interface::Page, ..Route::new(line, access, handler) }
}

/// A page that `purlin console` has too.
fn local<I: Input, F: Future<Output = Result<Untyped>> + Send + 'static>(
    line: &'static str,
    access: Access,
    handler: fn(Call, I) -> F,
) -> Route {
    Route { face: Interface::LocalPage, ..page(line, access, handler) }
}

async fn asset(call: Call, _: ()) -> Result<Untyped> {
    let (content_type, content) = match call.parameter("name") {
        "console.css" => ("text/css; charset=utf-8", include_str!("../../assets/console.css")),
        "console.js" => ("text/javascript; charset=utf-8", include_str!("../../assets/console.js")),
        "icon.svg" => ("image/svg+xml", include_str!("../../assets/icon.svg")),
        _ => return Err(Refusal::missing("such file")),
    };
    Untyped::of(content_type, content).with("cache-control", "max-age=300")
}
