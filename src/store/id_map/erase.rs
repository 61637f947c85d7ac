//! Takes ids out of the map. Their numbers stay given out, so nobody else ever has their bits.

use itertools::Itertools;

use super::IdMap;
use super::layout::{PAGE, bucket_of};
use crate::model::Result;
use crate::store::erased::{erased_id, is_erased};
use crate::store::redis::{Client, Request};
use crate::store::tombstone::Forgotten;

impl IdMap {
    pub fn page_key(&self, page: u64) -> String {
        self.layout.page(page)
    }

    /// The forgotten users whose ids the map holds, each with their number. It only reads.
    pub fn find_forgotten(&self, client: &mut Client, forgotten: &Forgotten) -> Result<Vec<(u64, String)>> {
        let count = self.count(client)?;
        let numbered = forgotten.iter().filter_map(|user| Some((user.number.filter(|number| *number < count)?, user)));
        let (numbers, users): (Vec<_>, Vec<_>) = numbered.sorted_by_key(|(number, _)| *number).unzip();
        let (by_id, mut found) = (forgotten.by_id(), Vec::new());
        for ((id, number), user) in self.originals(client, &numbers)?.into_iter().zip(numbers).zip(users) {
            // A map that has gone back to before the user came may have given the number to someone else.
            if !is_erased(&id) && (user.id_hash.is_none() || by_id.of(id.as_bytes()).next().is_some()) {
                found.push((number, id));
            }
        }
        Ok(found)
    }

    /// After this the number leads to no id, and the id gets a new number if it comes again.
    pub fn erase(&self, client: &mut Client, number: u64, id: &str) -> Result<()> {
        // The id may have a newer number already, if an earlier try got this far.
        if self.look_up(client, &[id])? == [Some(number)] {
            let bucket = self.layout.bucket(bucket_of(id.as_bytes()));
            // An emptied hash would be deleted, and taken for a lost one. No id is empty.
            client.query::<()>(Request::new("HSET", &bucket).arg("").arg(0))?;
            client.query::<()>(Request::new("HDEL", &bucket).bytes(id))?;
        }
        // This goes last, since it is how `find_forgotten` learns the id.
        client.query(Request::new("LSET", self.layout.page(number / PAGE)).arg(number % PAGE).arg(erased_id(number)))
    }
}
