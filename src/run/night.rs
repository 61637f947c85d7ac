//! One run, from its lease to its record.
//!
//! ```text
//! sync (keys -> history)  ->  count (one snapshot -> figures)  ->  publish (history, then Redis)
//! ```
//!
//! A job without history skips the first step, counts straight from its keys, and publishes to Redis alone.

use chrono::SubsecRound;

use super::agenda::Agenda;
use super::count::{Counter, Tallies};
use super::outcome::Outcome;
use super::parts::{self, PartEnding};
use super::request::Context;
use super::sync::Syncer;
use super::{lease, server_loss};
use crate::model::{Error, Kind, Result, kind_of};
use crate::results::{HistoryHome, Home, Lock, RedisHome, RedisRecords, Results, RunRecord, Site, erasure};
use crate::store::Deployment;
use crate::store::history::{Access, Damage, HistorySource};

/// Whether this process published, or left that to another part of the run.
#[derive(PartialEq)]
enum Role {
    Publisher,
    Helper,
}

/// Publishes the figures of every due day. `Outcome::completeness` says whether any day was not whole.
pub fn run(context: Context) -> Result<Outcome> {
    let Context { request, .. } = context;
    request.check_window(context.job())?;
    check_job_without_keys(context)?;
    let mut outcome = Outcome::default();
    let mut resuming = false;
    loop {
        let mut lock = lease::acquire(context, request.command(), resuming)?;
        let worked = work(context, &mut lock, resuming, &mut outcome).map_err(|error| lock.explain(error));
        resuming = lock.is_wanted() && kind_of(&worked) == Some(Kind::LeaseHeld);
        let recorded = record(context, &lock, &outcome, &worked);
        if let Err(error) = lock.release() {
            tracing::warn!("the lease is left to expire: {error}");
        }
        if !resuming {
            outcome.log();
            return worked.and(recorded).map(|()| outcome);
        }
        tracing::info!("stepping aside for a nightly run");
    }
}

/// This comes before the lease, since taking that would create a history where a disk is merely not mounted.
fn check_job_without_keys(context: Context) -> Result<()> {
    if context.job().has_keys() {
        return Ok(());
    }
    if context.request.part.is_some() {
        return Err(Error::invalid("--part needs a job with Redis, where the parts leave their counts"));
    }
    context.deployment.required_history(Access::Read)?.check_has_imports()
}

/// A job with keys defines nearly all of its names, so one that nothing has brought is refused as a mistake. A job
/// without keys may be waiting for the first row of an event.
fn check_imported_names(context: Context, site: &Site) -> Result<()> {
    let job = context.job();
    match job.name_never_imported(&site.history.catalog().imported()) {
        Some(problem) if job.has_keys() => return Err(Error::invalid(problem)),
        Some(problem) => tracing::warn!("{problem}"),
        None => {}
    }
    Ok(())
}

fn work(context: Context, lock: &mut Lock, resuming: bool, outcome: &mut Outcome) -> Result<Role> {
    if resuming {
        context.request.check_window(context.job())?;
    }
    let mut tallies = None;
    if let Some(part) = &context.request.part {
        match parts::count_share(context, part, lock, outcome)? {
            PartEnding::AnotherPublishes => return Ok(Role::Helper),
            PartEnding::Publishes(all) => tallies = Some(all),
        }
    }
    let night = Night { context, lock, resuming, tallies, outcome };
    if context.job().history.is_some() {
        night.with_history()?
    } else {
        night.without_history()?
    }
    if let Some(part) = &context.request.part {
        lock.discard_tallies(Some(&part.run_name(context.job(), context.request)))?;
    }
    Ok(Role::Publisher)
}

/// A run that has the whole lease.
struct Night<'a> {
    context: Context<'a>,
    lock: &'a Lock,
    resuming: bool,
    /// The counts that the parts of a divided run have taken.
    tallies: Option<Tallies>,
    outcome: &'a mut Outcome,
}

