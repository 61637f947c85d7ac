//! What is particular to S3: its settings, which of its failures are worth another try, and how they are reported.

use std::error::Error as StdError;
use std::ffi::OsString;
use std::time::{Duration, Instant};

use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey};
use object_store::client::{HttpError, HttpErrorKind};
use object_store::{BackoffConfig, ClientConfigKey, RetryConfig};
use reqwest::Url;

use crate::compute::Tuning;
use crate::model::{Error, Result};

/// A request carries megabytes, so it has this many times as long as a Redis reply.
const TIMEOUTS_A_REQUEST: u32 = 6;
/// The longest pause between tries, which is also how far the last try can start past the time allowed for retries.
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
const PAUSE_AFTER_TIMEOUT: Duration = Duration::from_millis(100);

const CHECK_REGION: &str = "Check that AWS_REGION is the bucket's region";
const RENEW_TOKEN: &str = "Renew the credentials and AWS_SESSION_TOKEN";

/// Answers that will not change until someone changes a setting, each with advice where the answer itself gives none.
/// They are found in an error's text, because `object_store` keeps the status and S3's error code private.
const REFUSALS: [(&str, Option<&str>); 11] = [
    ("<Code>ExpiredToken<", Some(RENEW_TOKEN)),
    ("<Code>InvalidToken<", Some(RENEW_TOKEN)),
    ("<Code>TokenRefreshRequired<", Some(RENEW_TOKEN)),
    ("redirect without LOCATION", Some(CHECK_REGION)),
    ("301 Moved Permanently", Some(CHECK_REGION)),
    ("<Code>AuthorizationHeaderMalformed<", Some(CHECK_REGION)),
    ("<Code>IllegalLocationConstraintException<", Some(CHECK_REGION)),
    ("<Code>InvalidBucketName<", None),
    ("NoSuchBucket", None),
    ("401 Unauthorized", None),
    ("403 Forbidden", None),
];

/// A client with the settings of the `AWS_` variables. It sends no request yet.
pub fn client(bucket: &str, tuning: &Tuning) -> Result<AmazonS3, Box<dyn StdError + Send + Sync>> {
    check_environment()?;
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds with only a C compiler")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let retry = RetryConfig {
        // Only time ends the retries. The default number of them would be used up in about two seconds.
        max_retries: usize::MAX,
        retry_timeout: tuning.retry,
        backoff: BackoffConfig { max_backoff: LONGEST_PAUSE, ..BackoffConfig::default() },
    };
    let timeout = format!("{}ms", (TIMEOUTS_A_REQUEST * tuning.timeout).as_millis());
    let builder = AmazonS3Builder::from_env()
        .with_bucket_name(bucket)
        .with_retry(retry)
        .with_config(AmazonS3ConfigKey::Client(ClientConfigKey::Timeout), timeout)
        // Every server can delete one object, while some lack the call that deletes many.
        .with_config(AmazonS3ConfigKey::DisableBulkDelete, "true")
        // Only an endpoint that the user wrote with http:// is reached without TLS.
        .with_allow_http(true);
    // Loading the system's certificates takes as long as a third of a short question.
    let no_certificates = AmazonS3ConfigKey::Client(ClientConfigKey::NoSystemCertificates);
    let builder = if never_uses_tls(&builder) { builder.with_config(no_certificates, "true") } else { builder };
    Ok(builder.build()?)
}

/// Without static keys, credentials may come from a server that needs TLS. So may a proxy.
fn never_uses_tls(builder: &AmazonS3Builder) -> bool {
    use AmazonS3ConfigKey::{AccessKeyId, Endpoint, S3Endpoint};
    let endpoint = builder.get_config_value(&S3Endpoint).or_else(|| builder.get_config_value(&Endpoint));
    let is_proxy_with_tls = |(name, value): (OsString, OsString)| {
        let [name, value] = [name, value].map(|text| text.to_string_lossy().to_ascii_lowercase());
        ["http_proxy", "all_proxy", "aws_proxy_url"].contains(&name.as_str()) && value.starts_with("https:")
    };
    endpoint.is_some_and(|endpoint| endpoint.starts_with("http:"))
        && builder.get_config_value(&AccessKeyId).is_some()
        && !std::env::vars_os().any(is_proxy_with_tls)
}

/// `object_store` puts these values into URLs and headers unchecked, and panics at its first request if one does not
/// fit. The complaint names the variable and never its value, which may be a secret.
fn check_environment() -> Result<(), String> {
    for (name, value) in std::env::vars_os() {
        let Some(name) = name.to_str().filter(|name| name.starts_with("AWS_")) else { continue };
        let Ok(key) = name.to_ascii_lowercase().parse() else { continue };
        let checked = value.to_str().ok_or("is not valid UTF-8").and_then(|value| check_setting(key, value));
        checked.map_err(|complaint| format!("{name} {complaint}"))?;
    }
    Ok(())
}

