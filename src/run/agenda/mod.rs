//! What a run has to do, given the request and the job's records. Nothing is written here.
//!
//! A day is *due* when the run is to count and publish its figures.

mod first_days;
mod notices;
mod recovery;
mod settings;

use std::collections::{BTreeMap, BTreeSet};

use super::batch::{self, Batch};
use super::clock::last_closed_day;
use super::coverage::{Gain, check_remembered_exclusions};
use super::late_users::{self, Nights};
use super::outcome::Outcome;
use super::request::{Backfill, Context, fingerprint};
use super::server_loss::{self, Witnesses};
use crate::compute::{Knowledge, Source};
use crate::model::{BlockId, Day, Error, Job, Result, Span, Status, counted, list_days};
use crate::results::{Ledger, Records, Redo, Remembered, Site};
use crate::store::history::History;

pub struct Agenda {
    pub last_closed: Day,
    /// The days that can have figures: from `since` to the last closed day, or to the last that was imported.
    pub days: Span,
    /// What the job remembers, and its ledger, as this run will leave them.
    pub remembered: Remembered,
    pub ledger: Ledger,
    /// The ledger as it was last saved.
    pub stored: Ledger,
    /// The status of each day that has been published.
    pub statuses: BTreeMap<Day, Status>,
    /// In ascending order.
    pub due: Vec<Day>,
    /// The final days whose keys are read again tonight, in case they have gained users.
    pub rechecks: BTreeSet<Day>,
    /// The days whose activity this run has found unchanged in Redis, and has yet to check in history.
    pub unchecked_days: BTreeSet<Day>,
    /// The first day of this backfill.
    pub first_redone: Option<Day>,
    /// Blocks of first days that cannot be read, and are to be dropped before they are rebuilt.
    pub lost_first_days: Option<Vec<BlockId>>,
    /// Whether this run has marked the days that a loss of the server's data interrupted.
    pub has_found_server_loss: bool,
    /// The newest day that had been published when the run began.
    previous: Option<Day>,
    witnesses: Witnesses,
}

impl Agenda {
    /// For a job without history. `resuming` is for a backfill that stepped aside, and so has marked its days already.
    pub fn read(context: Context, records: &dyn Records, keys: &mut dyn Source, resuming: bool) -> Result<Self> {
        Self::of(context, records, Some(keys), None, resuming)
    }

    /// For a job with history.
    pub fn read_at(context: Context, site: &Site, resuming: bool) -> Result<Self> {
        let Context { deployment, request, .. } = context;
        let mut keys =
            context.job().has_keys().then(|| deployment.keys(context.readers(), site.records.clone())).transpose()?;
        let keys = keys.as_deref_mut().map(|keys| keys as &mut dyn Source);
        let mut agenda = Self::of(context, &*site.records, keys, Some(&site.history), resuming)?;
        site.check_id_map()?;
        check_remembered_exclusions(deployment, &agenda.ledger)?;
        agenda.check_keep_days(context.job(), &site.history, request)?;
        let server = &mut agenda.remembered.server;
        if site.shows_server_loss() {
            server.loss_noticed_on = server.loss_noticed_on.max(Some(context.today()));
            server.imported_since_loss.clear();
        }
        Ok(agenda)
    }

    fn of(
        context: Context,
        records: &dyn Records,
        mut keys: Option<&mut dyn Source>,
        history: Option<&History>,
        resuming: bool,
    ) -> Result<Self> {
        let (job, request) = (context.job(), context.request);
        let (last_closed, last) = match &mut keys {
            Some(keys) => last_closed_day(job, *keys, request.now).map(|day| (day, day))?,
            None => {
                let last_closed = job.last_closed_day(request.now);
                (
                    last_closed,
                    history.and_then(History::newest_day).map_or(last_closed, |newest| newest.min(last_closed)),
                )
            }
        };
        let mut agenda = Self::from_records(job, records, last_closed, Span::new(job.since, last))?;
        agenda.check_settings(job, request)?;
        agenda.check_ledger(job, records, request)?;
        if job.keeps_first_days() {
            agenda.check_first_days(records, history, request)?;
            agenda.check_existing_users(job, records, history, request)?;
        }
        match request.backfill {
            Some(backfill) => agenda.mark_backfill(job, backfill, resuming)?,
            None => agenda.due = agenda.days.days().filter(|day| agenda.is_open(*day)).collect(),
        }
        if let Some(keys) = keys {
            agenda.plan_checks_of_keys(context, keys)?;
        }
        Ok(agenda)
    }

    fn from_records(job: &Job, records: &dyn Records, last_closed: Day, days: Span) -> Result<Self> {
        let remembered = records.remembered()?;
        // In this order, a day that another run publishes meanwhile cannot seem to have lost its record.
        let statuses = records.statuses(days)?;
        let stored = records.ledger()?;
        let mut ledger = stored.clone();
        for (day, record) in ledger.days.range_mut(job.since..) {
            // A day whose figures were deleted starts over.
            if days.contains(*day) && !statuses.contains_key(day) {
                record.outcome = None;
            }
        }
        // The ledger's last day shows how recent a key can be.
        ledger.day_mut(days.last);
        Ok(Self {
            last_closed,
            days,
            remembered,
            ledger,
            stored,
            previous: statuses.keys().next_back().copied(),
            statuses,
            due: Vec::new(),
            rechecks: BTreeSet::new(),
            unchecked_days: BTreeSet::new(),
            first_redone: None,
            lost_first_days: None,
            has_found_server_loss: false,
            witnesses: Witnesses::default(),
        })
    }

