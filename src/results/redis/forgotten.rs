//! The job's tombstones on the summary server. They outlive a history that is replaced by an older backup.

use super::RedisRecords;
use crate::model::Result;
use crate::results::stored_text::from_json;
use crate::store::{Forgotten, Tombstone};

const FORGOTTEN: &str = "forgotten";

impl RedisRecords {
    pub(in crate::results) fn tombstones(&self) -> Result<Forgotten> {
        let key = self.key(FORGOTTEN);
        self.store.large_hash(&key)?.iter().map(|(field, json)| from_json::<Tombstone>(&key, field, json)).collect()
    }
}
