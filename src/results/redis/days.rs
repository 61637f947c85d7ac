//! The hash of each day's figures.

use std::collections::BTreeMap;

use super::RedisRecords;
use crate::model::{Day, Result, Span, Status};
use crate::results::published::{FINAL, Published};
use crate::store::{Fields, Write};

/// Stands in a day's hash in place of figures that have left Redis for history.
pub const IN_HISTORY: &str = "in_history";

impl RedisRecords {
    fn day_keys(&self, days: impl IntoIterator<Item = Day>) -> Vec<String> {
        days.into_iter().map(|day| self.key(day)).collect()
    }

    pub(in crate::results) fn day_hashes(&self, days: &[Day]) -> Result<Vec<Fields>> {
        self.store.hashes(&self.day_keys(days.iter().copied()))
    }

    /// The same field of each day's hash.
    pub(in crate::results) fn day_field(&self, days: &[Day], field: &str) -> Result<Vec<Option<String>>> {
        self.store.field(&self.day_keys(days.iter().copied()), field)
    }

    /// `None` if the figures have left Redis.
    pub(super) fn decode_day(&self, day: Day, fields: &Fields) -> Result<Option<Published>> {
        (!fields.contains_key(IN_HISTORY)).then(|| Published::decode(&self.key(day), fields)).transpose()
    }

    pub(in crate::results) fn published_unless_moved(&self, days: &[Day]) -> Result<Vec<Option<Published>>> {
        days.iter().zip(self.day_hashes(days)?).map(|(day, fields)| self.decode_day(*day, &fields)).collect()
    }

    pub(super) fn read_statuses(&self, span: Span) -> Result<BTreeMap<Day, Status>> {
        let status = |flag: String| if flag == "1" { Status::Final } else { Status::Provisional };
        let flags = span.days().zip(self.store.field(&self.day_keys(span.days()), FINAL)?);
        Ok(flags.filter_map(|(day, flag)| Some((day, status(flag?)))).collect())
    }

    /// What turns a day's hash from `before` into `after`.
    pub(in crate::results) fn write_day(&self, day: Day, before: &Fields, after: &Fields) -> [Write; 2] {
        let changed = after.iter().filter(|(field, value)| *field == FINAL || before.get(*field) != Some(value));
        let changed = changed.map(|(field, value)| (field.clone(), value.clone())).collect();
        let removed = before.keys().filter(|field| !after.contains_key(*field)).cloned().collect();
        [Write::SetFields(self.key(day), changed), Write::RemoveFields(self.key(day), removed)]
    }
}