    fn plan_checks_of_keys(&mut self, context: Context, keys: &mut dyn Source) -> Result<()> {
        let (job, server) = (context.job(), &self.remembered.server);
        let Some(previous) = self.previous else { return Ok(()) };
        let is_one_server = job.summary == job.source.endpoint && !keys.is_cluster()?;
        self.witnesses = Witnesses::choose(&self.ledger, server, self.last_closed + 1, is_one_server);
        // A backfill of later days stands in for the nights that it publishes.
        if context.request.backfill.is_none() || self.due.last() > Some(&previous) {
            let is_kept = |day: &Day| *day >= self.oldest_kept(job) && !self.is_open(*day);
            let final_days: Vec<_> = self.statuses.keys().copied().filter(is_kept).collect();
            let nights = Nights { previous, last_closed: self.last_closed };
            self.rechecks =
                late_users::days_to_recheck(job, &self.ledger, &final_days, nights, server.key_lifetime_days, keys)?;
        }
        Ok(())
    }

    /// Whether no run has yet published `day` as final.
    pub fn is_open(&self, day: Day) -> bool {
        self.statuses.get(&day) != Some(&Status::Final)
    }

    /// The oldest day that history keeps.
    pub fn oldest_kept(&self, job: &Job) -> Day {
        job.history.as_ref().map_or(Day::MIN, |history| history.oldest_kept(self.last_closed))
    }

    /// The days that are marked to be counted again, for a reason that passes `test`.
    pub fn marked_days(&self, test: impl Fn(Redo) -> bool) -> Vec<Day> {
        let marked = self.ledger.days_where(|record| record.redo.is_some_and(&test));
        marked.filter(|day| self.days.contains(*day)).collect()
    }

    /// The due days and those that are marked, which are all that a nightly run counts.
    pub fn all_days_to_count(&self) -> Vec<Day> {
        Vec::from_iter(BTreeSet::from_iter(self.marked_days(|_| true).into_iter().chain(self.due.iter().copied())))
    }

    /// The batches that count `due`. Without history they do the rechecks too, which `sync` does otherwise.
    pub fn batches(&self, context: Context, due: &[Day]) -> Vec<Batch> {
        let (job, most_days) = (context.job(), context.deployment.tuning.batch_days);
        let batches = batch::batches(job, due, &self.ledger, |day| self.is_open(day), most_days);
        let rechecks = self.rechecks.iter().copied().filter(|_| job.history.is_none());
        Batch::rechecking(job, &self.ledger, rechecks, &batches).into_iter().chain(batches).collect()
    }

    /// Has the figures that read a day counted again, if it has gained users since they became final.
    pub fn note_gain(&mut self, gain: Gain, outcome: &mut Outcome) {
        let is_final = !self.is_open(gain.day);
        if late_users::note_gain(&mut self.ledger, gain, is_final, self.last_closed) {
            outcome.note_late_users(gain);
        }
    }

    /// Hears how the keys of a day's activity stand, which may show that their server has lost data.
    pub fn note_state_of_keys(&mut self, day: Day, keys: Knowledge) {
        self.witnesses.observe(day, keys, self.last_closed + 1, &mut self.remembered.server);
    }

    /// If the server has lost data, marks the days that this interrupted. Call it once the newest days have been read.
    pub fn mark_interrupted_days(&mut self, job: &Job) {
        let Some(noticed_on) = self.remembered.server.loss_noticed_on.take() else { return };
        self.has_found_server_loss = true;
        let noticed_on = noticed_on.min(self.last_closed + 1);
        let previous = self.previous.unwrap_or(noticed_on - 2);
        let imported = std::mem::take(&mut self.remembered.server.imported_since_loss);
        let days =
            server_loss::interrupted_days(job, &self.ledger, previous, noticed_on, self.witnesses.has_newest_lost)
                .days();
        let mut days: Vec<_> = days.collect();
        server_loss::mark_interrupted(job, &mut self.ledger, &days);
        imported.iter().filter(|(day, _)| days.contains(day)).for_each(|(day, in_log)| self.ledger.mend(*day, in_log));
        days.retain(|day| !imported.contains_key(day));
        if !days.is_empty() {
            tracing::warn!(
                "the source's server has lost data or gone back in time, so what it took in for {} may be lost. \
                 Importing a log of those days makes them whole, and `backfill --force` accepts them as they are",
                list_days(days)
            );
        }
    }