fn check_setting(key: AmazonS3ConfigKey, value: &str) -> Result<(), &'static str> {
    use AmazonS3ConfigKey as Key;
    let is_region_name = || value.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    match key {
        // The HTTP client checks its own settings, and one of them is a certificate of many lines.
        Key::Client(_) => Ok(()),
        _ if value.contains(char::is_control) => Err("holds a line break or another control character; remove it"),
        _ if value.trim() != value => Err("starts or ends with a space; remove it"),
        _ if is_quoted(value) => Err("has quotes around its value; remove them"),
        Key::Endpoint | Key::S3Endpoint | Key::StsEndpoint | Key::MetadataEndpoint => check_endpoint(value),
        Key::Region | Key::DefaultRegion if !is_region_name() => Err("is not a region's name, such as eu-west-1"),
        _ => Ok(()),
    }
}

fn is_quoted(value: &str) -> bool {
    ['"', '\''].into_iter().any(|quote| value.starts_with(quote) && value.ends_with(quote))
}

fn check_endpoint(value: &str) -> Result<(), &'static str> {
    if value.is_empty() {
        return Err("is empty; set it to the server's address, or unset it");
    }
    let scheme = value.split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase());
    if !matches!(scheme.as_deref(), Some("http" | "https")) {
        return Err("must start with https:// or http://");
    }
    // A request's address goes through both of these parsers, and each accepts some text that the other refuses.
    match (Url::parse(value), value.parse::<hyper::Uri>()) {
        (Ok(url), _) if !url.username().is_empty() || url.password().is_some() => {
            Err("cannot hold keys; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
        }
        (Ok(url), Ok(_)) if url.query().is_none() && url.fragment().is_none() => Ok(()),
        _ => Err("is not a server's address, such as https://s3.example.com:8333"),
    }
}

/// Makes a request, and makes it again if it times out.
///
/// The client retries other passing failures by itself. But a timeout usually takes longer than the `retry` time that
/// is allowed, so here it always gets a second try, unless retries are turned off. Every request is harmless twice.
pub async fn despite_timeouts<T, Reply>(retry: Duration, request: impl Fn() -> Reply) -> object_store::Result<T>
where
    Reply: Future<Output = object_store::Result<T>>,
{
    let start = Instant::now();
    let mut is_owed_a_try = !retry.is_zero();
    loop {
        match request().await {
            Err(error) if is_timeout(&error) && (is_owed_a_try || start.elapsed() < retry) => is_owed_a_try = false,
            outcome => return outcome,
        }
        tokio::time::sleep(PAUSE_AFTER_TIMEOUT).await;
    }
}

/// Either side may give up waiting. S3 says so with status 400, which the client takes to be final.
fn is_timeout(error: &object_store::Error) -> bool {
    let causes = std::iter::successors(Some(error as &dyn StdError), |&error| error.source());
    causes.filter_map(|cause| cause.downcast_ref::<HttpError>()).any(|cause| cause.kind() == HttpErrorKind::Timeout)
        || error.to_string().contains("<Code>RequestTimeout<")
}

/// The error for a request that failed for good, given the client's account of it.
pub fn failure(message: String, account: &str) -> Error {
    let cause = without_echoes(account);
    match REFUSALS.into_iter().find(|(sign, _)| account.contains(sign)) {
        Some((_, Some(advice))) => {
            Error::invalid(message).because(format!("{}. {advice}", cause.trim_end_matches('.')))
        }
        Some((_, None)) => Error::invalid(message).because(cause),
        None => Error::failed(message).because(cause),
    }
}

/// Keeps only the code and message of S3's XML reply. Its other elements repeat the request, session token included.
fn without_echoes(account: &str) -> String {
    let Some(start) = account.find("<?xml").or_else(|| account.find("<Error>")) else { return account.to_owned() };
    let (before, reply) = account.split_at(start);
    let element = |name: &str| Some(reply.split_once(&format!("<{name}>"))?.1.split_once('<')?.0);
    let kept: Vec<_> = ["Code", "Message"].into_iter().filter_map(element).collect();
    format!("{before}{}", kept.join(": "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn certificates_are_loaded_wherever_tls_may_be_used() {
        let at = |endpoint| AmazonS3Builder::new().with_endpoint(endpoint);
        assert!(!never_uses_tls(&at("http://127.0.0.1:1")));
        assert!(!never_uses_tls(&at("https://127.0.0.1:1").with_access_key_id("key")));
        assert!(!never_uses_tls(&AmazonS3Builder::new().with_access_key_id("key")));
    }

    #[test]
    fn usual_settings_are_accepted() {
        for (name, value) in [
            ("aws_endpoint", "http://seaweedfs:8333"),
            ("aws_endpoint", "HTTPS://s3.example.com/storage/v1/"),
            ("aws_endpoint_url_s3", "http://[::1]:9000"),
            ("aws_region", "auto"),
            ("aws_secret_access_key", "a pass/phrase+with'signs="),
            ("aws_session_token", ""),
            ("aws_proxy_ca_certificate", "-----BEGIN CERTIFICATE-----\nAAAA\n"),
        ] {
            assert_eq!(check_setting(name.parse().unwrap(), value), Ok(()), "{name}");
        }
    }
}
