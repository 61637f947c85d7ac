//! Entries: users with a number each. Amounts, counts, the times of events and the changes of properties all take this
//! form, in history and on their way to the engine.
//!
//! Entries come in sections, one for each block of users that has any. docs/reference/storage.md gives the bytes.

use std::ops::RangeInclusive;

use wide::{i16x8, i32x4};

use super::bits::set_bit;
use crate::model::BLOCK_BYTES;

/// The users of one section.
pub const SECTION_USERS: u32 = 8 * BLOCK_BYTES as u32;
/// The users of one word of a bitmap.
pub const WORD_USERS: usize = 64;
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
    // A division is slow, and most sections need none.
    let values = entries.iter().map(|entry| if divisor == 1 { entry.value } else { entry.value / divisor });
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
        append(out, entries.iter().map(|entry| entry.user.to_le_bytes()));
    }
    match width {
        0 => out.extend((first.value / divisor).to_le_bytes()),
        1 => append(out, values.map(|value| (value as i8).to_le_bytes())),
        2 => append(out, values.map(|value| (value as i16).to_le_bytes())),
        4 => append(out, values.map(|value| (value as i32).to_le_bytes())),
        _ => append(out, values.map(i64::to_le_bytes)),
    }
}

fn append<const WIDTH: usize>(out: &mut Vec<u8>, numbers: impl Iterator<Item = [u8; WIDTH]>) {
    out.extend_from_slice(Vec::from_iter(numbers).as_flattened());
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
    len: usize,
    is_bitmap: bool,
    users: &'a [u8],
    /// The bytes of each value. With 0, all entries share one value.
    width: usize,
    values: &'a [u8],
}

/// The sections that `bytes` start with.
#[inline]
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

/// Evaluates `$work` with an iterator over a section's values. Each width has an iterator of its own type, and so gets
/// a loop of its own.
macro_rules! with_values {
    ($section:expr, |$values:ident| $work:expr) => {{
        macro_rules! of_type {
            ($stored:ty) => {{
                let $values = $section.values.as_chunks().0.iter().map(|it| <$stored>::from_le_bytes(*it) as i64);
                $work
            }};
        }
        match $section.width {
            0 => {
                let shared = $section.values.first_chunk().map_or(0, |it| i64::from_le_bytes(*it));
                let $values = (0..$section.len).map(|_| shared);
                $work
            }
            1 => of_type!(i8),
            2 => of_type!(i16),
            4 => of_type!(i32),
            _ => of_type!(i64),
        }
    }};
}

