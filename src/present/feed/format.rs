//! The forms that rows are sent in.

use axum::http::{HeaderMap, HeaderValue, header};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use strum::{IntoStaticStr, VariantArray};

use crate::present::report::AnswerFormat;

const IN_FILE_NAME: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Format {
    #[default]
    Json,
    Csv,
}

impl Format {
    /// A browser saves CSV as `file_name`, with the extension.
    pub fn headers(self, file_name: &str) -> HeaderMap {
        let media_type = if self == Self::Csv { "text/csv; charset=utf-8" } else { "application/json" };
        let mut headers = HeaderMap::from_iter([(header::CONTENT_TYPE, HeaderValue::from_static(media_type))]);
        let saved = format!("attachment; filename*=UTF-8''{}.csv", utf8_percent_encode(file_name, IN_FILE_NAME));
        headers
            .extend(saved.parse().ok().filter(|_| self == Self::Csv).map(|saved| (header::CONTENT_DISPOSITION, saved)));
        headers
    }
}

impl From<Format> for AnswerFormat {
    fn from(format: Format) -> Self {
        match format {
            Format::Json => Self::Json,
            Format::Csv => Self::Csv,
        }
    }
}
