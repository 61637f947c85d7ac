//! The right to write a job's records. It is checked inside each write, so a runner that was paused past
//! its lease cannot publish.
//!
//! A failover or a restart can keep the lease and yet lose the latest writes. So each transaction leaves a
//! receipt, each commit ends with a seal that needs all its receipts, and the next commit needs that seal.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::Duration;

use chrono::{DateTime, Utc};
use derive_more::Display;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::RedisRecords;
use crate::compute::Share;
use crate::model::{Error, Kind, Result, utc_time};
use crate::results::stored_text::{to_json, unique_text};
use crate::store::{Guard, Transaction, Write};

const LEASE: &str = "lease";
const TOKEN: &str = "token";
const HOLDER: &str = "holder";
const WANTED: &str = "wanted";
const RECEIPT: &str = "receipt";
const SEAL: &str = "seal";
const RENEWALS_A_LIFETIME: u32 = 10;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, Display)]
#[display("`{}` on {} (process {pid}) since {}", command.escape_debug(), host.escape_debug(), utc_time(*since))]
pub struct Holder {
    pub command: String,
    pub host: String,
    pub pid: u32,
    pub since: DateTime<Utc>,
    /// It steps aside when a nightly run asks.
    pub yields: bool,
}

#[derive(Debug, Clone)]
pub struct Claim {
    pub holder: Holder,
    /// The parts of one run hold the lease together under the run's name, and each has a lease of its own too.
    pub part: Option<(Share, String)>,
    pub lifetime: Duration,
}

pub enum Attempt {
    Acquired(Box<Lease>),
    /// With no holder, the lease has been left for a run that asked for it.
    Taken(Option<Holder>),
}

#[derive(Default)]
struct Signals {
    lost: AtomicBool,
    wanted: AtomicBool,
}

pub struct Lease {
    redis: RedisRecords,
    claim: Claim,
    /// The job's lease, and then a part's own.
    guards: Vec<Guard>,
    /// Holds only on a server that has every commit so far.
    seal: Mutex<Guard>,
    signals: Arc<Signals>,
    /// A backfill stepped aside for this run, and is waiting to go on.
    pub borrowed: bool,
    /// Dropping it ends the renewals.
    _renewing: Sender<()>,
}

fn token_is(key: String, token: Option<&str>) -> Guard {
    Guard { key, field: TOKEN.into(), value: token.map(str::to_owned) }
}

/// The write that makes `guard` hold.
fn establish(guard: &Guard) -> Write {
    Write::set_field(guard.key.clone(), &guard.field, guard.value.as_deref().unwrap_or_default())
}

/// Starts the token of the part that publishes `run`, so that the others can tell it from a stranger.
fn publisher_prefix(run: &str) -> String {
    format!("{run}:")
}

impl RedisRecords {
    fn part_lease_key(&self, index: u32) -> String {
        self.key(format_args!("{LEASE}:{index}"))
    }

    fn try_apply(&self, guards: &[Guard], writes: Vec<Write>) -> Result<bool> {
        self.store.apply(&[Transaction { guards: guards.into(), writes }])
    }

    pub fn holder(&self) -> Result<Option<Holder>> {
        Ok(self.hash(LEASE)?.get(HOLDER).and_then(|text| serde_json::from_str(text).ok()))
    }

    /// A read this short never waits behind the run's others, and so cannot hold up a renewal.
    fn is_lease_wanted(&self) -> Result<bool> {
        Ok(self.store.field(&[self.key(LEASE)], WANTED)?.iter().any(Option::is_some))
    }

    pub fn is_publishing_parts(&self, run: &str) -> Result<bool> {
        Ok(self.hash(LEASE)?.get(TOKEN).is_some_and(|token| token.starts_with(&publisher_prefix(run))))
    }

