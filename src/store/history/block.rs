//! A block is 524,288 users of one shard as a Roaring bitmap, in the portable format without run containers.
//! It is converted here because the `roaring` crate would build the set in between, at several times the cost.

use itertools::izip;

use crate::compute::{Kernel, mirror};
use crate::model::BLOCK_BYTES;

const COOKIE: u32 = 12_346;
const CONTAINER_BYTES: usize = 8192;
/// A container of more users than this is a bitmap, and otherwise a sorted array.
const ARRAY_USERS: usize = 4096;
/// An array gets so many numbers for a word whether or not it has them, and the next word's then overwrite the excess.
/// That is quicker than a loop whose length cannot be predicted.
const AT_ONCE: usize = 4;
/// Of the Redis string that a block stands for.
pub const PLAIN_BYTES: usize = 8 * CONTAINER_BYTES;
/// Roaring's numbers and Redis's offsets both end at 2^32.
pub const BLOCKS_A_SHARD: u64 = (1 << 29) / PLAIN_BYTES as u64;

/// Block `index` of a shard, from its `plain` bytes, and the number of its users.
pub fn encode(index: u32, plain: &[u8], kernel: Kernel) -> (Vec<u8>, u64) {
    let mut words = [0u64; CONTAINER_BYTES / 8];
    let mut users_of = |plain: &[u8]| {
        let words = bytemuck::try_cast_slice(plain).unwrap_or_else(|_| mirrored(plain, &mut words));
        kernel.count_shared(words, words) as usize
    };
    let containers = (index as usize * (PLAIN_BYTES / CONTAINER_BYTES)..).zip(plain.chunks(CONTAINER_BYTES));
    let containers = containers.map(|(key, plain)| (key as u16, users_of(plain), plain));
    let containers: Vec<_> = containers.filter(|(_, users, _)| *users > 0).collect();

    let mut start = 8 + 8 * containers.len();
    let body: usize = containers.iter().map(|(_, users, _)| container_bytes(*users)).sum();
    let mut bytes = Vec::with_capacity(start + body + 2 * AT_ONCE);
    bytes.extend([COOKIE, containers.len() as u32].map(u32::to_le_bytes).as_flattened());
    bytes.extend(containers.iter().flat_map(|(key, users, _)| [*key, (users - 1) as u16]).flat_map(u16::to_le_bytes));
    for (_, users, _) in &containers {
        bytes.extend((start as u32).to_le_bytes());
        start += container_bytes(*users);
    }
    for (_, users, plain) in &containers {
        let used = mirrored(plain, &mut words);
        match *users > ARRAY_USERS {
            true => bytes.extend_from_slice(bytemuck::cast_slice(&words)),
            false => append_array(used, *users, &mut bytes),
        }
    }
    (bytes, containers.iter().map(|(_, users, _)| *users as u64).sum())
}

/// The stored size of a container with so many users.
fn container_bytes(users: usize) -> usize {
    CONTAINER_BYTES.min(2 * users)
}

/// Makes `words` a container's users in Roaring's order, and returns those of them that `plain` reaches.
fn mirrored<'a>(plain: &[u8], words: &'a mut [u64; CONTAINER_BYTES / 8]) -> &'a [u64] {
    let (filled, rest) = bytemuck::cast_slice_mut(words).split_at_mut(plain.len());
    mirror(filled, plain);
    rest.fill(0);
    &words[..plain.len().div_ceil(8)]
}

/// Appends the number of each of the `users` set bits of `words`, which are in Roaring's order.
fn append_array(words: &[u64], users: usize, body: &mut Vec<u8>) {
    let start = body.len();
    body.resize(start + 2 * (users + AT_ONCE), 0);
    let (numbers, mut count) = (body[start..].as_chunks_mut().0, 0);
    for (first, word) in (0..=u16::MAX).step_by(64).zip(words) {
        let mut left = u64::from_le(*word);
        while left != 0 {
            for number in &mut numbers[count..count + AT_ONCE] {
                *number = first.wrapping_add(left.trailing_zeros() as u16).to_le_bytes();
                count += usize::from(left != 0);
                left &= left.wrapping_sub(1);
            }
        }
    }
    body.truncate(start + 2 * users);
}

