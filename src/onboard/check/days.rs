//! Checks for missing days and shards.

use std::collections::BTreeSet;

use super::{Exam, Level};
use crate::model::{Day, Missing, Result, Shards, Span, byte_size, counted, list_days};
use crate::onboard::inspect::{Inventory, Names, Probe, ZoneDoubt};

impl Exam<'_> {
    pub(super) fn days(&mut self, inventory: &Inventory) {
        let Some(days @ Span { first: oldest, last: newest }) = inventory.span() else { return };
        let bytes = byte_size(inventory.days.values().map(|holding| holding.bytes).sum());
        self.findings.ok("keys", format!("{}, {bytes}, {days}", counted(inventory.keys(), "key")));

        let keyless = self.closed_days().days().filter(|day| !inventory.days.contains_key(day));
        let (read, unread): (Vec<_>, Vec<_>) =
            keyless.partition(|day| self.ledger.day(*day).reading.is_some_and(|reading| reading.keys > 0));
        let (before, after): (Vec<_>, Vec<_>) = unread.into_iter().partition(|day| *day < oldest);
        let (between, since): (Vec<_>, Vec<_>) = after.into_iter().partition(|day| *day < newest);
        // Leave out old days that a run has already processed, since nothing can be done about them now.
        let before = before.into_iter().filter(|day| self.ledger.day(*day).outcome.is_none());
        self.no_keys(
            Level::Warning,
            before.collect(),
            "before the oldest key",
            &format!("A run will find them missing and exit 3. Set since = \"{oldest}\", or import those days."),
        );
        self.no_keys(
            Level::Warning,
            read.into_iter().filter(|day| *day > oldest).collect(),
            "which had keys when last read",
            "Published figures stay, but new ones that read these days are partial. Look for eviction or deletion.",
        );
        let (level, advice) = match self.job.source.missing_day {
            Missing::Zero => {
                (Level::Note, "They count as days without users. If keys were lost, restore them and backfill.")
            }
            Missing::Unknown => (
                Level::Warning,
                "Figures that read them are partial or absent. Restore the keys and backfill or, if nobody was \
                 active, set missing_day = \"zero\".",
            ),
        };
        self.no_keys(level, between, "between days that have keys", advice);
        let advice =
            "See that the writer still runs, and still writes these names: `bitcohort init` shows what is there.";
        self.no_keys(Level::Warning, since, "after the newest key", advice);
    }

    pub(super) fn timezone(&mut self, probe: &mut Probe, names: &Names, inventory: &Inventory) -> Result<()> {
        if let Some(doubt) = ZoneDoubt::find(self.job, probe, names, inventory, self.now)? {
            let level = if doubt.is_likely { Level::Warning } else { Level::Note };
            let advice = format!("{} Set timezone to the zone in which the writer dates its keys.", doubt.conclusion);
            self.findings.add(level, "timezone", doubt.evidence, advice);
        }
        Ok(())
    }

    fn no_keys(&mut self, level: Level, days: Vec<Day>, which: &str, advice: &str) {
        if !days.is_empty() {
            let message = format!("no keys for {} {which}: {}", counted(days.len(), "day"), list_days(days));
            self.findings.add(level, "missing days", message, advice);
        }
    }

    pub(super) fn shards(&mut self, inventory: &Inventory) {
        let is_strict = self.job.source.missing_shard == Missing::Unknown;
        let declared = match self.job.source.shards {
            Shards::Unsharded => return,
            Shards::Declared(count) => Some(count),
            Shards::Discovered => None,
        };
        let unused: Vec<_> = (0..declared.unwrap_or(0)).filter(|shard| !inventory.widths.contains_key(shard)).collect();
        if let Some(first) = unused.first() {
            let message =
                format!("no day has keys for {}, from shard {first} on", counted(unused.len(), "declared shard"));
            let (level, advice) = match is_strict {
                true => {
                    (Level::Problem, "That makes every day unknown. Correct shards, or set missing_shard = \"zero\".")
                }
                false => (Level::Note, "That is fine if they are yet to be used. If not, correct source.shards."),
            };
            self.findings.add(level, "missing shards", message, advice);
        }

        let (mut expected, mut days, mut example) = (BTreeSet::<u64>::new(), Vec::new(), None);
        for (day, holding) in inventory.days.range(..self.today) {
            expected.extend(&holding.shards);
            if declared.is_some() {
                // Under range sharding, the shards above a day's highest had no users yet.
                let highest = holding.shards.last().filter(|_| !is_strict).unwrap_or(&u64::MAX);
                expected.extend(inventory.widths.range(..=highest).map(|(shard, _)| shard));
            }
            if let Some(shard) = expected.iter().find(|shard| holding.shards.binary_search(shard).is_err()) {
                days.push(*day);
                example = Some(format!("shard {shard} on {day}"));
            }
        }
        if let Some(example) = example {
            let advice = match is_strict {
                true => {
                    "Those days are unknown. Restore the keys or, if a shard can be idle for a day, set missing_shard = \"zero\"."
                }
                false => {
                    "A shard that was busy on the days before makes its day partial, unless missing_shard = \"zero\" is \
                     stated. Any other counts as having no users. If no shard can be idle for a day, restore the keys, \
                     or set missing_shard = \"unknown\" so that no low figure is published."
                }
            };
            let message = format!("some shards have no key on {}, such as {example}", list_days(days));
            self.findings.warning("missing shards", message, advice);
        }
    }
}
