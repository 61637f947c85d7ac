//! The summary store on Redis, which takes a job's figures and its other keys.

use super::client::Client;
use super::hashes;
use super::pool::Pool;
use super::request::{Request, SHORT_REPLY};
use crate::model::Result;
use crate::store::{Fields, ServerMemory, SummaryStore, Transaction, Write};

const APPLY: &str = include_str!("apply.lua");
const MEMORY: &str = include_str!("memory.lua");
const INFO_BYTES: usize = 4 << 10;
/// Lua can pass a command only some thousands of arguments.
const ARGUMENTS_A_COMMAND: usize = 2000;
/// Each argument of a script counts as this many bytes in flight, so that the server runs only a few scripts in a row.
const ARGUMENT_COST: usize = 1 << 10;

/// Each calling thread gets a connection of its own, so that a lease's renewal never waits for another call.
pub struct RedisSummary(Pool);

impl RedisSummary {
    pub fn new(client: Client) -> Self {
        Self(Pool::new(client))
    }

    fn query_all<T: redis::FromRedisValue>(&self, requests: impl Iterator<Item = Request>) -> Result<Vec<T>> {
        self.0.with_client(|client| client.query_all(&requests.collect::<Vec<_>>()))
    }
}

impl SummaryStore for RedisSummary {
    fn hashes(&self, keys: &[String]) -> Result<Vec<Fields>> {
        self.0.with_client(|client| hashes::each_at_one_instant(client, keys))
    }

    fn large_hash(&self, key: &str) -> Result<Fields> {
        self.0.with_client(|client| hashes::every_field(client, key))
    }

    fn field(&self, keys: &[String], field: &str) -> Result<Vec<Option<String>>> {
        self.query_all(keys.iter().map(|key| Request::new("HGET", key).arg(field).expecting(SHORT_REPLY)))
    }

    fn values(&self, keys: &[(String, usize)]) -> Result<Vec<Option<Vec<u8>>>> {
        self.query_all(keys.iter().map(|(key, size)| Request::new("GET", key).expecting(*size)))
    }

    fn apply(&self, transactions: &[Transaction]) -> Result<bool> {
        Ok(self.query_all(transactions.iter().map(script))?.into_iter().all(|applied| applied))
    }

    /// INFO is sent inside a script, which a cluster routes to the node that holds the key. A plain `INFO` would go to
    /// any node.
    fn memory(&self, key: &str) -> Result<Option<ServerMemory>> {
        let request = Request::script(MEMORY, &[key]).expecting(INFO_BYTES);
        let reply = self.0.with_client(|client| client.pipeline(std::slice::from_ref(&request)))?.pop();
        let info = reply.and_then(|reply| <String as redis::FromRedisValue>::from_redis_value(reply).ok());
        Ok(info.and_then(|info| ServerMemory::from_info(&info)))
    }
}

/// Turns a transaction into a script call. Redis does not roll a failed script back. But a full server refuses only a
/// script's first write, and only if that write adds data, so a transaction that begins with such a write is applied
/// either whole or not at all.
fn script(Transaction { guards, writes }: &Transaction) -> Request {
    let (mut keys, mut values, mut commands) = (Vec::new(), Vec::new(), Vec::new());
    let guards: Vec<_> = (guards.iter())
        .map(|guard| (index(&mut keys, &guard.key), &guard.field, guard.value.as_deref().unwrap_or("")))
        .collect();
    for write in writes {
        let (command, key, arguments) = match write {
            Write::SetFields(key, fields) => ("HSET", key, fields.iter().cloned().flat_map(<[_; 2]>::from).collect()),
            Write::RemoveFields(key, fields) => ("HDEL", key, fields.clone()),
            Write::SetValue(key, value) => {
                values.push(value);
                ("SET", key, Vec::new())
            }
            Write::Expire(key, lifetime) => ("PEXPIRE", key, vec![lifetime.as_millis().to_string()]),
            Write::Delete(key) => ("DEL", key, Vec::new()),
        };
        let key = index(&mut keys, key);
        commands.extend(matches!(command, "SET" | "DEL").then_some((command, key, Vec::new())));
        commands.extend(arguments.chunks(ARGUMENTS_A_COMMAND).map(|some| (command, key, some.to_vec())));
    }
    let arguments = 3 * guards.len() + commands.iter().map(|(.., arguments)| 3 + arguments.len()).sum::<usize>();
    let plan = serde_json::to_vec(&(guards, commands)).expect("it is only text and numbers");
    values.iter().fold(Request::script(APPLY, &keys).bytes(plan), Request::bytes).weighing(arguments * ARGUMENT_COST)
}

/// Returns a key's index among a script's keys, counted from 1 as in Lua. The key is added if it is not there yet.
fn index<'a>(keys: &mut Vec<&'a str>, key: &'a str) -> usize {
    let at = keys.iter().position(|known| *known == key).unwrap_or(keys.len());
    keys.extend((at == keys.len()).then_some(key));
    at + 1
}
