//! Each user's first active day, as a bit-sliced index that is stored a block of users at a time.
//!
//! A stored block is a header and then planes of equal length. The header holds two big-endian 16-bit
//! masks over the bits of the day number: those that differ among the block's users, and those that are
//! set for all of them. The first plane marks the users ever seen, and one follows for each differing
//! bit, lowest first.

/// Bitmaps are stored and counted this many bytes at a time, so that the sets being combined stay in the CPU's cache.
pub const BLOCK_BYTES: usize = 4096;
pub const DAY_BITS: usize = 16;
/// The index of the plane that marks the users ever seen. It comes after the planes of the day number's bits.
pub const SEEN: usize = DAY_BITS;
pub const PLANES: usize = DAY_BITS + 1;
const HEADER_BYTES: usize = 4;

/// Identifies a block: the users in one stretch of `BLOCK_BYTES` of a shard's bitmap.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct BlockId {
    pub shard: u64,
    pub index: u32,
}

impl BlockId {
    pub fn offset(self) -> u64 {
        u64::from(self.index) * BLOCK_BYTES as u64
    }
}

/// The bit planes of one block. An empty slice stands for a plane of zeros.
pub type Planes<'a> = [&'a [u8]; PLANES];

/// Builds a stored block from its planes, in the layout that this module's documentation describes.
pub fn encode(planes: &Planes) -> Vec<u8> {
    let len = planes[SEEN].iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1);
    let seen = &planes[SEEN][..len];
    let (mut differing, mut always) = (0u16, 0u16);
    let mut bytes = Vec::with_capacity(HEADER_BYTES + len * PLANES);
    bytes.extend([0; HEADER_BYTES]);
    bytes.extend(seen);
    for (bit, plane) in planes[..DAY_BITS].iter().enumerate() {
        match plane.get(..len) {
            None => {}
            Some(plane) if plane == seen => always |= 1 << bit,
            Some(plane) => {
                differing |= 1 << bit;
                bytes.extend(plane);
            }
        }
    }
    bytes[..2].copy_from_slice(&differing.to_be_bytes());
    bytes[2..HEADER_BYTES].copy_from_slice(&always.to_be_bytes());
    bytes
}

/// Splits a stored block into its planes. Returns `None` if the bytes are not a valid block.
pub fn decode(bytes: &[u8]) -> Option<Planes<'_>> {
    let ([a, b, c, d], body) = bytes.split_first_chunk::<HEADER_BYTES>()?;
    let (differing, always) = (u16::from_be_bytes([*a, *b]), u16::from_be_bytes([*c, *d]));
    let stored_planes = 1 + differing.count_ones() as usize;
    let len = body.len() / stored_planes;
    let masks_overlap = differing & always != 0;
    if masks_overlap || len * stored_planes != body.len() || !(1..=BLOCK_BYTES).contains(&len) {
        return None;
    }
    let mut stored = body.chunks(len);
    let mut planes: Planes = [&[]; PLANES];
    planes[SEEN] = stored.next()?;
    for bit in 0..DAY_BITS {
        if differing >> bit & 1 == 1 {
            planes[bit] = stored.next()?;
        } else if always >> bit & 1 == 1 {
            planes[bit] = planes[SEEN];
        }
    }
    Some(planes)
}

/// Removes the users at these bit offsets from a stored block. The caller must have checked that the block is valid.
pub fn without(mut bytes: Vec<u8>, users: impl Iterator<Item = usize>) -> Vec<u8> {
    let len = decode(&bytes).map_or(0, |planes| planes[SEEN].len());
    for user in users.filter(|user| user / 8 < len) {
        // Redis numbers the bits of a byte from the most significant one.
        let mask = 0x80 >> (user % 8);
        for plane in bytes[HEADER_BYTES..].chunks_mut(len) {
            plane[user / 8] &= !mask;
        }
    }
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn constant_planes_and_trailing_zeros_take_no_room() {
        let mut planes: Planes = [&[]; PLANES];
        (planes[SEEN], planes[14], planes[1]) = (&[0b11, 1, 0], &[0b11, 1, 0], &[0b10, 0, 0]);
        let bytes = encode(&planes);
        assert_eq!(bytes, [0, 0b10, 0b0100_0000, 0, 0b11, 1, 0b10, 0]);
        assert_eq!(decode(&bytes).unwrap(), planes.map(|plane| &plane[..plane.len().min(2)]));
    }

    #[test]
    fn damaged_blocks_are_refused() {
        for bytes in [&[][..], &[0, 0, 0, 0], &[0, 1, 0, 0, 9], &[0, 1, 0, 1, 9, 9], &[0; 5000]] {
            assert!(decode(bytes).is_none(), "{bytes:?}");
        }
    }
}
