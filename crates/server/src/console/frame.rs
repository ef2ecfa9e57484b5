//! What is around every page, and what its templates can ask.

use askama::Template;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};

use super::sign_in;
use crate::access::Role;
use crate::http::{Call, Untyped, csrf_token};
use crate::refusal::{Refusal, Result};

/// A link in the sidebar: its path, its label, and its icon's outline.
type Section = (&'static str, &'static str, &'static str);

const BROWSING: [Section; 5] = [
    ("/", "Stacks", "M12 3 3 8l9 5 9-5-9-5ZM3 12.5l9 5 9-5M3 17l9 5 9-5"),
    ("/deployments", "Deployments", "M12 16V4m-5 5 5-5 5 5M4 16v4h16v-4"),
    ("/search", "Resources", "M10.5 4a6.5 6.5 0 1 0 0 13 6.5 6.5 0 0 0 0-13ZM15.5 15.5 21 21"),
    ("/environments", "Environments", "M4 7h9m4 0h3M4 17h3m4 0h9M13 4v6h4V4ZM7 14v6h4v-6Z"),
    ("/policy", "Policy", "M12 3 4 6v6c0 5 4 8 8 9 4-1 8-4 8-9V6l-8-3ZM9 12l2 2 4-4"),
];
const TOKENS: Section = ("/tokens", "Tokens", "M8 11a4 4 0 1 0 0 8 4 4 0 0 0 0-8ZM11 12l9-8M16.5 7.5l3 3");
const ADMINISTRATION: [Section; 3] = [
    (
        "/teams",
        "Teams",
        "M9 4a4 4 0 1 0 0 8 4 4 0 0 0 0-8ZM2 21c0-8 14-8 14 0M16 4c4 1 4 7 0 8M19 16c2 1 3 3 3 5",
    ),
    ("/webhooks", "Webhooks", "M13 2 4 14h7l-1 8 9-12h-7l1-8Z"),
    ("/audit", "Audit log", "M5 3h14v18H5ZM9 8h6M9 12h6M9 16h3"),
];

#[derive(Template)]
#[template(path = "frame.html")]
struct Frame<'a> {
    call: &'a Call,
    title: &'a str,
    section: &'a str,
    sections: Vec<Section>,
    content: String,
}

#[derive(Template)]
#[template(path = "refused.html")]
struct Refused<'a> {
    refusal: &'a Refusal,
}

impl Call {
    /// `section` is the path of its link in the sidebar.
    pub(super) fn show(&self, section: &str, title: &str, content: &impl Template) -> Result<Untyped> {
        let (is_local, mut sections) = (self.app.is_local(), Vec::new());
        if is_local || self.principal.token != 0 {
            sections.extend(BROWSING.into_iter().filter(|section| !is_local || section.0 != "/deployments"));
            if !is_local {
                sections.push(TOKENS);
            }
            if self.is_administrator() {
                sections.extend(ADMINISTRATION);
            }
        }
        let frame = Frame { call: self, title, section, sections, content: render(content)? };
        Ok(Untyped::of("text/html; charset=utf-8", render(&frame)?))
    }

    pub(super) fn csrf(&self) -> String {
        csrf_token(self)
    }

    pub(super) fn is_administrator(&self) -> bool {
        self.principal.may_everywhere(Role::Administer)
    }

    /// Returns the address of this page with the list starting after `cursor`.
    pub(super) fn after(&self, cursor: &str) -> String {
        let (path, query) = self.path.split_once('?').unwrap_or((&self.path, ""));
        let kept = url::form_urlencoded::parse(query.as_bytes()).filter(|(name, _)| name != "after");
        let query = url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs(kept)
            .append_pair("after", cursor)
            .finish();
        format!("{path}?{query}")
    }
}

pub fn render(template: &impl Template) -> Result<String> {
    template.render().map_err(Refusal::fault)
}

/// Redirects after a form, so that reloading the page does not send the form again.
pub fn go_to(path: &str) -> Result<Untyped> {
    Ok(Untyped(Redirect::to(path).into_response()))
}

pub fn refused(call: &Call, refusal: Refusal) -> Response {
    let page = match refusal.status {
        // `purlin console` has no sign-in, and without its token not even a style sheet is served.
        StatusCode::UNAUTHORIZED if call.app.is_local() => {
            return (refusal.status, refusal.message).into_response();
        }
        StatusCode::UNAUTHORIZED => sign_in::page_for(call, &call.path, None),
        status => {
            call.show("", status.canonical_reason().unwrap_or_default(), &Refused { refusal: &refusal })
        }
    };
    (refusal.status, page.map_or_else(|_| refusal.message.into_response(), |page| page.0)).into_response()
}

/// `user:` goes without saying.
pub fn person(subject: &str) -> &str {
    subject.strip_prefix("user:").unwrap_or(subject)
}

/// `awaitingApproval` as `Awaiting approval`.
pub fn spoken(word: &str) -> String {
    let spell = |(place, c): (usize, char)| match place {
        0 => c.to_uppercase().to_string(),
        _ if c.is_uppercase() => format!(" {}", c.to_lowercase()),
        _ => c.to_string(),
    };
    let word = if word == "drift" { "driftCheck" } else { word };
    word.chars().enumerate().map(spell).collect()
}

/// The class of a status's badge.
pub fn tone(word: &str) -> &'static str {
    match word {
        "succeeded" | "delivered" | "remediated" => "good",
        "failed" | "interrupted" | "rejected" | "mandatory" => "bad",
        "awaitingApproval" | "advisory" | "undecided" => "warn",
        "queued" | "planning" | "approved" | "applying" | "pending" => "busy",
        _ => "quiet",
    }
}

/// The items of a field that has them parted by commas.
pub fn items(field: &str) -> Vec<String> {
    field.split(',').map(str::trim).filter(|item| !item.is_empty()).map(str::to_owned).collect()
}

/// Templates compare texts with this, because `==` fails on their varying depths of references.
pub fn is_same(one: &str, other: &str) -> bool {
    one == other
}
