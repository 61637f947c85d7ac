//! Takes an id out of the map. Its number stays given out, so nobody else ever has its bits.

use super::IdMap;
use super::layout::{PAGE, bucket_of};
use crate::model::Result;
use crate::store::erased::erased_id;
use crate::store::redis::{Client, Request};

impl IdMap {
    pub fn page_key(&self, page: u64) -> String {
        self.layout.page(page)
    }

    /// After this the number no longer leads to its id.
    pub fn erase_id(&self, client: &mut Client, number: u64) -> Result<()> {
        client.query(Request::new("LSET", self.layout.page(number / PAGE)).arg(number % PAGE).arg(erased_id(number)))
    }

    /// After this the id has no number, and gets a new one if it comes again.
    pub fn erase_number(&self, client: &mut Client, id: &str) -> Result<()> {
        let bucket = self.layout.bucket(bucket_of(id.as_bytes()));
        // An emptied hash would be deleted, and taken for a lost one. No id is empty.
        client.query::<()>(Request::new("HSET", &bucket).arg("").arg(0))?;
        client.query(Request::new("HDEL", &bucket).bytes(id))
    }
}
