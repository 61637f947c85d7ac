//! Which failures are worth waiting out.

use std::error::Error as _;
use std::io;
use std::sync::Arc;

use redis::{ErrorKind, RedisError};
use rustls::AlertDescription::{BadCertificate, CertificateRequired, CertificateUnknown, UnknownCA};

use crate::model::error::Error;

#[derive(Debug, Clone)]
pub enum Failure {
    /// The server is away, busy or moving. The text completes "the source server …".
    Passing(String),
    Lasting(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Lasting(error)
    }
}

/// A refusal's code and the words after it, or `None` if the server said nothing.
pub fn refusal(error: &RedisError) -> Option<(&str, &str)> {
    let (code, words) = (error.code()?, error.detail().unwrap_or_default());
    // Before Redis 7, a script reports its command's refusal inside an ERR of its own.
    let inner = words.strip_prefix("Error running script").and_then(|rest| rest.split_once(": -")?.1.split_once(' '));
    Some(inner.unwrap_or((code, words)))
}

/// The server refused, but will answer if asked a little later.
pub fn is_passing(error: &RedisError) -> bool {
    refusal(error).is_some_and(|refusal| match refusal {
        ("LOADING" | "BUSY" | "TRYAGAIN" | "CLUSTERDOWN" | "MASTERDOWN" | "MOVED" | "ASK" | "NOREPLICAS", _) => true,
        // This one has no code of its own.
        (code, words) => code == "ERR" && words.starts_with("max number of clients"),
    })
}

/// The server refused, and will again.
pub fn is_lasting(error: &RedisError) -> bool {
    error.code().is_some() && !is_passing(error)
}

pub fn is_read_only(error: &RedisError) -> bool {
    matches!(refusal(error), Some(("READONLY", _)))
}

pub fn is_about_credentials(error: &RedisError) -> bool {
    let is_refused = error.kind() == ErrorKind::AuthenticationFailed && !is_passing(error);
    is_refused || matches!(error.code(), Some("NOAUTH" | "WRONGPASS"))
}

/// The job file's key to look at, if either side distrusts the other's certificate.
pub fn certificate_setting(error: &RedisError) -> Option<&'static str> {
    let cause = error.source()?.downcast_ref::<Arc<dyn std::error::Error + Send + Sync>>()?;
    match cause.downcast_ref::<io::Error>()?.get_ref()?.downcast_ref()? {
        rustls::Error::InvalidCertificate(_) => Some("ca_file"),
        rustls::Error::AlertReceived(BadCertificate | CertificateRequired | CertificateUnknown | UnknownCA) => {
            Some("cert_file")
        }
        _ => None,
    }
}

/// The server's own words, where there are any.
pub fn in_words(error: &RedisError) -> String {
    match refusal(error) {
        Some((code, words)) => format!("{code} {words}"),
        None if error.is_timeout() => "no reply in time".into(),
        None => error.to_string(),
    }
}
