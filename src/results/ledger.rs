//! What the job remembers of each day's keys, which is how it notices that some have been lost.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use itertools::Itertools;
use serde::de::IntoDeserializer;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::compute::Knowledge;
use crate::model::{Day, Family, Input, Job, Span};
use crate::store::InputRecord;
use crate::store::history::group_of;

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

/// Why a day that has been published is to be counted again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Redo {
    /// A backfill has yet to reach it.
    Plain,
    /// The same, for `backfill --force`.
    Force,
    /// This day or an earlier one has gained users. Only the figures that read a changed day are replaced.
    Late,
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
    /// The shards whose keys were absent although chance cannot explain it, each with the users that it should have.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub lost_shards: BTreeMap<u64, u64>,
    /// What a whole log has had of it, if the server lost data while it was not final: the names of families, and of
    /// their groups. Whatever else has keys is still in doubt. It is empty for any other day.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub mended: BTreeSet<String>,
    /// The shard and variant of one key of its activity, whose TTL shows when the day is about to expire.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sample_key: Option<(u64, u16)>,
    /// For a day that was first read on the night after it, how many nights later it last gained users.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gained_for: Option<u16>,
}

fn spell<S: Serializer>(knowledge: Option<Knowledge>, [known, unknown]: [&str; 2], to: S) -> Result<S::Ok, S::Error> {
    to.serialize_str(match knowledge {
        None => PENDING,
        Some(Knowledge::Known) => known,
        Some(Knowledge::Partial) => "partial",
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
    pub fn has_lost_first_days(&self) -> bool {
        self.first_days == Some(Knowledge::Unknown) && self.had_users()
    }
}

/// The users of an undated input, as counts have found them.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct UndatedUsers {
    /// When it was last whole.
    pub users: u64,
    /// Whether it now has fewer than can be believed.
    pub has_shrunk: bool,
    /// The last closed day of the last run that found another number than the run before it, unless history kept
    /// the changes.
    pub changed_on: Option<Day>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ledger {
    pub days: BTreeMap<Day, DayRecord>,
    /// How many keys each undated cohort and segment had, by its templates, and 1 by its name.
    pub undated_keys: BTreeMap<String, u64>,
    /// By the family's place in the job file.
    pub undated_users: BTreeMap<String, UndatedUsers>,
    /// The first day of each shard that SCAN has found, kept only for `missing_shard = "unknown"`.
    pub shards: BTreeMap<u64, Day>,
    /// The keys of `source.exclude` that were last read.
    pub exclude_keys: ExcludeKeys,
    /// The days whose keys were lost before they were final and then made again, as when the server lost data.
    pub interrupted: BTreeSet<Day>,
    /// How often an input has changed after it was first read.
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

    /// The record of an input that was counted straight from its keys, or `None` if the job has never read it.
    pub fn input(&self, job: &Job, input: Input) -> Option<InputRecord> {
        let (templates, name) = (job.spell_templates(input.family), job.family_name(input.family));
        let record = input.day.map(|day| self.day(day));
        let Reading { keys, users } = match record {
            Some(record) if input.family == Family::Activity => record.reading?,
            _ => {
                // Keys are counted by template, so that a name can be pointed at fewer keys. The name remembers only
                // that there were some, so that a slip in its template does not read as nobody.
                let counts = record.map_or(&self.undated_keys, |record| &record.other_keys);
                let keys = *counts.get(&templates).max(counts.get(&name))?;
                let contents = record.and_then(|it| it.contents.get(&name)).filter(|_| counts.contains_key(&templates));
                Reading { keys, users: contents.map_or(keys.min(1), |it| it.users.saturating_add(it.lost)) }
            }
        };
        Some(InputRecord { templates, keys, most_users: users, ..InputRecord::of_nobody() })
    }

    /// Stores the high-water marks of an input's record.
    pub fn set_input(&mut self, job: &Job, input: Input, record: &InputRecord) {
        let (keys, most_users, name) = (record.keys, record.most_users, job.family_name(input.family));
        let counts = match input.day.map(|day| self.days.entry(day).or_default()) {
            None => &mut self.undated_keys,
            Some(day) => {
                if let Some(contents) = day.contents.get_mut(&name) {
                    contents.lost = most_users.saturating_sub(contents.users);
                }
                if input.family == Family::Activity {
                    day.reading = Some(Reading { keys, users: most_users });
                    return;
                }
                &mut day.other_keys
            }
        };
        counts.extend((!record.templates.is_empty()).then(|| (record.templates.clone(), keys)));
        counts.extend((keys > 0).then_some((name, 1)));
    }

    /// Whether `backfill --force` has yet to reach the day.
    pub fn is_forced(&self, day: Day) -> bool {
        self.day(day).redo == Some(Redo::Force)
    }

    /// Whether an input may lack users although all the keys that the job has seen of it are there.
    pub fn doubts(&self, input: Input) -> bool {
        input.day.is_some_and(|day| self.doubts_on(input.family, day, self.day(day)))
    }

    fn doubts_on(&self, family: Family, day: Day, record: &DayRecord) -> bool {
        let lacks_a_shard = family == Family::Activity && !record.lost_shards.is_empty();
        (lacks_a_shard || self.interrupted.contains(&day)) && !self.is_forced(day)
    }

    /// Whether the first days have taken in all who were active on these days.
    pub fn has_every_user_of(&self, days: Span) -> bool {
        let records = self.days.range(days.first..).take_while(|(day, _)| **day <= days.last);
        let whole = records.filter(|(day, it)| it.has_first_days() && !self.doubts_on(Family::Activity, **day, it));
        whole.count() as i32 >= days.len()
    }

    /// Whether a log has made an interrupted day's activity whole, and had nothing of this input, whose keys were lost too.
    pub fn is_left_unmended(&self, job: &Job, input: Input) -> bool {
        let Some(day) = input.day.filter(|day| !self.is_forced(*day)) else { return false };
        let mended = &self.day(day).mended;
        !mended.is_empty()
            && !job.templates(input.family).is_empty()
            && !mended.contains(&group_of(job, input.family).unwrap_or_else(|| job.family_name(input.family)))
    }

    /// Notes that a whole log of the day has been imported. `in_log` names its activity and its other columns.
    pub fn mend(&mut self, day: Day, in_log: &BTreeSet<String>) {
        let was_interrupted = self.interrupted.remove(&day);
        let record = self.day_mut(day);
        record.lost_shards.clear();
        if was_interrupted || !record.mended.is_empty() {
            record.mended.extend(in_log.iter().cloned());
        }
    }

    /// Takes the day to be whole, because a user has said so.
    pub fn clear_doubts(&mut self, day: Day) {
        self.interrupted.remove(&day);
        self.days.entry(day).and_modify(|record| {
            record.lost_shards.clear();
            record.mended.clear();
        });
    }

    /// Has the next count go over every published day from `first`, since any of them may read that day.
    pub fn recount_from(&mut self, first: Day) {
        for (_, record) in self.days.range_mut(first..).filter(|(_, record)| record.outcome.is_some()) {
            record.redo.get_or_insert(Redo::Late);
        }
    }

    /// For how many nights after their first reading the job's newest days have usually gone on gaining users.
    pub fn usual_lateness(&self) -> u16 {
        const DAYS: usize = 14;
        // The newest day has had no chance to gain yet.
        let nights = self.days.values().rev().filter_map(|record| record.gained_for).skip(1).take(DAYS);
        let nights: Vec<_> = nights.sorted_unstable().collect();
        nights.get(nights.len() / 2).copied().unwrap_or(0)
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
        self.day(day).before_rebuild && self.days.range(..=day).any(|(_, record)| record.has_lost_first_days())
    }

    /// Has every day's users entered in the index of first days again, because some of it has been dropped.
    pub fn start_first_days_again(&mut self) {
        for record in self.days.values_mut() {
            record.first_days = None;
            record.contents.remove("source.existing");
            record.before_rebuild = record.outcome.is_some();
        }
    }

    /// Whether the index of first days should hold anyone.
    pub fn has_first_days(&self) -> bool {
        self.days.values().any(|record| record.has_first_days() && record.had_users())
    }

    /// Older job files called the `[events]` table `[cohorts]`, and their ledgers name each event `cohorts.NAME`.
    pub(super) fn rename_cohorts_to_events(&mut self) {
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
            assert_eq!(serde_json::to_string(&record).unwrap(), text);
            assert_eq!(serde_json::from_str::<DayRecord>(text).unwrap(), record);
        }
    }
}
