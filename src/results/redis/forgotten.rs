//! The job's tombstones on the summary server. They outlive a history that is replaced by an older backup.

use itertools::Itertools;

use super::RedisRecords;
use crate::model::Result;
use crate::results::stored_text::{from_json, to_json};
use crate::store::{Forgotten, Tombstone, Write};

const FORGOTTEN: &str = "forgotten";
const TOMBSTONES_A_WRITE: usize = 256;

impl RedisRecords {
    pub(in crate::results) fn tombstones(&self) -> Result<Forgotten> {
        let key = self.key(FORGOTTEN);
        self.store.large_hash(&key)?.iter().map(|(field, json)| from_json::<Tombstone>(&key, field, json)).collect()
    }

    /// The transactions that add or replace these tombstones.
    pub(in crate::results) fn write_tombstones(&self, forgotten: &Forgotten) -> Vec<Vec<Write>> {
        let fields = forgotten.iter().map(|user| (user.name(), to_json(user))).chunks(TOMBSTONES_A_WRITE);
        fields.into_iter().map(|fields| vec![Write::SetFields(self.key(FORGOTTEN), fields.collect())]).collect()
    }
}
