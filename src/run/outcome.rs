//! What a run did, for its log, its record and its exit code.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::coverage::Coverage;
use crate::compute::Knowledge;
use crate::model::{Day, Error, Input, Result, byte_size, counted, grouped, list_days, list_some};
use crate::results::Changes;

#[derive(Debug, Clone, Default)]
pub struct Outcome {
    pub days: BTreeSet<Day>,
    pub figures: Changes,
    pub bytes_read: u64,
    pub bytes_expected: u64,
    /// The due days that were not whole, under what was wrong with them.
    troubles: BTreeMap<&'static str, BTreeSet<Day>>,
    /// The events and segments that lost keys or users on a day that is otherwise whole, and those days.
    lost_families: BTreeSet<String>,
    lost_days: BTreeSet<Day>,
    /// How long the newest keys that were copied to history live, if they expire.
    pub(super) key_lifetime_days: Option<i64>,
}

impl Outcome {
    pub(super) fn note_day(&mut self, day: Day, coverage: &Coverage) {
        self.days.insert(day);
        let trouble = match coverage.of(Input::activity(day)) {
            Knowledge::Known => {
                for family in coverage.lost_families(day) {
                    self.lost_families.insert(coverage.job.family_name(family));
                    self.lost_days.insert(day);
                }
                return;
            }
            Knowledge::Shrunk => "fewer keys or users than when last read (`backfill --force` accepts them)",
            Knowledge::Unknown => "keys are missing",
            Knowledge::Gone => "keys that were once read have gone",
        };
        self.troubles.entry(trouble).or_default().insert(day);
    }

    /// Fails if a due day's own keys were missing or had shrunk.
    pub fn completeness(&self) -> Result<()> {
        let mut troubles: Vec<_> =
            self.troubles.iter().map(|(what, days)| format!("{}: {what}", list_days(days.iter().copied()))).collect();
        if !self.lost_days.is_empty() {
            troubles.push(format!(
                "{}: {} {} lost keys or users (`backfill --force` accepts those that remain)",
                list_days(self.lost_days.iter().copied()),
                list_some(&self.lost_families),
                if self.lost_families.len() == 1 { "has" } else { "have" }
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
