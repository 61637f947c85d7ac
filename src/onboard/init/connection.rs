//! How `init` reaches the server, and how the job file says so without the password.

use std::path::PathBuf;

use itertools::Itertools;

use super::text::Text;
use crate::model::Endpoint;

pub const PASSWORD_VARIABLE: &str = "REDIS_PASSWORD";

#[derive(clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct Connection {
    /// The server, a node of a cluster, or a sentinel. ${VAR} comes from the environment
    #[arg(long)]
    url: String,
    /// The master's name, when --url is a sentinel
    #[arg(long, value_name = "NAME")]
    sentinel: Option<String>,
    /// The certificate of a private authority, for rediss://
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// A client certificate
    #[arg(long, value_name = "FILE", requires = "key_file")]
    cert_file: Option<PathBuf>,
    /// The client certificate's private key
    #[arg(long, value_name = "FILE", requires = "cert_file")]
    key_file: Option<PathBuf>,
}

impl Connection {
    pub fn endpoint(&self) -> Endpoint {
        Endpoint {
            sentinel: self.sentinel.clone(),
            ca_file: self.ca_file.clone(),
            identity: self.cert_file.clone().zip(self.key_file.clone()),
            ..Endpoint::from_url(self.url.trim())
        }
    }

    /// Whether a password in `--url` is replaced by the variable in the job file.
    pub(super) fn hides_password(&self) -> bool {
        let mentions = |url: &str| url.matches(PASSWORD_VARIABLE).count();
        mentions(&without_passwords(&self.url)) > mentions(&self.url)
    }

    pub(super) fn write(&self, text: &mut Text) {
        text.string("url", &without_passwords(self.url.trim()));
        if let Some(master) = &self.sentinel {
            text.string("sentinel", master);
        }
        for (key, path) in [("ca_file", &self.ca_file), ("cert_file", &self.cert_file), ("key_file", &self.key_file)] {
            if let Some(path) = path {
                // The path is made absolute because the job file may be saved in any folder.
                text.string(key, &std::path::absolute(path).unwrap_or(path.clone()).to_string_lossy());
            }
        }
    }
}

/// Replaces each password with the variable. `urls` may be several URLs with commas between them.
fn without_passwords(urls: &str) -> String {
    urls.split_inclusive("://").map(|piece| hide_parameters(&hide_userinfo(piece))).collect()
}

fn hide_userinfo(after_scheme: &str) -> String {
    let split = after_scheme.rsplit_once('@').filter(|(before, _)| !before.contains(['/', '?']));
    let Some((userinfo, place)) = split else { return after_scheme.into() };
    match userinfo.split_once(':') {
        Some((user, password)) => format!("{user}:{}@{place}", hide(password)),
        None if is_variable(userinfo) => after_scheme.into(),
        // A lone word before the `@` is dropped. It cannot log in as a user name, and redis-cli treats it as a
        // password, so it may be one.
        None => place.into(),
    }
}

fn hide_parameters(url: &str) -> String {
    let Some((place, query)) = url.split_once('?') else { return url.into() };
    let parameter = |text: &str| match text.split_once('=') {
        Some((name, password)) if name.to_ascii_lowercase().starts_with("pass") => format!("{name}={}", hide(password)),
        _ => text.to_owned(),
    };
    format!("{place}?{}", query.split('&').map(parameter).join("&"))
}

fn hide(password: &str) -> String {
    if password.is_empty() || is_variable(password) { password.into() } else { format!("${{{PASSWORD_VARIABLE}}}") }
}

fn is_variable(text: &str) -> bool {
    let name = text.strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
    name.is_some_and(|name| !name.contains('}'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_becomes_a_variable_wherever_it_is() {
        for (url, printed) in [
            ("redis://:pw@h:1/2", "redis://:#@h:1/2"),
            ("rediss://me:p@w:,x@h", "rediss://me:#@h"),
            ("redis://:pw@a:1,redis://:pw@b:2", "redis://:#@a:1,redis://:#@b:2"),
            ("redis://pw@h", "redis://h"),
            ("redis://:pw${X}@h", "redis://:#@h"),
            ("unix:///run/a@b.sock?db=1&pass=p@w&user=me", "unix:///run/a@b.sock?db=1&pass=#&user=me"),
            ("unix:/s?pass=pw", "unix:/s?pass=#"),
            ("redis://h?password=p@w", "redis://h?password=#"),
        ] {
            assert_eq!(without_passwords(url), printed.replace('#', "${REDIS_PASSWORD}"));
        }
        for url in ["${URL}", "redis://h:1", "redis://me:${PW}@h", "redis://${LOGIN}@h", "unix:///s?pass=${PW}"] {
            assert_eq!(without_passwords(url), url);
        }
    }
}
