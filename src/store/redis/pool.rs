//! Clients for callers on many threads. Each call has connections of its own, so none waits for another.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::client::Client;
use crate::model::{Kind, Result, kind_of};

/// A client that has been idle for longer is not used again. Servers and gateways close idle connections, and some
/// writes cannot be repeated if they meet a closed one.
const LONGEST_IDLE: Duration = Duration::from_secs(30);

pub struct Pool(Mutex<Clients>);

struct Clients {
    model: Client,
    /// The clients that are not in use, each with the time when it last was, oldest first.
    idle: Vec<(Client, Instant)>,
}

impl Pool {
    pub fn new(model: Client) -> Self {
        Self(Mutex::new(Clients { model, idle: Vec::new() }))
    }

    pub fn with_client<T>(&self, work: impl FnOnce(&mut Client) -> Result<T>) -> Result<T> {
        let mut client = self.0.lock().take();
        let result = work(&mut client);
        let mut clients = self.0.lock();
        // What broke one connection has most likely broken the others.
        if kind_of(&result) == Some(Kind::Failed) {
            clients.idle.clear();
        }
        clients.idle.push((client, Instant::now()));
        result
    }
}

impl Clients {
    fn take(&mut self) -> Client {
        let Some((newest, used)) = self.idle.pop() else { return self.model.sibling() };
        if used.elapsed() < LONGEST_IDLE {
            return newest;
        }
        self.idle.clear();
        // The newest client's sibling is used because it knows a cluster's other nodes, in case the one in the URL has
        // gone.
        newest.sibling()
    }
}
