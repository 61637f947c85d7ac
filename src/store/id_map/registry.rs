//! The registry of the jobs that use an id map. Erasing an id from the map concerns all of them.

use super::IdMap;
use crate::model::Result;
use crate::store::Fields;
use crate::store::redis::{Client, Request, every_field};

impl IdMap {
    pub fn registry_key(&self) -> String {
        self.layout.jobs()
    }

    /// Each job's entry, with a description for messages.
    pub fn registered_jobs(&self, client: &mut Client) -> Result<Fields> {
        every_field(client, &self.layout.jobs())
    }

    /// Adds an entry in place of an `older` one. It writes nothing if the entry is there.
    pub fn register(&self, client: &mut Client, entry: &str, description: &str, older: Option<&str>) -> Result<()> {
        let key = self.layout.jobs();
        if let Some(older) = older.filter(|older| *older != entry) {
            client.query::<()>(Request::new("HDEL", &key).arg(older))?;
        }
        let stored: Vec<Option<String>> = client.query(Request::new("HMGET", &key).arg(entry))?;
        if stored.iter().all(Option::is_some) {
            return Ok(());
        }
        client.query(Request::new("HSET", &key).arg(entry).arg(description))
    }
}
