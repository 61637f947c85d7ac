//! The few operations that a job's results are built from.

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

/// Writes that all happen if every guard holds, and otherwise none. Applying it twice must be harmless,
/// since a lost reply makes it go again.
#[derive(Debug, Clone)]
pub struct Transaction {
    pub guards: Vec<Guard>,
    pub writes: Vec<Write>,
}

/// What a server says of its memory.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ServerMemory {
    pub policy: String,
    /// 0 when there is none.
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
    /// Each hash as it was at one instant. An absent one is empty.
    fn hashes(&self, keys: &[String]) -> Result<Vec<Fields>>;

    /// A hash whose fields need not be of one instant, and whose values may be long.
    fn large_hash(&self, key: &str) -> Result<Fields>;

    /// The same field of each hash. Its values are short.
    fn field(&self, keys: &[String], field: &str) -> Result<Vec<Option<String>>>;

    /// Values by key, each with the most bytes that it can have.
    fn values(&self, keys: &[(String, usize)]) -> Result<Vec<Option<Vec<u8>>>>;

    /// Applies transactions in any order, and says whether all of their guards held.
    fn apply(&self, transactions: &[Transaction]) -> Result<bool>;

    /// The memory of the server that holds `key`, if it says.
    fn memory(&self, _key: &str) -> Result<Option<ServerMemory>> {
        Ok(None)
    }
}
