//! Works on the numbers of eight users at a time, with AVX2. Those users are one byte of a bitmap.

use std::arch::x86_64::{
    __m256i, _mm256_abs_epi32, _mm256_add_epi32, _mm256_add_epi64, _mm256_and_si256, _mm256_andnot_si256,
    _mm256_castsi256_ps, _mm256_cmpeq_epi32, _mm256_cmpgt_epi32, _mm256_movemask_ps, _mm256_mul_epi32, _mm256_or_si256,
    _mm256_permutevar8x32_epi32, _mm256_set1_epi8, _mm256_set1_epi32, _mm256_setzero_si256, _mm256_srli_epi64,
};

use bytemuck::cast;

use crate::compute::bits::{Block, Numbers, SMALL};

/// Each lane adds up this many small numbers in 32 bits, before they are moved to a wider sum.
const BYTES_A_ROUND: usize = 64;
const _: () = assert!(BYTES_A_ROUND as u64 * SMALL as u64 <= i32::MAX as u64);

#[target_feature(enable = "avx2")]
pub fn small_moments(numbers: &Numbers, users: &Block) -> Option<(i64, u64)> {
    let (zero, own_bits): (_, __m256i) = (_mm256_setzero_si256(), cast([128, 64, 32, 16, 8, 4, 2, 1]));
    let (mut sum, mut squares, mut sizes) = (0, zero, zero);
    let rounds = bytemuck::cast_slice::<_, u8>(&users.0).as_chunks::<BYTES_A_ROUND>().0.iter();
    for (users, numbers) in rounds.zip(numbers.as_chunks::<8>().0.as_chunks::<BYTES_A_ROUND>().0) {
        if *users == [0; BYTES_A_ROUND] {
            continue;
        }
        let mut sums = zero;
        for (users, numbers) in users.iter().zip(numbers) {
            let is_absent = _mm256_cmpeq_epi32(_mm256_and_si256(_mm256_set1_epi8(users.cast_signed()), own_bits), zero);
            let numbers = _mm256_andnot_si256(is_absent, cast(*numbers));
            // A multiplication takes only the lower number of each pair of lanes.
            let upper = _mm256_srli_epi64::<32>(numbers);
            let pairs = _mm256_add_epi64(_mm256_mul_epi32(numbers, numbers), _mm256_mul_epi32(upper, upper));
            squares = _mm256_add_epi64(squares, pairs);
            sums = _mm256_add_epi32(sums, numbers);
            sizes = _mm256_or_si256(sizes, _mm256_abs_epi32(numbers));
        }
        sum += cast::<_, [i32; 8]>(sums).into_iter().map(i64::from).sum::<i64>();
    }
    let are_small = cast::<_, [u32; 8]>(sizes).iter().all(|size| *size < SMALL);
    are_small.then(|| (sum, cast::<_, [u64; 4]>(squares).iter().sum()))
}

#[target_feature(enable = "avx2")]
pub fn mark_above(numbers: &Numbers, bound: i32, bitmap: &mut [u8]) {
    // A byte's first user is its highest bit.
    let (bound, backwards) = (_mm256_set1_epi32(bound), cast([7, 6, 5, 4, 3, 2, 1, 0]));
    for (byte, numbers) in bitmap.iter_mut().zip(numbers.as_chunks::<8>().0) {
        let is_above = _mm256_cmpgt_epi32(_mm256_permutevar8x32_epi32(cast(*numbers), backwards), bound);
        *byte = _mm256_movemask_ps(_mm256_castsi256_ps(is_above)) as u8;
    }
}
