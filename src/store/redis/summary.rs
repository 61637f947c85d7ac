//! A job's results on Redis.

use std::borrow::Cow;

use super::client::Client;
use super::pool::Pool;
use super::request::Request;
use crate::model::error::Result;
use crate::store::{Fields, SummaryStore, Transaction, Write};

const APPLY: &str = include_str!("apply.lua");
/// Lua can pass a command only some thousands of arguments.
const FIELDS_A_COMMAND: usize = 1000;
/// An argument counts as this many bytes in flight, so that the server runs only a few scripts in a row.
const ARGUMENT_COST: usize = 1 << 10;
const TYPICAL_HASH_BYTES: usize = 16 << 10;

/// Each thread that calls gets a connection of its own, so a lease's renewal waits for no other call.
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
        self.query_all(keys.iter().map(|key| Request::new("HGETALL", key).expecting(TYPICAL_HASH_BYTES)))
    }

    fn large_hash(&self, key: &str) -> Result<Fields> {
        let (mut fields, mut cursor) = (Fields::new(), 0u64);
        loop {
            let page: Fields;
            (cursor, page) = self.0.with_client(|client| {
                client.query(Request::new("HSCAN", key).arg(cursor).arg("COUNT").arg(FIELDS_A_COMMAND))
            })?;
            fields.extend(page);
            if cursor == 0 {
                // A cursor that outlived a failover may have skipped fields.
                if self.0.with_client(|client| client.query::<usize>(Request::new("HLEN", key)))? <= fields.len() {
                    return Ok(fields);
                }
            }
        }
    }

    fn field(&self, keys: &[String], field: &str) -> Result<Vec<Option<String>>> {
        self.query_all(keys.iter().map(|key| Request::new("HGET", key).arg(field)))
    }

    fn values(&self, keys: &[(String, usize)]) -> Result<Vec<Option<Vec<u8>>>> {
        self.query_all(keys.iter().map(|(key, size)| Request::new("GET", key).expecting(*size)))
    }

    fn apply(&self, transactions: &[Transaction]) -> Result<bool> {
        Ok(self.query_all(transactions.iter().map(script))?.into_iter().all(|applied| applied))
    }
}

/// A script does not roll back, but a full server refuses only its first write, and then only one that
/// adds. So a transaction that begins by adding is whole or absent.
fn script(Transaction { guards, writes }: &Transaction) -> Request {
    let (mut keys, mut arguments) = (Vec::new(), vec![number(guards.len())]);
    for guard in guards {
        keys.push(&guard.key);
        arguments.extend([
            number(keys.len()),
            guard.field.as_bytes().into(),
            guard.value.as_deref().unwrap_or("").as_bytes().into(),
        ]);
    }
    for write in writes {
        let (command, key, all, per_command): (_, _, Vec<Cow<[u8]>>, _) = match write {
            Write::SetFields(key, fields) => {
                let pairs = fields.iter().flat_map(|(field, value)| [field.as_bytes().into(), value.as_bytes().into()]);
                ("HSET", key, pairs.collect(), 2 * FIELDS_A_COMMAND)
            }
            Write::RemoveFields(key, fields) => {
                ("HDEL", key, fields.iter().map(|field| field.as_bytes().into()).collect(), FIELDS_A_COMMAND)
            }
            Write::SetValue(key, value) => ("SET", key, vec![value.into()], 1),
            Write::Expire(key, lifetime) => ("PEXPIRE", key, vec![number(lifetime.as_millis())], 1),
            Write::Delete(key) => ("DEL", key, Vec::new(), 1),
        };
        keys.push(key);
        for some in all.chunks(per_command).chain(matches!(write, Write::Delete(_)).then_some(&[][..])) {
            arguments.extend([command.as_bytes().into(), number(keys.len()), number(some.len())]);
            arguments.extend_from_slice(some);
        }
    }
    arguments.iter().fold(Request::script(APPLY, &keys), Request::bytes).expecting(arguments.len() * ARGUMENT_COST)
}

fn number<'a>(number: impl ToString) -> Cow<'a, [u8]> {
    number.to_string().into_bytes().into()
}
