//! Advice that a run gives once, and again only when it changes.

use std::path::Path;

use super::session::Session;
use super::{fingerprint, reach};
use crate::model::{Result, command, list_some};

impl Session<'_, '_> {
    /// `lifetime_days` is that of the newest keys, if they expire.
    pub(super) fn advise(&mut self, lifetime_days: Option<i64>) -> Result<()> {
        let (job, results, due) = (self.context.job, self.context.results, &self.agenda.due);
        let before = results.notices()?;
        let mut notices = before.clone();

        notices.counted_from = before.starts(job, self.agenda.last_closed + 1);
        if let Some((&first, &last)) = due.first().zip(due.last()) {
            notices
                .counted_from
                .values_mut()
                .filter(|from| **from <= last + 1)
                .for_each(|from| *from = first.min(*from));
        }
        let added = notices.counted_from.iter().filter(|(name, _)| !before.counted_from.contains_key(*name));
        let added: Vec<_> = added.filter(|(_, from)| **from > job.since).map(|(name, _)| name).collect();
        if !added.is_empty() {
            tracing::warn!(
                "earlier days lack what was added to the job ({}). This fills them in, as far as their bitmaps \
                 remain: {} --from {}",
                list_some(added),
                command("backfill", self.request.job_file.as_deref().unwrap_or(Path::new("JOB"))),
                job.since
            );
        }

        // A run that read no key has learnt nothing about them.
        if lifetime_days.is_some() || !due.is_empty() && job.history.is_none() {
            let too_long = lifetime_days.map(|days| reach::outliving(job, days)).filter(|figures| !figures.is_empty());
            notices.short_ttl = too_long.map(fingerprint);
        }
        let warning = lifetime_days.and_then(|days| reach::ttl_warning(job, days));
        if let Some(warning) = warning.filter(|_| notices.short_ttl != before.short_ttl) {
            let cure = if job.history.is_none() { " With a [history] table, a few days would do." } else { "" };
            tracing::warn!("{warning}.{cure} Later runs will not repeat this, but `bitcohort check` does");
        }
        self.agenda.opening.extend((notices != before).then(|| results.write_notices(&notices)));
        Ok(())
    }
}
