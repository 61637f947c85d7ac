//! The few operations that a job needs from its summary server, which is the Redis that gets its figures.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::model::Result;

pub type Fields = BTreeMap<String, String>;

/// A hash field that must hold `value`, or be absent for `None`.
#[derive(Debug, Clone)]
pub struct Guard {
    pub key: String,
    pub field: String,
    pub value: Option<String>,
}

#[derive(Debug, Clone)]
pub enum Write {
    SetFields(String, Vec<(String, String)>),
    RemoveFields(String, Vec<String>),
    SetValue(String, Vec<u8>),
    Expire(String, Duration),
    Delete(String),
}

impl Write {
    pub fn set_field(key: String, field: impl ToString, value: impl ToString) -> Self {
        Self::SetFields(key, vec![(field.to_string(), value.to_string())])
    }
}

/// Writes that all happen if every guard holds, and otherwise do not happen at all. Applying a transaction twice must
/// be harmless, since it is sent again if its reply is lost.
#[derive(Debug, Clone)]
pub struct Transaction {
    pub guards: Vec<Guard>,
    pub writes: Vec<Write>,
}

/// What a server says of its memory.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ServerMemory {
    pub policy: String,
    /// The server's `maxmemory`, which is 0 if there is no limit.
    pub limit: u64,
    pub used: u64,
}

impl ServerMemory {
    /// Reads the reply to `INFO memory`. Returns `None` if it lacks any of the three.
    pub fn from_info(info: &str) -> Option<Self> {
        let field = |name: &str| info.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
        let number = |name: &str| field(name)?.trim().parse::<u64>().ok();
        // The buffers of replicas and of the append-only file do not count toward the limit.
        let used = number("used_memory")?.saturating_sub(number("mem_not_counted_for_evict").unwrap_or(0));
        Some(Self { policy: field("maxmemory_policy")?.trim().into(), limit: number("maxmemory")?, used })
    }

    /// Whether the server deletes keys to stay within its limit.
    pub fn evicts(&self) -> bool {
        self.limit > 0 && self.policy != "noeviction"
    }
}

pub trait SummaryStore: Send + Sync {
    /// Returns each hash as it was at one instant. An absent hash is empty.
    fn hashes(&self, keys: &[String]) -> Result<Vec<Fields>>;

    /// Reads a hash whose values may be long. Its fields may be from different instants.
    fn large_hash(&self, key: &str) -> Result<Fields>;

    /// Returns the same field of each hash. Use it only for fields whose values are short.
    fn field(&self, keys: &[String], field: &str) -> Result<Vec<Option<String>>>;

    /// Returns the value of each key. Each key is given with the most bytes that its value can have.
    fn values(&self, keys: &[(String, usize)]) -> Result<Vec<Option<Vec<u8>>>>;

    /// Applies transactions in any order, and says whether all of their guards held.
    fn apply(&self, transactions: &[Transaction]) -> Result<bool>;

    /// The memory of the server that holds `key`, if it says.
    fn memory(&self, _key: &str) -> Result<Option<ServerMemory>> {
        Ok(None)
    }
}
