//! Entries: users with a number each. Amounts, counts, the times of events and the changes of properties all take this
//! form, in history and on their way to the engine.
//!
//! Entries come in sections, one for each block of users that has any. docs/reference/storage.md gives the bytes.

use super::bits::set_bit;
use crate::model::BLOCK_BYTES;

/// The users of one section.
pub const SECTION_USERS: u32 = 8 * BLOCK_BYTES as u32;
/// With more decimals than this, not even 1 would fit in a value.
pub const MAX_DECIMALS: u8 = 18;
/// The times of events are counted in microseconds.
pub const TIME_DECIMALS: u8 = 6;
/// The time of an event of which only the day is known. It is minus one second.
pub const UNKNOWN_TIME: i64 = -1_000_000;

const HEADER_BYTES: usize = 11;
/// The first byte of a section says how it names its users: by a 16-bit number for each entry, or by a bitmap.
const LISTED: u8 = 1;
const BITMAP: u8 = 2;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    /// The user's bit within the block.
    pub user: u16,
    pub value: i64,
}

/// Appends the section of a block. `entries` ascend by user, and their values are in units of the last of `decimals`.
pub fn write_section(out: &mut Vec<u8>, block: u32, mut decimals: u8, entries: &[Entry]) {
    let Some(first) = entries.first() else { return };
    // Zeros that every value ends in are not stored, so times in whole seconds take half the room.
    let mut divisor = 1;
    while decimals > 0 && entries.iter().all(|entry| entry.value % (10 * divisor) == 0) {
        (decimals, divisor) = (decimals - 1, 10 * divisor);
    }
    let values = entries.iter().map(|entry| entry.value / divisor);
    let width = match entries.iter().all(|entry| entry.value == first.value) {
        true => 0,
        false => values.clone().map(width_of).max().unwrap_or(0),
    };
    let has_repeats = entries.windows(2).any(|pair| pair[0].user == pair[1].user);
    let layout = if 2 * entries.len() > BLOCK_BYTES && !has_repeats { BITMAP } else { LISTED };

    out.extend([layout, width as u8, decimals]);
    out.extend(block.to_le_bytes());
    out.extend((entries.len() as u32).to_le_bytes());
    if layout == BITMAP {
        let mut bitmap = vec![0; BLOCK_BYTES];
        entries.iter().for_each(|entry| set_bit(&mut bitmap, entry.user.into()));
        out.extend(bitmap);
    } else {
        out.extend(entries.iter().flat_map(|entry| entry.user.to_le_bytes()));
    }
    match width {
        0 => out.extend((first.value / divisor).to_le_bytes()),
        _ => values.for_each(|value| out.extend(&value.to_le_bytes()[..width])),
    }
}

fn width_of(value: i64) -> usize {
    match value {
        -0x80..0x80 => 1,
        -0x8000..0x8000 => 2,
        -0x8000_0000..0x8000_0000 => 4,
        _ => 8,
    }
}

/// The entries of one block of users, as they are stored.
#[derive(Clone, Copy)]
pub struct Section<'a> {
    /// The block's index within its shard.
    pub block: u32,
    pub decimals: u8,
    /// All of the section, with its header.
    pub bytes: &'a [u8],
    is_bitmap: bool,
    users: &'a [u8],
    /// The bytes of each value. With 0, all entries share one value.
    width: usize,
    values: &'a [u8],
}

/// The sections that `bytes` start with.
pub fn sections(mut bytes: &[u8]) -> impl Iterator<Item = Section<'_>> {
    std::iter::from_fn(move || {
        let section = Section::at_start_of(bytes)?;
        bytes = &bytes[section.bytes.len()..];
        Some(section)
    })
}

/// Whether `bytes` are whole sections and nothing else.
pub fn are_sections(bytes: &[u8]) -> bool {
    sections(bytes).map(|section| section.bytes.len()).sum::<usize>() == bytes.len()
}

