//! One import, from its log to its commit.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::baseline::{Baseline, Overlap};
use super::dispatch::Dispatcher;
use super::gathered_log::GatheredLog;
use super::guard;
use super::history::{HistoryImport, note_whole_day, sign_ins};
use super::intake::Intake;
use super::job_state::JobState;
use super::log::Totals;
use super::log_days::Bounds;
use super::numbers::Numbers;
use super::outcome::{DayChange, FollowUp, Imported};
use super::preview::overlaps;
use super::repeats::{OnOverlap, Repeats};
use super::routes::{Destination, Routes};
use crate::model::{Day, Error, Input, Kind, MAX_VALUES, Missing, Result, grouped, list_days};
use crate::results::{Definition, ForgottenIds, Home, Lock, RedisHome, RedisRecords, Site};
use crate::run::{Context, with_lease};
use crate::store::Deployment;
use crate::store::history::History;

/// An undated value replaces the stored one if its row is at most this many days older than the job's newest day.
const DAYS_A_VALUE_IS_NEW: i32 = 14;

#[derive(Debug, Clone, Copy, Default)]
pub struct Options {
    /// Lets the import raise days out of all proportion to the recent ones.
    pub force: bool,
    pub on_overlap: OnOverlap,
    pub bounds: Bounds,
}

impl Options {
    /// Whether the log's days take the place of their copies in history.
    fn replaces(self) -> bool {
        self.on_overlap == OnOverlap::Replace
    }

    fn check(self, routes: &Routes) -> Result<()> {
        let problem = match self.on_overlap {
            _ if self.bounds.span().len() <= 0 => "--until is before --since",
            _ if routes.writes_history() => return Ok(()),
            OnOverlap::Refuse => return Ok(()),
            OnOverlap::Add => {
                "--add would have no effect: it adds to counts and amounts in history, and this job's imports write only keys"
            }
            OnOverlap::Replace => {
                "--replace would have no effect: it replaces copies in history, and this job's imports write only keys"
            }
        };
        Err(Error::invalid(problem))
    }
}

/// A log that has been read to its end, and is ready to be written.
pub struct Import {
    options: Options,
    routes: Routes,
    log: GatheredLog,
    state: JobState,
    baseline: Baseline,
    repeats: Repeats,
}

impl Import {
    /// Reads the log and what the job has of its days. This writes nothing and takes no lease.
    pub fn read(context: Context, mut intake: Intake, options: Options) -> Result<Self> {
        let (deployment, job) = (context.deployment, context.job());
        // A wrong URL or a wrong history should not wait for a long read.
        if job.has_keys() && !deployment.is_temporary() {
            deployment.source_client(1)?.ensure_synced()?;
        }
        let state = JobState::read(deployment)?;
        let wanted = &mut intake.reading.columns;
        wanted.remembered_user.clone_from(&state.remembered.user_column);
        let routes = Routes::new(job, wanted, state.history().map(|history| history.catalog()), context.today())?;
        options.check(&routes)?;
        intake.reading.until = options.bounds.until.map(|until| until.min(routes.today));
        intake.reading.earlier_links = routes.writes_history().then(|| sign_ins::earlier_links(state.history()));
        let (forgotten, most_bytes) = (ForgottenIds::read(deployment)?, deployment.tuning.import_bytes);
        let log = GatheredLog::read(&intake, &routes, options.bounds, forgotten, most_bytes)?;
        Self::of(deployment, routes, log, options)
    }

    pub(super) fn of(deployment: &Deployment, routes: Routes, log: GatheredLog, options: Options) -> Result<Self> {
        // A run may have replaced the job's records while the log was read.
        let state = JobState::read(deployment)?;
        let baseline = Baseline::read(deployment, &state, &log.most_users.keys().copied().collect(), routes.today)?;
        let repeats = state.history().map(|history| Repeats::find(history, &routes, &log.digests, options.on_overlap));
        Ok(Self { options, routes, log, state, baseline, repeats: repeats.transpose()?.unwrap_or_default() })
    }

