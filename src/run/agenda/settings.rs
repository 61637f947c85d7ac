//! Refuses settings that would change what stored results mean, or delete some, until the user accepts that.

use super::Agenda;
use crate::model::{Error, Job, Result, Span, counted, list_days};
use crate::results::Definition;
use crate::run::request::Request;
use crate::store::history::History;

impl Agenda {
    pub(super) fn check_settings(&mut self, job: &Job, request: &Request) -> Result<()> {
        if request.corrects_layout {
            self.remembered.places.clear();
        }
        self.remembered.check_places(job)?;
        if request.accept_change {
            self.ledger.exclude_keys.clear();
        }
        let now = Definition::of(job);
        let Some(before) = self.remembered.definition.replace(now.clone()) else { return Ok(()) };
        let changes = before.changes_to(&now).join(", and ");
        if changes.is_empty() {
            return Ok(());
        }
        if !request.accept_change {
            return Err(Error::invalid(format!(
                "{changes} after figures were published. Run once with --accept-change to go on from them, or give \
                 the job a new name to start afresh"
            )));
        }
        if before.source_key != now.source_key {
            tracing::warn!(
                "first days carry over to the new keys, which is right only if each user keeps their shard and bit"
            );
            for record in self.ledger.days.values_mut() {
                // The new keys may hold the same users in fewer keys, and need not go back as far.
                record.reading.iter_mut().for_each(|reading| reading.keys = reading.keys.min(1));
                record.sample_key = None;
            }
        }
        tracing::info!("accepted that {changes}; final figures stay as they are until a backfill");
        Ok(())
    }

    /// Days leave history every night under `keep_days`. This is about those that would leave because it is shorter.
    pub(super) fn check_keep_days(&mut self, job: &Job, history: &History, request: &Request) -> Result<()> {
        let stored = &history.catalog().days;
        let keep_days = history.settings.keep_days.unwrap_or(u16::MAX);
        // A history of format 1 does not say what the setting was, but it has kept at least the days that it has.
        let held = Span::over(stored.keys().copied()).map_or(0, |days| u16::try_from(days.len()).unwrap_or(u16::MAX));
        let before = self.remembered.keep_days.replace(keep_days).unwrap_or(held);
        let newly_expired = Span::new(Span::ending(self.last_closed, before).first, self.oldest_kept(job) - 1);
        let going: Vec<_> = stored.keys().copied().filter(|day| newly_expired.contains(*day)).collect();
        if going.is_empty() {
            return Ok(());
        }
        let what = format!("{} of history ({})", counted(going.len(), "day"), list_days(going));
        if !request.accept_change {
            return Err(Error::invalid(format!(
                "history.keep_days = {keep_days} would delete {what}, which may be the only copy. Put the setting \
                 back, or run once with --accept-change"
            )));
        }
        tracing::warn!("accepted that history.keep_days = {keep_days} deletes {what}");
        Ok(())
    }
}
