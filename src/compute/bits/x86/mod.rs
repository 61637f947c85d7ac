//! Chooses among the x86-64 kernels.

mod avx2;
mod avx512;
mod numbers;

use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};

use super::Kernel;

const BITS_IN_NIBBLE: [u8; 16] = [0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4];

pub fn detect() -> impl Iterator<Item = Kernel> {
    let has_avx2 = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("popcnt");
    let has_avx512 = has_avx2 && is_x86_feature_detected!("avx512f");
    let counts_bits = has_avx512 && is_x86_feature_detected!("avx512vpopcntdq");
    let shuffles_bytes = has_avx512 && is_x86_feature_detected!("avx512bw");
    let avx2 = Kernel {
        name: "avx2",
        combine: avx2::combine,
        count_shared: avx2::count_shared,
        count_union: avx2::count_union,
        count_four: None,
        small_moments: numbers::small_moments,
        mark_above: numbers::mark_above,
    };
    [
        counts_bits.then_some(Kernel {
            name: "avx512",
            combine: avx512::combine,
            count_shared: avx512::count_shared,
            count_union: avx512::count_union,
            count_four: Some(avx512::count_four),
            ..avx2
        }),
        shuffles_bytes.then_some(Kernel {
            name: "avx512bw",
            combine: avx512::combine,
            count_shared: avx512::count_shared_by_adders,
            ..avx2
        }),
        has_avx2.then_some(avx2),
    ]
    .into_iter()
    .flatten()
}

/// Starts to bring `bytes` into cache.
pub fn prefetch(bytes: &[u8]) {
    for line in bytes.chunks(64) {
        // SAFETY: every x86-64 processor has SSE.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(line.as_ptr().cast()) };
    }
}
