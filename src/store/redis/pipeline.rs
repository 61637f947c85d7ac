//! The one place where requests are sent, and so where the bytes in flight are bounded. Replies that wait in a
//! server's buffers count toward its `maxmemory`, and can evict keys.

use std::sync::Arc;
use std::time::{Duration, Instant};

use redis::{ConnectionAddr, RedisError, Value};

use super::access::Access;
use super::allowance::{Allowance, Reserved};
use super::failure::{self, Failure};
use super::pace::Window;
use super::request::Request;
use super::wire::Wire;
use crate::model::Result;

pub struct Pipeline {
    pub wire: Wire,
    allowance: Arc<Allowance>,
    round_trip: Duration,
    window: Window,
    has_slowed: bool,
}

/// The replies that came, in order, and why the others did not.
#[derive(Default)]
pub struct Exchange {
    pub replies: Vec<Value>,
    /// How many requests were sent. Those among them that have no reply may or may not have taken effect.
    pub sent: usize,
    pub failure: Option<Failure>,
    pub was_hung_up_on: bool,
}

/// What has been asked for and has not arrived.
struct InFlight {
    /// How much of the connection's window it takes.
    cost: usize,
    /// How much of the server's allowance it takes.
    long_replies: usize,
    long_replies_unsent: usize,
    reserved: Reserved,
    /// The largest factor by which a reply has exceeded its stated limit, as happens when a key grows. The window is
    /// divided by it.
    overrun: usize,
}

impl Pipeline {
    pub fn new(wire: Wire, round_trip: Duration) -> Self {
        Self { allowance: Allowance::of(&wire.peer), wire, round_trip, window: Window::default(), has_slowed: false }
    }

    pub fn exchange(&mut self, access: &Access, address: &ConnectionAddr, requests: &[&Request]) -> Exchange {
        let mut exchange = Exchange { replies: Vec::with_capacity(requests.len()), ..Exchange::default() };
        let mut in_flight = InFlight {
            cost: 0,
            long_replies: 0,
            long_replies_unsent: requests.iter().map(|request| request.long_reply_bytes()).sum(),
            reserved: Reserved::none_of(&self.allowance),
            overrun: 1,
        };
        let mut packed = Vec::new();
        while let Some(awaited) = requests.get(exchange.replies.len()) {
            packed.clear();
            match self.top_up(access, &requests[exchange.sent..], &mut in_flight, &mut packed) {
                Ok(more) => exchange.sent += more,
                Err(stopped) => return Exchange { failure: Some(stopped.into()), ..exchange },
            }
            match self.wire.send(&packed).and_then(|()| self.receive(access, address)) {
                Ok(reply) => {
                    let cost = awaited.cost(access.pace.bytes_in_flight);
                    in_flight.cost -= cost;
                    in_flight.long_replies -= awaited.long_reply_bytes();
                    in_flight.overrun = in_flight.overrun.max(size(&reply).div_ceil(cost.max(1)));
                    exchange.replies.push(reply);
                }
                Err(error) => {
                    let (failure, was_hung_up_on) =
                        (access.dialer.failure(address, &error), failure::is_hang_up(&error));
                    return Exchange { failure: Some(failure), was_hung_up_on, ..exchange };
                }
            }
        }
        exchange
    }

    /// Appends to `packed` as many of the `unsent` requests as may be sent now, and returns how many that is. If
    /// nothing is in flight, it is at least one.
    fn top_up(
        &mut self,
        Access { pace, stop, .. }: &Access,
        unsent: &[&Request],
        in_flight: &mut InFlight,
        packed: &mut Vec<u8>,
    ) -> Result<usize> {
        let (window, is_idle) = (self.window.bytes(pace) / in_flight.overrun, in_flight.cost == 0);
        // Waiting until an eighth of the window is free saves system calls, and still keeps the server busy.
        let is_time = is_idle || self.window.rest.is_zero() && in_flight.cost <= window - window / 8;
        let Some(first) = unsent.first().filter(|_| is_time) else { return Ok(0) };
        let least = if is_idle { first.long_reply_bytes() } else { 0 };
        let most = in_flight.long_replies_unsent.min(window.saturating_sub(in_flight.cost)).max(least);
        let mut room = in_flight.reserved.renew(in_flight.long_replies, least, most, stop)?;
        let (mut count, mut bytes) = (0, 0);
        for request in unsent {
            let (cost, long_reply) = (request.cost(pace.bytes_in_flight), request.long_reply_bytes());
            if long_reply > room || in_flight.cost > 0 && in_flight.cost + cost > window {
                break;
            }
            request.command.write_packed_command(packed);
            in_flight.cost += cost;
            in_flight.long_replies += long_reply;
            in_flight.long_replies_unsent -= long_reply;
            (room, count, bytes) = (room - long_reply, count + 1, bytes + request.buffered_bytes());
        }
        if count > 0 {
            stop.sleep(pace.delay_for(bytes).max(std::mem::take(&mut self.window.rest)))?;
        }
        Ok(count)
    }

    fn receive(&mut self, access: &Access, address: &ConnectionAddr) -> Result<Value, RedisError> {
        let waiting_since = (access.pace.backs_off && !self.wire.has_reply()).then(Instant::now);
        let reply = self.wire.receive()?;
        if waiting_since.is_some_and(|since| self.window.observe(since.elapsed(), self.round_trip))
            && !std::mem::replace(&mut self.has_slowed, true)
        {
            tracing::info!("replies from {address} have slowed, so the job is backing off");
        }
        Ok(reply)
    }
}

fn size(reply: &Value) -> usize {
    match reply {
        Value::BulkString(bytes) => bytes.len(),
        Value::Array(values) => values.iter().map(size).sum(),
        _ => 0,
    }
}
