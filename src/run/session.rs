//! Folds and publishes the due days, a batch at a time.

use std::collections::HashMap;

use itertools::Itertools;

use super::agenda::Agenda;
use super::caveats::{OlderUsers, change_finder};
use super::coverage::{Coverage, Sightings};
use super::due::{self, Batch};
use super::preflight::{self, Preflight};
use super::settle::{Computed, Settlement};
use super::worksheet::Worksheet;
use super::{Context, Outcome, Request, fingerprint};
use crate::compute::{Knowledge, Products, Share, Source, Work};
use crate::model::{Day, Input, Result, Status, counted, despite_changes, list_days};
use crate::results::{BatchTally, Changes, Lease, Published, Redo};
use crate::store::Write;

/// One script call writes about this much, so that it holds the server for well under a millisecond.
const BYTES_A_WRITE: usize = 64 << 10;

pub struct Session<'a, 'b> {
    pub context: &'a Context<'a>,
    pub request: &'a Request,
    pub source: &'b mut dyn Source,
    pub lease: &'b mut Lease,
    pub outcome: &'b mut Outcome,
    pub agenda: Agenda,
    pub sighted: Sightings,
}

/// A batch, counted.
struct Folded<'a> {
    coverage: Coverage<'a>,
    worksheet: Worksheet,
    tally: BatchTally,
}

