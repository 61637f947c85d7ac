//! Opens connections. No message from this module contains a URL or a password.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use redis::{ConnectionAddr, IntoConnectionInfo, RedisError, RedisResult};
use rustls::ClientConfig;

use super::failure::{self, Distrust, Failure};
use super::socket::Socket;
use super::tls;
use super::wire::Wire;
use crate::model::{Endpoint, Error, Result, Secret, Stop};

/// An endpoint with its variables filled in and its files read.
pub struct Dialer {
    /// The name of the job file's table that describes the endpoint, for messages.
    pub table: &'static str,
    /// The addresses that the job file gives. There is at least one.
    pub seeds: Vec<ConnectionAddr>,
    pub sentinel: Option<String>,
    pub cluster: bool,
    login: Option<Login>,
    sentinel_login: Option<Login>,
    database: i64,
    tls: Option<Arc<ClientConfig>>,
    timeout: Duration,
}

struct Login {
    user: Option<String>,
    password: String,
}

impl Dialer {
    pub fn new(endpoint: &Endpoint, table: &'static str, timeout: Duration) -> Result<Self> {
        let invalid = |key: &str| Error::invalid(format!("{table}.{key}"));
        let reveal = |key, secret: &Secret| {
            secret.reveal(|name| std::env::var(name).ok()).map_err(|problem| invalid(key).because(problem))
        };
        let mut infos = Vec::new();
        for secret in &endpoint.urls {
            for url in split_urls(&reveal("url", secret)?) {
                let advice =
                    "not a URL such as redis://user:password@host:6379/0; percent-encode a password's / ? # and @";
                infos.push(url.into_connection_info().map_err(|_| invalid("url").because(advice))?);
            }
        }
        let seeds: Vec<_> = infos.iter().map(|info| info.addr().clone()).collect();
        if seeds.iter().any(|seed| matches!(seed, ConnectionAddr::TcpTls { insecure: true, .. })) {
            return Err(invalid("url").because("certificates are always verified: remove #insecure, and set ca_file"));
        }
        let settings = infos.first().ok_or_else(|| invalid("url").because("names no server"))?.redis_settings();
        let user = settings.username().map(str::to_owned);
        let sentinel_user = endpoint.sentinel_user.as_ref().map(|it| reveal("sentinel_user", it)).transpose()?;
        let sentinel_password =
            endpoint.sentinel_password.as_ref().map(|it| reveal("sentinel_password", it)).transpose()?;
        let uses_tls = seeds.iter().any(|seed| matches!(seed, ConnectionAddr::TcpTls { .. }));
        Ok(Self {
            table,
            seeds,
            sentinel: endpoint.sentinel.clone(),
            cluster: endpoint.cluster,
            login: settings.password().map(|password| Login { user, password: password.into() }),
            sentinel_login: sentinel_password.map(|password| Login { user: sentinel_user, password }),
            database: settings.db(),
            tls: uses_tls.then(|| tls::config(endpoint, table)).transpose()?,
            timeout,
        })
    }

    /// Returns the address of a node that another node named. It uses TLS if the job's URL does.
    pub fn address(&self, host: String, port: u16) -> ConnectionAddr {
        match self.seeds[0] {
            ConnectionAddr::TcpTls { .. } => ConnectionAddr::TcpTls { host, port, insecure: false, tls_params: None },
            _ => ConnectionAddr::Tcp(host, port),
        }
    }

    pub fn dial(&self, address: &ConnectionAddr) -> Result<Wire, Failure> {
        let opened = self.open(address, self.login.as_ref()).and_then(|mut wire| match self.database {
            0 => Ok(wire),
            database => wire.call(redis::cmd("SELECT").arg(database)).map(|()| wire),
        });
        opened.map_err(|error| self.failure(address, &error))
    }