    fn mark_backfill(&mut self, job: &Job, backfill: Backfill, resuming: bool) -> Result<()> {
        let range = backfill.range(job, self.days.last)?;
        let source = &job.source;
        let settings =
            (&job.metrics, &source.exclude, &source.existing, source.existing_below, &job.events, &job.segments);
        let id = Some(fingerprint((backfill, settings)));
        let is_repeat = std::mem::replace(&mut self.remembered.backfill, id.clone()) == id;

        let is_marked = |day: &Day| matches!(self.ledger.day(*day).redo, Some(Redo::Plain | Redo::Force));
        self.due = range.days().collect();
        if resuming || is_repeat && range.days().any(|day| is_marked(&day)) {
            self.due = range.days().filter(|day| is_marked(day) || Some(*day) > self.previous).collect();
            tracing::info!("resuming the backfill, with {} left", counted(self.due.len(), "day"));
        }
        self.first_redone = self.due.first().copied();
        for &day in &self.due {
            self.ledger.day_mut(day).redo = Some(if backfill.force { Redo::Force } else { Redo::Plain });
        }
        let later: Vec<_> = self.statuses.range(range.last + 1..).map(|(day, _)| *day).collect();
        if !later.is_empty() {
            tracing::warn!(
                "left as they were: the figures whose last day is {}. Those that read a day that has changed turn stale",
                list_days(later)
            );
        }
        let oldest_kept = self.oldest_kept(job);
        if range.first < oldest_kept {
            tracing::warn!("history.keep_days holds no day before {oldest_kept}, so earlier ones need their keys");
        }
        Ok(())
    }
}

impl Backfill {
    fn range(self, job: &Job, last_closed: Day) -> Result<Span> {
        let asked = Span::new(self.from, self.to.unwrap_or(last_closed));
        let range = Span::new(asked.first.max(job.since), asked.last.min(last_closed));
        if range.len() == 0 {
            return Err(Error::invalid(match self.to {
                Some(to) if to < self.from => format!("--to {to} is before --from {}", self.from),
                _ => format!(
                    "the range holds no closed day: the job starts on {} and the last closed day is {last_closed}",
                    job.since
                ),
            }));
        }
        if range != asked {
            tracing::info!("the range is cut to the job's closed days: {range}");
        }
        Ok(range)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::Tuning;
    use crate::model::Stop;
    use crate::results::{DayUpdate, Home, Published, RedisHome};
    use crate::run::{Request, with_lease};
    use crate::store::{Deployment, InMemory};

    #[test]
    fn what_is_due() {
        let text = "name = 'a'\nsince = 2025-01-01\nsource.key = '{date}'";
        let job = Job::parse(text, "".as_ref()).unwrap();
        // A letter a day from `since`: final, provisional, marked by a backfill, or not yet processed.
        for (days, backfill, resuming, expected) in [
            ("....", None, false, Some("DDDD")),
            ("ffpp.", None, false, Some("--DDD")),
            ("f.ff", None, false, Some("-D--")),
            ("fmff", None, false, Some("----")),
            ("ffpp", Some((1, None)), false, Some("-DDD")),
            ("ffpp", Some((-9, Some(1))), false, Some("DD--")),
            ("ffpp", Some((2, Some(9))), false, Some("--DD")),
            ("ffmf.", Some((0, None)), false, Some("DDDDD")),
            ("ffmf.", Some((0, None)), true, Some("--D-D")),
            ("ffpp", Some((4, None)), false, None),
            ("ffpp", Some((2, Some(1))), false, None),
        ] {
            let closed = Span::new(job.since, job.since + days.len() as i32 - 1);
            let (mut ledger, mut updates) = (Ledger::default(), Vec::new());
            for (day, letter) in closed.days().zip(days.chars()).filter(|(_, letter)| *letter != '.') {
                ledger.day_mut(day).outcome = Some(Knowledge::Known);
                ledger.day_mut(day).redo = (letter == 'm').then_some(Redo::Plain);
                let after = Published { is_final: letter != 'p', ..Published::default() };
                updates.push(DayUpdate { day, before: Published::default(), after, counted_from: None });
            }
            let mut request = Request::at((closed.last + 1).date().and_time(Default::default()).and_utc());
            request.backfill = backfill.map(|(from, to): (i32, Option<i32>)| Backfill {
                from: job.since + from,
                to: to.map(|to| job.since + to),
                force: false,
            });
            let tuning = Tuning::from_environment().unwrap();
            let deployment = &Deployment::in_memory(job.clone(), InMemory::default(), &tuning, &Stop::default());
            let context = Context { deployment, request: &request, progress: &|_, _| {} };
            let agenda = with_lease(context, "test", |lock| {
                let home = RedisHome::new(lock.in_redis().unwrap(), Ledger::default());
                home.publish(&ledger, updates).unwrap();
                Agenda::read(context, &*home.records(), &mut *deployment.keys(1, home.records())?, resuming)
            });
            let letters =
                |due: Vec<Day>| String::from_iter(closed.days().map(|day| if due.contains(&day) { 'D' } else { '-' }));
            assert_eq!(agenda.ok().map(|agenda| letters(agenda.due)).as_deref(), expected, "{days} {backfill:?}");
        }
    }
}
