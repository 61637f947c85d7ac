//! Copies closed days from their keys to history, before a run counts them from the copies.
//!
//! A day's copy only ever gains users: it is the union of all that its keys have held. Only `backfill --force`
//! replaces it. An undated bitmap is a present state, so its copy is replaced each night, and what changed
//! in it is kept.

mod absent_amounts;
mod amount;
mod changes;
mod day;
mod digest;
mod plan;
mod write;

use std::collections::BTreeSet;

use self::changes::ChangeRecorder;
use self::day::{DayCopier, Finding, accepts_less};
pub use self::plan::{DayPlan, Plan};
use self::plan::{Group, Wanted};
use super::agenda::Agenda;
use super::batch::Batch;
use super::coverage::{
    Gain, KeySurvey, check_exclusions, inputs_to_discover, note_exclusions, note_sample_key, note_users,
};
use super::outcome::Outcome;
use super::request::Context;
use crate::compute::{Knowledge, Source};
use crate::model::{Day, Family, Input, Job, Result, Span, Status, despite_changes, list_days};
use crate::results::{HistoryHome, Home, Lock, Redo, erasure};
use crate::store::history::{Damage, History, label};
use crate::store::{Forgotten, copy_id_map};

pub struct Syncer<'a, 'b, 'c> {
    pub context: Context<'a>,
    pub lock: &'b Lock,
    pub home: &'b HistoryHome<'c>,
    pub agenda: &'b mut Agenda,
    pub outcome: &'b mut Outcome,
}

/// The days whose keys a run reads even if their copies are final.
fn is_read_again(agenda: &Agenda, day: Day) -> bool {
    agenda.rechecks.contains(&day) || is_backfilled(agenda, day)
}

fn kept_days(job: &Job, agenda: &Agenda) -> Span {
    Span::new(job.since.max(agenda.oldest_kept(job)), agenda.last_closed)
}

/// A batch's keys are all surveyed at once, so days that have thousands of values go in smaller batches.
fn days_a_batch(context: Context, days: &[DayPlan]) -> usize {
    const MOST_INPUTS_A_BATCH: usize = 40_000;
    let inputs_a_day = days.iter().map(|day| day.inputs().count()).max().unwrap_or(0);
    (MOST_INPUTS_A_BATCH / inputs_a_day.max(1)).clamp(1, context.deployment.tuning.batch_days)
}

/// What a sync would copy now.
pub fn plan(context: Context, agenda: &Agenda, history: &History) -> Result<Plan> {
    let again = |day| is_read_again(agenda, day);
    let wanted = plan::wanted(context.job(), history.catalog(), kept_days(context.job(), agenda), again);
    // A forced copy can be final before its day is, and must still take in the users who come until then.
    let is_provisional = |day: Day| {
        agenda.last_closed - day < i32::from(context.job().lookback_days)
            || agenda.statuses.get(&day) == Some(&Status::Provisional)
    };
    Plan::new(context.deployment, history, wanted, |day| again(day) || is_provisional(day), &Damage::new())
}

/// Has the source search once for all the keys of these days.
pub fn discover(job: &Job, keys: &mut dyn Source, days: &[DayPlan]) -> Result<()> {
    let named = days.iter().flat_map(|day| day.named.iter().copied().chain(day.day.map(Input::activity)));
    let mut inputs = inputs_to_discover(job, &[Batch { due: Vec::new(), inputs: named.collect() }]);
    inputs.extend(days.iter().flat_map(|day| &day.found));
    keys.discover(&Vec::from_iter(inputs))
}

/// The inputs to survey for these days, in ascending order. A day's activity shows whether its other keys may be gone.
pub fn inputs_to_survey(days: &[DayPlan]) -> Vec<Input> {
    let of_day =
        |day: &DayPlan| Vec::from_iter(day.named.iter().chain(&day.found).copied().chain(day.day.map(Input::activity)));
    Vec::from_iter(BTreeSet::from_iter(days.iter().flat_map(of_day)))
}

