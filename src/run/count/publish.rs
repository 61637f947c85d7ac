//! Turns a batch's counts into figures, and writes them to the job's home together with the ledger.

use rayon::prelude::*;

use super::settle::{Computed, Kept, Settlement};
use super::worksheet::Worksheet;
use crate::compute::Knowledge;
use crate::model::{Day, Input, Result, Status, counted, list_days};
use crate::results::{BatchTally, Changes, DayUpdate, Home, Published, Redo};
use crate::run::agenda::Agenda;
use crate::run::batch::Batch;
use crate::run::caveats::{OlderUsers, change_finder, reads_later_segment};
use crate::run::coverage::Coverage;
use crate::run::knowledge::Timing;
use crate::run::outcome::Outcome;
use crate::run::request::Context;

/// A backfill decodes the figures of so many days on each thread at a time.
const DAYS_A_TASK: usize = 16;

/// A batch, counted.
pub struct Counted<'a> {
    pub coverage: Coverage<'a>,
    pub worksheet: Worksheet,
    pub tally: BatchTally,
}

pub struct Publisher<'a, 'b> {
    pub context: Context<'a>,
    pub home: &'b dyn Home,
    pub agenda: &'b mut Agenda,
    pub outcome: &'b mut Outcome,
}

impl Publisher<'_, '_> {
    /// Saves what the run has decided before it counts: its settings, and the days that a backfill has marked.
    pub fn begin(&mut self) -> Result<()> {
        if let Some(lost) = self.agenda.lost_first_days.take() {
            self.home.drop_first_days(&lost, &self.agenda.ledger)?;
        }
        self.save()
    }

    pub fn publish(&mut self, batch: &Batch, Counted { mut coverage, worksheet, tally }: Counted) -> Result<()> {
        worksheet.check_identities(&tally.counts)?;
        self.record_inputs(batch, &mut coverage, &worksheet, &tally.counts);
        // Redis stores the ledger now, so that no figure is ever there without the record that protects it. History
        // commits the two together.
        self.save()?;

        let job = self.context.job();
        let older_users = OlderUsers::judge(job, &self.agenda.ledger);
        let backfill = self.agenda.marked_days(|redo| redo != Redo::Late);
        let unfinished = backfill.into_iter().find(|day| self.agenda.due.binary_search(day).is_err());
        let (mut updates, mut outcome) = (Vec::new(), self.outcome.clone());
        for (&day, published) in batch.due.iter().zip(self.published(&batch.due)?) {
            let is_final = published.is_final || self.agenda.last_closed - day >= i32::from(job.lookback_days);
            if is_final && !published.is_final {
                coverage.record_closing(&mut self.agenda.ledger, day);
            }
            let ledger = &self.agenda.ledger;
            let mut computed = worksheet.figures(day, &tally.counts, &coverage, ledger, older_users)?;
            let is_for_late_users = published.is_final && ledger.day(day).redo == Some(Redo::Late);
            if is_for_late_users {
                // Nobody asked for this day, so a figure that the late users do not touch must stay as it was.
                let has_changed = change_finder(job, ledger, day);
                computed.retain(|figure| has_changed(figure.label));
                for figure in computed.iter_mut().filter(|figure| reads_later_segment(job, ledger, figure.label, day)) {
                    figure.doubt = Some(Kept::SegmentChanged);
                }
            } else {
                outcome.note_day(day, &coverage, ledger);
            }
            outcome.days.insert(day);
            self.close_day(day, is_final, coverage.of(Input::activity(day)), unfinished);
            let counted: Vec<_> = computed.iter().map(|figure| (figure.label, figure.value, figure.doubt)).collect();
            let mut update = self.settle(day, published, is_final, computed, &mut outcome.figures);
            let is_as_counted = |(label, value, doubt): &(_, Option<_>, Option<_>)| {
                doubt.is_none() && update.after.values.get(*label) == value.as_ref()
            };
            if !is_final && counted.iter().all(is_as_counted) {
                update.counted_from = worksheet.counted_from(day);
            }
            updates.push(update);
        }
        self.write(updates)?;
        *self.outcome = outcome;
        if !batch.due.is_empty() {
            tracing::info!("published {}", list_days(batch.due.iter().copied()));
        }
        Ok(())
    }

    /// Enters in the ledger what the batch has shown of its inputs, and what follows from that.
    fn record_inputs(&mut self, batch: &Batch, coverage: &mut Coverage, worksheet: &Worksheet, counts: &[u64]) {
        let (job, agenda) = (self.context.job(), &mut *self.agenda);
        for gain in coverage.record(&mut agenda.ledger, worksheet.raw_users(counts)) {
            agenda.note_gain(gain, self.outcome);
        }
        worksheet.first_seen.record(&worksheet.plan, counts, &mut agenda.ledger);
        // With history, `sync` has seen the keys.
        for day in batch.activity_days().filter(|_| job.history.is_none()) {
            agenda.note_state_of_keys(day, coverage.of(Input::activity(day)));
        }
        if !batch.due.is_empty() {
            agenda.mark_interrupted_days(job);
            coverage.apply_doubts(&agenda.ledger);
            let timing = if agenda.has_found_server_loss { Timing::UndatedAfterLoss } else { Timing::Undated };
            let is_forced = self.context.request.accept_change || self.context.request.is_forced();
            let undated = worksheet
                .raw_users(counts)
                .filter(|(input, _)| input.stored_day().is_none() && *input != Input::EXISTING);
            undated.for_each(|users| {
                coverage.record_undated(&mut agenda.ledger, users, timing, is_forced, agenda.last_closed)
            });
        }
        self.warn_of_lost_first_days();
        self.warn_of_forced_days(batch);
    }