    /// Asks a sentinel for the address of `master`. Sentinels often have no password, or another than the master's, so
    /// the master's is tried only if the sentinel asks for one.
    pub fn ask_sentinel(&self, sentinel: &ConnectionAddr, master: &str) -> Result<Option<ConnectionAddr>, Failure> {
        let ask = |login| -> RedisResult<Option<(String, u16)>> {
            self.open(sentinel, login)?.call(redis::cmd("SENTINEL").arg("GET-MASTER-ADDR-BY-NAME").arg(master))
        };
        let may_log_in = self.sentinel_login.is_none() && self.login.is_some();
        let named = ask(self.sentinel_login.as_ref()).or_else(|error| {
            let wants_login = failure::is_about_credentials(&error) || error.code() == Some("NOPERM");
            if may_log_in && wants_login { ask(self.login.as_ref()) } else { Err(error) }
        });
        Ok(named.map_err(|error| self.failure(sentinel, &error))?.map(|(host, port)| self.address(host, port)))
    }

    fn open(&self, address: &ConnectionAddr, login: Option<&Login>) -> RedisResult<Wire> {
        let mut wire = Wire::over(match (address, &self.tls) {
            (ConnectionAddr::Tcp(host, port), _) => Socket::tcp(host, *port, self.timeout)?,
            (ConnectionAddr::TcpTls { host, port, .. }, Some(config)) => self.secure(host, *port, config)?,
            (ConnectionAddr::Unix(path), _) => Socket::unix(path, self.timeout)?,
            _ => return Err(std::io::Error::from(std::io::ErrorKind::Unsupported).into()),
        });
        if let Some(Login { user, password }) = login {
            wire.call::<()>(redis::cmd("AUTH").arg(user).arg(password))?;
        }
        Ok(wire)
    }

    /// Opens a TLS connection. Clusters and sentinels often announce IP addresses, while their certificates name the
    /// host in the job file. So an announced address is also accepted with a certificate for one of the job file's
    /// hosts.
    fn secure(&self, host: &str, port: u16, config: &Arc<ClientConfig>) -> RedisResult<Socket> {
        let handshake = |name: &str| Ok(Socket::tcp(host, port, self.timeout)?.secured(config, name)?);
        let named = self.seeds.iter().filter_map(|seed| match seed {
            ConnectionAddr::TcpTls { host, .. } => Some(host.as_str()),
            _ => None,
        });
        let is_announced = host.parse::<IpAddr>().is_ok() && named.clone().all(|name| name != host);
        named.filter(|_| is_announced).fold(handshake(host), |secured, name| match secured {
            Err(error) if failure::distrust(&error) == Some(Distrust::Name) => handshake(name),
            secured => secured,
        })
    }

    pub fn failure(&self, address: &ConnectionAddr, error: &RedisError) -> Failure {
        if let (true, Err(stopped)) = (error.is_timeout(), Stop::of_process().check()) {
            return Failure::Lasting(stopped);
        }
        // Passwords are masked because a server that does not know AUTH repeats its arguments in the error.
        let passwords = self.login.iter().chain(&self.sentinel_login).map(|login| &login.password);
        let words = passwords
            .filter(|password| !password.is_empty())
            .fold(failure::in_words(error), |words, password| words.replace(password, "***"));
        let table = self.table;
        let problem = match failure::distrust(error) {
            Some(Distrust::Name) => format!("has a certificate for another name (use that name in {table}.url)"),
            Some(Distrust::Server) => format!("failed the TLS handshake (check {table}.ca_file)"),
            Some(Distrust::Client) => format!("failed the TLS handshake (check {table}.cert_file)"),
            None if failure::is_about_credentials(error) => "refused the credentials".into(),
            None if failure::is_protected_mode(error) => {
                return Error::invalid(format!(
                    "the {table} server at {address} is in protected mode, so it serves only its own machine: give it \
                     a password, and put that in {table}.url"
                ))
                .into();
            }
            None if failure::is_lasting(error) => "refused to be used this way".into(),
            None => return Failure::Passing(format!("at {address} cannot be reached: {words}")),
        };
        Error::invalid(format!("the {table} server at {address} {problem}")).because(words).into()
    }
}

/// Splits a list of URLs, since one variable may hold several. A comma that is not followed by a URL, as in a password,
/// is kept as text.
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
