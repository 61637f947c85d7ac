//! The right to write a job's records. The lease is in Redis if the job has a server, and otherwise in its history.

use super::redis::Lease;
use crate::model::{Error, Result};
use crate::store::history::{Fence, HistoryLease};

pub enum Lock {
    Redis {
        lease: Box<Lease>,
        /// The parts of a divided run hold the lease together, so the one that writes to history has this one too.
        turn: Option<Box<Lease>>,
    },
    History(HistoryLease),
}

impl Lock {
    pub fn in_redis(&self) -> Option<&Lease> {
        match self {
            Self::Redis { lease, .. } => Some(lease),
            Self::History(_) => None,
        }
    }

    /// Fails if there is no point in working on. It asks no server.
    pub fn check(&self) -> Result<()> {
        self.in_redis().map_or(Ok(()), Lease::check)
    }

    /// Whether a nightly run has asked this backfill to step aside.
    pub fn is_wanted(&self) -> bool {
        self.in_redis().is_some_and(Lease::is_wanted)
    }

    /// Replaces an error with the loss of the lease, if that may have caused it.
    pub fn explain(&self, error: Error) -> Error {
        match self.in_redis() {
            Some(lease) => lease.explain(error),
            None => error,
        }
    }

    /// Lets another part of the run write to history.
    pub fn end_turn(&mut self) -> Result<()> {
        match self {
            Self::Redis { turn, .. } => turn.take().map_or(Ok(()), |turn| turn.release()),
            Self::History(_) => Ok(()),
        }
    }

    /// Turns a part's lease into the job's, unless another part of `run` did so first.
    pub fn promote(&mut self, run: &str) -> Result<bool> {
        match self {
            Self::Redis { lease, .. } => lease.promote(run),
            Self::History(_) => Ok(true),
        }
    }

    /// Removes all tallies that parts have stored, so that none is added to those of a later run. `published` names the
    /// run that they were used for, if any.
    pub fn discard_tallies(&self, published: Option<&str>) -> Result<()> {
        let Some(lease) = self.in_redis() else { return Ok(()) };
        lease.commit(Some(lease.redis().write_off_parts(published)?).filter(|writes| !writes.is_empty()))
    }

    pub fn release(self) -> Result<()> {
        match self {
            Self::Redis { lease, turn } => turn.into_iter().chain([lease]).try_for_each(|lease| lease.release()),
            Self::History(lease) => lease.release(),
        }
    }
}

impl Fence for Lock {
    fn confirm(&self) -> Result<()> {
        match self {
            Self::Redis { lease, turn } => turn.iter().chain([lease]).try_for_each(|lease| lease.commit([Vec::new()])),
            Self::History(lease) => lease.confirm(),
        }
    }
}
