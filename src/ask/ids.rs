//! The one place where a shard and a bit become a user's id.

use crate::compute::{Places, Tuning, set_bits};
use crate::model::{BlockId, Error, Job, Result, Sharding, Stop};
use crate::store::IdMap;
use crate::store::redis::Client;

pub struct Namer {
    sharding: Sharding,
    map: Option<(IdMap, Client)>,
    /// From a source that chose its users' places itself.
    pub(super) places: Option<Places>,
}

impl Namer {
    pub fn new(job: &Job, tuning: &Tuning) -> Result<Self> {
        let with_client = |map| Ok((map, Client::of_source(job, tuning, &Stop::default())?));
        let map = IdMap::of(&job.source).map(with_client).transpose()?;
        Ok(Self { sharding: Sharding::of(&job.source)?, map, places: None })
    }

    /// The ids of a block's set bits.
    pub fn ids(&mut self, block: BlockId, bits: &[u8]) -> Result<Vec<String>> {
        let set = set_bits(bits).map(|bit| 8 * block.offset() + bit);
        if let Some(places) = &self.places {
            let vacant = |bit| Error::bug(format!("nobody has bit {bit} of shard {}", block.shard));
            return set.map(|bit| places(block.shard, bit).ok_or_else(|| vacant(bit))).collect();
        }
        let numbers: Vec<_> = set.map(|bit| self.sharding.number(block.shard, bit)).collect::<Result<_>>()?;
        match &mut self.map {
            Some((map, client)) => map.originals(client, &numbers),
            None => Ok(numbers.iter().map(u64::to_string).collect()),
        }
    }
}
