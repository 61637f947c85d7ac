//! What the job remembers of each day's keys, which is how it notices that some have been lost.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use serde::de::IntoDeserializer;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Results, from_json, to_json};
use crate::compute::Knowledge;
use crate::model::{Day, Result, Span};
use crate::store::Write;

const LEDGER: &str = "days";
const UNDATED: &str = "undated";
const SHARDS: &str = "shards";
const EXCLUDE: &str = "exclude";
const PENDING: &str = "pending";

/// The shards of each key pattern.
pub type ExcludeKeys = BTreeMap<String, BTreeSet<u64>>;

/// What an input held.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reading {
    pub keys: u64,
    /// Before `exclude`.
    pub users: u64,
}

impl Reading {
    pub fn has_shrunk_from(self, before: Self) -> bool {
        (before.users > 0 && self.keys < before.keys) || u128::from(self.users) * 100 < u128::from(before.users) * 99
    }
}

/// The users of an input when it was last read whole.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Contents {
    pub users: u64,
    /// How many more it once had.
    #[serde(skip_serializing_if = "is_zero")]
    pub lost: u64,
    /// The ledger's `changes` when it last changed, or may have.
    #[serde(skip_serializing_if = "is_zero")]
    pub changed: u64,
}

fn is_zero(number: &u64) -> bool {
    *number == 0
}

/// A backfill's claim on a day that it has yet to reach.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Redo {
    Plain,
    Force,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct DayRecord {
    /// How its own keys stood when it was due.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "spell_outcome")]
    pub outcome: Option<Knowledge>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub redo: Option<Redo>,
    /// The most that its activity has held, since a forced backfill last accepted less.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reading: Option<Reading>,
    /// How many keys each cohort and segment had, by its templates, and 1 by its name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub other_keys: BTreeMap<String, u64>,
    /// How much of its activity is in the index of first days. `None` until that has been tried.
    #[serde(serialize_with = "spell_first_days", deserialize_with = "read_first_days")]
    pub first_days: Option<Knowledge>,
    /// How many users had their first day on it. Earlier releases did not count them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_seen: Option<u64>,
    /// Its figures were published before first days were lost and rebuilt.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub before_rebuild: bool,
    /// By the family's place in the job file.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub contents: BTreeMap<String, Contents>,
    /// The ledger's `changes` when each of its figures was last either recomputed or marked.
    #[serde(skip_serializing_if = "is_zero")]
    pub settled: u64,
}

fn spell<S: Serializer>(knowledge: Option<Knowledge>, [known, unknown]: [&str; 2], to: S) -> Result<S::Ok, S::Error> {
    to.serialize_str(match knowledge {
        None => PENDING,
        Some(Knowledge::Known) => known,
        Some(Knowledge::Shrunk) => "shrunk",
        Some(Knowledge::Unknown | Knowledge::Gone) => unknown,
    })
}

fn spell_outcome<S: Serializer>(knowledge: &Option<Knowledge>, to: S) -> Result<S::Ok, S::Error> {
    spell(*knowledge, ["counted", "gap"], to)
}

fn spell_first_days<S: Serializer>(knowledge: &Option<Knowledge>, to: S) -> Result<S::Ok, S::Error> {
    spell(*knowledge, ["done", "missed"], to)
}

fn read_first_days<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Knowledge>, D::Error> {
    let word = String::deserialize(from)?;
    (word != PENDING).then(|| Knowledge::deserialize(word.into_deserializer())).transpose()
}

impl DayRecord {
    pub fn had_users(&self) -> bool {
        self.reading.is_some_and(|reading| reading.users > 0)
    }

    /// Whether its users, or some of them, are in the index of first days.
    pub fn has_first_days(&self) -> bool {
        self.first_days.is_some_and(|knowledge| knowledge <= Knowledge::Shrunk)
    }

