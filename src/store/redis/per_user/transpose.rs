//! Transposes a row of days for each user into a bitmap of users for each day.

use std::ops::Range;

/// Eight squares of 64 users by 64 days are transposed together, so that the compiler can use vector instructions and
/// each day's output is a whole cache line.
const LANES: usize = 8;
const STRIP_USERS: usize = 64 * LANES;

/// A bitmap of users for each of some consecutive bits of the calendars. The bitmaps have equal length, and are stored
/// one after another.
#[derive(Default)]
pub struct Columns {
    pub bytes: Vec<u8>,
    pub column_bytes: usize,
    first_bit: usize,
}

impl Columns {
    /// Resizes the buffer for these bits. It is not cleared, so the caller must overwrite all of it.
    pub fn reshape(&mut self, bits: Range<usize>, column_bytes: usize) {
        self.bytes.resize(bits.len() * column_bytes, 0);
        self.column_bytes = column_bytes;
        self.first_bit = bits.start;
    }

    pub fn of(&self, bits: Range<usize>) -> &[u8] {
        &self.bytes[(bits.start - self.first_bit) * self.column_bytes..][..bits.len() * self.column_bytes]
    }
}

/// Calendars of equal length, stored one after another. Bits are numbered as SETBIT does, both here and in the
/// transposed columns.
#[derive(Default)]
pub struct Rows {
    bytes: Vec<u8>,
    /// The byte of each calendar at which its row starts.
    first_byte: usize,
    row_bytes: usize,
}

impl Rows {
    /// Empties the rows, and shapes them to hold at least `bits` of each calendar.
    pub fn reset(&mut self, users: usize, bits: Range<usize>) {
        self.first_byte = bits.start / 8;
        self.row_bytes = (bits.end - 8 * self.first_byte).div_ceil(64).max(1) * 8;
        self.bytes.clear();
        self.bytes.resize(users.next_multiple_of(STRIP_USERS) * self.row_bytes, 0);
    }

    pub fn set(&mut self, user: usize, calendar: &[u8]) {
        let rest = calendar.get(self.first_byte..).unwrap_or_default();
        let len = rest.len().min(self.row_bytes);
        self.bytes[user * self.row_bytes..][..len].copy_from_slice(&rest[..len]);
    }

    pub fn transpose(&self, columns: &mut Columns) {
        let column_bytes = self.bytes.len() / self.row_bytes / 8;
        columns.reshape(8 * self.first_byte..8 * (self.first_byte + self.row_bytes), column_bytes);
        for (at, strip) in self.bytes.chunks_exact(STRIP_USERS * self.row_bytes).enumerate() {
            let words = strip.as_chunks().0;
            for word in 0..self.row_bytes / 8 {
                let mut squares = [[0; LANES]; 64];
                for (user, row) in words.chunks_exact(self.row_bytes / 8).enumerate() {
                    squares[user % 64][user / 64] = u64::from_be_bytes(row[word]);
                }
                turn(&mut squares);
                for (day, users) in (word * 64..).zip(squares) {
                    let line = &mut columns.bytes[day * column_bytes + at * STRIP_USERS / 8..][..STRIP_USERS / 8];
                    line.copy_from_slice(users.map(u64::to_be_bytes).as_flattened());
                }
            }
        }
    }
}

/// Transposes each lane's square by swapping its two off-diagonal quarters, and then doing the same within each
/// quarter, down to single bits.
fn turn(squares: &mut [[u64; LANES]; 64]) {
    let mut low_halves = u64::from(u32::MAX);
    for size in [32, 16, 8, 4, 2, 1] {
        for rows in squares.chunks_exact_mut(2 * size) {
            let (upper, lower) = rows.split_at_mut(size);
            for (upper, lower) in upper.as_flattened_mut().iter_mut().zip(lower.as_flattened_mut()) {
                let differing = (*upper ^ (*lower >> size)) & low_halves;
                *upper ^= differing;
                *lower ^= differing << size;
            }
        }
        low_halves ^= low_halves << (size / 2);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::{has_bit, set_bits};

    #[test]
    fn each_day_holds_the_users_whose_calendars_have_it() {
        let mut random = fastrand::Rng::with_seed(7);
        let (mut rows, mut columns) = (Rows::default(), Columns::default());
        for (users, days) in [(1100, 0..367), (1, 0..1), (63, 1..32), (512, 64..128), (513, 303..368)] {
            let mut calendar = |_| (0..random.usize(0..50)).map(|_| random.u8(..)).collect();
            let calendars: Vec<Vec<u8>> = (0..users).map(&mut calendar).collect();
            rows.reset(users, days.clone());
            calendars.iter().enumerate().for_each(|(user, calendar)| rows.set(user, calendar));
            rows.transpose(&mut columns);
            for day in days {
                let expected = (0..users as u64).filter(|user| has_bit(&calendars[*user as usize], day));
                assert!(set_bits(columns.of(day..day + 1)).eq(expected), "day {day}, {users} users");
            }
        }
    }
}
