//! A connection to one server, and what that server says about itself.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use redis::{Cmd, ConnectionAddr, FromRedisValue, RedisError, RedisResult, Value};

use super::access::Access;
use super::failure::{self, Failure};
use super::pipeline::{Exchange, Pipeline};
use super::request::Request;
use super::wire::Wire;

/// The reply to HELLO, which needs no permission, unlike INFO and ROLE.
#[derive(Debug, Clone, Copy, Default)]
pub struct Greeting {
    pub is_cluster: bool,
    pub is_sentinel: bool,
    pub role: Role,
    /// Redis has had DIGEST since 8.4. Others are not tried, since a proxy may hang up on a command that it lacks.
    pub knows_digest: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Role {
    Primary,
    Replica,
    /// A replica of Kvrocks or Dragonfly. They call the role `slave`, and do not replicate as Redis does.
    OtherReplica,
    #[default]
    Unsaid,
}

impl Role {
    pub fn is_replica(self) -> bool {
        matches!(self, Self::Replica | Self::OtherReplica)
    }
}

pub struct Node {
    pub address: ConnectionAddr,
    pub greeting: Greeting,
    /// Whether the server closes the connection on a command that it does not know, as twemproxy does.
    pub hangs_up: bool,
    pub access: Arc<Access>,
    pipeline: Pipeline,
}

impl Node {
    pub fn connect(access: &Arc<Access>, address: &ConnectionAddr) -> Result<Self, Failure> {
        let failed = |error| access.dialer.failure(address, &error);
        let (mut wire, mut start) = (access.dialer.dial(address)?, Instant::now());
        let mut greeting = hello(&mut wire);
        // A hang-up may be an outage, or may be how this server refuses HELLO. It is the latter if the server answers a
        // PING and then hangs up on HELLO again.
        if greeting.as_ref().is_err_and(failure::is_hang_up) {
            wire = access.dialer.dial(address)?;
            ping(&mut wire).map_err(failed)?;
            start = Instant::now();
            greeting = hello(&mut wire);
        }
        let (round_trip, hangs_up) = (start.elapsed(), greeting.as_ref().is_err_and(failure::is_hang_up));
        if hangs_up {
            (wire, greeting) = (access.dialer.dial(address)?, Ok(Greeting::default()));
        }
        let (greeting, pipeline) = (greeting.map_err(failed)?, Pipeline::new(wire, round_trip));
        let mut node = Self { address: address.clone(), greeting, hangs_up, access: access.clone(), pipeline };
        if access.pace.backs_off {
            // Bulk reads should not make old keys look recently used to the eviction policy. Servers before 7.2 refuse
            // this command, which is ignored.
            node.try_call::<()>(redis::cmd("CLIENT").arg("NO-TOUCH").arg("ON"))?;
        }
        Ok(node)
    }

    pub fn failure(&self, error: RedisError) -> Failure {
        self.access.dialer.failure(&self.address, &error)
    }

    /// Asks the server for its role again, since that can change while a connection is open.
    pub fn role(&mut self) -> Result<Role, Failure> {
        if self.greeting.role != Role::Unsaid {
            self.greeting = hello(&mut self.pipeline.wire).map_err(|error| self.failure(error))?;
        }
        Ok(self.greeting.role)
    }

    /// Sends a command that asks about the server itself. Keys must be read through `exchange`, which bounds the bytes
    /// in flight.
    pub fn call<T: FromRedisValue>(&mut self, command: &Cmd) -> Result<T, Failure> {
        self.pipeline.wire.call(command).map_err(|error| self.failure(error))
    }

    /// As `call`, but `None` if the server does not know the command or does not allow it.
    pub fn try_call<T: FromRedisValue>(&mut self, command: &Cmd) -> Result<Option<T>, Failure> {
        let wire = &mut self.pipeline.wire;
        let reply = wire.call(command).map(Some).or_else(|error| match failure::is_about_the_command(&error) {
            true if self.hangs_up => ping(wire).map(|()| None),
            true => Ok(None),
            false => Err(error),
        });
        match reply {
            Err(error) if self.hangs_up && failure::is_hang_up(&error) => {
                *wire = self.access.dialer.dial(&self.address)?;
                Ok(None)
            }
            reply => reply.map_err(|error| self.failure(error)),
        }
    }

    /// Sends requests and collects their replies. After a failure the replies no longer match the requests, so the
    /// connection must be dropped.
    pub fn exchange(&mut self, requests: &[&Request]) -> Exchange {
        let mut exchange = self.pipeline.exchange(&self.access, &self.address, requests);
        // A proxy that routes by key hangs up on a command that has none. That is turned into an ordinary error reply.
        let is_keyless = requests.get(exchange.replies.len()).is_some_and(|request| request.key().is_none());
        if self.hangs_up && exchange.was_hung_up_on && is_keyless {
            exchange.replies.extend(redis::parse_redis_value(b"-ERR it hangs up on this command\r\n"));
            if exchange.replies.len() == requests.len()
                && let Ok(wire) = self.access.dialer.dial(&self.address)
            {
                self.pipeline.wire = wire;
                exchange.failure = None;
            }
        }
        exchange
    }
}

fn hello(wire: &mut Wire) -> RedisResult<Greeting> {
    let facts: HashMap<String, Value> = match wire.call(redis::cmd("HELLO").arg(2)) {
        // The server may have closed the connection after refusing HELLO, which the PING shows.
        Err(error) if failure::is_about_the_command(&error) => ping(wire).map(|()| HashMap::new())?,
        facts => facts?,
    };
    let fact = |name: &str| facts.get(name).and_then(|fact| String::from_redis_value_ref(fact).ok());
    let role = match fact("role").as_deref() {
        Some("master" | "primary") => Role::Primary,
        Some("replica") => Role::Replica,
        Some("slave") => Role::OtherReplica,
        _ => Role::Unsaid,
    };
    let mode = fact("mode").unwrap_or_default();
    let version: Vec<u32> = fact("version").unwrap_or_default().split('.').map_while(|it| it.parse().ok()).collect();
    let knows_digest = fact("server").as_deref() == Some("redis") && version >= vec![8, 4];
    Ok(Greeting { is_cluster: mode == "cluster", is_sentinel: mode == "sentinel", role, knows_digest })
}

/// Checks that the server is there. An error reply shows that as well as a PONG does.
fn ping(wire: &mut Wire) -> RedisResult<()> {
    wire.call(&redis::cmd("PING"))
        .or_else(|error| if failure::is_about_the_command(&error) { Ok(()) } else { Err(error) })
}