    /// It had users, and their keys went before first days were taken from them.
    pub fn is_forgotten(&self) -> bool {
        self.first_days == Some(Knowledge::Unknown) && self.had_users()
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Ledger {
    pub days: BTreeMap<Day, DayRecord>,
    /// How many keys each undated cohort and segment had, by its templates, and 1 by its name.
    pub undated_keys: BTreeMap<String, u64>,
    /// The first day of each shard that SCAN has found, kept only for `missing_shard = "unknown"`.
    pub shards: BTreeMap<u64, Day>,
    /// The keys of `source.exclude` that were last read.
    pub exclude_keys: ExcludeKeys,
    /// How often an input has changed after it was first read. It is stored only in the days' records.
    pub changes: u64,
}

impl Ledger {
    pub fn day(&self, day: Day) -> &DayRecord {
        static BLANK: LazyLock<DayRecord> = LazyLock::new(DayRecord::default);
        self.days.get(&day).unwrap_or(&BLANK)
    }

    pub fn day_mut(&mut self, day: Day) -> &mut DayRecord {
        self.days.entry(day).or_default()
    }

    pub fn days_where(&self, test: impl Fn(&DayRecord) -> bool) -> impl DoubleEndedIterator<Item = Day> {
        self.days.iter().filter(move |(_, record)| test(record)).map(|(day, _)| *day)
    }

    pub fn note_change(&mut self, day: Day, family: String) {
        self.changes = self.changes.saturating_add(1);
        self.days.entry(day).or_default().contents.entry(family).or_default().changed = self.changes;
    }

    /// Each day and family, up to `day`, that has changed since the figures filed under `day` were settled.
    pub fn unsettled_changes(&self, day: Day) -> impl Iterator<Item = (Day, &str)> {
        let settled = self.day(day).settled;
        let days = self.days.range(..=day).take_while(move |_| settled < self.changes);
        let contents = days.flat_map(|(day, record)| record.contents.iter().map(move |contents| (*day, contents)));
        contents.filter(move |(_, (_, it))| it.changed > settled).map(|(day, (name, _))| (day, name.as_str()))
    }

    /// Whether `day`'s published figures knew first days that the job no longer has.
    pub fn knew_more_first_days(&self, day: Day) -> bool {
        self.day(day).before_rebuild && self.days.range(..=day).any(|(_, record)| record.is_forgotten())
    }

    /// Whether the index of first days should hold anyone.
    pub fn has_first_days(&self) -> bool {
        self.days.values().any(|record| record.has_first_days() && record.had_users())
    }

    /// Older job files called the `[events]` table `[cohorts]`, and their ledgers name each event `cohorts.NAME`.
    fn rename_cohorts_to_events(&mut self) {
        let new_name = |old: &str| old.strip_prefix("cohorts.").map(|event| format!("events.{event}"));
        // Key counts are stored by template too, and a template may start with `cohorts.`, so the old entries stay.
        let key_counts = self.days.values_mut().map(|record| &mut record.other_keys).chain([&mut self.undated_keys]);
        for counts in key_counts {
            for name in Vec::from_iter(counts.keys().filter_map(|old| new_name(old))) {
                counts.entry(name).or_insert(1);
            }
        }
        for record in self.days.values_mut() {
            for (name, contents) in std::mem::take(&mut record.contents) {
                // If the table was renamed before, `events.NAME` is there too. It sorts later, and so is kept.
                record.contents.insert(new_name(&name).unwrap_or(name), contents);
            }
        }
    }

    pub fn has_read_keys(&self) -> bool {
        self.days.values().any(|record| record.reading.is_some_and(|reading| reading.keys > 0))
    }
}

impl Results {
    pub fn ledger_key(&self) -> String {
        self.key(LEDGER)
    }

    pub fn ledger(&self) -> Result<Ledger> {
        let (key, mut ledger) = (self.ledger_key(), Ledger::default());
        for (field, text) in &self.store.large_hash(&key)? {
            match (field.as_str(), field.parse()) {
                (UNDATED, _) => ledger.undated_keys = from_json(&key, field, text)?,
                (SHARDS, _) => ledger.shards = from_json(&key, field, text)?,
                (EXCLUDE, _) => ledger.exclude_keys = from_json(&key, field, text)?,
                (_, Ok(day)) => _ = ledger.days.insert(day, from_json(&key, field, text)?),
                _ => {}
            }
        }
        ledger.rename_cohorts_to_events();
        let latest = |record: &DayRecord| record.contents.values().map(|it| it.changed).fold(record.settled, u64::max);
        ledger.changes = ledger.days.values().map(latest).max().unwrap_or(0);
        Ok(ledger)
    }

    pub(super) fn recorded_days(&self) -> Result<Option<Span>> {
        Ok(Span::over(self.ledger()?.days.into_keys()))
    }

    /// What turns the `stored` ledger into `ledger`.
    pub fn write_ledger(&self, stored: &Ledger, ledger: &Ledger) -> Write {
        let changed = ledger.days.iter().filter(|(day, record)| stored.day(**day) != *record);
        let mut fields: Vec<_> = changed.map(|(day, record)| (day.to_string(), to_json(record))).collect();
        let others = |it: &Ledger| {
            [(UNDATED, to_json(&it.undated_keys)), (SHARDS, to_json(&it.shards)), (EXCLUDE, to_json(&it.exclude_keys))]
        };
        let changed = others(ledger).into_iter().zip(others(stored)).filter(|(new, old)| new != old);
        fields.extend(changed.map(|((field, text), _)| (field.into(), text)));
        Write::SetFields(self.ledger_key(), fields)
    }

    pub fn write_record(&self, day: Day, ledger: &Ledger) -> Write {
        Write::set_field(self.ledger_key(), day, to_json(ledger.day(day)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_was_stored_under_cohorts_is_found_under_events() {
        let text = r#"{"first_days":"done","other_keys":{"cohorts.up":1,"cohorts.up:{date}":3},
                       "contents":{"cohorts.up":{"users":7},"source.key":{"users":9}}}"#;
        let mut ledger = Ledger { undated_keys: [("cohorts.vip".into(), 1)].into(), ..Ledger::default() };
        ledger.days.insert(Day::MIN, serde_json::from_str(text).unwrap());
        ledger.rename_cohorts_to_events();
        let record = ledger.day(Day::MIN);
        assert_eq!(Vec::from_iter(record.contents.keys()), ["events.up", "source.key"]);
        assert_eq!(record.contents["events.up"].users, 7);
        assert_eq!((record.other_keys["events.up"], record.other_keys["cohorts.up:{date}"]), (1, 3));
        assert_eq!(ledger.undated_keys["events.vip"], 1);
    }

    #[test]
    fn a_record_keeps_the_spelling_of_format_1() {
        for (text, outcome, first_days) in [
            (r#"{"first_days":"pending"}"#, None, None),
            (r#"{"outcome":"counted","first_days":"done"}"#, Some(Knowledge::Known), Some(Knowledge::Known)),
            (r#"{"outcome":"shrunk","first_days":"missed"}"#, Some(Knowledge::Shrunk), Some(Knowledge::Unknown)),
            (r#"{"outcome":"gap","first_days":"pending"}"#, Some(Knowledge::Unknown), None),
        ] {
            let record = DayRecord { outcome, first_days, ..DayRecord::default() };
            assert_eq!(to_json(&record), text);
            assert_eq!(serde_json::from_str::<DayRecord>(text).unwrap(), record);
        }
    }
}
