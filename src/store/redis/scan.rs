//! Finding keys on every primary, also while slots move between them.

use redis::Value;

use super::failure::Failure;
use super::request::Request;
use super::topology::{SlotRange, Topology};
use crate::model::Result;

/// How many keys one SCAN call looks at. That takes the server a fraction of a millisecond.
const KEYS_A_PAGE: usize = 1000;

type Visit<'a> = &'a mut dyn FnMut(Vec<Vec<u8>>);

impl Topology {
    pub fn scan(&mut self, glob: &[u8], visit: Visit) -> Result<(), Failure> {
        let was_moving = self.is_resharding()?;
        self.walk(glob, visit)?;
        // A key is missed if it moves from a node that has not been scanned yet to one that has. A second scan finds it
        // on its new node.
        if was_moving || self.is_resharding()? {
            *self = Self::find(&self.access, &[self.nodes[0].address.clone()])?;
            self.walk(glob, visit)?;
        }
        Ok(())
    }

    fn walk(&mut self, glob: &[u8], visit: Visit) -> Result<(), Failure> {
        for node in &mut self.nodes {
            let mut cursor = 0u64;
            loop {
                self.access.stop.check()?;
                let page = Request::keyless("SCAN").arg(cursor).arg("MATCH").bytes(glob).arg("COUNT").arg(KEYS_A_PAGE);
                let mut exchange = node.exchange(&[&page]);
                let reply = match (exchange.replies.pop(), exchange.failure) {
                    (None, Some(failure)) => return Err(failure),
                    (reply, _) => reply.unwrap_or(Value::Nil).extract_error(),
                };
                let keys;
                (cursor, keys) =
                    reply.and_then(|reply| Ok(redis::from_redis_value(reply)?)).map_err(|error| node.failure(error))?;
                visit(keys);
                if cursor == 0 {
                    break;
                }
            }
        }
        Ok(())
    }

    fn is_resharding(&mut self) -> Result<bool, Failure> {
        let known: &[SlotRange] = &self.ranges;
        for node in self.nodes.iter_mut().filter(|_| !known.is_empty()) {
            let view = node.try_call::<String>(redis::cmd("CLUSTER").arg("NODES"))?;
            // A node lists the slots that it is moving in brackets.
            if view.is_none_or(|view| view.contains('[')) || node.slot_ranges()? != known {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
