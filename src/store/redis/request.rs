//! A command, with what is needed to route and pace it.

use redis::{Arg, Cmd, ToRedisArgs};

use crate::compute::MAX_CHUNK_BYTES;

/// Every request counts as at least this many bytes, which also bounds the number of commands in flight.
const LEAST_COST: usize = 512;
/// A request whose reply is no longer than this takes none of the server's allowance. So a lease's renewal or a
/// check-in never waits for the process's other reads.
pub const SHORT_REPLY: usize = 64;

pub struct Request {
    pub(super) command: Cmd,
    /// Which argument is the key that it is routed by.
    key_at: Option<usize>,
    argument_bytes: usize,
    /// The longest that its reply can be. If that is unknown, the request is sent only when nothing else is in flight.
    reply_bytes: Option<usize>,
    pub(super) repeatable: bool,
}

/// Whether a command's reply is a few bytes, whatever the key holds. A script that returns more must declare that with
/// `expecting`.
#[rustfmt::skip]
fn has_short_reply(name: &str) -> bool {
    matches!(
        name,
        "STRLEN" | "EXISTS" | "PTTL" | "TYPE" | "GETBIT" | "BITCOUNT" | "HLEN" | "TIME" | "ASKING" | "EVAL" | "SETBIT"
            | "BITFIELD" | "SET" | "EXPIRE" | "UNLINK" | "DIGEST"
    )
}

impl Request {
    /// A command that any node can answer.
    pub fn keyless(name: &str) -> Self {
        let mut command = Cmd::with_capacity(4, 96);
        command.arg(name);
        let reply_bytes = has_short_reply(name).then_some(0);
        Self { command, key_at: None, argument_bytes: 0, reply_bytes, repeatable: true }
    }

    pub fn new(name: &str, key: impl AsRef<[u8]>) -> Self {
        Self { key_at: Some(1), ..Self::keyless(name) }.bytes(key)
    }

    /// Reads `len` bytes of a string, or as many of them as exist. `len` must be at least 1.
    pub fn range(key: impl AsRef<[u8]>, offset: u64, len: usize) -> Self {
        Self::new("GETRANGE", key).arg(offset).arg(offset + len as u64 - 1).expecting(len)
    }

    /// A Lua script. On a cluster its keys must share a slot.
    pub fn script(body: &str, keys: &[impl AsRef<[u8]>]) -> Self {
        let script = Self { key_at: (!keys.is_empty()).then_some(3), ..Self::keyless("EVAL") };
        keys.iter().fold(script.bytes(body).arg(keys.len()), Self::bytes)
    }

    pub fn arg(mut self, argument: impl ToRedisArgs) -> Self {
        self.command.arg(argument);
        self
    }

    /// Adds an argument that may be long, and so counts toward the bytes in flight.
    pub fn bytes(self, argument: impl AsRef<[u8]>) -> Self {
        self.weighing(argument.as_ref().len()).arg(argument.as_ref())
    }

    /// Makes the request count as this many more bytes in flight. It is for a command that keeps the server busy.
    pub fn weighing(self, bytes: usize) -> Self {
        Self { argument_bytes: self.argument_bytes + bytes, ..self }
    }

    /// Raises the stated limit of the reply's size by `reply_bytes`. Give the most that it can be, not what is typical.
    pub fn expecting(self, reply_bytes: usize) -> Self {
        Self { reply_bytes: Some(self.reply_bytes.unwrap_or(0) + reply_bytes), ..self }
    }

    /// Keeps the request from being sent again if its reply is lost, since it may have taken effect.
    pub fn once(self) -> Self {
        Self { repeatable: false, ..self }
    }

    /// Returns the most that the server must buffer for this request, as far as that is known. It holds first the
    /// command and then its reply, so this is the larger of the two.
    pub(super) fn buffered_bytes(&self) -> usize {
        self.argument_bytes.max(self.reply_bytes.unwrap_or(0))
    }

    /// Returns how much of its connection's `window` the request takes.
    pub(super) fn cost(&self, window: usize) -> usize {
        self.buffered_bytes().max(if self.reply_bytes.is_some() { LEAST_COST } else { window })
    }

    /// Returns how much of its server's allowance the request takes.
    pub(super) fn long_reply_bytes(&self) -> usize {
        self.reply_bytes.map_or(MAX_CHUNK_BYTES, |bytes| if bytes > SHORT_REPLY { bytes } else { 0 })
    }

    fn argument(&self, at: usize) -> Option<&[u8]> {
        match self.command.args_iter().nth(at)? {
            Arg::Simple(bytes) => Some(bytes),
            _ => None,
        }
    }

    pub(super) fn key(&self) -> Option<&[u8]> {
        self.argument(self.key_at?)
    }

    /// Returns the command's name and key, for messages. Other arguments are left out, since they may be a user's data.
    pub(super) fn describe(&self) -> String {
        let text = |bytes| String::from_utf8_lossy(bytes);
        let name = self.argument(0).map(text).unwrap_or_default();
        self.key().map_or_else(|| name.to_string(), |key| format!("{name} on {:?}", text(key)))
    }
}
