//! What a run did, for its log, its record and its exit code.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::coverage::{Coverage, Gain};
use crate::compute::Knowledge;
use crate::model::{Day, Error, Family, Input, MAX_VALUES, Result, byte_size, counted, grouped, list_days, list_some};
use crate::results::{Changes, Ledger};

#[derive(Debug, Clone, Default)]
pub struct Outcome {
    pub days: BTreeSet<Day>,
    pub figures: Changes,
    pub bytes_read: u64,
    pub bytes_expected: u64,
    /// Whether the request was accepted, so that a later error is the job's and not a mistake in the command.
    pub(super) has_begun: bool,
    /// The due days that were not whole, under what was wrong with them.
    troubles: BTreeMap<String, BTreeSet<Day>>,
    /// The events and segments that lost keys or users on a day that is otherwise whole, and those days.
    lost_families: BTreeSet<String>,
    lost_days: BTreeSet<Day>,
    /// The dimensions that had too many values to copy, and the days on which they had.
    crowded_dimensions: BTreeMap<String, BTreeSet<Day>>,
    /// The amounts that lost a key, or lacked one that chance cannot explain, and the days on which they did.
    missing_amounts: BTreeMap<String, BTreeSet<Day>>,
    /// The final days that have gained users, and how many of those are new to the day's activity.
    late_users: BTreeMap<Day, u64>,
}

impl Outcome {
    /// Notes what was wrong with a due day, if anything was.
    pub(super) fn note_day(&mut self, day: Day, coverage: &Coverage, ledger: &Ledger) {
        let lost_shards = &ledger.day(day).lost_shards;
        let trouble = match coverage.of(Input::activity(day)) {
            Knowledge::Known => {
                for family in coverage.lost_families(day) {
                    self.lost_families.insert(coverage.job.family_name(family));
                    self.lost_days.insert(day);
                }
                return;
            }
            Knowledge::Partial if !coverage.job.has_keys() => {
                "it had not closed when it was imported, or its log was cut short (import a log that spans it)".into()
            }
            Knowledge::Unknown if !coverage.job.has_keys() => "no import spans this, or the log lacks it".into(),
            Knowledge::Partial if ledger.interrupted.contains(&day) => {
                "the server lost data before the day was final (importing a log of it makes it whole, and \
                 `backfill --force` declares it whole as it is)"
                    .into()
            }
            Knowledge::Partial if !lost_shards.is_empty() => format!(
                "no key for shard {}, where the days before suggest {}. If a busy shard can be idle for a day, set \
                 missing_shard = \"zero\" under [source] (`backfill --force` accepts this day)",
                list_some(lost_shards.keys()),
                counted(lost_shards.values().sum::<u64>(), "user")
            ),
            Knowledge::Partial => "fewer keys or users than when last read, or a log too small to be the whole day. \
                                   History keeps all that it has seen, and importing a log of the day makes it whole"
                .into(),
            Knowledge::Shrunk => "fewer keys or users than when last read (`backfill --force` accepts them)".into(),
            Knowledge::Unknown => "keys are missing".into(),
            Knowledge::Gone => "keys that were once read have gone".into(),
        };
        self.troubles.entry(trouble).or_default().insert(day);
    }

    /// `day` is `None` for an undated dimension.
    pub(super) fn note_crowded_dimension(&mut self, name: &str, day: Option<Day>) {
        self.crowded_dimensions.entry(name.into()).or_default().extend(day);
    }

    pub(super) fn note_missing_amount(&mut self, name: String, day: Day) {
        self.missing_amounts.entry(name).or_default().insert(day);
    }

    pub(super) fn note_late_users(&mut self, gain: Gain) {
        let users = self.late_users.entry(gain.day).or_default();
        if gain.family == Family::Activity {
            *users += gain.after - gain.before;
        }
    }

    /// Fails if a due day's own keys were missing or had shrunk, or if a dimension could not be copied.
    pub fn completeness(&self) -> Result<()> {
        let days_of = |days: &BTreeSet<Day>| list_days(days.iter().copied());
        let mut troubles: Vec<_> =
            self.troubles.iter().map(|(what, days)| format!("{}: {what}", days_of(days))).collect();
        if !self.lost_days.is_empty() {
            troubles.push(format!(
                "{}: {} {} lost keys or users (`backfill --force` accepts those that remain, as `run --accept-change` does for undated keys)",
                days_of(&self.lost_days),
                list_some(&self.lost_families),
                if self.lost_families.len() == 1 { "has" } else { "have" }
            ));
        }
        for (name, days) in &self.missing_amounts {
            troubles.push(format!(
                "{}: {name} lacks a key, or much of what one should hold, so its sums are partial (`backfill \
                 --force` accepts what there is)",
                days_of(days)
            ));
        }
        for (name, days) in &self.crowded_dimensions {
            let when = if days.is_empty() { String::new() } else { format!(" on {}", days_of(days)) };
            troubles.push(format!(
                "dimensions.{name} has over {MAX_VALUES} values{when}, so it was not copied. Narrow its template, or \
                 list the `values` that matter"
            ));
        }
        if troubles.is_empty() {
            Ok(())
        } else {
            Err(Error::incomplete(format!("published what it could. {}", troubles.join("; "))))
        }
    }

    pub(super) fn log(&self) {
        let Changes { added, changed, kept, changed_days, examples } = &self.figures;
        if !self.late_users.is_empty() {
            let users: u64 = self.late_users.values().sum();
            let what = if users > 0 { counted(users, "late user") } else { "late events".into() };
            tracing::warn!(
                "{} gained {what} after turning final, so the figures that read them are recomputed",
                list_days(self.late_users.keys().copied())
            );
        }
        if self.days.is_empty() {
            return;
        }
        let (days, read) = (counted(self.days.len(), "day"), byte_size(self.bytes_read));
        tracing::info!(
            "processed {days} from {read}: {} added, {} changed",
            counted(*added, "figure"),
            grouped(*changed)
        );
        if *kept > 0 {
            tracing::info!(
                "kept {} as published, since input that they read is no longer whole",
                counted(*kept, "figure")
            );
        }
        if *changed > 0 {
            let days = list_days(changed_days.iter().flat_map(|run| run.days()));
            tracing::info!("changed figures under {days}, such as {}", examples.iter().join("; "));
        }
    }
}
