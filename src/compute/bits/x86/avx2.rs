//! The AVX2 kernel.

use std::arch::asm;
use std::arch::x86_64::{
    __m256i, _mm256_add_epi8, _mm256_add_epi64, _mm256_and_si256, _mm256_andnot_si256, _mm256_or_si256,
    _mm256_sad_epu8, _mm256_set1_epi8, _mm256_setzero_si256, _mm256_shuffle_epi8, _mm256_slli_epi64, _mm256_srli_epi16,
    _mm256_xor_si256,
};

use super::BITS_IN_NIBBLE;
use crate::compute::bits::{Operation, portable};

/// The 128 vectors of a block, which is the size in which the engine counts.
type Words = [u64; 512];

#[target_feature(enable = "avx2")]
pub fn combine(operation: Operation, out: &mut [u64], a: &[u64], b: &[u64]) -> bool {
    portable::combine(operation, out, a, b)
}

#[target_feature(enable = "avx2,popcnt")]
pub fn count_shared(a: &[u64], b: &[u64]) -> u64 {
    let ((a_blocks, a_tail), (b_blocks, b_tail)) = (a.as_chunks(), b.as_chunks());
    count_blocks::<false>(a_blocks, b_blocks) + portable::count_shared(a_tail, b_tail)
}

#[target_feature(enable = "avx2,popcnt")]
pub fn count_union(a: &[u64], b: &[u64]) -> u64 {
    let ((a_blocks, a_tail), (b_blocks, b_tail)) = (a.as_chunks(), b.as_chunks());
    count_blocks::<true>(a_blocks, b_blocks) + portable::count_union(a_tail, b_tail)
}

#[inline]
#[target_feature(enable = "avx2")]
fn count_blocks<const IS_UNION: bool>(a: &[Words], b: &[Words]) -> u64 {
    let mut count = 0;
    for (a, b) in a.iter().zip(b) {
        count += count_block::<IS_UNION>(a, b);
    }
    count
}

/// AVX2 has no instruction that counts bits. So a tree of carry-save adders reduces a block's 128 vectors to the eight
/// binary digits of their sum, and only those are counted, with a lookup table. This is the Harley-Seal method.
#[inline]
#[target_feature(enable = "avx2")]
fn count_block<const IS_UNION: bool>(a: &Words, b: &Words) -> u64 {
    let (a, b) = (a.as_chunks::<4>().0, b.as_chunks::<4>().0);
    let zero = _mm256_setzero_si256();
    let mut digits = [zero; 8];
    // Adds the vectors from `$at` on to the digits that are listed, highest first, and gives the carries out of them. With no
    // loop, the compiler can leave out the additions to zero.
    macro_rules! carries {
        ($at:expr, []) => {
            Pair::of(operate::<IS_UNION>(&a[$at], &b[$at]), operate::<IS_UNION>(&a[$at + 1], &b[$at + 1]))
        };
        ($at:expr, [$digit:literal $($lower:literal)*]) => {{
            let halves = (carries!($at, [$($lower)*]), carries!($at + (2 << $digit), [$($lower)*]));
            add_four(&mut digits[$digit], halves.0, halves.1)
        }};
    }
    let Pair { first, odd } = carries!(0, [5 4 3 2 1 0]);
    (digits[6], digits[7]) = (odd, _mm256_andnot_si256(odd, first));
    // Four digits come to at most 8 * 15 in a byte, so they cannot overflow it.
    let [mut low, mut high] = [zero; 2];
    for digit in (0..4).rev() {
        low = _mm256_add_epi8(_mm256_add_epi8(low, low), count_by_byte(digits[digit]));
        high = _mm256_add_epi8(_mm256_add_epi8(high, high), count_by_byte(digits[4 + digit]));
    }
    let lanes = _mm256_add_epi64(_mm256_sad_epu8(low, zero), _mm256_slli_epi64::<4>(_mm256_sad_epu8(high, zero)));
    bytemuck::cast::<_, [u64; 4]>(lanes).iter().sum()
}

#[inline]
#[target_feature(enable = "avx2")]
fn operate<const IS_UNION: bool>(a: &[u64; 4], b: &[u64; 4]) -> __m256i {
    let (a, b) = (bytemuck::cast(*a), bytemuck::cast(*b));
    if IS_UNION { _mm256_or_si256(a, b) } else { _mm256_and_si256(a, b) }
}

/// Two vectors, as the first and their XOR. In this form two full adders take eight instructions, not ten
/// (Demenkov, Kojevnikov, Kulikov and Yaroslavtsev, 2010).
struct Pair {
    first: __m256i,
    odd: __m256i,
}

impl Pair {
    #[inline]
    #[target_feature(enable = "avx2")]
    fn of(first: __m256i, second: __m256i) -> Self {
        Self { first, odd: _mm256_xor_si256(first, second) }
    }
}

/// Adds both pairs to `sum` bit by bit, and returns the carries.
#[inline]
#[target_feature(enable = "avx2")]
fn add_four(sum: &mut __m256i, a: Pair, b: Pair) -> Pair {
    let mixed = _mm256_or_si256(a.odd, _mm256_xor_si256(a.first, *sum));
    let halfway = _mm256_xor_si256(a.odd, *sum);
    let outvoted = _mm256_andnot_si256(b.odd, _mm256_xor_si256(b.first, halfway));
    *sum = pinned(_mm256_xor_si256(halfway, b.odd));
    Pair { first: _mm256_xor_si256(mixed, halfway), odd: _mm256_xor_si256(mixed, outvoted) }
}

/// Makes the compiler work out a vector at this point. Link-time optimisation would otherwise reorder the whole tree until it
/// no longer fitted in the registers, which takes up to three times as long.
#[inline]
#[target_feature(enable = "avx2")]
fn pinned(mut vector: __m256i) -> __m256i {
    // SAFETY: the assembly is only a comment.
    unsafe { asm!("/* {0} */", inout(ymm_reg) vector, options(nomem, nostack, preserves_flags)) };
    vector
}

#[inline]
#[target_feature(enable = "avx2")]
fn count_by_byte(bits: __m256i) -> __m256i {
    let table = bytemuck::cast([BITS_IN_NIBBLE; 2]);
    let look_up = |bits| _mm256_shuffle_epi8(table, _mm256_and_si256(bits, _mm256_set1_epi8(0x0f)));
    _mm256_add_epi8(look_up(bits), look_up(_mm256_srli_epi16::<4>(bits)))
}
