//! A refusal, as a status and `{"error": …}`.

use axum::Json;
use axum::extract::rejection::PathRejection;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;

use crate::model::{Error, Kind};

const FLAGS: [&str; 16] = [
    "of", "where", "by", "against", "date", "from", "to", "total", "ids", "force", "metric", "segment", "period",
    "cohort", "return", "sum",
];

#[derive(Debug, Serialize)]
pub struct Problem {
    #[serde(skip)]
    pub status: StatusCode,
    error: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    parameter: Option<String>,
}

impl Problem {
    pub fn new(status: StatusCode, error: impl ToString) -> Self {
        Self { status, error: error.to_string(), parameter: None }
    }

    pub fn not_found(error: impl ToString) -> Self {
        Self::new(StatusCode::NOT_FOUND, error)
    }

    pub fn parameter(name: &str, problem: impl std::fmt::Display) -> Self {
        Self { parameter: Some(name.into()), ..Self::new(StatusCode::BAD_REQUEST, format!("{name}: {problem}")) }
    }

    /// A mistake in a question, which speaks of the command's flags and starts with the one at fault.
    pub fn in_question(mistake: &Error) -> Self {
        let text = mistake.to_string();
        // Later lines quote what was typed.
        let (said, quoted) = text.split_at(text.find('\n').unwrap_or(text.len()));
        let said = flags_as_parameters(said);
        let starts = FLAGS.map(|flag| (format!("`{flag}`"), flag)).into_iter();
        let mut starts = starts.chain([("the set".into(), "set"), ("step ".into(), "step")]);
        let parameter = starts.find(|(start, _)| said.starts_with(start)).map(|(_, name)| name.into());
        Self { status: StatusCode::BAD_REQUEST, error: said + quoted, parameter }
    }

    pub fn with_status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }
}

/// Writes each `--flag` in a message as the parameter of that name.
pub fn flags_as_parameters(message: &str) -> String {
    let mut pieces = message.split("--");
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |text, piece| {
        let (word, rest) = piece.split_at(piece.find(|it: char| !it.is_ascii_alphabetic()).unwrap_or(piece.len()));
        if FLAGS.contains(&word) { format!("{text}`{word}`{rest}") } else { format!("{text}--{piece}") }
    })
}

/// Requests are checked before anything is read, so what fails later is the server's fault.
impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        match error.kind {
            Kind::Failed => Self::new(StatusCode::SERVICE_UNAVAILABLE, error),
            _ => Self::new(StatusCode::INTERNAL_SERVER_ERROR, error),
        }
    }
}

impl From<PathRejection> for Problem {
    fn from(rejection: PathRejection) -> Self {
        Self::new(rejection.status(), rejection.body_text())
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let advice = match self.status {
            StatusCode::UNAUTHORIZED => Some([(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))]),
            StatusCode::SERVICE_UNAVAILABLE | StatusCode::TOO_MANY_REQUESTS => {
                Some([(header::RETRY_AFTER, HeaderValue::from_static("3"))])
            }
            _ => None,
        };
        (self.status, advice, Json(self)).into_response()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_flag_becomes_a_parameter() {
        assert_eq!(flags_as_parameters("give --date or --total, not --today"), "give `date` or `total`, not --today");
    }
}
