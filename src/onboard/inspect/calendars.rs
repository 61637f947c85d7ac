//! Counts a job's per-user calendars, and reads a sample of each period's.

use std::collections::BTreeSet;

use super::first_bit::FirstBitEvidence;
use super::probe::{Key, Probe};
use crate::model::{Calendars, Day, Job, Result, Span, UserPattern, glob_of};

/// The size of the sample, over all periods. SCAN returns keys in the order of their hashes, so the first to come are a
/// fair sample.
const SAMPLE_KEYS: usize = 6000;
const LEAST_KEYS_A_PERIOD: usize = 100;

#[derive(Debug)]
pub struct Period {
    pub span: Span,
    /// How many keys SCAN returned. It may be a few too many, since SCAN can return a key twice.
    pub keys: u64,
    pub sample: Vec<Key>,
}

#[derive(Debug)]
pub struct CalendarSample {
    /// Every period, oldest first, whether or not it has keys.
    pub periods: Vec<Period>,
    /// Whether most users are not written as integers.
    pub has_text_users: bool,
}

impl CalendarSample {
    pub fn take(job: &Job, calendars: Calendars, probe: &mut Probe, days: Span) -> Result<Self> {
        let mut found: Vec<(Span, UserPattern, u64, BTreeSet<String>)> = Vec::new();
        for template in &job.source.key {
            let spans = calendars.cycle(template).into_iter().flat_map(|cycle| cycle.periods(days));
            found.extend(spans.map(|span| (span, template.user_pattern(span.first), 0, BTreeSet::new())));
        }
        found.sort_by_key(|(span, ..)| span.first);
        let room = (SAMPLE_KEYS / found.len().max(1)).max(LEAST_KEYS_A_PERIOD);

        let (mut integer_users, mut text_users) = (0u64, 0u64);
        probe.client.scan_text(probe.encoding, &glob_of(&job.source.key), |key| {
            for (_, pattern, count, names) in found.iter_mut().rev() {
                let user = key.strip_prefix(&pattern.prefix).and_then(|rest| rest.strip_suffix(&pattern.suffix));
                let Some(user) = user.filter(|user| !user.is_empty() && !user.contains(':')) else { continue };
                *count += u64::from(names.len() >= room || names.insert(key.into()));
                match user.bytes().all(|byte| byte.is_ascii_digit()) {
                    true => integer_users += 1,
                    false => text_users += 1,
                }
                return;
            }
        })?;
        let read = |(span, _, keys, names)| {
            Ok(Period { span, keys, sample: probe.keys(&Vec::from_iter(names))?.into_iter().flatten().collect() })
        };
        Ok(Self {
            periods: found.into_iter().map(read).collect::<Result<_>>()?,
            has_text_users: text_users > integer_users,
        })
    }

    pub fn keys(&self) -> impl Iterator<Item = (Span, &Key)> {
        self.periods.iter().flat_map(|period| period.sample.iter().map(|key| (period.span, key)))
    }

    pub fn evidence(&self, today: Day) -> FirstBitEvidence {
        let mut evidence = FirstBitEvidence::default();
        for (period, key) in self.keys().filter(|(_, key)| !key.content.is_refused()) {
            evidence.add(&key.head, period, today);
        }
        evidence
    }
}
