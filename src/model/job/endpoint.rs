//! Where a server is, and how to get in.

use std::path::{Path, PathBuf};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::table::{Checked, Field, Table};

const DEFAULT_URL: &str = "redis://127.0.0.1:6379";
const SCHEMES: [&str; 7] = ["redis", "rediss", "unix", "redis+unix", "valkey", "valkeys", "valkey+unix"];

/// Text that may hold a password, and so is never printed.
#[derive(Clone, PartialEq, Eq, derive_more::Debug)]
#[debug("<secret>")]
pub struct Secret(String);

impl Secret {
    /// Refuses a `${` that names no variable.
    pub(super) fn checked(text: &str, field: &Field) -> Checked<Self> {
        let secret = Self(text.into());
        secret.reveal(|_| Some(String::new())).map_err(|error| field.complaint(error))?;
        Ok(secret)
    }

    /// The text with each `${NAME}` replaced.
    pub fn reveal(&self, variable: impl Fn(&str) -> Option<String>) -> Result<String, String> {
        let mut revealed = String::new();
        let mut rest = self.0.as_str();
        while let Some((before, after)) = rest.split_once("${") {
            let is_name = |name: &str| name.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'_');
            let (name, after) = (after.split_once('}').filter(|(name, _)| is_name(name)))
                .ok_or("`${` must be followed by a variable's name and `}`")?;
            let value = variable(name).ok_or_else(|| format!("the environment variable {name} is not set"))?;
            revealed.push_str(before);
            // A password may hold `@`, `/` or `#`, which would otherwise end its part of the URL.
            let in_userinfo = revealed.contains("://") && after.split(',').next().is_some_and(|url| url.contains('@'));
            let is_whole_userinfo = revealed.ends_with("://") && after.starts_with('@');
            if (in_userinfo && !is_whole_userinfo) || revealed.ends_with("pass=") {
                revealed.extend(utf8_percent_encode(&value, NON_ALPHANUMERIC));
            } else {
                revealed.push_str(&value);
            }
            rest = after;
        }
        Ok(revealed + rest)
    }
}

/// Variables are looked up on connecting, so a command needs only the secrets of the servers that it uses.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct Endpoint {
    /// The server, or several cluster nodes or sentinels.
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

    /// A table without a `url` means `fallback`, with whatever else the table says.
    pub(super) fn read(table: &Table, fallback: Option<&Self>, folder: &Path) -> Checked<Self> {
        let mut endpoint = match (table.get("url"), fallback) {
            (None, Some(fallback)) => fallback.clone(),
            _ => Self::from_url(DEFAULT_URL),
        };
        if let Some(field) = table.get("url") {
            endpoint.urls = field.list(url)?;
            if endpoint.urls.is_empty() {
                return Err(field.complaint("names no server"));
            }
        }
        let path = |field: &Field| Ok(folder.join(field.text()?));
        let text = |field: &Field| Ok(field.text()?.to_owned());
        endpoint.cluster = table.optional("cluster", Field::flag)?.unwrap_or(endpoint.cluster);
        endpoint.sentinel = table.optional("sentinel", text)?.or(endpoint.sentinel);
        endpoint.sentinel_password =
            table.optional("sentinel_password", text)?.map(Secret).or(endpoint.sentinel_password);
        endpoint.sentinel_user = table.optional("sentinel_user", text)?.map(Secret).or(endpoint.sentinel_user);
        if let (Some(field), None) = (table.get("sentinel_user"), &endpoint.sentinel_password) {
            return Err(field.complaint("needs sentinel_password"));
        }
        endpoint.ca_file = table.optional("ca_file", path)?.or(endpoint.ca_file);
        if table.get("cert_file").or(table.get("key_file")).is_some() {
            let certificate = path(&table.required("cert_file", "\"client.crt\"")?)?;
            endpoint.identity = Some((certificate, path(&table.required("key_file", "\"client.key\"")?)?));
        }
        match table.get("sentinel") {
            Some(field) if endpoint.cluster => Err(field.complaint("cannot be used with cluster = true")),
            _ => Ok(endpoint),
        }
    }
}

fn url(field: &Field) -> Checked<Secret> {
    let text = field.text()?.trim();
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
