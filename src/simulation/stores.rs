//! The places that the job writes to: its keys on the summary server, and its history.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::{FutureExt, TryStreamExt};
use object_store::memory::InMemory;
use object_store::{ObjectStore, ObjectStoreExt};

use super::outage::{Outage, Unreliable};
use crate::store::history::Objects;
use crate::store::{Keyspace, MemoryKeys, MemorySummary, StandIn, SummaryStore, Transaction, Write};

/// A history's objects, as someone who can reach the folder sees them. Clones share their contents.
#[derive(Clone, Default)]
pub struct Folder(Arc<InMemory>);

/// A store in memory answers at once.
fn at_once<T>(call: impl Future<Output = object_store::Result<T>>) -> T {
    call.now_or_never().unwrap().unwrap()
}

impl Folder {
    pub fn backup(&self) -> Self {
        Self(Arc::new(self.0.fork()))
    }

    pub fn names(&self) -> Vec<String> {
        at_once(self.0.list(None).map_ok(|object| object.location.to_string()).try_collect())
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        at_once(at_once(self.0.get(&name.into())).bytes()).into()
    }

    pub fn write(&self, name: &str, bytes: Vec<u8>) {
        at_once(self.0.put(&name.into(), bytes.into()));
    }

    pub fn delete(&self, name: &str) {
        at_once(self.0.delete(&name.into()));
    }
}

#[derive(Clone, Default)]
pub struct Stores {
    pub summary: Arc<MemorySummary>,
    pub history: Folder,
}

impl Stores {
    /// Nothing in these stores has a clock, so this stands for the half minute in which a dead process's lease ends.
    pub fn let_leases_expire(&self) {
        let dump = self.summary.dump();
        let tokens = dump.keys().filter_map(|name| name.strip_suffix(" token"));
        let writes = tokens.map(|key| Write::Delete(key.into())).collect();
        self.summary.apply(&[Transaction { guards: Vec::new(), writes }]).unwrap();
        self.history
            .names()
            .iter()
            .filter(|name| name.starts_with("lease/"))
            .for_each(|name| self.history.delete(name));
    }

    /// All that is stored, by name, but for the record of how the last run ended, which even a refusal leaves.
    pub fn contents(&self) -> BTreeMap<String, Vec<u8>> {
        let mut contents = self.summary.dump();
        contents.extend(self.history.names().into_iter().map(|name| (name.clone(), self.history.read(&name))));
        contents.retain(|name, _| !name.ends_with(" last_run") && name != "notes/runs.json");
        contents
    }
}

/// The stores as one command reaches them.
pub struct Connections {
    pub keys: MemoryKeys,
    pub stores: Stores,
    pub outage: Outage,
}

impl StandIn for Connections {
    fn keyspace(&self) -> Box<dyn Keyspace> {
        Box::new(Unreliable { store: self.keys.clone(), outage: self.outage.clone() })
    }

    fn summary(&self) -> Arc<dyn SummaryStore> {
        Arc::new(Unreliable { store: self.stores.summary.clone(), outage: self.outage.clone() })
    }

    fn history(&self) -> Objects {
        Objects::held_in(Arc::new(Unreliable { store: self.stores.history.0.clone(), outage: self.outage.clone() }))
    }
}
