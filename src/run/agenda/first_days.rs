//! Decides when users' first days are worked out afresh.
//!
//! Adding a day to the first days can only move them earlier. So they must be built again when some are lost, and when
//! users have been taken out of a day or out of the existing users. That loses nothing if history has every day.

use super::Agenda;
use crate::model::{Error, Family, Job, Result};
use crate::results::Records;
use crate::run::request::Request;
use crate::store::history::History;

impl Agenda {
    pub(super) fn check_first_days(
        &mut self,
        records: &dyn Records,
        history: Option<&History>,
        request: &Request,
    ) -> Result<()> {
        let is_looked_for =
            request.may_rebuild() || history.is_some() && request.backfill.is_some() && request.part.is_none();
        let lost = match is_looked_for.then(|| records.find_lost_first_days()).transpose()?.flatten() {
            None if self.ledger.has_first_days() && records.list()?.is_empty() => Vec::new(),
            None => return Ok(()),
            Some(lost) => lost,
        };
        if !(request.may_rebuild() || is_looked_for && self.has_every_day(history)?) {
            return Err(records.first_days_lost());
        }
        tracing::warn!("some first days were lost, and are rebuilt from the bitmaps that remain");
        self.lost_first_days = Some(lost);
        self.ledger.start_first_days_again();
        Ok(())
    }

    /// Notices that `existing_below` has been lowered, which makes new users of some who were taken for old ones.
    pub(super) fn check_existing_users(
        &mut self,
        job: &Job,
        records: &dyn Records,
        history: Option<&History>,
        request: &Request,
    ) -> Result<()> {
        let name = job.family_name(Family::Existing);
        let entered =
            self.ledger.days.values().filter_map(|record| record.contents.get(&name)).map(|it| it.users).max();
        let Some((before, now)) = entered.zip(job.source.existing_below).filter(|(before, now)| now.id < *before)
        else {
            return Ok(());
        };
        if !(request.may_rebuild() || request.part.is_none() && self.has_every_day(history)?) {
            return Err(Error::invalid(format!(
                "source.existing_below is {}, and {before} users have been entered as existing. Put the setting back, or \
                 run once with --accept-change to work out first days afresh, after which users seen only in expired \
                 keys count as new when they return",
                now.id
            )));
        }
        self.rebuild_first_days(job, records)?;
        self.recount_new_users(job);
        Ok(())
    }

    /// Whether history has an intact copy of every day that had users. It reads them all.
    pub fn has_every_day(&self, history: Option<&History>) -> Result<bool> {
        let days: Vec<_> = self.ledger.days_where(|record| record.had_users()).collect();
        history.map_or(Ok(false), |history| history.has_activity_of(&days))
    }

    pub fn rebuild_first_days(&mut self, job: &Job, records: &dyn Records) -> Result<()> {
        tracing::info!("users' first days are worked out afresh from {}", job.since);
        self.lost_first_days = Some(records.list()?.into_keys().collect());
        self.ledger.start_first_days_again();
        Ok(())
    }

    /// Has every figure that tells new users from old counted again, because the existing users are fewer.
    pub fn recount_new_users(&mut self, job: &Job) {
        self.ledger.note_change(job.since, job.family_name(Family::Existing));
        self.ledger.recount_from(job.since);
    }
}