/// The users of `CONTAINER_BYTES` of a shard, from its byte `start`.
struct Container<'a> {
    start: u64,
    is_bitmap: bool,
    bytes: &'a [u8],
}

/// `None` when the bytes are not a block.
fn containers(block: &[u8]) -> Option<impl Iterator<Item = Container<'_>>> {
    let ([cookie, count], rest) = block.split_first_chunk::<8>().map(|(head, rest)| (two_numbers(head), rest))?;
    let (descriptions, _) = rest.get(..4 * count as usize).filter(|_| cookie == COOKIE)?.as_chunks::<4>();
    let users = |[.., c, d]: &[u8; 4]| usize::from(u16::from_le_bytes([*c, *d])) + 1;
    let size = move |description| container_bytes(users(description));
    let mut body =
        rest.get(8 * count as usize..).filter(|body| body.len() == descriptions.iter().map(size).sum::<usize>())?;
    Some(descriptions.iter().map(move |description @ [a, b, ..]| {
        let bytes;
        (bytes, body) = body.split_at(size(description));
        let start = u64::from(u16::from_le_bytes([*a, *b])) * CONTAINER_BYTES as u64;
        Container { start, is_bitmap: users(description) > ARRAY_USERS, bytes }
    }))
}

impl Container<'_> {
    /// Fills `plain` with the container's bytes after the first `skipped`.
    fn write(&self, skipped: usize, plain: &mut [u8]) {
        if self.is_bitmap {
            return mirror(plain, &self.bytes[skipped..][..plain.len()]);
        }
        plain.fill(0);
        let (users, _) = self.bytes.as_chunks::<2>();
        let before = |byte| match byte {
            0 => 0,
            CONTAINER_BYTES.. => users.len(),
            _ => users.partition_point(|user| usize::from(u16::from_le_bytes(*user) / 8) < byte),
        };
        let users = users.get(before(skipped)..before(skipped + plain.len())).unwrap_or_default();
        match <&mut [u8; BLOCK_BYTES]>::try_from(&mut *plain) {
            Ok(block) if skipped.is_multiple_of(BLOCK_BYTES) => set_users_of_block(users, block),
            _ => {
                for user in users.iter().map(|user| u16::from_le_bytes(*user)) {
                    let byte = plain.get_mut(usize::from(user / 8).wrapping_sub(skipped));
                    byte.into_iter().for_each(|byte| *byte |= 0x80 >> (user % 8));
                }
            }
        }
    }
}

/// This is only a fast path, for the size in which the engine reads.
fn set_users_of_block(users: &[[u8; 2]], block: &mut [u8; BLOCK_BYTES]) {
    let words = block.as_chunks_mut::<4>().0;
    let mut set = |user: &[u8; 2]| {
        let user = u32::from(u16::from_le_bytes(*user));
        let word = &mut words[user as usize / 32 % (BLOCK_BYTES / 4)];
        // A byte's first user is its highest bit.
        *word = (u32::from_le_bytes(*word) | 1u32.wrapping_shl(user ^ 7)).to_le_bytes();
    };
    // Neighbours often share a word and would wait for each other, so four distant stretches are taken in turn.
    let quarter = users.len() / 4;
    for (a, b, c, d) in izip!(&users[..quarter], &users[quarter..], &users[2 * quarter..], &users[3 * quarter..]) {
        [a, b, c, d].into_iter().for_each(&mut set);
    }
    users[4 * quarter..].iter().for_each(set);
}

pub fn is_block(bytes: &[u8]) -> bool {
    containers(bytes).is_some()
}