    pub fn totals(&self) -> &Totals {
        &self.log.totals
    }

    /// The days with rows whose activity goes to `destination`.
    pub fn days_to(&self, destination: Destination) -> BTreeSet<Day> {
        self.days().filter(|day| self.routes.destination_of_activity(*day) == destination).collect()
    }

    fn days(&self) -> impl Iterator<Item = Day> {
        self.log.most_users.keys().copied()
    }

    /// What the import would do to each day that has rows.
    pub fn preview(&self, deployment: &Deployment) -> Result<Vec<DayChange>> {
        self.changes_to(deployment, &self.days().collect())
    }

    fn changes_to(&self, deployment: &Deployment, days: &BTreeSet<Day>) -> Result<Vec<DayChange>> {
        let change = |(day, Overlap { in_log, only_stored, .. })| {
            let (to, before) = (self.routes.destination_of_activity(day), self.baseline.users_on(day));
            let after = match to {
                Destination::Skipped => before,
                Destination::History if self.options.replaces() => in_log,
                Destination::History | Destination::Keys => before.max(in_log + only_stored),
            };
            DayChange { day, to, in_log, before, after, rows: self.repeats.fate(day) }
        };
        Ok(overlaps(deployment, &self.state, &self.log, days)?.into_iter().map(change).collect())
    }

    /// Fails if rows could be counted twice, or if the log is probably no log of activity and is not forced. Bits cannot
    /// be taken back.
    pub fn check(&self, deployment: &Deployment) -> Result<()> {
        if !self.options.force {
            guard::check(&self.log, &self.baseline, |days| self.changes_to(deployment, days))?;
        }
        self.repeats.check()
    }

    /// Warns of the log's days that will not count, or not as the user may expect.
    pub fn warn(&self) {
        self.repeats.warn();
        let (job, Some(span)) = (&self.routes.job, self.log.days.map(|days| days.span)) else { return };
        if span.first < job.since {
            tracing::warn!(
                "the job starts on {}, so it does not count the log's earlier days: set since = \"{}\" if it should",
                job.since,
                span.first
            );
        }
        let skipped = self.days_to(Destination::Skipped);
        if !skipped.is_empty() {
            tracing::warn!(
                "history.keep_days does not reach back to {}, so those rows are left out",
                list_days(skipped)
            );
        }
        let is_stored = |day: &Day| self.log.most_users.contains_key(day) || self.baseline.users_on(*day) > 0;
        let mut empty: Vec<_> = span.days().filter(|day| *day >= job.since && !is_stored(day)).collect();
        let source = &job.source;
        if !job.has_keys() {
            self.warn_of_missing_days("set missing_day = \"zero\" under [source], and import the log again");
            let missing = self.log.missing_days(job);
            empty.retain(|day| !missing.contains(day));
        }
        if !empty.is_empty() && !job.has_keys() {
            tracing::info!("the log has no events on {}, so nobody counts as active then", list_days(empty));
        } else if !empty.is_empty() && source.missing_day == Missing::Unknown && source.calendars.is_none() {
            tracing::warn!(
                "the log has no events on {}. A day with no key is unknown: if nobody was active, set missing_day = \
                 \"zero\" under [source]",
                list_days(empty)
            );
        }
        let in_keys = self.days_to(Destination::Keys);
        if self.options.replaces() && !in_keys.is_empty() {
            tracing::warn!("--replace takes nobody out of keys, so the log is only added to {}", list_days(in_keys));
        }
        let mut outgrown = self.days_to(Destination::History);
        outgrown.retain(|day| self.options.replaces() && self.baseline.users_in_keys(*day) > self.log.most_users[day]);
        if !outgrown.is_empty() {
            tracing::warn!(
                "the keys of {} hold users whom the log lacks, and a later run adds them again. Delete those keys first \
                 if the log is right",
                list_days(outgrown)
            );
        }
    }

