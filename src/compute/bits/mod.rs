//! Set operations on words, and sums over sets, in the widest instructions that the processor has.

#![allow(unsafe_code)]

mod mirror;
#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::ops::RangeInclusive;

pub use self::mirror::mirror;
#[cfg(target_arch = "x86_64")]
pub use self::x86::prefetch;
use crate::model::BLOCK_BYTES;

/// One block of a bitmap. It is aligned so that no vector load straddles two cache lines.
#[derive(Clone)]
#[repr(align(64))]
pub struct Block(pub [u64; BLOCK_BYTES / 8]);

impl Block {
    pub const EMPTY: Self = Self([0; BLOCK_BYTES / 8]);
    pub const FULL: Self = Self([u64::MAX; BLOCK_BYTES / 8]);

    pub fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(&self.0)
    }

    /// Users are numbered as `set_bits` numbers them.
    #[inline]
    pub fn has(&self, user: u16) -> bool {
        // A byte's first user is its highest bit.
        u64::from_le(self.0[usize::from(user / 64) % self.0.len()]) >> ((user ^ 7) % 64) & 1 == 1
    }

    /// The users among the first `words`, if they are neighbours with no gap between them.
    pub fn as_run(&self, words: usize) -> Option<RangeInclusive<u16>> {
        let (words, is_used) = (&self.0[..words], |word: &u64| *word != 0);
        let (first, last) = (words.iter().position(is_used)?, words.iter().rposition(is_used)?);
        let first_user = 64 * first as u32 + u64::from_be(words[first]).leading_zeros();
        let last_user = 64 * last as u32 + 63 - u64::from_be(words[last]).trailing_zeros();
        let is_whole = |at: usize| {
            let (from, to) = (first_user.max(64 * at as u32), last_user.min(64 * at as u32 + 63));
            words[at].count_ones() == to - from + 1
        };
        let is_run = is_whole(first) && is_whole(last) && (first + 1..last).all(|at| words[at] == u64::MAX);
        is_run.then_some(first_user as u16..=last_user as u16)
    }

    /// Flips the bit of each of these users.
    #[inline]
    pub fn flip(&mut self, users: &[u16]) {
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut self.0);
        users.iter().for_each(|user| bytes[usize::from(user / 8) % BLOCK_BYTES] ^= 0x80 >> (user % 8));
    }
}

/// A number for each user of a block.
pub type Numbers = [i32; 8 * BLOCK_BYTES];

/// The squares of a whole block of numbers that are no further from zero than this fit in 64 bits together.
pub const SMALL: u32 = 1 << 24;
const _: () = assert!(8 * BLOCK_BYTES as u128 * (SMALL as u128).pow(2) <= u64::MAX as u128);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Operation {
    Union,
    Intersection,
    Difference,
    SymmetricDifference,
}

/// The bit operations for one instruction set. Only `Kernel::available` makes a kernel, so this processor is known to
/// have its instructions.
#[derive(Debug, Clone, Copy)]
pub struct Kernel {
    name: &'static str,
    combine: unsafe fn(Operation, &mut [u64], &[u64], &[u64]) -> bool,
    count_shared: unsafe fn(&[u64], &[u64]) -> u64,
    count_union: unsafe fn(&[u64], &[u64]) -> u64,
    /// Counts four intersections in one pass. A kernel has this only if it counts so quickly that loading the operands
    /// is what takes the time.
    count_four: Option<CountFour>,
    small_moments: unsafe fn(&Numbers, &Block) -> Option<(i64, u64)>,
    mark_above: unsafe fn(&Numbers, i32, &mut [u8]),
}

type CountFour = unsafe fn(&[u64], [&[u64]; 4]) -> [u64; 4];

impl Kernel {
    const PORTABLE: Self = Self {
        name: "portable",
        combine: portable::combine,
        count_shared: portable::count_shared,
        count_union: portable::count_union,
        count_four: None,
        small_moments: portable::small_moments,
        mark_above: portable::mark_above,
    };

    /// The kernels that this processor can run, fastest first.
    pub fn available() -> Vec<Self> {
        let mut kernels = Vec::new();
        #[cfg(target_arch = "x86_64")]
        kernels.extend(x86::detect());
        #[cfg(target_arch = "aarch64")]
        kernels.extend(neon::detect());
        kernels.push(Self::PORTABLE);
        kernels
    }

    pub fn fastest() -> Self {
        Self::available().first().copied().unwrap_or(Self::PORTABLE)
    }

