//! From a user's id to their shard and bit.

use super::source::{Ids, Placement, Shards, SourceSettings};
use crate::model::{Error, Result, byte_size, grouped};

/// The most bits that a key may have, which is 32 MiB. A bitmap is as long as its highest set bit, so without a limit
/// one stray id could make every day's key huge. Only a larger `shard_size` raises the limit.
pub const MAX_KEY_BITS: u64 = 1 << 28;

pub const USE_MAPPED_IDS: &str = "set ids = \"mapped\" under [source] to give each user a dense number";

/// A user's shard and bit, which are the same in every bitmap of a job.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    pub shard: u64,
    pub bit: u32,
}

/// Converts between users' numbers and their places, for commands that write or look up single users.
#[derive(Debug, Clone, Copy)]
pub struct Sharding {
    placement: Placement,
    shards: Shards,
    ids: Ids,
}

impl Sharding {
    pub fn of(source: &SourceSettings) -> Result<Self> {
        let unsaid = "the job does not say which shard holds a user: under [source], set shard_size \
                      (shard = id / shard_size) or shard_by = \"modulo\" (shard = id % shards)";
        let placement = source.placement.ok_or_else(|| Error::invalid(unsaid))?;
        Ok(Self { placement, shards: source.shards, ids: source.ids })
    }

    /// The place of an integer id, or of the number that the id map gave to an id. The error says why it has no place.
    #[inline]
    pub fn place(&self, number: u64) -> Result<Place, String> {
        let (shard, bit, key_bits) = match self.placement {
            Placement::Unsharded => (0, number, MAX_KEY_BITS),
            Placement::Range { shard_size } => (number / shard_size, number % shard_size, shard_size),
            Placement::Modulo { shards } => (number % shards, number / shards, MAX_KEY_BITS),
        };
        match (self.shards, u32::try_from(bit)) {
            (Shards::Declared(shards), _) if shard >= shards => Err(self.past_last_shard(number, shard, shards)),
            (_, Ok(bit)) if u64::from(bit) < key_bits => Ok(Place { shard, bit }),
            _ => Err(self.past_key_limit(number, bit)),
        }
    }

    /// The number of the user at a set bit.
    pub fn number(&self, shard: u64, bit: u64) -> Result<u64> {
        let problem = match (self.placement, u64::try_from(self.placement.user(shard, bit))) {
            (Placement::Range { shard_size }, _) if bit >= shard_size => {
                format!("shard_size = {shard_size} has no such bit")
            }
            (_, Ok(number)) => return Ok(number),
            (_, Err(_)) => "its id would pass 64 bits".into(),
        };
        Err(Error::invalid(format!(
            "bit {bit} of shard {shard} is set, but {problem}: the job does not match the writer"
        )))
    }

    #[cold]
    fn past_last_shard(&self, number: u64, shard: u64, shards: u64) -> String {
        let problem = format!("belongs in shard {shard}, but the job reads shards 0 to {}", shards - 1);
        self.refusal(number, &problem, "raise source.shards")
    }

    #[cold]
    fn past_key_limit(&self, number: u64, bit: u64) -> String {
        let (size, limit) = (byte_size(bit / 8 + 1), grouped(MAX_KEY_BITS));
        let problem = format!("would inflate a key to {size}, past the limit of 32 MiB ({limit} bits)");
        self.refusal(number, &problem, "spread users over more keys with {shard}")
    }

    fn refusal(&self, number: u64, problem: &str, remedy: &str) -> String {
        match self.ids {
            Ids::Integer => format!("id {number} {problem}. If ids are dense, {remedy}; if not, {USE_MAPPED_IDS}"),
            Ids::Mapped => format!("the id map's user number {number} {problem}: {remedy}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sharding(placement: Placement, shards: Shards) -> Sharding {
        Sharding { placement, shards, ids: Ids::Integer }
    }

    #[test]
    fn a_place_leads_back_to_its_user() {
        for (placement, shards, shard, bit) in [
            (Placement::Unsharded, Shards::Unsharded, 0, 1234),
            (Placement::Range { shard_size: 100 }, Shards::Discovered, 12, 34),
            (Placement::Modulo { shards: 10 }, Shards::Declared(10), 4, 123),
        ] {
            assert_eq!(sharding(placement, shards).place(1234), Ok(Place { shard, bit }));
            assert_eq!(placement.user(shard, bit.into()), 1234);
        }
    }

    #[test]
    fn an_id_that_would_inflate_a_key_is_refused_with_advice() {
        let unsharded = sharding(Placement::Unsharded, Shards::Unsharded);
        assert!(unsharded.place(MAX_KEY_BITS - 1).is_ok());
        for id in [MAX_KEY_BITS, 1 << 32, u64::MAX] {
            assert!(unsharded.place(id).unwrap_err().contains("ids = \"mapped\""));
        }
        let modulo = sharding(Placement::Modulo { shards: 4 }, Shards::Declared(4));
        assert!(modulo.place(4 * MAX_KEY_BITS - 1).is_ok() && modulo.place(4 * MAX_KEY_BITS).is_err());
    }

    #[test]
    fn an_id_in_a_shard_that_the_job_never_reads_is_refused() {
        let two_shards = sharding(Placement::Range { shard_size: 100 }, Shards::Declared(2));
        assert!(two_shards.place(199).is_ok());
        assert!(two_shards.place(200).unwrap_err().contains("raise source.shards"));
    }
}
