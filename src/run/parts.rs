//! A run divided among machines. Each part counts its share of the users and stores its tallies. Whichever finishes
//! last adds them up, and then goes through the night as a run of one part would, with the counting already done.

use std::collections::HashMap;
use std::sync::Arc;

use super::agenda::Agenda;
use super::count::{Counter, Tallies};
use super::lease;
use super::outcome::Outcome;
use super::request::{Context, Part};
use super::sync::Syncer;
use crate::compute::{Products, Share, add_counts};
use crate::model::{BlockId, Error, Kind, Result, kind_of};
use crate::results::{
    BatchTally, DayUpdate, Home, Lease, Ledger, Lock, Records, RedisHome, RedisRecords, Remembered, Site,
};
use crate::store::history::HistorySource;

pub enum PartEnding {
    AnotherPublishes,
    /// This part now has the whole lease, and these are the counts of all parts together.
    Publishes(Tallies),
}

pub fn count_share(context: Context, part: &Part, lock: &mut Lock, outcome: &mut Outcome) -> Result<PartEnding> {
    let share = part.share;
    let run = part.run_name(context.job(), context.request);
    let redis = lease_of(lock)?.redis().clone();
    let was_published = redis.has_published_parts(&run)?;
    // Without an id, a repeated part cannot be told from the start of another run.
    let tallies = match &context.job().history {
        _ if part.run_id.is_some() && was_published => Ok(None),
        Some(_) => tally_copies(context, share, &run, lock, outcome),
        None => tally_keys(context, share, lock, outcome),
    };
    let Some(tallies) = tallies.transpose() else {
        tracing::info!("nothing is left for part {share} to do");
        return Ok(PartEnding::AnotherPublishes);
    };
    let stored = tallies.and_then(|tallies| lease_of(lock)?.commit([redis.write_tallies(&run, share, tallies)]));
    // Another part takes the lease once it sees every tally, even before this one has confirmed its own.
    if matches!(kind_of(&stored), Some(Kind::LeaseHeld | Kind::Failed | Kind::Superseded))
        && is_in_other_hands(&redis, &run, was_published).unwrap_or(false)
    {
        tracing::info!("part {share} is done: another has gone on to publish");
        return Ok(PartEnding::AnotherPublishes);
    }
    stored?;
    let missing = redis.missing_parts(&run, share.parts())?;
    if !missing.is_empty() || !lock.promote(&run)? {
        tracing::info!("part {share} is done, and another will publish; still to finish: {missing:?}");
        return Ok(PartEnding::AnotherPublishes);
    }
    added_up(&redis, &run, share).map(PartEnding::Publishes)
}

fn lease_of(lock: &Lock) -> Result<&Lease> {
    lock.in_redis().ok_or_else(|| Error::bug("a part has no lease in Redis"))
}

/// Returns `None` if no day is due.
fn tally_keys(context: Context, share: Share, lock: &Lock, outcome: &mut Outcome) -> Result<Option<Vec<BatchTally>>> {
    let lease = lease_of(lock)?;
    let records = lease.redis().as_home()?;
    let source = &mut *context.deployment.keys(share.parts(), records.clone())?;
    let agenda = &mut Agenda::read(context, &*records, source, false)?;
    if agenda.due.is_empty() {
        return Ok(None);
    }
    // Each part stores the first days of its own users.
    let home = &RedisHome::new(lease, agenda.stored.clone());
    Counter { context, lock, home, source, agenda, outcome }.tally(share).map(Some)
}

/// Returns `None` if no day is due.
fn tally_copies(
    context: Context,
    share: Share,
    run: &str,
    lock: &mut Lock,
    outcome: &mut Outcome,
) -> Result<Option<Vec<BatchTally>>> {
    let site = lease::in_turn(context, lock, |lock| sync_once(context, run, lock, outcome))?;
    let agenda = &mut Agenda::read_at(context, &site, false)?;
    if agenda.due.is_empty() {
        return Ok(None);
    }
    let context = Context { deployment: &context.deployment.reading(&site.history), ..context };
    let mut copies = HistorySource::new(context.deployment.job.clone(), site.history);
    copies.stops_at_damage = true;
    copies.reads_ahead = false;
    let home = &ReadOnly(site.records);
    match (Counter { context, lock, home, source: &mut copies, agenda, outcome }).tally(share) {
        // Only the publisher may make a copy again. It then counts whatever has no tallies by itself.
        Err(_) if !copies.damage.is_empty() => Ok(Some(Vec::new())),
        tallies => tallies.map(Some),
    }
}

/// History has one writer at a time, and the parts must all count the same copies. So the first part to come syncs
/// for all of them, and brings the first days up to date too. Returns the history that they are to count.
fn sync_once(context: Context, run: &str, lock: &Lock, outcome: &mut Outcome) -> Result<Site> {
    let inspect = || Site::inspect(context.deployment, context.request.intent());
    let site = inspect()?;
    if site.history.catalog().copied_for.as_deref() == Some(run) {
        return Ok(site);
    }
    let agenda = &mut Agenda::read_at(context, &site, false)?;
    let home = site.open(lock, context.today())?;
    Syncer { context, lock, home: &home, agenda, outcome }.sync().and(home.finish_commit())?;
    Syncer { context, lock, home: &home, agenda, outcome }.check_unread_copies()?;
    let context = Context { deployment: &context.deployment.reading(&home.history()), ..context };
    let source = &mut HistorySource::new(context.deployment.job.clone(), home.history());
    source.is_for_the_writer = true;
    Counter { context, lock, home: &home, source, agenda, outcome }.enter_first_days()?;
    home.writer().catalog.copied_for = Some(run.into());
    home.commit()?;
    home.close();
    inspect()
}

/// The records of a history, for a part that only counts.
struct ReadOnly(Arc<dyn Records>);

impl ReadOnly {
    fn refusal() -> Error {
        Error::bug("a part wrote to history out of turn")
    }
}

impl Home for ReadOnly {
    fn records(&self) -> Arc<dyn Records> {
        self.0.clone()
    }

    /// The part that synced has stored them.
    fn store_first_days(&self, _blocks: Products) -> Result<()> {
        Ok(())
    }

    fn save(&self, _remembered: &Remembered, _ledger: &Ledger) -> Result<()> {
        Err(Self::refusal())
    }

    fn drop_first_days(&self, _blocks: &[BlockId], _ledger: &Ledger) -> Result<()> {
        Err(Self::refusal())
    }

    fn publish(&self, _ledger: &Ledger, _days: Vec<DayUpdate>) -> Result<()> {
        Err(Self::refusal())
    }
}

/// The two questions are asked in this order because a publisher marks its run before it lets the lease go.
fn is_in_other_hands(redis: &RedisRecords, run: &str, was_published: bool) -> Result<bool> {
    Ok(redis.is_publishing_parts(run)? || !was_published && redis.has_published_parts(run)?)
}

/// The counts of each batch that every part counted alike.
fn added_up(redis: &RedisRecords, run: &str, share: Share) -> Result<Tallies> {
    let mut sums = HashMap::<_, (u32, Vec<u64>)>::new();
    for index in 0..share.parts() {
        for tally in redis.tallies(run, index)? {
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
