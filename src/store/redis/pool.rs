//! Clients for callers on many threads. Each call has connections of its own, so none waits for another.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::client::Client;
use crate::model::{Kind, Result, kind_of};

/// Servers and gateways close idle connections, and a write that meets a closed one cannot be repeated.
const LONGEST_IDLE: Duration = Duration::from_secs(30);

pub struct Pool(Mutex<Clients>);

struct Clients {
    model: Client,
    /// Each with the time that it was last used, oldest first.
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
        // It knows a cluster's other nodes, in case the URL's own has gone.
        newest.sibling()
    }
}
