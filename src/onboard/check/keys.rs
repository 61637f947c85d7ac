//! Checks for keys that have the wrong type, lie beyond the declared shards, or are too large.

use super::Exam;
use crate::model::{Family, Kind, Result, USE_MAPPED_IDS, byte_size, counted};
use crate::onboard::estimate::{GOOD_SHARD_SIZE, HARMLESS_KEY_BYTES};
use crate::onboard::inspect::{Inventory, Key, KeyCount, Numbers, Probe, not_bitmaps};

/// If a key has more than this many bits for each user, a set of their ids would be smaller.
const SPARSE_BITS_A_USER: u64 = 1000;

impl Exam<'_> {
    /// `activity_bytes` is the length of the activity's longest key, for a family whose users should be among its own.
    pub(super) fn contents(
        &mut self,
        probe: &mut Probe,
        family: Family,
        inventory: &Inventory,
        activity_bytes: Option<u64>,
    ) -> Result<()> {
        self.types(family, &inventory.refused, &inventory.specimens);
        self.strays(inventory);
        // A dimension may have thousands of values, and its template is the same for all.
        if !matches!(family, Family::Value(_)) {
            self.numbers(probe, family, &inventory.specimens, activity_bytes)?;
        }
        let heaviest = inventory.days.values().filter(|holding| holding.bytes > HARMLESS_KEY_BYTES);
        match heaviest.max_by_key(|holding| holding.largest.len) {
            Some(holding) => self.size(probe, &holding.largest),
            None => Ok(()),
        }
    }

    pub(super) fn strays(&mut self, inventory: &Inventory) {
        if inventory.strays.count > 0 {
            self.findings.problem(
                "shards",
                format!("users beyond source.shards are not counted: {}", inventory.strays),
                format!(
                    "Set shards = {} or more, or leave it out so that each run finds them. Then backfill.",
                    inventory.highest_shard.saturating_add(1)
                ),
            );
        }
    }

    fn numbers(&mut self, probe: &mut Probe, family: Family, keys: &[Key], activity_bytes: Option<u64>) -> Result<()> {
        if let Some(numbers) = Numbers::find(probe, keys, activity_bytes)? {
            let name = self.job.family_name(family);
            self.findings.warning(
                "type",
                format!("{name} names keys that do not look like bitmaps: they seem to hold {numbers}"),
                "A run would count their bits as users. Keys written with BITFIELD go under [amounts].",
            );
        }
        Ok(())
    }

    pub(super) fn types(&mut self, family: Family, refused: &KeyCount, specimens: &[Key]) {
        let name = self.job.family_name(family);
        if let Some(key) = &refused.first {
            self.findings.problem(
                "type",
                format!("{name} names keys that are not bitmaps: {refused}, which holds {}", key.content),
                format!("Point {name} at keys written with SETBIT, or rename or delete the ones that are not."),
            );
        } else if let Some(key) = not_bitmaps(specimens) {
            self.findings.warning(
                "type",
                format!(
                    "{name} names keys that do not look like bitmaps: {:?} seems to hold {}",
                    key.name, key.content
                ),
                format!("A run would count their bits as users. Point {name} at keys written with SETBIT."),
            );
        }
    }

    fn size(&mut self, probe: &mut Probe, key: &Key) -> Result<()> {
        let (name, size) = (&key.name, byte_size(key.len));
        let counts = match probe.counts(name, key.len) {
            // A run does not need BITCOUNT, so it is no problem if the server refuses it.
            Err(error) if error.kind == Kind::Invalid => Vec::new(),
            counts => counts?,
        };
        let (users, used_ranges) = (counts.iter().sum::<u64>(), counts.iter().filter(|count| **count > 0).count());
        if !counts.is_empty() && (users * SPARSE_BITS_A_USER < 8 * key.len || 10 * used_ranges < counts.len()) {
            self.findings.warning(
                "sparse key",
                format!("{name:?} takes {size} for {}: a bitmap is as long as its highest id", counted(users, "user")),
                format!(
                    "A raw 64-bit or hashed id was probably used as the offset. Have the writer use dense numbers \
                     or, with `import` and `track`, {USE_MAPPED_IDS}."
                ),
            );
        } else if key.len > HARMLESS_KEY_BYTES {
            self.findings.warning(
                "large key",
                format!("{name:?} takes {size}"),
                format!(
                    "A run reads it in ranges, but Redis stalls when it grows, moves or is freed. Spread users over \
                     keys with {{shard}} and shard_size = {GOOD_SHARD_SIZE}; see `bitcohort estimate`."
                ),
            );
        }
        Ok(())
    }
}
