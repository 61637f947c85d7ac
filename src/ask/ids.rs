//! The one place where a shard and a bit become a user's id.

use crate::compute::{Places, set_bits};
use crate::model::{BlockId, Error, Result, Sharding};
use crate::store::history::{History, IdList};
use crate::store::redis::Client;
use crate::store::{Deployment, IdMap, PAGE};

pub struct Namer {
    sharding: Sharding,
    ids: Ids,
    /// From a source that chose its users' places itself.
    pub(super) places: Option<Places>,
}

/// What a user's number stands for.
enum Ids {
    Integers,
    InRedis(Box<(IdMap, Client)>),
    /// The id map of a job with no Redis.
    InHistory(History),
}

impl Namer {
    pub fn new(deployment: &Deployment, history: Option<&History>) -> Result<Self> {
        let ids = match (deployment.id_map()?, history) {
            (Some(map), _) => Ids::InRedis(map.into()),
            (None, Some(history)) if !deployment.job.has_keys() => Ids::InHistory(history.clone()),
            (None, _) => Ids::Integers,
        };
        Ok(Self { sharding: Sharding::of(&deployment.job.source)?, ids, places: None })
    }

    /// The ids of a block's set bits.
    pub fn ids(&mut self, block: BlockId, bits: &[u8]) -> Result<Vec<String>> {
        let set = set_bits(bits).map(|bit| 8 * block.offset() + bit);
        if let Some(places) = &self.places {
            let vacant = |bit| Error::bug(format!("nobody has bit {bit} of shard {}", block.shard));
            return set.map(|bit| places(block.shard, bit).ok_or_else(|| vacant(bit))).collect();
        }
        let numbers: Vec<_> = set.map(|bit| self.sharding.number(block.shard, bit)).collect::<Result<_>>()?;
        match &mut self.ids {
            Ids::Integers => Ok(numbers.iter().map(u64::to_string).collect()),
            Ids::InRedis(map) => map.0.originals(&mut map.1, &numbers),
            Ids::InHistory(history) => ids_in_history(history, &numbers),
        }
    }
}

/// `numbers` ascend.
fn ids_in_history(history: &History, numbers: &[u64]) -> Result<Vec<String>> {
    let by_page: Vec<_> = numbers.chunk_by(|a, b| a / PAGE == b / PAGE).collect();
    let pages =
        history.whole_pages(IdList::Mapped, &Vec::from_iter(by_page.iter().map(|numbers| numbers[0] / PAGE)))?;
    let mut ids = Vec::with_capacity(numbers.len());
    for (numbers, page) in by_page.into_iter().zip(&pages) {
        let lines: Vec<_> = page.lines().collect();
        for number in numbers {
            ids.push((*lines.get((number % PAGE) as usize).ok_or_else(|| history.lost_ids())?).to_owned());
        }
    }
    Ok(ids)
}
