//! Reads a job's source keys, with commands that each take the server microseconds.

use std::time::Duration;

use chrono::{DateTime, Utc};
use redis::{FromRedisValue, Value};

use super::client::Client;
use super::request::Request;
use crate::model::{KeyEncoding, Result};
use crate::store::{KeyRange, Keyspace};

/// With fewer keys than this in a read, MGET saves too little over a command for each key.
const MANY_KEYS: usize = 1000;
const KEYS_AN_MGET: usize = 250;
const BYTES_AN_MGET: usize = 64 << 10;
/// DIGEST takes a whole key at once, and the server about a millisecond for one of this size.
const LONGEST_DIGEST: u64 = 16 << 20;
/// Keys that are shorter than this on average are read about as quickly as they are hashed.
const SHORTEST_DIGEST: u64 = 1 << 10;

pub struct RedisKeys {
    client: Client,
    encoding: KeyEncoding,
    /// False once MGET has been refused, as a proxy or an ACL may do.
    takes_mget: bool,
    /// The same for DIGEST.
    takes_digest: bool,
}

impl RedisKeys {
    pub fn new(client: Client, encoding: KeyEncoding) -> Self {
        Self { client, encoding, takes_mget: true, takes_digest: true }
    }

    fn request(&self, command: &str, key: &str) -> Request {
        Request::new(command, self.encoding.encode(key))
    }

    fn getrange(&self, KeyRange { key, offset, len, .. }: &KeyRange) -> Request {
        Request::range(self.encoding.encode(key), *offset, *len)
    }

    /// Reads the ranges, using one MGET for many small whole values. Returns `None` if the server refuses any command.
    fn ranges_together(&mut self, ranges: &[KeyRange]) -> Result<Option<Vec<Vec<u8>>>> {
        let mut requests = Vec::new();
        for alike in ranges.chunk_by(|a, b| a.whole && b.whole) {
            let longest = alike.iter().map(|range| range.len).fold(1, usize::max);
            requests.extend(alike.chunks((BYTES_AN_MGET / longest).clamp(1, KEYS_AN_MGET)).map(|group| match group {
                [range] => self.getrange(range),
                _ => group.iter().fold(Request::keyless("MGET"), |request, range| {
                    request.bytes(self.encoding.encode(&range.key)).expecting(range.len)
                }),
            }));
        }
        let bytes = |value| if let Value::BulkString(bytes) = value { bytes } else { Vec::new() };
        let mut chunks = Vec::with_capacity(ranges.len());
        for reply in self.client.pipeline(&requests)? {
            match reply {
                Value::ServerError(_) => return Ok(None),
                Value::Array(values) => chunks.extend(values.into_iter().map(bytes)),
                value => chunks.push(bytes(value)),
            }
        }
        Ok((chunks.len() == ranges.len()).then_some(chunks))
    }
}

impl Keyspace for RedisKeys {
    fn scan(&mut self, glob: &str, visit: &mut dyn FnMut(&str)) -> Result<()> {
        self.client.ensure_synced()?;
        self.client.scan_text(self.encoding, glob, visit)?;
        self.client.ensure_synced()
    }

    fn lengths(&mut self, keys: &[String]) -> Result<Vec<Option<u64>>> {
        self.client.ensure_synced()?;
        let requests: Vec<_> = keys.iter().map(|key| self.request("STRLEN", key)).collect();
        let lengths: Vec<u64> = self.client.query_all(&requests)?;
        // STRLEN gives 0 both for an empty value and for an absent key, so EXISTS is asked about those.
        let doubtful = keys.iter().zip(&lengths).filter(|(_, len)| **len == 0);
        let requests: Vec<_> = doubtful.map(|(key, _)| self.request("EXISTS", key)).collect();
        let mut exists = self.client.query_all::<bool>(&requests)?.into_iter();
        self.client.ensure_synced()?;
        Ok(lengths.into_iter().map(|len| (len > 0 || exists.next() == Some(true)).then_some(len)).collect())
    }

    fn ranges(&mut self, ranges: &[KeyRange]) -> Result<Vec<Vec<u8>>> {
        if self.takes_mget && ranges.len() >= MANY_KEYS && !self.client.is_cluster()? {
            match self.ranges_together(ranges)? {
                Some(chunks) => return Ok(chunks),
                None => self.takes_mget = false,
            }
        }
        let requests: Vec<_> = ranges.iter().map(|range| self.getrange(range)).collect();
        self.client.query_all(&requests)
    }

    fn times_to_live(&mut self, keys: &[String]) -> Result<Vec<Option<Duration>>> {
        let requests: Vec<_> = keys.iter().map(|key| self.request("PTTL", key)).collect();
        let millis: Vec<i64> = self.client.query_all(&requests)?;
        Ok(millis.into_iter().map(|millis| u64::try_from(millis).ok().map(Duration::from_millis)).collect())
    }

    fn digests(&mut self, keys: &[(String, u64)]) -> Result<Option<Vec<u64>>> {
        let lengths = || keys.iter().map(|(_, len)| *len);
        let is_worthwhile =
            lengths().all(|len| len <= LONGEST_DIGEST) && lengths().sum::<u64>() >= SHORTEST_DIGEST * keys.len() as u64;
        if !is_worthwhile || !self.takes_digest || !self.client.knows_digest()? {
            return Ok(None);
        }
        // Counting the keys as bytes in flight lets the server turn to its other clients between the commands.
        let digest = |(key, len): &(String, u64)| self.request("DIGEST", key).weighing(*len as usize);
        let replies = self.client.pipeline(&Vec::from_iter(keys.iter().map(digest)))?;
        self.takes_digest = !replies.iter().any(|reply| matches!(reply, Value::ServerError(_)));
        let number = |reply| u64::from_str_radix(&String::from_redis_value(reply).ok()?, 16).ok();
        Ok(replies.into_iter().map(number).collect())
    }

    fn is_cluster(&mut self) -> Result<bool> {
        self.client.is_cluster()
    }

    /// Returns `None` if the server refuses `TIME`, as managed services and ACLs may.
    fn clock(&mut self) -> Result<Option<DateTime<Utc>>> {
        let reply = self.client.pipeline(&[Request::keyless("TIME")])?.pop();
        let time = reply.and_then(|reply| <(i64, u32)>::from_redis_value(reply).ok());
        Ok(time.and_then(|(seconds, micros)| DateTime::from_timestamp(seconds, micros.saturating_mul(1000))))
    }
}
