//! Keeps a sum and a sum of squares in slots of counts, so that they add up over blocks, threads and machines as counts
//! do, and as exactly.
//!
//! Each wide number is cut into 32-bit digits. A slot holds the sum of one digit over all blocks, without carrying.

use rust_decimal::Decimal;

use crate::compute::bits;
use crate::model::Moments;

const DIGITS: usize = 4;
const DIGIT_BITS: usize = 32;
/// The sum, and the low and high halves of the squares.
pub const SLOTS: usize = 3 * DIGITS;
const SMALL: i64 = bits::SMALL as i64;

/// The moments of one block of users.
#[derive(Default)]
pub struct BlockMoments {
    sum: i128,
    low_squares: u128,
    high_squares: u128,
}

impl BlockMoments {
    /// There are no more totals than a block has users.
    #[inline(always)]
    pub fn of(totals: impl Iterator<Item = i64> + Clone) -> Self {
        // Totals are nearly always small enough for 64 bits, which take half the time.
        let (mut sum, mut squares, mut shifted) = (0i64, 0i64, 0);
        for total in totals.clone() {
            (sum, squares) = (sum.wrapping_add(total), squares.wrapping_add(total.wrapping_mul(total)));
            shifted |= total.wrapping_add(SMALL).cast_unsigned();
        }
        if shifted < 2 * SMALL.cast_unsigned() {
            return Self::of_small(sum, squares.cast_unsigned());
        }
        let mut moments = Self::default();
        totals.for_each(|total| moments.add(total));
        moments
    }

    pub fn of_small(sum: i64, squares: u64) -> Self {
        Self { sum: sum.into(), low_squares: squares.into(), high_squares: 0 }
    }

    /// For a sum whose squares are not wanted.
    pub fn of_sum(sum: i128) -> Self {
        Self { sum, ..Self::default() }
    }

    #[inline]
    fn add(&mut self, total: i64) {
        let square = u128::from(total.unsigned_abs()).pow(2);
        self.sum += i128::from(total);
        self.low_squares += u128::from(square as u64);
        self.high_squares += square >> 64;
    }

    pub fn add_to(&self, slots: &mut [u64]) {
        let numbers = [self.sum.cast_unsigned(), self.low_squares, self.high_squares];
        for (number, slots) in numbers.into_iter().zip(slots.chunks_mut(DIGITS)) {
            for (digit, slot) in slots.iter_mut().enumerate() {
                *slot += u64::from((number >> (DIGIT_BITS * digit)) as u32);
            }
        }
    }
}

/// Reads the moments of totals that have so many decimals. `None` if the sum has too many digits to be exact.
pub fn read(slots: &[u64], decimals: u8) -> Option<Moments> {
    let [sum, low_squares, high_squares] = [0, 1, 2].map(|number| {
        let digits = slots[number * DIGITS..][..DIGITS].iter().enumerate();
        // Wrapping is what makes a negative sum come out right in two's complement.
        digits.fold(0u128, |whole, (digit, slot)| whole.wrapping_add(u128::from(*slot) << (DIGIT_BITS * digit)))
    });
    let squares = low_squares as f64 + high_squares as f64 * 2f64.powi(64);
    Some(Moments {
        sum: Decimal::try_from_i128_with_scale(sum.cast_signed(), decimals.into()).ok()?,
        sum_of_squares: squares / 100f64.powi(decimals.into()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::entries::SECTION_USERS;

    #[test]
    fn a_full_block_is_exact_on_both_sides_of_the_limit_for_small_totals() {
        for total in [-SMALL - 1, -SMALL, SMALL - 1, SMALL, 2 * SMALL] {
            let (moments, users) = (BlockMoments::of((0..SECTION_USERS).map(|_| total)), i128::from(SECTION_USERS));
            assert_eq!(moments.sum, users * i128::from(total));
            assert_eq!(moments.low_squares.cast_signed(), users * i128::from(total).pow(2));
        }
    }

    #[test]
    fn blocks_add_up_exactly_whatever_their_signs() {
        let (mut slots, blocks) = ([0; SLOTS], [[i64::MAX, i64::MAX], [-5, -7], [i64::MIN, 250]]);
        for totals in blocks {
            BlockMoments::of(totals.into_iter()).add_to(&mut slots);
        }
        let moments = read(&slots, 2).unwrap();
        assert_eq!(moments.sum.to_string(), "92233720368547760.44");
        assert!((moments.sum_of_squares / (3.0 * 2f64.powi(126) / 1e4) - 1.0).abs() < 1e-12);
    }
}