    /// `remedy` says how to have such days counted as empty.
    pub(super) fn warn_of_missing_days(&self, remedy: &str) {
        let is_stored = |day: &Day| self.state.history().is_some_and(|it| it.catalog().days.contains_key(day));
        let missing = self.log.missing_days(&self.routes.job).into_iter();
        let missing = list_days(missing.filter(|day| *day >= self.routes.job.since && !is_stored(day)));
        if !missing.is_empty() {
            tracing::warn!(
                "the log has no events on {missing}, although it is busy before and after. So what happened then is \
                 unknown, and figures that read it are partial. If nobody was active, as on a holiday, {remedy}"
            );
        }
    }

    /// Checks the log, and writes it. `Imported::completeness` says whether a column had to be left out.
    pub fn write(mut self, context: Context) -> Result<Imported> {
        let deployment = context.deployment;
        if self.log.days.is_none() && self.log.totals.user_rows == 0 {
            return Ok(Imported::default());
        }
        self.check(deployment)?;
        let made_whole = self.doubted_days_made_whole(deployment)?;
        let follow_up = self.follow_up();
        let needs_lease = self.changes_records() || !made_whole.is_empty();
        let mut has_begun = false;
        let written = (needs_lease || self.routes.writes_history()).then(|| {
            with_lease(context, "import", |lock| {
                has_begun = true;
                self.write_under_lease(deployment, lock, &made_whole)
            })
        });
        let bits_added = match written {
            Some(Err(Error { kind: Kind::LeaseHeld, .. })) if !needs_lease && !has_begun => {
                tracing::warn!(
                    "another command is writing to the job, so the log goes only to keys, and history gets no counts \
                     or times from it"
                );
                self.write_keys_alone(deployment)?
            }
            Some(written) => written?,
            None => self.write_keys_alone(deployment)?,
        };
        Ok(Imported { bits_added, follow_up, left_out: self.crowded_columns() })
    }

    /// Says in words which columns have too many values on which days, if any has.
    pub fn crowded_columns(&self) -> Option<String> {
        let mut columns = Vec::new();
        for (origin, crowded) in &self.log.crowded.iter().chunk_by(|(origin, _)| *origin) {
            // An undated dimension has no days.
            let days = list_days(crowded.filter_map(|(_, day)| *day));
            let when = if days.is_empty() { days } else { format!(" on {days}") };
            columns.push(format!("{} has over {} values{when}", self.routes.group(origin), grouped(MAX_VALUES as u64)));
        }
        (!columns.is_empty()).then(|| columns.join("; "))
    }

    /// The days in keys that the job has doubts about, and that the log has all of.
    fn doubted_days_made_whole(&self, deployment: &Deployment) -> Result<Vec<Day>> {
        let mut doubted = self.days_to(Destination::Keys);
        let is_doubted = |day: Day| self.state.has_unmarked_loss() || self.state.ledger.doubts(Input::activity(day));
        let is_cut = |day: Day| self.log.days.is_some_and(|days| days.is_cut(day));
        doubted.retain(|day| *day < self.routes.today && is_doubted(*day) && !is_cut(*day));
        let overlaps = overlaps(deployment, &self.state, &self.log, &doubted)?.into_iter();
        Ok(overlaps
            .filter(|(day, overlap)| self.baseline.is_whole_in_log(*day, *overlap))
            .map(|(day, _)| day)
            .collect())
    }

    /// There is one even if no bit is new, since an earlier import may never have been followed up.
    fn follow_up(&self) -> Option<FollowUp> {
        let (routes, job) = (&self.routes, &self.routes.job);
        let is_counted = |day: &Day| *day >= job.since && routes.destination_of_activity(*day) != Destination::Skipped;
        let has_table = self.log.totals.user_rows > 0;
        let Some(from) = self.days().find(is_counted) else { return has_table.then_some(FollowUp::Run) };
        Some(match routes.writes_history() || from >= routes.today {
            true => FollowUp::Run,
            false => FollowUp::Backfill { from, starts_earlier: self.state.starts_earlier(job) },
        })
    }

