//! Opening connections. No URL or password gets from here into a message.

use std::path::Path;
use std::time::Duration;

use redis::io::tcp::TcpSettings;
use redis::{
    ClientTlsConfig, ConnectionAddr, ConnectionInfo, IntoConnectionInfo, RedisConnectionInfo, RedisError,
    TlsCertificates,
};

use super::failure::{self, Failure};
use super::wire::{Timeouts, Wire};
use crate::model::error::{Error, Result};
use crate::model::job::{Endpoint, Secret};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

/// An endpoint with its variables filled in and its files read.
pub struct Dialer {
    /// The job file's table, for messages.
    pub table: &'static str,
    pub seeds: Vec<ConnectionAddr>,
    pub sentinel: Option<String>,
    pub cluster: bool,
    first: ConnectionInfo,
    sentinel_password: Option<String>,
    certificates: TlsCertificates,
    timeout: Duration,
}

impl Dialer {
    pub fn new(endpoint: &Endpoint, table: &'static str, timeout: Duration) -> Result<Self> {
        let invalid = |key: &str, problem: String| Error::invalid(format!("{table}.{key}: {problem}"));
        let reveal = |key, secret: &Secret| {
            secret.reveal(|name| std::env::var(name).ok()).map_err(|problem| invalid(key, problem))
        };
        let read = |key, path: &Path| {
            std::fs::read(path).map_err(|error| invalid(key, format!("cannot read {}: {error}", path.display())))
        };
        let mut infos = Vec::new();
        for secret in &endpoint.urls {
            for url in split_urls(&reveal("url", secret)?) {
                let advice =
                    "not a URL such as redis://user:password@host:6379/0; percent-encode a password's / ? # and @";
                infos.push(url.into_connection_info().map_err(|_| invalid("url", advice.into()))?);
            }
        }
        let identity = |(certificate, key): &(std::path::PathBuf, std::path::PathBuf)| {
            Ok(ClientTlsConfig { client_cert: read("cert_file", certificate)?, client_key: read("key_file", key)? })
        };
        // It fails only when a provider is installed already.
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds with only a C compiler")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        Ok(Self {
            table,
            seeds: infos.iter().map(|info| info.addr().clone()).collect(),
            sentinel: endpoint.sentinel.clone(),
            cluster: endpoint.cluster,
            first: infos.into_iter().next().ok_or_else(|| invalid("url", "names no server".into()))?,
            sentinel_password: endpoint
                .sentinel_password
                .as_ref()
                .map(|secret| reveal("sentinel_password", secret))
                .transpose()?,
            certificates: TlsCertificates {
                client_tls: endpoint.identity.as_ref().map(identity).transpose()?,
                root_cert: endpoint.ca_file.as_deref().map(|path| read("ca_file", path)).transpose()?,
            },
            timeout,
        })
    }

    /// A node that another one named, reached the way the URL's own is.
    pub fn address(&self, host: String, port: u16) -> ConnectionAddr {
        match *self.first.addr() {
            ConnectionAddr::TcpTls { insecure, .. } => {
                ConnectionAddr::TcpTls { host, port, insecure, tls_params: None }
            }
            _ => ConnectionAddr::Tcp(host, port),
        }
    }

    pub fn dial(&self, address: &ConnectionAddr) -> Result<Wire, Failure> {
        self.open(address, self.first.redis_settings().clone()).map_err(|error| self.failure(address, &error))
    }

    /// Sentinels often have no password, or not the data's.
    pub fn dial_sentinel(&self, address: &ConnectionAddr) -> Result<Wire, Failure> {
        let open = |settings| {
            let mut wire = self.open(address, settings)?;
            wire.call(&redis::cmd("PING")).map(|()| wire)
        };
        let plain = RedisConnectionInfo::default();
        let opened = match &self.sentinel_password {
            Some(password) => open(plain.set_password(password)),
            None => open(plain).or_else(|error| match failure::is_about_credentials(&error) {
                true => open(self.first.redis_settings().clone().set_db(0)),
                false => Err(error),
            }),
        };
        opened.map_err(|error| self.failure(address, &error))
    }

    fn open(&self, address: &ConnectionAddr, settings: RedisConnectionInfo) -> redis::RedisResult<Wire> {
        // The library would select the database too, but drops the code of a refusal.
        let database = settings.db();
        let info = (self.first.clone().set_addr(address.clone()))
            .set_redis_settings(settings.set_db(0).set_protocol(redis::ProtocolVersion::RESP2).set_skip_set_lib_name())
            .set_tcp_settings(TcpSettings::default().set_nodelay(true));
        let client = match address {
            ConnectionAddr::TcpTls { .. } => redis::Client::build_with_tls(info, self.certificates.clone())?,
            _ => redis::Client::open(info)?,
        };
        let mut wire =
            Wire::open(&client, Timeouts { connect: CONNECT_TIMEOUT.min(self.timeout), reply: self.timeout })?;
        if database != 0 {
            wire.call::<()>(redis::cmd("SELECT").arg(database))?;
        }
        Ok(wire)
    }

    pub fn failure(&self, address: &ConnectionAddr, error: &RedisError) -> Failure {
        // A server that does not know AUTH quotes its arguments back.
        let passwords = self.first.redis_settings().password().into_iter().chain(self.sentinel_password.as_deref());
        let words = passwords
            .filter(|password| !password.is_empty())
            .fold(failure::in_words(error), |words, password| words.replace(password, "***"));
        let lasting = |problem: &str| {
            Failure::Lasting(Error::invalid(format!("the {} server at {address} {problem}: {words}", self.table)))
        };
        if let Some(setting) = failure::certificate_setting(error) {
            return lasting(&format!("failed the TLS handshake (check {}.{setting})", self.table));
        }
        match error.kind() {
            _ if failure::is_about_credentials(error) => lasting("refused the credentials"),
            _ if failure::is_lasting(error) => lasting("refused to be used this way"),
            redis::ErrorKind::InvalidClientConfig => lasting("cannot be reached with these settings"),
            _ => Failure::Passing(format!("at {address} cannot be reached: {words}")),
        }
    }
}

/// One variable may hold several URLs. A comma elsewhere, as in a password, is text.
fn split_urls(text: &str) -> Vec<String> {
    let mut urls: Vec<String> = Vec::new();
    for part in text.split(',') {
        match urls.last_mut() {
            Some(url) if !part.contains("://") => *url = format!("{url},{part}"),
            _ => urls.push(part.trim_start().into()),
        }
    }
    urls
}
