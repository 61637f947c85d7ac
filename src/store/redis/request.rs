//! A command, with what is needed to route and pace it.

use redis::{Arg, Cmd, ToRedisArgs};

pub struct Request {
    pub(super) command: Cmd,
    /// Which argument is the key that it is routed by.
    key_at: Option<usize>,
    argument_bytes: usize,
    reply_bytes: usize,
    pub(super) repeatable: bool,
}

impl Request {
    /// A command that any node can answer.
    pub fn keyless(name: &str) -> Self {
        let mut command = Cmd::with_capacity(4, 96);
        command.arg(name);
        Self { command, key_at: None, argument_bytes: 0, reply_bytes: 0, repeatable: true }
    }

    pub fn new(name: &str, key: impl AsRef<[u8]>) -> Self {
        Self { key_at: Some(1), ..Self::keyless(name) }.bytes(key)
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

    /// An argument that may be long, and so counts toward what is in flight.
    pub fn bytes(mut self, argument: impl AsRef<[u8]>) -> Self {
        self.argument_bytes += argument.as_ref().len();
        self.arg(argument.as_ref())
    }

    pub fn expecting(mut self, reply_bytes: usize) -> Self {
        self.reply_bytes += reply_bytes;
        self
    }

    /// It is not sent again if its reply is lost, since it may have taken effect.
    pub fn once(self) -> Self {
        Self { repeatable: false, ..self }
    }

    /// The most that the server must hold for it: first the command, and then its reply.
    pub(super) fn buffered_bytes(&self) -> usize {
        self.argument_bytes.max(self.reply_bytes)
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

    /// The command's name and key, and never its other arguments.
    pub(super) fn describe(&self) -> String {
        let text = |bytes| String::from_utf8_lossy(bytes);
        let name = self.argument(0).map(text).unwrap_or_default();
        self.key().map_or_else(|| name.to_string(), |key| format!("{name} on {:?}", text(key)))
    }
}
