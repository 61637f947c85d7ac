//! Checks that the job's records and figures are still where it left them.

use std::sync::Arc;

use super::Exam;
use crate::model::{Result, Span, counted, list_days, list_some};
use crate::results::{Intent, Records, RedisRecords, Site, redis_key};
use crate::store::history::Access;

impl Exam<'_> {
    /// Returns the records that the next run would start from, or `None` if it could not reach them or would refuse
    /// them.
    fn open_records(&mut self) -> Result<Option<Arc<dyn Records>>> {
        if self.job.has_keys() && !self.has_summary_server {
            return Ok(None);
        }
        if self.job.history.is_none() {
            return RedisRecords::open(self.deployment)?.map(|redis| redis.as_home()).transpose();
        }
        // A history that cannot be read at all is reported by `Exam::history` instead.
        if self.deployment.history(Access::Read).is_err() {
            return Ok(None);
        }
        let site = Site::inspect(self.deployment, Intent::default());
        let advice = "Every command that writes stops here, and changes nothing.";
        Ok(self.findings.attempt("history", advice, site).map(|site| site.records))
    }

    pub(super) fn stored_results(&mut self) -> Result<()> {
        let Some(records) = self.open_records()? else { return Ok(()) };
        self.ledger = records.ledger()?;
        self.records = Some(records.clone());
        let (closed, prefix) = (self.closed_days(), redis_key(&self.job.name, ""));
        let published = records.statuses(closed)?;
        let processed = self.ledger.days_where(|record| record.outcome.is_some());
        let gone: Vec<_> = processed.filter(|day| closed.contains(*day) && !published.contains_key(day)).collect();
        let starts = records.remembered()?.notices.starts(self.job, self.today);
        let unfilled: Vec<_> = starts.iter().filter(|(_, from)| **from > self.job.since).map(|it| it.0).collect();
        if !unfilled.is_empty() {
            let advice =
                format!("This fills them in, as far as their bitmaps remain: {}", self.backfill_from(self.job.since));
            let message = format!("earlier days lack what was added to the job ({})", list_some(unfilled));
            self.findings.note("backfill", message, advice);
        }
        if !gone.is_empty() {
            self.findings.warning(
                "results",
                format!("the figures of {} have gone from {prefix}: {}", counted(gone.len(), "day"), list_days(gone)),
                "Look for eviction or deletion, and restore them from a backup. Otherwise the next run counts those \
                 days again, from the keys that remain.",
            );
        } else if let Some(days) = Span::over(published.keys().copied()) {
            self.findings.ok("results", format!("{} published, {days}", counted(published.len(), "day")));
        } else if closed.len() > 0 && self.job.history.is_none() {
            // Without history, a new job looks the same as one that has lost everything.
            self.findings.note(
                "results",
                format!("nothing is published under {prefix}"),
                "That is right for a new job. If it has run before, its results have gone, or its name or summary \
                 server has changed: restore them before the next run, which would start afresh and count \
                 returning users as new.",
            );
        }
        Ok(())
    }
}
