//! Copes with a ledger that has been evicted or deleted. Going on as if it had never been would count expired days as
//! empty, so rebuilding it from the published figures takes `--accept-change`.

use super::Agenda;
use crate::compute::Knowledge;
use crate::model::{Day, Error, Family, Job, Label, Metric, Period, Result, list_days};
use crate::results::{Published, Reading, Records, redis_key};
use crate::run::request::Request;

const DAYS_A_READ: usize = 64;

impl Agenda {
    pub(super) fn check_ledger(&mut self, job: &Job, records: &dyn Records, request: &Request) -> Result<()> {
        // A day's figures and its record are written together.
        let is_lost = |day: &Day| self.stored.day(*day).outcome.is_none();
        let lost: Vec<_> = self.statuses.keys().copied().filter(is_lost).collect();
        if lost.is_empty() {
            return Ok(());
        }
        let days = list_days(lost.iter().copied());
        if !request.may_rebuild() {
            return Err(Error::invalid(format!(
                "{:?}, which records the keys that were read for {days}, was evicted or deleted. Restore it, or run \
                 once with --accept-change to rebuild it from the published figures",
                redis_key(&job.name, "days")
            )));
        }
        tracing::warn!("the record of {days} was lost, and is rebuilt from the published figures");
        for days in lost.chunks(DAYS_A_READ) {
            for (day, published) in days.iter().zip(records.published(days)?) {
                self.rebuild_record(job, *day, &published);
                if job.history.is_some() {
                    self.rebuild_high_water_marks(job, *day, &published);
                }
            }
        }
        Ok(())
    }

    /// Where the figures do not say, the day is taken to have had keys: that protects them.
    fn rebuild_record(&mut self, job: &Job, day: Day, published: &Published) {
        let daily = |metric| published.values.get(&Label::new(metric, Period::DAY));
        // The keys of a day that lost writes can look whole, and only the lost ledger knew better.
        if daily(Metric::ACTIVE).is_some_and(|value| value.partial) {
            self.ledger.interrupted.insert(day);
        }
        let record = self.ledger.day_mut(day);
        let is_gap = daily(Metric::ACTIVE).is_none()
            && job.metrics.labels().any(|label| label == Label::new(Metric::ACTIVE, Period::DAY));
        record.outcome = Some(if is_gap { Knowledge::Unknown } else { Knowledge::Known });
        if is_gap {
            return;
        }
        record.reading = Some(Reading { keys: 1, users: daily(Metric::ACTIVE).map_or(1, |value| value.users) });
        // In Redis, first days can outlive the ledger. In history they are lost together.
        match job.history {
            None => record.first_days = daily(Metric::NEW).map(|_| Knowledge::Known).or(record.first_days),
            Some(_) => record.before_rebuild = true,
        }
        let is_dated = |family: &Family| job.input(*family, day).day.is_some();
        record.other_keys.extend(job.named_families().filter(is_dated).map(|family| (job.family_name(family), 1)));
    }

    /// Figures show how many users a day's segments and events had at least. Keys that hold fewer have lost some, and
    /// must not be copied as whole.
    fn rebuild_high_water_marks(&mut self, job: &Job, last_day: Day, published: &Published) {
        for (label, value) in published.values.iter().filter(|(label, _)| label.period == Period::DAY) {
            let (family, users) = match (&label.segment, &label.cohort) {
                (Some(name), None) if label.metric == Metric::ACTIVE => {
                    (job.segments.iter().position(|it| it.name == *name).map(Family::Segment), value.users)
                }
                (None, Some(name)) => {
                    (job.events.iter().position(|it| it.name == *name).map(Family::Event), value.base.unwrap_or(0))
                }
                _ => continue,
            };
            let day = label.date(last_day);
            let has_dated_keys =
                |family: &Family| !job.templates(*family).is_empty() && job.input(*family, day).day.is_some();
            let is_rebuilt = self.stored.day(day).outcome.is_none();
            let Some(family) = family.filter(has_dated_keys).filter(|_| is_rebuilt && users > 0) else { continue };
            let record = self.ledger.day_mut(day);
            record.other_keys.entry(job.spell_templates(family)).or_insert(1);
            record.contents.entry(job.family_name(family)).or_default().users = users;
        }
    }
}
