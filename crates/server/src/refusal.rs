//! Why a request was not carried out.

use axum::http::StatusCode;
use purlin_core::diagnostic::with_causes;
use purlin_core::{Error, ErrorClass};
use serde::Serialize;
use utoipa::ToSchema;

pub type Result<T, E = Refusal> = std::result::Result<T, E>;

#[derive(Debug, Serialize, ToSchema)]
pub struct Refusal {
    #[serde(skip)]
    pub status: StatusCode,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

impl Refusal {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), hint: None }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn unidentified(message: impl Into<String>) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, message)
    }

    pub fn forbidden(message: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, message)
    }

    pub fn missing(what: impl std::fmt::Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, format!("there is no {what}"))
    }

    pub fn conflict(message: impl Into<String>) -> Self {
        Self::new(StatusCode::CONFLICT, message)
    }

    pub fn fault(cause: impl std::fmt::Display) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, cause.to_string())
    }

    /// For a failure that the caller's input has caused.
    pub fn of_input(error: Error) -> Self {
        error.class(ErrorClass::Usage).into()
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let status = match error.class {
            ErrorClass::Usage => StatusCode::BAD_REQUEST,
            ErrorClass::NoSuchStack => StatusCode::NOT_FOUND,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        let first = error.diagnostics.first();
        let site = first.and_then(|diagnostic| diagnostic.site.as_ref());
        let place = site.map(|site| format!("{site}: ")).unwrap_or_default();
        let hint = first.and_then(|diagnostic| diagnostic.hint.clone());
        Self { status, message: format!("{place}{error}"), hint }
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Error::new(refusal.message).maybe_hint(refusal.hint)
    }
}

impl From<sqlx::Error> for Refusal {
    fn from(error: sqlx::Error) -> Self {
        let message = format!("the server's database failed: {}", with_causes(&error));
        Self::new(StatusCode::SERVICE_UNAVAILABLE, message)
    }
}

impl From<std::io::Error> for Refusal {
    fn from(error: std::io::Error) -> Self {
        Self::fault(with_causes(&error))
    }
}

/// For what a person types as a label.
pub fn check_text(what: &str, text: &str, most: usize) -> Result<()> {
    if text.trim().is_empty() || text.len() > most || text.contains(char::is_control) {
        return Err(Refusal::invalid(format!("{what} must be one line of 1 to {most} bytes")));
    }
    Ok(())
}