impl Night<'_> {
    fn without_history(self) -> Result<()> {
        let Self { context, lock, resuming, tallies, outcome } = self;
        let lease = lock.in_redis().ok_or_else(|| Error::bug("a job has neither Redis nor history"))?;
        let records = lease.redis().as_home()?;
        let source = &mut *context.deployment.keys(context.readers(), records.clone())?;
        let agenda = &mut Agenda::read(context, &*records, source, resuming)?;
        outcome.has_begun = true;
        let home = &RedisHome::new(lease, agenda.stored.clone());
        server_loss::check_id_map(context, &mut agenda.remembered.server, |noticed_on| {
            let mut remembered = records.remembered()?;
            remembered.server.loss_noticed_on = Some(noticed_on);
            home.save(&remembered, &agenda.stored)
        })?;

        Counter { context, lock, home, source, agenda, outcome }.count_and_publish(&tallies.unwrap_or_default())?;
        erasure::register(context.deployment, lock, None, None)?;
        // This follows the count, which enters first days from keys that may still hold forgotten users.
        erasure::reconcile_without_history(context.deployment, lock)
    }

    fn with_history(mut self) -> Result<()> {
        let Self { context, lock, resuming, .. } = self;
        // The history and the settings are checked before it is opened for writing, so that a refusal changes nothing.
        let site = Site::inspect(context.deployment, context.request.intent())?;
        check_imported_names(context, &site)?;
        let mut agenda = Agenda::read_at(context, &site, resuming)?;
        let home = site.open(lock, context.today())?;
        self.outcome.has_begun = true;
        if context.request.part.is_none() {
            // This follows the refusals above, and must come before the sync changes the copies that the tallies are of.
            lock.discard_tallies(None)?;
        }

        let synced = match self.tallies {
            None => Syncer { context, lock, home: &home, agenda: &mut agenda, outcome: self.outcome }.sync(),
            // The parts of a divided run have synced already, and their counts are of those copies.
            Some(_) => Ok(()),
        };
        let counted = synced.and_then(|()| self.count_copies(&home, &mut agenda));
        // The copies are kept even if what followed them has failed.
        counted.and(home.finish_commit())?;
        Syncer { context, lock, home: &home, agenda: &mut agenda, outcome: self.outcome }.check_unread_copies()?;
        drop_expired_days(context, &home, &agenda)?;
        // Each batch has gone to Redis already. This puts back any day that Redis has lost.
        home.write_output()?;
        refresh_unions(context, &home, &agenda)?;
        home.close();
        Ok(())
    }

    /// A copy that turns out to be damaged is made again if its keys remain, and is unknown otherwise.
    fn count_copies(&mut self, home: &HistoryHome, agenda: &mut Agenda) -> Result<()> {
        let Self { context, lock, .. } = *self;
        let tallies = self.tallies.take().unwrap_or_default();
        let mut damage = Damage::new();
        loop {
            let deployment = &context.deployment.reading(&home.history());
            let mut copies = HistorySource::new(deployment.job.clone(), home.history());
            copies.damage = damage.clone();
            copies.stops_at_damage = true;
            copies.is_for_the_writer = true;
            let counter = Counter {
                context: Context { deployment, ..context },
                lock,
                home,
                source: &mut copies,
                agenda,
                outcome: self.outcome,
            };
            match counter.count_and_publish(&tallies) {
                Err(error) if copies.damage != damage => tracing::warn!("{error}; copying what keys remain"),
                ended => return ended,
            }
            damage.clone_from(&copies.damage);
            agenda.due.retain(|day| !self.outcome.days.contains(day));
            Syncer { context, lock, home, agenda, outcome: self.outcome }.repair(&damage)?;
        }
    }
}

/// Applies `keep_days`. This comes after the count, which may read older days than history keeps.
fn drop_expired_days(context: Context, home: &HistoryHome, agenda: &Agenda) -> Result<()> {
    let oldest_kept = agenda.oldest_kept(context.job());
    let has_changed = {
        let catalog = &mut home.writer().catalog;
        let days_before = catalog.days.len();
        catalog.drop_days_before(oldest_kept);
        catalog.copied_for.take().is_some() || catalog.days.len() < days_before
    };
    if has_changed { home.commit() } else { Ok(()) }
}

/// This comes last, and a failure is only a warning, since questions give the same answers without unions.
fn refresh_unions(context: Context, home: &HistoryHome, agenda: &Agenda) -> Result<()> {
    // A day that is not final yet may well gain users, which would outdate its unions.
    let last_final = agenda.last_closed - i32::from(context.job().lookback_days);
    let Deployment { job, tuning, stop, .. } = context.deployment;
    let refreshed = home.writer().refresh_unions(job, last_final, tuning, stop);
    match refreshed {
        Ok(true) => home.commit(),
        Ok(false) => Ok(()),
        Err(error) => stop.check().map(|()| tracing::warn!("{error}, so long ranges of days may be slow to ask about")),
    }
}

/// Stores how the run ended, for `status` and for monitors.
fn record(context: Context, lock: &Lock, outcome: &Outcome, worked: &Result<Role>) -> Result<()> {
    let Context { deployment, request, .. } = context;
    let is_unreadable = |redis: &RedisRecords| redis.meta().is_err();
    let error = match worked {
        Ok(Role::Publisher) => outcome.completeness().err(),
        // Record no run if another part will publish, or if the lease was lost.
        Ok(Role::Helper) | Err(Error { kind: Kind::LeaseHeld, .. }) => return Ok(()),
        // Bad backfill arguments are not a failed run, and records in a later format must not be written to.
        Err(Error { kind: Kind::Invalid, .. })
            if request.backfill.is_some() && !outcome.has_begun
                || lock.in_redis().is_some_and(|lease| is_unreadable(lease.redis())) =>
        {
            return Ok(());
        }
        Err(error) => Some(error.clone()),
    };
    let record = RunRecord {
        command: request.command(),
        started: request.started.trunc_subsecs(3),
        finished: request.clock().trunc_subsecs(3),
        exit_code: error.as_ref().map_or(0, Error::exit_code),
        error: error.as_ref().map(Error::to_string),
        days: outcome.days.len() as u64,
        bytes_read: outcome.bytes_read,
        figures: outcome.figures.clone(),
    };
    Results::open(deployment)?.record_run(lock, record)
}
