//! The AVX2 kernel.

use std::arch::x86_64::{
    __m256i, _mm256_add_epi8, _mm256_add_epi64, _mm256_and_si256, _mm256_andnot_si256, _mm256_or_si256,
    _mm256_sad_epu8, _mm256_set1_epi8, _mm256_setzero_si256, _mm256_shuffle_epi8, _mm256_srli_epi16, _mm256_xor_si256,
};

use super::BITS_IN_NIBBLE;
use crate::compute::bits::{Operation, portable};

/// A round adds at most 8 to each byte's count.
const ROUNDS_A_BYTE_HOLDS: usize = u8::MAX as usize / 8;

#[target_feature(enable = "avx2")]
pub fn combine(operation: Operation, out: &mut [u64], a: &[u64], b: &[u64]) -> bool {
    portable::combine(operation, out, a, b)
}

#[target_feature(enable = "avx2,popcnt")]
pub fn count_shared(a: &[u64], b: &[u64]) -> u64 {
    count::<false>(a, b)
}

#[target_feature(enable = "avx2,popcnt")]
pub fn count_union(a: &[u64], b: &[u64]) -> u64 {
    count::<true>(a, b)
}

/// AVX2 has no instruction that counts bits. So a tree of carry-save adders reduces every sixteen vectors to one, and
/// only that one is counted, with a lookup table. This is the Harley-Seal method. Unrolling the whole tree gains
/// a little on a quiet machine, and loses more on a busy one.
#[inline]
#[target_feature(enable = "avx2,popcnt")]
fn count<const IS_UNION: bool>(a: &[u64], b: &[u64]) -> u64 {
    let ((a_rounds, a_tail), (b_rounds, b_tail)) = (a.as_chunks::<64>(), b.as_chunks::<64>());
    let tail = if IS_UNION { portable::count_union(a_tail, b_tail) } else { portable::count_shared(a_tail, b_tail) };
    if a_rounds.is_empty() {
        return tail;
    }
    let zero = _mm256_setzero_si256();
    let [mut ones, mut twos, mut fours, mut eights, mut sixteens] = [zero; 5];
    for (a, b) in a_rounds.chunks(ROUNDS_A_BYTE_HOLDS).zip(b_rounds.chunks(ROUNDS_A_BYTE_HOLDS)) {
        let mut by_byte = zero;
        for (a, b) in a.iter().zip(b) {
            let (a, b) = (a.as_chunks::<4>().0, b.as_chunks::<4>().0);
            let users = |at: usize| {
                let (a, b) = (bytemuck::cast(a[at]), bytemuck::cast(b[at]));
                if IS_UNION { _mm256_or_si256(a, b) } else { _mm256_and_si256(a, b) }
            };
            let pair = |at: usize| Pair { first: users(at), odd: _mm256_xor_si256(users(at), users(at + 1)) };
            macro_rules! carries_of_eight {
                ($at:expr) => {{
                    let low = add_four(&mut ones, pair($at), pair($at + 2));
                    let high = add_four(&mut ones, pair($at + 4), pair($at + 6));
                    add_four(&mut twos, low, high)
                }};
            }
            let carries = add_four(&mut fours, carries_of_eight!(0), carries_of_eight!(8));
            by_byte = _mm256_add_epi8(by_byte, count_by_byte(add_two(&mut eights, carries)));
        }
        sixteens = _mm256_add_epi64(sixteens, _mm256_sad_epu8(by_byte, zero));
    }
    // The weighted sum in each byte is at most 8 * 15, so it cannot overflow.
    let mut rest = zero;
    for plane in [eights, fours, twos, ones] {
        rest = _mm256_add_epi8(_mm256_add_epi8(rest, rest), count_by_byte(plane));
    }
    let total = |lanes: __m256i| bytemuck::cast::<_, [u64; 4]>(lanes).iter().sum::<u64>();
    16 * total(sixteens) + total(_mm256_sad_epu8(rest, zero)) + tail
}

/// Two vectors, as the first and their XOR. In this form two full adders take eight instructions, not ten
/// (Demenkov, Kojevnikov, Kulikov and Yaroslavtsev, 2010).
struct Pair {
    first: __m256i,
    odd: __m256i,
}

/// Adds both pairs to `sum` bit by bit, and returns the carries.
#[inline]
#[target_feature(enable = "avx2")]
fn add_four(sum: &mut __m256i, a: Pair, b: Pair) -> Pair {
    let mixed = _mm256_or_si256(a.odd, _mm256_xor_si256(a.first, *sum));
    let halfway = _mm256_xor_si256(a.odd, *sum);
    let outvoted = _mm256_andnot_si256(b.odd, _mm256_xor_si256(b.first, halfway));
    *sum = _mm256_xor_si256(halfway, b.odd);
    Pair { first: _mm256_xor_si256(mixed, halfway), odd: _mm256_xor_si256(mixed, outvoted) }
}

/// Adds a pair to `sum` bit by bit, and returns the carry.
#[inline]
#[target_feature(enable = "avx2")]
fn add_two(sum: &mut __m256i, Pair { first, odd }: Pair) -> __m256i {
    let carry = _mm256_or_si256(_mm256_and_si256(odd, *sum), _mm256_andnot_si256(odd, first));
    *sum = _mm256_xor_si256(odd, *sum);
    carry
}

#[inline]
#[target_feature(enable = "avx2")]
fn count_by_byte(bits: __m256i) -> __m256i {
    let table = bytemuck::cast([BITS_IN_NIBBLE; 2]);
    let look_up = |bits| _mm256_shuffle_epi8(table, _mm256_and_si256(bits, _mm256_set1_epi8(0x0f)));
    _mm256_add_epi8(look_up(bits), look_up(_mm256_srli_epi16::<4>(bits)))
}
