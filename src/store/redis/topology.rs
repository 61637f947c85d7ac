//! Which server holds which key: one server, the master that sentinels name, or a cluster's primaries.

use redis::cluster_routing::Slot;
use redis::{ConnectionAddr, FromRedisValue, Value};
use rustc_hash::FxHashMap;

use super::dial::Dialer;
use super::failure::Failure;
use super::node::Node;
use super::pace::Pace;
use super::request::Request;
use crate::model::error::Error;

/// The first and last slot of a run, and its primary.
pub type SlotRange = (u16, u16, ConnectionAddr);

pub struct Topology {
    /// Connected primaries.
    pub nodes: Vec<Node>,
    /// Empty unless this is a cluster.
    pub ranges: Vec<SlotRange>,
    owners: FxHashMap<Slot, usize>,
}

impl Topology {
    /// `known` are nodes of an earlier topology, in case the URL's own has gone.
    pub fn find(dialer: &Dialer, known: &[ConnectionAddr], pace: &Pace) -> Result<Self, Failure> {
        let mut failure = None;
        for seed in dialer.seeds.iter().chain(known.iter().filter(|address| !dialer.seeds.contains(address))) {
            match Self::from_seed(dialer, seed, pace) {
                Err(Failure::Passing(problem)) => _ = failure.get_or_insert(problem),
                found => return found,
            }
        }
        Err(Failure::Passing(failure.unwrap_or_default()))
    }

    fn from_seed(dialer: &Dialer, seed: &ConnectionAddr, pace: &Pace) -> Result<Self, Failure> {
        let address = match &dialer.sentinel {
            Some(master) => ask_sentinel(dialer, seed, master)?,
            None => seed.clone(),
        };
        let mut node = Node::connect(dialer, &address, pace)?;
        let table = dialer.table;
        if node.greeting.is_sentinel {
            return Err(
                Error::invalid(format!("{address} is a sentinel: set {table}.sentinel to the master's name")).into()
            );
        }
        if node.greeting.is_replica && dialer.sentinel.is_some() {
            return Err(Failure::Passing(format!("at {address} is no longer the master")));
        }
        if !node.greeting.is_cluster && !dialer.cluster {
            return Ok(Self { nodes: vec![node], ranges: Vec::new(), owners: FxHashMap::default() });
        }
        let mut topology =
            Self { ranges: slot_ranges(dialer, &mut node)?, nodes: Vec::new(), owners: FxHashMap::default() };
        let mut spare = Some(node);
        for (first, last, owner) in topology.ranges.clone() {
            topology.nodes.extend(spare.take_if(|node| node.address == owner));
            let at = topology.node_at(dialer, &owner, pace)?;
            topology.owners.extend((first..=last).filter_map(Slot::new).map(|slot| (slot, at)));
        }
        // The keys of a slot that nobody serves would look absent to SCAN.
        match (0..=u16::MAX).map_while(Slot::new).all(|slot| topology.owners.contains_key(&slot)) {
            true => Ok(topology),
            false => Err(Failure::Passing(format!("at {address} is in a cluster that does not serve every slot"))),
        }
    }

    pub fn is_cluster(&self) -> bool {
        !self.ranges.is_empty()
    }

    pub fn owner(&self, request: &Request) -> usize {
        let slot = self.is_cluster().then(|| request.key()).flatten().map(Slot::for_key);
        slot.and_then(|slot| self.owners.get(&slot)).copied().unwrap_or(0)
    }

    pub fn node_at(&mut self, dialer: &Dialer, address: &ConnectionAddr, pace: &Pace) -> Result<usize, Failure> {
        if let Some(at) = self.nodes.iter().position(|node| node.address == *address) {
            return Ok(at);
        }
        self.nodes.push(Node::connect(dialer, address, pace)?);
        Ok(self.nodes.len() - 1)
    }
}

fn ask_sentinel(dialer: &Dialer, sentinel: &ConnectionAddr, master: &str) -> Result<ConnectionAddr, Failure> {
    let question = redis::cmd("SENTINEL").arg("GET-MASTER-ADDR-BY-NAME").arg(master).take();
    match dialer.dial_sentinel(sentinel)?.call(&question).map_err(|error| dialer.failure(sentinel, &error))? {
        Some((host, port)) => Ok(dialer.address(host, port)),
        None => {
            Err(Error::invalid(format!("{}.sentinel: {sentinel} knows no master named {master:?}", dialer.table))
                .into())
        }
    }
}

pub fn slot_ranges(dialer: &Dialer, node: &mut Node) -> Result<Vec<SlotRange>, Failure> {
    let rows: Vec<Vec<Value>> =
        node.call(redis::cmd("CLUSTER").arg("SLOTS")).map_err(|error| dialer.failure(&node.address, &error))?;
    let range = |row: &Vec<Value>| {
        let [first, last, Value::Array(primary), ..] = &row[..] else { return None };
        let [host, port, ..] = &primary[..] else { return None };
        let number = |value| u16::from_redis_value_ref(value).ok();
        Some((
            number(first)?,
            number(last)?,
            named_by(dialer, node, String::from_redis_value_ref(host).unwrap_or_default(), number(port)?),
        ))
    };
    let mut ranges: Vec<_> = rows.iter().filter_map(range).collect();
    ranges.sort_by_key(|(first, ..)| *first);
    Ok(ranges)
}

/// A node that gives no host means its own.
pub fn named_by(dialer: &Dialer, node: &Node, host: String, port: u16) -> ConnectionAddr {
    match &node.address {
        ConnectionAddr::Tcp(own, _) | ConnectionAddr::TcpTls { host: own, .. } if host.is_empty() => {
            dialer.address(own.clone(), port)
        }
        _ => dialer.address(host, port),
    }
}
