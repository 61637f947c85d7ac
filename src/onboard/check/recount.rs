//! Counts published days again, with none of the engine's code.

use std::collections::BTreeMap;

use super::{Exam, Level};
use crate::compute::or_into;
use crate::model::{Day, Input, Label, Metric, Period, Result, counted, grouped, list_days};
use crate::onboard::inspect::{Inventory, Key, Names, Probe, RANGE_BYTES};

type KeysByShard = BTreeMap<u64, Vec<Key>>;

impl Exam<'_> {
    pub(super) fn recount(&mut self, probe: &mut Probe, names: &Names, inventory: &Inventory, most: u16) -> Result<()> {
        let Some(results) = &self.results else { return Ok(()) };
        let mut days: Vec<_> =
            inventory.days.keys().copied().filter(|day| self.ledger.day(*day).reading.is_some()).collect();
        fastrand::shuffle(&mut days);
        days.truncate(most.into());
        days.sort_unstable();

        let (excluded, mut agreeing, mut differing) = (keys_of(probe, names, Input::EXCLUDE)?, Vec::new(), 0);
        for (day, published) in days.iter().zip(results.published(&days)?) {
            let Some(active) = published.values.get(&Label::new(Metric::ACTIVE, Period::DAY)) else { continue };
            let mut users = 0;
            for (shard, keys) in keys_of(probe, names, Input::activity(*day))? {
                users += count(probe, &keys, excluded.get(&shard).map_or(&[], Vec::as_slice))?;
            }
            if users == active.users {
                agreeing.push(*day);
            } else {
                differing += 1;
                self.difference(*day, active.users, users, published.is_final);
            }
        }
        if !agreeing.is_empty() {
            let days = counted(agreeing.len(), "day");
            self.findings
                .ok("recount", format!("the keys give the published actives on {days}: {}", list_days(agreeing)));
        } else if differing == 0 {
            self.findings.add(
                Level::Note,
                "recount",
                "no day that still has keys has published daily actives",
                "Run the job first, with \"day\" in metrics.periods.",
            );
        }
        Ok(())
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

/// The users of one shard. BITCOUNT cannot take a union or a difference, so those are read and counted here.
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
        let (active, excluded) = (union(keys)?, union(excluded)?);
        users += active
            .iter()
            .zip(excluded)
            .map(|(active, excluded)| u64::from((active & !excluded).count_ones()))
            .sum::<u64>();
    }
    Ok(users)
}
