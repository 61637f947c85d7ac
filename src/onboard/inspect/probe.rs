//! Finds out what a key holds, with read commands that each take the server microseconds.

use std::fmt;
use std::time::Duration;

use derive_more::Display;
use redis::Value;

use crate::model::{Error, KeyEncoding, Result, grouped};
use crate::store::is_hyperloglog;
use crate::store::redis::{Client, Request};

/// How much of a value's start is read. It is enough to recognise the value, and holds all of a year's calendar.
const HEAD_BYTES: usize = 64;
const SPECIMENS: usize = 16;
/// The most that one BITCOUNT or GETRANGE covers.
pub const RANGE_BYTES: u64 = 256 << 10;
/// A TTL of up to this long was probably meant as days, as when `EXPIRE key 730` is sent for two years.
const MOST_DAYS_AS_SECONDS: Duration = Duration::from_secs(731);
/// The first bytes that Java's serializer and gzip write.
const PACKED_HEADERS: [&[u8]; 2] = [b"\xac\xed\x00\x05", b"\x1f\x8b\x08"];

#[derive(Debug, Clone, PartialEq, Eq, Display)]
pub enum Content {
    #[display("a bitmap")]
    Bits,
    /// A short bitmap can spell a number or text by chance, so one such key proves nothing.
    #[display("a counter")]
    Number,
    #[display("text or a serialized value")]
    Text,
    #[display("a HyperLogLog")]
    HyperLogLog,
    /// The key is not a string. This holds the name of its type.
    #[display("a {_0}")]
    Other(String),
}

impl Content {
    fn of(head: &[u8]) -> Self {
        let text = head.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        // The head may end in the middle of a character.
        let is_whole = text.len() == head.len() || (head.len() == HEAD_BYTES && text.len() + 4 > HEAD_BYTES);
        let is_printable = is_whole && text.chars().all(|c| !c.is_control() || c.is_ascii_whitespace());
        if is_hyperloglog(head) {
            Self::HyperLogLog
        } else if is_printable && text.parse::<f64>().is_ok() {
            Self::Number
        } else if (is_printable && text.len() > 1) || PACKED_HEADERS.iter().any(|header| head.starts_with(header)) {
            Self::Text
        } else {
            Self::Bits
        }
    }

    /// Whether a run would stop at such a key.
    pub fn is_refused(&self) -> bool {
        matches!(self, Self::HyperLogLog | Self::Other(_))
    }
}

#[derive(Debug, Clone)]
pub struct Key {
    pub name: String,
    pub content: Content,
    pub len: u64,
    pub head: Vec<u8>,
    /// `None` when it does not expire.
    pub time_to_live: Option<Duration>,
}

/// How many keys have something in common, and the first of them.
#[derive(Debug, Clone, Default)]
pub struct KeyCount {
    pub count: u64,
    pub first: Option<Key>,
}

impl KeyCount {
    pub fn add_if(&mut self, is_so: bool, key: &Key) {
        if is_so {
            self.count += 1;
            self.first.get_or_insert_with(|| key.clone());
        }
    }
}

impl fmt::Display for KeyCount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.first, self.count) {
            (None, _) => f.write_str("no key"),
            (Some(key), 1) => write!(f, "{:?}", key.name),
            (Some(key), count) => write!(f, "{:?} and {} more", key.name, grouped(count - 1)),
        }
    }
}

/// If most of a family's keys are not bitmaps, returns one of those as an example.
pub fn not_bitmaps(keys: &[Key]) -> Option<&Key> {
    let refused: Vec<_> = keys.iter().filter(|key| key.content.is_refused()).collect();
    let others = keys.iter().filter(|key| key.content != Content::Bits).count();
    if 2 * refused.len() > keys.len() {
        return refused.first().copied();
    }
    keys.iter().find(|key| key.content != Content::Bits).filter(|_| 10 * others >= 9 * keys.len())
}

/// Returns a message if `key` is about to expire. For one of the newest keys, that suggests that EXPIRE was given days
/// instead of seconds.
pub fn in_seconds_by_mistake(key: &Key) -> Option<String> {
    let seconds = key.time_to_live.filter(|left| *left <= MOST_DAYS_AS_SECONDS)?.as_secs();
    Some(format!("{:?} expires in {seconds} seconds. EXPIRE takes seconds, not days: 90 days is 7776000", key.name))
}

pub struct Probe {
    pub client: Client,
    pub encoding: KeyEncoding,
}

impl Probe {
    pub fn request(&self, command: &str, key: &str) -> Request {
        Request::new(command, self.encoding.encode(key))
    }

