//! Converts between Redis's bit order, which starts at a byte's highest bit, and Roaring's, which starts at its lowest.

/// Copies `from` to `to`, reversing the bits of each byte. Both must have the same length.
pub fn mirror(to: &mut [u8], from: &[u8]) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        // SAFETY: each function's processor features are detected before it is called.
        return unsafe {
            if is_x86_feature_detected!("gfni") && is_x86_feature_detected!("avx512bw") {
                with_gfni(to, from)
            } else {
                with_avx2(to, from)
            }
        };
    }
    portable(to, from);
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512bw,gfni")]
fn with_gfni(to: &mut [u8], from: &[u8]) {
    portable(to, from);
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn with_avx2(to: &mut [u8], from: &[u8]) {
    portable(to, from);
}

#[inline(always)]
fn portable(to: &mut [u8], from: &[u8]) {
    let ((to, to_tail), (from, from_tail)) = (to.as_chunks_mut::<8>(), from.as_chunks::<8>());
    for (to, from) in to.iter_mut().zip(from) {
        *to = u64::from_be_bytes(*from).reverse_bits().to_le_bytes();
    }
    for (to, from) in to_tail.iter_mut().zip(from_tail) {
        *to = from.reverse_bits();
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_length_is_mirrored_byte_by_byte() {
        let bytes: Vec<u8> = (0..=255).chain(0..=255).collect();
        for from in (0..300).map(|len| &bytes[len % 9..][..len]) {
            let mut to = vec![7; from.len()];
            super::mirror(&mut to, from);
            assert_eq!(to, Vec::from_iter(from.iter().map(|byte| byte.reverse_bits())));
        }
    }
}
