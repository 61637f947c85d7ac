//! The changes of a property within one block of users, arranged so that each value finds its own without going
//! through the others.

use wide::u8x16;

use crate::compute::bits::Block;
use crate::compute::entries::{Entry, Section, WORD_USERS};

/// No property has so many values, and a stray code must not decide how much memory is taken.
const MOST_CODES: usize = 1 << 24;

#[derive(Clone, Default)]
pub struct Changes {
    /// The users who gained or lost each value, by its code. Codes count up from 0.
    users: Vec<Vec<u16>>,
    codes_in_use: Vec<usize>,
    /// Users who join together have neighbouring bits and all get a first value. Where they fill a word, this has its
    /// index and their codes, which can be compared many at a time.
    whole_words: Vec<(usize, [u8; WORD_USERS])>,
}

impl Changes {
    #[inline]
    pub fn clear(&mut self) {
        while let Some(code) = self.codes_in_use.pop() {
            self.users[code].clear();
        }
        self.whole_words.clear();
    }

    #[inline(never)]
    pub fn add(&mut self, section: Section) {
        let Self { users, codes_in_use, whole_words } = self;
        let add_one = |Entry { user, value }| {
            let Some(code) = usize::try_from(value).ok().filter(|code| *code < MOST_CODES) else { return };
            if code >= users.len() {
                users.resize(code + 1, Vec::new());
            }
            if users[code].is_empty() {
                codes_in_use.push(code);
            }
            users[code].push(user);
        };
        section.for_each_word_or_entry(|word, codes| whole_words.push((word, *codes)), add_one);
    }

    #[inline]
    pub fn may_have(&self, code: i64) -> bool {
        !self.users_of(code).is_empty() || !self.whole_words.is_empty()
    }

    /// Flips each user who gained or lost a value.
    #[inline(never)]
    pub fn flip(&self, code: i64, set: &mut Block) {
        set.flip(self.users_of(code));
        let Ok(code) = i8::try_from(code) else { return };
        let wanted = u8x16::splat(code.cast_unsigned());
        for (word, codes) in &self.whole_words {
            let masks = codes.as_chunks().0.iter().map(|codes| u8x16::new(*codes).simd_eq(wanted).to_bitmask());
            let lowest_first = masks.rev().fold(0u64, |users, mask| users << 16 | u64::from(mask));
            // A bitmap's first user is the highest bit of its first byte.
            set.0[*word] ^= lowest_first.reverse_bits().to_be();
        }
    }

    #[inline]
    fn users_of(&self, code: i64) -> &[u16] {
        usize::try_from(code).ok().and_then(|code| self.users.get(code)).map_or(&[], Vec::as_slice)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::entries::{sections, write_section};
    use crate::compute::set_bits;

    #[test]
    fn each_value_flips_its_own_users_whether_or_not_they_fill_words() {
        let mut random = fastrand::Rng::with_seed(1);
        for (codes, one_left_out_in) in [(1, 100), (3, 100_000), (3, 100), (3, 2), (128, 100), (300, 100)] {
            let users = Vec::from_iter((37..9000).filter(|_| random.u32(..one_left_out_in) > 0));
            let entries = Vec::from_iter(users.into_iter().map(|user| Entry { user, value: random.i64(0..codes) }));
            let (mut bytes, mut changes) = (Vec::new(), Changes::default());
            write_section(&mut bytes, 0, 0, &entries);
            changes.add(sections(&bytes).next().unwrap());
            for code in [0, 1, 2, 127, 128, 256, 257] {
                let mut set = Block::EMPTY;
                changes.flip(code, &mut set);
                let expected = entries.iter().filter(|entry| entry.value == code).map(|entry| u64::from(entry.user));
                assert!(set_bits(bytemuck::cast_slice(&set.0)).eq(expected), "code {code} of {codes}");
            }
        }
    }
}
