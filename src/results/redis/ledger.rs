//! The ledger as a hash, with a field for each day.

use super::RedisRecords;
use crate::model::{Day, Result};
use crate::results::ledger::{DayRecord, Ledger};
use crate::results::stored_text::{from_json, to_json};
use crate::store::Write;

pub(super) const LEDGER: &str = "days";
const UNDATED: &str = "undated";
const UNDATED_USERS: &str = "undated_users";
const SHARDS: &str = "shards";
const EXCLUDE: &str = "exclude";
const INTERRUPTED: &str = "interrupted";

impl RedisRecords {
    pub fn ledger_key(&self) -> String {
        self.key(LEDGER)
    }

    pub(super) fn read_ledger(&self) -> Result<Ledger> {
        let (key, mut ledger) = (self.ledger_key(), Ledger::default());
        for (field, text) in &self.store.large_hash(&key)? {
            match (field.as_str(), field.parse()) {
                (UNDATED, _) => ledger.undated_keys = from_json(&key, field, text)?,
                (UNDATED_USERS, _) => ledger.undated_users = from_json(&key, field, text)?,
                (SHARDS, _) => ledger.shards = from_json(&key, field, text)?,
                (EXCLUDE, _) => ledger.exclude_keys = from_json(&key, field, text)?,
                (INTERRUPTED, _) => ledger.interrupted = from_json(&key, field, text)?,
                (_, Ok(day)) => _ = ledger.days.insert(day, from_json(&key, field, text)?),
                _ => {}
            }
        }
        ledger.rename_cohorts_to_events();
        let latest = |record: &DayRecord| record.contents.values().map(|it| it.changed).fold(record.settled, u64::max);
        ledger.changes = ledger.days.values().map(latest).max().unwrap_or(0);
        Ok(ledger)
    }

    /// What turns the `stored` ledger into `ledger`.
    pub(super) fn write_ledger(&self, stored: &Ledger, ledger: &Ledger) -> Write {
        let changed_days = ledger.days.iter().filter(|(day, record)| stored.day(**day) != *record);
        let mut fields: Vec<_> = changed_days.map(|(day, record)| (day.to_string(), to_json(record))).collect();
        let other_fields = |ledger: &Ledger| {
            [
                (UNDATED, to_json(&ledger.undated_keys)),
                (UNDATED_USERS, to_json(&ledger.undated_users)),
                (SHARDS, to_json(&ledger.shards)),
                (EXCLUDE, to_json(&ledger.exclude_keys)),
                (INTERRUPTED, to_json(&ledger.interrupted)),
            ]
        };
        let changed = other_fields(ledger).into_iter().zip(other_fields(stored)).filter(|(new, old)| new != old);
        fields.extend(changed.map(|((field, text), _)| (field.into(), text)));
        Write::SetFields(self.ledger_key(), fields)
    }

    pub(super) fn write_day_record(&self, day: Day, ledger: &Ledger) -> Write {
        Write::set_field(self.ledger_key(), day, to_json(ledger.day(day)))
    }
}
