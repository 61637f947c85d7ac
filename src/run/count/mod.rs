//! Counts the due days, a batch at a time, and hands each batch to `publish`. The source is the job's keys, or one
//! snapshot of its history, and nothing here depends on which.

mod preflight;
mod publish;
mod settle;
mod unchanged;
mod worksheet;

use std::collections::{BTreeSet, HashMap};

pub use self::preflight::{Preflight, report_unmatched};
use self::publish::{Counted, Publisher};
use self::unchanged::Unchanged;
use self::worksheet::Worksheet;
use super::agenda::Agenda;
use super::batch::Batch;
use super::coverage::{Coverage, Sightings, check_exclusions, discover, inputs_to_discover, note_exclusions};
use super::lost_shards;
use super::outcome::Outcome;
use super::request::{Context, fingerprint};
use crate::compute::{Share, Source, Work};
use crate::model::{Day, Family, Input, Result, despite_changes};
use crate::results::{BatchTally, Home, Lock, Redo};
use crate::store::Deployment;

/// The counts that the parts of a divided run have taken, by the fingerprint of their batch.
pub type Tallies = HashMap<String, Vec<u64>>;

pub struct Counter<'a, 'b> {
    pub context: Context<'a>,
    pub lock: &'b Lock,
    pub home: &'b dyn Home,
    pub source: &'b mut dyn Source,
    pub agenda: &'b mut Agenda,
    pub outcome: &'b mut Outcome,
}

/// The batches of one pass over the due days, and what is known of their inputs so far.
struct Pass<'a> {
    batches: Vec<Batch>,
    share: Share,
    /// The first batch's coverage, until it has been used.
    surveyed: Option<Coverage<'a>>,
    sighted: Sightings,
}