    pub fn name(self) -> &'static str {
        self.name
    }

    /// Writes `a operation b` to `out`, and says whether any bit of it is set.
    pub fn combine(self, operation: Operation, out: &mut [u64], a: &[u64], b: &[u64]) -> bool {
        // SAFETY: the kernel's processor features were detected before it was made.
        unsafe { (self.combine)(operation, out, a, b) }
    }

    /// Returns the size of the intersection without building it.
    pub fn count_shared(self, a: &[u64], b: &[u64]) -> u64 {
        // SAFETY: the kernel's processor features were detected before it was made.
        unsafe { (self.count_shared)(a, b) }
    }

    /// Returns the size of the union without building it.
    pub fn count_union(self, a: &[u64], b: &[u64]) -> u64 {
        // SAFETY: the kernel's processor features were detected before it was made.
        unsafe { (self.count_union)(a, b) }
    }

    /// Returns the size of `a`'s intersection with each of the `others`, which have the same length as `a`.
    pub fn count_four(self, a: &[u64], others: [&[u64]; 4]) -> [u64; 4] {
        match self.count_four {
            // SAFETY: the kernel's processor features were detected before it was made.
            Some(count_four) => unsafe { count_four(a, others) },
            None => others.map(|b| self.count_shared(a, b)),
        }
    }

    /// Returns the sum of the numbers of `users`, and that of their squares. `None` unless all are within `SMALL` of
    /// zero.
    pub fn small_moments(self, numbers: &Numbers, users: &Block) -> Option<(i64, u64)> {
        // SAFETY: the kernel's processor features were detected before it was made.
        unsafe { (self.small_moments)(numbers, users) }
    }

    /// Makes `bitmap` those of its users whose number is above `bound`.
    pub fn mark_above(self, numbers: &Numbers, bound: i32, bitmap: &mut [u8]) {
        // SAFETY: the kernel's processor features were detected before it was made.
        unsafe { (self.mark_above)(numbers, bound, bitmap) }
    }
}

/// The offsets of the set bits, numbered as SETBIT does: bit 0 is the first byte's highest.
pub fn set_bits(bytes: &[u8]) -> impl Iterator<Item = u64> {
    (0u64..).step_by(64).zip(bytes.chunks(8)).flat_map(|(first, bytes)| {
        let mut word = [0; 8];
        word[..bytes.len()].copy_from_slice(bytes);
        let mut left = u64::from_be_bytes(word).reverse_bits();
        std::iter::from_fn(move || {
            let bit = (left != 0).then(|| left.trailing_zeros())?;
            left &= left - 1;
            Some(first + u64::from(bit))
        })
    })
}

/// Reads a bit as GETBIT does: those past the end are clear.
pub fn has_bit(bytes: &[u8], offset: usize) -> bool {
    bytes.get(offset / 8).is_some_and(|byte| byte & (0x80 >> (offset % 8)) != 0)
}

/// Sets a bit as SETBIT does, growing the bitmap to hold it.
pub fn set_bit(bytes: &mut Vec<u8>, offset: usize) {
    if bytes.len() <= offset / 8 {
        bytes.resize(offset / 8 + 1, 0);
    }
    bytes[offset / 8] |= 0x80 >> (offset % 8);
}

/// Only x86-64 can be asked to prefetch in stable Rust.
#[cfg(not(target_arch = "x86_64"))]
pub fn prefetch(_bytes: &[u8]) {}

