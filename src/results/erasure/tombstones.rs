//! Gathers a job's tombstones from every store that keeps them.

use crate::model::{Ids, Job, Result, Sharding};
use crate::results::redis::RedisRecords;
use crate::store::history::History;
use crate::store::{Deployment, Forgotten, Tombstone};

/// What each store has. One that has been restored from a backup lacks the newest.
pub struct Tombstones {
    pub in_history: Forgotten,
    pub on_summary_server: Forgotten,
    pub beside_id_map: Forgotten,
}

impl Tombstones {
    pub fn read(deployment: &Deployment, history: Option<&History>) -> Result<Self> {
        Ok(Self {
            in_history: history.map(History::forgotten).transpose()?.unwrap_or_default(),
            on_summary_server: match RedisRecords::open(deployment)? {
                Some(redis) => redis.tombstones()?,
                None => Forgotten::default(),
            },
            beside_id_map: match deployment.id_map()? {
                Some((map, mut client)) => map.tombstones(&mut client)?,
                None => Forgotten::default(),
            },
        })
    }

    /// All of them, each with both its place in this job and its number in the id map, as far as it has those.
    pub fn all(&self, job: &Job) -> Forgotten {
        let stored = self.in_history.iter().chain(self.on_summary_server.iter()).chain(self.beside_id_map.iter());
        stored.map(|user| with_place_and_number(job, user.clone())).collect()
    }
}

/// A tombstone beside the id map has only a number, and one from format 1 has only a place.
pub fn with_place_and_number(job: &Job, mut user: Tombstone) -> Tombstone {
    let has_numbers = job.source.ids == Ids::Mapped && job.source.calendars.is_none();
    let Some(sharding) = Sharding::of(&job.source).ok().filter(|_| has_numbers) else { return user };
    match (user.place(), user.number) {
        (Some((shard, bit)), None) => {
            user.number = sharding.number(shard, bit.into()).ok();
            user
        }
        // A number that lies beyond the job's shards is in none of its bitmaps.
        (None, Some(number)) => user.at(sharding.place(number).ok().map(|place| (place.shard, place.bit))),
        _ => user,
    }
}
