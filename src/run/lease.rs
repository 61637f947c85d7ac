//! Gets the right to write, which one command has at a time.

use std::time::Instant;

use super::request::Context;
use crate::model::{Error, Result};
use crate::results::{Attempt, Claim, Holder, Lease, Lock, RedisRecords};
use crate::store::history::Access;

/// Does `work` under the job's lease, for a command that writes but is no run.
pub fn with_lease<T>(context: Context, command: &str, work: impl FnOnce(&Lock) -> Result<T>) -> Result<T> {
    let lock = acquire(context, command.into(), false)?;
    let worked = work(&lock).map_err(|error| lock.explain(error));
    let released = lock.release();
    worked.and_then(|done| released.map(|()| done))
}

/// `resuming` is for a backfill that stepped aside for a nightly run, and waits for as long as that takes.
pub(super) fn acquire(context: Context, command: String, resuming: bool) -> Result<Lock> {
    let holder = context.request.holder(command);
    match RedisRecords::open(context.deployment)? {
        Some(redis) => Ok(Lock::Redis { lease: acquire_in_redis(context, &redis, holder, resuming)?, turn: None }),
        None => acquire_in_history(context, &holder),
    }
}

fn acquire_in_redis(context: Context, redis: &RedisRecords, holder: Holder, resuming: bool) -> Result<Box<Lease>> {
    let Context { deployment, request, .. } = context;
    let part = request.part.as_ref().map(|part| (part.share, part.run_name(context.job(), request)));
    let claim = Claim { holder, part, lifetime: deployment.tuning.lease };
    let waiting = Instant::now();
    loop {
        match redis.acquire(&claim)? {
            Attempt::Acquired(lease) => return Ok(lease),
            Attempt::Taken(_) if resuming => {}
            // A backfill steps aside when it is asked, and the lease of one that died ends within a lifetime.
            Attempt::Taken(holder)
                if request.backfill.is_none()
                    && holder.as_ref().is_none_or(|holder| holder.yields)
                    && waiting.elapsed() < 2 * claim.lifetime =>
            {
                redis.ask_for_lease()?;
            }
            Attempt::Taken(holder) => return Err(held_by(holder)),
        }
        deployment.stop.sleep(claim.lifetime / 100)?;
    }
}

fn acquire_in_history(context: Context, holder: &Holder) -> Result<Lock> {
    let history = context.deployment.required_history(Access::Write)?;
    let lifetime = context.deployment.tuning.lease;
    let description = serde_json::to_vec(holder).map_err(|error| Error::bug(error.to_string()))?;
    match history.try_lease(&description, lifetime)? {
        Some(lease) => Ok(Lock::History(lease)),
        None => Err(held_by(history.lease_holder(lifetime)?.and_then(|bytes| serde_json::from_slice(&bytes).ok()))),
    }
}

fn held_by(holder: Option<Holder>) -> Error {
    let holder = holder.map_or("a run that is about to start".into(), |holder| holder.to_string());
    Error::lease_held(format!("the job's lease is held by {holder}"))
}

/// Does `work` while no other part of this run may write to history.
pub(super) fn in_turn<T>(context: Context, lock: &mut Lock, work: impl FnOnce(&Lock) -> Result<T>) -> Result<T> {
    let Lock::Redis { lease, turn } = lock else { return work(lock) };
    let Context { deployment, request, .. } = context;
    let claim = Claim { holder: request.holder(request.command()), part: None, lifetime: deployment.tuning.lease };
    *turn = loop {
        if let Attempt::Acquired(turn) = lease.redis().copying().acquire(&claim)? {
            break Some(turn);
        }
        lease.check()?;
        deployment.stop.sleep(claim.lifetime / 100)?;
    };
    let worked = work(lock);
    let released = lock.end_turn();
    worked.and_then(|done| released.map(|()| done))
}