/// ORs `bytes` into the start of `into`.
pub fn or_into(into: &mut [u8], bytes: &[u8]) {
    for (into, byte) in into.iter_mut().zip(bytes) {
        *into |= byte;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Calls `check` with operands of every length up to two unrolled rounds and a tail, at every alignment.
    fn operands(mut check: impl FnMut(Kernel, &[u64], &[u64])) {
        let mut rng = fastrand::Rng::with_seed(1);
        let random: Vec<u64> = (0..700).map(|_| rng.u64(..)).collect();
        for words in [random, vec![u64::MAX; 700], vec![0; 700]] {
            for kernel in Kernel::available() {
                for (len, skew) in (0..=340).flat_map(|len| (0..8).map(move |skew| (len, skew))) {
                    check(kernel, &words[skew..][..len], &words[350..][..len]);
                }
            }
        }
    }

    #[test]
    fn every_kernel_counts_as_a_loop_over_bits_does() {
        operands(|kernel, a, b| {
            let shared = |(a, b): (&u64, &u64)| (0..64).map(|i| (a & b) >> i & 1).sum::<u64>();
            let expected: u64 = a.iter().zip(b).map(shared).sum();
            assert_eq!(kernel.count_shared(a, b), expected, "{}", kernel.name);
            let (all, none) = (kernel.count_shared(a, a), vec![0; a.len()]);
            let in_either = all + kernel.count_shared(b, b) - expected;
            assert_eq!(kernel.count_union(a, b), in_either, "{}", kernel.name);
            let opposite = Vec::from_iter(b.iter().map(|word| !word));
            let counts = kernel.count_four(a, [b, a, &none, &opposite]);
            assert_eq!(counts, [expected, all, 0, all - expected], "{}", kernel.name);
        });
    }

    #[test]
    fn no_kernel_overflows_on_full_blocks() {
        for full in [1, 40].map(|blocks| vec![u64::MAX; blocks * BLOCK_BYTES / 8]) {
            for kernel in Kernel::available() {
                let counts = [kernel.count_shared(&full, &full), kernel.count_union(&full, &full)];
                assert_eq!(counts, [full.len() as u64 * 64; 2], "{}", kernel.name);
            }
        }
    }

    #[test]
    fn every_kernel_combines_word_by_word() {
        type Naive = fn(u64, u64) -> u64;
        let operations: [(Operation, Naive); 4] = [
            (Operation::Union, |a, b| a | b),
            (Operation::Intersection, |a, b| a & b),
            (Operation::Difference, |a, b| a & !b),
            (Operation::SymmetricDifference, |a, b| a ^ b),
        ];
        operands(|kernel, a, b| {
            for (operation, naive) in operations {
                let expected: Vec<_> = a.iter().zip(b).map(|(a, b)| naive(*a, *b)).collect();
                let mut out = vec![7; a.len()];
                let occupied = kernel.combine(operation, &mut out, a, b);
                assert_eq!(out, expected, "{}", kernel.name);
                assert_eq!(occupied, expected.iter().any(|word| *word != 0));
            }
        });
    }

    #[test]
    fn every_kernel_treats_numbers_as_a_loop_over_users_does() {
        let (mut random, largest) = (fastrand::Rng::with_seed(1), SMALL as i32 - 1);
        let mut some = Block(std::array::from_fn(|word| if word % 100 < 30 { 0 } else { random.u64(..) }));
        some.0[0] = 0;
        for range in [-3..=3, -largest..=largest, largest..=largest, -largest..=-largest] {
            let mut numbers: Box<Numbers> = bytemuck::zeroed_box();
            numbers.fill_with(|| random.i32(range.clone()));
            for kernel in Kernel::available() {
                for users in [&some, &Block::FULL, &Block::EMPTY] {
                    let own = set_bits(bytemuck::cast_slice(&users.0)).map(|user| i64::from(numbers[user as usize]));
                    let expected = own.fold((0, 0), |(sum, squares), it| (sum + it, squares + (it * it) as u64));
                    assert_eq!(kernel.small_moments(&numbers, users), Some(expected), "{}", kernel.name);
                }
                let mut bitmap = vec![7; 1001];
                kernel.mark_above(&numbers, 1, &mut bitmap);
                assert!(set_bits(&bitmap).eq((0..8008).filter(|user| numbers[*user as usize] > 1)), "{}", kernel.name);
            }
            for (kernel, large) in itertools::iproduct!(Kernel::available(), [largest + 1, -largest - 1, i32::MIN]) {
                numbers[5] = large;
                assert_eq!(kernel.small_moments(&numbers, &Block::FULL), None, "{}", kernel.name);
                assert!(kernel.small_moments(&numbers, &some).is_some(), "{}", kernel.name);
            }
        }
    }

    #[test]
    fn neighbours_are_a_run_unless_one_is_missing() {
        for (first, last) in itertools::iproduct!([0, 1, 7, 8, 63, 64, 100], [100, 102, 127, 128, 500, 32_767]) {
            let mut block = Block::EMPTY;
            block.flip(&Vec::from_iter(first..=last));
            assert_eq!(block.as_run(BLOCK_BYTES / 8), Some(first..=last));
            for missing in [first + 1, first.midpoint(last), last - 1].into_iter().filter(|_| last > first + 1) {
                let mut block = block.clone();
                block.flip(&[missing]);
                assert_eq!(block.as_run(BLOCK_BYTES / 8), None, "{first} to {last} without {missing}");
            }
        }
        assert_eq!(Block::EMPTY.as_run(8), None);
    }

    #[test]
    fn bit_zero_is_the_highest_of_the_first_byte() {
        let mut bytes = Vec::new();
        set_bit(&mut bytes, 0);
        set_bit(&mut bytes, 23);
        assert_eq!(bytes, [0x80, 0, 1]);
        assert_eq!(set_bits(&bytes).collect::<Vec<_>>(), [0, 23]);
    }
}