    /// An import that only sets bits in keys needs no lease, and so can run beside a nightly run.
    fn changes_records(&self) -> bool {
        let routes = &self.routes;
        let has_names_without_keys = !routes.job.has_keys()
            || routes.origins.iter().any(|it| !routes.has_keys(*it))
            || !self.log.totals.links.is_empty()
            || routes.layout.has_signups
            || routes.layout.amounts > 0;
        let has_bitmaps_for_history =
            routes.writes_history() && (has_names_without_keys || !self.days_to(Destination::History).is_empty());
        let are_records_in_history = self.state.history().is_some_and(|history| history.catalog().state.is_some());
        has_bitmaps_for_history || are_records_in_history && self.state.remembered.user_column.is_none()
    }

    /// Writes the keys' bitmaps, and returns the dispatcher, which holds those for history.
    fn dispatch<'a>(
        log: &mut GatheredLog,
        deployment: &'a Deployment,
        routes: &'a Routes,
        baseline: &Baseline,
        history: Option<&History>,
    ) -> Result<Dispatcher<'a>> {
        let mut dispatcher = Dispatcher::new(deployment, routes, Numbers::of(deployment, history)?)?;
        dispatcher.dispatch(log, baseline.newest_day().map_or(Day::MIN, |newest| newest - DAYS_A_VALUE_IS_NEW))?;
        Ok(dispatcher)
    }

    fn check_nobody_was_forgotten_since(&self, deployment: &Deployment) -> Result<()> {
        match ForgottenIds::read(deployment)? == self.log.forgotten {
            true => Ok(()),
            false => Err(Error::failed("a user was forgotten while the log was being read: import it again")),
        }
    }

    fn write_keys_alone(&mut self, deployment: &Deployment) -> Result<u64> {
        self.check_nobody_was_forgotten_since(deployment)?;
        let dispatcher = Self::dispatch(&mut self.log, deployment, &self.routes, &self.baseline, None)?;
        if let (None, Some(redis)) = (&self.state.remembered.user_column, RedisRecords::open(deployment)?)
            && !self.log.totals.user_column.is_empty()
        {
            redis.remember_user_column(&self.log.totals.user_column)?;
        }
        Ok(dispatcher.bits_added_to_keys())
    }

    fn write_under_lease(&mut self, deployment: &Deployment, lock: &Lock, made_whole: &[Day]) -> Result<u64> {
        // Only what is read under the lease is sure to be the newest.
        let JobState { site, mut ledger, .. } = JobState::read(deployment)?;
        if let Some(site) = site {
            return self.write_with_history(deployment, site, lock, made_whole);
        }
        let bits_added = self.write_keys_alone(deployment)?;
        let lease = lock.in_redis().ok_or_else(|| Error::bug("a job has neither Redis nor history"))?;
        let home = RedisHome::new(lease, ledger.clone());
        made_whole.iter().for_each(|day| note_whole_day(&self.routes, &mut ledger, *day));
        home.publish(&ledger, Vec::new()).map(|()| bits_added)
    }

    fn write_with_history(
        &mut self,
        deployment: &Deployment,
        site: Site,
        lock: &Lock,
        made_whole: &[Day],
    ) -> Result<u64> {
        self.check_nobody_was_forgotten_since(deployment)?;
        let (job, user_column) = (&deployment.job, self.log.totals.user_column.clone());
        // Another import may have brought rows for the same days since this one was checked.
        self.repeats = Repeats::find(&site.history, &self.routes, &self.log.digests, self.options.on_overlap)?;
        self.repeats.check()?;
        // Opening may move the job's records out of Redis, which must then be told how far its figures go.
        let lacks_output = !site.is_current() && self.state.remembered.definition.is_some();
        let home = site.open(lock, self.routes.today)?;
        sign_ins::store(deployment, &self.routes, &home, &mut self.log)?;
        let dispatcher =
            Self::dispatch(&mut self.log, deployment, &self.routes, &self.baseline, Some(&home.history()))?;
        let added_to_keys = dispatcher.bits_added_to_keys();

        let (mut remembered, mut ledger) = home.state();
        remembered.check_places(job)?;
        if !user_column.is_empty() && (remembered.user_column.is_none() || self.options.replaces()) {
            remembered.user_column = Some(user_column);
        }
        // Loading the past is the usual reason to move `since` back, and every figure that this changes is recomputed.
        if self.routes.writes_history() && self.state.starts_earlier(job) {
            remembered.definition = Some(Definition::of(job));
        }
        made_whole.iter().for_each(|day| note_whole_day(&self.routes, &mut ledger, *day));

        let mut import = HistoryImport {
            deployment,
            routes: &self.routes,
            baseline: &self.baseline,
            replaces: self.options.replaces(),
            home: &home,
            ledger: &mut ledger,
            log: &mut self.log,
            repeats: &self.repeats,
        };
        let changes = match self.routes.writes_history() {
            true => import.write(dispatcher.for_history, dispatcher.rows, dispatcher.numbers)?,
            false => Default::default(),
        };
        if remembered.server.loss_noticed_on.is_some() {
            for day in made_whole.iter().chain(&changes.whole_days) {
                remembered.server.imported_since_loss.entry(*day).or_default().extend(self.routes.groups_in_log());
            }
        }
        import.commit(&remembered, &changes)?;
        if lacks_output {
            home.write_output()?;
        }
        home.close();
        changes.warn(self.log.days);
        Ok(added_to_keys + changes.users_added)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::Tuning;
    use crate::ingest::import::log::{Reading, TimeReader, Wanted};
    use crate::model::{Job, Stop};
    use crate::run::Request;
    use crate::store::InMemory;
    use crate::store::history::Access;

    #[test]
    fn a_job_with_keys_in_memory_takes_the_days_that_go_to_history() {
        // Nothing may connect, and the socket shows it by not existing.
        let folder = tempfile::tempdir().unwrap();
        let url = format!("unix://{}/absent.sock", folder.path().display());
        let text = format!(
            "name = 'a'\nsince = 2025-01-01\nsource = {{ url = '{url}', key = '{{date}}' }}\nhistory.url = 'h'"
        );
        let job = Job::parse(&text, folder.path()).unwrap();
        let tuning = Tuning::from_environment().unwrap();
        let deployment = &Deployment::in_memory(job, InMemory::default(), &tuning, &Stop::default());
        let request = &Request::at("2025-01-10T02:00:00Z".parse().unwrap());
        let (context, files) = (Context { deployment, request, progress: &|_, _| {} }, [folder.path().join("log.csv")]);
        let import = |rows: &str| {
            std::fs::write(&files[0], format!("user,day\n{rows}")).unwrap();
            let (columns, times) = (Wanted::default(), TimeReader::new(deployment.job.timezone, None));
            let reading = Reading::new(columns, times, context.today());
            Import::read(context, Intake { files: &files, reading, progress: &|_, _| {} }, Options::default())?
                .write(context)
        };
        assert_eq!(import("1,2025-01-07\n2,2025-01-07").unwrap().bits_added, 2);
        assert!(
            import("3,2025-01-07\n3,2025-01-08").unwrap_err().to_string().contains("only the days that go to history")
        );
        let history = deployment.required_history(Access::Read).unwrap();
        assert_eq!(history.day(history.newest_day()).unwrap().unwrap().activity().unwrap().blocks.users, 2);
    }
}
