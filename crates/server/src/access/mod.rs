//! Who is asking, and what they may do.

pub mod grants;
pub mod oidc;
pub mod people;
mod principal;
mod roles;
pub mod tokens;
pub mod trusts;

pub use self::principal::Principal;
pub use self::roles::{Kind, Object, Role, Scope};