    pub fn acquire(&self, claim: &Claim) -> Result<Attempt> {
        let part_is_free = claim.part.as_ref().map(|(share, _)| token_is(self.part_lease_key(share.index()), None));
        let mut seen = self.hash(LEASE)?;
        loop {
            let (token, wanted) = (seen.get(TOKEN), seen.contains_key(WANTED));
            let is_ours = claim.part.as_ref().is_some_and(|(_, run)| token == Some(run));
            let is_open = is_ours || token.is_none() && !(wanted && claim.holder.yields);
            if !is_open {
                break;
            }
            let unchanged = token_is(self.key(LEASE), token.map(String::as_str));
            let expected: Vec<_> = [unchanged].into_iter().chain(part_is_free.clone()).collect();
            if let Some(mut lease) = self.take(claim, &unique_text(), &expected)? {
                lease.borrowed = wanted;
                return Ok(Attempt::Acquired(Box::new(lease)));
            }
            // Parts come and go while this one joins, so only its own lease being taken turns it away from its own run.
            let now = self.hash(LEASE)?;
            let may_retry = match &part_is_free {
                Some(_) => self.try_apply(part_is_free.as_slice(), Vec::new())?,
                None => now.get(TOKEN) != token,
            };
            if !may_retry {
                break;
            }
            seen = now;
        }
        Ok(Attempt::Taken(self.holder()?))
    }

    fn take(&self, claim: &Claim, token: &str, expected: &[Guard]) -> Result<Option<Lease>> {
        let guards = match &claim.part {
            None => vec![token_is(self.key(LEASE), Some(token))],
            Some((share, run)) => {
                vec![token_is(self.key(LEASE), Some(run)), token_is(self.part_lease_key(share.index()), Some(token))]
            }
        };
        let mut writes: Vec<_> = guards.iter().map(establish).chain(renewal(&guards, claim)).collect();
        writes.push(Write::set_field(self.key(LEASE), HOLDER, to_json(&claim.holder)));
        writes.push(Write::RemoveFields(self.key(LEASE), vec![WANTED.into(), SEAL.into()]));
        // If the first reply was lost, the repeat finds the lease taken: by this run.
        let is_held = self.try_apply(expected, writes)? || self.try_apply(&guards, Vec::new())?;
        Ok(is_held.then(|| Lease::renewed(self.clone(), claim.clone(), guards)))
    }

    /// Asks a holder that yields to step aside.
    pub fn ask_for_lease(&self) -> Result<()> {
        let Some(token) = self.hash(LEASE)?.remove(TOKEN) else { return Ok(()) };
        let unchanged = token_is(self.key(LEASE), Some(&token));
        self.try_apply(&[unchanged], vec![Write::set_field(self.key(LEASE), WANTED, 1)]).map(drop)
    }
}

/// A part's own lease, or else the job's.
fn own_guard(guards: &[Guard]) -> &Guard {
    &guards[guards.len() - 1]
}

fn renewal(guards: &[Guard], claim: &Claim) -> Vec<Write> {
    guards.iter().map(|guard| Write::Expire(guard.key.clone(), claim.lifetime)).collect()
}

impl Lease {
    fn renewed(redis: RedisRecords, claim: Claim, guards: Vec<Guard>) -> Self {
        let (_renewing, ended) = channel();
        let lease = Self {
            redis: redis.clone(),
            claim: claim.clone(),
            guards: guards.clone(),
            seal: Mutex::new(Guard { key: own_guard(&guards).key.clone(), field: SEAL.into(), value: None }),
            signals: Arc::default(),
            borrowed: false,
            _renewing,
        };
        let signals = lease.signals.clone();
        std::thread::spawn(move || {
            while ended.recv_timeout(claim.lifetime / RENEWALS_A_LIFETIME) == Err(RecvTimeoutError::Timeout) {
                // A renewal that fails is no loss yet: the next one, or the next write, will tell.
                if let Ok(false) = redis.try_apply(&guards, renewal(&guards, &claim)) {
                    return signals.lost.store(true, Relaxed);
                }
                if claim.holder.yields && redis.is_lease_wanted().unwrap_or(false) {
                    signals.wanted.store(true, Relaxed);
                }
            }
        });
        lease
    }