impl<'a> Session<'a, '_> {
    /// Says whether this process saw the run through.
    pub fn work(&mut self) -> Result<bool> {
        let (Context { job, results, .. }, request) = (*self.context, self.request);
        if let Some(part) = &request.part {
            return self.run_part(part);
        }
        // Tallies taken before this run must not be added to any taken after it.
        self.agenda.opening.extend(results.write_off_parts(None)?);
        if self.agenda.due.is_empty() {
            tracing::info!("no new day is due: the last closed one is {}", self.agenda.last_closed);
        }
        self.publish_all(&HashMap::new())?;
        self.agenda.due = self.agenda.leftovers(job);
        if request.backfill.is_none() && !self.lease.borrowed && !self.agenda.due.is_empty() {
            tracing::info!("going on with a backfill that did not finish");
            request.check_window(job)?;
            self.publish_all(&HashMap::new())?;
        }
        Ok(true)
    }

    fn prepare(&mut self, share: Share) -> Result<(Vec<Batch>, Option<Coverage<'a>>)> {
        let (job, agenda) = (self.context.job, &self.agenda);
        let batches =
            due::batches(job, &agenda.due, &agenda.ledger, |day| agenda.is_open(day), self.context.tuning.batch_days);
        self.source.keep_places();
        let preflight = Preflight::take(job, self.source, &agenda.ledger, &batches)?;
        let lifetime_days = preflight.lifetime_days(job, self.source, self.request.now)?;
        self.advise(lifetime_days.or(self.outcome.key_lifetime_days))?;
        self.outcome.bytes_expected = self.outcome.bytes_read
            + (preflight.estimate.bytes + preflight.estimate.bytes_from_history) / u64::from(share.parts());
        self.sighted = preflight.sighted;
        // A rate is reckoned from the first report, so that must come before the first bytes.
        (self.context.progress)(self.outcome.bytes_read, self.outcome.bytes_expected);
        Ok((batches, preflight.coverage))
    }

    /// Publishes the agenda's due days. `ready` holds counts that parts have taken, by fingerprint.
    pub fn publish_all(&mut self, ready: &HashMap<String, Vec<u64>>) -> Result<()> {
        let (batches, mut coverage) = self.prepare(Share::WHOLE)?;
        let first_redone = self.agenda.due.iter().copied().find(|day| self.agenda.ledger.day(*day).redo.is_some());
        let opening = std::mem::take(&mut self.agenda.opening);
        self.save_ledger(opening)?;
        for (at, batch) in batches.iter().enumerate() {
            self.pause(at)?;
            let folded = self.fold(&batches[at..], coverage.take(), Share::WHOLE, ready)?;
            self.publish(batch, folded)?;
        }
        first_redone.map_or(Ok(()), |first| self.mark_days_after(first))
    }

    /// One share's counts for every batch.
    pub fn tally_all(&mut self, share: Share) -> Result<Vec<BatchTally>> {
        let (batches, mut coverage) = self.prepare(share)?;
        let (ledger, mut tallies) = (self.agenda.ledger.clone(), Vec::new());
        for at in 0..batches.len() {
            self.pause(at)?;
            let mut folded = self.fold(&batches[at..], coverage.take(), share, &HashMap::new())?;
            // The next batch must be planned as the publisher will plan it, knowing this one's days.
            folded.coverage.record(&mut self.agenda.ledger, []);
            folded.worksheet.first_seen.record(&folded.worksheet.plan, &folded.tally.counts, &mut self.agenda.ledger);
            tallies.push(folded.tally);
        }
        self.agenda.ledger = ledger;
        Ok(tallies)
    }

    fn pause(&self, batches_done: usize) -> Result<()> {
        self.context.stop.check()?;
        self.lease.check()?;
        if batches_done > 0 { self.request.check_window(self.context.job) } else { Ok(()) }
    }

    /// Folds the first of `batches`.
    fn fold(
        &mut self,
        batches: &[Batch],
        mut surveyed: Option<Coverage<'a>>,
        share: Share,
        ready: &HashMap<String, Vec<u64>>,
    ) -> Result<Folded<'a>> {
        let job = self.context.job;
        despite_changes(|change| {
            if let Some(change) = change {
                tracing::warn!("{change}; reading the batch again");
                preflight::discover(job, self.source, batches)?;
            }
            let coverage = match surveyed.take() {
                Some(coverage) => coverage,
                None => Coverage::resurvey(job, self.source, &mut self.agenda.ledger, &batches[0], &mut self.sighted)?,
            };
            coverage.check_exclusions(&self.agenda.ledger)?;
            coverage.note_exclusions(&mut self.agenda.ledger);
            let worksheet = Worksheet::new(job, &batches[0], &coverage, &self.agenda.ledger);
            let fingerprint =
                if share == Share::WHOLE && ready.is_empty() { String::new() } else { identify(&worksheet, &coverage) };
            let counts = match ready.get(&fingerprint) {
                Some(counts) if counts.len() == worksheet.plan.program.slots => counts.clone(),
                _ => {
                    if self.request.part.is_some() && share == Share::WHOLE {
                        tracing::warn!("the parts did not all see the same keys, so this one folds a batch by itself");
                    }
                    self.count(&worksheet, &coverage, share)?
                }
            };
            Ok(Folded { coverage, worksheet, tally: BatchTally { fingerprint, counts } })
        })
    }

    fn count(&mut self, worksheet: &Worksheet, coverage: &Coverage, share: Share) -> Result<Vec<u64>> {
        let Context { job, results, tuning, stop, progress } = *self.context;
        let (plan, lease, outcome) = (&worksheet.plan, &*self.lease, &mut *self.outcome);
        let listings: Vec<_> = plan.inputs.iter().map(|input| &coverage.listings[input]).collect();
        let work =
            Work { plan, listings: &listings, first_days: results, share, tuning, read_rate: job.source.max_read_rate };
        let advance = |bytes| {
            outcome.bytes_read += bytes;
            progress(outcome.bytes_read, outcome.bytes_expected);
            stop.check().and_then(|()| lease.check())
        };
        // Moving a first day earlier is right whether or not the batch goes on to be published.
        work.fold(self.source, advance, |blocks| {
            lease.commit(in_small_groups(blocks).map(|group| results.write_blocks(group)))
        })
    }

    fn publish(&mut self, batch: &Batch, Folded { mut coverage, worksheet, tally }: Folded) -> Result<()> {
        let Context { job, results, .. } = *self.context;
        worksheet.check_identities(&tally.counts)?;
        coverage.record(&mut self.agenda.ledger, worksheet.raw_users(&tally.counts));
        worksheet.first_seen.record(&worksheet.plan, &tally.counts, &mut self.agenda.ledger);
        let older_users = OlderUsers::judge(job, &self.agenda.ledger);
        self.warn_of_forgotten_days();
        self.warn_of_forced_days(batch);
        // Readings go first, so that no figure is ever published without the record that protects it.
        self.save_ledger(Vec::new())?;

        let unfinished = self.agenda.leftovers(job).into_iter().find(|day| self.agenda.due.binary_search(day).is_err());
        let (mut transactions, mut outcome) = (Vec::new(), self.outcome.clone());
        for (&day, published) in batch.due.iter().zip(results.published(&batch.due)?) {
            let is_final = published.is_final || self.agenda.last_closed - day >= i32::from(job.lookback_days);
            if is_final && !published.is_final {
                coverage.record_closing(&mut self.agenda.ledger, day);
            }
            let computed = worksheet.figures(day, &tally.counts, &coverage, &self.agenda.ledger, older_users);
            self.close_day(day, is_final, coverage.of(Input::activity(day)), unfinished);
            transactions.push(self.settle(day, &published, is_final, computed, &mut outcome.figures));
            outcome.note_day(day, &coverage);
        }
        self.lease.commit(transactions)?;
        self.agenda.stored = self.agenda.ledger.clone();
        *self.outcome = outcome;
        if !batch.due.is_empty() {
            tracing::info!("published {}", list_days(batch.due.iter().copied()));
        }
        Ok(())
    }

    /// Marks the figures that a backfill left out, where they read a day that has changed.
    fn mark_days_after(&mut self, first: Day) -> Result<()> {
        let Agenda { statuses, ledger, .. } = &self.agenda;
        let is_behind = |day: &Day| ledger.day(*day).redo.is_none() && ledger.unsettled_changes(*day).next().is_some();
        let days: Vec<_> = statuses.range(first..).map(|(day, _)| *day).filter(is_behind).collect();
        for days in days.chunks(self.context.tuning.batch_days) {
            let (mut transactions, mut changes) = (Vec::new(), self.outcome.figures.clone());
            for (&day, published) in days.iter().zip(self.context.results.published(days)?) {
                transactions.push(self.settle(day, &published, published.is_final, Vec::new(), &mut changes));
            }
            self.lease.commit(transactions)?;
            (self.agenda.stored, self.outcome.figures) = (self.agenda.ledger.clone(), changes);
        }
        Ok(())
    }

    /// The transaction that brings `day`'s figures and its record up to date.
    fn settle(
        &mut self,
        day: Day,
        published: &Published,
        is_final: bool,
        computed: Vec<Computed>,
        changes: &mut Changes,
    ) -> Vec<Write> {
        let (Context { job, results, .. }, ledger) = (*self.context, &mut self.agenda.ledger);
        let figures = {
            let settlement = Settlement { day, published, is_final, has_changed: &change_finder(job, ledger, day) };
            results.write_day(day, published, is_final, &settlement.settle(computed, changes))
        };
        ledger.day_mut(day).settled = ledger.changes;
        figures.into_iter().chain([results.write_record(day, ledger), results.write_revision()]).collect()
    }

    /// A day whose shards are expiring one by one looks just like a day that was cleaned on purpose.
    fn warn_of_forced_days(&self, batch: &Batch) {
        for &day in &batch.due {
            if let (Some(before), Some(now)) =
                (self.agenda.stored.day(day).reading, self.agenda.ledger.day(day).reading)
                && now.has_shrunk_from(before)
            {
                let [before, now] =
                    [before, now].map(|it| format!("{} in {}", counted(it.users, "user"), counted(it.keys, "key")));
                tracing::warn!("--force accepts {day}, which went from {before} to {now}");
            }
        }
    }

    fn warn_of_forgotten_days(&self) {
        let Agenda { ledger, stored, .. } = &self.agenda;
        let forgotten = ledger.days_where(|record| record.is_forgotten());
        let days = list_days(forgotten.filter(|day| !stored.day(*day).is_forgotten()));
        if !days.is_empty() {
            tracing::warn!(
                "no first days can be had from {days}, so users seen only then count as new when they return"
            );
        }
    }

    /// `unfinished` is the first day that a backfill has marked and this session will not reach.
    fn close_day(&mut self, day: Day, is_final: bool, knowledge: Knowledge, unfinished: Option<Day>) {
        self.agenda.statuses.insert(day, if is_final { Status::Final } else { Status::Provisional });
        let record = self.agenda.ledger.day_mut(day);
        record.outcome = match knowledge {
            Knowledge::Known | Knowledge::Shrunk => Some(knowledge),
            Knowledge::Unknown | Knowledge::Gone => record.outcome.or(Some(Knowledge::Unknown)),
        };
        // A nightly run can overtake a backfill, which may yet find earlier first days for this day's users.
        let overtakes = self.request.backfill.is_none() && unfinished.is_some_and(|unfinished| unfinished < day);
        record.redo = overtakes.then(|| record.redo.unwrap_or(Redo::Plain));
    }

    fn save_ledger(&mut self, mut writes: Vec<Write>) -> Result<()> {
        writes.insert(0, self.context.results.write_ledger(&self.agenda.stored, &self.agenda.ledger));
        self.lease.commit([writes])?;
        self.agenda.stored = self.agenda.ledger.clone();
        Ok(())
    }
}

/// Parts add up only if they ran one program over the same keys. Undated keys are live, so may grow.
fn identify(worksheet: &Worksheet, coverage: &Coverage) -> String {
    let keys =
        |input: &Input| (*input, coverage.listings[input].keys, input.day.map(|_| coverage.listings[input].bytes()));
    fingerprint((&worksheet.plan.program.steps, worksheet.plan.inputs.iter().map(keys).collect::<Vec<_>>()))
}

fn in_small_groups(blocks: Products) -> impl Iterator<Item = Products> {
    blocks.into_iter().batching(|blocks| {
        let (mut group, mut bytes) = (Vec::new(), 0);
        while bytes < BYTES_A_WRITE
            && let Some(block) = blocks.next()
        {
            // A key costs the server about as much as this many bytes do.
            bytes += block.1.len() + 512;
            group.push(block);
        }
        (!group.is_empty()).then_some(group)
    })
}
