//! Checks a job whose keys are per-user calendars.

use super::{Exam, Level};
use crate::model::{A_DAY, Calendars, Family, Result, Span, counted, list_days};
use crate::onboard::inspect::{CalendarSample, FirstBit, KeyCount, Names, Probe, in_seconds_by_mistake};

/// Some writers round a calendar's length up.
const SPARE_BYTES: u64 = 64;

impl Exam<'_> {
    /// Returns the number of users in the fullest period.
    pub(super) fn calendars(&mut self, probe: &mut Probe, calendars: Calendars, wants_recount: bool) -> Result<u64> {
        let days = Span::new(self.job.since.min(self.today), self.today);
        let sample = CalendarSample::take(self.job, calendars, probe, days)?;
        let keys: u64 = sample.periods.iter().map(|period| period.keys).sum();
        if keys == 0 {
            self.no_activity();
            return Ok(0);
        }
        self.findings
            .ok("keys", format!("{}, of which {} were read", counted(keys, "calendar"), sample.keys().count()));
        self.uncovered_days(&sample);
        self.first_bit(&sample, calendars.first_bit);
        self.calendar_contents(&sample);
        self.calendar_expiry(&sample);
        self.examine_companions(probe, &Names::declared(self.job), None)?;
        if wants_recount {
            self.findings.note(
                "recount",
                "nothing was counted again: BITCOUNT cannot count a day across per-user calendars",
                "`bitcohort user` shows what any one calendar holds.",
            );
        }
        Ok(sample.periods.iter().map(|period| period.keys).max().unwrap_or(0))
    }

    fn uncovered_days(&mut self, sample: &CalendarSample) {
        let is_covered = |day| sample.periods.iter().any(|period| period.keys > 0 && period.span.contains(day));
        let unread = self.closed_days().days().filter(|day| self.ledger.day(*day).reading.is_none());
        let uncovered: Vec<_> = unread.filter(|day| !is_covered(*day)).collect();
        if !uncovered.is_empty() {
            self.findings.warning(
                "missing days",
                format!("no calendar covers {}", list_days(uncovered)),
                "Figures that read these days are partial or absent. Restore the calendars, or move since.",
            );
        }
    }

    fn first_bit(&mut self, sample: &CalendarSample, first_bit: u8) {
        let evidence = sample.evidence(self.today);
        let facts = evidence.facts();
        let change = format!("set first_bit = {} and run `backfill --force` from the start", 1 - first_bit);
        let (level, message, advice) = match (evidence.verdict(), first_bit) {
            (FirstBit::Proved(shown), _) if shown != first_bit => {
                (Level::Problem, "the data contradicts", format!("Every figure would be a day off: {change}."))
            }
            (FirstBit::LikelyOne, 0) => (
                Level::Warning,
                "the data speaks against",
                format!("If the writer does not subtract 1 from the day, {change}."),
            ),
            (FirstBit::Mixed, _) => (
                Level::Problem,
                "some calendars contradict",
                "Some writers count from 0 and others from 1. Make them agree, and shift the calendars of one kind."
                    .into(),
            ),
            (FirstBit::Open, _) => (
                Level::Note,
                "the data neither confirms nor contradicts",
                "It is 0 if the writer subtracts 1 from the day, and 1 if not.".into(),
            ),
            _ => {
                return self.findings.ok("first_bit", format!("the data agrees with first_bit = {first_bit}. {facts}"));
            }
        };
        self.findings.add(level, "first_bit", format!("{message} first_bit = {first_bit}. {facts}"), advice);
    }

    fn calendar_contents(&mut self, sample: &CalendarSample) {
        let (mut refused, mut too_long) = (KeyCount::default(), KeyCount::default());
        for (period, key) in sample.keys() {
            refused.add_if(key.content.is_refused(), key);
            let days = Span::new(period.first, period.last.min(self.today + 366)).len() as u64;
            too_long.add_if(key.len > days / 8 + SPARE_BYTES, key);
        }
        let specimens: Vec<_> = sample.keys().map(|(_, key)| key.clone()).collect();
        self.types(Family::Activity, &refused, &specimens);
        if too_long.count > 0 {
            self.findings.warning(
                "sparse key",
                format!("some calendars are far longer than their days: {too_long}"),
                "Bits past a calendar's last day are not counted. Have the writer use the day's place in the period \
                 as the offset, not a date or a timestamp.",
            );
        }
    }

    fn calendar_expiry(&mut self, sample: &CalendarSample) {
        let Some(newest) = sample.periods.iter().rfind(|period| !period.sample.is_empty()) else { return };
        let expiring = newest.sample.iter().filter(|key| key.time_to_live.is_some());
        match expiring.min_by_key(|key| key.time_to_live) {
            // It is normal for the calendars of a period that has ended to be about to expire.
            Some(key) if newest.span.last < self.today && in_seconds_by_mistake(key).is_some() => {}
            // If a calendar outlives its period, its lifetime is counted from the period's last day. Otherwise it is
            // counted from today.
            Some(key) => {
                let days_left = key.time_to_live.unwrap_or_default().as_secs() / A_DAY.as_secs();
                let outlives = i64::from(newest.span.last - self.today) < days_left as i64;
                self.lifetime(if outlives { newest.span.last } else { self.today }, key);
            }
            None => self.findings.note(
                "no TTL",
                "no calendar in the sample expires, so those of users who have left stay for good",
                "If that matters, have the writer send EXPIRE, long enough to reach well into the next period.",
            ),
        }
    }
}
