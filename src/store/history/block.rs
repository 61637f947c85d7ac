//! A block is 524,288 users of one shard as a Roaring bitmap, in the portable format without run containers.
//! It is converted here because the `roaring` crate would build the set in between, at several times the cost.

use crate::compute::{Kernel, mirror};

const COOKIE: u32 = 12_346;
const CONTAINER_BYTES: usize = 8192;
/// A container of more users than this is a bitmap, and otherwise a sorted array.
const ARRAY_USERS: usize = 4096;
/// Of the Redis string that a block stands for.
pub const PLAIN_BYTES: usize = 8 * CONTAINER_BYTES;
/// Roaring's numbers and Redis's offsets both end at 2^32.
pub const BLOCKS_A_SHARD: u64 = (1 << 29) / PLAIN_BYTES as u64;

/// Block `index` of a shard, from its `plain` bytes, and the number of its users.
pub fn encode(index: u32, plain: &[u8], kernel: Kernel) -> (Vec<u8>, u64) {
    let (mut containers, mut body) = (Vec::new(), Vec::new());
    let mut words = [0u64; CONTAINER_BYTES / 8];
    for (key, plain) in (index as usize * (PLAIN_BYTES / CONTAINER_BYTES)..).zip(plain.chunks(CONTAINER_BYTES)) {
        let (filled, rest) = bytemuck::cast_slice_mut(&mut words).split_at_mut(plain.len());
        mirror(filled, plain);
        rest.fill(0);
        let used = &words[..plain.len().div_ceil(8)];
        let users = kernel.count_shared(used, used) as usize;
        containers.extend((users > 0).then_some((key as u16, users, body.len())));
        if users > ARRAY_USERS {
            body.reserve(PLAIN_BYTES.saturating_sub(body.len()));
            body.extend_from_slice(bytemuck::cast_slice(&words));
        } else if users > 0 {
            body.reserve(2 * users);
            for (at, word) in used.iter().enumerate() {
                let mut word = u64::from_le(*word);
                while word != 0 {
                    body.extend_from_slice(&(64 * at as u16 + word.trailing_zeros() as u16).to_le_bytes());
                    word &= word - 1;
                }
            }
        }
    }
    let header = 8 + 8 * containers.len();
    let mut bytes = Vec::with_capacity(header + body.len());
    bytes.extend([COOKIE, containers.len() as u32].map(u32::to_le_bytes).as_flattened());
    bytes.extend(containers.iter().flat_map(|(key, users, _)| [*key, (users - 1) as u16]).flat_map(u16::to_le_bytes));
    bytes.extend(containers.iter().flat_map(|(.., start)| ((header + start) as u32).to_le_bytes()));
    bytes.extend_from_slice(&body);
    (bytes, containers.iter().map(|(_, users, _)| *users as u64).sum())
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
    let size = move |description| CONTAINER_BYTES.min(2 * users(description));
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
        let before = users.partition_point(|user| usize::from(u16::from_le_bytes(*user) / 8) < skipped);
        for user in users[before..].iter().map(|user| u16::from_le_bytes(*user)) {
            let Some(byte) = plain.get_mut(usize::from(user / 8).wrapping_sub(skipped)) else { break };
            *byte |= 0x80 >> (user % 8);
        }
    }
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
