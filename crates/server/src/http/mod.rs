//! The route table, and the guard that every request passes before its handler.

mod access;
mod console_token;
mod exchange;
mod guard;
mod metrics;
mod openapi;
mod paging;
mod route;
mod throttle;

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::{ConnectInfo, Request};
use axum::routing::{MethodFilter, any, on};

pub use self::access::Access;
pub use self::console_token::ConsoleToken;
pub use self::exchange::{Body, Call, Form, Input, Output, Query, Raw, Untyped};
pub use self::guard::{SESSION_COOKIE, check_own_site, csrf_token};
pub use self::metrics::Metrics;
pub use self::openapi::{Description, document};
pub use self::paging::{Page, Paging};
pub use self::route::{Interface, Route};
pub use self::throttle::Throttle;
use crate::app::App;
use crate::{api, console};

/// Nothing is served that is not in here, and the OpenAPI document is made from it.
pub fn routes() -> Vec<Route> {
    api::routes().into_iter().chain(console::routes()).collect()
}

pub fn router(app: &Arc<App>) -> Router {
    let handler = |route: Option<Arc<Route>>| {
        let app = app.clone();
        move |ConnectInfo(peer): ConnectInfo<SocketAddr>, request: Request| {
            guard::answer(app, route, peer, request)
        }
    };
    let mut router = Router::new();
    for route in routes().into_iter().filter(|route| !app.is_local() || route.face == Interface::LocalPage) {
        if let Ok(method) = MethodFilter::try_from(route.method.clone()) {
            router = router.route(route.path, on(method, handler(Some(route.into()))));
        }
    }
    router.method_not_allowed_fallback(handler(None)).fallback(any(handler(None)))
}