impl Syncer<'_, '_, '_> {
    /// It leaves its last commit under way, so that the count need not wait for the disk or the bucket. The caller must
    /// finish that, and then `check_unread_copies`.
    pub fn sync(mut self) -> Result<()> {
        let job = self.context.job();
        if !job.has_keys() {
            return Ok(());
        }
        let history = self.home.history();
        plan::warn_of_new_field_types(job, history.catalog());
        let findings = self.copy(plan(self.context, self.agenda, &history)?, &Damage::new())?;
        self.report(&findings, history.catalog().days.is_empty());
        // A job that has yet to find a key may be looking in the wrong place, so it must look at every day again.
        let has_found_keys =
            findings.iter().any(|finding| finding.input.family == Family::Activity && finding.has_keys);
        if has_found_keys || !history.catalog().families.is_empty() {
            plan::advance(job, &mut self.home.writer().catalog, kept_days(job, self.agenda));
        }
        for timeline in self.home.writer().catalog.timelines.values_mut() {
            timeline.clear_doubts(|day| self.agenda.ledger.is_forced(day));
        }
        self.take_removed_users_out_of_first_days(&findings, &history)?;
        self.start_commit(self.context.request.backfill.is_some())?;
        self.copy_expired_days()?;
        if job.source.calendars.is_some() {
            self.home.finish_commit()?;
            // The name of a forgotten user is listed again if a key of theirs has come back.
            erasure::reconcile(self.context.deployment, self.lock, self.home)?;
        }
        Ok(())
    }

    /// `history` is as it was before the sync. If it no longer has every day, first days stay as they are.
    fn take_removed_users_out_of_first_days(&mut self, findings: &[Finding], history: &History) -> Result<()> {
        let job = self.context.job();
        let has_lost_users = |family: Family| {
            let mut own = findings.iter().filter(|finding| finding.input.family == family);
            own.any(|finding| finding.before.zip(finding.after).is_some_and(|((_, before), (_, after))| after < before))
        };
        let has_fewer_existing = has_lost_users(Family::Existing);
        let is_needed = job.keeps_first_days() && (has_lost_users(Family::Activity) || has_fewer_existing);
        if is_needed && self.agenda.has_every_day(Some(history))? {
            self.agenda.rebuild_first_days(job, &*self.home.records())?;
            if has_fewer_existing {
                self.agenda.recount_new_users(job);
            }
        }
        Ok(())
    }

    /// Copies again whatever keys remain of the days that have damage.
    pub fn repair(mut self, damage: &Damage) -> Result<()> {
        let (job, history) = (self.context.job(), self.home.history());
        let days = history.catalog().days.iter();
        let days = days.filter(|(_, entry)| damage.iter().any(|extent| entry.packs.contains(&extent.pack)));
        let groups: BTreeSet<_> = Group::all(job).filter(|group| group.is_dated(job)).collect();
        let wanted = days.map(|(day, _)| (Some(*day), groups.clone())).collect();
        if job.has_keys() {
            let findings =
                self.copy(Plan::new(self.context.deployment, &history, wanted, |_| false, damage)?, damage)?;
            self.commit()?;
            report_repairs(&findings);
        }
        Ok(())
    }

    /// The copies whose keys were unchanged are checked too, while there are keys to mend them from. Reading a copy
    /// checks it, so this is left with those that the count did not need.
    pub fn check_unread_copies(self) -> Result<()> {
        let days = Vec::from_iter(std::mem::take(&mut self.agenda.unchecked_days));
        let damage = self.home.history().damage_in_activity_of(&days)?;
        if damage.is_empty() { Ok(()) } else { self.repair(&damage) }
    }

    /// Figures may read further back than `keep_days`. Those days are copied for the count, and dropped after it.
    fn copy_expired_days(&mut self) -> Result<()> {
        let (job, history) = (self.context.job(), self.home.history());
        let oldest_kept = self.agenda.oldest_kept(job);
        if oldest_kept <= job.since {
            return Ok(());
        }
        let mut wanted = Wanted::new();
        for batch in self.agenda.batches(self.context, &self.agenda.all_days_to_count()) {
            let may_have_keys = |input: &&Input| !input.family.has_entries() || job.field_type(input.family).is_some();
            let expired = batch.inputs.iter().filter(|input| input.day.is_some_and(|day| day < oldest_kept));
            for input in expired.filter(may_have_keys) {
                wanted.entry(input.day).or_default().insert(Group::Family(input.family));
            }
        }
        let again = |day| is_read_again(self.agenda, day);
        let plan = Plan::new(self.context.deployment, &history, wanted, again, &Damage::new())?;
        if plan.days.is_empty() {
            return Ok(());
        }
        self.copy(plan, &Damage::new())?;
        self.commit()
    }

    /// Copies the plan's days a batch at a time. The caller commits the last batch.
    fn copy(&mut self, plan: Plan, damage: &Damage) -> Result<Vec<Finding>> {
        let (context, Plan { job, days, crowded }) = (self.context, plan);
        for (dimension, day) in crowded {
            self.outcome.note_crowded_dimension(&job.dimensions[dimension].name, day);
        }
        let deployment = context.deployment.with_job(job);
        let keys = &mut *deployment.keys(context.readers(), self.home.records())?;
        keys.keep_places();
        keys.will_reread();
        discover(&deployment.job, keys, &days)?;

        let mut forgotten = erasure::tombstones_for_copying(&deployment.job, self.home)?;
        let mut findings = Vec::new();
        let batch_days = days_a_batch(context, &days);
        for first in (0..days.len()).step_by(batch_days) {
            if first > 0 {
                self.commit()?;
                context.request.check_window(context.job())?;
            }
            let forgotten_before = forgotten.clone();
            let copied = self.copy_batch(&deployment.job, keys, &days[first..], batch_days, damage, &mut forgotten);
            if copied.is_err() && self.lock.check().is_err() {
                // The next holder of the lease may have tidied already, before this run's last objects arrived.
                _ = self.home.writer().claim();
            }
            findings.extend(copied?.into_iter().filter(Finding::is_notable));
            if forgotten != forgotten_before {
                self.home.writer().set_forgotten(&forgotten)?;
            }
        }
        Ok(findings)
    }

    /// Copies the first batch of `remaining`.
    fn copy_batch(
        &mut self,
        job: &Job,
        keys: &mut dyn Source,
        remaining: &[DayPlan],
        batch_days: usize,
        damage: &Damage,
        forgotten: &mut Forgotten,
    ) -> Result<Vec<Finding>> {
        let context = self.context;
        let days = &remaining[..remaining.len().min(batch_days)];
        let inputs = inputs_to_survey(days);
        let first_survey = KeySurvey::take(job, keys, &self.agenda.ledger, &inputs)?;
        check_exclusions(job, &first_survey.listings, &self.agenda.ledger)?;
        note_exclusions(job, &first_survey.listings, &mut self.agenda.ledger);
        self.agenda.note_key_lifetime(context, keys, &first_survey.listings)?;
        let listings = days.iter().flat_map(DayPlan::inputs).filter_map(|input| first_survey.listings.get(&input));
        self.outcome.bytes_expected = self.outcome.bytes_read + listings.map(|listing| listing.bytes()).sum::<u64>();
        (context.progress)(self.outcome.bytes_read, self.outcome.bytes_expected);

        let (mut later_survey, mut findings, mut unchecked_days) = (None, Vec::new(), Vec::new());
        for plan in days {
            let of_day = despite_changes(|change| {
                if let Some(change) = change {
                    tracing::warn!("{change}; copying the day again");
                    discover(job, keys, remaining)?;
                    let survey = later_survey.insert(KeySurvey::take(job, keys, &self.agenda.ledger, &inputs)?);
                    check_exclusions(job, &survey.listings, &self.agenda.ledger)?;
                }
                let writer = &mut *self.home.writer();
                let copier = DayCopier {
                    context,
                    job,
                    lock: self.lock,
                    agenda: self.agenda,
                    outcome: self.outcome,
                    keys,
                    survey: later_survey.as_ref().unwrap_or(&first_survey),
                    first_survey: &first_survey,
                    damage,
                    unchecked_days: &mut unchecked_days,
                    forgotten,
                    accepts_less: accepts_less(context.request, self.agenda),
                    pack: writer.pack(&label(plan.day)),
                    writer,
                };
                copier.copy(plan)
            })?;
            if plan.day.is_none() {
                self.record_changes(job, plan)?;
            }
            of_day.iter().for_each(|finding| self.enter_in_ledger(job, finding));
            findings.extend(of_day);
        }
        self.agenda.unchecked_days.extend(unchecked_days);
        for (input, listing) in &later_survey.unwrap_or(first_survey).listings {
            note_sample_key(job, &mut self.agenda.ledger, *input, listing);
        }
        Ok(findings)
    }

    fn record_changes(&mut self, job: &Job, undated: &DayPlan) -> Result<()> {
        // A run as of an earlier day knows nothing of the days that have been published since.
        let newest = self.home.history().newest_day().unwrap_or(job.since);
        let later = self.home.records().statuses(Span::new(self.agenda.days.last + 1, newest))?;
        let last_final = self.agenda.statuses.iter().chain(&later).rfind(|(_, status)| **status == Status::Final);
        let recorder = ChangeRecorder {
            job,
            writer: &mut self.home.writer(),
            last_final: last_final.map(|(day, _)| *day),
            accepts_less: accepts_less(self.context.request, self.agenda),
        };
        recorder.record(undated)
    }

    /// The ledger is committed with the copy, so that a run which dies in between cannot leave figures behind it.
    fn enter_in_ledger(&mut self, job: &Job, finding: &Finding) {
        let (Input { family, day: Some(day) }, agenda) = (finding.input, &mut *self.agenda) else { return };
        let name = job.family_name(family);
        if family == Family::Activity {
            agenda.note_state_of_keys(day, finding.state_of_keys);
        }
        if family == Family::Activity && finding.before.is_none() && finding.has_keys && may_be_stragglers(agenda, day)
        {
            agenda.ledger.interrupted.insert(day);
        }
        // No figure has read the other inputs.
        let record = agenda.ledger.day(day);
        if !record.contents.contains_key(&name) && (family != Family::Activity || record.outcome.is_none()) {
            return;
        }
        if finding.has_other_amounts {
            agenda.ledger.note_change(day, name.clone());
            agenda.note_gain(Gain { family, day, before: 0, after: 0 }, self.outcome);
        }
        let Some((knowledge, users)) = finding.after.filter(|after| Some(*after) != finding.before) else { return };
        // `forget` takes users out of a copy and not out of the ledger, where as many late users would hide behind them.
        if let Some(((_, before), contents)) = finding.before.zip(agenda.ledger.day_mut(day).contents.get_mut(&name))
            && before < users
            && users <= contents.users
        {
            contents.users = before;
        }
        if finding.before.is_some_and(|(before, _)| before != knowledge) {
            agenda.ledger.note_change(day, name);
            if knowledge == Knowledge::Known && !agenda.is_open(day) && !is_backfilled(agenda, day) {
                agenda.ledger.recount_from(day);
            }
        }
        if knowledge <= Knowledge::Partial
            && let Some(gain) = note_users(job, &mut agenda.ledger, family, day, users)
        {
            if family == Family::Activity {
                agenda.ledger.day_mut(day).first_days = None;
            }
            agenda.note_gain(gain, self.outcome);
        }
    }

    fn report(&self, findings: &[Finding], is_first_sync: bool) {
        // The keys of a day that is only rechecked may simply have begun to expire.
        let shrunk = findings.iter().filter(|finding| finding.keys_hold_less).filter_map(|finding| finding.input.day);
        let shrunk: BTreeSet<_> =
            shrunk.filter(|day| !self.agenda.rechecks.contains(day) || is_backfilled(self.agenda, *day)).collect();
        report_repairs(findings);
        let unforced =
            findings.iter().filter(|finding| finding.keeps_imported_users).filter_map(|finding| finding.input.day);
        let unforced: BTreeSet<_> = unforced.collect();
        if !unforced.is_empty() {
            tracing::warn!(
                "--force leaves the imported users of {} in history. `import --replace` takes them out",
                list_days(unforced)
            );
        }
        if !shrunk.is_empty() {
            tracing::warn!(
                "history keeps its copy of {}, since the keys now hold less. Only if those users were removed on \
                 purpose: `backfill --force` deletes them from history too",
                list_days(shrunk)
            );
        }
        let is_whole = |finding: &&Finding| {
            finding.input.family == Family::Activity && matches!(finding.after, Some((Knowledge::Known, _)))
        };
        let whole = Span::runs(findings.iter().filter(is_whole).filter_map(|finding| finding.input.day));
        if let Some(days) = whole.last().filter(|_| is_first_sync) {
            tracing::info!("history is whole from {}", days.first);
        }
    }

    fn commit(&mut self) -> Result<()> {
        self.start_commit(false)?;
        self.home.finish_commit()
    }

    /// `afresh` copies the whole id map again.
    fn start_commit(&mut self, afresh: bool) -> Result<()> {
        // A job that has found nothing yet remembers nothing, so that a slip in its first job file is easy to correct.
        if self.home.writer().catalog.days.is_empty() && self.home.history().catalog().state.is_none() {
            return Ok(());
        }
        if let Some((map, mut client)) = self.context.deployment.id_map()? {
            copy_id_map(&map, &mut client, &mut self.home.writer(), afresh)?;
        }
        self.home.save(&self.agenda.remembered, &self.agenda.ledger)?;
        match self.agenda.lost_first_days.take() {
            Some(lost) => self.home.drop_first_days(&lost, &self.agenda.ledger),
            None => self.home.start_commit(),
        }
    }
}

fn report_repairs(findings: &[Finding]) {
    let repaired = findings.iter().filter(|finding| finding.was_damaged).filter_map(|finding| finding.input.day);
    let repaired: BTreeSet<_> = repaired.collect();
    if !repaired.is_empty() {
        tracing::warn!("the copy of {} in history was damaged or missing, and was made again", list_days(repaired));
    }
}

fn is_backfilled(agenda: &Agenda, day: Day) -> bool {
    matches!(agenda.ledger.day(day).redo, Some(Redo::Plain | Redo::Force))
}

/// Whether keys that have appeared for a gap may be only the remains of a day whose own keys expired unseen. If a run
/// looked on the night after the day, there were no such keys.
fn may_be_stragglers(agenda: &Agenda, day: Day) -> bool {
    let (record, age) = (agenda.ledger.day(day), i64::from(agenda.last_closed + 1 - day));
    let is_past_lifetime = agenda.remembered.server.key_lifetime_days.is_some_and(|lifetime| age >= lifetime);
    is_past_lifetime
        && record.outcome == Some(Knowledge::Unknown)
        && record.gained_for.is_none()
        && !is_backfilled(agenda, day)
}
