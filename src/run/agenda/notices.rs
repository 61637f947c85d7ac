//! Advice that a run gives once, and again only when it changes.

use std::path::Path;

use super::Agenda;
use crate::compute::Source;
use crate::model::{Day, Family, Input, Result, command, list_some};
use crate::run::coverage::Listings;
use crate::run::reach;
use crate::run::request::{Context, fingerprint};

impl Agenda {
    /// Remembers how long the newest of these keys lives. Copies say nothing of that, and neither does the key of an
    /// old day, which a late write may have made again.
    pub fn note_key_lifetime(&mut self, context: Context, keys: &mut dyn Source, listings: &Listings) -> Result<()> {
        let activity =
            listings.iter().filter(|(input, listing)| input.family == Family::Activity && listing.recorded.is_none());
        let newest = activity.rev().find_map(|(input, listing)| input.day.zip(listing.pieces.first()));
        let is_recent = |day: Day| Some(day + i32::from(context.job().lookback_days)) >= self.previous;
        if let Some((day, piece)) = newest.filter(|(day, _)| is_recent(*day)) {
            let time_to_live = keys.time_to_live(Input::activity(day), *piece)?;
            self.remembered.server.key_lifetime_days =
                time_to_live.map(|left| reach::lifetime_days(context.job(), day, context.request.now, left));
        }
        Ok(())
    }

    pub fn advise(&mut self, context: Context) {
        self.advise_of_additions(context);
        self.advise_of_short_lifetimes(context);
    }

    fn advise_of_additions(&mut self, context: Context) {
        let (job, notices) = (context.job(), &mut self.remembered.notices);
        let mut counted_from = notices.starts(job, self.last_closed + 1);
        if let Some((&first, &last)) = self.due.first().zip(self.due.last()) {
            let reached = counted_from.values_mut().filter(|from| **from <= last + 1);
            reached.for_each(|from| *from = first.min(*from));
        }
        let added = counted_from.iter().filter(|(name, _)| !notices.counted_from.contains_key(*name));
        let added: Vec<_> = added.filter(|(_, from)| **from > job.since).map(|(name, _)| name).collect();
        if !added.is_empty() {
            tracing::warn!(
                "earlier days lack what was added to the job ({}). This fills them in, as far as their bitmaps \
                 remain: {} --from {}",
                list_some(added),
                command("backfill", context.request.job_file.as_deref().unwrap_or(Path::new("JOB"))),
                job.since
            );
        }
        notices.counted_from = counted_from;
    }

    fn advise_of_short_lifetimes(&mut self, context: Context) {
        let (job, lifetime_days) = (context.job(), self.remembered.server.key_lifetime_days);
        let too_long = lifetime_days.map(|days| reach::outliving(job, days)).filter(|figures| !figures.is_empty());
        let said_before = std::mem::replace(&mut self.remembered.notices.short_ttl, too_long.map(fingerprint));
        let warning = lifetime_days.and_then(|days| reach::ttl_warning(job, days));
        if let Some(warning) = warning.filter(|_| self.remembered.notices.short_ttl != said_before) {
            let cure = if job.history.is_none() { " With a [history] table, a few days would do." } else { "" };
            tracing::warn!("{warning}.{cure} Later runs will not repeat this, but `bitcohort check` does");
        }
    }
}
