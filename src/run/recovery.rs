//! When the job's own records have been evicted or deleted. Going on as if they had never been would
//! count old users as new and expired days as empty, so it takes `--accept-change`.

use super::Request;
use super::agenda::Agenda;
use crate::compute::{Knowledge, StoredBlocks};
use crate::model::{Day, Error, Family, Job, Label, Metric, Period, Result, list_days};
use crate::results::{Published, Reading, Results};

const DAYS_A_READ: usize = 64;

impl Agenda {
    pub(super) fn check_ledger(&mut self, job: &Job, results: &Results, request: &Request) -> Result<()> {
        // A day's figures and its record are written together.
        let is_lost = |day: &Day| self.stored.day(*day).outcome.is_none();
        let lost: Vec<_> = self.statuses.keys().copied().filter(is_lost).collect();
        if lost.is_empty() {
            return Ok(());
        }
        let days = list_days(lost.iter().copied());
        if !may_rebuild(request) {
            return Err(Error::invalid(format!(
                "{:?}, which records the keys that were read for {days}, was evicted or deleted. Restore it, or run \
                 once with --accept-change to rebuild it from the published figures",
                results.ledger_key()
            )));
        }
        tracing::warn!("the record of {days} was lost, and is rebuilt from the published figures");
        for days in lost.chunks(DAYS_A_READ) {
            for (day, published) in days.iter().zip(results.published(days)?) {
                self.rebuild_record(job, *day, &published);
            }
        }
        Ok(())
    }

    /// Where the figures do not say, the day is taken to have had keys: that protects them.
    fn rebuild_record(&mut self, job: &Job, day: Day, published: &Published) {
        let daily = |metric| published.values.get(&Label::new(metric, Period::DAY));
        let record = self.ledger.day_mut(day);
        let is_gap = daily(Metric::ACTIVE).is_none()
            && job.metrics.labels().any(|label| label == Label::new(Metric::ACTIVE, Period::DAY));
        record.outcome = Some(if is_gap { Knowledge::Unknown } else { Knowledge::Known });
        if is_gap {
            return;
        }
        record.reading = Some(Reading { keys: 1, users: daily(Metric::ACTIVE).map_or(1, |value| value.users) });
        if daily(Metric::NEW).is_some() {
            record.first_days = Some(Knowledge::Known);
        }
        let is_dated = |family: &Family| job.input(*family, day).day.is_some();
        record.other_keys.extend(job.named_families().filter(is_dated).map(|family| (job.family_name(family), 1)));
    }

    pub(super) fn check_first_days(&mut self, job: &Job, results: &Results, request: &Request) -> Result<()> {
        let all_lost = self.ledger.has_first_days() && results.list()?.is_empty();
        if !may_rebuild(request) {
            return if all_lost { Err(results.first_days_lost(None)) } else { Ok(()) };
        }
        let write_off = results.write_off_lost_blocks()?;
        if all_lost || write_off.is_some() {
            tracing::warn!("some first days were lost, and are rebuilt from the keys that remain");
            for record in self.ledger.days.values_mut() {
                record.first_days = None;
                record.contents.remove(&job.family_name(Family::Existing));
                record.before_rebuild = record.outcome.is_some();
            }
            self.opening.extend(write_off);
        }
        Ok(())
    }
}

/// Parts must all plan from the same records.
fn may_rebuild(request: &Request) -> bool {
    request.accept_change && request.part.is_none()
}
