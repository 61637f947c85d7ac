//! The NEON kernel.

use std::arch::aarch64::{uint8x16_t, vaddlvq_u16, vaddq_u8, vandq_u8, vcntq_u8, vdupq_n_u8, vpaddlq_u8};

use super::{Kernel, portable};

pub fn detect() -> Option<Kernel> {
    std::arch::is_aarch64_feature_detected!("neon").then_some(Kernel {
        name: "neon",
        count_shared,
        // NEON is in the baseline of this architecture, so the plain loops already use it.
        ..Kernel::PORTABLE
    })
}

#[target_feature(enable = "neon")]
fn count_shared(a: &[u64], b: &[u64]) -> u64 {
    // Sixteen vectors add at most 128 to a byte, so the bytes are widened once a round.
    let ((a_rounds, a_tail), (b_rounds, b_tail)) = (a.as_chunks::<32>(), b.as_chunks::<32>());
    let mut count = portable::count_shared(a_tail, b_tail);
    for (a, b) in a_rounds.iter().zip(b_rounds) {
        let (a, b): ([uint8x16_t; 16], [uint8x16_t; 16]) = (bytemuck::cast(*a), bytemuck::cast(*b));
        let mut bytes = vdupq_n_u8(0);
        for (a, b) in a.into_iter().zip(b) {
            bytes = vaddq_u8(bytes, vcntq_u8(vandq_u8(a, b)));
        }
        count += u64::from(vaddlvq_u16(vpaddlq_u8(bytes)));
    }
    count
}
