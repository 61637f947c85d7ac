//! Checks that a replica is in sync with its primary, so that a key which it lacks is really absent.

use std::time::{Duration, Instant};

use redis::{FromRedisValue, InfoDict, Value};

use super::failure::Failure;
use super::node::{Node, Role};
use crate::model::Error;

/// A primary with nothing to write pings its replicas every 10 seconds.
const LONGEST_SILENCE: Duration = Duration::from_secs(12);
const POLL: Duration = Duration::from_millis(50);

/// How certain it is that a server is current. A server that is known to be stale gives an error instead.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Freshness {
    /// It is a primary, or a replica that was seen to hear from one.
    Current,
    /// It does not say whether it is a replica, which is usual for a proxy.
    Unsaid,
    /// It is a replica that cannot show that it is current, for this reason.
    Unproven(&'static str),
}

/// A replica's link to the server that it copies.
struct Link {
    is_up: bool,
    /// How many bytes of the primary's replication stream it has received.
    offset: Option<u64>,
}

enum Replication {
    Primary,
    Replica(Link),
    Unsaid,
}

/// A replica whose own source is a disconnected replica still reports its link as up. The only sign is that its
/// replication offset does not move. So this waits for the offset to move, unless it has already reached `heard`, the
/// offset at which an earlier check saw it move.
pub fn freshness(node: &mut Node, heard: &mut Option<u64>) -> Result<Freshness, Failure> {
    let (role, started, mut first_offset) = (node.role()?, Instant::now(), None);
    if role == Role::Primary {
        return Ok(Freshness::Current);
    }
    loop {
        let offset = match replication(node)? {
            Replication::Primary => return Ok(Freshness::Current),
            Replication::Unsaid if role == Role::Unsaid => return Ok(Freshness::Unsaid),
            Replication::Unsaid => return Ok(Freshness::Unproven("allows neither INFO nor ROLE")),
            Replication::Replica(Link { is_up: false, .. }) => {
                let problem = format!("at {} is a replica that is not in sync with its primary", node.address);
                return Err(Failure::Passing(problem));
            }
            Replication::Replica(Link { offset: Some(offset), .. }) if role == Role::Replica => offset,
            Replication::Replica(_) => {
                return Ok(Freshness::Unproven("shows that its own link is up, but not that it leads to a primary"));
            }
        };
        if heard.is_some_and(|heard| offset >= heard) || offset != *first_offset.get_or_insert(offset) {
            *heard = Some(heard.map_or(offset, |heard| heard.min(offset)));
            return Ok(Freshness::Current);
        }
        if started.elapsed() > LONGEST_SILENCE.max(node.access.retry) {
            return Err(Error::failed(format!(
                "the {} server at {} is a replica that has heard nothing from a primary for {} s, so it may not be in \
                 sync: is the server that it copies cut off?",
                node.access.dialer.table,
                node.address,
                started.elapsed().as_secs()
            ))
            .into());
        }
        node.access.stop.sleep(POLL)?;
    }
}

fn replication(node: &mut Node) -> Result<Replication, Failure> {
    let info = node.try_call::<InfoDict>(redis::cmd("INFO").arg("replication"))?;
    let field = |name| info.as_ref()?.get::<String>(name);
    match (field("role").as_deref(), field("master_link_status")) {
        (Some("master"), _) => return Ok(Replication::Primary),
        (_, Some(status)) => {
            let offset = field("slave_repl_offset").and_then(|offset| offset.parse().ok());
            return Ok(Replication::Replica(Link { is_up: status == "up", offset }));
        }
        _ => {}
    }
    let role = node.try_call::<Vec<Value>>(&redis::cmd("ROLE"))?.unwrap_or_default();
    let word = |at: usize| String::from_redis_value_ref(role.get(at)?).ok();
    Ok(match (word(0).as_deref(), word(3).as_deref()) {
        (Some("master"), _) => Replication::Primary,
        // Dragonfly has words of its own for a link that is up.
        (Some("slave" | "replica"), Some(state)) => Replication::Replica(Link {
            is_up: matches!(state, "connected" | "online" | "stable_sync"),
            offset: word(4).and_then(|offset| offset.parse().ok()),
        }),
        _ => Replication::Unsaid,
    })
}
