//! A run divided among machines. Each part folds its share of the users and stores its tallies; whichever
//! finishes last adds them up and publishes.

use std::collections::HashMap;

use super::session::Session;
use super::{Part, Request, fingerprint};
use crate::compute::{Share, add_counts};
use crate::model::{Job, Kind, Result, kind_of};
use crate::results::Results;

impl Part {
    /// The same for all the parts of one run, and for no others.
    pub(super) fn run_name(&self, job: &Job, request: &Request) -> String {
        fingerprint((self.share.parts(), &self.run_id, self.as_of, job.last_closed_day(request.now), request.backfill))
    }
}

impl Session<'_, '_> {
    /// Says whether this part was the one to publish.
    pub fn run_part(&mut self, part: &Part) -> Result<bool> {
        let (results, share) = (self.context.results, part.share);
        let run = part.run_name(self.context.job, self.request);
        let was_published = results.has_published_parts(&run)?;
        // Without an id, a repeated part cannot be told from the start of another run.
        if self.agenda.due.is_empty() || part.run_id.is_some() && was_published {
            tracing::info!("nothing is left for part {share} to do");
            return Ok(false);
        }
        let stored =
            self.tally_all(share).and_then(|tallies| self.lease.commit([results.write_tallies(&run, share, tallies)]));
        // Another part takes the lease once it sees every tally, even before this one has confirmed its own.
        if matches!(kind_of(&stored), Some(Kind::LeaseHeld | Kind::Failed))
            && is_in_other_hands(results, &run, was_published).unwrap_or(false)
        {
            tracing::info!("part {share} is done: another has gone on to publish");
            return Ok(false);
        }
        stored?;
        let missing = results.missing_parts(&run, share.parts())?;
        if !missing.is_empty() || !self.lease.promote(&run)? {
            tracing::info!("part {share} is done, and another will publish; still to finish: {missing:?}");
            return Ok(false);
        }
        self.publish_all(&added_up(results, &run, share)?)?;
        self.lease.commit([results.write_off_parts(Some(&run))?])?;
        Ok(true)
    }
}

/// Asked in this order, since a publisher marks its run before it lets the lease go.
fn is_in_other_hands(results: &Results, run: &str, was_published: bool) -> Result<bool> {
    Ok(results.is_publishing_parts(run)? || !was_published && results.has_published_parts(run)?)
}

/// The counts of each batch that every part folded alike, by fingerprint.
fn added_up(results: &Results, run: &str, share: Share) -> Result<HashMap<String, Vec<u64>>> {
    let mut sums = HashMap::<_, (u32, Vec<u64>)>::new();
    for index in 0..share.parts() {
        for tally in results.tallies(run, index)? {
            let (parts, counts) = sums.entry(tally.fingerprint).or_insert_with(|| (0, vec![0; tally.counts.len()]));
            // Two batches of one part can be alike, as when neither has a key.
            if *parts == index {
                *parts += 1;
                add_counts(counts, &tally.counts);
            }
        }
    }
    let complete = sums.into_iter().filter(|(_, (parts, _))| *parts == share.parts());
    Ok(complete.map(|(fingerprint, (_, counts))| (fingerprint, counts)).collect())
}
