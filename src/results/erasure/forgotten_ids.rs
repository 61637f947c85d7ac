//! Tells an import whose rows to leave out.

use std::collections::BTreeMap;

use super::tombstones::Tombstones;
use crate::model::{Day, Ids, Job, Result, Sharding, despite_newer_history};
use crate::store::history::Access;
use crate::store::{Deployment, Forgotten, TombstonesById};

/// The ids that a job has been asked to forget, each with the last day whose rows must be left out.
///
/// An id must be looked up before it is given a number, or the id map would hold it again.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ForgottenIds {
    integers: BTreeMap<u64, Day>,
    texts: TombstonesById,
    /// Whether "007" and "7" are one user.
    are_integers: bool,
}

impl ForgottenIds {
    /// Reads the tombstones in the job's history and on its servers, whichever it has. It needs no lease and writes
    /// nothing.
    pub fn read(deployment: &Deployment) -> Result<Self> {
        let tombstones = despite_newer_history(|| {
            let history = deployment.history(Access::Read)?;
            Tombstones::read(deployment, history.as_ref())
                .or_else(|error| history.iter().try_for_each(|it| it.check_is_newest()).and(Err(error)))
        })?;
        Ok(Self::of(&deployment.job, &tombstones.all(&deployment.job)))
    }

    pub(super) fn of(job: &Job, forgotten: &Forgotten) -> Self {
        let has_calendars = job.source.calendars.is_some();
        let are_integers = job.source.ids == Ids::Integer && !has_calendars;
        let integer_at = |(shard, bit): (u64, u32)| match Sharding::of(&job.source) {
            // Calendars keep the users whose id is their bit in the first shard.
            _ if has_calendars => (shard == 0).then_some(bit.into()),
            Ok(sharding) if are_integers => sharding.number(shard, bit.into()).ok(),
            _ => None,
        };
        let integers = forgotten.iter().filter_map(|user| Some((integer_at(user.place()?)?, user.through)));
        Self { integers: integers.collect(), texts: forgotten.by_id(), are_integers }
    }

    pub fn is_empty(&self) -> bool {
        self.integers.is_empty() && self.texts.is_empty()
    }

    /// The last day on which the rows of this id are left out, if it has been forgotten. It may take a hash, so ask
    /// once for each id and not for each row.
    pub fn through(&self, id: &[u8]) -> Option<Day> {
        let as_integer = || {
            let text = str::from_utf8(id).ok()?;
            text.parse().ok().filter(|integer: &u64| self.are_integers || integer.to_string() == text)
        };
        let by_place = as_integer().and_then(|integer| self.integers.get(&integer).copied());
        self.texts.of(id).map(|user| user.through).chain(by_place).max()
    }

    /// As `through`, for an id that has been read as an integer. It is not for the numbers of an id map.
    pub fn through_integer(&self, id: u64) -> Option<Day> {
        match self.texts.is_empty() {
            true => self.integers.get(&id).copied(),
            false => self.through(itoa::Buffer::new().format(id).as_bytes()),
        }
    }
}
