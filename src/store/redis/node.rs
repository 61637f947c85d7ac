//! One server, and a pipeline to it that keeps a bounded number of bytes in flight.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use redis::{Cmd, ConnectionAddr, FromRedisValue, RedisResult, Value};

use super::dial::Dialer;
use super::failure::{self, Failure};
use super::pace::{Pace, Window};
use super::request::Request;
use super::wire::Wire;
use crate::model::stop::Stop;

/// Bounds the commands in flight too, however short their replies.
const LEAST_COST: usize = 512;

/// What a server says of itself. HELLO needs no permission, unlike INFO and ROLE.
#[derive(Debug, Clone, Copy, Default)]
pub struct Greeting {
    pub is_cluster: bool,
    pub is_sentinel: bool,
    pub is_replica: bool,
}

pub struct Node {
    pub address: ConnectionAddr,
    wire: Wire,
    pub greeting: Greeting,
    round_trip: Duration,
    window: Window,
    has_slowed: bool,
}

/// The replies that came, in order, and why the others did not.
pub struct Exchange {
    pub replies: Vec<Value>,
    /// Requests from the number of replies up to this one may or may not have taken effect.
    pub sent: usize,
    pub failure: Option<Failure>,
}

impl Node {
    pub fn connect(dialer: &Dialer, address: &ConnectionAddr, pace: &Pace) -> Result<Self, Failure> {
        let (wire, start) = (dialer.dial(address)?, Instant::now());
        let (greeting, window) = Default::default();
        let mut node =
            Self { address: address.clone(), wire, greeting, round_trip: Duration::ZERO, window, has_slowed: false };
        node.greet().map_err(|error| dialer.failure(address, &error))?;
        node.round_trip = start.elapsed();
        if pace.backs_off {
            // A backfill should not make old keys look hot. Servers before 7.2 cannot be asked.
            node.try_call::<()>(redis::cmd("CLIENT").arg("NO-TOUCH").arg("ON"))
                .map_err(|error| dialer.failure(address, &error))?;
        }
        Ok(node)
    }

    pub fn greet(&mut self) -> RedisResult<Greeting> {
        let facts: HashMap<String, Value> = self.try_call(redis::cmd("HELLO").arg(2))?.unwrap_or_default();
        let says = |name: &str, value: &str| {
            facts.get(name).is_some_and(|fact| String::from_redis_value_ref(fact).is_ok_and(|fact| fact == value))
        };
        self.greeting = Greeting {
            is_cluster: says("mode", "cluster"),
            is_sentinel: says("mode", "sentinel"),
            is_replica: says("role", "replica"),
        };
        Ok(self.greeting)
    }

    pub fn call<T: FromRedisValue>(&mut self, command: &Cmd) -> RedisResult<T> {
        self.wire.call(command)
    }

    /// `None` if the server does not know the command or does not allow it.
    pub fn try_call<T: FromRedisValue>(&mut self, command: &Cmd) -> RedisResult<Option<T>> {
        match self.call(command) {
            Err(error) if failure::is_lasting(&error) && !failure::is_about_credentials(&error) => Ok(None),
            reply => reply.map(Some),
        }
    }

    /// After a failure the connection is out of step, and must be dropped.
    pub fn exchange(&mut self, requests: &[&Request], dialer: &Dialer, pace: &Pace, stop: &Stop) -> Exchange {
        let mut exchange = Exchange { replies: Vec::with_capacity(requests.len()), sent: 0, failure: None };
        let cost = |request: &Request| request.buffered_bytes().max(LEAST_COST);
        let (mut in_flight, mut packed) = (0, Vec::new());
        let mut step = |exchange: &mut Exchange| {
            let window = self.window.bytes(pace);
            let is_resting = !self.window.rest.is_zero();
            // Topping up an eighth of the window at a time saves system calls without letting it drain.
            if exchange.sent < requests.len() && (in_flight == 0 || !is_resting && in_flight <= window - window / 8) {
                let (first, mut end) = (exchange.sent, exchange.sent);
                packed.clear();
                while let Some(request) =
                    requests.get(end).filter(|request| in_flight == 0 || in_flight + cost(request) <= window)
                {
                    request.command.write_packed_command(&mut packed);
                    (in_flight, end) = (in_flight + cost(request), end + 1);
                }
                if end > first {
                    let delay =
                        pace.delay_for(requests[first..end].iter().map(|request| request.buffered_bytes()).sum());
                    stop.sleep(delay.max(std::mem::take(&mut self.window.rest)))?;
                    exchange.sent = end;
                    self.wire.send(&packed).map_err(|error| dialer.failure(&self.address, &error))?;
                }
            }
            let waiting_since = (pace.backs_off && !self.wire.has_reply()).then(Instant::now);
            let reply = self.wire.receive().map_err(|error| dialer.failure(&self.address, &error))?;
            if waiting_since.is_some_and(|since| self.window.observe(since.elapsed(), self.round_trip))
                && !std::mem::replace(&mut self.has_slowed, true)
            {
                tracing::info!("replies from {} have slowed, so the job is backing off", self.address);
            }
            in_flight -= cost(requests[exchange.replies.len()]);
            exchange.replies.push(reply);
            Ok(())
        };
        while exchange.replies.len() < requests.len() && exchange.failure.is_none() {
            exchange.failure = step(&mut exchange).err();
        }
        exchange
    }
}
