//! What messages have said, so that none says it again.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::redis::RedisRecords;
use super::stored_text::{from_json, to_json};
use crate::model::{Day, Result};
use crate::store::history::History;
use crate::store::{Guard, Transaction, Write};

const NAME: &str = "told";
const FIELD: &str = "record";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Told {
    /// The first day whose changes may still be news.
    pub from: Option<Day>,
    /// Each piece of news, with the day that it was about.
    pub news: BTreeMap<String, Day>,
    /// Tells a writer its own record from a rival's.
    pub writer: u32,
}

impl Told {
    pub(super) fn in_redis(redis: &RedisRecords) -> Result<Option<Self>> {
        redis.hash(NAME)?.get(FIELD).map(|text| from_json(&redis.key(NAME), FIELD, text)).transpose()
    }

    /// Says whether the record was still `old`. Messages go after the lease has ended, so this is their guard.
    pub(super) fn replace_in_redis(&self, old: Option<&Self>, redis: &RedisRecords) -> Result<bool> {
        let guards = vec![Guard { key: redis.key(NAME), field: FIELD.into(), value: old.map(to_json) }];
        let writes = vec![Write::set_field(redis.key(NAME), FIELD, to_json(self))];
        // If the first reply was lost, the repeat finds the record replaced: by this writer.
        Ok(redis.store.apply(&[Transaction { guards, writes }])? || Self::in_redis(redis)?.as_ref() == Some(self))
    }

    /// A note that cannot be parsed counts as none, which at worst repeats a message.
    pub(super) fn in_history(history: &History) -> Result<Option<Self>> {
        Ok(history.note(NAME)?.and_then(|bytes| serde_json::from_slice(&bytes).ok()))
    }

    /// Says whether the record was still `old`. Two runs of one job never end together, as each needs the lease.
    pub(super) fn replace_in_history(&self, old: Option<&Self>, history: &History) -> Result<bool> {
        if Self::in_history(history)?.as_ref() != old {
            return Ok(false);
        }
        history.set_note(NAME, to_json(self).into()).map(|()| true)
    }
}
