//! Sorts failures into passing ones, which are worth retrying, and lasting ones, which are not.

use std::error::Error as _;
use std::io;
use std::sync::Arc;

use redis::RedisError;
use rustls::AlertDescription::{BadCertificate, CertificateRequired, CertificateUnknown, UnknownCA};
use rustls::CertificateError::{NotValidForName, NotValidForNameContext};

use crate::model::Error;

/// Words that proxies use when the server behind them is unavailable. They have no error code for that.
const OUTAGE_WORDS: [&str; 9] =
    ["upstream", "backend", "connection", "broken pipe", "timeout", "timed out", "unreachable", "no route", "is down"];

#[derive(Debug, Clone, derive_more::From)]
pub enum Failure {
    /// The server is unreachable, busy or moving keys. The text completes the sentence "the source server …".
    Passing(String),
    #[from]
    Lasting(Error),
}

/// Returns the code and the message of a server's error reply, or `None` if the error did not come from the server.
pub fn refusal(error: &RedisError) -> Option<(&str, &str)> {
    let (code, words) = (error.code()?, error.detail().unwrap_or_default());
    // Before Redis 7, the error of a command in a script is wrapped in the script's own ERR.
    let inner = words.strip_prefix("Error running script").and_then(|rest| rest.split_once(": -")?.1.split_once(' '));
    Some(inner.unwrap_or((code, words)))
}

/// The server refused, but will answer if asked a little later.
pub fn is_passing(error: &RedisError) -> bool {
    refusal(error).is_some_and(|refusal| match refusal {
        ("LOADING" | "BUSY" | "TRYAGAIN" | "CLUSTERDOWN" | "MASTERDOWN" | "MOVED" | "ASK" | "NOREPLICAS", _) => true,
        // A server that has too many clients has no error code of its own to say so.
        ("ERR", words) if words.starts_with("max number of clients") => true,
        _ => is_outage_behind_proxy(error),
    })
}

/// A proxy could not get the server's reply, so the command may or may not have taken effect.
pub fn is_outage_behind_proxy(error: &RedisError) -> bool {
    refusal(error).is_some_and(|(code, words)| {
        let has_code = code != "ERR" && code.bytes().all(|byte| byte.is_ascii_uppercase());
        let text = format!("{code} {words}").to_lowercase();
        // Quoted text is ignored, since the server's own errors quote a command or a key, whose name may contain any of
        // these words.
        let unquoted = text.split(['\'', '`', '"']).next().unwrap_or_default();
        !has_code && OUTAGE_WORDS.iter().any(|word| unquoted.contains(word))
    })
}

/// The server refused, and will again.
pub fn is_lasting(error: &RedisError) -> bool {
    error.code().is_some() && !is_passing(error)
}

/// The server refused one command, and may take others.
pub fn is_about_the_command(error: &RedisError) -> bool {
    is_lasting(error) && !is_about_credentials(error) && !is_protected_mode(error)
}

pub fn is_read_only(error: &RedisError) -> bool {
    matches!(refusal(error), Some(("READONLY", _)))
}

pub fn is_about_credentials(error: &RedisError) -> bool {
    matches!(error.code(), Some("NOAUTH" | "WRONGPASS"))
}

pub fn is_protected_mode(error: &RedisError) -> bool {
    matches!(refusal(error), Some(("DENIED", words)) if words.contains("protected mode"))
}

/// Whether the other side closed the connection.
pub fn is_hang_up(error: &RedisError) -> bool {
    use io::ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
    io_error(error).is_some_and(|error| matches!(error.kind(), UnexpectedEof | ConnectionReset | BrokenPipe))
}

/// What one side of a TLS handshake did not accept.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Distrust {
    /// The server's certificate is valid, but for another host.
    Name,
    Server,
    Client,
}

pub fn distrust(error: &RedisError) -> Option<Distrust> {
    match io_error(error)?.get_ref()?.downcast_ref()? {
        rustls::Error::InvalidCertificate(NotValidForName | NotValidForNameContext { .. }) => Some(Distrust::Name),
        rustls::Error::InvalidCertificate(_) => Some(Distrust::Server),
        rustls::Error::AlertReceived(BadCertificate | CertificateRequired | CertificateUnknown | UnknownCA) => {
            Some(Distrust::Client)
        }
        _ => None,
    }
}

fn io_error(error: &RedisError) -> Option<&io::Error> {
    error.source()?.downcast_ref::<Arc<dyn std::error::Error + Send + Sync>>()?.downcast_ref()
}

/// Describes an error, in the server's own words if it came from the server.
pub fn in_words(error: &RedisError) -> String {
    match refusal(error) {
        Some((code, words)) => format!("{code} {words}"),
        None if error.is_timeout() => "no reply in time".into(),
        None => error.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_proxys_outage_passes_and_a_servers_refusal_lasts() {
        for (words, passes) in [
            ("upstream failure", true),
            ("ERR upstream failure", true),
            ("no upstream host", true),
            ("ERR Connection refused", true),
            ("ERR Connection timed out", true),
            ("ERR handle response, backend conn reset", true),
            ("ERR max number of clients reached", true),
            ("ERR unknown command 'GETRANGE', with args beginning with: 'backend:2025-01-01'", false),
            ("NOPERM User upstream has no permissions to run the 'eval' command", false),
            ("unsupported command 'hello'", false),
        ] {
            let reply = redis::parse_redis_value(format!("-{words}\r\n").as_bytes()).unwrap();
            assert_eq!(is_passing(&reply.extract_error().unwrap_err()), passes, "{words}");
        }
    }
}