impl<'a> Counter<'a, '_> {
    /// Publishes the due days, and then the days that are marked to be counted again. `ready` are counts that need not
    /// be taken again.
    pub fn count_and_publish(mut self, ready: &Tallies) -> Result<()> {
        let request = self.context.request;
        if self.agenda.due.is_empty() {
            tracing::info!("no new day is due: the last closed one is {}", self.agenda.days.last);
        }
        let pass = self.prepare(Share::WHOLE)?;
        self.agenda.advise(self.context);
        if request.part.is_none() && self.context.job().history.is_none() {
            // Only now is it certain that the run is not refused, and a refusal must change nothing. A run with history
            // has met its refusals, and discarded the tallies, before its sync.
            self.lock.discard_tallies(None)?;
        }
        self.publish_pass(pass, ready)?;
        self.agenda.rechecks.clear();
        if request.backfill.is_some() {
            return self.publisher().mark_days_after_backfill();
        }

        // The second pass has the marked days as its due days. It leaves a backfill's days alone if that backfill will
        // resume, or if this process is one part of a divided run.
        let leaves_backfill = request.part.is_some() || self.lock.in_redis().is_some_and(|lease| lease.borrowed);
        self.agenda.due = self.agenda.marked_days(|redo| redo == Redo::Late || !leaves_backfill);
        if self.agenda.due.is_empty() {
            return Ok(());
        }
        self.agenda.first_redone =
            self.agenda.marked_days(|redo| redo != Redo::Late && !leaves_backfill).first().copied();
        if self.agenda.first_redone.is_some() {
            tracing::info!("going on with a backfill that did not finish");
        }
        request.check_window(self.context.job())?;
        let pass = self.prepare(Share::WHOLE)?;
        self.publish_pass(pass, &Tallies::new())?;
        self.publisher().mark_days_after_backfill()
    }

    /// One share's counts for every batch. It leaves the ledger to the part that publishes.
    pub fn tally(mut self, share: Share) -> Result<Vec<BatchTally>> {
        let mut pass = self.prepare(share)?;
        let mut tallies = Vec::new();
        for at in 0..pass.batches.len() {
            let Counted { mut coverage, worksheet, tally } = self.count_batch(&mut pass, at, &Tallies::new())?;
            // The next batch must be planned as the publisher will plan it, knowing this one's days.
            coverage.record(&mut self.agenda.ledger, []);
            worksheet.first_seen.record(&worksheet.plan, &tally.counts, &mut self.agenda.ledger);
            tallies.push(tally);
        }
        Ok(tallies)
    }

    /// Brings the first days up to date with every day that counting the due days would add to them.
    pub fn enter_first_days(mut self) -> Result<()> {
        let (job, agenda) = (self.context.job(), &*self.agenda);
        let batches = agenda.batches(self.context, &agenda.due);
        let may_add_users = |day: &_| agenda.is_open(*day) || !agenda.ledger.day(*day).has_first_days();
        let days: BTreeSet<_> = batches.iter().flat_map(Batch::activity_days).filter(may_add_users).collect();
        let days = Vec::from_iter(days.into_iter().filter(|_| job.keeps_first_days()));
        let batch_days = self.context.deployment.tuning.batch_days;
        let batches = days.chunks(batch_days).map(|days| Batch::for_first_days(days).with_existing(job)).collect();
        let pass = Pass { batches, share: Share::WHOLE, surveyed: None, sighted: Sightings::default() };
        self.publish_pass(pass, &Tallies::new())
    }

    fn publisher(&mut self) -> Publisher<'a, '_> {
        Publisher { context: self.context, home: self.home, agenda: self.agenda, outcome: self.outcome }
    }

    /// Plans the batches and looks at all their inputs, so that a mistake shows before anything is written.
    fn prepare(&mut self, share: Share) -> Result<Pass<'a>> {
        let (context, job) = (self.context, self.context.job());
        let batches = self.agenda.batches(context, &self.agenda.due);
        let unjudged = lost_shards::days_to_judge(job, &self.agenda.ledger, &self.agenda.due);
        let mut inputs = inputs_to_discover(job, &batches);
        inputs.extend(lost_shards::inputs(job, &unjudged));
        self.source.keep_places();
        self.source.discover(&Vec::from_iter(inputs))?;
        despite_changes(|_| {
            lost_shards::judge(
                context.deployment,
                self.source,
                &*self.home.records(),
                &mut self.agenda.ledger,
                &unjudged,
            )
        })?;

        let preflight = Preflight::take(job, self.source, &self.agenda.ledger, &batches)?;
        self.agenda.note_key_lifetime(context, self.source, &preflight.newest)?;
        self.outcome.bytes_expected = self.outcome.bytes_read + preflight.bytes / u64::from(share.parts());
        // A rate is reckoned from the first report, so that must come before the first bytes.
        (context.progress)(self.outcome.bytes_read, self.outcome.bytes_expected);
        Ok(Pass { batches, share, surveyed: preflight.coverage, sighted: preflight.sighted })
    }

    fn publish_pass(&mut self, mut pass: Pass<'a>, ready: &Tallies) -> Result<()> {
        self.publisher().begin()?;
        for at in 0..pass.batches.len() {
            let counted = self.count_batch(&mut pass, at, ready)?;
            self.publisher().publish(&pass.batches[at], counted)?;
        }
        Ok(())
    }

    fn count_batch(&mut self, pass: &mut Pass<'a>, at: usize, ready: &Tallies) -> Result<Counted<'a>> {
        let (Context { deployment, request, .. }, job) = (self.context, self.context.job());
        deployment.stop.check()?;
        self.lock.check()?;
        if at > 0 {
            request.check_window(job)?;
        }
        let batch = &pass.batches[at];
        despite_changes(|change| {
            if let Some(change) = change {
                tracing::warn!("{change}; reading the batch again");
                discover(job, self.source, &pass.batches[at..])?;
            }
            let ledger = &mut self.agenda.ledger;
            let coverage = match pass.surveyed.take() {
                Some(coverage) => coverage,
                None => Coverage::resurvey(job, self.source, ledger, batch, &mut pass.sighted)?,
            };
            check_exclusions(job, &coverage.listings, ledger)?;
            note_exclusions(job, &coverage.listings, ledger);
            let unchanged = Unchanged::find(self.context, self.home, self.agenda, batch, &coverage)?;
            let worksheet = Worksheet::new(job, batch, &coverage, &self.agenda.ledger, unchanged);
            let is_divided = pass.share != Share::WHOLE || !ready.is_empty();
            let fingerprint = if is_divided { identify(&worksheet, &coverage) } else { String::new() };
            let counts = match ready.get(&fingerprint) {
                Some(counts) if counts.len() == worksheet.plan.program.slots => counts.clone(),
                _ => {
                    if request.part.is_some()
                        && pass.share == Share::WHOLE
                        && batch.due.iter().any(|day| self.was_divided(*day))
                    {
                        tracing::warn!("the parts did not all see the same keys, so this one folds a batch by itself");
                    }
                    self.fold(&worksheet, &coverage, pass.share)?
                }
            };
            Ok(Counted { coverage, worksheet, tally: BatchTally { fingerprint, counts } })
        })
    }

    /// The parts leave the days that gained late users to the one that publishes.
    fn was_divided(&self, day: Day) -> bool {
        self.agenda.is_open(day) || self.agenda.ledger.day(day).redo != Some(Redo::Late)
    }

    fn fold(&mut self, worksheet: &Worksheet, coverage: &Coverage, share: Share) -> Result<Vec<u64>> {
        let Context { deployment: Deployment { job, tuning, stop, .. }, progress, .. } = self.context;
        let (plan, lock, home, outcome) = (&worksheet.plan, self.lock, self.home, &mut *self.outcome);
        let listings: Vec<_> = plan.inputs.iter().map(|input| &coverage.listings[input]).collect();
        let first_days = &*home.records();
        let work = Work { plan, listings: &listings, first_days, share, tuning, read_rate: job.source.max_read_rate };
        let advance = |bytes| {
            outcome.bytes_read += bytes;
            progress(outcome.bytes_read, outcome.bytes_expected);
            stop.check().and_then(|()| lock.check())
        };
        // Moving a first day earlier is right whether or not the batch goes on to be published.
        let counts = work.fold(self.source, advance, |blocks| home.store_first_days(blocks))?;
        if share == Share::WHOLE {
            let activity = plan.loaded().map(|at| plan.inputs[at]).filter(|input| input.family == Family::Activity);
            activity.filter_map(|input| input.day).for_each(|day| _ = self.agenda.unchecked_days.remove(&day));
        }
        Ok(counts)
    }
}

/// Parts add up only if they ran one program over the same keys. Undated keys are live, so they may grow.
fn identify(worksheet: &Worksheet, coverage: &Coverage) -> String {
    let keys = |input: &Input| {
        let listing = &coverage.listings[input];
        (*input, listing.keys, input.day.map(|_| listing.bytes()))
    };
    fingerprint((&worksheet.plan.program.steps, worksheet.plan.inputs.iter().map(keys).collect::<Vec<_>>()))
}
