//! Where the feed listens, and who may read it.

use std::net::{IpAddr, SocketAddr, TcpListener, ToSocketAddrs};

use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, header};
use subtle::ConstantTimeEq;

use super::problem::Problem;
use crate::model::{Error, Result};

const READ_TOKEN: &str = "BITCOHORT_READ_TOKEN";
const APP_TOKEN: &str = "BITCOHORT_APP_TOKEN";

/// The flag of every command that takes `--listen`.
#[derive(Debug, Clone, Copy, Default, clap::Args)]
pub struct Exposure {
    /// Let other machines read the figures although BITCOHORT_READ_TOKEN is not set
    #[arg(long)]
    allow_anonymous: bool,
}

/// A bearer token. It has no `Debug`, so that it cannot reach a log.
#[derive(Clone)]
pub struct Token {
    variable: &'static str,
    secret: String,
}

impl Token {
    /// An empty token is refused: it is more likely a secret that failed to load than a wish for none.
    pub fn from_environment(variable: &'static str) -> Result<Option<Self>> {
        let Some(value) = std::env::var_os(variable) else { return Ok(None) };
        let secret = value.to_string_lossy().trim().to_owned();
        if secret.is_empty() || !secret.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Error::invalid(format!(
                "{variable} takes one or more ASCII letters, digits or signs, with no space; unset it to have no token"
            )));
        }
        Ok(Some(Self { variable, secret }))
    }

    /// `app_token` is `None` when nobody may see users' ids.
    pub fn admit_application(app_token: Option<&Self>, headers: &HeaderMap) -> Result<(), Problem> {
        let unset =
            || Problem::new(StatusCode::FORBIDDEN, format!("ids are listed only by a feed that has {APP_TOKEN}"));
        app_token.ok_or_else(unset)?.check(headers)
    }

    pub fn check(&self, headers: &HeaderMap) -> Result<(), Problem> {
        let credentials = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        let offered = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token);
        if offered.is_some_and(|offered| offered.trim().as_bytes().ct_eq(self.secret.as_bytes()).into()) {
            return Ok(());
        }
        let advice = format!("send the value of {} as `Authorization: Bearer TOKEN`", self.variable);
        Err(Problem::new(StatusCode::UNAUTHORIZED, advice))
    }
}

/// Who may read figures.
#[derive(Clone)]
pub enum Access {
    Bearer(Token),
    ThisMachine,
    Anyone,
}

impl Access {
    fn decide(addresses: &[SocketAddr], token: Option<Token>, exposure: Exposure) -> Result<Self> {
        let outward = addresses.iter().find(|address| !address.ip().to_canonical().is_loopback());
        match (token, outward) {
            (Some(token), _) => Ok(Self::Bearer(token)),
            _ if exposure.allow_anonymous => Ok(Self::Anyone),
            (None, None) => Ok(Self::ThisMachine),
            (None, Some(address)) => Err(Error::invalid(format!(
                "anyone who can reach {address} could read the figures: set {READ_TOKEN}, or pass --allow-anonymous"
            ))),
        }
    }

    pub fn check(&self, headers: &HeaderMap) -> Result<(), Problem> {
        match self {
            Self::Bearer(token) => token.check(headers),
            Self::ThisMachine if has_foreign_host(headers) => Err(Problem::new(
                StatusCode::FORBIDDEN,
                format!("this feed answers only as localhost; for another name set {READ_TOKEN} or --allow-anonymous"),
            )),
            Self::ThisMachine | Self::Anyone => Ok(()),
        }
    }
}

/// Any web site can point its own name at 127.0.0.1, and a visitor's browser would then let it read the feed.
fn has_foreign_host(headers: &HeaderMap) -> bool {
    let is_local = |authority: Authority| {
        let host = authority.host().trim_matches(['[', ']']).to_ascii_lowercase();
        host == "localhost" || host.ends_with(".localhost") || host.parse::<IpAddr>().is_ok()
    };
    headers.get(header::HOST).is_some_and(|host| !Authority::try_from(host.as_bytes()).is_ok_and(is_local))
}

/// A bound socket whose exposure has been checked.
pub struct Listener {
    pub(super) socket: TcpListener,
    pub(super) access: Access,
    /// Who may check users in and look them up: with no token, nobody.
    pub(super) app_token: Option<Token>,
}

impl Listener {
    /// `address` is `HOST:PORT`, or a port on loopback.
    pub fn bind(address: &str, exposure: Exposure) -> Result<Self> {
        let addresses: Vec<SocketAddr> = match address.parse::<u16>() {
            Ok(port) => vec![([127, 0, 0, 1], port).into()],
            Err(_) => address.to_socket_addrs().map(Iterator::collect).map_err(|error| {
                Error::invalid(format!("--listen: {address:?} is not an address such as 127.0.0.1:8080")).because(error)
            })?,
        };
        let access = Access::decide(&addresses, Token::from_environment(READ_TOKEN)?, exposure)?;
        let app_token = Token::from_environment(APP_TOKEN)?;
        let socket = TcpListener::bind(&addresses[..])
            .and_then(|socket| socket.set_nonblocking(true).map(|()| socket))
            .map_err(|error| Error::failed(format!("cannot listen on {address}: {error}; --listen picks another")))?;
        Ok(Self { socket, access, app_token })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn leaving_loopback_takes_a_token_or_the_flag() {
        let decide = |address: &str, token, allow_anonymous| {
            Access::decide(&[address.parse().unwrap()], token, Exposure { allow_anonymous })
        };
        for address in ["127.0.0.1:80", "127.9.9.9:80", "[::1]:80", "[::ffff:127.0.0.1]:80"] {
            assert!(matches!(decide(address, None, false), Ok(Access::ThisMachine)), "{address}");
        }
        for address in ["0.0.0.0:80", "[::]:80", "192.0.2.1:80"] {
            let token = Token { variable: READ_TOKEN, secret: "sesame".into() };
            assert!(decide(address, None, false).is_err(), "{address}");
            assert!(matches!(decide(address, None, true), Ok(Access::Anyone)), "{address}");
            assert!(matches!(decide(address, Some(token), true), Ok(Access::Bearer(_))), "{address}");
        }
    }
}
