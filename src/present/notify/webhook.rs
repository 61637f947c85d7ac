//! Posts a message. The URL is the secret, so no error or log holds it.

use std::io::Read;
use std::time::Duration;

use itertools::Itertools;
use percent_encoding::percent_decode_str;
use reqwest::blocking::{Client, Response};
use reqwest::{StatusCode, Url, header, redirect};

use super::Message;
use crate::model::{Error, Notify, Result, Service, Stop};
use crate::present::changes::printable;

/// Before the second try and the third.
const PAUSES: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(2)];
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// How much of a refusal is read. It is far more than is shown, so that a secret is seen whole before the text is cut.
const REPLY_BYTES: u64 = 16 << 10;
const REASON_CHARS: usize = 200;
/// A shorter word of a URL, such as `api`, is no secret by itself and may well be a word of the reason.
const SHORTEST_SECRET: usize = 6;

pub fn post(notify: &Notify, message: &Message, timeout: Duration, stop: &Stop) -> Result<()> {
    let (url, body) = (url(notify)?, message.body(notify.service, notify.dashboard.as_deref()).to_string());
    // Fails only if it is installed already.
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds with only a C compiler")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    // A redirect would turn the post into a GET, whose success says nothing.
    let client = Client::builder().redirect(redirect::Policy::none());
    let client = client.user_agent(concat!("bitcohort/", env!("CARGO_PKG_VERSION"))).build().map_err(unreachable)?;
    let mut pauses = PAUSES.into_iter();
    loop {
        let request = client.post(url.clone()).header(header::CONTENT_TYPE, "application/json").body(body.clone());
        let (error, pause) = match request.timeout(timeout).send() {
            Ok(reply) if reply.status().is_success() => return Ok(()),
            Ok(reply) => {
                let may_pass = reply.status() == StatusCode::TOO_MANY_REQUESTS || reply.status().is_server_error();
                let pause = pauses.next().filter(|_| may_pass).map(|pause| retry_after(&reply).unwrap_or(pause));
                (refused(reply, &url), pause)
            }
            // A message that got no answer may have arrived, and must not arrive twice.
            Err(error) => {
                let pause = pauses.next().filter(|_| error.is_connect());
                (unreachable(error), pause)
            }
        };
        stop.sleep(pause.filter(|pause| *pause <= LONGEST_PAUSE).ok_or(error)?)?;
    }
}

fn url(notify: &Notify) -> Result<Url> {
    let invalid = |problem: String| Error::invalid(format!("notify.url: {problem}"));
    let text = notify.url.reveal(|name| std::env::var(name).ok()).map_err(invalid)?;
    let url = Url::parse(text.trim()).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    let mut url = url.ok_or_else(|| invalid("not a URL that starts with https:// or http://".into()))?;
    // Discord otherwise answers before it knows whether it can post.
    if notify.service == Service::Discord && !url.query_pairs().any(|(name, _)| name == "wait") {
        url.query_pairs_mut().append_pair("wait", "true");
    }
    Ok(url)
}

fn retry_after(reply: &Response) -> Option<Duration> {
    let seconds = reply.headers().get(header::RETRY_AFTER)?.to_str().ok()?.trim().parse().ok()?;
    Duration::try_from_secs_f64(seconds).ok()
}

fn refused(reply: Response, url: &Url) -> Error {
    let error = Error::failed(format!("notify.url answered {}", reply.status()));
    let mut body = Vec::new();
    // The status is the news, so a body that breaks off is used as far as it came.
    _ = reply.take(REPLY_BYTES).read_to_end(&mut body);
    let reason = reason(&String::from_utf8_lossy(&body), url);
    if reason.is_empty() { error } else { error.because(reason) }
}

/// The start of a reply, as one printable line. Servers often repeat the address that was asked for, so it is taken out.
fn reason(body: &str, url: &Url) -> String {
    let decoded = percent_decode_str(url.as_str()).decode_utf8_lossy();
    // A server may escape the punctuation of a URL in many ways, but it leaves the words between as they are.
    let is_punctuation = |c: char| !c.is_alphanumeric() && c != '-' && c != '_';
    let words = [url.as_str(), &decoded].into_iter().flat_map(|text| text.split(is_punctuation));
    let parts = [url.as_str(), url.path(), url.query().unwrap_or_default()].into_iter().filter(|part| part.len() > 1);
    let secrets = parts.chain(words.filter(|word| word.len() >= SHORTEST_SECRET));
    let longest_first = secrets.sorted_by_key(|secret| std::cmp::Reverse(secret.len()));
    let text = longest_first.fold(body.to_owned(), |text, secret| text.replace(secret, "***"));
    let line = printable(&text.split_whitespace().join(" "));
    match line.char_indices().nth(REASON_CHARS) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}

fn unreachable(error: reqwest::Error) -> Error {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    Error::failed("notify.url gave no answer").because(causes.last().map(ToString::to_string).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reason_holds_no_part_of_the_url_however_it_is_escaped() {
        let url = Url::parse("https://hooks.example/api/T0KEN-one?sig=T0KEN%2Ftwo-T0KEN").unwrap();
        for (body, expected) in [
            ("invalid_token", "invalid_token"),
            ("Cannot POST /api/T0KEN-one", "Cannot POST ***"),
            (r#"{"path": "\/api\/T0KEN-one"}"#, r#"{"path": "\/api\/***"}"#),
            ("login?next=%2Fapi%2FT0KEN-one", "login?next=%2Fapi%2F***"),
            ("no route for sig=T0KEN%2Ftwo-T0KEN", "no route for ***"),
        ] {
            assert_eq!(reason(body, &url), expected);
        }
    }

    #[test]
    fn a_reason_is_one_short_printable_line() {
        let url = Url::parse("https://hooks.example/").unwrap();
        assert_eq!(reason(" bad\r\n\x1b[2Jrequest\n", &url), "bad \u{fffd}[2Jrequest");
        assert_eq!(reason(&"é".repeat(5000), &url), "é".repeat(REASON_CHARS) + "…");
    }
}