impl<'a> Section<'a> {
    fn at_start_of(bytes: &'a [u8]) -> Option<Self> {
        let (&[layout, width, decimals, b0, b1, b2, b3, n0, n1, n2, n3], rest) = bytes.split_first_chunk()?;
        let (block, count) = (u32::from_le_bytes([b0, b1, b2, b3]), u32::from_le_bytes([n0, n1, n2, n3]) as usize);
        if ![LISTED, BITMAP].contains(&layout) || ![0, 1, 2, 4, 8].contains(&width) || decimals > MAX_DECIMALS {
            return None;
        }
        let (is_bitmap, width) = (layout == BITMAP, usize::from(width));
        let (users, rest) = rest.split_at_checked(if is_bitmap { BLOCK_BYTES } else { 2 * count })?;
        let values = rest.get(..if width == 0 { size_of::<i64>() } else { width * count })?;
        let bytes = &bytes[..HEADER_BYTES + users.len() + values.len()];
        Some(Self { block, decimals, bytes, is_bitmap, users, width, values })
    }

    /// What a stored value must be multiplied by to be in units of the last of `decimals`. `None` if the section has
    /// more decimals than that.
    pub fn factor_for(&self, decimals: u8) -> Option<i64> {
        10i64.checked_pow(decimals.checked_sub(self.decimals)?.into())
    }

    /// Visits the entries in order, with their values as they are stored.
    #[inline]
    pub fn for_each(&self, visit: impl FnMut(Entry)) {
        match self.width {
            0 => self
                .pair_with(std::iter::repeat(self.values.first_chunk().map_or(0, |it| i64::from_le_bytes(*it))), visit),
            1 => self.pair_with(self.values.iter().map(|value| value.cast_signed().into()), visit),
            2 => self.pair_with(self.values.as_chunks().0.iter().map(|it| i16::from_le_bytes(*it).into()), visit),
            4 => self.pair_with(self.values.as_chunks().0.iter().map(|it| i32::from_le_bytes(*it).into()), visit),
            _ => self.pair_with(self.values.as_chunks().0.iter().map(|it| i64::from_le_bytes(*it)), visit),
        }
    }

    #[inline]
    fn pair_with(&self, mut values: impl Iterator<Item = i64>, mut visit: impl FnMut(Entry)) {
        if self.is_bitmap {
            // Plain loops are several times quicker here than zipping the values with `set_bits`.
            for (first, word) in (0..SECTION_USERS).step_by(64).zip(self.users.as_chunks().0) {
                let mut left = u64::from_be_bytes(*word).reverse_bits();
                while left != 0 {
                    let Some(value) = values.next() else { return };
                    visit(Entry { user: (first + left.trailing_zeros()) as u16, value });
                    left &= left - 1;
                }
            }
        } else {
            // The remainder keeps every user within the block, whatever the bytes are.
            let users = self.users.as_chunks().0.iter().map(|user| u16::from_le_bytes(*user) % SECTION_USERS as u16);
            users.zip(values).for_each(|(user, value)| visit(Entry { user, value }));
        }
    }

    /// Makes `bitmap`, which starts where the block does, the users who have an entry.
    pub fn write_users(&self, bitmap: &mut [u8]) {
        if self.is_bitmap {
            return bitmap.copy_from_slice(&self.users[..bitmap.len()]);
        }
        bitmap.fill(0);
        self.for_each(|Entry { user, .. }| {
            if let Some(byte) = bitmap.get_mut(usize::from(user / 8)) {
                *byte |= 0x80 >> (user % 8);
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_come_back_in_every_layout_and_width() {
        let mut random = fastrand::Rng::with_seed(1);
        for (count, step, most) in
            [(1, 1, 5), (40, 0, 100), (3000, 7, 30_000), (3000, 0, 1 << 30), (32_768, 1, i64::MAX)]
        {
            for multiple in [1, 100] {
                let value = |random: &mut fastrand::Rng| random.i64(-most..=most) / multiple * multiple;
                let entries: Vec<_> =
                    (0..count).map(|at| Entry { user: at * step, value: value(&mut random) }).collect();
                let mut bytes = Vec::new();
                write_section(&mut bytes, 9, 3, &entries);
                let section = sections(&bytes).next().unwrap();
                let (mut read, factor) = (Vec::new(), section.factor_for(3).unwrap());
                section.for_each(|entry| read.push(Entry { value: entry.value * factor, ..entry }));
                assert!(section.block == 9 && read == entries && are_sections(&bytes));
                assert!(!are_sections(&bytes[..bytes.len() - 1]));
            }
        }
    }
}
