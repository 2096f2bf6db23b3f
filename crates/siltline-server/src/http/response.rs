//! What a handler answers.

use axum::http::{HeaderValue, StatusCode};
use serde_json::{Value, json};

use crate::problem::{Problem, ProblemKind};

/// Pages run only our own script, load nothing from elsewhere, and cannot be framed.
const ON_EVERY_RESPONSE: [(&str, &str); 4] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub(crate) struct Response {
    status: u16,
    headers: Vec<(&'static str, String)>,
    body: Vec<u8>,
}

impl Response {
    pub fn of(content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Self { status: 200, headers: vec![("content-type", content_type.to_owned())], body: body.into() }
    }

    pub fn json(value: Value) -> Self {
        Self::of("application/json", value.to_string())
    }

    pub fn html(markup: maud::Markup) -> Self {
        Self::of("text/html; charset=utf-8", markup.0)
    }

    pub fn no_content() -> Self {
        Self { status: 204, headers: Vec::new(), body: Vec::new() }
    }

    pub fn redirect(to: impl Into<String>) -> Self {
        Self::no_content().status(303).header("location", to)
    }

    pub fn problem(problem: &Problem) -> Self {
        let response = Self::json(json!({ "error": problem.message })).status_of(problem);
        if problem.kind == ProblemKind::NotSignedIn { response.header("www-authenticate", "Bearer") } else { response }
    }

    pub fn status(self, status: u16) -> Self {
        Self { status, ..self }
    }

    pub fn status_of(self, problem: &Problem) -> Self {
        self.status(match problem.kind {
            ProblemKind::Invalid | ProblemKind::UnknownTable | ProblemKind::NotReadOnly | ProblemKind::Stopped => 400,
            ProblemKind::NotSignedIn => 401,
            ProblemKind::Forbidden => 403,
            ProblemKind::NotFound => 404,
            ProblemKind::WrongMethod => 405,
            ProblemKind::Conflict => 409,
            ProblemKind::TooLarge => 413,
            ProblemKind::CheckFailed => 422,
            ProblemKind::Throttled => 429,
            ProblemKind::Internal => 500,
            ProblemKind::Busy => 503,
        })
    }

    /// Replaces a header of the same name.
    pub fn header(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    pub(super) fn finish(self) -> axum::response::Response {
        let mut response = axum::response::Response::new(self.body.into());
        *response.status_mut() = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let own = self.headers.iter().map(|(name, value)| (*name, value.as_str()));
        for (name, value) in ON_EVERY_RESPONSE.into_iter().chain(own) {
            if let Ok(value) = HeaderValue::from_str(value) {
                response.headers_mut().insert(name, value);
            }
        }
        response
    }
}
