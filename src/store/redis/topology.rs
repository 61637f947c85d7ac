//! Which server holds which key: one server, the master that sentinels name, or a cluster's primaries.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use itertools::Itertools;
use redis::cluster_routing::Slot;
use redis::{ConnectionAddr, FromRedisValue, Value};
use rustc_hash::FxHashMap;

use super::access::Access;
use super::failure::Failure;
use super::node::Node;
use super::request::Request;
use crate::model::Error;

/// The first and last slot of a range, and the address of its primary.
pub type SlotRange = (u16, u16, ConnectionAddr);

pub struct Topology {
    pub access: Arc<Access>,
    /// Connected primaries.
    pub nodes: Vec<Node>,
    /// Empty unless this is a cluster.
    pub ranges: Vec<SlotRange>,
    owners: FxHashMap<Slot, usize>,
}

impl Topology {
    /// Connects to the endpoint's primaries. `known` are the nodes of an earlier topology, which are tried if those in
    /// the URL have gone.
    pub fn find(access: &Arc<Access>, known: &[ConnectionAddr]) -> Result<Self, Failure> {
        let (dialer, mut failure) = (&access.dialer, None);
        for seed in dialer.seeds.iter().chain(known.iter().filter(|address| !dialer.seeds.contains(address))) {
            // A sentinel that has just started may not know a master that the next one does.
            let address = match &dialer.sentinel {
                Some(master) => dialer.ask_sentinel(seed, master).transpose(),
                None => Some(Ok(seed.clone())),
            };
            match address.map(|address| Self::from_node(access, &address?)) {
                Some(Err(Failure::Passing(problem))) => _ = failure.get_or_insert(problem),
                Some(found) => return found,
                None => {}
            }
        }
        let unknown = || {
            let (table, master) = (dialer.table, dialer.sentinel.as_deref().unwrap_or_default());
            Error::invalid(format!("{table}.sentinel: the sentinels know no master named {master:?}")).into()
        };
        Err(failure.map_or_else(unknown, Failure::Passing))
    }

    fn from_node(access: &Arc<Access>, address: &ConnectionAddr) -> Result<Self, Failure> {
        let (dialer, mut node) = (&access.dialer, Node::connect(access, address)?);
        if node.greeting.is_sentinel {
            let table = dialer.table;
            return Err(
                Error::invalid(format!("{address} is a sentinel: set {table}.sentinel to the master's name")).into()
            );
        }
        if node.greeting.role.is_replica() && dialer.sentinel.is_some() {
            return Err(Failure::Passing(format!("at {address} is no longer the master")));
        }
        access.has_met_primary.fetch_or(!node.greeting.role.is_replica() || node.greeting.is_cluster, Relaxed);
        let mut topology =
            Self { access: access.clone(), nodes: Vec::new(), ranges: Vec::new(), owners: FxHashMap::default() };
        if !node.greeting.is_cluster && !dialer.cluster {
            return Ok(Self { nodes: vec![node], ..topology });
        }
        topology.ranges = node.slot_ranges()?;
        let mut spare = Some(node);
        for (first, last, owner) in topology.ranges.clone() {
            topology.nodes.extend(spare.take_if(|node| node.address == owner));
            let at = topology.node_at(&owner)?;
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

    pub fn node_at(&mut self, address: &ConnectionAddr) -> Result<usize, Failure> {
        if let Some(at) = self.nodes.iter().position(|node| node.address == *address) {
            return Ok(at);
        }
        self.nodes.push(Node::connect(&self.access, address)?);
        Ok(self.nodes.len() - 1)
    }
}

impl Node {
    pub fn slot_ranges(&mut self) -> Result<Vec<SlotRange>, Failure> {
        let rows: Vec<Vec<Value>> = self.call(redis::cmd("CLUSTER").arg("SLOTS"))?;
        let range = |row: &Vec<Value>| {
            let [first, last, Value::Array(primary), ..] = &row[..] else { return None };
            let [host, port, ..] = &primary[..] else { return None };
            let (number, host) = (|value| u16::from_redis_value_ref(value).ok(), String::from_redis_value_ref(host));
            Some((number(first)?, number(last)?, self.named(&host.unwrap_or_default(), number(port)?)))
        };
        Ok(rows.iter().filter_map(range).sorted_by_key(|(first, ..)| *first).collect())
    }

    /// The address of another node, as this one gives it. No host means its own.
    pub fn named(&self, host: &str, port: u16) -> ConnectionAddr {
        let host = match &self.address {
            ConnectionAddr::Tcp(own, _) | ConnectionAddr::TcpTls { host: own, .. } if host.is_empty() => own,
            _ => host,
        };
        self.access.dialer.address(host.into(), port)
    }
}
