//! Replies that a client can keep, and ask about again at little cost.

use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};

/// Weak, since the same content is sent both plain and compressed.
pub struct ETag(String);

impl ETag {
    pub fn of(identity: impl AsRef<[u8]>) -> Self {
        let mut digest = sha1_smol::Sha1::from(env!("CARGO_PKG_VERSION"));
        digest.update(identity.as_ref());
        Self(format!("\"{:.20}\"", digest.digest().to_string()))
    }

    pub fn is_held_by(&self, request: &HeaderMap) -> bool {
        let lists = request.get_all(header::IF_NONE_MATCH).into_iter().filter_map(|list| list.to_str().ok());
        let mut tags = lists.flat_map(|list| list.split(',')).map(str::trim);
        tags.any(|tag| tag == "*" || tag.trim_start_matches("W/") == self.0)
    }

    /// `content`, or 304 if the client has it already.
    pub fn reply(&self, request: &HeaderMap, content: impl IntoResponse) -> Response {
        let headers = [(header::ETAG, format!("W/{}", self.0)), (header::CACHE_CONTROL, "private, no-cache".into())];
        match self.is_held_by(request) {
            true => (StatusCode::NOT_MODIFIED, headers).into_response(),
            false => (headers, content).into_response(),
        }
    }
}

/// A reply that is small enough to be tagged by its own content.
pub fn tagged(request: &HeaderMap, media_type: &'static str, text: impl AsRef<[u8]> + IntoResponse) -> Response {
    ETag::of(&text).reply(request, ([(header::CONTENT_TYPE, media_type)], text))
}

pub fn json(request: &HeaderMap, value: &impl serde::Serialize) -> Response {
    tagged(request, "application/json", serde_json::to_string(value).expect("replies are plain data"))
}
