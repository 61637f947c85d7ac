//! Writes a day's bitmaps to its pack, and spares those that have not changed. `day.rs` decides what each is made of.

use super::day::DayCopier;
use super::digest::{Hashing, KeysDigest, watched_in};
use crate::model::{Family, Input, Result};
use crate::results::Lock;
use crate::run::outcome::Outcome;
use crate::run::request::Context;
use crate::store::history::{Bitmap, Copied, Copying, DayCopy, Reader};

/// A copy with fewer users takes about one page of a disk. Writing it again with its day's record costs less than keeping
/// a second object for the day.
const FEWEST_TO_LEAVE_IN_PLACE: u64 = 2048;

impl DayCopier<'_, '_> {
    /// Writes the union of the input's keys and an `earlier` copy. Returns `None` if that copy is damaged.
    pub(super) fn write(&mut self, input: Input, earlier: Option<Reader>) -> Result<Option<(Copied, KeysDigest)>> {
        let mut advance = progress(self.context, self.lock, self.outcome);
        let copying = Copying {
            input,
            listing: &self.survey.listings[&input],
            left_out: &self.forgotten.left_out_of(input),
            watched: &watched_in(self.forgotten, input),
            kernel: self.context.deployment.tuning.kernel,
            read_rate: self.job.source.max_read_rate,
        };
        let mut keys = Hashing::new(self.keys);
        let copied = copying.write(&mut keys, earlier, self.writer, &mut self.pack, &mut advance)?;
        copied.iter().for_each(|copied| self.forgotten.welcome_back(&copied.watched));
        Ok(copied.map(|copied| (copied, keys.digest)))
    }

    /// As `write`, but it leaves the `old` copy where it is if the keys add nobody to it. Keys that the server says
    /// have not changed are not even read. The copy is checked all the same, while there are keys to mend it from.
    pub(super) fn add_keys_to(
        &mut self,
        input: Input,
        old: &Bitmap,
        mut reader: Reader,
    ) -> Result<Option<(Copied, KeysDigest)>> {
        if old.last_read.is_some()
            && let Some(digest) = KeysDigest::ask(self.keys, input, &self.survey.listings[&input])?
            && let Some(copied) = digest.repeats(old, self.forgotten, input)
        {
            // The count is about to read most recent days of activity, which checks them too.
            let checked_later = input.day.filter(|_| input.family == Family::Activity && self.damage.is_empty());
            self.unchecked_days.extend(checked_later);
            return Ok((checked_later.is_some() || reader.is_intact()?).then_some((copied, digest)));
        }
        let pieces = reader.pieces.clone();
        let Some((mut copied, digest)) = self.write(input, Some(reader))? else { return Ok(None) };
        // The index of a copy names every shard that had a key, so a new key without users changes it too.
        let has_same_shards = || {
            let has_shard = |shard| pieces.binary_search_by_key(&shard, |piece| piece.shard).is_ok();
            self.survey.listings[&input].pieces.iter().all(|piece| has_shard(piece.shard))
        };
        if copied.blocks.users == old.blocks.users
            && old.blocks.users >= FEWEST_TO_LEAVE_IN_PLACE
            && has_same_shards()
            && self.writer.take_back(&mut self.pack, copied.blocks.offset)
        {
            copied.blocks = old.blocks.clone();
        }
        Ok(Some((copied, digest)))
    }

    /// Once a bitmap has been replaced, the others are moved to the new pack too. Otherwise they would keep the old
    /// pack, and with it the old bitmap.
    pub(super) fn leave_old_packs(&mut self, old: &DayCopy, new: &mut DayCopy) -> Result<()> {
        let is_replaced = |(name, old): (&String, &Bitmap)| {
            old.blocks.users > 0 && new.bitmaps.get(name).is_some_and(|new| new.blocks != old.blocks)
        };
        if !old.bitmaps.iter().any(is_replaced) {
            return Ok(());
        }
        for (name, bitmap) in &mut new.bitmaps {
            if old.bitmaps.get(name).is_some_and(|old| old.blocks == bitmap.blocks)
                && let Some(moved) = self.writer.move_blocks(&mut self.pack, &bitmap.blocks)?
            {
                bitmap.blocks = moved;
            }
        }
        Ok(())
    }
}

/// Returns what hears of the bytes that a copy reads. It fails once the run must stop.
pub(super) fn progress(context: Context, lock: &Lock, outcome: &mut Outcome) -> impl FnMut(u64) -> Result<()> {
    move |bytes| {
        outcome.bytes_read += bytes;
        (context.progress)(outcome.bytes_read, outcome.bytes_expected);
        context.deployment.stop.check().and_then(|()| lock.check())
    }
}
