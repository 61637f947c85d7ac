//! The AVX-512 kernels, with and without an instruction that counts bits.

use std::arch::x86_64::{
    __m512i, _mm512_add_epi8, _mm512_add_epi64, _mm512_and_si512, _mm512_popcnt_epi64, _mm512_reduce_add_epi64,
    _mm512_sad_epu8, _mm512_set1_epi8, _mm512_setzero_si512, _mm512_shuffle_epi8, _mm512_srli_epi16,
    _mm512_ternarylogic_epi64,
};

use super::{BITS_IN_NIBBLE, avx2};
use crate::compute::bits::{Operation, portable};

// These are the truth tables of the three operands of a ternary logic instruction. Combining them with bit operators
// gives the truth table of that same expression.
const FIRST: i32 = 0b1111_0000;
const SECOND: i32 = 0b1100_1100;
const THIRD: i32 = 0b1010_1010;

#[target_feature(enable = "avx512f")]
pub fn combine(operation: Operation, out: &mut [u64], a: &[u64], b: &[u64]) -> bool {
    portable::combine(operation, out, a, b)
}

#[target_feature(enable = "avx512f,avx512vpopcntdq,popcnt")]
pub fn count_shared(a: &[u64], b: &[u64]) -> u64 {
    portable::count_shared(a, b)
}

#[target_feature(enable = "avx512f,avx512vpopcntdq,popcnt")]
pub fn count_union(a: &[u64], b: &[u64]) -> u64 {
    portable::count_union(a, b)
}

#[target_feature(enable = "avx512f,avx512vpopcntdq,popcnt")]
pub fn count_four(a: &[u64], others: [&[u64]; 4]) -> [u64; 4] {
    let (vectors, tail) = a.as_chunks::<8>();
    let [b, c, d, e] = others.map(|other| other.as_chunks::<8>().0);
    let mut sums = [_mm512_setzero_si512(); 4];
    for ((((a, b), c), d), e) in vectors.iter().zip(b).zip(c).zip(d).zip(e) {
        for (sum, other) in sums.iter_mut().zip([b, c, d, e]) {
            let shared = _mm512_and_si512(bytemuck::cast(*a), bytemuck::cast(*other));
            *sum = _mm512_add_epi64(*sum, _mm512_popcnt_epi64(shared));
        }
    }
    let mut counts = [0; 4];
    for ((count, sum), other) in counts.iter_mut().zip(sums).zip(others) {
        let in_tail = if tail.is_empty() { 0 } else { count_shared(tail, &other[8 * vectors.len()..]) };
        *count = _mm512_reduce_add_epi64(sum).cast_unsigned() + in_tail;
    }
    counts
}

/// The Harley-Seal method, for Skylake and Cascade Lake, which cannot count the bits of a vector.
#[target_feature(enable = "avx512bw,popcnt")]
pub fn count_shared_by_adders(a: &[u64], b: &[u64]) -> u64 {
    let ((a_rounds, a_tail), (b_rounds, b_tail)) = (a.as_chunks::<128>(), b.as_chunks::<128>());
    if a_rounds.is_empty() {
        return avx2::count_shared(a_tail, b_tail);
    }
    let zero = _mm512_setzero_si512();
    let [mut ones, mut twos, mut fours, mut eights, mut sixteens] = [zero; 5];
    for (a, b) in a_rounds.iter().zip(b_rounds) {
        let (a, b) = (a.as_chunks::<8>().0, b.as_chunks::<8>().0);
        let operands = |at: usize| [a[at], b[at]].map(bytemuck::cast);
        macro_rules! carry_of_four {
            ($at:expr) => {{
                let low = add_shared(&mut ones, operands($at), operands($at + 1));
                let high = add_shared(&mut ones, operands($at + 2), operands($at + 3));
                add(&mut twos, low, high)
            }};
        }
        let low = add(&mut fours, carry_of_four!(0), carry_of_four!(4));
        let high = add(&mut fours, carry_of_four!(8), carry_of_four!(12));
        sixteens = _mm512_add_epi64(sixteens, _mm512_sad_epu8(count_by_byte(add(&mut eights, low, high)), zero));
    }
    // The weighted sum in each byte is at most 8 * 15, so it cannot overflow.
    let mut rest = zero;
    for plane in [eights, fours, twos, ones] {
        rest = _mm512_add_epi8(_mm512_add_epi8(rest, rest), count_by_byte(plane));
    }
    let rounds = 16 * _mm512_reduce_add_epi64(sixteens) + _mm512_reduce_add_epi64(_mm512_sad_epu8(rest, zero));
    rounds.cast_unsigned() + if a_tail.is_empty() { 0 } else { avx2::count_shared(a_tail, b_tail) }
}

/// Adds `a` and `b` to `sum` bit by bit, and returns the carry.
#[inline]
#[target_feature(enable = "avx512f")]
fn add(sum: &mut __m512i, a: __m512i, b: __m512i) -> __m512i {
    *sum = _mm512_ternarylogic_epi64::<{ FIRST ^ SECOND ^ THIRD }>(*sum, a, b);
    // Where `a` and `b` differ, the old sum decides: it is the opposite of the new one.
    _mm512_ternarylogic_epi64::<{ FIRST & SECOND | (FIRST ^ SECOND) & !THIRD }>(a, b, *sum)
}

/// Does what `add` does for `a[0] & a[1]` and `b[0] & b[1]`, in three instructions instead of four.
#[inline]
#[target_feature(enable = "avx512f")]
fn add_shared(sum: &mut __m512i, a: [__m512i; 2], b: [__m512i; 2]) -> __m512i {
    const ADD_SHARED: i32 = FIRST & SECOND ^ THIRD;
    let before = *sum;
    let halfway = _mm512_ternarylogic_epi64::<ADD_SHARED>(a[0], a[1], before);
    *sum = _mm512_ternarylogic_epi64::<ADD_SHARED>(b[0], b[1], halfway);
    // A bit carries when either step clears it.
    _mm512_ternarylogic_epi64::<{ FIRST & !SECOND | SECOND & !THIRD }>(before, halfway, *sum)
}

#[inline]
#[target_feature(enable = "avx512bw")]
fn count_by_byte(bits: __m512i) -> __m512i {
    let table = bytemuck::cast([BITS_IN_NIBBLE; 4]);
    let look_up = |bits| _mm512_shuffle_epi8(table, _mm512_and_si512(bits, _mm512_set1_epi8(0x0f)));
    _mm512_add_epi8(look_up(bits), look_up(_mm512_srli_epi16::<4>(bits)))
}