impl<'a> Section<'a> {
    #[inline]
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
        Some(Self { block, decimals, bytes, len: count, is_bitmap, users, width, values })
    }

    /// The number of entries.
    pub fn len(&self) -> usize {
        self.len
    }

    /// What a stored value must be multiplied by to be in units of the last of `decimals`. `None` if the section has
    /// more decimals than that.
    pub fn factor_for(&self, decimals: u8) -> Option<i64> {
        10i64.checked_pow(decimals.checked_sub(self.decimals)?.into())
    }

    /// Visits the entries in order, with their values as they are stored.
    #[inline]
    pub fn for_each(&self, mut visit: impl FnMut(Entry)) {
        self.fold((), |(), entry| visit(entry));
    }

    /// As `for_each`, with a state that is passed from one entry to the next, and so can stay in the CPU's registers.
    #[inline(always)]
    pub fn fold<S>(&self, state: S, step: impl FnMut(S, Entry) -> S) -> S {
        with_values!(self, |values| self.fold_with(values, state, step))
    }

    #[inline(always)]
    fn fold_with<S>(
        &self,
        mut values: impl Iterator<Item = i64>,
        mut state: S,
        mut step: impl FnMut(S, Entry) -> S,
    ) -> S {
        if !self.is_bitmap {
            return self
                .listed_users()
                .zip(values)
                .fold(state, |state, (user, value)| step(state, Entry { user, value }));
        }
        // Plain loops are several times quicker here than zipping the values with `set_bits`.
        for (first, word) in (0..SECTION_USERS).step_by(WORD_USERS).zip(self.users.as_chunks().0) {
            let mut left = u64::from_be_bytes(*word).reverse_bits();
            while left != 0 {
                let Some(value) = values.next() else { return state };
                state = step(state, Entry { user: (first + left.trailing_zeros()) as u16, value });
                left &= left - 1;
            }
        }
        state
    }

    /// As `for_each`, but where all the users of a word have an entry of one signed byte, `visit_word` may be given the
    /// word's index and their values instead.
    #[inline]
    pub fn for_each_word_or_entry(
        &self,
        mut visit_word: impl FnMut(usize, &[u8; WORD_USERS]),
        mut visit: impl FnMut(Entry),
    ) {
        if !self.is_bitmap || self.width != 1 {
            return self.for_each(visit);
        }
        let mut values = self.values;
        for (at, word) in self.users.as_chunks::<8>().0.iter().enumerate() {
            if *word == [u8::MAX; 8]
                && let Some((own, later)) = values.split_first_chunk()
            {
                visit_word(at, own);
                values = later;
                continue;
            }
            let mut left = u64::from_be_bytes(*word).reverse_bits();
            while left != 0 {
                let Some(value) = values.split_off_first() else { return };
                let user = (WORD_USERS * at) as u16 + left.trailing_zeros() as u16;
                visit(Entry { user, value: value.cast_signed().into() });
                left &= left - 1;
            }
        }
    }

    /// Appends the user of each entry.
    #[inline]
    pub fn append_users(&self, users: &mut Vec<u16>) {
        match self.is_bitmap {
            true => self.for_each(|entry| users.push(entry.user)),
            false => users.extend(self.listed_users()),
        }
    }

    /// The entries of a run of users, to be visited or summed. `None` unless the section lists its users.
    pub fn of_run(&self, run: &RangeInclusive<u16>) -> Option<Self> {
        let users = Some(self.users.as_chunks().0).filter(|_| !self.is_bitmap)?;
        let start = users.partition_point(|user| u16::from_le_bytes(*user) < *run.start());
        let end = start + users[start..].partition_point(|user| u16::from_le_bytes(*user) <= *run.end());
        let values = if self.width == 0 { self.values } else { &self.values[start * self.width..end * self.width] };
        Some(Self { len: end - start, users: users[start..end].as_flattened(), values, ..*self })
    }

    /// The sum of the values, as they are stored.
    #[inline]
    pub fn sum(&self) -> i128 {
        // Numbers of 32 bits are added several at a time. A block's worth of 16-bit values fits in one, and so do the
        // upper and the lower halves of 32-bit values.
        match if self.len <= SECTION_USERS as usize { self.width } else { 0 } {
            2 => sum_of_16_bit(self.values).into(),
            4 => {
                let values = self.values.as_chunks().0.iter().map(|it| i32::from_le_bytes(*it));
                let (upper, lower) =
                    values.fold((0, 0), |(upper, lower), it| (upper + (it >> 16), lower + (it & 0xffff)));
                (i128::from(upper) << 16) + i128::from(lower)
            }
            1 => with_values!(self, |values| values.sum::<i64>().into()),
            _ => with_values!(self, |values| values.map(i128::from).sum()),
        }
    }

    #[inline(always)]
    fn listed_users(&self) -> impl Iterator<Item = u16> {
        // The remainder keeps every user within the block, whatever the bytes are.
        self.users.as_chunks().0.iter().map(|user| u16::from_le_bytes(*user) % SECTION_USERS as u16)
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

/// Multiplying by one is how a processor widens and adds eight such numbers in one instruction.
fn sum_of_16_bit(values: &[u8]) -> i32 {
    let value = |bytes: &[u8; 2]| i16::from_le_bytes(*bytes);
    let (eights, rest) = values.as_chunks::<2>().0.as_chunks::<8>();
    let sums = eights.iter().map(|eight| i16x8::new(eight.each_ref().map(value)).dot(i16x8::splat(1)));
    sums.sum::<i32x4>().reduce_add() + rest.iter().map(|bytes| i32::from(value(bytes))).sum::<i32>()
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
                let mut users = Vec::new();
                section.append_users(&mut users);
                assert!(users.into_iter().eq(entries.iter().map(|entry| entry.user)));
                assert_eq!(section.sum() * i128::from(factor), entries.iter().map(|it| i128::from(it.value)).sum());
                assert!(!are_sections(&bytes[..bytes.len() - 1]));
            }
        }
    }
}
