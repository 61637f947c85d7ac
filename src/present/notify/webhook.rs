//! Posts a message. The URL is the secret, so no error or log holds it.

use std::time::Duration;

use reqwest::blocking::{Client, Response};
use reqwest::{StatusCode, Url, header, redirect};

use super::Message;
use crate::model::{Error, Notify, Result, Service, Stop};

/// Before the second try and the third.
const PAUSES: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(2)];
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub fn post(notify: &Notify, message: &Message, timeout: Duration, stop: &Stop) -> Result<()> {
    let (url, body) = (url(notify)?, message.body(notify.service, notify.dashboard.as_deref()).to_string());
    // Fails only if it is installed already.
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds with only a C compiler")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    // A redirect would turn the post into a GET, whose success says nothing.
    let client = Client::builder().timeout(timeout).redirect(redirect::Policy::none());
    let client = client.user_agent(concat!("bitcohort/", env!("CARGO_PKG_VERSION"))).build().map_err(unreachable)?;
    let mut pauses = PAUSES.into_iter();
    loop {
        let request = client.post(url.clone()).header(header::CONTENT_TYPE, "application/json").body(body.clone());
        let (error, pause) = match request.send() {
            Ok(reply) if reply.status().is_success() => return Ok(()),
            Ok(reply) => {
                let may_pass = reply.status() == StatusCode::TOO_MANY_REQUESTS || reply.status().is_server_error();
                let pause = pauses.next().filter(|_| may_pass).map(|pause| retry_after(&reply).unwrap_or(pause));
                (Error::failed(format!("notify.url answered {}", reply.status())), pause)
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

fn unreachable(error: reqwest::Error) -> Error {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    Error::failed("notify.url gave no answer").because(causes.last().map(ToString::to_string).unwrap_or_default())
}
