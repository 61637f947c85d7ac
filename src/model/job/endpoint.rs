//! The address of a Redis server, and the credentials for it.

use std::path::{Path, PathBuf};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use strum::{IntoStaticStr, VariantArray};

use super::reader::{Checked, Choice, Field, List};

const DEFAULT_URL: &str = "redis://127.0.0.1:6379";
const SCHEMES: [&str; 7] = ["redis", "rediss", "unix", "redis+unix", "valkey", "valkeys", "valkey+unix"];

/// The `[summary]` table, and the part of `[source]` that has the same keys.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct EndpointTable {
    pub url: Option<List<String>>,
    pub cluster: Option<Choice<Flag>>,
    pub sentinel: Option<Field<String>>,
    pub sentinel_user: Option<Field<String>>,
    pub sentinel_password: Option<String>,
    pub ca_file: Option<String>,
    pub cert_file: Option<String>,
    pub key_file: Option<String>,
}

/// A boolean that may be written in quotes, and there in any letter case.
#[derive(Clone, Copy, PartialEq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub(super) enum Flag {
    True,
    False,
}

/// Text that may hold a password, and so is never printed.
#[derive(Clone, PartialEq, Eq, derive_more::Debug)]
#[debug("<secret>")]
pub struct Secret(String);

impl Secret {
    /// Makes a secret of `text`, and refuses a `${` that is not followed by a variable's name and `}`.
    pub(super) fn checked(text: &str, field: &Field<String>) -> Checked<Self> {
        let secret = Self(text.into());
        secret.reveal(|_| Some(String::new())).map_err(|error| field.complaint(error))?;
        Ok(secret)
    }

    /// Returns the text with each `${NAME}` replaced by the value of that variable.
    pub fn reveal(&self, variable: impl Fn(&str) -> Option<String>) -> Result<String, String> {
        let mut revealed = String::new();
        let mut rest = self.0.as_str();
        while let Some((before, after)) = rest.split_once("${") {
            let is_name = |name: &str| name.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'_');
            let Some((name, after)) = after.split_once('}').filter(|(name, _)| is_name(name)) else {
                return Err("`${` must be followed by a variable's name and `}`".into());
            };
            let value = variable(name).ok_or_else(|| format!("the environment variable {name} is not set"))?;
            revealed.push_str(before);
            // A password may hold `@`, `/` or `#`, which would otherwise end its part of the URL.
            let in_userinfo = revealed.contains("://") && after.split(',').next().is_some_and(|url| url.contains('@'));
            let is_whole_userinfo = revealed.ends_with("://") && after.starts_with('@');
            let is_user_or_password = (in_userinfo && !is_whole_userinfo) || revealed.ends_with("pass=");
            if is_user_or_password {
                revealed.extend(utf8_percent_encode(&value, NON_ALPHANUMERIC));
            } else {
                revealed.push_str(&value);
            }
            rest = after;
        }
        Ok(revealed + rest)
    }
}

/// How to connect to a server. Environment variables are looked up only on connecting, so a command needs only the
/// secrets of the servers that it uses.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct Endpoint {
    /// The server, or several cluster nodes or sentinels. Empty in a job without keys.
    pub urls: Vec<Secret>,
    pub cluster: bool,
    /// The master's name, when `urls` are sentinels.
    pub sentinel: Option<String>,
    pub sentinel_user: Option<Secret>,
    pub sentinel_password: Option<Secret>,
    pub ca_file: Option<PathBuf>,
    /// A client certificate and its private key.
    pub identity: Option<(PathBuf, PathBuf)>,
}

impl Endpoint {
    pub fn from_url(url: &str) -> Self {
        Self { urls: vec![Secret(url.into())], ..Self::default() }
    }

    /// Reads `settings`, which are part or all of `table`. If they have no `url`, they start from `fallback` and
    /// change only what they state.
    pub(super) fn read<T>(
        settings: &EndpointTable,
        table: &Field<T>,
        fallback: Option<&Self>,
        folder: &Path,
    ) -> Checked<Self> {
        let mut endpoint = match &settings.url {
            Some(list) if list.items().is_empty() => return Err(list.complaint("names no server")),
            Some(list) => Self { urls: list.distinct(url)?, ..Self::default() },
            None => fallback.cloned().unwrap_or_else(|| Self::from_url(DEFAULT_URL)),
        };
        if let Some(Choice(flag)) = settings.cluster {
            endpoint.cluster = flag == Flag::True;
        }
        if let Some(master) = &settings.sentinel {
            if endpoint.cluster {
                return Err(master.complaint("cannot be used with cluster = true"));
            }
            endpoint.sentinel = Some(master.to_string());
        }
        if let Some(password) = &settings.sentinel_password {
            endpoint.sentinel_password = Some(Secret(password.clone()));
        }
        if let Some(user) = &settings.sentinel_user {
            if endpoint.sentinel_password.is_none() {
                return Err(user.complaint("needs sentinel_password"));
            }
            endpoint.sentinel_user = Some(Secret(user.to_string()));
        }
        if let Some(file) = &settings.ca_file {
            endpoint.ca_file = Some(folder.join(file));
        }
        if settings.cert_file.is_some() || settings.key_file.is_some() {
            let certificate = table.require(&settings.cert_file, "cert_file", "\"client.crt\"")?;
            let private_key = table.require(&settings.key_file, "key_file", "\"client.key\"")?;
            endpoint.identity = Some((folder.join(certificate), folder.join(private_key)));
        }
        Ok(endpoint)
    }
}

fn url(field: &Field<String>) -> Checked<Secret> {
    let text = field.trim();
    let scheme = text.split_once(':').map(|(scheme, _)| scheme.to_ascii_lowercase());
    if !text.starts_with("${") && !scheme.is_some_and(|scheme| SCHEMES.contains(&scheme.as_str())) {
        return Err(field.complaint("must start with redis://, rediss:// or unix://"));
    }
    Secret::checked(text, field)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reveal(url: &str, value: &str) -> Result<String, String> {
        Secret(url.into()).reveal(|name| (name == "X").then(|| value.into()))
    }

    #[test]
    fn a_password_from_the_environment_stays_a_password() {
        assert_eq!(reveal("redis://:${X}@h", "a/b@#").unwrap(), "redis://:a%2Fb%40%23@h");
        assert_eq!(reveal("unix:///s?pass=${X}", "a&b").unwrap(), "unix:///s?pass=a%26b");
    }

    #[test]
    fn other_parts_of_a_url_are_taken_as_they_are() {
        assert_eq!(reveal("${X}", "redis://:p@h:1").unwrap(), "redis://:p@h:1");
        assert_eq!(reveal("redis://${X}/2", "h:1").unwrap(), "redis://h:1/2");
        assert_eq!(reveal("redis://${X}@h", "u:p").unwrap(), "redis://u:p@h");
    }

    #[test]
    fn an_unset_variable_is_named() {
        assert!(reveal("redis://:${Y}@h", "").unwrap_err().contains("variable Y "));
    }
}