    pub fn redis(&self) -> &RedisRecords {
        &self.redis
    }

    pub fn is_wanted(&self) -> bool {
        self.signals.wanted.load(Relaxed)
    }

    /// Fails if there is no point in working on: the lease is lost, or another run is waiting for it.
    pub fn check(&self) -> Result<()> {
        match (self.signals.lost.load(Relaxed), self.is_wanted()) {
            (true, _) => Err(self.loss()),
            (_, true) => Err(Error::lease_held("a nightly run asked for the lease")),
            _ => Ok(()),
        }
    }

    fn loss(&self) -> Error {
        match self.redis.holder() {
            _ if matches!(self.redis.try_apply(&self.guards, Vec::new()), Ok(true)) => Error::failed(
                "the summary server lost writes of this run in a restart or failover; the next run repeats them",
            ),
            Ok(Some(holder)) => Error::lease_held(format!("this run lost its lease, which is now held by {holder}")),
            _ => Error::failed(
                "this run's lease expired, or a full server evicted it (as volatile-ttl does first), so it stopped publishing",
            ),
        }
    }

    /// Applies each list of writes whole or not at all, in any order.
    pub fn commit(&self, transactions: impl IntoIterator<Item = Vec<Write>>) -> Result<()> {
        let (mut seal, commit) = (self.seal.lock(), unique_text());
        let mark = |field| Guard { key: own_guard(&self.guards).key.clone(), field, value: Some(commit.clone()) };
        let (mut receipts, mut guarded) = (Vec::new(), Vec::new());
        for (at, mut writes) in transactions.into_iter().enumerate() {
            let receipt = mark(format!("{RECEIPT}:{at}"));
            writes.insert(0, establish(&receipt));
            receipts.push(receipt);
            guarded.push(Transaction { guards: self.guards_and([seal.clone()]), writes });
        }
        if guarded.is_empty() {
            return Ok(());
        }
        let next_seal = mark(SEAL.into());
        let is_sealed = self.redis.store.apply(&guarded)?
            && self.redis.try_apply(&self.guards_and(receipts), vec![establish(&next_seal)])?;
        if !is_sealed {
            return Err(self.loss());
        }
        *seal = next_seal;
        Ok(())
    }

    /// What was found amiss in the store may only be a write of this run that the server has lost.
    pub fn explain(&self, error: Error) -> Error {
        let is_intact = || self.redis.try_apply(&self.guards_and([self.seal.lock().clone()]), Vec::new());
        if error.kind == Kind::Invalid && matches!(is_intact(), Ok(false)) { self.loss() } else { error }
    }

    fn guards_and(&self, more: impl IntoIterator<Item = Guard>) -> Vec<Guard> {
        self.guards.iter().cloned().chain(more).collect()
    }

    /// Turns a part's lease into the job's, unless another part did so first.
    pub fn promote(&mut self, run: &str) -> Result<bool> {
        let token = publisher_prefix(run) + &unique_text();
        let Some(whole) = self.redis.take(&Claim { part: None, ..self.claim.clone() }, &token, &self.guards)? else {
            return Ok(false);
        };
        std::mem::replace(self, whole).release()?;
        Ok(true)
    }

    pub fn release(self) -> Result<()> {
        let Self { redis, guards, .. } = &self;
        let own = std::slice::from_ref(own_guard(guards));
        if self.is_wanted() {
            return redis
                .try_apply(own, vec![Write::RemoveFields(redis.key(LEASE), vec![TOKEN.into(), HOLDER.into()])])
                .map(drop);
        }
        redis.try_apply(own, vec![Write::Delete(own[0].key.clone())])?;
        if let Some((share, _)) = self.claim.part {
            let vacant = (0..share.parts()).map(|index| token_is(redis.part_lease_key(index), None));
            let last_to_leave: Vec<_> = vacant.chain([guards[0].clone()]).collect();
            redis.try_apply(&last_to_leave, vec![Write::Delete(redis.key(LEASE))])?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests;
