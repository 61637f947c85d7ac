//! Finding keys on every primary, also while slots move between them.

use redis::Value;

use super::access::Access;
use super::failure::Failure;
use super::request::Request;
use super::topology::{self, SlotRange, Topology};
use crate::model::Result;

/// Keys that one SCAN call looks at: a fraction of a millisecond of the server's time.
const KEYS_A_PAGE: usize = 1000;

pub fn scan(
    topology: &mut Topology,
    access: &Access,
    glob: &[u8],
    visit: &mut impl FnMut(Vec<Vec<u8>>) -> Result<()>,
) -> Result<(), Failure> {
    let was_moving = is_resharding(topology, access)?;
    walk(topology, access, glob, visit)?;
    // A key that moves from a node not yet walked to one that has been is missed, but only once.
    if was_moving || is_resharding(topology, access)? {
        *topology = Topology::find(access, &[topology.nodes[0].address.clone()])?;
        walk(topology, access, glob, visit)?;
    }
    Ok(())
}

fn walk(
    topology: &mut Topology,
    access: &Access,
    glob: &[u8],
    visit: &mut impl FnMut(Vec<Vec<u8>>) -> Result<()>,
) -> Result<(), Failure> {
    for node in &mut topology.nodes {
        let mut cursor = 0u64;
        loop {
            access.stop.check()?;
            let page = Request::keyless("SCAN").arg(cursor).arg("MATCH").bytes(glob).arg("COUNT").arg(KEYS_A_PAGE);
            let mut exchange = node.exchange(access, &[&page]);
            let reply = match (exchange.replies.pop(), exchange.failure) {
                (None, Some(failure)) => return Err(failure),
                (reply, _) => reply.unwrap_or(Value::Nil).extract_error(),
            };
            let keys;
            (cursor, keys) = reply
                .and_then(|reply| Ok(redis::from_redis_value(reply)?))
                .map_err(|error| access.dialer.failure(&node.address, &error))?;
            visit(keys)?;
            if cursor == 0 {
                break;
            }
        }
    }
    Ok(())
}

fn is_resharding(topology: &mut Topology, access: &Access) -> Result<bool, Failure> {
    let known: &[SlotRange] = &topology.ranges;
    for node in topology.nodes.iter_mut().filter(|_| !known.is_empty()) {
        let view = node.try_call::<String>(access, redis::cmd("CLUSTER").arg("NODES"))?;
        // A node lists the slots that it is moving in brackets.
        if view.is_none_or(|view| view.contains('[')) || topology::slot_ranges(access, node)? != known {
            return Ok(true);
        }
    }
    Ok(false)
}
