//! Counts published days again without the engine, as an independent check of its results.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{Exam, Level};
use crate::compute::or_into;
use crate::model::{Day, Input, Label, Metric, Period, Result, counted, grouped, list_days};
use crate::onboard::inspect::{Inventory, Key, Names, Probe, RANGE_BYTES};
use crate::results::Results;

type KeysByShard = BTreeMap<u64, Vec<Key>>;

impl Exam<'_> {
    pub(super) fn recount(&mut self, probe: &mut Probe, names: &Names, inventory: &Inventory, most: u16) -> Result<()> {
        if self.records.is_none() {
            return Ok(());
        }
        let read = inventory.days.keys().copied().filter(|day| self.ledger.day(*day).reading.is_some());
        let (excluded, mut agreeing, drawn) =
            (keys_of(probe, names, Input::EXCLUDE)?, Vec::new(), self.draw(read, most)?);
        for &(day, active, is_final) in &drawn {
            let mut users = 0;
            for (shard, keys) in keys_of(probe, names, Input::activity(day))? {
                users += count(probe, &keys, excluded.get(&shard).map_or(&[], Vec::as_slice))?;
            }
            if users == active {
                agreeing.push(day);
            } else {
                self.difference(day, active, users, is_final);
            }
        }
        self.agreement("the keys give", agreeing);
        if drawn.is_empty() {
            self.findings.note(
                "recount",
                "no day that still has keys has published daily actives",
                "Run the job first, with \"day\" in metrics.periods.",
            );
        }
        Ok(())
    }

    /// Picks up to `most` of `days` at random. Returns each with its published actives and whether it is final.
    pub(super) fn draw(&self, days: impl Iterator<Item = Day>, most: u16) -> Result<Vec<(Day, u64, bool)>> {
        let days = fastrand::choose_multiple(days, most.into()).into_iter().sorted().collect_vec();
        let published = match self.records {
            // These are the figures that people read, which for a job with history are a copy in Redis.
            Some(_) => Results::open(self.deployment)?.published(&days)?,
            None => Vec::new(),
        };
        let actives = Label::new(Metric::ACTIVE, Period::DAY);
        let drawn = days.into_iter().zip(published);
        Ok(drawn.filter_map(|(day, it)| Some((day, it.values.get(&actives)?.users, it.is_final))).collect())
    }

    pub(super) fn agreement(&mut self, what_gives: &str, days: Vec<Day>) {
        if !days.is_empty() {
            let count = counted(days.len(), "day");
            self.findings.ok("recount", format!("{what_gives} the published actives on {count}: {}", list_days(days)));
        }
    }

    fn difference(&mut self, day: Day, published: u64, now: u64, is_final: bool) {
        let backfill = self.backfill_from(day);
        let (level, advice) = match (now > published, is_final) {
            (true, false) => (Level::Note, "The day is provisional, so the next run takes the late writes in.".into()),
            (true, true) => {
                (Level::Problem, format!("Run `{backfill}`. If writes often come this late, raise lookback_days."))
            }
            (false, _) => (
                Level::Warning,
                format!(
                    "If keys have expired or were evicted, the published figure is the right one. If users were \
                     removed or excluded on purpose, run `{backfill} --force`."
                ),
            ),
        };
        let message =
            format!("{day} was published with {} active, and its keys now hold {}", grouped(published), grouped(now));
        self.findings.add(level, "recount", message, advice);
    }
}

fn keys_of(probe: &mut Probe, names: &Names, input: Input) -> Result<KeysByShard> {
    let (shards, names): (Vec<_>, Vec<_>) =
        names.of(input).into_iter().filter(|(shard, _)| names.is_read(*shard)).unzip();
    let mut keys = KeysByShard::new();
    for (shard, key) in shards.into_iter().zip(probe.keys(&names)?) {
        keys.entry(shard).or_default().extend(key.filter(|key| !key.content.is_refused()));
    }
    Ok(keys)
}

/// Counts the users of one shard. BITCOUNT cannot take a union or a difference, so if either is needed, the keys are
/// read and counted here.
fn count(probe: &mut Probe, keys: &[Key], excluded: &[Key]) -> Result<u64> {
    if let ([key], []) = (keys, excluded) {
        return Ok(probe.counts(&key.name, key.len)?.iter().sum());
    }
    let (len, mut users) = (keys.iter().map(|key| key.len).max().unwrap_or(0), 0);
    for offset in (0..len).step_by(RANGE_BYTES as usize) {
        let mut union = |keys: &[Key]| -> Result<Vec<u8>> {
            let mut bytes = vec![0; RANGE_BYTES.min(len - offset) as usize];
            for key in keys {
                let range = probe.range(key, offset)?;
                let shared = range.len().min(bytes.len());
                or_into(&mut bytes, &range[..shared]);
            }
            Ok(bytes)
        };
        users += count_without(&union(keys)?, &union(excluded)?);
    }
    Ok(users)
}

pub fn count_without(active: &[u8], excluded: &[u8]) -> u64 {
    let pairs = active.iter().zip(excluded.iter().chain(std::iter::repeat(&0)));
    pairs.map(|(active, excluded)| u64::from((active & !excluded).count_ones())).sum()
}