    /// Looks at each of these keys, and gives `None` for any that is absent.
    pub fn keys(&mut self, names: &[String]) -> Result<Vec<Option<Key>>> {
        let requests: Vec<_> = names.iter().map(|name| self.request("PTTL", name)).collect();
        let millis: Vec<i64> = self.client.query_all(&requests)?;
        let exists = |millis: i64| millis != -2;
        let present = names.iter().zip(&millis).filter(|(_, millis)| exists(**millis));
        let requests: Vec<_> = present
            .flat_map(|(name, _)| {
                [self.request("STRLEN", name), Request::range(self.encoding.encode(name), 0, HEAD_BYTES)]
            })
            .collect();
        let mut replies = self.client.pipeline(&requests)?.into_iter();
        let key = |(name, millis): (&String, i64)| {
            let time_to_live = u64::try_from(millis).ok().map(Duration::from_millis);
            let mut key = Key { name: name.clone(), content: Content::Bits, len: 0, head: Vec::new(), time_to_live };
            if !exists(millis) {
                return Ok(None);
            }
            match (replies.next(), replies.next()) {
                (Some(Value::Int(len)), Some(Value::BulkString(head))) => {
                    (key.content, key.len, key.head) = (Content::of(&head), len.unsigned_abs(), head);
                }
                (Some(Value::ServerError(error)), _) | (_, Some(Value::ServerError(error))) => {
                    if error.code() != "WRONGTYPE" {
                        return Err(
                            Error::invalid(format!("the source server refused to read {name:?}")).because(error)
                        );
                    }
                    let kind = self.client.type_of(&self.encoding.encode(name))?;
                    key.content = Content::Other(kind.unwrap_or("value that is not a string".into()));
                }
                _ => return Err(Error::invalid(format!("reading {name:?} gave a reply of an unexpected kind"))),
            }
            Ok(Some(key))
        };
        names.iter().zip(millis).map(key).collect()
    }

    /// Looks at a few keys that are evenly spread over `names`, and returns them in the same order.
    pub fn specimens<'a>(&mut self, names: impl Iterator<Item = &'a String> + Clone) -> Result<Vec<Key>> {
        let step = names.clone().count().div_ceil(SPECIMENS).max(1);
        Ok(self.keys(&Vec::from_iter(names.step_by(step).cloned()))?.into_iter().flatten().collect())
    }

    /// Counts the set bits in each range of a key's first `len` bytes. A single BITCOUNT of the whole key could stall
    /// the server.
    pub fn counts(&mut self, name: &str, len: u64) -> Result<Vec<u64>> {
        let requests = self.over_ranges("BITCOUNT", name, (0..len).step_by(RANGE_BYTES as usize), len);
        self.client.query_all(&requests)
    }

    /// Reads the range of a key that starts at `offset`, or as much of it as exists.
    pub fn range(&mut self, key: &Key, offset: u64) -> Result<Vec<u8>> {
        let requests = self.over_ranges("GETRANGE", &key.name, (offset < key.len).then_some(offset), key.len);
        Ok(self.client.query_all(&requests)?.pop().unwrap_or_default())
    }

    /// `range` for each of `keys`, in one round trip.
    pub fn ranges<'a>(&mut self, keys: impl Iterator<Item = &'a Key>, offset: u64) -> Result<Vec<Vec<u8>>> {
        // An empty reply for a key that ends sooner keeps the replies in step with the keys.
        let request = |key: &Key| self.over_ranges("GETRANGE", &key.name, [offset], key.len.max(offset + 1));
        let requests: Vec<_> = keys.flat_map(request).collect();
        self.client.query_all(&requests)
    }

    /// The first `bytes` of each of `keys`, in one round trip.
    pub fn starts<'a>(&mut self, keys: impl Iterator<Item = &'a Key>, bytes: usize) -> Result<Vec<Vec<u8>>> {
        let requests: Vec<_> = keys.map(|key| Request::range(self.encoding.encode(&key.name), 0, bytes)).collect();
        self.client.query_all(&requests)
    }

    fn over_ranges(&self, command: &str, name: &str, starts: impl IntoIterator<Item = u64>, len: u64) -> Vec<Request> {
        let request = |start: u64| {
            let bytes = RANGE_BYTES.min(len - start);
            self.request(command, name).arg(start).arg(start + bytes - 1).expecting(bytes as usize)
        };
        starts.into_iter().map(request).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_told_apart_by_their_first_bytes() {
        let chinese = "签到".repeat(20);
        for (head, content) in [
            (&b"\x00\x40"[..], Content::Bits),
            (b"@", Content::Bits),
            (b"", Content::Bits),
            (b"ab\xff", Content::Bits),
            (b"7", Content::Number),
            (b"-12.5", Content::Number),
            (b"{\n\"a\": 1}", Content::Text),
            (&chinese.as_bytes()[..HEAD_BYTES], Content::Text),
            (b"\xac\xed\x00\x05sr\x00", Content::Text),
            (b"HYLL\x01\0\0\0\0\0\0\0\0\0\0\x80\x7f\xff", Content::HyperLogLog),
        ] {
            assert_eq!(Content::of(head), content, "{head:?}");
        }
    }
}
