//! Finding keys, and making sure that "not found" means absent.

use redis::Value;

use super::client::{Client, Shared};
use super::failure::Failure;
use super::node::Node;
use super::request::Request;
use super::topology::{self, SlotRange, Topology};
use crate::model::error::Result;

/// Keys that one SCAN call looks at: a fraction of a millisecond of the server's time.
const KEYS_A_PAGE: usize = 1000;

impl Client {
    /// Visits every key that matches `glob` on every primary, a page at a time and some perhaps twice.
    pub fn scan(&mut self, glob: &[u8], mut visit: impl FnMut(Vec<Vec<u8>>) -> Result<()>) -> Result<()> {
        // A cursor means nothing to another server, so a retry starts the walk over.
        self.retrying(|topology, shared| {
            let was_moving = is_resharding(topology, shared)?;
            walk(topology, shared, glob, &mut visit)?;
            // A key that moves from a node not yet walked to one that has been is missed, but only once.
            if was_moving || is_resharding(topology, shared)? {
                *topology = Topology::find(&shared.dialer, &[topology.nodes[0].address.clone()], &shared.pace)?;
                walk(topology, shared, glob, &mut visit)?;
            }
            Ok(())
        })
    }

    /// Fails if the server is a replica that is not in step with its primary, whose keys may be absent or stale.
    /// From here on, every new connection is held to the same.
    pub fn ensure_synced(&mut self) -> Result<()> {
        self.retrying(check_synced)?;
        self.needs_sync = true;
        Ok(())
    }
}

pub(super) fn check_synced(topology: &mut Topology, shared: &Shared) -> Result<(), Failure> {
    topology.nodes.iter_mut().try_for_each(|node| match is_synced(node) {
        Ok(true) => Ok(()),
        Ok(false) => Err(Failure::Passing(format!(
            "at {} is a replica that is not known to be in sync with its primary",
            node.address
        ))),
        Err(error) => Err(shared.dialer.failure(&node.address, &error)),
    })
}

fn walk(
    topology: &mut Topology,
    shared: &Shared,
    glob: &[u8],
    visit: &mut impl FnMut(Vec<Vec<u8>>) -> Result<()>,
) -> Result<(), Failure> {
    for node in &mut topology.nodes {
        let mut cursor = 0u64;
        loop {
            shared.stop.check()?;
            let page = Request::keyless("SCAN").arg(cursor).arg("MATCH").bytes(glob).arg("COUNT").arg(KEYS_A_PAGE);
            let mut exchange = node.exchange(&[&page], &shared.dialer, &shared.pace, &shared.stop);
            exchange.failure.map_or(Ok(()), Err)?;
            let reply = exchange.replies.pop().unwrap_or(Value::Nil).extract_error();
            let keys;
            (cursor, keys) = reply
                .and_then(|reply| Ok(redis::from_redis_value(reply)?))
                .map_err(|error| shared.dialer.failure(&node.address, &error))?;
            visit(keys)?;
            if cursor == 0 {
                break;
            }
        }
    }
    Ok(())
}

fn is_resharding(topology: &mut Topology, shared: &Shared) -> Result<bool, Failure> {
    let known: &[SlotRange] = &topology.ranges;
    for node in topology.nodes.iter_mut().filter(|_| !known.is_empty()) {
        let view = node
            .try_call::<String>(redis::cmd("CLUSTER").arg("NODES"))
            .map_err(|error| shared.dialer.failure(&node.address, &error))?;
        // A node lists the slots that it is moving in brackets.
        if view.is_none_or(|view| view.contains('[')) || topology::slot_ranges(&shared.dialer, node)? != known {
            return Ok(true);
        }
    }
    Ok(false)
}

fn is_synced(node: &mut Node) -> redis::RedisResult<bool> {
    if !node.greet()?.is_replica {
        return Ok(true);
    }
    if let Some(info) = node.try_call::<String>(redis::cmd("INFO").arg("replication"))? {
        return Ok(info.lines().any(|line| line.trim() == "master_link_status:up"));
    }
    if let Some(role) = node.try_call::<Vec<Value>>(&redis::cmd("ROLE"))? {
        return Ok(role.get(3) == Some(&Value::BulkString("connected".into())));
    }
    static WARNED: std::sync::Once = std::sync::Once::new();
    WARNED.call_once(|| {
        tracing::warn!("the replica at {} allows neither INFO nor ROLE, so it is trusted to be in sync", node.address)
    });
    Ok(true)
}
