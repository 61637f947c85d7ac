//! Reads the keys of an amount, which BITFIELD has filled with one field for each user.
//!
//! Fields are packed with no gaps and with their highest bit first. So eight users take as many bytes as a field has bits.

use crate::compute::entries::{Entry, SECTION_USERS};
use crate::compute::{Listing, Piece, Slice, Source};
use crate::model::{BLOCK_BYTES, BlockId, Error, FieldType, Input, Result};

const LOAD_BYTES: usize = 4 << 20;
/// One command reads no more than this, which is what it reads of a bitmap.
const SLICE_BYTES: u64 = 64 << 10;
/// What a slice costs in memory and on the wire however short it is.
const SLICE_OVERHEAD: usize = 512;

/// One day of an amount, as a survey found its keys.
#[derive(Clone, Copy)]
pub struct FieldKeys<'a> {
    pub input: Input,
    pub listing: &'a Listing,
    pub field_type: FieldType,
    pub read_rate: Option<u64>,
}

impl FieldKeys<'_> {
    /// One piece for each shard, which is as long as a bitmap of the users that its keys have room for.
    pub fn pieces_of_users(&self) -> Vec<Piece> {
        let of_shard = |keys: &[Piece]| {
            let longest = keys.iter().map(|key| key.len).max().unwrap_or(0);
            Piece { shard: keys[0].shard, variant: 0, len: longest.div_ceil(self.field_type.bits.into()) }
        };
        self.listing.pieces.chunk_by(|a, b| a.shard == b.shard).map(of_shard).collect()
    }

    /// Every block of users that the keys have room for, in ascending order.
    pub fn blocks(&self) -> impl Iterator<Item = BlockId> + use<> {
        self.pieces_of_users().into_iter().flat_map(|Piece { shard, len, .. }| {
            (0..len.div_ceil(BLOCK_BYTES as u64) as u32).map(move |index| BlockId { shard, index })
        })
    }

    /// Visits each of `blocks` with the users whose amount is not zero. A user's fields in the day's several keys are
    /// added up. `advance` hears of the bytes that were read, and can stop the work by failing.
    pub fn read(
        &self,
        source: &mut dyn Source,
        blocks: impl Iterator<Item = BlockId>,
        advance: &mut dyn FnMut(u64) -> Result<()>,
        mut visit: impl FnMut(BlockId, &[Entry]) -> Result<()>,
    ) -> Result<()> {
        // Under a rate limit a load takes about a second, so that stopping stays prompt.
        let load_bytes = self.read_rate.map_or(LOAD_BYTES, |rate| LOAD_BYTES.min(rate as usize));
        let (mut blocks, mut entries) = (blocks.peekable(), Vec::new());
        while blocks.peek().is_some() {
            let (mut load, mut slices, mut cost) = (Vec::new(), Vec::new(), 0);
            while let Some(block) = blocks.next_if(|_| cost < load_bytes) {
                let first = slices.len();
                slices.extend(self.slices_of(block));
                cost += slices[first..].iter().map(|slice| slice.len + SLICE_OVERHEAD).sum::<usize>();
                load.push((block, first..slices.len()));
            }
            let chunks = source.read(&slices)?;
            advance(chunks.iter().map(|chunk| chunk.len() as u64).sum())?;
            for (block, own) in load {
                entries.clear();
                for (slice, chunk) in slices[own.clone()].iter().zip(&chunks[own]) {
                    let first_user = 8 * (slice.offset / u64::from(self.field_type.bits)) % u64::from(SECTION_USERS);
                    for_each_field(self.field_type, chunk, |user, value| {
                        entries.push(Entry { user: (first_user as usize + user) as u16, value })
                    });
                }
                if self.listing.shard(block.shard).len() > 1 {
                    add_up(&mut entries)?;
                }
                visit(block, &entries)?;
            }
        }
        Ok(())
    }

    /// Each slice holds whole fields, so that a write between two commands cannot tear one.
    fn slices_of(&self, block: BlockId) -> impl Iterator<Item = Slice> {
        let bits = u64::from(self.field_type.bits);
        let (start, step) = (block.offset() * bits, SLICE_BYTES / bits * bits);
        self.listing.shard(block.shard).iter().flat_map(move |&piece| {
            let end = piece.len.min(start + BLOCK_BYTES as u64 * bits);
            let slice = move |offset| Slice { input: self.input, piece, offset, len: step.min(end - offset) as usize };
            (start..end).step_by(step as usize).map(slice)
        })
    }
}

/// Visits the index and the value of each field that is not zero. `bytes` start with a field. Like Redis, it reads zeros
/// past their end.
pub fn for_each_field(field_type: FieldType, bytes: &[u8], mut visit: impl FnMut(usize, i64)) {
    let bits = usize::from(field_type.bits);
    // The room after the longest group lets each of its fields be read as the start of one wide number.
    let mut padded = [0; 64 + size_of::<u128>()];
    for (group, eight_fields) in bytes.chunks(bits).enumerate() {
        if eight_fields.iter().all(|byte| *byte == 0) {
            continue;
        }
        padded[..eight_fields.len()].copy_from_slice(eight_fields);
        padded[eight_fields.len()..bits].fill(0);
        for field in 0..8 {
            let first_bit = field * bits;
            let wide = padded[first_bit / 8..].first_chunk().map_or(0, |wide| u128::from_be_bytes(*wide));
            let at_top = ((wide << (first_bit % 8)) >> 64) as u64;
            let value = match field_type.is_signed {
                true => at_top.cast_signed() >> (64 - bits),
                false => (at_top >> (64 - bits)).cast_signed(),
            };
            if value != 0 {
                visit(8 * group + field, value);
            }
        }
    }
}

/// Leaves one entry for each user whose entries do not add up to zero.
fn add_up(entries: &mut Vec<Entry>) -> Result<()> {
    entries.sort_by_key(|entry| entry.user);
    let mut sums = Vec::new();
    for own in entries.chunk_by(|a, b| a.user == b.user) {
        let sum = i64::try_from(own.iter().map(|entry| i128::from(entry.value)).sum::<i128>());
        let value = sum.map_err(|_| Error::invalid("one user's sum over an amount's keys of one day overflows"))?;
        sums.extend((value != 0).then_some(Entry { user: own[0].user, value }));
    }
    *entries = sums;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::has_bit;

    #[test]
    fn fields_of_every_type_are_what_their_bits_spell() {
        let mut random = fastrand::Rng::with_seed(1);
        for (bits, is_signed) in itertools::iproduct!(1..=63, [false, true]) {
            let bytes: Vec<u8> = (0..200).map(|at| if at / 70 == 1 { 0 } else { random.u8(..) }).collect();
            let bit_by_bit = |field: usize| {
                let spelled =
                    (0..bits).fold(0, |value, bit| 2 * value + i128::from(has_bit(&bytes, field * bits + bit)));
                let is_negative = is_signed && has_bit(&bytes, field * bits);
                (field, (spelled - (i128::from(is_negative) << bits)) as i64)
            };
            let expected: Vec<_> = (0..1600usize.div_ceil(bits)).map(bit_by_bit).filter(|(_, it)| *it != 0).collect();
            let (field_type, mut read) = (FieldType { bits: bits as u8, is_signed, decimals: 0 }, Vec::new());
            for_each_field(field_type, &bytes, |field, value| read.push((field, value)));
            assert_eq!(read, expected, "{field_type}");
        }
    }
}