    /// Marks the figures that a backfill left out as stale, where they read a day that has changed.
    pub fn mark_days_after_backfill(&mut self) -> Result<()> {
        let Some(first) = self.agenda.first_redone else { return Ok(()) };
        let Agenda { statuses, ledger, .. } = &*self.agenda;
        let is_behind = |day: &Day| ledger.day(*day).redo.is_none() && ledger.unsettled_changes(*day).next().is_some();
        let days: Vec<_> = statuses.range(first..).map(|(day, _)| *day).filter(is_behind).collect();
        for days in days.chunks(self.context.deployment.tuning.batch_days) {
            let (mut updates, mut changes) = (Vec::new(), self.outcome.figures.clone());
            for (&day, published) in days.iter().zip(self.home.records().find_published(days)?) {
                let Some(published) = published else { continue };
                let is_final = published.is_final;
                updates.push(self.settle(day, published, is_final, Vec::new(), &mut changes));
            }
            self.write(updates)?;
            self.outcome.figures = changes;
        }
        Ok(())
    }

    /// Figures that history has lost count as none, since they are about to be replaced.
    fn published(&self, days: &[Day]) -> Result<Vec<Published>> {
        let records = self.home.records();
        match self.context.job().history {
            Some(_) => {
                let found = days.par_chunks(DAYS_A_TASK).map(|days| records.find_published(days));
                Ok(found.collect::<Result<Vec<_>>>()?.into_iter().flatten().map(Option::unwrap_or_default).collect())
            }
            None => records.published(days),
        }
    }

    fn settle(
        &mut self,
        day: Day,
        before: Published,
        is_final: bool,
        computed: Vec<Computed>,
        changes: &mut Changes,
    ) -> DayUpdate {
        let ledger = &mut self.agenda.ledger;
        let after = {
            let has_changed = &change_finder(self.context.job(), ledger, day);
            let is_interrupted = ledger.interrupted.contains(&day);
            Settlement { day, published: &before, is_final, is_interrupted, has_changed }.settle(computed, changes)
        };
        ledger.day_mut(day).settled = ledger.changes;
        DayUpdate { day, before, after, counted_from: None }
    }

    /// `unfinished` is the first day that a backfill has marked and this run will not reach.
    fn close_day(&mut self, day: Day, is_final: bool, knowledge: Knowledge, unfinished: Option<Day>) {
        let status = if is_final { Status::Final } else { Status::Provisional };
        let was_final = self.agenda.statuses.insert(day, status) == Some(Status::Final);
        if self.agenda.ledger.is_forced(day) {
            self.agenda.ledger.clear_doubts(day);
        }
        let record = self.agenda.ledger.day_mut(day);
        if record.outcome.is_none() && day == self.agenda.last_closed {
            record.gained_for = Some(0);
        }
        record.outcome = match knowledge {
            // Keys that have begun to expire since say nothing of how the day stood.
            Knowledge::Shrunk if was_final && record.redo == Some(Redo::Late) => record.outcome.or(Some(knowledge)),
            Knowledge::Known | Knowledge::Partial | Knowledge::Shrunk => Some(knowledge),
            Knowledge::Unknown | Knowledge::Gone => record.outcome.or(Some(Knowledge::Unknown)),
        };
        // A nightly run can overtake a backfill, which may yet find earlier first days for this day's users.
        let overtakes =
            self.context.request.backfill.is_none() && unfinished.is_some_and(|unfinished| unfinished < day);
        record.redo = overtakes.then(|| record.redo.filter(|redo| *redo != Redo::Late).unwrap_or(Redo::Plain));
    }

    fn save(&mut self) -> Result<()> {
        self.home.save(&self.agenda.remembered, &self.agenda.ledger)?;
        self.agenda.stored.clone_from(&self.agenda.ledger);
        Ok(())
    }

    fn write(&mut self, updates: Vec<DayUpdate>) -> Result<()> {
        self.home.publish(&self.agenda.ledger, updates)?;
        self.agenda.stored.clone_from(&self.agenda.ledger);
        Ok(())
    }

    /// A day whose shards are expiring one by one looks just like a day that was cleaned on purpose.
    fn warn_of_forced_days(&self, batch: &Batch) {
        let Agenda { ledger, stored, .. } = &*self.agenda;
        for &day in batch.due.iter().filter(|day| ledger.is_forced(**day)) {
            if let Some((before, now)) = stored.day(day).reading.zip(ledger.day(day).reading)
                && (now.users < before.users || now.keys < before.keys)
            {
                let [before, now] =
                    [before, now].map(|it| format!("{} in {}", counted(it.users, "user"), counted(it.keys, "key")));
                tracing::warn!("--force accepts {day}, which went from {before} to {now}");
            }
        }
    }

    fn warn_of_lost_first_days(&self) {
        let Agenda { ledger, stored, .. } = &*self.agenda;
        let lost = ledger.days_where(|record| record.has_lost_first_days());
        let days = list_days(lost.filter(|day| !stored.day(*day).has_lost_first_days()));
        if !days.is_empty() {
            tracing::warn!(
                "no first days can be had from {days}, so users seen only then count as new when they return"
            );
        }
    }
}