/// Extends `plain`, which holds a shard's bytes from `start`, with what a block has of the first `len` of them.
/// Blocks come in ascending order. `None` when the bytes are not a block.
pub fn decode(block: &[u8], start: u64, len: usize, plain: &mut Vec<u8>) -> Option<()> {
    for container in containers(block)? {
        let (from, to) =
            (container.start.max(start), (container.start + CONTAINER_BYTES as u64).min(start + len as u64));
        if from < to {
            plain.resize((to - start) as usize, 0);
            container.write((from - container.start) as usize, &mut plain[(from - start) as usize..]);
        }
    }
    Some(())
}

/// Fills `plain` with a shard's bytes from `start`, which lie within one container. False if the block lacks it.
pub fn decode_part(block: &[u8], start: u64, plain: &mut [u8]) -> bool {
    let skipped = start % CONTAINER_BYTES as u64;
    let container = containers(block).and_then(|mut containers| containers.find(|it| it.start == start - skipped));
    container.map(|container| container.write(skipped as usize, plain)).is_some()
}

fn two_numbers([a, b, c, d, e, f, g, h]: &[u8; 8]) -> [u32; 2] {
    [u32::from_le_bytes([*a, *b, *c, *d]), u32::from_le_bytes([*e, *f, *g, *h])]
}

#[cfg(test)]
mod tests {
    use roaring::RoaringBitmap;

    use super::*;
    use crate::compute::{set_bit, set_bits};

    /// Containers on both sides of each limit, and a last one that is cut short.
    fn plain() -> Vec<u8> {
        let (mut plain, mut random) = (Vec::new(), fastrand::Rng::with_seed(3));
        for (container, users) in [1, 0, 4096, 4097, 65_536, 300].into_iter().enumerate() {
            let mut bits: Vec<_> = (0..65_536).collect();
            random.shuffle(&mut bits);
            bits[..users].iter().for_each(|bit| set_bit(&mut plain, container * 65_536 + bit));
        }
        plain.resize(6 * CONTAINER_BYTES, 0);
        plain.extend([0xa5; 3001]);
        plain
    }

    #[test]
    fn another_implementation_reads_the_same_users() {
        for index in [0, BLOCKS_A_SHARD as u32 - 1] {
            let (bytes, users) = encode(index, &plain(), Kernel::fastest());
            let expected: RoaringBitmap = set_bits(&plain()).map(|bit| (index << 19) + bit as u32).collect();
            assert_eq!(RoaringBitmap::deserialize_from(&bytes[..]).unwrap(), expected);
            assert_eq!(users, expected.len());
        }
    }

    #[test]
    fn any_range_comes_back_as_it_was() {
        let (plain, mut random) = (plain(), fastrand::Rng::with_seed(4));
        let (bytes, _) = encode(2, &plain, Kernel::fastest());
        for _ in 0..60 {
            let start = random.usize(..plain.len());
            let (len, mut decoded) = (random.usize(1..=plain.len() - start), Vec::new());
            decode(&bytes, (2 * PLAIN_BYTES + start) as u64, len, &mut decoded).unwrap();
            assert!(decoded.len() <= len);
            decoded.resize(len, 0);
            assert!(decoded == plain[start..][..len], "{len} bytes from {start}");
        }
    }

    #[test]
    fn so_does_each_half_of_a_container() {
        let (plain, half) = (plain(), CONTAINER_BYTES / 2);
        let (bytes, _) = encode(2, &plain, Kernel::fastest());
        for (at, expected) in plain.chunks(half).enumerate() {
            let mut decoded = vec![7; expected.len()];
            let is_stored = decode_part(&bytes, (2 * PLAIN_BYTES + at * half) as u64, &mut decoded);
            assert_eq!(is_stored, at / 2 != 1);
            assert!(!is_stored || decoded == expected, "half {at}");
        }
    }

    #[test]
    fn a_block_that_is_cut_short_is_refused() {
        let (bytes, _) = encode(0, &plain(), Kernel::fastest());
        for len in (0..80).chain([5000, bytes.len() - 1]) {
            assert_eq!(decode(&bytes[..len], 0, PLAIN_BYTES, &mut Vec::new()), None, "{len}");
        }
    }
}
